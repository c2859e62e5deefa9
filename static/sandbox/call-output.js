// What a call prints: its start and its end for the result, and its latest lines for the screen.

import { Output } from "./output.js";

const KEPT_BYTES = 1_000_000;
const SHOWN_CHARS = 4000;
const SHOW_EVERY_MILLISECONDS = 100;

export class CallOutput {
  #head = new Output();
  #tail = new Output();
  #skipped = 0;
  #unshown = "";
  #decoder = new TextDecoder();
  #timer;

  /** @param {(text: string) => void} show */
  constructor(show) {
    this.#timer = setInterval(() => {
      if (this.#unshown) show(this.#unshown);
      this.#unshown = "";
    }, SHOW_EVERY_MILLISECONDS);
  }

  /** @param {Uint8Array} bytes */
  add(bytes) {
    this.#unshown += this.#decoder.decode(bytes, { stream: true });
    // Cut at a line's end, so that no part of a key is left for the host to miss.
    if (this.#unshown.length > SHOWN_CHARS)
      this.#unshown = this.#unshown.slice(-SHOWN_CHARS).replace(/^.*/, "");
    const room = KEPT_BYTES - this.#head.size;
    if (room > 0) this.#head.add(1, bytes.subarray(0, room));
    if (bytes.length > room) this.#tail.add(1, bytes.subarray(room));
    if (this.#tail.size > 2 * KEPT_BYTES) {
      const [[, tail]] = this.#tail.take();
      this.#skipped += tail.length - KEPT_BYTES;
      this.#tail.add(1, tail.slice(-KEPT_BYTES));
    }
  }

  /** @param {number} count */
  retract(count) {
    const rest = this.#tail.retract(count);
    const skipped = Math.min(rest, this.#skipped);
    this.#skipped -= skipped;
    this.#head.retract(rest - skipped);
  }

  close() {
    clearInterval(this.#timer);
    const decoder = new TextDecoder();
    const head = decoder.decode(this.#head.bytes(), { stream: true });
    return { head, skipped: this.#skipped, tail: decoder.decode(this.#tail.bytes()) };
  }
}
