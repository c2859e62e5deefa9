// Changes Jest's packages as they load, so that it runs once, in one process, and with no native program.

import { LANGUAGE } from "../../node/globals.js";
import { SharedObjects } from "../shared-objects.js";
import { fetchDeclared } from "./declared.js";
import { standInForNativePackages } from "./native.js";

/** @import { NodeRuntime } from "../../node/runtime.js" */

const ENTRY = /\/node_modules\/(jest-config|jest-runner|jest-runtime)\/build\/index\.js$/;

// Each test file has its own global object, but not its own `Math` or `Array.prototype`.
const shared = new SharedObjects();

/** @type {Record<string, (node: NodeRuntime, module: {exports: any}) => void>} */
const ADAPTERS = { "jest-config": adaptConfig, "jest-runner": adaptRunner, "jest-runtime": adaptRuntime };

/**
 * Is told of each CommonJS module that has loaded.
 * @param {NodeRuntime} node
 * @param {{filename: string, exports: any}} module
 */
export function adaptJest(node, module) {
  const [, name] = ENTRY.exec(module.filename) ?? [];
  if (name) ADAPTERS[name](node, module);
}

/** @type {(typeof ADAPTERS)[string]} */
function adaptConfig(node, module) {
  const { readConfigs } = module.exports;
  standInForNativePackages(node);
  /** @param {any} settings */
  const adjust = ({ globalConfig, configs, ...rest }) => {
    if (globalConfig.collectCoverage) {
      node.write(2, "No coverage is taken in the sandbox. The tests run without it.\n");
    }
    return {
      ...rest,
      globalConfig: { ...globalConfig, collectCoverage: false },
      configs: configs.map((/** @type {any} */ config) => ({
        ...config,
        // The `find` command would go into every package.
        haste: { ...config.haste, forceNodeFilesystemAPI: true },
        // Jest 30 empties the objects in a file's globals afterwards, and the next file needs the same ones.
        testEnvironmentOptions: { ...config.testEnvironmentOptions, globalsCleanup: "off" },
      })),
    };
  };
  /** Before Jest 25, it is synchronous. @type {(argv: object, roots: string[]) => object} */
  const readForSandbox = (argv, roots) => {
    const settings = readConfigs(
      { ...argv, runInBand: true, watch: false, watchAll: false, watchman: false },
      roots,
    );
    return settings instanceof Promise ? settings.then(adjust) : adjust(settings);
  };
  module.exports = Object.create(module.exports, { readConfigs: { value: readForSandbox } });
}

/** @type {(typeof ADAPTERS)[string]} */
function adaptRunner(node, { exports }) {
  const { prototype } = exports.default ?? exports;
  const { runTests } = prototype;
  /** @type {(tests: {path: string, context: {config: any}}[], ...rest: any[]) => Promise<unknown>} */
  prototype.runTests = async function (tests, ...rest) {
    // Jest reads modules synchronously, so a package that it missed would start the whole run again.
    for (const config of new Set(tests.map(({ context }) => context.config))) {
      await node.loader.prefetch([...config.setupFiles, ...config.setupFilesAfterEnv]);
      if (/ts-jest/.test(config.transform)) await fetchDeclared(node, config.rootDir, /^@types\//);
    }
    await node.loader.prefetch(tests.map(({ path }) => path));
    for (const name of LANGUAGE) shared.watch(Reflect.get(globalThis, name), 1);
    // Left waiting for something that never comes, the process would end with no report and the status 0.
    const giveUp = () => {
      node.write(2, "Jest stopped in the sandbox before its tests were done.\n");
      node.exit(1);
    };
    node.process.once("beforeExit", giveUp);
    try {
      return await runTests.call(this, tests, ...rest.slice(0, -1), { ...rest.at(-1), serial: true });
    } finally {
      node.process.off("beforeExit", giveUp);
    }
  };
}

/** @type {(typeof ADAPTERS)[string]} */
function adaptRuntime(node, { exports }) {
  const { prototype } = exports.default ?? exports;
  const { teardown } = prototype;
  prototype.teardown = function () {
    teardown.call(this);
    // On Node.js, a file's timeouts end with its worker. Immediates stay, since Jest waits for one of its own.
    for (const timer of node.loop.timers) if (timer._idleTimeout > 0) timer.close();
    shared.restore();
  };
}
