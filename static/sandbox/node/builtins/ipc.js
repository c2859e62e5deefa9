// Messages between a Node process and one that it has forked, or a worker thread, which is a process here
// too.
//
// The parent has only the child's standard input, so each write to that starts with a byte that says what it
// is. The child answers in lines on descriptor 3.

import { concat, toBytes } from "../../output.js";
import { fromText, toText } from "./v8.js";

/** @import { NodeRuntime } from "../runtime.js" */

/** Set for a child whose input is framed. Its value is what the parent tells it first. */
export const LINK_VARIABLE = "NODE_PARENT_LINK";
export const LINK_FD = 3;

const [INPUT, INPUT_END, MESSAGE] = [0, 1, 2];
const decoder = new TextDecoder();

/** The parent's end. */
export class ChildLink {
  #partial = "";
  #decoder = new TextDecoder();
  #node;
  #write;

  /**
   * @param {NodeRuntime} node
   * @param {(bytes: Uint8Array) => void} write To the child's input.
   */
  constructor(node, write) {
    this.#node = node;
    this.#write = write;
  }

  /** @param {Uint8Array | null} bytes Null ends it. */
  writeInput(bytes) {
    this.#write(bytes ? concat([Uint8Array.of(INPUT), bytes]) : Uint8Array.of(INPUT_END));
  }

  /** @type {(event: string, value?: unknown) => void} */
  send(event, value) {
    this.#write(concat([Uint8Array.of(MESSAGE), toBytes(toText(this.#node, [event, value]))]));
  }

  /** The events that these bytes complete. @param {Uint8Array} bytes @returns {[string, unknown][]} */
  receive(bytes) {
    const lines = (this.#partial + this.#decoder.decode(bytes, { stream: true })).split("\n");
    this.#partial = lines.pop() ?? "";
    return lines.map((line) => fromText(this.#node, line));
  }
}

/** The child's end. */
export class ParentLink {
  /** @type {(Uint8Array | null)[]} */
  #input = [];
  /** @type {(() => void)[]} */
  #readers = [];
  #node;

  /**
   * @param {NodeRuntime} node
   * @param {string} greeting
   */
  constructor(node, greeting) {
    this.#node = node;
    /** Set if this is a worker thread. @type {{workerData: unknown, threadId: number} | undefined} */
    this.thread = fromText(node, greeting);
    const { process } = node;
    /** What gets the messages. */
    this.port = this.thread ? new (node.builtin("events"))() : process;
    if (this.thread)
      process.on("uncaughtExceptionMonitor", (/** @type {unknown} */ error) => this.#report(error));
    else Object.assign(process, this.#forkedMethods());
    this.#listen();
  }

  /** The next piece of the standard input, or null at its end. */
  async read() {
    while (this.#input.length === 0) await new Promise((wake) => this.#readers.push(() => wake(undefined)));
    return this.#input.shift() ?? null;
  }

  /** @type {(event: string, value?: unknown) => void} */
  send(event, value) {
    this.#node.write(LINK_FD, `${toText(this.#node, [event, value])}\n`);
  }

  /** No more messages are awaited. */
  close() {
    this.port.connected = false;
    this.#node.loop.unref(this);
  }

  #forkedMethods() {
    const { loop, process } = this.#node;
    /** @param {unknown} message @param {unknown[]} rest */
    const send = (message, ...rest) => {
      this.send("message", message);
      const callback = rest.at(-1);
      if (typeof callback === "function") loop.nextTick(() => callback(null));
      return true;
    };
    const disconnect = () => {
      this.close();
      this.send("disconnect");
      loop.nextTick(() => process.emit("disconnect"));
    };
    return {
      connected: true,
      send,
      disconnect,
      channel: { ref: () => loop.ref(this), unref: () => loop.unref(this) },
    };
  }

  /** Messages wait for the first listener, and keep the process alive while there is one. */
  async #listen() {
    const { loop, system } = this.#node;
    const { port } = this;
    /** @type {[string, unknown][]} */
    const waiting = [];
    const deliver = () => {
      while (waiting.length > 0 && (waiting[0][0] !== "message" || port.listenerCount("message") > 0)) {
        const [[event, value]] = waiting.splice(0, 1);
        if (event === "disconnect") this.close();
        loop.call(() => port.emit(event, value));
      }
    };
    port.on("newListener", (/** @type {string} */ event) => {
      if (event !== "message" || port.connected === false) return;
      loop.ref(this);
      loop.defer(deliver);
    });
    port.on("removeListener", () => port.listenerCount("message") === 0 && loop.unref(this));
    for (let frame = await system.read(); frame; frame = await system.read()) {
      if (frame[0] === MESSAGE) waiting.push(fromText(this.#node, decoder.decode(frame.subarray(1))));
      else this.#input.push(frame[0] === INPUT ? frame.subarray(1) : null);
      for (const wake of this.#readers.splice(0)) wake();
      deliver();
    }
  }

  /** A worker's uncaught error is an event in its parent, and is not printed. @param {unknown} error */
  #report(error) {
    if (this.#node.process.listenerCount("uncaughtException") > 0) return;
    this.send("error", error);
    this.#node.exit(1);
  }
}
