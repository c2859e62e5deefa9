// Deep recursion. C code in WebAssembly uses two stacks: one in memory, which CPython watches in order to raise
// RecursionError, and the browser's own, which is small and whose overflow is fatal. Two changes to Pyodide's binary
// keep the second from filling first:
//
// - A function that guards against recursion takes extra memory, about as much as it takes of the browser's stack.
// - When a browser's stack is partly used, such a function goes on in a new one.

import { c, engine, readInt, writeInt } from "./engine.js";
import {
  CALL,
  constant,
  ELSE,
  END,
  GLOBAL_GET,
  GLOBAL_SET,
  getArguments,
  I32,
  I32_ADD,
  I32_LOAD,
  I32_LT_U,
  I32_STORE,
  IF,
  number,
} from "./wasm.js";

/** @import { Binary } from "./wasm.js" */

const { Suspending, promising } = /** @type {any} */ (WebAssembly);

export const canSuspend = Boolean(Suspending);

const PADDING_BYTES = 256;
/** How much of the stack in memory may be used on one of the browser's, and after how much Python moves on. */
const [PART_BYTES, MOVE_BYTES] = [640_000, 128_000];
/** How much may be used where there is no moving on. */
const LAST_PART_BYTES = 300_000;
/** CPython raises RecursionError with 16 KB left, and aborts with 8 KB. */
const NO_ROOM_BYTES = 14_000;
/** C functions move later than the evaluator, so that a loop near the mark does not move at each of its steps. */
const C_SLACK_BYTES = 300_000;
/** A function this small that checks the depth does only that, for its callers. */
const HELPER_BYTES = 100;
/**
 * Addresses in the first kilobyte of memory, which C leaves unused. They hold the stack pointer below which Python
 * moves on, and the number of the function that is moving.
 */
const [MARK, MOVER] = [1000, 1004];
/** An import that only Pyodide's bridge uses. It takes three integers and gives one. */
const MOVE_IMPORT = "emscripten_asm_const_int";

/** The lowest address that the running thread's stack may reach. */
let floor = 0;

/** @param {Binary} binary */
export function guardStacks(binary) {
  const { exported } = binary;
  const checkers = binary.callersOf(exported._Py_CheckRecursiveCall);
  const small = checkers.filter((each) => binary.sizeOf(each) < HELPER_BYTES);
  const helpers = [exported.Py_EnterRecursiveCall, ...small];
  const helped = helpers.flatMap((each) => binary.callersOf(each));
  const recursive = new Set([
    ...checkers,
    ...helped,
    exported._Py_Dealloc,
    exported._PyEval_EvalFrameDefault,
  ]);

  const pointer = number(exported.__stack_pointer);
  /** @type {(amount: number) => number[]} */
  const pointerPlus = (amount) => [GLOBAL_GET, ...pointer, ...constant(amount), I32_ADD];
  /** @type {(amount: number) => number[]} */
  const shift = (amount) => [...pointerPlus(amount), GLOBAL_SET, ...pointer];

  for (const index of recursive) {
    binary.wrap(index, (call) => [...shift(-PADDING_BYTES), ...call, ...shift(PADDING_BYTES)]);
    const { parameters, results } = binary.typeOf(index);
    const fitsImport =
      parameters.length <= 3 && results[0] === I32 && parameters.every((type) => type === I32);
    // A helper that moved would find room, while its caller stayed where there is none.
    if (!fitsImport || helpers.includes(index)) continue;

    const slack = index === exported._PyEval_EvalFrameDefault ? 0 : C_SLACK_BYTES;
    const isDeep = [...pointerPlus(slack), ...constant(MARK), I32_LOAD, 2, 0, I32_LT_U];
    const noteMover = [...constant(MOVER), ...constant(index), I32_STORE, 2, 0];
    const args = [
      ...getArguments(parameters.length),
      ...Array(3 - parameters.length)
        .fill(constant(0))
        .flat(),
    ];
    const move = [...noteMover, ...args, CALL, ...number(binary.imported.indexOf(MOVE_IMPORT))];
    binary.wrap(index, (call) => [...isDeep, IF, I32, ...move, ELSE, ...call, END]);
    binary.addExport(`mover ${index}`, index);
  }
}

export const stackCalls = canSuspend ? { [MOVE_IMPORT]: new Suspending(callOnNewStack) } : {};

/** @param {number[]} args */
async function callOnNewStack(...args) {
  const top = readInt(MARK) + MOVE_BYTES;
  beginPart(engine.stackSave());
  const result = await enter(c[`mover ${readInt(MOVER)}`], ...args);
  beginPart(top);
  return result;
}

/** @param {number} top Where the stack in memory was when the browser's stack began. */
function beginPart(top) {
  const canMove = canSuspend && top - floor > PART_BYTES + MOVE_BYTES;
  // Code that never checks may have gone past the floor. Then the next check fails.
  const size = canMove ? PART_BYTES : Math.min(LAST_PART_BYTES, Math.max(top - floor, NO_ROOM_BYTES));
  c.PyUnstable_ThreadState_SetStackProtection(c.PyThreadState_Get(), top - size, PART_BYTES);
  writeInt(MARK, canMove ? top - MOVE_BYTES : 0);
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
