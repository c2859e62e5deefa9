// Loads just-bash. Its bundle imports four other modules, which nothing in the frame could resolve.

import { importText } from "../process.js";

/** @import { Process } from "../process.js" */

const IMPORT = /import ?(?:\{([\w$ ,]*)\}|(?:\*as )?([\w$]+) )from"([\w:-]+)"/g;
// Its sed reads `\\` in a replacement twice, and so would drop the backslash.
const SED_BACKSLASH = [
  String.raw`this.advance()):o+="\\"):a===`,
  String.raw`this.advance()):o+="\\\\"):a===`,
];

/**
 * The library's exports, and its `Interpreter` class, which it keeps to itself and interpreter.js extends.
 * @param {Process} process
 */
export async function loadJustBash(process) {
  const [folder, diff, sprintf] = await Promise.all([
    process.library("just-bash"),
    process.requireLibrary("diff"),
    process.requireLibrary("sprintf-js"),
  ]);
  // The other two serve commands that are left out.
  const imports = { diff, "sprintf-js": sprintf, "node:zlib": {}, turndown: {} };
  Object.defineProperty(globalThis, "justBashImports", { value: imports });

  const path = `${folder}/dist/bundle/browser.js`;
  const bundle = process.fs.readText(path);
  const linked = bundle
    .replace(SED_BACKSLASH[0], SED_BACKSLASH[1])
    .replace(IMPORT, (_, names, whole, from) => {
      return `var ${whole ?? `{${names.replaceAll(" as ", ":")}}`}=justBashImports["${from}"]`;
    });
  const [, interpreter] = /([\w$]+)=class\{ctx;constructor/.exec(bundle) ?? [];
  return importText(`${linked}\nexport { ${interpreter} as Interpreter };`, path);
}
