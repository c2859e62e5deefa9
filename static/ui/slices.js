const SLICE_MILLISECONDS = 4;

/**
 * Draws a backlog a few milliseconds at a time, so that typing and Stop never wait for it.
 *
 * @template Item
 */
export class Slices {
  /** @type {Item[]} */
  #backlog = [];
  #draw;
  #afterSlice;

  /**
   * @param {(item: Item) => void} draw
   * @param {() => void} [afterSlice]
   */
  constructor(draw, afterSlice) {
    this.#draw = draw;
    this.#afterSlice = afterSlice;
  }

  /** @param {Item} item */
  push(item) {
    // One slice a frame also bounds the layout that follows it.
    if (this.#backlog.push(item) === 1) requestAnimationFrame(() => this.#slice());
  }

  clear() {
    this.#backlog = [];
  }

  #slice() {
    const deadline = performance.now() + SLICE_MILLISECONDS;
    let drawn = 0;
    try {
      while (drawn < this.#backlog.length && performance.now() < deadline) this.#draw(this.#backlog[drawn++]);
    } finally {
      this.#backlog = this.#backlog.slice(drawn);
      if (this.#backlog.length > 0) requestAnimationFrame(() => this.#slice());
    }
    this.#afterSlice?.();
  }
}
