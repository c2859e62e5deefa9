// The life of the CPython in this worker: it is loaded, started or restored, given a command line, and run.

import { addCallFunction, commonCalls, offerCallFunction } from "./calls.js";
import { clockCalls } from "./clocks.js";
import { diskCalls, mountDisk } from "./disk.js";
import { c, engine, loadEngine, writeInt } from "./engine.js";
import { fillErrorTables } from "./errors.js";
import { ENGINE, EXECUTABLE } from "./install.js";
import { localTimeCalls } from "./local-time.js";
import { openStandardStreams, pipeCalls } from "./pipes.js";
import { socketCalls } from "./sockets.js";
import { enter, limitStack, stackCalls } from "./stack.js";
import { whileComputing } from "./threads.js";

/** @import { Process } from "../process.js" */

/** More than enough for a PyConfig. */
const CONFIG_BYTES = 1024;
/** As on Linux. Pyodide has set aside 10 MB. */
const STACK_BYTES = 8_000_000;

/** Thrown through Python's frames when it calls `exit`. */
export class PythonExit extends Error {
  /** @param {number} status */
  constructor(status) {
    super(`Python exited with status ${status}.`);
    this.status = status;
  }
}

export class Interpreter {
  /** What Python has reported with `call("report", name, value)`. @type {Record<string, any>} */
  reports = {};
  /** Rejects when a thread other than the main one exits the process or crashes. @type {PromiseWithResolvers<never>} */
  #ended = Promise.withResolvers();
  #callFunction = 0;

  /** @param {Process} process */
  async load(process) {
    const exit = (/** @type {number} */ status) => {
      throw new PythonExit(status);
    };
    await loadEngine(process.fs, ENGINE, (stock) => ({
      ...pipeCalls(stock),
      ...diskCalls(stock),
      ...socketCalls(),
      ...localTimeCalls(stock),
      ...clockCalls(stock),
      ...stackCalls,
      exit,
      proc_exit: exit,
      _abort_js: () => exit(134),
      _Py_CheckEmscriptenSignals_Helper: whileComputing,
    }));
    fillErrorTables();
    mountDisk(process.fs);
    openStandardStreams(process);
    this.#callFunction = addCallFunction({
      ...commonCalls(process, this.#ended.reject),
      report: (name, value) => void Object.assign(this.reports, { [name]: value }),
    });
  }

  /**
   * Starts Python with our runtime, and without `site`, which may run the project's code.
   * @param {string[]} args
   * @param {Record<string, string>} env
   */
  async start(args, { PYTHONPATH, ...env }) {
    this.configure(["-S", ...args], env);
    offerCallFunction(this.#callFunction);
    await this.perform("install");
  }

  /**
   * Has CPython read a command line and an environment. One that has started takes up only some of the options.
   * @param {string[]} args
   * @param {Record<string, string>} env
   */
  configure(args, env) {
    const text = engine.stringToNewUTF8;
    c.clearenv();
    for (const [name, value] of Object.entries(env)) c.putenv(text(`${name}=${value}`));
    const argv = c.calloc(args.length + 1, 4);
    for (const [at, arg] of [EXECUTABLE, ...args].entries()) writeInt(argv + 4 * at, text(arg));
    const [config, status] = [c.malloc(CONFIG_BYTES), c.malloc(16)];
    const check = () => c.PyStatus_Exception(status) && c.Py_ExitStatusException(status);
    c.PyConfig_InitPythonConfig(config);
    c.PyConfig_SetBytesArgv(status, config, args.length + 1, argv);
    check();
    c.Py_InitializeFromConfig(status, config);
    // This is also where --version, --help and a wrong option end.
    check();
    limitStack(STACK_BYTES);
  }

  /** Calls a function of runtime/_sandbox/startup.py. @param {string} name */
  async perform(name) {
    const module = await this.#enter(c.PyImport_ImportModule, engine.stringToNewUTF8("_sandbox.startup"));
    const callable = module && c.PyObject_GetAttrString(module, engine.stringToNewUTF8(name));
    if (callable && (await this.#enter(c.PyObject_CallNoArgs, callable))) return;
    await this.#enter(c.PyErr_Print);
    throw new PythonExit(1);
  }

  /** Does what the command line says, and takes Python down. Gives the exit status. */
  run() {
    return this.#enter(c.Py_RunMain);
  }

  /** A variable of Python's environment, even after a crash. @param {string} name @returns {string} */
  variable(name) {
    engine.stackRestore(c.emscripten_stack_get_base());
    return engine.UTF8ToString(c.getenv(engine.stringToNewUTF8(name)));
  }

  /** @type {typeof enter} */
  #enter(exported, ...args) {
    return Promise.race([enter(exported, ...args), this.#ended.promise]);
  }
}
