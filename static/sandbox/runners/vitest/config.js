// Reads a Vitest configuration, and the projects that it names.

import { basename, dirname, join, resolve } from "../../paths.js";
import { findPaths } from "./find.js";
import { configure } from "./plugins.js";
import { aliasList, loadEnv, mergeConfig, toList, ViteStandIn } from "./vite.js";

/** @import { NodeRuntime } from "../../node/runtime.js" */

const ENDINGS = ["ts", "mts", "cts", "js", "mjs", "cjs"];
const CONFIG_FILES = ["vitest", "vite"].flatMap((name) => ENDINGS.map((end) => `${name}.config.${end}`));
const WORKSPACE_FILES = ["workspace", "projects"].flatMap((name) =>
  [...ENDINGS, "json"].map((end) => `vitest.${name}.${end}`),
);

// These hold for the whole run, so every project takes them from the top.
const SHARED_SETTINGS = ["bail", "passWithNoTests", "silent", "snapshotFormat", "testNamePattern", "update"];

/**
 * @typedef {object} Project
 * @property {string} name Empty if it has none.
 * @property {string} root
 * @property {Record<string, any>} test Vitest's settings, with its defaults and the command line's.
 * @property {Record<string, any>} vite The rest of the configuration.
 * @property {any[]} plugins In the order in which they run.
 */

export class VitestConfig {
  #node;
  #folder;
  #options;
  #loader;
  /** @type {string | undefined} */
  #file;

  /**
   * @param {NodeRuntime} node
   * @param {string} folder Vitest's.
   * @param {Record<string, any>} options From the command line.
   */
  constructor(node, folder, options) {
    const vite = new ViteStandIn(node);
    this.#node = node;
    this.#folder = folder;
    this.#options = options;
    this.#loader = node.createLoader({
      flavor: "bundler",
      resolve: (specifier, parent, next) => vite.resolve(specifier) ?? next(specifier, parent),
      mock: (id) => vite.module(id),
    });
    /** @type {string} */
    this.version = JSON.parse(node.system.fs.readText(`${folder}/package.json`)).version;
    this.major = Number.parseInt(this.version, 10);
  }

  /**
   * The top of the configuration, and a function to load each project. With no list of projects, the top is the one.
   * @returns {Promise<{top: Project, projects: (() => Promise<Project>)[]}>}
   */
  async load() {
    const { cwd } = this.#node.system;
    const { root: given, config: named } = this.#options;
    const root = resolve(cwd, given ?? ".");
    this.#file = typeof named === "string" ? resolve(root, named) : undefined;
    for (let folder = root; named === undefined && !this.#file && folder !== "/"; folder = dirname(folder)) {
      this.#file = this.#firstFile(folder, CONFIG_FILES);
      if (this.major >= 5) break;
    }
    const config = await this.#read(this.#file);
    const top = await this.#project(
      config,
      given ? root : resolve(root, config.test?.root ?? config.root ?? "."),
    );
    const entries = await this.#projectEntries(top);
    if (!entries) return { top, projects: [async () => top] };
    const globs = entries.filter((entry) => typeof entry === "string");
    const inline = entries.filter((entry) => typeof entry !== "string");
    const isProject = (/** @type {string} */ path) =>
      this.#node.system.fs.find(path)?.kind === "folder" ||
      /(vite|config)[^/]*\.[cm]?[jt]s$/.test(basename(path));
    const paths = findPaths(this.#node, top.root, globs).filter(isProject);
    return {
      top,
      projects: [
        ...inline.map((entry, index) => () => this.#inlineProject(entry, index, top)),
        ...paths.map((path) => () => this.#projectAt(path, top)),
      ],
    };
  }

  /**
   * @param {Project} top
   * @returns {Promise<any[] | undefined>}
   */
  async #projectEntries({ root, test }) {
    const listed = test.projects ?? test.workspace;
    if (Array.isArray(listed)) return listed;
    const file = listed ? resolve(root, listed) : this.major < 4 && this.#firstFile(root, WORKSPACE_FILES);
    return file ? await this.#read(file) : undefined;
  }

  /**
   * @param {any} entry
   * @param {number} index
   * @param {Project} top
   */
  async #inlineProject(entry, index, top) {
    const own = await this.#evaluate(entry);
    const parent = own.extends ?? this.major >= 5;
    const base = await this.#read(
      parent === true ? this.#file : parent ? resolve(top.root, parent) : undefined,
    );
    const config = mergeConfig(
      { ...base, test: { ...base.test, name: undefined, globalSetup: undefined } },
      own,
    );
    const project = await this.#project(config, resolve(top.root, own.test?.root ?? own.root ?? "."), top);
    return { ...project, name: project.name || String(index) };
  }

  /**
   * @param {string} path A configuration file, or a folder that may hold one.
   * @param {Project} top
   */
  async #projectAt(path, top) {
    const { fs } = this.#node.system;
    const isFolder = fs.lookup(path).kind === "folder";
    const folder = isFolder ? path : dirname(path);
    const config = await this.#read(isFolder ? this.#firstFile(folder, CONFIG_FILES) : path);
    const project = await this.#project(
      config,
      resolve(folder, config.test?.root ?? config.root ?? "."),
      top,
    );
    const manifest = this.#firstFile(folder, ["package.json"]);
    const name = project.name || (manifest && JSON.parse(fs.readText(manifest)).name) || basename(folder);
    return { ...project, name };
  }

  /**
   * @param {Record<string, any>} written
   * @param {string} root
   * @param {Project} [top]
   * @returns {Promise<Project>}
   */
  async #project(written, root, top) {
    const { exclude = [], mode = "test", dom, ...options } = this.#options;
    const { configDefaults } = await this.#loader.import("./dist/config.js", `${this.#folder}/`);
    const { config, plugins } = await configure({ ...written, root, mode });
    const shared = SHARED_SETTINGS.filter((key) => top?.test[key] !== undefined).map((key) => [
      key,
      top?.test[key],
    ]);
    const own = Object.entries(config.test ?? {}).filter(([, value]) => value !== undefined);
    const settings = { ...configDefaults, ...Object.fromEntries([...shared, ...own]) };
    const test = mergeConfig(settings, {
      ...options,
      exclude,
      environment: dom ? "happy-dom" : options.environment,
    });
    const envFolder = resolve(root, config.envDir || ".");
    return {
      name: test.name?.label ?? test.name ?? "",
      root,
      plugins,
      vite: config,
      test: {
        ...test,
        fakeTimers: { ...configDefaults.fakeTimers, ...test.fakeTimers },
        alias: [...aliasList(test.alias), ...aliasList(config.resolve?.alias)],
        env: { ...loadEnv(this.#node, mode, envFolder, config.envPrefix ?? "VITE_"), ...test.env },
        setupFiles: toList(test.setupFiles),
      },
    };
  }

  /** @param {string | undefined} file */
  async #read(file) {
    if (!file) return {};
    if (!this.#node.system.fs.find(file)) throw new Error(`There is no configuration file ${file}.`);
    return this.#evaluate((await this.#loader.import(file, "/")).default ?? {});
  }

  /** @param {any} config An object, a promise of one, or a function that gives either. */
  #evaluate(config) {
    return typeof config === "function"
      ? config({ command: "serve", mode: this.#options.mode ?? "test" })
      : config;
  }

  /**
   * @param {string} folder
   * @param {string[]} names
   */
  #firstFile(folder, names) {
    return names.map((name) => join(folder, name)).find((path) => this.#node.system.fs.find(path));
  }
}
