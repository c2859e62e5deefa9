import { loadLibrary } from "../runtime/vendor.js";
import { h } from "../ui/dom.js";

// An editor's colouring runs on the page's thread, so long files and minified ones stay plain.
const MAX_CHARS = 80_000;
const MAX_LINE_CHARS = 2000;

/** The class that colours each of the library's scopes. */
const TONES = new Map(
  Object.entries({
    muted: "comment quote",
    danger: "keyword doctag deletion",
    success: "string regexp code addition",
    accent: "number literal attr attribute link",
    warning: "built_in type meta variable bullet",
    violet: "title section name selector",
  }).flatMap(([tone, scopes]) => scopes.split(" ").map((scope) => [scope, tone])),
);

/** @typedef {(text: string) => HTMLElement | null} Highlighter */
/** @typedef {[start: number, end: number, tone: string]} Tone */
/** @typedef {{walk(builder: object): void}} Tokens */

/**
 * Null for a language that it does not know, or if the library cannot be had: colours are a nicety.
 * @param {string} path
 * @returns {Promise<Highlighter | null>}
 */
export async function highlighterFor(path) {
  const tokenize = await tokenizerFor(path);
  if (!tokenize) return null;
  return (text) => {
    if (text.length > MAX_CHARS || text.split("\n").some((line) => line.length > MAX_LINE_CHARS)) return null;
    return draw(tokenize(text));
  };
}

/**
 * The coloured stretches of each line. It needs no page, and so can run in a worker.
 * @param {string} path
 * @param {string} text
 */
export async function tonesByLine(path, text) {
  const tokenize = await tokenizerFor(path);
  if (!tokenize) return null;
  /** @type {Tone[][]} */
  const lines = [[]];
  /** @type {(string | undefined)[]} */
  const open = [];
  let column = 0;
  const short = text.split("\n").map((line) => (line.length > MAX_LINE_CHARS ? "" : line));
  tokenize(short.join("\n")).walk({
    addText(/** @type {string} */ piece) {
      const tone = open.at(-1);
      for (const [index, { length }] of piece.split("\n").entries()) {
        if (index > 0) [lines[lines.length], column] = [[], 0];
        if (tone && length > 0) lines[lines.length - 1].push([column, column + length, tone]);
        column += length;
      }
    },
    openNode: ({ scope = "" }) => open.push(toneOf(scope) ?? open.at(-1)),
    closeNode: () => open.pop(),
  });
  return lines;
}

/** @param {string} path */
async function tokenizerFor(path) {
  const library = (await loadLibrary("highlight").catch(() => null))?.default;
  const language = path.split(/[./]/).at(-1);
  if (!library?.getLanguage(language)) return null;
  return (/** @type {string} */ text) =>
    /** @type {Tokens} */ (library.highlight(text, { language, ignoreIllegals: true })._emitter);
}

/** @param {string} scope */
function toneOf(scope) {
  return TONES.get(scope.split(/[.-]/)[0]);
}

/**
 * Built from the library's tokens rather than its HTML, so that a file's text is never parsed as markup.
 * @param {Tokens} tokens
 */
function draw(tokens) {
  const code = h("code");
  let parent = code;
  tokens.walk({
    addText: (/** @type {string} */ text) => parent.append(text),
    openNode({ scope = "" }) {
      parent = parent.appendChild(h("span", { class: `${scope.split(".")[0]} ${toneOf(scope) ?? ""}` }));
    },
    closeNode() {
      parent = parent.parentElement ?? code;
    },
  });
  return code;
}
