// Markdown as elements. The library only splits the text into tokens, and no HTML is ever parsed into the page:
// markup stays text, and an image becomes a link, so that showing a reply makes no request.

import { loadLibrary } from "../runtime/vendor.js";
import { fill, h, link } from "./dom.js";

/** @import { Child } from './dom.js' */
/** @typedef {Record<string, any>} Token */
/** @typedef {{lexer(text: string): Token[]}} Marked */

/** Longer texts stay plain, since parsing them would hold up the page. */
const MAX_CHARS = 30_000;

/** @type {Marked | undefined} */
let marked;

/**
 * Shows `text` as it is until the library has loaded, and for good if it cannot.
 *
 * @param {string} text
 * @param {(element: HTMLElement) => void} [drawn] Called once it is formatted, or at once if it is too long.
 */
export function markdown(text, drawn) {
  const element = h("div", { class: "markdown plain" }, text);
  const format = (/** @type {Marked} */ library) => {
    marked = library;
    fill(element, draw(library.lexer(text))).classList.remove("plain");
    drawn?.(element);
  };
  if (text.length > MAX_CHARS) drawn?.(element);
  else if (marked) format(marked);
  else loadLibrary("marked").then(format).catch(console.warn);
  return element;
}

/**
 * @param {Token[]} tokens
 * @returns {Child[]}
 */
function draw(tokens) {
  return tokens.flatMap(drawToken);
}

/**
 * @param {Token} token
 * @returns {Child | Child[]}
 */
function drawToken(token) {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? draw(token.tokens) : decodeEntities(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return h("p", {}, draw(token.tokens));
    case "heading":
      return h(token.depth < 3 ? "h3" : "h4", {}, draw(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, {}, draw(token.tokens));
    case "br":
    case "hr":
      return h(token.type);
    case "code":
      return h("pre", {}, token.text);
    case "codespan":
      return h("code", {}, token.text);
    case "link":
      return fileLink(token) ?? link(token.href, draw(token.tokens));
    case "image":
      return link(token.href, `Image: ${token.text || token.href}`);
    case "list":
      return h(token.ordered ? "ol" : "ul", { start: token.start || undefined }, draw(token.items));
    case "list_item":
      return h("li", {}, draw(token.tokens));
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return h(
        "table",
        {},
        drawRow("th", token.header),
        token.rows.map((/** @type {Token[]} */ row) => drawRow("td", row)),
      );
    default:
      return token.raw;
  }
}

/** A link to a file's line, as `path:line` after its label. @param {Token} token */
function fileLink({ href, text, tokens }) {
  const [, path, first, last] = /^([^:#]+)(?::|#L)(\d+)(?:-L?(\d+))?$/.exec(href) ?? [];
  if (!path) return undefined;
  const place = h("code", {}, `${path}:${first}${last ? `-${last}` : ""}`);
  return path.endsWith(text.replace(/`|:[\d-]+/g, "")) ? place : [...draw(tokens), " (", place, ")"];
}

/**
 * @param {'th' | 'td'} tag
 * @param {Token[]} cells
 */
function drawRow(tag, cells) {
  return h(
    "tr",
    {},
    cells.map((cell) => h(tag, {}, draw(cell.tokens))),
  );
}

/** @param {string} text */
function decodeEntities(text) {
  const decode = (/** @type {string} */ entity) =>
    new DOMParser().parseFromString(entity, "text/html").body.textContent;
  return text.replace(/&#?\w+;/g, (entity) => decode(entity) || entity);
}
