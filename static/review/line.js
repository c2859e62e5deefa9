import { button } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { MAX_LINE_CHARS } from "./diff.js";

/** @import { Tone } from "../explorer/highlight.js" */

const SIGNS = { added: "+", removed: "-", context: " " };

/** One row of a diff. Its numbers are attributes, so that copying lines leaves them behind. */
export class Line {
  #code = h("span");
  #sign;

  /**
   * @param {number} index
   * @param {import("./source.js").Row} row
   */
  constructor(index, row) {
    const kind = !row.old ? "added" : !row.new ? "removed" : "context";
    this.index = index;
    this.row = row;
    this.text = row.parts.join("");
    this.#sign = SIGNS[kind];
    const numbers = { "data-row": index, "data-before": row.old ?? "", "data-after": row.new ?? "" };
    this.element = h("div", { class: `line ${kind}`, tabIndex: -1, ...numbers }, this.#code);
    this.#code.classList.toggle("unended", row.unended);
    const hidden = this.text.length - MAX_LINE_CHARS;
    if (hidden <= 0) this.colour([]);
    else {
      const reveal = () => fill(this.#code, this.#sign + this.text);
      const rest = button(`Show ${hidden} more characters`, reveal, { class: "small" });
      fill(
        this.#code,
        this.#sign + this.text.slice(0, MAX_LINE_CHARS),
        Object.assign(rest, { tabIndex: -1 }),
      );
    }
  }

  /** Draws the text in these colours, with its changed words marked. @param {Tone[]} tones */
  colour(tones) {
    if (this.text.length > MAX_LINE_CHARS) return;
    let start = 0;
    const parts = this.row.parts.flatMap((part, index) => {
      const pieces = coloured(this.text, start, start + part.length, tones);
      start += part.length;
      return index % 2 && part ? [h("mark", {}, pieces)] : pieces;
    });
    fill(this.#code, this.#sign, parts);
  }
}

/**
 * @param {string} text
 * @param {number} start
 * @param {number} end
 * @param {Tone[]} tones
 */
function coloured(text, start, end, tones) {
  /** @type {(Node | string)[]} */
  const pieces = [];
  let done = start;
  for (const [from, to, tone] of tones) {
    if (to <= done || from >= end) continue;
    const [left, right] = [Math.max(from, done), Math.min(to, end)];
    pieces.push(text.slice(done, left), h("span", { class: tone }, text.slice(left, right)));
    done = right;
  }
  return [...pieces, text.slice(done, end)];
}
