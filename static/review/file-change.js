import { button, errorNote, iconButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { lineCounts, PAGE_LINES } from "./diff.js";
import { holdInView, keepingFocus } from "./focus.js";
import { pathLabel } from "./path.js";

/** @import { ChangedFile, Hunk, Range, Source } from "./source.js" */

/**
 * @typedef {object} Context What a file needs of its panel.
 * @property {Source} source
 * @property {import("./comments.js").Comments} comments
 * @property {(path: string) => void} edit
 * @property {(file: ChangedFile) => void} discard
 * @property {(file: ChangedFile, hunk: Hunk) => void} discardHunk
 * @property {(error: unknown) => void} fail
 * @property {(file: ChangedFile) => boolean} isViewed
 * @property {(file: ChangedFile, viewed: boolean) => void} setViewed
 */

const TONES = { added: "success", modified: "", moved: "", deleted: "danger" };

/** @type {Record<string, string>} */
const MODES = { 100644: "a plain file", 100755: "executable", 120000: "a link", 160000: "a submodule" };

/** One changed file. Until `draw`, it is an empty box of about the right height. */
export class FileChange {
  element = h("div", { class: "file waiting" });
  #file;
  #context;
  /** @type {Record<"header" | "toggle" | "body", HTMLElement> | undefined} */
  #parts;
  /** @type {import("./file-diff.js").FileDiff | undefined} */
  #diff;
  /** @type {Promise<void> | undefined} */
  #loading;

  /**
   * @param {ChangedFile} file
   * @param {Context} context
   */
  constructor(file, context) {
    this.#file = file;
    this.#context = context;
    this.element.dataset.path = file.path;
    this.#reserve();
  }

  /** The old diff stays on show until the new one can take its place. @param {ChangedFile} file */
  update(file) {
    const same = file.id === this.#file.id && file.moved_from === this.#file.moved_from;
    this.#file = file;
    if (same) {
      // A load gives up if the file has changed under it, and the file may have changed back since.
      if (this.#parts) this.#unfold(!this.#parts.body.hidden);
      return this.showComments();
    }
    this.#loading = undefined;
    if (this.#parts) this.#drawHeader(this.#parts);
    else this.#reserve();
  }

  draw() {
    if (this.#parts) return this.#parts;
    const body = h("div");
    const toggle = h("button", { class: "quiet toggle", onclick: () => this.#unfold(Boolean(body.hidden)) });
    const header = h("div", { class: "row file-header" }, toggle);
    this.#parts = { header, toggle, body };
    fill(this.element, header, body);
    this.#drawHeader(this.#parts);
    return this.#parts;
  }

  showComments() {
    this.#diff?.showComments();
  }

  /** @param {Range} [rows] */
  async reveal(rows) {
    const { toggle } = this.draw();
    this.#unfold(true);
    holdInView(this.element, "start");
    toggle.focus({ preventScroll: true });
    await this.#loading;
    if (rows) await this.#diff?.reveal(rows);
  }

  #reserve() {
    const rows = this.#context.isViewed(this.#file) ? 0 : Math.min(this.#file.height, PAGE_LINES) + 2;
    this.element.style.setProperty("--rows", String(rows));
  }

  /** @param {Record<"header" | "toggle", HTMLElement>} parts */
  #drawHeader({ header, toggle }) {
    const [file, { edit, discard, isViewed, setViewed }] = [this.#file, this.#context];
    const { path, status, binary } = file;
    const viewed = h("input", {
      type: "checkbox",
      ariaLabel: `Viewed ${path}`,
      checked: isViewed(file),
      onchange: () => {
        this.#unfold(!viewed.checked);
        setViewed(file, viewed.checked);
      },
    });
    const hadFocus = header.matches(":focus-within");
    fill(toggle, icon("chevron"), pathLabel(path)).ariaLabel = path;
    fill(
      header,
      toggle,
      statusBadge(file),
      !binary && lineCounts(file.added, file.removed),
      h("label", { class: "row viewed small muted" }, viewed, h("span", {}, "Viewed")),
      !binary && status !== "deleted" && iconButton("edit", `Edit ${path}`, () => edit(path)),
      iconButton("trash", `Discard ${path}`, () => discard(file)),
    );
    if (hadFocus) toggle.focus({ preventScroll: true });
    this.#unfold(!viewed.checked);
  }

  /** @param {boolean} shown */
  #unfold(shown) {
    const { toggle, body } = this.draw();
    body.hidden = !shown;
    toggle.ariaExpanded = String(shown);
    if (shown) this.#loading ??= this.#load(body);
    else this.element.classList.remove("waiting");
  }

  /** @param {HTMLElement} body */
  async #load(body) {
    const file = this.#file;
    const isCurrent = () => file.id === this.#file.id;
    try {
      const [{ FileDiff }, outline] = await Promise.all([
        import("./file-diff.js"),
        this.#context.source.outline(file),
      ]);
      const diff = outline && new FileDiff(file, outline, this.#context);
      // If the file has changed once more, `update` is on its way.
      if (!(diff && (await diff.start()) && isCurrent())) {
        if (isCurrent()) this.#loading = undefined;
        return;
      }
      const hadFocus = this.#diff?.hasFocus;
      this.#diff = diff;
      keepingFocus(body, () => {
        fill(body, remarks(file), diff.elements);
        diff.showComments();
      });
      if (hadFocus) diff.focus();
    } catch (error) {
      if (!isCurrent()) return;
      const again = () => {
        this.#loading = this.#load(body);
      };
      fill(body, h("div", { class: "no-diff stack" }, errorNote(error), button("Try again", again)));
    }
    this.element.classList.remove("waiting");
  }
}

/** @param {ChangedFile} file */
export function statusBadge({ status }) {
  return status !== "modified" && h("span", { class: `badge ${TONES[status]}` }, status);
}

/** What has happened to a file beside its lines. @param {ChangedFile} file */
function remarks({ moved_from, modes: [before, after] }) {
  const remark = (/** @type {(Node | string)[]} */ ...words) =>
    h("p", { class: "file-remark muted small" }, words);
  return [
    moved_from && remark("Moved from ", h("code", {}, moved_from)),
    after &&
      after !== (before ?? "100644") &&
      remark(before ? `Was ${MODES[before]}, and is now ${MODES[after]}.` : `It is ${MODES[after]}.`),
  ];
}
