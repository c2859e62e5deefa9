import { h } from "./dom.js";

/**
 * An image, by a data: address, since the page's Content Security Policy allows none from a blob.
 *
 * @param {Blob | Promise<Blob>} content If it cannot be had, the image removes itself.
 * @param {string} alt
 */
export function picture(content, alt) {
  const image = h("img", { alt });
  const reader = new FileReader();
  reader.onload = () => Object.assign(image, { src: reader.result });
  Promise.resolve(content).then(
    (blob) => reader.readAsDataURL(blob),
    () => image.remove(),
  );
  return image;
}
