import { fill, h } from "../ui/dom.js";

/** @import { Images } from "./source.js" */

/**
 * A changed picture, before and after. In an `img`, an SVG runs no script and makes no request.
 *
 * @param {string} path
 * @param {Images} images
 */
export function beforeAndAfter(path, images) {
  const both = images.old && images.new;
  const figures = [
    images.old && figure(path, both ? "Before" : "Removed", images.old),
    images.new && figure(path, both ? "After" : "Added", images.new),
  ];
  return figures.some(Boolean) && h("div", { class: "pictures" }, figures);
}

/**
 * @param {string} path
 * @param {string} when
 * @param {{url: string, bytes: number}} image
 */
function figure(path, when, { url, bytes }) {
  const size = `${bytes.toLocaleString("en")} bytes`;
  const caption = h("figcaption", { class: "muted small" }, `${when} · ${size}`);
  const image = h("img", { alt: `${when}: ${path}`, src: url, decoding: "async" });
  image.onload = () => fill(caption, `${when} · ${image.naturalWidth} × ${image.naturalHeight} · ${size}`);
  image.onerror = () => image.replaceWith(h("p", { class: "muted" }, "This browser cannot draw it."));
  return h("figure", {}, image, caption);
}
