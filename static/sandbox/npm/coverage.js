// Stands in for `nyc` and `c8`. They need V8's inspector or a wrapped `node`, so the command is run without them.

import { runChild } from "./scripts.js";

/** @import { Process } from "../process.js" */

export const reusable = true;

const WITH_VALUE =
  /^(-[einorx]|--(branches|cache-dir|config|cwd|exclude|extension|functions|include|lines|nycrc-path|reporter|reports?-dir|require|src|statements|temp-dir(ectory)?))$/;

/** @param {Process} process */
export async function main(process) {
  const [name, ...words] = process.argv;
  const preloaded = [];
  while (words[0]?.startsWith("-")) {
    const [option, given] = /** @type {string} */ (words.shift()).split(/=(.*)/);
    const value =
      given ?? (WITH_VALUE.test(option) || /^(true|false)$/.test(words[0]) ? words.shift() : undefined);
    if (option === "--require" || option === "-i") preloaded.push(`--require ${value}`);
  }
  if (words.length === 0 || /^(check-coverage|instrument|merge|report)$/.test(words[0])) {
    throw new Error("Coverage is not measured in the sandbox.");
  }
  process.write(2, `${name}: the command runs without coverage, which this sandbox does not measure.\n`);
  const NODE_OPTIONS = [process.env.NODE_OPTIONS ?? "", ...preloaded].join(" ").trim();
  const argv = /\.[cm]?js$/.test(words[0]) ? ["node", ...words] : words;
  return runChild(process, argv, process.cwd, NODE_OPTIONS ? { ...process.env, NODE_OPTIONS } : process.env);
}
