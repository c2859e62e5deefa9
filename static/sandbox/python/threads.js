// Python's threads, which take turns, and its signals. Each thread has a WebAssembly stack of its own, which the
// browser can suspend (JSPI). That happens only inside a system call, where CPython has let go of its global lock.

import { c, engine, readInt, writeInt } from "./engine.js";
import { canSuspend, enter, limitStack, saveStack } from "./stack.js";
import { choice } from "./wasm.js";

const { Suspending } = /** @type {any} */ (WebAssembly);

export const CANNOT_SUSPEND =
  "This browser cannot suspend WebAssembly, so Python has no threads or subprocesses in the sandbox.";

const STACK_BYTES = 2_000_000;
/** Beyond the limit: for handling the error, and for C code that never checks. */
const STACK_RESERVE_BYTES = 300_000;

/** How long a thread may compute while others wait, and how long messages from the kernel may have to wait. */
const TURN_MILLISECONDS = 10;
/** A timer takes at least this long. */
const TIMER_MILLISECONDS = 4;

const SIGALRM = 14;
/** Its handler, in runtime/_sandbox/threads.py, gives up the turn. */
const END_OF_TURN = 64;
/** Where a PyThreadState has the flags that interrupt its evaluation, and the flag for signals. */
const [EVAL_BREAKER, SIGNALS_PENDING] = [12, 2];

/** What a system call returns to block its thread. */
export class Wait {
  /**
   * @param {() => boolean} isOver
   * @param {number} milliseconds After which it is over in any case.
   * @param {(interrupted: boolean) => any} finish Gives the call's result. A signal may have interrupted it.
   */
  constructor(isOver, milliseconds, finish) {
    this.deadline = performance.now() + milliseconds;
    this.isOver = () => isOver() || performance.now() >= this.deadline;
    this.finish = finish;
  }
}

/** @typedef {"main" | "other"} Thread */

/** In the order of their turns. @type {{thread: Thread, wait: Wait, resume(): void}[]} */
let waiting = [];
/** @type {Thread | undefined} */
let running = "main";
let turnBegan = 0;
let messagesReadAt = 0;
let timer = 0;
/** For the main thread. @type {number[]} */
const signals = [];
let alarm = { due: Infinity, interval: 0 };

/** What to do whenever no thread runs. @type {Set<() => void>} */
export const betweenTurns = new Set();

// Unlike a timer, a message comes back at once, and yet after the messages that were there before it.
const { port1: echo, port2: echoes } = new MessageChannel();
echoes.onmessage = () => {
  messagesReadAt = performance.now();
  nextTurn();
};

/** Resumes a thread, if none runs and one can. Call it after anything that a thread may be waiting for. */
export function nextTurn() {
  if (running) return;
  clearTimeout(timer);
  for (const work of betweenTurns) work();
  const now = performance.now();
  const at = waiting.findIndex(({ thread, wait }) => wait.isOver() || (thread === "main" && hasSignal()));
  const delay = at >= 0 ? 0 : Math.min(alarm.due, ...waiting.map(({ wait }) => wait.deadline)) - now;
  if (at >= 0 && now - messagesReadAt < TURN_MILLISECONDS) {
    const [{ thread, resume }] = waiting.splice(at, 1);
    [running, turnBegan] = [thread, now];
    resume();
  } else if (delay < TIMER_MILLISECONDS) echo.postMessage(null);
  else timer = setTimeout(nextTurn, Math.min(delay - 1, 2 ** 30));
}

/**
 * @param {Thread} thread
 * @param {Wait} wait
 * @returns {Promise<void>}
 */
function turnAfter(thread, wait) {
  return new Promise((resume) => waiting.push({ thread, wait, resume }));
}

function endTurn() {
  running = undefined;
  nextTurn();
}

/** @param {Wait} wait */
async function suspend(wait) {
  const restoreStack = saveStack();
  const turn = turnAfter(running ?? "main", wait);
  endTurn();
  await turn;
  restoreStack();
  return wait.finish(raiseSignals());
}

/** Without JSPI nothing can happen meanwhile, but time passes. @param {Wait} wait */
function spin(wait) {
  while (!wait.isOver() && !hasSignal()) {
    if (Math.min(wait.deadline, alarm.due) === Infinity) throw new Error(CANNOT_SUSPEND);
  }
  return wait.finish(raiseSignals());
}

/**
 * A function for WebAssembly to import, which blocks whenever `attempt` returns a Wait.
 * @param {number} count How many integers it takes.
 * @param {(...args: number[]) => number | Wait} attempt
 * @returns {Function}
 */
export function blocking(count, attempt) {
  /** @type {Wait | undefined} */
  let wait;
  let result = 0;
  const mustWait = (/** @type {number[]} */ ...args) => {
    const outcome = attempt(...args);
    if (outcome instanceof Wait && canSuspend) wait = outcome;
    else [wait, result] = [undefined, outcome instanceof Wait ? spin(outcome) : outcome];
    return wait !== undefined;
  };
  const later = () => suspend(/** @type {Wait} */ (wait));
  // A suspending import suspends at every call, which is slow, and an error below a JavaScript frame. So it is
  // called only if need be, and only WebAssembly can make that choice.
  const imports = { a: mustWait, b: canSuspend ? new Suspending(later) : later, c: () => result };
  return /** @type {Function} */ (
    new WebAssembly.Instance(new WebAssembly.Module(choice(count)), { _: imports }).exports.f
  );
}

/** Resolves when the thread has ended. @param {number} callable A reference to a Python function, which it takes over. */
export async function runThread(callable) {
  const stack = c.malloc(STACK_BYTES + STACK_RESERVE_BYTES) >>> 0;
  const state = c.PyThreadState_New(c.PyInterpreterState_Main());
  watchTheClock();
  await turnAfter(
    "other",
    new Wait(
      () => true,
      0,
      () => {},
    ),
  );
  engine.stackRestore((stack + STACK_BYTES + STACK_RESERVE_BYTES) & ~15);
  c.PyEval_RestoreThread(state);
  limitStack(STACK_BYTES);
  await enter(c.PyObject_CallNoArgs, callable);
  await enter(c.Py_DecRef, callable);
  await enter(c.PyThreadState_Clear, state);
  c.PyThreadState_DeleteCurrent();
  c.free(stack);
  endTurn();
}

/** Daemon threads get no more turns once the interpreter is being taken down. */
export function abandonThreads() {
  waiting = [];
}

/** @param {number} signal */
export function sendSignal(signal) {
  signals.push(signal);
  raiseSignals();
  if (signals.length > 0) watchTheClock();
  nextTurn();
}

/** The seconds until SIGALRM, and between later ones. Given new ones, it also sets them. @param {number[]} next */
export function realTimer(...next) {
  const now = performance.now();
  const old = [alarm.due === Infinity ? 0 : Math.max(alarm.due - now, 0.001) / 1000, alarm.interval / 1000];
  if (next.length > 0) alarm = { due: next[0] ? now + next[0] * 1000 : Infinity, interval: next[1] * 1000 };
  watchTheClock();
  return old;
}

function hasSignal() {
  if (performance.now() >= alarm.due) {
    alarm.due = performance.now() + (alarm.interval || Infinity);
    signals.push(SIGALRM);
  }
  return signals.length > 0;
}

/** Whether there were any for this thread. */
function raiseSignals() {
  if (running !== "main" || !hasSignal()) return false;
  for (const signal of signals.splice(0)) c.raise(signal);
  return true;
}

/** From now on CPython calls `whileComputing` every few dozen loops and calls. */
function watchTheClock() {
  writeInt(c.Py_EMSCRIPTEN_SIGNAL_HANDLING.value, 1);
}

let checks = 0;

/** A thread that has just written may hold the lock of a buffered file, which would not let another thread wait. */
export function noteWrite() {
  checks = 0;
}

/** Gives a signal for the running thread, or 0. */
export function whileComputing() {
  if (++checks % 64 !== 0) return 0;
  raiseSignals();
  if (waiting.length === 0 || performance.now() - turnBegan < TURN_MILLISECONDS) return 0;
  turnBegan = performance.now();
  // CPython would interrupt the main thread alone.
  const flags = c.PyThreadState_Get() + EVAL_BREAKER;
  writeInt(flags, readInt(flags) | SIGNALS_PENDING);
  return END_OF_TURN;
}
