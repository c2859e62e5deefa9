// Loads just-bash. Its bundle imports four other modules, which nothing in the frame could resolve.

import { importText } from "../process.js";

/** @import { Process } from "../process.js" */

/**
 * The library's exports, and its `Interpreter` class, which it keeps to itself and main.js extends.
 * @param {Process} process
 */
export async function loadJustBash(process) {
  const [bash, diff, sprintf, zlib] = await Promise.all(
    ["just-bash", "diff", "sprintf-js", "fflate"].map((name) => process.library(name)),
  );
  /** @param {string} path A script that fills `exports`. */
  const evaluate = (path) => {
    const module = { exports: {} };
    new Function("module", "exports", process.fs.readText(path))(module, module.exports);
    return module.exports;
  };
  const imports = {
    diff: evaluate(`${diff}/dist/diff.min.js`),
    "sprintf-js": evaluate(`${sprintf}/dist/sprintf.min.js`),
    "node:zlib": { ...evaluate(`${zlib}/umd/index.js`), constants: {} },
    turndown: {},
  };
  Object.defineProperty(globalThis, "justBashImports", { value: imports });

  const path = `${bash}/dist/bundle/browser.js`;
  const bundle = process.fs.readText(path);
  const linked = bundle.replace(
    /import ?(?:\{([\w$ ,]*)\}|(?:\*as )?([\w$]+) )from"([\w:-]+)"/g,
    (_, names, whole, from) => {
      return `var ${whole ?? `{${names.replaceAll(" as ", ":")}}`}=justBashImports["${from}"]`;
    },
  );
  const [, interpreter] = /([\w$]+)=class\{ctx;constructor/.exec(bundle) ?? [];
  return importText(`${linked}\nexport { ${interpreter} as Interpreter };`, path);
}
