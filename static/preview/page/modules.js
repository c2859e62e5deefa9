// Loads the page's modules, with the sandbox's linker. The browser's own could not reach the repository's files.

import { ModuleRecord, namespaceOf, runAtOnce, runWaiting } from "../../sandbox/node/loader/records.js";
import { DYNAMIC_IMPORT, rewriteModule } from "../../sandbox/node/loader/rewrite.js";
import { ownUrl, read, request } from "./files.js";
import { ORIGIN, track } from "./outside.js";
import { adapt, evaluate, loadParser, parse } from "./scripts.js";

/**
 * @typedef {object} Source
 * @property {string} code
 * @property {string} [url] Where it came from, after any redirect.
 * @property {Record<string, string>} [links] For a compiled module, the one that each of its specifiers means.
 * @property {boolean} [isCommonJs]
 *
 * @typedef {object} Compiled What static/sandbox/vite/ makes of an app.
 * @property {Record<string, Source>} modules By address, from the site's root.
 * @property {Record<string, unknown>} env
 * @property {string[]} warnings
 *
 * @typedef {{needs: string[], record?: ModuleRecord, require?: () => unknown}} Loaded
 */

/** @type {Compiled | undefined} */
let compiled;
/** @type {Map<string, Promise<Loaded>>} */
const loading = new Map();
/** @type {Map<string, Loaded>} */
const loaded = new Map();
/** Each map of the page's import maps, with the start of the addresses that it holds for. @type {[string, Record<string, string>][]} */
const scopes = [];

/** @param {string} base @returns {(specifier: unknown) => Promise<object>} */
const importFrom = (base) => async (specifier) => (await prepareModule(resolve(`${specifier}`, base)))();
Object.defineProperty(window, DYNAMIC_IMPORT, { value: importFrom });

/** @param {Compiled} app */
export function useCompiled(app) {
  compiled = app;
}

/** @param {string} json @param {string} base */
export function addImportMap(json, base) {
  const { imports = {}, scopes: scoped = {} } = JSON.parse(json);
  const absolute = (/** @type {string} */ name) =>
    /^\.{0,2}\//.test(name) ? new URL(name, base).href : name;
  for (const [scope, map] of [["", imports], ...Object.entries(scoped)]) {
    const entries = Object.entries(map).map(([name, target]) => [absolute(name), absolute(`${target}`)]);
    scopes.push([scope && new URL(scope, base).href, Object.fromEntries(entries)]);
  }
  scopes.sort(([a], [b]) => b.length - a.length);
}

/**
 * Loads a module and all that it imports. Gives a function that runs it, at once as far as it can.
 * @param {string} url
 * @param {string} [code] For one that is in no file.
 */
export async function prepareModule(url, code) {
  const seen = new Set();
  /** @type {(url: string, code?: string) => Promise<unknown>} */
  const visit = async (each, text) => {
    if (seen.has(each)) return;
    seen.add(each);
    if (!loading.has(each)) loading.set(each, load(each, text));
    await Promise.all((await loading.get(each))?.needs.map((need) => visit(need)) ?? []);
  };
  await track(loadParser().then(() => visit(url, code)));
  return async () => {
    const found = dependency(url);
    if (!(found instanceof ModuleRecord)) return runWaiting(found());
    await runWaiting(found.evaluate());
    await found.finished();
    return found.namespace;
  };
}

/**
 * @param {string} url
 * @param {string} [code]
 */
async function load(url, code) {
  const source = compiledSource(url) ?? (code === undefined ? await download(url) : { code });
  const module = source.isCommonJs ? commonJsModule(url, source) : esModule(url, source);
  loaded.set(url, module);
  return module;
}

/** @param {string} url */
function compiledSource(url) {
  return url.startsWith(ORIGIN) ? compiled?.modules[decodeURI(url.slice(ORIGIN.length))] : undefined;
}

/** @param {string} url @returns {Promise<Source>} */
async function download(url) {
  const own = ownUrl(url);
  let response;
  if (own) {
    const { type, data } = await read(own);
    if (!/javascript|json/.test(type)) {
      throw new TypeError(
        `${url} is not JavaScript. Only a Vite project can import it, or have it compiled.`,
      );
    }
    response = new Response(data, { headers: { "Content-Type": type } });
  } else response = await request(url).catch(() => undefined);
  if (!response?.ok) throw new TypeError(`The module ${url} did not load.`);
  const code = await response.text();
  if (!response.headers.get("Content-Type")?.includes("json")) return { code, url: response.url || url };
  return { code: `export default JSON.parse(${JSON.stringify(code)});` };
}

/**
 * @param {string} id
 * @param {Source} source
 * @returns {Loaded}
 */
function esModule(id, { code, url = id, links }) {
  const find = (/** @type {string} */ specifier) => linked(links, specifier) ?? resolve(specifier, url);
  const text = adapt(code.replace(/^#!/, "//"), "module", url);
  let rewritten;
  try {
    rewritten = rewriteModule(text, parse(text, "module"));
  } catch (error) {
    const { message, loc } = /** @type {any} */ (error);
    throw new SyntaxError(`${message.replace(/ \(\d+:\d+\)$/, "")}\n    at ${nameOf(url)}:${loc?.line}`);
  }
  const body = `return ${rewritten.isAsync ? "async " : ""}function*(__link,import_meta){${rewritten.code}\n}`;
  const record = new ModuleRecord(
    { ...rewritten, run: functionOf([DYNAMIC_IMPORT], body, url) },
    {
      find: (specifier) => dependency(find(specifier)),
      meta: { url, resolve: find, env: compiled?.env },
      isStrict: !links,
      linksFirst: true,
      checksNames: !links || !id.includes("/node_modules/"),
      onFailure() {},
    },
  );
  record.instantiate([
    async (/** @type {unknown} */ specifier) => (await prepareModule(find(`${specifier}`)))(),
  ]);
  return { record, needs: rewritten.requests.map(({ specifier }) => find(specifier)) };
}

/**
 * @param {string} url
 * @param {Source} source
 * @returns {Loaded}
 */
function commonJsModule(url, { code, links = {} }) {
  /** @type {{exports: unknown} | undefined} */
  let module;
  /** @param {string} specifier */
  const require = (specifier) => {
    const { record, require: run } = loaded.get(linked(links, specifier) ?? "") ?? {};
    if (run) return run();
    if (!record)
      throw Object.assign(new Error(`Cannot find module '${specifier}'`), { code: "MODULE_NOT_FOUND" });
    runAtOnce(record.evaluate(), specifier);
    return record.namespace;
  };
  return {
    needs: Object.keys(links).flatMap((specifier) => linked(links, specifier) ?? []),
    require() {
      if (module) return module.exports;
      module = { exports: {} };
      const run = functionOf(["module", "exports", "require", "global"], code, url);
      run.call(module.exports, module, module.exports, require, window);
      return module.exports;
    },
  };
}

/** @param {string} url @returns {import("../../sandbox/node/loader/records.js").Dependency} */
function dependency(url) {
  const { record, require } = /** @type {Loaded} */ (loaded.get(url));
  if (record) return record;
  // biome-ignore lint/correctness/useYield: it has the form of the steps that do wait
  return function* () {
    return namespaceOf(require?.(), true);
  };
}

/**
 * @param {Source["links"]} links
 * @param {string} specifier
 */
function linked(links, specifier) {
  return links && Object.hasOwn(links, specifier) ? ORIGIN + encodeURI(links[specifier]) : undefined;
}

/**
 * @param {string} specifier
 * @param {string} base
 */
function resolve(specifier, base) {
  const url = /^(\.{0,2}\/|[a-z][\w+.-]*:)/i.test(specifier) ? new URL(specifier, base).href : undefined;
  const name = url ?? specifier;
  for (const [scope, map] of scopes) {
    const fits = (/** @type {string} */ key) => key === name || (key.endsWith("/") && name.startsWith(key));
    const [key] = Object.keys(map)
      .filter(fits)
      .sort((a, b) => b.length - a.length);
    if (key && base.startsWith(scope)) return map[key] + name.slice(key.length);
  }
  if (url) return url;
  throw new TypeError(
    `${nameOf(base)} imports "${specifier}", which is no path, and which no import map names.`,
  );
}

/**
 * @param {string[]} parameters
 * @param {string} body
 * @param {string} url
 */
function functionOf(parameters, body, url) {
  return evaluate(`(function(${parameters}){${body}\n})\n//# sourceURL=${nameOf(url)}`);
}

/** An inline module has its page's name. @param {string} url */
function nameOf(url) {
  return url.replace(/[?#].*/, "");
}
