// Changes a script, with every line where it was, so that it can run in the preview.
//
// - A loop gets a check, which ends it if it keeps the browser busy for too long. Some browsers run the frame on
//   the app's own thread, where nothing else could.
// - `location` becomes the page's address. See navigation.js.
// - `import()` goes to modules.js.

import { DYNAMIC_IMPORT, TextEdits } from "../../sandbox/node/loader/rewrite.js";
import { nextTask, track, viewer } from "./outside.js";

/** @typedef {any} Syntax A node of acorn's tree. */

const BUSY_SECONDS = 5;
const TURNS_BETWEEN_CHECKS = 256;
/** It also holds in a worker that is made of a function's text. */
const TURN = "(globalThis.$turn?.() ?? true)";
const LOOPS = ["WhileStatement", "DoWhileStatement", "ForStatement"];
const READS_ITS_PARTS = /^((Binary|Logical|Conditional|Call|New)Expression|TemplateLiteral|ReturnStatement)$/;
const WINDOW = /^(window\d*|document|globalThis|self|top|parent)$/;

// biome-ignore lint/security/noGlobalEval: running the page's code is the job
export const evaluate = globalThis.eval;
const now = performance.now.bind(performance);

/** @type {{parse(text: string, options: object): Syntax}} */
let acorn;
/** @type {Promise<void> | undefined} */
let loading;
let turns = 0;
let busySince = 0;

Object.defineProperty(window, "$turn", { value: turn });

/** Must have finished before anything else here is used. */
export function loadParser() {
  loading ??= track(viewer.call("library", "acorn")).then((text) => {
    const exports = /** @type {typeof acorn} */ ({});
    evaluate(`(function (exports, module) {${text}\n})`)(exports, {});
    acorn = exports;
  });
  return loading;
}

/**
 * @param {string} source
 * @param {"module" | "script"} sourceType
 */
export function parse(source, sourceType) {
  return acorn.parse(source, { ecmaVersion: "latest", sourceType });
}

/**
 * @param {string} source
 * @param {"module" | "script"} kind
 * @param {string} url What `import()` in a classic script starts from.
 */
export function adapt(source, kind, url) {
  if (!/\b(for|while|location|import)\b/.test(source)) return source;
  let program;
  try {
    program = parse(source, kind);
  } catch {
    return source; // Whatever runs it reports the error.
  }
  const edits = new TextEdits(source);
  /** @type {(node: Syntax, before: string, after: string) => void} */
  const wrap = (node, before, after) => {
    edits.insert(node.start, before);
    visitParts(node);
    edits.insert(node.end, after);
  };
  /** @type {(node: Syntax, parent: Syntax) => void} */
  const visit = (node, parent) => {
    if (LOOPS.includes(parent.type) && node === parent.test) return wrap(node, `${TURN} && (`, ")");
    if (node.type === "ForStatement" && !node.test) {
      const from = node.init?.end ?? node.start;
      const [gap] = source.slice(from, node.body.start).match(/^(?:\/\*[\s\S]*?\*\/|\/\/.*|[^;])*;/) ?? [""];
      edits.insert(from + gap.length, TURN);
    } else if (node.type === "ImportExpression" && kind === "script") {
      edits.replace(node.start, node.start + "import".length, `${DYNAMIC_IMPORT}(${JSON.stringify(url)})`);
    } else if (isLocation(node)) {
      const isAssigned = parent.type === "AssignmentExpression" && parent.left === node;
      if (isAssigned && WINDOW.test(node.object?.name)) return wrap(node, "$location(", ").href");
      if (isRead(node, parent)) return wrap(node, "$location(", ")");
    }
    visitParts(node);
  };
  /** @param {Syntax} node */
  const visitParts = (node) => {
    for (const part of Object.values(node).flat()) if (typeof part?.type === "string") visit(part, node);
  };
  visitParts(program);
  return `${edits}`;
}

/** Runs a classic script that came too late for the parser. @param {string} source */
export async function runScript(source) {
  await loadParser();
  try {
    evaluate(adapt(source, "script", document.baseURI));
  } catch (error) {
    reportError(error);
  }
}

/** `$location` gives any other value back, so a variable of the page's own may have this name too. @param {Syntax} node */
function isLocation({ type, name, object, property, computed, optional }) {
  if (type === "Identifier") return name === "location";
  return (
    type === "MemberExpression" &&
    !computed &&
    !optional &&
    property.name === "location" &&
    object.type === "Identifier"
  );
}

/**
 * @param {Syntax} node
 * @param {Syntax} parent
 */
function isRead(node, parent) {
  if (READS_ITS_PARTS.test(parent.type)) return node !== parent.callee;
  const assigned = parent.type.startsWith("Assignment") && parent.right;
  return [parent.object, parent.init, parent.body, assigned].includes(node);
}

/** One turn of a loop. */
function turn() {
  if (++turns < TURNS_BETWEEN_CHECKS) return true;
  if (!busySince) {
    busySince = now();
    nextTask().then(() => (busySince = 0));
  }
  // `turns` stays high after this, so a loop that catches the error is ended too.
  if (now() - busySince > BUSY_SECONDS * 1000) {
    throw new RangeError(`A loop kept the page busy for ${BUSY_SECONDS} seconds, so the preview ended it.`);
  }
  turns = 0;
  return true;
}
