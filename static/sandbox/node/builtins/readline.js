// The `readline` module, for streams that are not terminals.

import { abortError, codedError } from "../errors.js";

/** @import { Callback, Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

/** @param {NodeRuntime} node */
export function createReadline(node) {
  const EventEmitter = node.builtin("events");
  const { StringDecoder } = node.builtin("string_decoder");

  class Interface extends EventEmitter {
    line = "";
    cursor = 0;
    terminal = false;
    closed = false;
    #decoder = new StringDecoder();
    #endedWithReturn = false;
    /** @type {Callback | undefined} */
    #onAnswer;
    #prompt;
    #listeners = {
      data: (/** @type {unknown} */ data) => this.write(data),
      error: (/** @type {unknown} */ error) => this.emit("error", error),
      end: () => {
        if (this.line) this.write("\n");
        this.close();
      },
    };

    /**
     * @param {any} first The options, or the input.
     * @param {any} [second] The output.
     */
    constructor(first, second) {
      super();
      const { input, output, prompt = "> ", signal } = first.input ? first : { input: first, output: second };
      this.input = input;
      this.output = output;
      this.#prompt = prompt;
      for (const [name, listener] of Object.entries(this.#listeners)) input.on(name, listener);
      signal?.addEventListener("abort", () => this.close());
      input.resume();
    }

    /** @param {unknown} data */
    write(data) {
      const text = this.#decoder.write(data ?? "");
      const lines = (this.line + (this.#endedWithReturn ? text.replace(/^\n/, "") : text)).split(
        /\r\n|\n|\r/,
      );
      this.#endedWithReturn = text.endsWith("\r");
      this.line = lines.pop() ?? "";
      for (const line of lines) {
        const onAnswer = this.#onAnswer;
        this.#onAnswer = undefined;
        if (onAnswer) onAnswer(line);
        else this.emit("line", line);
      }
    }

    /** @param {string} query @param {any[]} rest Options and a callback, or a callback. @returns {any} */
    question(query, ...rest) {
      if (this.closed) throw codedError("ERR_USE_AFTER_CLOSE", "readline was closed");
      this.#onAnswer = rest.at(-1);
      this.resume().output?.write(query);
    }

    prompt() {
      this.resume().output?.write(this.#prompt);
    }

    /** @param {string} prompt */
    setPrompt(prompt) {
      this.#prompt = prompt;
    }

    getPrompt() {
      return this.#prompt;
    }

    getCursorPos() {
      return { rows: 0, cols: this.#prompt.length + this.line.length };
    }

    pause() {
      this.input.pause();
      this.emit("pause");
      return this;
    }

    resume() {
      this.input.resume();
      return this;
    }

    close() {
      if (this.closed) return;
      this.closed = true;
      for (const [name, listener] of Object.entries(this.#listeners))
        this.input.removeListener(name, listener);
      this.pause().emit("close");
    }

    [Symbol.dispose]() {
      this.close();
    }

    [Symbol.asyncIterator]() {
      const events = EventEmitter.on(this, "line", { close: ["close"] });
      return (async function* () {
        for await (const [line] of events) yield line;
      })();
    }
  }

  class PromisingInterface extends Interface {
    /** @type {(query: string, options?: {signal?: AbortSignal}) => Promise<string>} */
    question(query, { signal } = {}) {
      return new Promise((resolve, reject) => {
        signal?.addEventListener("abort", () => reject(abortError(signal)));
        super.question(query, resolve);
      });
    }
  }

  /** @param {(...args: any[]) => string} sequence @returns {Callback} */
  const control =
    (sequence) =>
    (stream, ...args) => {
      const callback = typeof args.at(-1) === "function" ? args.pop() : undefined;
      return stream?.write(sequence(...args), callback) ?? true;
    };
  /** @type {(distance: number, letters: string) => string} */
  const move = (distance, letters) =>
    distance ? `\x1b[${Math.abs(distance)}${letters[distance < 0 ? 0 : 1]}` : "";

  /** @type {Functions} */
  const functions = {
    createInterface: (first, second) => new Interface(first, second),
    clearLine: control((direction) => `\x1b[${direction < 0 ? 1 : direction > 0 ? 0 : 2}K`),
    clearScreenDown: control(() => "\x1b[0J"),
    cursorTo: control((x, y) => (typeof y === "number" ? `\x1b[${y + 1};${x + 1}H` : `\x1b[${x + 1}G`)),
    moveCursor: control((x, y) => move(x, "DC") + move(y, "AB")),
    emitKeypressEvents() {},
  };
  /** @type {Callback} */
  const createInterface = (first, second) => new PromisingInterface(first, second);
  return { ...functions, Interface, promises: { Interface: PromisingInterface, createInterface } };
}
