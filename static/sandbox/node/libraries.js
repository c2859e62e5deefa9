// The pinned libraries that the loader and the built-in modules are made of. They have a registry of their
// own.

import { NotFetched } from "../files.js";
import { ModuleLoader } from "./loader/loader.js";

/** @import { Process } from "../process.js" */
/** @import { NodeRuntime } from "./runtime.js" */

const ROOT = "/usr/lib/node_modules";

/**
 * Each pin's name, package and entry. All are mounted at the start, because `require` cannot wait for one.
 */
const LIBRARIES = {
  acorn: ["acorn", "dist/acorn.js"],
  "base64-js": ["base64-js", "index.js"],
  buffer: ["buffer", "index.js"],
  "es-module-lexer": ["es-module-lexer", "dist/lexer.minimal.cjs"],
  events: ["events", "events.js"],
  hashes: ["@noble/hashes", "sha2.js"],
  ieee754: ["ieee754", "index.js"],
  inspect: ["node-inspect-extracted", "dist/inspect.js"],
  pako: ["pako", "dist/pako.cjs.js"],
  parseargs: ["@pkgjs/parseargs", "index.js"],
  path: ["path-unified", "src/path.js"],
  picomatch: ["picomatch", "index.js"],
  "readable-stream": ["readable-stream", "lib/stream.js"],
  string_decoder: ["string_decoder", "lib/string_decoder.js"],
  sucrase: ["sucrase", "dist/index.js"],
  unenv: ["unenv", "dist/runtime/node/url.mjs"],
};

/** The one that is too large for that. */
const ON_DEMAND = { typescript: ["typescript", "lib/typescript.js"] };

/** What the libraries ask for by a name that is not a built-in module's. @type {Record<string, string>} */
const ALIASES = {
  "base64-js": `${ROOT}/base64-js/index.js`,
  ieee754: `${ROOT}/ieee754/index.js`,
  "process/": "node:process",
  "safe-buffer": "node:buffer",
  "string_decoder/": "node:string_decoder",
};

/**
 * What Sucrase needs only for source maps, its debugging aids and a check of our own options.
 * @type {Record<string, object>}
 */
const UNUSED = {
  "@jridgewell/gen-mapping": {},
  "lines-and-columns": {},
  "./Options": { validateOptions() {} },
};

/** @param {Process} system */
export function mountLibraries(system) {
  return Promise.all(Object.keys(LIBRARIES).map((name) => system.library(name)));
}

export class Libraries {
  /** @type {Map<string, any>} */
  #loaded = new Map();
  #loader;
  #fs;

  /** @param {NodeRuntime} node */
  constructor(node) {
    this.#fs = node.system.fs;
    this.#loader = new ModuleLoader(node, {
      resolve: (specifier, _, next) =>
        specifier in UNUSED ? specifier : (ALIASES[specifier] ?? next(specifier)),
      // A port's notes on what is deprecated are not the program's output.
      variables: () => ({ console: { warn() {} } }),
      mock: (id) => (id in UNUSED ? { exports: UNUSED[id] } : undefined),
    });
  }

  /**
   * A library's exports. Throws NotFetched for one that is mounted on demand.
   * @param {keyof typeof LIBRARIES | keyof typeof ON_DEMAND} name
   * @param {string} [file] Another file than its entry.
   */
  load(name, file) {
    const [folder, entry] = { ...LIBRARIES, ...ON_DEMAND }[name];
    const path = `${ROOT}/${folder}/${file ?? entry}`;
    if (!this.#loaded.has(path)) {
      if (!this.#fs.find(path)) throw new NotFetched(path, { library: name });
      this.#loaded.set(path, this.#loader.requireResolved(path, "/"));
    }
    return this.#loaded.get(path);
  }
}
