// Deep recursion. C code in WebAssembly uses two stacks: one in memory, which CPython watches in order to raise
// RecursionError, and the browser's own, which is small and whose overflow is fatal. Two changes to Pyodide's binary
// keep the second from filling first:
//
// - A function that guards against recursion takes extra memory, about as much as it takes of the browser's stack.
// - When a browser's stack is partly used, the evaluation of Python goes on in a new one.

import { c, engine, readInt, writeInt } from "./engine.js";
import {
  Binary,
  CALL,
  ELSE,
  END,
  GLOBAL_GET,
  GLOBAL_SET,
  getArguments,
  I32,
  I32_ADD,
  I32_CONST,
  I32_LOAD,
  I32_LT_U,
  I32_SUB,
  IF,
  number,
} from "./wasm.js";

const { Suspending, promising } = /** @type {any} */ (WebAssembly);

export const canSuspend = Boolean(Suspending);

const PADDING_BYTES = 256;
/** How much of the stack in memory may be used on one of the browser's, and after how much Python moves on. */
const [PART_BYTES, MOVE_BYTES] = canSuspend ? [640_000, 128_000] : [300_000, Infinity];
/** A function this small that checks the depth does only that, for its callers. */
const HELPER_BYTES = 100;
/** Holds the stack pointer below which Python moves on. C leaves the first kilobyte of memory unused. */
const MARK = 1000;
/** An import that only Pyodide's bridge uses, with the evaluator's signature. */
const MOVE_IMPORT = "emscripten_asm_const_int";

/** The lowest address that the running thread's stack may reach. */
let floor = 0;

/** @param {Uint8Array} bytes Pyodide's WebAssembly. */
export function patchBinary(bytes) {
  const binary = new Binary(bytes);
  const { exported } = binary;
  const [pointer, padding] = [number(exported.__stack_pointer), [I32_CONST, ...number(PADDING_BYTES)]];

  const checkers = binary.callersOf(exported._Py_CheckRecursiveCall);
  const helpers = [
    exported.Py_EnterRecursiveCall,
    ...checkers.filter((each) => binary.sizeOf(each) < HELPER_BYTES),
  ];
  const helped = helpers.flatMap((each) => binary.callersOf(each));
  const shift = (/** @type {number} */ how) => [
    GLOBAL_GET,
    ...pointer,
    ...padding,
    how,
    GLOBAL_SET,
    ...pointer,
  ];
  for (const each of new Set([...checkers, ...helped, exported._Py_Dealloc])) {
    binary.wrap(each, (call) => [...shift(I32_SUB), ...call, ...shift(I32_ADD)]);
  }

  const isDeep = [GLOBAL_GET, ...pointer, I32_CONST, ...number(MARK), I32_LOAD, 2, 0, I32_LT_U];
  const move = [...getArguments(3), CALL, ...number(binary.imported.indexOf(MOVE_IMPORT))];
  binary.wrap(exported._PyEval_EvalFrameDefault, (call) => [...isDeep, IF, I32, ...move, ELSE, ...call, END]);
  return binary.toBytes();
}

export const stackCalls = canSuspend ? { [MOVE_IMPORT]: new Suspending(evaluateOnNewStack) } : {};

/** @param {number[]} args */
async function evaluateOnNewStack(...args) {
  const top = readInt(MARK) + MOVE_BYTES;
  beginPart(engine.stackSave());
  const result = await enter(c._PyEval_EvalFrameDefault, ...args);
  beginPart(top);
  return result;
}

/** @param {number} top Where the stack in memory was when the browser's stack began. */
function beginPart(top) {
  const size = Math.min(PART_BYTES, top - floor);
  c.PyUnstable_ThreadState_SetStackProtection(c.PyThreadState_Get(), top - size, size);
  writeInt(MARK, size > 2 * MOVE_BYTES ? top - MOVE_BYTES : 0);
}

/** Lets the running thread use this much, from where its stack is now. @param {number} bytes */
export function limitStack(bytes) {
  floor = engine.stackSave() - bytes;
  beginPart(engine.stackSave());
}

/** Gives a function that goes back to the running thread's stack, after other threads have had theirs. */
export function saveStack() {
  const saved = { pointer: engine.stackSave(), mark: readInt(MARK), floor };
  return () => {
    engine.stackRestore(saved.pointer);
    writeInt(MARK, saved.mark);
    floor = saved.floor;
  };
}

/**
 * Calls a C function on a new stack of the browser's, which can be suspended.
 * @param {Function} exported
 * @param {number[]} args
 * @returns {Promise<number>}
 */
export async function enter(exported, ...args) {
  return (canSuspend ? promising(exported) : exported)(...args);
}
