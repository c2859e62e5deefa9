import { iconButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { shortPath } from "./path.js";

/** @import { Comment, Place } from "./source.js" */

/** One comment. It is a text field for as long as it is not sent, so there is nothing to save. */
export class CommentCard {
  /** Undefined until Python has said, and null if it is outdated. @type {Place | null | undefined} */
  #place;
  #title = h("span", { class: "grow muted small" });
  #quote;
  #field;
  #isRemoved = false;

  /**
   * @param {Comment} comment
   * @param {{typed: () => void, remove: () => void}} actions
   */
  constructor(comment, { typed, remove }) {
    this.comment = comment;
    this.#quote = h("pre", {}, comment.quote);
    this.#field = h("textarea", {
      value: comment.text,
      placeholder: "What should change here?",
      oninput: () => {
        comment.text = this.#field.value.toWellFormed();
        typed();
      },
      onkeydown: (/** @type {KeyboardEvent} */ { key, ctrlKey, metaKey, isComposing }) => {
        if (isComposing || !(key === "Escape" || (key === "Enter" && (ctrlKey || metaKey)))) return;
        if (this.isBlank) remove();
        else this.#leave();
      },
    });
    const header = h("div", { class: "row" }, this.#title, iconButton("trash", "Delete the comment", remove));
    this.element = h("div", { class: "line-note" }, header, this.#quote, this.#field);
  }

  /** Whether it is on show with nothing in it. */
  get isBlank() {
    return !(this.#isRemoved || this.comment.text.trim());
  }

  get place() {
    return this.#place;
  }

  set place(place) {
    this.#place = place;
    const { path, first, last } = place ?? this.comment;
    const side = this.comment.side === "old" ? "removed " : "";
    const lines = side + (first === last ? `line ${first}` : `lines ${first} to ${last}`);
    const isInDiff = Boolean(place?.rows);
    this.#field.ariaLabel = `Comment on ${lines} of ${path}`;
    this.#quote.hidden = isInDiff;
    fill(
      this.#title,
      !place && [h("span", { class: "badge warning" }, "Outdated"), " "],
      isInDiff ? `On ${lines}` : [h("code", { title: path }, shortPath(path)), `, ${lines}`],
    );
  }

  /** @param {string} text */
  set text(text) {
    if (text !== this.comment.text) this.#field.value = this.comment.text = text;
  }

  get sending() {
    return this.#field.readOnly;
  }

  set sending(sending) {
    this.#field.readOnly = sending;
  }

  focus() {
    this.#field.focus({ preventScroll: true });
    this.element.scrollIntoView({ block: "nearest" });
  }

  remove() {
    this.#isRemoved = true;
    if (this.element.matches(":focus-within")) this.#leave();
    this.element.remove();
  }

  /** Gives the focus to its line, or else to the panel. */
  #leave() {
    let line = this.element.previousElementSibling;
    while (line && !line.matches(".line")) line = line.previousElementSibling;
    /** @type {HTMLElement | null} */ (line ?? this.element.closest(".panel-body"))?.focus();
  }
}
