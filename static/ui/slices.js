// Styling and laying out what was drawn takes the browser about ten times as long as the drawing.
const ON_SCREEN_MILLISECONDS = 1;
const OFF_SCREEN_MILLISECONDS = 10;

/** @typedef {() => Iterator<void> | void} Work It may go on in pieces, by returning a generator. */

/** Draws a backlog a few milliseconds at a time, so that typing and Stop never wait for it. */
export class Slices {
  /** Set while what is drawn is not in the page yet. */
  offScreen = false;
  /** @type {Work[]} */
  #backlog = [];
  /** @type {ReturnType<Work>} */
  #unfinished = undefined;
  #frame = 0;
  #afterSlice;

  /** @param {() => boolean} [afterSlice] Gives true to be called in the next frame too. */
  constructor(afterSlice) {
    this.#afterSlice = afterSlice;
  }

  /** @param {Work} work */
  push(work) {
    this.#backlog.push(work);
    this.#schedule();
  }

  clear() {
    [this.#backlog, this.#unfinished] = [[], undefined];
  }

  get #busy() {
    return Boolean(this.#unfinished) || this.#backlog.length > 0;
  }

  /** One slice a frame also bounds the layout that follows it. */
  #schedule() {
    this.#frame ||= requestAnimationFrame(() => this.#slice());
  }

  #slice() {
    const began = performance.now();
    const allowed = () => (this.offScreen ? OFF_SCREEN_MILLISECONDS : ON_SCREEN_MILLISECONDS);
    try {
      do {
        this.#unfinished ??= this.#backlog.shift()?.();
        if (this.#unfinished?.next().done) this.#unfinished = undefined;
      } while (this.#busy && performance.now() - began < allowed());
    } finally {
      this.#frame = 0;
      if (this.#busy) this.#schedule();
    }
    if (this.#afterSlice?.()) this.#schedule();
  }
}
