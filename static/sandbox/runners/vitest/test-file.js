// Runs one test file with Vitest's own runner, and gives it what Vitest's worker would.

import { basename, dirname, join, resolve } from "../../paths.js";
import { ProjectModules } from "./modules.js";
import { describeError, summarize } from "./results.js";
import { toList } from "./vite.js";

/** @import { NodeRuntime } from "../../node/runtime.js" */
/** @import { Project } from "./config.js" */
/** @import { LastingModules } from "./modules.js" */
/** @import { VitestPackage } from "./package.js" */
/** @import { FileResult } from "./results.js" */

/**
 * @typedef {object} FileJob
 * @property {number} project Its place in the configuration.
 * @property {string} path
 * @property {number[]} [lines] Only the tests that start on these lines.
 * @property {Record<string, unknown>} provided For `inject`.
 */

const STRAY_ERRORS = { uncaughtException: "Uncaught Exception", unhandledRejection: "Unhandled Rejection" };
const INLINE_MATCHERS = /to(Match|ThrowErrorMatching)InlineSnapshot/g;

export class TestFile {
  /** @type {FileResult["stray"]} */
  #stray = [];
  /** @type {FileResult["snapshot"]} */
  #snapshot;
  /** @type {(() => unknown)[]} */
  #cleanups = [];
  #node;
  #project;
  #job;
  #vitest;
  #environment;
  #modules;
  #state;

  /**
   * @param {NodeRuntime} node
   * @param {Project} project
   * @param {FileJob} job
   * @param {{vitest: VitestPackage, environment: {name: string, options: object}, lasting: LastingModules}} parts
   */
  constructor(node, project, job, { vitest, environment, lasting }) {
    this.#node = node;
    this.#project = project;
    this.#job = job;
    this.#environment = environment;
    this.#vitest = vitest;
    const isServer = !/dom/.test(this.#environment.name);
    this.#modules = new ProjectModules(node, project, { isServer, lasting });
    this.#modules.testFile = job.path;
    Object.assign(this.#modules.env, {
      BASE_URL: "/",
      MODE: project.vite.mode,
      DEV: true,
      PROD: false,
      SSR: isServer,
    });
    this.#state = this.#workerState(this.#runnerConfig());
  }

  /** @returns {Promise<FileResult>} */
  async run() {
    const { path, lines } = this.#job;
    const state = this.#state;
    const { config } = state;
    const { setTimeout } = this.#node.builtin("internal/timers");
    setGlobal("__vitest_worker__", state);
    // Vitest 1 reads this as it loads, and then overwrites it.
    setGlobal("__vitest_mocker__", this.#modules.mocks);
    const vitest = await this.#vitest.load(this.#modules);
    setGlobal("__vitest_mocker__", this.#modules.mocks);
    setGlobal("__vitest_index__", vitest.index);
    this.#modules.mocks.automock = vitest.automock;
    this.#catchStrayErrors();
    this.#define();
    await vitest.setupCommonEnv(config);
    Object.assign(this.#modules.env, config.env);
    if (!config.disableConsoleIntercept) globalThis.console = vitest.createCustomConsole();
    Object.assign(vitest.index.chai.config, config.chaiConfig);

    const load = (/** @type {string} */ id) => this.#modules.import(id);
    const executor = { import: load, executeId: load, executeFile: load };
    const noTracing = { $: (/** @type {any[]} */ ...args) => args.at(-1)() };
    config.snapshotOptions.snapshotEnvironment = await vitest.resolveSnapshotEnvironment(config, executor);
    const runner = await vitest.resolveTestRunner(config, executor, noTracing);
    const afterSuite = runner.onAfterRunSuite?.bind(runner);
    runner.onAfterRunSuite = (/** @type {unknown} */ suite) => {
      this.#placeInlineSnapshots(vitest.index.expect.getState().snapshotState);
      return afterSuite?.(suite);
    };

    const { name, options } = this.#environment;
    const custom = /^[./]/.test(name) ? resolve(config.root, name) : `vitest-environment-${name}`;
    state.environment = vitest.environments[name] ?? (await load(custom)).default;
    vitest.index.expect.setState({ environment: state.environment.name });
    const environment = await state.environment.setup(globalThis, options);

    const [file] = await vitest.startTests([lines ? { filepath: path, testLocations: lines } : path], runner);
    for (const cleanup of this.#cleanups) await cleanup();
    vitest.index.vi.useRealTimers();
    // A rejection that nothing handles is reported a moment later.
    await new Promise((later) => setTimeout(later, 1));
    await environment.teardown(globalThis);
    return { ...summarize(file), stray: this.#stray, snapshot: this.#snapshot };
  }

  /** The settings as Vitest's runner reads them. */
  #runnerConfig() {
    const { name, root, test } = this.#project;
    const { env } = this.#node.process;
    const update = test.update || env.UPDATE_SNAPSHOT;
    const isCI = Boolean(env.CI) && env.CI !== "false";
    const { shuffle } = test.sequence ?? {};
    return {
      ...test,
      name,
      root,
      mode: "test",
      pool: "forks",
      env: { PROD: false, DEV: true, ...test.env },
      defines: {},
      testTimeout: test.testTimeout ?? 5000,
      hookTimeout: test.hookTimeout ?? 10000,
      testNamePattern: test.testNamePattern ? new RegExp(test.testNamePattern) : undefined,
      includeTaskLocation: test.includeTaskLocation || Boolean(this.#job.lines),
      setupFiles: test.setupFiles.map((/** @type {string} */ file) => this.#modules.named(file)),
      snapshotSerializers: toList(test.snapshotSerializers).map((file) => this.#modules.named(file)),
      runner: test.runner && this.#modules.named(test.runner),
      diff: typeof test.diff === "string" ? this.#modules.named(test.diff) : test.diff,
      sequence: {
        hooks: this.#vitest.major === 1 ? "parallel" : "stack",
        seed: Date.now(),
        ...test.sequence,
        // Side by side, one file's imports could miss the mocks of another.
        setupFiles: "list",
        shuffle: shuffle?.tests ?? shuffle === true,
      },
      snapshotOptions: {
        updateSnapshot: ["new", "none"].includes(update) ? update : update ? "all" : isCI ? "none" : "new",
        snapshotFormat: { ...test.snapshotFormat },
        expand: test.expandSnapshotDiff ?? false,
      },
      expect: { ...test.expect },
      tags: test.tags ?? [],
      strictTags: test.strictTags ?? true,
      benchmark: {},
      browser: {},
      coverage: { enabled: false },
      experimental: { viteModuleRunner: true, importDurations: { limit: 0 } },
    };
  }

  /** What Vitest's code finds in the global `__vitest_worker__`. @param {Record<string, any>} config */
  #workerState(config) {
    const { path, provided } = this.#job;
    // `vi.resetModules` goes through Vitest's registry with `forEach`.
    const registry = Object.assign(new Map(), { forEach: () => this.#modules.reset() });
    /** The calls to Vitest's main process that matter here. @type {Record<string | symbol, Function>} */
    const calls = {
      getCountOfFailedTests: () => 0,
      onUserConsoleLog: (/** @type {any} */ log) => this.#print(log),
      resolveSnapshotPath: (/** @type {string} */ file) =>
        config.resolveSnapshotPath?.(file, ".snap", { config }) ??
        join(dirname(file), "__snapshots__", `${basename(file)}.snap`),
      snapshotSaved: (/** @type {FileResult["snapshot"]} */ counts) => {
        this.#snapshot = counts;
      },
      onTaskArtifactRecord: (/** @type {string} */ _, /** @type {unknown} */ artifact) => artifact,
      onTaskAnnotate: (/** @type {string} */ _, /** @type {unknown} */ annotation) => annotation,
    };
    return {
      config,
      ctx: { config, pool: config.pool, projectName: config.name, files: [path] },
      filepath: path,
      /** The test or suite that is running. @type {any} */
      current: undefined,
      /** @type {any} */
      environment: { name: this.#environment.name },
      providedContext: provided,
      metaEnv: this.#modules.env,
      moduleCache: registry,
      evaluatedModules: { idToModuleMap: registry, getModuleById() {} },
      resolvingModules: new Set(),
      durations: { prepare: 0, environment: 0, fetch: 0 },
      rpc: new Proxy(calls, {
        get:
          (_, name) =>
          async (/** @type {unknown[]} */ ...args) =>
            calls[name]?.(...args),
      }),
      onCleanup: (/** @type {() => unknown} */ cleanup) => this.#cleanups.push(cleanup),
      onFilterStackTrace: (/** @type {string} */ stack) => stack,
    };
  }

  /** Sets the constants of `define` as globals. Their values are code. */
  #define() {
    for (const [name, code] of Object.entries(this.#project.vite.define)) {
      const keys = name.replace(/^import\.meta\.env\./, "process.env.").split(".");
      if (keys[0] === "import") continue;
      const last = /** @type {string} */ (keys.pop());
      /** @type {any} */
      let owner = globalThis;
      for (const key of keys) owner = owner[key] ??= {};
      owner[last] = typeof code === "string" ? new Function(`try { return ${code}; } catch {}`)() : code;
    }
  }

  #catchStrayErrors() {
    const { process } = this.#node;
    process.exit = (code = process.exitCode ?? 0) => {
      throw new Error(`process.exit unexpectedly called with "${code}"`);
    };
    for (const [event, kind] of Object.entries(STRAY_ERRORS)) {
      process.on(event, (/** @type {unknown} */ error) => {
        const isLeftToTheTest = process.listenerCount(event) > 1;
        if (isLeftToTheTest || this.#state.config.onUnhandledError?.(error) === false) return;
        this.#stray.push({ kind, error: describeError(error) });
      });
    }
  }

  /** @param {{type: string, content: string}} log */
  #print({ type, content }) {
    const { config, current, filepath } = this.#state;
    if (config.silent || config.onConsoleLog?.(content, type) === false) return;
    const titles = [];
    for (let task = current; task && !task.filepath; task = task.suite) titles.unshift(task.name);
    const place = [filepath.replace(`${config.root}/`, ""), ...titles.filter(Boolean)].join(" > ");
    this.#node.system.write(type === "stderr" ? 2 : 1, `${type} | ${place}\n${content}\n`);
  }

  /**
   * Points each inline snapshot that is to be written at its matcher. Stack traces here give the line of the source,
   * but the column of the compiled code.
   * @param {{_inlineSnapshots?: {file: string, line: number, column: number}[]}} [snapshots]
   */
  #placeInlineSnapshots(snapshots) {
    const waiting = snapshots?._inlineSnapshots ?? [];
    for (const onLine of Map.groupBy(waiting, ({ file, line }) => `${file}:${line}`).values()) {
      const { file, line } = onLine[0];
      const text = this.#node.system.fs.readText(file).split("\n")[line - 1] ?? "";
      const columns = [...text.matchAll(INLINE_MATCHERS)].map(({ index }) => index);
      const given = [...new Set(onLine.map(({ column }) => column))].sort((a, b) => a - b);
      for (const snapshot of onLine) {
        const nearest =
          columns.findLast((column) => column <= snapshot.column) ?? columns[0] ?? snapshot.column;
        snapshot.column = given.length === columns.length ? columns[given.indexOf(snapshot.column)] : nearest;
      }
    }
  }
}

/**
 * The environment that a file's comments ask for, or else the configuration.
 * @param {NodeRuntime} node
 * @param {Project} project
 * @param {string} path
 * @returns {{name: string, options: object}}
 */
export function environmentOf(node, { root, test }, path) {
  const source = node.system.fs.readText(path);
  const [, byGlob] =
    toList(test.environmentMatchGlobs).find(([glob]) =>
      node.library("picomatch").isMatch(path, resolve(root, glob), { dot: true }),
    ) ?? [];
  const name = /@(?:vitest|jest)-environment\s+([\w-]+)\b/.exec(source)?.[1] ?? byGlob ?? test.environment;
  const own = /@(?:vitest|jest)-environment-options\s+(.+?)(\*\/)?\s*$/m.exec(source)?.[1];
  const key = name === "happy-dom" ? "happyDOM" : name;
  return { name, options: { ...test.environmentOptions, ...(own && { [key]: JSON.parse(own) }) } };
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function setGlobal(name, value) {
  Object.defineProperty(globalThis, name, { value, configurable: true, writable: true });
}
