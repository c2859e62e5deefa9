import { button } from "./controls.js";
import { h } from "./dom.js";

const ITEMS_A_FRAME = 6;
const ITEMS_A_CLICK = 25;

/** The end of a list that only grows. Each frame costs time for all that is in the page, so the rest waits outside. */
export class Tail {
  /** @type {Element[]} */
  #earlier = [];
  #items = h("div", { class: "items" });
  #more;
  #shown;

  /**
   * @param {string} name Of the items, in the plural. It is also the list's class.
   * @param {number} shown
   */
  constructor(name, shown) {
    this.#shown = shown;
    this.#more = button(`Show earlier ${name}`, () => this.#show(this.#count + ITEMS_A_CLICK), {
      class: "small earlier",
    });
    this.#more.hidden = true;
    this.element = h("div", { class: name }, this.#more, this.#items);
  }

  /** @param {HTMLElement} item */
  append(item) {
    return this.#items.appendChild(item);
  }

  /** Before it enters the page, so that `settle` can add the rest a little at a time. */
  fold() {
    this.#show(ITEMS_A_FRAME);
  }

  /** Moves toward its usual length. False while it is not there yet. */
  settle() {
    this.#show(Math.min(this.#shown, this.#count + ITEMS_A_FRAME));
    return this.#count === this.#shown || this.#earlier.length === 0;
  }

  get #count() {
    return this.#items.childElementCount;
  }

  /** @param {number} count */
  #show(count) {
    const extra = this.#count - count;
    if (extra < 0) this.#items.prepend(...this.#earlier.splice(extra));
    for (const item of extra > 0 ? [...this.#items.children].slice(0, extra) : []) {
      item.remove();
      this.#earlier.push(item);
    }
    this.#more.hidden = this.#earlier.length === 0;
  }
}
