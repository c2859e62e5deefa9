// What the `preview` tool does with a page: runs the model's script in it, and says what is there.

import { describe } from "./console.js";
import { settled } from "./outside.js";
import { takePicture } from "./picture.js";
import { adapt, evaluate, loadParser, parse } from "./scripts.js";

/** More than this is scaled down for a model until it cannot be read. */
const MAX_PICTURE_HEIGHT = 1600;
const MAX_TEXT_CHARS = 200_000;

/**
 * Runs a script as the body of an async function. As in a console, its last expression is its result.
 * @param {string} script
 */
export async function run(script) {
  await Promise.all([loadParser(), settled()]);
  try {
    let source = `(async () => {${script}\n})`;
    const last = parse(source, "script").body[0].expression.body.body.at(-1);
    if (last?.type === "ExpressionStatement") {
      source = `${source.slice(0, last.start)};return ${source.slice(last.start)}`;
    }
    return { result: describe(await evaluate(adapt(source, "script", document.baseURI))()) };
  } catch (error) {
    return { failure: `The script failed: ${describe(error)}` };
  }
}

export async function look() {
  for (const image of document.images) image.loading = "eager";
  await settled();
  await Promise.allSettled([document.fonts.ready, ...[...document.images].map(loaded)]);
  for (const animation of document.getAnimations()) {
    if (Number.isFinite(animation.effect?.getComputedTiming().endTime) && animation.playbackRate)
      animation.finish();
  }
  const { scrollWidth, scrollHeight, clientWidth } = document.documentElement;
  const top = Math.round(scrollY);
  const height = Math.max(innerHeight, Math.min(scrollHeight - top, MAX_PICTURE_HEIGHT));
  const layout = [];
  if (scrollWidth > clientWidth) layout.push(`It scrolls sideways: its content is ${scrollWidth} px wide.`);
  if (scrollHeight > height) {
    layout.push(
      `It is ${scrollHeight} px high. The picture shows ${top} to ${top + height}; scroll for the rest.`,
    );
  }
  const picture = await takePicture(height).catch(
    (error) => void layout.push(`There is no picture: ${error}`),
  );
  const text = (document.body ? shownText(document.body) : "")
    .replace(/\n{3,}/g, "\n\n")
    .slice(0, MAX_TEXT_CHARS);
  return { title: document.title, layout: layout.join(" "), text, picture };
}

/**
 * The text that shows, followed by that of web components, which `innerText` leaves out.
 * @param {Element} element
 * @returns {string}
 */
function shownText(element) {
  if (!(element instanceof HTMLElement && element.checkVisibility())) return "";
  const inside = [element, ...element.querySelectorAll("*")].flatMap((each) => [
    ...(each.shadowRoot?.children ?? []),
  ]);
  // biome-ignore lint/performance/useDomNodeTextContent: hidden text is not wanted
  return [element.innerText, ...inside.map(shownText)].filter(Boolean).join("\n");
}

/** @param {HTMLImageElement} image */
function loaded(image) {
  if (image.complete) return;
  return new Promise((ended) => ["load", "error"].map((type) => image.addEventListener(type, ended)));
}
