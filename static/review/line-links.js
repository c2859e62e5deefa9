// Makes `path:12` and `path:10-20` in an answer into links, where the run has such a file.

import { h } from "../ui/dom.js";

/** @import { Range, Source } from "./source.js" */

/** A column after the line belongs to the link. In a code span that holds nothing else, a path may have spaces. */
const LINES = String.raw`:([1-9]\d{0,6})(?:[-–]([1-9]\d{0,6})|:\d+)?(?![\p{L}\p{N}])`;
const IN_PROSE = new RegExp(String.raw`(?<![\p{L}\p{N}_./@+-])([\p{L}\p{N}_./@+-]+)${LINES}`, "gu");
const WHOLE = new RegExp(`^([^:]+)${LINES}$`, "gu");

export class LineLinks {
  /** @type {{names: Set<string>, paths: Promise<Record<string, string>>} | undefined} */
  #batch;
  #source;
  #open;

  /**
   * @param {Source} source
   * @param {(path: string, lines: Range) => void} open
   */
  constructor(source, open) {
    this.#source = source;
    this.#open = open;
  }

  /** @param {HTMLElement} answer */
  addTo(answer) {
    const walker = document.createTreeWalker(answer, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const text = /** @type {Text} */ (walker.currentNode);
      if (/:\d/.test(text.data) && !text.parentElement?.closest("a, pre")) this.#link(text);
    }
  }

  /** @param {Text} text */
  async #link(text) {
    const whole = text.parentElement?.matches("code") ? [...text.data.matchAll(WHOLE)] : [];
    const parts = [...text.data.matchAll(IN_PROSE)];
    const paths = await this.#find([...whole, ...parts].map((match) => match[1]));
    const exists = (/** @type {RegExpExecArray} */ match) => Object.hasOwn(paths, match[1]);
    for (const match of (whole.some(exists) ? whole : parts.filter(exists)).toReversed()) {
      const [label, name, first, last = first] = match;
      const open = () => this.#open(paths[name], [Number(first), Math.max(Number(first), Number(last))]);
      const onkeydown = (/** @type {KeyboardEvent} */ { key }) => key === "Enter" && open();
      const named = text.splitText(match.index);
      named.splitText(label.length);
      // With no address, since the place is no page that a new tab could open.
      named.replaceWith(
        h("a", { class: "line-link", role: "link", tabIndex: 0, onclick: open, onkeydown }, label),
      );
    }
  }

  /** Names that come together, as when a run is opened, go in one question. @param {string[]} names */
  #find(names) {
    if (!this.#batch) {
      const all = /** @type {Set<string>} */ (new Set());
      const paths = new Promise((resolve) => setTimeout(resolve)).then(() => {
        this.#batch = undefined;
        return this.#source.findFiles([...all]).catch(() => ({}));
      });
      this.#batch = { names: all, paths };
    }
    for (const name of names) this.#batch.names.add(name);
    return this.#batch.paths;
  }
}
