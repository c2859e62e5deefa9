// What Python asks of the sandbox beyond the C library's system calls. The other end is runtime/_sandbox/kernel.py.

import { killChild, openPid, ownPid, startChild, waitForChild } from "./children.js";
import { lockFile } from "./disk.js";
import { c, engine, errno, readInt, systemError, writeInt } from "./engine.js";
import { LINUX_ERRORS, linuxError } from "./errors.js";
import { setZone } from "./local-time.js";
import { canSuspend } from "./stack.js";
import {
  abandonThreads,
  blocking,
  CANNOT_SUSPEND,
  nextTurn,
  realTimer,
  runThread,
  sendSignal,
  Wait,
} from "./threads.js";

/** @import { Process } from "../process.js" */

/** @typedef {Record<string, (...args: any[]) => unknown>} Calls Each gives a result, a Wait or a promise. */

const METH_VARARGS = 1;

/** The threads that wait to be woken. @type {Set<{key: number, isWoken: boolean}>} */
const sleepers = new Set();

/**
 * @param {Process} process
 * @param {(error: unknown) => void} onCrash Of a thread.
 * @returns {Calls}
 */
export function commonCalls(process, onCrash) {
  return {
    /** Gives the seconds that are left. @type {(key: number, seconds: number) => Wait} */
    wait(key, seconds) {
      const sleeper = { key, isWoken: false };
      sleepers.add(sleeper);
      /** @type {Wait} */
      const wait = new Wait(
        () => sleeper.isWoken,
        seconds * 1000,
        () => {
          sleepers.delete(sleeper);
          return Math.max(0, wait.deadline - performance.now()) / 1000;
        },
      );
      return wait;
    },
    wake(key) {
      for (const sleeper of sleepers) sleeper.isWoken ||= sleeper.key === key;
    },
    start_thread(callable) {
      needSuspension();
      runThread(callable).catch(onCrash);
    },
    abandon_threads: abandonThreads,
    signal: sendSignal,
    timer: realTimer,
    time_zone: (factsAt) => setZone((seconds) => callPython(factsAt, seconds)),
    linux_errors: () => LINUX_ERRORS,
    pid: () => ownPid,
    spawn(argv, cwd, env, descriptors) {
      needSuspension();
      return startChild(process, { argv, cwd, env: Object.fromEntries(env) }, descriptors);
    },
    wait_for_child: waitForChild,
    open_pid: openPid,
    kill: killChild,
    flock: (fd, kind) => lockFile(engine.FS.getStreamChecked(fd), kind),
    library: (name) => process.library(name),
    async request(name, json) {
      const answer = await process.request(name, JSON.parse(json));
      return answer instanceof ArrayBuffer ? new Uint8Array(answer) : answer;
    },
  };
}

function needSuspension() {
  if (!canSuspend) throw new Error(CANNOT_SUSPEND);
}

/**
 * Adds the C function `call(name, *args)`. Gives its address, which is the same in every process.
 * @param {Calls} calls
 * @returns {number}
 */
export function addCallFunction(calls) {
  const call = blocking(2, (_, tuple) => {
    try {
      const [name, ...args] = toJavaScript(tuple);
      const result = calls[name](...args);
      const wait = result instanceof Promise ? waitFor(result) : result;
      return wait instanceof Wait ? withoutGlobalLock(wait) : toPython(result);
    } catch (error) {
      return raise(error);
    }
  });
  return engine.addFunction(call, "iii");
}

/** Puts that function into `sys`, where kernel.py takes it from. @param {number} address */
export function offerCallFunction(address) {
  const [name, definition] = [engine.stringToNewUTF8("_call"), c.calloc(4, 4)];
  for (const [at, value] of [name, address, METH_VARARGS].entries()) writeInt(definition + 4 * at, value);
  c.PySys_SetObject(name, c.PyCFunction_New(definition, 0));
}

/** @param {Promise<unknown>} promise */
function waitFor(promise) {
  needSuspension();
  /** @type {unknown[]} */
  const outcomes = [];
  const settle = (/** @type {unknown} */ outcome) => {
    outcomes.push(outcome);
    nextTurn();
  };
  promise.then(settle, settle);
  return new Wait(
    () => outcomes.length > 0,
    Infinity,
    () => (outcomes.length > 0 ? outcomes[0] : systemError("EINTR")),
  );
}

/** @param {Wait} wait */
function withoutGlobalLock(wait) {
  const [{ finish }, state] = [wait, c.PyEval_SaveThread()];
  wait.finish = (interrupted) => {
    c.PyEval_RestoreThread(state);
    const result = finish(interrupted);
    return result instanceof Error || result instanceof engine.FS.ErrnoError
      ? raise(result)
      : toPython(result);
  };
  return wait;
}

/**
 * Calls a function that neither blocks nor fails.
 * @param {number} callable
 * @param {unknown} argument
 */
function callPython(callable, argument) {
  const given = toPython(argument);
  const returned = c.PyObject_CallOneArg(callable, given);
  const result = toJavaScript(returned);
  for (const object of [given, returned]) c.Py_DecRef(object);
  return result;
}

/** Raises an OSError in Python. @param {any} error */
function raise(error) {
  const code = linuxError(error.errno ?? errno("EIO"));
  const args = toPython([code, error.message ?? engine.strError(code)]);
  c.PyErr_SetObject(readInt(c.PyExc_OSError.value), args);
  c.Py_DecRef(args);
  return 0;
}

/**
 * @param {number} object The address of a tuple, a str or a number, or of a function, for which it gives a new reference.
 * @returns {any}
 */
function toJavaScript(object) {
  const type = readInt(object + 4);
  if (type === c.PyUnicode_Type.value) {
    const bytes = c.PyUnicode_EncodeFSDefault(object);
    if (!bytes) throw systemError("EILSEQ");
    const text = engine.UTF8ToString(c.PyBytes_AsString(bytes));
    c.Py_DecRef(bytes);
    return text;
  }
  if (type === c.PyFunction_Type.value) {
    c.Py_IncRef(object);
    return object;
  }
  if (type !== c.PyTuple_Type.value) return c.PyFloat_AsDouble(object);
  return Array.from({ length: c.PyTuple_Size(object) }, (_, at) =>
    toJavaScript(c.PyTuple_GetItem(object, at)),
  );
}

/** Gives a new reference. @param {unknown} value @returns {number} */
function toPython(value) {
  if (typeof value === "boolean") return c.PyBool_FromLong(value);
  if (typeof value === "number")
    return Number.isInteger(value) ? c.PyLong_FromDouble(value) : c.PyFloat_FromDouble(value);
  if (Array.isArray(value)) {
    const tuple = c.PyTuple_New(value.length);
    for (const [at, each] of value.entries()) c.PyTuple_SetItem(tuple, at, toPython(each));
    return tuple;
  }
  if (value instanceof Uint8Array) {
    const bytes = c.PyBytes_FromStringAndSize(0, value.length);
    engine.HEAPU8.set(value, c.PyBytes_AsString(bytes) >>> 0);
    return bytes;
  }
  if (typeof value !== "string") return c._Py_NoneStruct.value;
  const text = engine.stringToNewUTF8(value);
  const object = c.PyUnicode_FromString(text);
  c.free(text);
  return object;
}
