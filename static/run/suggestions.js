// What the message field offers: files after @, issues after #, commands after /, and earlier messages on Up.
// py/tabloop/worker/suggestions.py finds them.

import { call } from "../runtime/bridge.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { insertText } from "../ui/insert-text.js";

/** @import { TabloopAgent } from "../components/tabloop-agent.js" */
/** @typedef {{text: string, name: string, detail: string, hint: string, icon: Parameters<typeof icon>[0] | ""}} Row */

/**
 * @typedef {object} Word The one at the caret.
 * @property {keyof typeof TITLES} sign
 * @property {string} query What is between the sign and the caret.
 * @property {number} start
 * @property {number} end
 */

const TITLES = { "@": "Files", "#": "Issues and pull requests", "/": "Commands" };
// A command starts the message. A sign inside a word, as in an e-mail address, is only text.
const BEFORE_CARET = /(?:^\s*(\/)([^\s/]*)|(?<![\w.@/\\&#+`-])(?:(@)(?:"([^"\n]*)|([^\s"]*))|(#)([^\s#]*)))$/;
const MAX_WORD = 300;
const SLOW_MILLISECONDS = 400;
const GAP = 6;

const sheet = await fetch(import.meta.resolve("./suggestions.css")).then(async (response) =>
  new CSSStyleSheet().replace(await response.text()),
);

/**
 * @param {HTMLTextAreaElement} input
 * @param {TabloopAgent} agent
 * @param {Event} first The event that made the page load this module, and that the listeners here missed.
 */
export function suggestIn(input, agent, first) {
  const run = () => (agent.session?.activity.start ? agent.session.agent.id : null);
  const list = new SuggestionList(input, () => ({ place: agent.place, run: run() }));
  const earlier = new EarlierMessages(input, run);
  input.form?.append(list.element, list.status);
  agent.addEventListener("run-changed", () => list.follow());
  input.addEventListener("input", () => (earlier.isShown ? list.close() : list.update()));
  // Capturing puts this ahead of the field's own Enter, which sends.
  input.addEventListener(
    "keydown",
    (event) => {
      // Safari ends a composition before the Enter that ends it arrives, and marks that key with 229.
      const isComposing = event.isComposing || event.keyCode === 229;
      if (isComposing || event.shiftKey || event.ctrlKey || event.metaKey || event.altKey) return;
      if (!(list.press(event.key) || earlier.press(event.key))) return;
      event.preventDefault();
      event.stopImmediatePropagation();
    },
    { capture: true },
  );
  if (!(first instanceof KeyboardEvent && earlier.press(first.key))) list.update();
}

/** A list above the field. The focus stays in the field, which names the active row. */
class SuggestionList {
  // A list that scrolls has to be focusable. Tab picks, so it never gets here.
  #listbox = h("div", { id: "suggestions", role: "listbox", tabIndex: 0 });
  #note = h("p", { class: "muted small" });
  element = h("div", { class: "suggestions", popover: "manual" }, this.#listbox, this.#note);
  status = h("span", { class: "suggestions-status", ariaLive: "polite" });
  /** @type {Row[]} */
  #rows = [];
  #active = 0;
  /** @type {Word | undefined} */
  #word;
  /** @type {Word | undefined} The one that the rows are for. */
  #answered;
  /** @type {number | undefined} Where the word starts for which Escape was pressed. */
  #dismissed;
  /** @type {Promise<void> | undefined} */
  #asking;
  #input;
  #context;

  /**
   * @param {HTMLTextAreaElement} input
   * @param {() => {place: object, run: string | null}} context
   */
  constructor(input, context) {
    this.#input = input;
    this.#context = context;
    Object.assign(input, { ariaAutoComplete: "list", ariaHasPopup: "listbox" });
    input.addEventListener("blur", () => this.close());
    input.form?.addEventListener("submit", () => this.close());
    for (const type of ["keyup", "click"]) input.addEventListener(type, () => this.follow());
    // This keeps the focus in the field, and a phone's keyboard up.
    this.element.addEventListener("mousedown", (event) => event.preventDefault());
    const place = () => this.#isOpen && this.#place();
    addEventListener("scroll", place, { passive: true });
    visualViewport?.addEventListener("resize", place);
  }

  get #isOpen() {
    return this.element.matches(":popover-open");
  }

  /** The caret or the text may have changed without typing, which ends a list but never begins one. */
  follow() {
    if (this.#word) this.update();
  }

  /** Shows the rows for the word at the caret. */
  update() {
    const [before, word] = [this.#word, wordAtCaret(this.#input)];
    if (word?.start !== this.#dismissed) this.#dismissed = undefined;
    if (!word || word.start === this.#dismissed) return this.close();
    if (JSON.stringify(word) === JSON.stringify(before)) return;
    if (word.start !== before?.start || word.sign !== before.sign) this.close();
    this.#word = word;
    this.#asking ??= this.#ask();
  }

  close() {
    this.#word = this.#answered = undefined;
    this.#draw([]);
  }

  /** @param {string} key @returns {boolean} Whether the list took it. */
  press(key) {
    this.follow();
    const [word, count] = [this.#word, this.#rows.length];
    if (key === "Escape" && this.#isOpen) {
      this.#dismissed = word?.start;
      this.close();
    } else if ((key === "ArrowDown" || key === "ArrowUp") && count > 0) {
      this.#activate((this.#active + (key === "ArrowDown" ? 1 : count - 1)) % count);
      this.#listbox.children[this.#active].scrollIntoView({ block: "nearest" });
    } else if ((key === "Enter" || key === "Tab") && count > 0 && word !== this.#answered) {
      this.#pressOnceAnswered(key);
    } else if (count > 0 && (key === "Tab" || (key === "Enter" && !this.#isTypedOut))) {
      this.#pick(this.#rows[this.#active]);
    } else {
      if (key === "Enter") this.close();
      return false;
    }
    return true;
  }

  /** Whether the active row is typed in full, so that Enter sends and does not pick. */
  get #isTypedOut() {
    return this.#input.value.slice(this.#word?.start, this.#word?.end) === this.#rows[this.#active].text;
  }

  /** The rows on show are for fewer letters than are typed, so their first may be the wrong one. @param {string} key */
  async #pressOnceAnswered(key) {
    const word = this.#word;
    await this.#asking;
    if (word === this.#word) this.#input.dispatchEvent(new KeyboardEvent("keydown", { key }));
  }

  /** One question at a time, until the latest word has its answer. */
  async #ask() {
    const slow = setTimeout(
      () => this.#word && !this.#isOpen && this.#draw([], "Looking…"),
      SLOW_MILLISECONDS,
    );
    while (this.#word && this.#word !== this.#answered) {
      const [word, last] = [this.#word, this.#answered];
      const params = { sign: word.sign, query: word.query, opens: !last, ...this.#context() };
      const [rows, problem] = await call("suggestions.find", params).then(
        (found) => [found, ""],
        (error) => [[], error.message],
      );
      if (word.start !== this.#word?.start || word.sign !== this.#word.sign) continue;
      this.#answered = word;
      this.#draw(rows, problem);
    }
    clearTimeout(slow);
    this.#asking = undefined;
  }

  /** @param {Row} row */
  #pick(row) {
    const [input, word] = [this.#input, this.#word];
    if (!word) return;
    const goesOn = row.icon === "folder";
    const hasSpace = !goesOn && input.value[word.end] === " ";
    input.setSelectionRange(word.start, word.end + Number(hasSpace));
    insertText(input, goesOn ? row.text : `${row.text} `);
    if (goesOn && row.text.endsWith('"')) input.selectionEnd -= 1;
    this.update();
    if (word.sign === "/" && row.hint) this.#draw([], `${row.name} ${row.hint}`);
  }

  /** @param {Row[]} rows */
  #draw(rows, note = "") {
    const title = this.#word ? TITLES[this.#word.sign] : "";
    this.#rows = rows;
    fill(
      this.#listbox,
      rows.map((row, index) => this.#option(row, index)),
    );
    Object.assign(this.#listbox, { hidden: rows.length === 0, ariaLabel: title, scrollTop: 0 });
    Object.assign(this.#note, { hidden: !note, textContent: note });
    this.status.textContent = rows.length > 0 ? `${title}: ${rows.length}` : note;
    this.#activate(0);
    if (this.element.isConnected) this.element.togglePopover(rows.length > 0 || Boolean(note));
    if (this.#isOpen) this.#place();
  }

  /**
   * @param {Row} row
   * @param {number} index
   */
  #option(row, index) {
    const hint = row.hint && h("span", { class: "hint truncate" }, row.hint);
    const detail = h("span", { class: "detail truncate" }, row.detail);
    return h(
      "div",
      {
        id: `suggestion-${index}`,
        role: "option",
        onclick: () => this.#pick(row),
        onmousemove: () => this.#activate(index),
      },
      row.icon && icon(row.icon),
      h("span", { class: "name truncate" }, row.name),
      row.icon ? [detail, hint] : [hint, detail],
    );
  }

  /** @param {number} index */
  #activate(index) {
    const options = [...this.#listbox.children];
    this.#active = index;
    for (const option of options) option.ariaSelected = String(option === options[index]);
    const names = { "aria-controls": this.#listbox.id, "aria-activedescendant": options[index]?.id };
    for (const [name, id] of Object.entries(names)) {
      if (options[index]) this.#input.setAttribute(name, id);
      else this.#input.removeAttribute(name);
    }
  }

  /** Above the field, unless the page is scrolled so that there is more room below. */
  #place() {
    // The element replaces its sheets once its own have loaded, which may be after ours.
    const { adoptedStyleSheets } = /** @type {ShadowRoot} */ (this.element.getRootNode());
    if (!adoptedStyleSheets.includes(sheet)) adoptedStyleSheets.push(sheet);
    const field = (this.#input.form ?? this.#input).getBoundingClientRect();
    const { offsetTop = 0, height = innerHeight } = visualViewport ?? {};
    const [above, below] = [field.top - offsetTop, offsetTop + height - field.bottom];
    Object.assign(this.element.style, {
      left: `${field.left}px`,
      width: `${field.width}px`,
      top: `${above >= below ? field.top - GAP : field.bottom + GAP}px`,
      translate: above >= below ? "0 -100%" : "",
      maxHeight: `${Math.max(above, below) - 2 * GAP}px`,
    });
  }
}

/** Up and Down go through what was sent, for as long as the field is empty or holds one of those untouched. */
class EarlierMessages {
  /** @type {string[]} The empty field, then the newest message. */
  #texts = [""];
  #index = 0;
  /** @type {Promise<void> | undefined} */
  #loading;
  #input;
  #run;

  /**
   * @param {HTMLTextAreaElement} input
   * @param {() => string | null} run
   */
  constructor(input, run) {
    this.#input = input;
    this.#run = run;
  }

  get isShown() {
    return this.#index > 0 && this.#input.value === this.#texts[this.#index];
  }

  /** @param {string} key @returns {boolean} Whether it was taken. */
  press(key) {
    const { value, selectionStart } = this.#input;
    if (key === "ArrowUp" && !value) {
      this.#loading = this.#loading?.then(() => this.#step(1)) ?? this.#load();
      return true;
    }
    // Once the caret has been moved, the arrows are for moving it.
    if (!(["ArrowUp", "ArrowDown"].includes(key) && this.isShown && selectionStart === value.length))
      return false;
    this.#step(key === "ArrowUp" ? 1 : -1);
    return true;
  }

  async #load() {
    const run = this.#run();
    /** @type {string[]} */
    const texts = await call("suggestions.earlier", { run }).catch(() => []);
    // A field turns every line end into a line feed.
    this.#texts = ["", ...(run === this.#run() ? texts : []).map((text) => text.replace(/\r\n?/g, "\n"))];
    this.#index = 0;
    this.#loading = undefined;
    this.#step(1);
  }

  /** @param {number} by */
  #step(by) {
    const text = this.#texts[this.#index + by];
    if (text === undefined || this.#input.value !== this.#texts[this.#index]) return;
    this.#index += by;
    this.#input.value = text;
    this.#input.dispatchEvent(new Event("input"));
  }
}

/**
 * @param {HTMLTextAreaElement} input
 * @returns {Word | undefined}
 */
function wordAtCaret(input) {
  const { value, selectionStart: caret, selectionEnd } = input;
  const found = BEFORE_CARET.exec(value.slice(Math.max(0, caret - MAX_WORD), caret));
  if (!found || caret !== selectionEnd || !input.matches(":focus") || (found[1] && caret > MAX_WORD)) return;
  const [sign, query] = found.slice(1).filter((part) => part !== undefined);
  const rest = (found[4] === undefined ? /^[\p{Script=Latin}\w./:-]*/u : /^(?:[^"\n@]*"(?!\w))?/).exec(
    value.slice(caret),
  );
  const start = caret - found[0].trimStart().length;
  return { sign: /** @type {Word["sign"]} */ (sign), query, start, end: caret + (rest?.[0].length ?? 0) };
}
