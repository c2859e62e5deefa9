import { button } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { Slices } from "../ui/slices.js";
import { Timeline } from "./timeline.js";

/** @import { RunEvent } from '../api/events.js' */
/** @import { Actions } from './timeline.js' */

const NEAR_END_PIXELS = 40;

/** The scrolling conversation. It follows new events until the reader scrolls up or opens something. */
export class Transcript {
  /** Scrolls with the events, above them. */
  top = h("div");
  #content = h("div", { class: "column" });
  #scroller = h(
    "div",
    { class: "scroller", tabIndex: 0, role: "group", ariaLabel: "Transcript" },
    this.top,
    this.#content,
  );
  #jump = button("Jump to latest", () => this.follow(), { class: "jump small" });
  element = h("div", { class: "transcript" }, this.#scroller, this.#jump);
  /** @type {Timeline | undefined} */
  #timeline;
  #slices = new Slices(() => this.#afterSlice());
  #following = true;
  #lastTop = 0;

  constructor() {
    this.#scroller.addEventListener("scroll", () => this.#scrolled());
    this.#scroller.addEventListener("click", (event) => {
      if (/** @type {Element} */ (event.target).closest("summary, .earlier")) this.#following = false;
    });
    const observer = new ResizeObserver(() => (this.#following ? this.follow() : this.#scrolled()));
    observer.observe(this.#content);
    observer.observe(this.#scroller);
  }

  /**
   * Shows another run. Its past is drawn outside the page, where that takes no layout.
   *
   * @param {RunEvent[]} past
   * @param {HTMLElement} sending Goes below the events.
   * @param {Actions} actions
   */
  reset(past, sending, actions) {
    const timeline = new Timeline(actions);
    this.#timeline = timeline;
    fill(this.#content, sending);
    this.#slices.clear();
    this.#slices.offScreen = true;
    this.follow();
    for (const event of past) this.add(event);
    this.#slices.push(() => {
      this.#slices.offScreen = false;
      timeline.steps.fold();
      this.#content.prepend(timeline.element);
    });
  }

  /** @param {RunEvent} event */
  add(event) {
    this.#slices.push(() => this.#timeline?.add(event));
  }

  halt() {
    this.#slices.push(() => this.#timeline?.halt());
  }

  focus() {
    this.#scroller.focus();
  }

  follow() {
    this.#following = this.#jump.hidden = true;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#lastTop = this.#scroller.scrollTop;
  }

  #afterSlice() {
    this.#timeline?.flush();
    // Nothing is taken from under someone who is reading further up.
    if (!this.#following) return false;
    const unsettled = this.#timeline?.settle() === false;
    this.follow(); // A step that leaves as another comes changes no size, so the observer would miss it.
    return unsettled;
  }

  #scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS) this.#following = true;
    else if (scrollTop < this.#lastTop) this.#following = false;
    this.#lastTop = scrollTop;
    this.#jump.hidden = this.#following;
  }
}
