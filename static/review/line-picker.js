import { h } from "../ui/dom.js";
import { holdInView } from "./focus.js";

/** @import { Line } from "./line.js" */
/** @import { Range } from "./source.js" */

const STOPS = ".line, .line button, .bar-row button";
const KEYS = "Arrows move, Shift selects, Enter comments";
const PAGE_STOPS = 15;

/** Chooses lines of one diff, by keyboard, mouse or touch. The whole diff is one tab stop. */
export class LinePicker {
  /** @type {HTMLElement | undefined} */
  #stop;
  /** The row where the selection began. @type {number | undefined} */
  #from;
  /** @type {Range | undefined} */
  #selected;
  /** The latest comment, whose range a second tap widens. @type {{isBlank: boolean} | undefined} */
  #begun;
  /** The row on whose number the mouse went down. @type {number | undefined} */
  #pressed;
  #element;
  #lines;
  #comment;

  /**
   * @param {HTMLElement} element
   * @param {Map<number, Line>} lines Those that are drawn, by row.
   * @param {(rows: Range) => {isBlank: boolean}} comment
   */
  constructor(element, lines, comment) {
    this.#element = element;
    this.#lines = lines;
    this.#comment = comment;
    element.ariaDescription = KEYS;
    element.append(h("p", { class: "keys", ariaHidden: "true" }, h("span", { class: "hint" }, KEYS)));
    element.addEventListener("focusin", ({ target }) => {
      if (target instanceof HTMLElement && target.matches(STOPS)) this.#makeStop(target);
      element.classList.toggle("by-keyboard", /** @type {Element} */ (target).matches(".line:focus-visible"));
    });
    element.addEventListener("focusout", () => element.classList.remove("by-keyboard"));
    element.addEventListener("keydown", (event) => this.#onKey(event));
    element.addEventListener("mousedown", (event) => this.#onPress(event));
    element.addEventListener("mouseover", ({ target, buttons }) => {
      const row = rowOf(/** @type {Element} */ (target).closest(".line"));
      if (buttons !== 1) this.#pressed = undefined;
      if (this.#pressed !== undefined && row !== undefined) this.#select(this.#range(this.#pressed, row));
    });
    // A tap gives these mouse events too, and a finger that scrolls gives none.
    element.addEventListener("mouseup", (event) => this.#onRelease(event));
  }

  get hasFocus() {
    return Boolean(this.#stop?.matches(":focus"));
  }

  /** Makes the first changed line the tab stop. */
  rest() {
    const first = this.#element.querySelector(".added, .removed") ?? this.#element.querySelector(STOPS);
    if (first instanceof HTMLElement) this.#makeStop(first);
  }

  focus(stop = this.#stop) {
    stop?.focus({ preventScroll: true });
  }

  /**
   * Selects these rows, and brings them into view.
   *
   * @param {number} first
   * @param {number} last
   */
  point(first, last) {
    const line = this.#lines.get(first)?.element;
    this.#select(this.#range(first, last));
    this.#from = this.#selected?.[1];
    if (line) holdInView(line, "center");
    this.focus(line);
  }

  /** @param {HTMLElement} stop */
  #makeStop(stop) {
    if (this.#stop) this.#stop.tabIndex = -1;
    this.#stop = Object.assign(stop, { tabIndex: 0 });
  }

  /**
   * The rows from one toward another, as far as they are drawn.
   *
   * @param {number} from
   * @param {number} toward
   * @returns {Range}
   */
  #range(from, toward) {
    const step = Math.sign(toward - from);
    let to = from;
    while (to !== toward && this.#lines.has(to + step)) to += step;
    return [Math.min(from, to), Math.max(from, to)];
  }

  /** @param {Range} [rows] */
  #select(rows) {
    for (const line of this.#element.querySelectorAll(".selected")) line.classList.remove("selected");
    this.#selected = rows;
    if (!rows) return;
    for (let row = rows[0]; row <= rows[1]; row++) this.#lines.get(row)?.element.classList.add("selected");
  }

  /** @param {Range} rows */
  #begin(rows) {
    this.#select();
    this.#begun = this.#comment(rows);
  }

  /** Only a press on a line's numbers counts: there the target is the line itself. @param {MouseEvent} event */
  #onPress(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    this.#pressed = event.button === 0 ? rowOf(target) : undefined;
    if (this.#pressed === undefined) return;
    event.preventDefault();
    this.#makeStop(target);
  }

  /** @param {MouseEvent} event */
  #onRelease({ target, shiftKey }) {
    const [pressed, row] = [this.#pressed, rowOf(/** @type {Element} */ (target).closest(".line"))];
    this.#pressed = undefined;
    if (pressed === undefined || row === undefined) return this.#select();
    const earlier = row === pressed && (shiftKey || this.#begun?.isBlank) ? this.#from : undefined;
    const widens = earlier !== undefined && this.#range(earlier, row).includes(row);
    this.#from = widens ? earlier : pressed;
    this.#begin(this.#range(this.#from, row));
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { key, shiftKey, target } = event;
    if (target !== this.#stop || event.ctrlKey || event.metaKey || event.altKey) return;
    const row = rowOf(this.#stop);
    const stops = /** @type {HTMLElement[]} */ ([
      ...this.#element.querySelectorAll(shiftKey ? ".line" : STOPS),
    ]);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: PAGE_STOPS, PageUp: -PAGE_STOPS };
    const step = { ...steps, Home: -stops.length, End: stops.length }[key];
    if (key === "Enter" && row !== undefined) {
      this.#from = this.#selected ? this.#from : row;
      this.#begin(this.#selected ?? [row, row]);
    } else if (key === "Escape" && this.#selected) this.#select();
    else if (step === undefined || (shiftKey && row === undefined)) return;
    else {
      const next = stops[Math.max(0, Math.min(stops.indexOf(this.#stop) + step, stops.length - 1))];
      if (!this.#selected) this.#from = row;
      this.#select(shiftKey ? this.#range(Number(this.#from), Number(rowOf(next))) : undefined);
      next.focus({ preventScroll: true });
      next.scrollIntoView({ block: "nearest" });
    }
    event.preventDefault();
  }
}

/** @param {Element | null} line */
function rowOf(line) {
  const row = line?.getAttribute("data-row");
  return row ? Number(row) : undefined;
}
