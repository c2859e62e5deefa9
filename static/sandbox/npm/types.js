// Downloading the declarations that a project's TypeScript reads. It reads synchronously, so each package that it
// came upon by itself would cost a restart.

import { dirname, join } from "../paths.js";
import { fetchByName } from "./fetch.js";

/** @import { FileSystem } from "../files.js" */
/** @import { Process } from "../process.js" */

const NAMED = /(?:\bfrom|\bimport|\brequire|\bmodule|\btypes=)\s*\(?\s*["']((?:@[\w.-]+\/)?\w[\w.-]*)["'/]/g;
const NAMED_IN_SETTINGS = /"((?:@[\w.-]+\/)?\w[\w.-]*)["/](?!:)/g;

/**
 * @param {Process} process
 * @param {string} root
 */
export async function fetchDeclarations(process, root) {
  const { fs } = process;
  const seen = new Set();
  /** @param {string} from @param {string} name */
  const visit = async (from, name) => {
    const folder = await fetchByName(process, from, name);
    if (!folder || seen.has(folder) || !folder.includes("/node_modules/")) return;
    seen.add(folder);
    await visitAll(
      folder,
      filesIn(fs, folder, /\.d\.[cm]?ts$/).flatMap((path) => namesIn(fs, path)),
    );
  };
  /** @param {string} from @param {string[]} names */
  const visitAll = (from, names) => {
    const both = names.flatMap((name) => [name, `@types/${name.replace(/^@(.*)\//, "$1__")}`]);
    return Promise.all([...new Set(both)].map((name) => visit(from, name)));
  };
  const settings = filesIn(fs, root, /^[tj]sconfig.*\.json$/);
  const checksJavaScript = settings.some((path) => /"(allow|check)Js"\s*:\s*true/.test(fs.readText(path)));
  const sources = filesIn(fs, root, checksJavaScript ? /\.[cm]?[jt]sx?$/ : /\.[cm]?tsx?$/);
  const byFolder = Map.groupBy([...settings, ...sources], dirname);
  await Promise.all(
    [...byFolder].map(([folder, paths]) => {
      // Before TypeScript 6, every package in @types is read unless the settings list some.
      const types = join(folder, "node_modules/@types");
      const ambient = fs.find(types) ? fs.list(types) : [];
      return visitAll(folder, [...paths.flatMap((path) => namesIn(fs, path)), "tslib", "node"]).then(() =>
        Promise.all(ambient.map((name) => visit(folder, `@types/${name}`))),
      );
    }),
  );
}

/** What may be packages' names in a file. @param {FileSystem} fs @param {string} path */
function namesIn(fs, path) {
  const code = fs.readText(path).replace(/^\s*(\*|\/\/ ).*/gm, (line) => (line.includes("@") ? line : ""));
  return [...code.matchAll(path.endsWith(".json") ? NAMED_IN_SETTINGS : NAMED)].map(([, name]) => name);
}

/**
 * @param {FileSystem} fs
 * @param {string} folder
 * @param {RegExp} pattern For a file's name.
 * @returns {string[]}
 */
function filesIn(fs, folder, pattern) {
  return fs.list(folder).flatMap((name) => {
    const path = join(folder, name);
    const { kind } = fs.lookup(path, false);
    if (kind === "folder") return /^(\.|node_modules$)/.test(name) ? [] : filesIn(fs, path, pattern);
    return kind === "file" && pattern.test(name) ? [path] : [];
  });
}
