// The modules that an app's page leads to, each as plain JavaScript with its imports resolved.

import { EXTENSIONS, isNotExported } from "../node/loader/resolver.js";
import { TYPESCRIPT, transpile } from "../node/loader/typescript.js";
import { dirname, join, resolve } from "../paths.js";
import { findPaths } from "../runners/vitest/find.js";
import { STYLES } from "../runners/vitest/vite.js";
import { bundleCss, scopeClasses } from "./styles.js";

/** @import { NodeRuntime } from "../node/runtime.js" */
/** @import { Settings } from "./config.js" */

const CODE = /\.[cm]?[jt]sx?$/;
const REMOTE = /^(https?:|data:|\/\/)/;
const REQUIRE = /(?<![.\w$])require\(\s*["']([^"']+)["']\s*\)/g;
const GLOB = /\bimport\.meta\.glob\(((?:[^()]|\([^()]*\))*)\)/g;
const COMPUTED_PATH = /^`(\.{1,2}\/.*\$\{.*\.\w+)`$/;
/** What stands for a module of Node's, which packages name in code that a browser never reaches. */
const EMPTY = "/@empty";

/** @type {Record<string, string>} */
const MEDIA_TYPES = {
  svg: "image/svg+xml",
  png: "image/png",
  jpg: "image/jpeg",
  gif: "image/gif",
  webp: "image/webp",
};

export class ModuleGraph {
  /** @type {Record<string, {code: string, links?: Record<string, string>, isCommonJs?: boolean}>} */
  #modules = { [EMPTY]: { code: "", isCommonJs: true } };
  #node;
  #settings;

  /**
   * @param {NodeRuntime} node
   * @param {Settings} settings
   */
  constructor(node, settings) {
    this.#node = node;
    this.#settings = settings;
  }

  toJSON() {
    return {
      modules: this.#modules,
      env: this.#settings.env,
      warnings: [...new Set(this.#settings.warnings)],
    };
  }

  /**
   * @param {string} src As the page has it.
   * @param {string} page
   */
  async addScript(src, page) {
    if (!REMOTE.test(src)) await this.#link(src.replace(/^(?![./])/, "./"), page, "import");
  }

  /**
   * @param {string} id
   * @param {string} code
   * @param {string} page
   */
  addInline(id, code, page) {
    return this.#addCode(id, code, page);
  }

  /**
   * Adds the module that a specifier means, and gives its id.
   * @param {string} specifier
   * @param {string} parent
   * @param {"import" | "require"} kind
   */
  async #link(specifier, parent, kind) {
    const [, name, query] = /** @type {string[]} */ (specifier.match(/^(.[^?]*)(.*)$/) ?? ["", "", ""]);
    const path = await this.#fetching(() => this.#find(name, parent, kind));
    if (!path?.startsWith("/")) {
      if (this.#node.builtinId(name)) return EMPTY;
      const cure = /^[./]/.test(name)
        ? "There is no such file."
        : "Is it among the dependencies in package.json?";
      throw new Error(`${parent} imports "${specifier}", which was not found. ${cure}`);
    }
    const id = this.#addressOf(path) + query;
    if (id in this.#modules) return id;
    this.#modules[id] = { code: "" };
    if (CODE.test(path) && !query) await this.#addCode(id, this.#node.system.fs.readText(path), path);
    else this.#modules[id] = { code: await this.#fetching(() => this.#asModule(path, query)), links: {} };
    return id;
  }

  /**
   * @param {string} id
   * @param {string} source
   * @param {string} path
   */
  async #addCode(id, source, path) {
    const code = this.#expandGlobs(
      this.#define(await this.#fetching(() => this.#compile(source, path))),
      path,
    );
    const isOwn = !path.includes("/node_modules/");
    /** @type {[{n?: string, d: number, s: number, e: number}[], unknown[]]} */
    const [imports, exports] = this.#placed(path, () => this.#node.library("es-module-lexer").parse(code));
    // `d` is where the bracket of an `import()` is, and negative for any other import.
    const hasModuleSyntax = exports.length > 0 || imports.some(({ d }) => d < 0);
    const isCommonJs = !hasModuleSyntax && (!isOwn || path.endsWith(".cjs"));
    /** @type {Record<string, string>} */
    const links = {};
    this.#modules[id] = { code, links, isCommonJs };
    /** @type {(specifier: string, isCertain: boolean) => Promise<void>} */
    const follow = async (specifier, isCertain) => {
      if (REMOTE.test(specifier)) return;
      try {
        links[specifier] = await this.#link(specifier, path, isCommonJs ? "require" : "import");
      } catch (error) {
        if (isCertain) throw error; // Otherwise it fails if the code ever gets there.
      }
    };
    // A package such as React names a build for each mode, of which only one is run.
    const required = isCommonJs ? [...code.matchAll(REQUIRE)].map(([, name]) => name) : [];
    const isUnused = (/** @type {string} */ name) =>
      name.includes(".production") && required.some((other) => other.includes(".development"));
    await Promise.all([
      ...required.filter((name) => !isUnused(name)).map((name) => follow(name, false)),
      ...imports.flatMap(({ n, d, s, e }) => {
        if (n) return follow(n, d === -1 || isOwn);
        const pattern =
          isOwn &&
          code
            .slice(s, e)
            .match(COMPUTED_PATH)?.[1]
            .replace(/\$\{.*?\}/g, "*");
        return pattern ? this.#glob([pattern], path).map((name) => follow(name, false)) : [];
      }),
    ]);
  }

  /**
   * @param {string} source
   * @param {string} path
   */
  #compile(source, path) {
    if (!(TYPESCRIPT.test(path) || path.endsWith(".jsx"))) return source;
    const { libraries, resolver } = this.#node;
    const options = resolver.tsconfigs.optionsIn(dirname(path));
    return this.#placed(
      path,
      () => transpile(source, path, { libraries, options, jsx: this.#settings.jsx }).code,
    );
  }

  /** @param {string} code */
  #define(code) {
    let result = code;
    for (const [name, value] of Object.entries(this.#settings.defined)) {
      const use = new RegExp(`(?<![.\\w$"'])${name.replace(/[.$]/g, "\\$&")}(?![\\w$]|\\s*=[^=])`, "g");
      result = result.replace(use, () => value);
    }
    return result;
  }

  /**
   * Writes out each `import.meta.glob` as the imports that it stands for.
   * @param {string} code
   * @param {string} path
   */
  #expandGlobs(code, path) {
    /** @type {string[]} */
    const eager = [];
    const expanded = code.replace(GLOB, (call, written) => {
      const [globs, options = {}] = new Function(`return [${written}]`)();
      const query = options.query?.replace(/^\??/, "?") ?? "";
      const pick = options.import ? `[${JSON.stringify(options.import)}]` : "";
      const entries = this.#glob([globs].flat(), path).map((name) => {
        const [key, specifier] = [JSON.stringify(name), JSON.stringify(name + query)];
        if (!options.eager) return `${key}: () => import(${specifier}).then((module) => module${pick})`;
        return `${key}: __glob${eager.push(`import * as __glob${eager.length} from ${specifier};`) - 1}${pick}`;
      });
      return `Object({${entries}})${call.replace(/[^\n]/g, "")}`;
    });
    return [expanded, ...eager].join("\n");
  }

  /**
   * The specifiers of the files that match.
   * @param {string[]} globs
   * @param {string} parent
   * @returns {string[]}
   */
  #glob(globs, parent) {
    const { root } = this.#settings;
    const rooted = globs.map((glob) => glob.replace(/^(!?)\//, `$1${root}/`));
    const relative = (/** @type {string} */ path) =>
      this.#node
        .builtin("path")
        .relative(dirname(parent), path)
        .replace(/^(?!\.\.\/)/, "./");
    return findPaths(this.#node, dirname(parent), rooted)
      .filter((path) => path !== parent && this.#node.system.fs.find(path)?.kind === "file")
      .map((path) => (globs[0].startsWith("/") ? path.slice(root.length) : relative(path)));
  }

  /**
   * The module for a file that is not code, or that is imported with a query.
   * @param {string} path
   * @param {string} query
   */
  #asModule(path, query) {
    const { fs } = this.#node.system;
    const exporting = (/** @type {unknown} */ value) => `export default ${JSON.stringify(value)};`;
    if (/^\?raw\b/.test(query)) return exporting(fs.readText(path));
    if (/^\?url\b/.test(query)) return exporting(this.#urlOf(path));
    if (
      /\.(vue|svelte|mdx)$/.test(path) ||
      (STYLES.test(path) && !path.endsWith(".css")) ||
      !/^(\?inline)?$/.test(query)
    ) {
      throw new Error(`${path}${query} needs a compiler or a Vite plugin that the preview does not have.`);
    }
    if (path.endsWith(".json")) return withNames(this.#placed(path, () => JSON.parse(fs.readText(path))));
    if (!path.endsWith(".css")) return exporting(this.#urlOf(path));

    const bundled = bundleCss(path, {
      read: (file) => fs.readText(file),
      find: (name, parent) => this.#findInCss(name, parent),
      urlOf: (file) => this.#urlOf(file),
      warn: (text) => this.#settings.warnings.push(text),
    });
    const { css, classes } = path.endsWith(".module.css")
      ? scopeClasses(bundled, path)
      : { css: bundled, classes: {} };
    if (query) return exporting(css);
    const style = `Object.assign(document.createElement("style"), { textContent: ${JSON.stringify(css)} })`;
    return `document.head.append(${style});${withNames(classes)}`;
  }

  /**
   * @param {string} specifier
   * @param {string} parent
   * @param {string} kind A condition for a package's `exports`.
   * @returns {string | undefined}
   */
  #find(specifier, parent, kind) {
    const { root, aliases } = this.#settings;
    const { find, replacement = "" } =
      aliases.find(({ find }) =>
        find instanceof RegExp
          ? specifier.search(find) >= 0
          : `${specifier}/`.startsWith(find.replace(/\/?$/, "/")),
      ) ?? {};
    const name = find ? specifier.replace(find, replacement) : specifier;
    const rules = { conditions: ["browser", kind, "module", "development"], extensions: EXTENSIONS };
    // To Vite, a path may also start at the app's root, or in its public folder.
    const isRooted = name.startsWith("/") || (find && name.startsWith("./"));
    for (const guess of isRooted ? [join(root, name), name, join(root, "public", name)] : [name]) {
      const path = this.#node.resolver.find(guess, parent, rules);
      if (path) return this.#forBrowsers(path, rules);
    }
  }

  /**
   * The file that a package's `browser` field puts in the place of another.
   * @param {string} path
   * @param {import("../node/loader/resolver.js").Rules} rules
   */
  #forBrowsers(path, rules) {
    const { resolver } = this.#node;
    const scope = path.includes("/node_modules/") ? resolver.scopeOf(dirname(path)) : undefined;
    if (!scope?.manifest.browser || scope.manifest.exports) return path;
    const { browser, main = "index" } = scope.manifest;
    const inPackage = (/** @type {string} */ name) => resolver.find(resolve(scope.folder, name), path, rules);
    const swaps = Object.entries(typeof browser === "string" ? { [main]: browser } : browser);
    const [, other] = swaps.find(([name]) => inPackage(name) === path) ?? [];
    return (typeof other === "string" && inPackage(other)) || path;
  }

  /**
   * @param {string} name
   * @param {string} parent
   */
  #findInCss(name, parent) {
    try {
      return (
        this.#find(name.replace(/^(?![./])/, "./"), parent, "style") ?? this.#find(name, parent, "style")
      );
    } catch (error) {
      if (!isNotExported(error)) throw error;
    }
  }

  /** The preview serves only what lies under the app's root, so any other file travels in its address. @param {string} path */
  #urlOf(path) {
    const address = this.#addressOf(path);
    if (!/^\/@fs\/|\/node_modules\//.test(address)) return encodeURI(address.replace(/^\/public\//, "/"));
    const type = MEDIA_TYPES[path.replace(/.*\./, "")] ?? "application/octet-stream";
    return `data:${type};base64,${this.#node.builtin("buffer").Buffer.from(this.#node.system.fs.read(path)).toString("base64")}`;
  }

  /** @param {string} path */
  #addressOf(path) {
    const { root } = this.#settings;
    return path.startsWith(`${root}/`) ? path.slice(root.length) : `/@fs${path}`;
  }

  /** @template T @param {() => T} action Is run again after each download that it needs. */
  #fetching(action) {
    return this.#node.packages.whenFetched(action);
  }

  /**
   * Names the file in a syntax error.
   * @template T
   * @param {string} path
   * @param {() => T} parse
   */
  #placed(path, parse) {
    try {
      return parse();
    } catch (error) {
      const { name, message, loc, idx } = /** @type {any} */ (error);
      if (name !== "SyntaxError" && idx === undefined) throw error;
      throw new Error(`${path}${loc ? `:${loc.line}` : ""}: ${message.replace(/ \(\d+:\d+\)$/, "")}`);
    }
  }
}

/** A module that exports a value, and each of its fields by name. @param {any} value */
function withNames(value) {
  const names = Object.keys(Array.isArray(value) ? {} : Object(value)).filter((name) =>
    /^(?!default$)[a-z_$][\w$]*$/i.test(name),
  );
  const fields = names.map(
    (name, at) => `const field${at} = value.${name}; export { field${at} as ${name} };`,
  );
  return `const value = ${JSON.stringify(value)}; export default value; ${fields.join(" ")}`;
}
