// The mocked modules of one test file. `vi.mock` and its kin call these methods, on the global `__vitest_mocker__`.

import { basename, dirname, join, resolve } from "../../paths.js";

/** @import { FileSystem } from "../../files.js" */
/** @import { ProjectModules } from "./modules.js" */

/**
 * @typedef {object} Mock
 * @property {() => Promise<object>} make
 * @property {boolean} [isBeingMade]
 * @property {{exports: object}} [module]
 */

export class ModuleMocks {
  /** By the module's id. @type {Map<string, Mock>} */
  #mocks = new Map();
  #fs;
  #modules;
  #root;
  /** Vitest's own, which copies an object with a spy for each function. @type {(object: object, into: object, kind: string) => any} */
  automock = () => {};

  /**
   * @param {FileSystem} fs
   * @param {ProjectModules} modules
   * @param {string} root
   */
  constructor(fs, modules, root) {
    this.#fs = fs;
    this.#modules = modules;
    this.#root = root;
  }

  /**
   * What an import gets in place of a module, if that is mocked. While a mock is made, imports get the original.
   * @param {string} id
   */
  module(id) {
    const mock = this.#mocks.get(id);
    if (!mock || mock.isBeingMade) return undefined;
    if (mock.module) return mock.module;
    mock.isBeingMade = true;
    const made = mock.make().then((exports) => {
      mock.module = { exports };
      return mock.module;
    });
    return made.finally(() => {
      mock.isBeingMade = false;
    });
  }

  /**
   * The id of a module that does not exist, if it is mocked.
   * @param {string} specifier
   * @param {string} parent
   */
  missingId(specifier, parent) {
    const id = idForMissing(specifier, parent);
    return this.#mocks.has(id) ? id : undefined;
  }

  /**
   * @param {string} specifier
   * @param {string} importer
   * @param {(() => any) | {spy?: boolean}} [how]
   */
  queueMock(specifier, importer, how) {
    const make = () =>
      typeof how === "function"
        ? fromFactory(specifier, how)
        : this.#withoutFactory(specifier, importer, how?.spy);
    this.#mocks.set(this.#idOf(specifier, importer), { make });
  }

  /**
   * @param {string} specifier
   * @param {string} importer
   */
  queueUnmock(specifier, importer) {
    this.#mocks.delete(this.#idOf(specifier, importer));
  }

  /**
   * @param {string} specifier
   * @param {string} importer
   */
  importActual(specifier, importer) {
    return this.#modules.import(specifier, importer, { actual: true });
  }

  /**
   * @param {string} specifier
   * @param {string} importer
   */
  async importMock(specifier, importer) {
    const mocked = await this.module(this.#idOf(specifier, importer));
    return mocked?.exports ?? this.#withoutFactory(specifier, importer);
  }

  /** @param {object} object */
  mockObject(object, into = {}, kind = "automock") {
    return this.automock(object, into, kind);
  }

  getMockContext() {
    return { callstack: null };
  }

  /**
   * @param {string} specifier
   * @param {string} importer
   */
  #idOf(specifier, importer) {
    try {
      return this.#modules.loader.resolve(specifier, importer);
    } catch {
      return idForMissing(this.#modules.aliased(specifier), importer);
    }
  }

  /**
   * The module in a __mocks__ folder, or else the original with spies for functions.
   * @param {string} specifier
   * @param {string} importer
   */
  async #withoutFactory(specifier, importer, callsOriginal = false) {
    const id = this.#idOf(specifier, importer);
    const written =
      id.startsWith("/") && !id.includes("/node_modules/")
        ? join(dirname(id), "__mocks__", basename(id))
        : this.#modules.find(join(this.#root, "__mocks__", specifier.replace(/^node:/, "")), importer);
    if (!callsOriginal && written && this.#fs.find(written)) return this.importActual(written, importer);
    const original = await this.importActual(specifier, importer);
    return this.mockObject(original, asModule({}), callsOriginal ? "autospy" : "automock");
  }
}

/**
 * @param {string} specifier
 * @param {string} parent
 */
function idForMissing(specifier, parent) {
  return `missing:${specifier.startsWith(".") ? resolve(dirname(parent), specifier) : specifier}`;
}

/** @param {object} exports */
function asModule(exports) {
  return Object.defineProperty(exports, Symbol.toStringTag, {
    value: "Module",
    configurable: true,
    writable: true,
  });
}

/**
 * @param {string} specifier
 * @param {() => any} factory
 */
async function fromFactory(specifier, factory) {
  let exports;
  try {
    exports = await factory();
  } catch (cause) {
    const advice =
      'If you are using "vi.mock" factory, make sure there are no top level variables inside, since this call is hoisted to top of the file.';
    throw new Error(`[vitest] There was an error when mocking a module. ${advice}`, { cause });
  }
  if (exports === null || typeof exports !== "object" || Array.isArray(exports)) {
    throw new TypeError(
      `[vitest] vi.mock("${specifier}", factory) is not returning an object. Did you mean to return an object with a "default" key?`,
    );
  }
  return new Proxy(exports, {
    get(target, name) {
      if (name === Symbol.toStringTag) return "Module";
      if (name in target || typeof name === "symbol" || name === "then" || name === "__esModule")
        return target[name];
      throw new Error(
        `[vitest] No "${name}" export is defined on the "${specifier}" mock. Did you forget to return it from "vi.mock"?`,
      );
    },
  });
}
