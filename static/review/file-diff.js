import { button } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { plural } from "../ui/format.js";
import { tonesOf } from "./colours.js";
import { GROUP_LINES, PAGE_LINES } from "./diff.js";
import { keepingFocus } from "./focus.js";
import { beforeAndAfter } from "./images.js";
import { Line } from "./line.js";
import { LinePicker } from "./line-picker.js";

/** @import { Context } from "./file-change.js" */
/** @import { ChangedFile, Hunk, Outline, Range, Side } from "./source.js" */
/** @typedef {{start: number, end: number, element: HTMLElement}} Gap Rows that are not drawn. */

const EXPAND_LINES = 20;
const QUOTED_LINES = 40;
const QUOTED_CHARS = 300;

/** One change's rows. It begins as one gap, which is cut up as parts of it are drawn. */
export class FileDiff {
  #element;
  /** @type {Map<number, Line>} By row. */
  #lines = new Map();
  /** @type {Set<Gap>} */
  #gaps = new Set();
  /** @type {Line[]} */
  #commented = [];
  #picker;
  #file;
  #outline;
  #context;

  /**
   * @param {ChangedFile} file
   * @param {Outline} outline
   * @param {Context} context
   */
  constructor(file, outline, context) {
    this.#file = file;
    this.#outline = outline;
    this.#context = context;
    this.#element = h("div", { class: "diff", role: "group", ariaLabel: `Lines of ${file.path}` });
    this.#element.append(...this.#gap(0, outline.total));
    this.#picker = new LinePicker(this.#element, this.#lines, this.#comment.bind(this));
    const images = beforeAndAfter(file.path, outline.images);
    const why = file.binary ? "A binary file: there are no lines to show." : "No lines changed.";
    const hasLines = outline.hunks.length > 0 || context.comments.on(file).length > 0;
    this.elements = [images, hasLines ? this.#element : !images && h("p", { class: "no-diff muted" }, why)];
  }

  /** Draws the first page, and the lines with comments. False if the file has changed meanwhile. */
  async start() {
    const isCurrent = await this.#show([...this.#nextPage(0, this.#outline.total), ...this.#commentedRows()]);
    this.#picker.rest();
    return isCurrent;
  }

  get hasFocus() {
    return this.#picker.hasFocus;
  }

  focus() {
    this.#picker.focus();
  }

  /** @param {Range} rows */
  async reveal([first, last]) {
    const end = Math.min(last + 4, first + PAGE_LINES, this.#outline.total);
    if (await this.#show(between(Math.max(0, first - 3), end))) this.#picker.point(first, last);
  }

  /** Puts each comment below its last line. It does so at once if those are drawn, as a tap's keyboard needs. */
  async showComments() {
    const missing = this.#commentedRows().filter((row) => !this.#lines.has(row));
    if (missing.length > 0 && !(await this.#show(missing).catch(this.#context.fail))) return;
    for (const line of this.#commented.splice(0)) line.element.classList.remove("commented");
    for (const { rows, side, element } of this.#context.comments.on(this.#file).toReversed()) {
      for (const line of this.#linesOn(side, rows)) {
        line.element.classList.add("commented");
        this.#commented.push(line);
      }
      const last = this.#lines.get(rows[1])?.element;
      let above = element.previousElementSibling;
      while (above?.matches(".line-note")) above = above.previousElementSibling;
      if (above !== last) keepingFocus(this.#element, () => last?.after(element));
    }
  }

  #commentedRows() {
    return this.#context.comments
      .on(this.#file)
      .flatMap(({ rows: [first, last] }) => between(Math.max(first, last - PAGE_LINES), last + 1));
  }

  /**
   * @param {Side} side
   * @param {Range} rows
   */
  #linesOn(side, [first, last]) {
    return between(first, last + 1).flatMap((index) => {
      const line = this.#lines.get(index);
      return line?.row[side] ? [line] : [];
    });
  }

  /** Begins a comment: on the old side if the rows have removed lines and no added one. @param {Range} rows */
  #comment(rows) {
    const has = (/** @type {Side} */ side, /** @type {Side} */ other) =>
      this.#linesOn(side, rows).some(({ row }) => !row[other]);
    const side = has("old", "new") && !has("new", "old") ? "old" : "new";
    const lines = this.#linesOn(side, rows);
    const [from, to] = [lines[0], lines[lines.length - 1]];
    const { path, moved_from, id, versions } = this.#file;
    const numbers = { path, first: Number(from.row[side]), last: Number(to.row[side]) };
    const quoted = lines.map(({ text }) => (text[QUOTED_CHARS] ? `${text.slice(0, QUOTED_CHARS)}…` : text));
    if (quoted.length > QUOTED_LINES) quoted.splice(QUOTED_LINES / 2, quoted.length - QUOTED_LINES, "…");
    const quote = quoted.join("\n").toWellFormed();
    return this.#context.comments.add(
      { ...numbers, origin: moved_from ?? path, side, version: versions[side], quote },
      { ...numbers, change: id, rows: [from.index, to.index] },
    );
  }

  /**
   * The first rows between these that are in a hunk.
   *
   * @param {number} start
   * @param {number} end
   */
  #nextPage(start, end) {
    /** @type {number[]} */
    const rows = [];
    for (const hunk of this.#outline.hunks) {
      if (rows.length >= PAGE_LINES || hunk.start >= end) break;
      const from = Math.max(start, hunk.start);
      rows.push(...between(from, Math.min(end, hunk.end, from + PAGE_LINES)));
    }
    return rows;
  }

  /** Draws those that are not drawn yet. False if the file has changed meanwhile. @param {number[]} indexes */
  async #show(indexes) {
    const wanted = [...new Set(indexes)].filter((index) => !this.#lines.has(index)).sort((a, b) => a - b);
    const rows = wanted.length > 0 ? await this.#context.source.rows(this.#file, wanted) : [];
    if (!rows) return false;
    const lines = rows
      .map((row, at) => new Line(wanted[at], row))
      .filter(({ index }) => !this.#lines.has(index));
    const page = lines.length < PAGE_LINES ? undefined : this.#pageFor(lines);
    for (let start = 0, end = 1; start < lines.length; end++) {
      if (lines[end]?.index === lines[end - 1].index + 1) continue;
      this.#insert(lines.slice(start, end));
      start = end;
    }
    if (page?.lastElementChild?.matches(".gap")) page.after(page.lastElementChild);
    for (const side of /** @type {const} */ (["old", "new"])) this.#colour(side, lines);
    return true;
  }

  /** @param {number} row */
  #gapAt(row) {
    return [...this.#gaps].find(({ start, end }) => start <= row && row < end);
  }

  /** Boxes the gap that these go into, so that the browser can skip a page's many hunks as one. @param {Line[]} lines */
  #pageFor(lines) {
    const gap = this.#gapAt(lines[0].index);
    if (!gap || lines[lines.length - 1].index >= gap.end) return undefined;
    const page = h("div", { class: "lines" });
    page.style.setProperty("--count", String(lines.length));
    gap.element.replaceWith(page);
    page.append(gap.element);
    return page;
  }

  /** @param {Line[]} lines One after another. */
  #insert(lines) {
    const [start, end] = [lines[0].index, lines[0].index + lines.length];
    const gap = this.#gapAt(start);
    if (!gap) return;
    const hunks = this.#outline.hunks.filter((hunk) => start <= hunk.start && hunk.start < end);
    const parts = this.#gap(gap.start, start);
    /** @type {HTMLElement | undefined} */
    let group;
    for (const line of lines) {
      const hunk = this.#outline.separate && hunks.find((each) => each.start === line.index);
      if (hunk) parts.push(this.#hunkBar(hunk));
      if (hunk || !group || group.childElementCount === GROUP_LINES) {
        group = h("div", { class: "lines" });
        parts.push(group);
      }
      group.append(line.element);
      group.style.setProperty("--count", String(group.childElementCount));
      this.#lines.set(line.index, line);
    }
    gap.element.replaceWith(...parts, ...this.#gap(end, gap.end));
    this.#gaps.delete(gap);
  }

  /**
   * A whole side is coloured, so that a hunk may begin inside a comment. Of a long one, only these lines are.
   *
   * @param {Side} side
   * @param {Line[]} drawn
   */
  async #colour(side, drawn) {
    const lines = drawn.filter(({ row }) => row[side]);
    const isOwn = (/** @type {Line} */ { row }) => side === "new" || !row.new;
    if (!lines.some(isOwn)) return;
    const whole = this.#outline.texts[side];
    const text = whole ?? lines.map((line) => line.text).join("\n");
    const indexes = lines.map(({ row }, at) => (whole === undefined ? at : Number(row[side]) - 1));
    const path = (side === "old" && this.#file.moved_from) || this.#file.path;
    for (const [at, tones] of (await tonesOf(path, text, indexes)).entries())
      if (isOwn(lines[at])) lines[at].colour(tones);
  }

  /** @param {Hunk} hunk */
  #hunkBar(hunk) {
    const discard = barButton("Discard", () => this.#context.discardHunk(this.#file, hunk));
    discard.ariaLabel = discard.title = `Discard the hunk at line ${hunk.line}`;
    return h("div", { class: "bar-row hunk-bar" }, discard);
  }

  /**
   * @param {number} start
   * @param {number} end
   * @returns {HTMLElement[]} None if there are no such rows.
   */
  #gap(start, end) {
    if (start >= end) return [];
    const offer = (/** @type {string} */ label, /** @type {() => number[]} */ rows, name = label) =>
      Object.assign(
        barButton(label, () => this.#expand(rows())),
        { ariaLabel: name },
      );
    const step = plural(EXPAND_LINES, "line");
    const count = plural(end - start, "line");
    const whole = () => offer(`↕ ${count}`, () => between(start, end), `Show the ${count} left out`);
    const buttons = this.#outline.hunks.some((hunk) => hunk.start < end && start < hunk.end)
      ? [offer("Show more lines", () => this.#nextPage(start, end))]
      : end - start <= EXPAND_LINES
        ? [whole()]
        : [
            start > 0 &&
              offer(`↓ ${EXPAND_LINES}`, () => between(start, start + EXPAND_LINES), `Show the next ${step}`),
            end < this.#outline.total &&
              offer(`↑ ${EXPAND_LINES}`, () => between(end - EXPAND_LINES, end), `Show the previous ${step}`),
            end - start <= 2 * PAGE_LINES && whole(),
          ];
    const element = h("div", { class: "bar-row gap" }, buttons);
    this.#gaps.add({ start, end, element });
    return [element];
  }

  /** The button that was pressed goes, so the focus moves to the first new line. @param {number[]} rows */
  async #expand(rows) {
    if (await this.#show(rows).catch(this.#context.fail))
      this.#picker.focus(this.#lines.get(rows[0])?.element);
  }
}

/**
 * The arrow keys reach it, as they do the lines.
 *
 * @param {string} label
 * @param {() => unknown} onclick
 */
function barButton(label, onclick) {
  return Object.assign(button(label, onclick, { class: "quiet small" }), { tabIndex: -1 });
}

/**
 * @param {number} start
 * @param {number} end
 */
function between(start, end) {
  return Array.from({ length: end - start }, (_, offset) => start + offset);
}
