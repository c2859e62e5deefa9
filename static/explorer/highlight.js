import { loadLibrary } from "../runtime/vendor.js";
import { h } from "../ui/dom.js";

// Colouring runs on the page's thread, so long files and minified ones stay plain.
const MAX_CHARS = 80_000;
const MAX_LINE_CHARS = 2000;

/** @typedef {(text: string) => HTMLElement | null} Highlighter */

/**
 * Null for a language that it does not know, or if the library cannot be had: colours are a nicety.
 * @param {string} path
 * @returns {Promise<Highlighter | null>}
 */
export async function highlighterFor(path) {
  const library = (await loadLibrary("highlight").catch(() => null))?.default;
  const language = path.split(/[./]/).at(-1);
  if (!library?.getLanguage(language)) return null;
  return (text) => {
    if (text.length > MAX_CHARS || text.split("\n").some((line) => line.length > MAX_LINE_CHARS)) return null;
    return draw(library.highlight(text, { language, ignoreIllegals: true })._emitter);
  };
}

/**
 * Built from the library's tokens rather than its HTML, so that a file's text is never parsed as markup.
 * @param {{walk(builder: object): void}} tokens
 */
function draw(tokens) {
  const code = h("code");
  let parent = code;
  tokens.walk({
    addText: (/** @type {string} */ text) => parent.append(text),
    openNode({ scope = "" }) {
      parent = parent.appendChild(h("span", { class: scope.split(".")[0] }));
    },
    closeNode() {
      parent = parent.parentElement ?? code;
    },
  });
  return code;
}
