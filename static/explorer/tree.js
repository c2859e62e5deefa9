import { pathLabel } from "../review/path.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/**
 * @typedef {{name: string, path: string, type: string}} Entry
 * @typedef {(folder: string, start: number) => Promise<{entries: Entry[], total: number}>} List
 */

/**
 * A tree as one flat list of rows, which come a page at a time, so that no folder is too large to draw.
 * Its keys are those of https://www.w3.org/WAI/ARIA/apg/patterns/treeview/
 */
export class Tree {
  element = h("div", {
    role: "tree",
    ariaLabel: "Files",
    onkeydown: this.#onKey.bind(this),
  });
  /** @type {Set<string>} */
  expanded = new Set();
  #selected = "";
  #loads = 0;
  #source;

  /** @param {{list: List, open: (path: string) => void, fail: (error: unknown) => void}} source */
  constructor(source) {
    this.#source = source;
    this.element.addEventListener("focusin", (event) => this.#makeTabStop(event.target));
  }

  /** Lists everything anew. Open folders stay open, and the focus stays where it was. */
  async reload() {
    const load = ++this.#loads;
    const rows = await this.#rows("", 1, 0);
    if (load !== this.#loads) return;
    const focused = this.#all.find((row) => row.matches(":focus"))?.dataset.path;
    fill(this.element, rows).hidden = rows.length === 0;
    this.#makeTabStop(rows[0]);
    this.select(this.#selected);
    rows.find((row) => focused && row.dataset.path === focused)?.focus();
  }

  /** @param {string} path */
  select(path) {
    this.#selected = path;
    for (const row of this.#all) row.ariaSelected = String(row.dataset.path === path);
    this.#makeTabStop(this.#all.find((row) => row.dataset.path === path));
  }

  focus() {
    this.#all.find((row) => row.tabIndex === 0)?.focus();
  }

  get #all() {
    return /** @type {HTMLElement[]} */ ([...this.element.children]);
  }

  /**
   * @param {string} folder
   * @param {number} level
   * @param {number} start
   * @returns {Promise<HTMLElement[]>}
   */
  async #rows(folder, level, start) {
    const { entries, total } = await this.#source.list(folder, start);
    const rows = [];
    for (const [index, { name, path, type }] of entries.entries()) {
      const isFolder = type === "dir";
      const row = drawRow(level, isFolder && icon("chevron"), icon(isFolder ? "folder" : "file"), name);
      Object.assign(row, { title: path, ariaPosInSet: start + index + 1, ariaSetSize: total });
      row.dataset.path = path;
      row.ariaSelected = String(path === this.#selected);
      row.ariaExpanded = isFolder ? String(this.expanded.has(path)) : null;
      row.onclick = () =>
        isFolder ? this.#toggle(row, path).catch(this.#source.fail) : this.#source.open(path);
      rows.push(row);
      if (row.ariaExpanded === "true") rows.push(...(await this.#rows(path, level + 1, 0)));
    }
    const shown = start + entries.length;
    if (shown < total) {
      const more = drawRow(level, false, icon("plus"), `${(total - shown).toLocaleString()} more…`);
      more.onclick = () => this.#showMore(more, folder, shown).catch(this.#source.fail);
      rows.push(more);
    }
    return rows;
  }

  /**
   * @param {HTMLElement} row
   * @param {string} folder
   */
  async #toggle(row, folder) {
    const opening = !this.expanded.delete(folder);
    if (opening) this.expanded.add(folder);
    row.ariaExpanded = String(opening);
    const children = opening ? await this.#rows(folder, levelOf(row) + 1, 0) : [];
    while (levelOf(row.nextElementSibling) > levelOf(row)) row.nextElementSibling?.remove();
    if (this.expanded.has(folder)) row.after(...children);
  }

  /**
   * @param {HTMLElement} more
   * @param {string} folder
   * @param {number} start
   */
  async #showMore(more, folder, start) {
    const rows = await this.#rows(folder, levelOf(more), start);
    more.replaceWith(...rows);
    rows[0]?.focus();
  }

  /** @param {unknown} row */
  #makeTabStop(row) {
    if (!(row instanceof HTMLElement)) return;
    this.element.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
    row.tabIndex = 0;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const rows = this.#all;
    const row = /** @type {HTMLElement} */ (event.target);
    const [at, open] = [rows.indexOf(row), row.ariaExpanded === "true"];
    const parent = () => rows.slice(0, at).findLast((other) => levelOf(other) < levelOf(row));
    const startsWithKey = (/** @type {HTMLElement} */ other) =>
      other.textContent?.toLowerCase().startsWith(event.key.toLowerCase());
    /** @type {Record<string, () => unknown>} */
    const actions = {
      ArrowDown: () => rows[at + 1]?.focus(),
      ArrowUp: () => rows[at - 1]?.focus(),
      ArrowRight: () => (open ? rows[at + 1]?.focus() : row.ariaExpanded && row.click()),
      ArrowLeft: () => (open ? row.click() : parent()?.focus()),
      Home: () => rows[0].focus(),
      End: () => rows.at(-1)?.focus(),
      Enter: () => row.click(),
      " ": () => row.click(),
    };
    const typeAhead = () => [...rows.slice(at + 1), ...rows].find(startsWithKey)?.focus();
    const action = actions[event.key] ?? (event.key.length === 1 && typeAhead);
    if (!action) return;
    event.preventDefault();
    action();
  }
}

/**
 * @param {number} level
 * @param {SVGElement | false} chevron
 * @param {SVGElement} symbol
 * @param {string} name
 */
function drawRow(level, chevron, symbol, name) {
  const properties = { role: "treeitem", tabIndex: -1, ariaLevel: level };
  const row = h(
    "div",
    properties,
    chevron,
    symbol,
    name.includes("/") ? pathLabel(name) : h("span", { class: "name" }, name),
  );
  row.ariaLabel = name;
  row.style.setProperty("--level", String(level));
  return row;
}

/** @param {Element | null} row */
function levelOf(row) {
  return Number(row?.ariaLevel);
}
