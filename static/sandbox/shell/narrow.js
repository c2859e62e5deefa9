// Speeds up `grep -r` and `rg`. just-bash matches line by line with a regular expression engine in JavaScript, so
// it is shown only those files that hold the pattern's plain text. It still does all of the matching itself.

/** @import { FileNode, Image } from "../nodes.js" */

// Options that print something for a file with no match, or give patterns in other ways.
const NEEDS_EVERY_FILE =
  /^-[a-zA-Z]*[vcLfPUz]|^--(invert|count|files($|-without)|file|perl|multi|passthru|stats|json|include-zero|search-zip|regexp|pre)/;
const TAKES_A_VALUE =
  /^-[a-zA-Z]*[ABCmgtTd]$|^--(include|exclude|exclude-dir|glob|iglob|type|type-not|max-count|max-depth|context|after-context|before-context|sort)$/;

const MAX_KEPT_BYTES = 100_000;

const decoder = new TextDecoder();
/** @type {WeakMap<Image, string>} */
const texts = new WeakMap();

/**
 * A test that every file with a match passes, or undefined if there is none to be had.
 * @param {string} command
 * @param {string[]} args
 */
export function mustContain(command, args) {
  if (args.some((word) => NEEDS_EVERY_FILE.test(word))) return undefined;
  const { patterns, options } = split(args);
  const isFixed = options.some((word) => /^-[a-zA-Z]*F|^--fixed/.test(word));
  const isExtended = command === "rg" || options.some((word) => /^-[a-zA-Z]*E|^--extended/.test(word));
  const pieces = patterns.flatMap((pattern) => plainPieces(pattern, isFixed, isExtended));
  if (pieces.length === 0 || pieces.includes("")) return undefined;
  const anyCase = command === "rg" || options.some((word) => /^-[a-zA-Z]*i|^--ignore-case/.test(word));
  const expression = new RegExp(pieces.join("|"), anyCase ? "iu" : "");
  return (/** @type {FileNode} */ file) => {
    const text = texts.get(file.freeze()) ?? decoder.decode(file.bytes);
    if (file.size < MAX_KEPT_BYTES) texts.set(file.freeze(), text);
    return pieces.length === 1 && !anyCase ? text.includes(pieces[0]) : expression.test(text);
  };
}

/** The patterns and the options. There are no patterns where an option is not understood. @param {string[]} args */
function split(args) {
  const [named, operands, options] = /** @type {string[][]} */ ([[], [], []]);
  for (let at = 0; at < args.length; at++) {
    const word = args[at];
    if (!word.startsWith("-")) operands.push(word);
    else if (/^-[a-zA-Z]*e$/.test(word)) named.push(args[++at] ?? "");
    else if (TAKES_A_VALUE.test(word)) at++;
    else if (!/^-[rRniwxlhHosqEFIaSNu]*([ABCm]?\d+)?$|^--[\w-]+=/.test(word))
      return { patterns: [], options };
    if (word.startsWith("-")) options.push(word);
  }
  return { patterns: named.length > 0 ? named : operands.slice(0, 1), options };
}

/**
 * For each alternative, the longest run of letters, digits and the like that a match must hold, or else "".
 * @param {string} pattern
 * @param {boolean} isFixed
 * @param {boolean} isExtended
 */
function plainPieces(pattern, isFixed, isExtended) {
  const hasGroup = (isExtended ? /(?<!\\)[({[]|\\\\/ : /\\[({\\]|\[/).test(pattern);
  if (pattern.includes("\n") || (!isFixed && (hasGroup || /\\[xupPQ\d]/.test(pattern)))) return [""];
  return (isFixed ? [pattern] : pattern.split(/\\?\|/)).map((alternative) => {
    // Out go escapes, and any character that a quantifier makes optional.
    const certain = isFixed ? alternative : alternative.replace(/\\?.?\\?[*?]|\\./g, "\0");
    return (certain.match(/[\w ]+/g) ?? []).reduce((a, b) => (b.length > a.length ? b : a), "");
  });
}
