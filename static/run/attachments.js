// The files that wait above the message field, for each draft.

import { button, iconButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { picture } from "../ui/picture.js";
import { loadAttached, saveAttached } from "./drafts.js";

/** @typedef {{waiting: File[], sent: Set<File>, saved: Promise<unknown>}} Held */

/** A larger picture gets no thumbnail, which would take long to draw. */
const MAX_THUMBNAIL_BYTES = 20_000_000;

export class Attachments {
  element = h("div", {
    class: "row wrap attachments",
    role: "group",
    ariaLabel: "Attachments",
    hidden: true,
  });
  /** @type {Map<string, Held>} */
  #byDraft = new Map();
  #draft = "";
  #stage;
  #leave;

  /**
   * @param {(files: File[]) => Promise<boolean>} stage Adds files to the changes. False if the user cancels.
   * @param {() => void} leave Moves the focus away, when its button has gone.
   */
  constructor(stage, leave) {
    this.#stage = stage;
    this.#leave = leave;
  }

  get files() {
    return this.#held(this.#draft).waiting;
  }

  /**
   * @param {string} draft
   * @param {boolean} carry Whether the files on show go along to it.
   */
  open(draft, carry) {
    const carried = carry ? this.files : [];
    if (carry) this.#set(this.#draft, []);
    this.#draft = draft;
    if (carried.length > 0) this.add(carried);
    else this.#draw();
  }

  /** @param {File[]} files */
  add(files) {
    this.#set(this.#draft, [...this.files, ...files]);
  }

  /** Empties the row. The files stay stored until `settle`. */
  take() {
    const { waiting, sent } = this.#held(this.#draft);
    for (const file of waiting) sent.add(file);
    if (waiting.length > 0) this.#set(this.#draft, []);
    return waiting;
  }

  /**
   * @param {string} draft
   * @param {File[]} files
   * @param {boolean} stored If the run has not stored them, they wait again.
   */
  settle(draft, files, stored) {
    const { waiting, sent } = this.#held(draft);
    for (const file of files) sent.delete(file);
    if (files.length > 0) this.#set(draft, stored ? waiting : [...files, ...waiting]);
  }

  /** @param {string} draft */
  #held(draft) {
    const known = this.#byDraft.get(draft);
    if (known) return known;
    const saved = loadAttached(draft).then((files) => {
      held.waiting = [...files, ...held.waiting];
      if (files.length > 0) this.#draw();
    });
    /** @type {Held} */
    const held = { waiting: [], sent: new Set(), saved };
    this.#byDraft.set(draft, held);
    return held;
  }

  /**
   * @param {string} draft
   * @param {File[]} waiting
   */
  #set(draft, waiting) {
    const held = Object.assign(this.#held(draft), { waiting });
    held.saved = held.saved.then(() => saveAttached(draft, [...held.sent, ...held.waiting]));
    this.#draw();
  }

  /**
   * @param {string} draft
   * @param {File[]} files
   */
  #remove(draft, files) {
    this.#set(
      draft,
      this.#held(draft).waiting.filter((file) => !files.includes(file)),
    );
    this.#leave();
  }

  #draw() {
    const [draft, files] = [this.#draft, this.files];
    const chip = (/** @type {File} */ file) =>
      h(
        "span",
        { class: "row attachment" },
        /^image\/(png|jpeg|gif|webp)/.test(file.type) && file.size < MAX_THUMBNAIL_BYTES
          ? picture(file, "")
          : icon("file"),
        h("span", { class: "truncate" }, file.name),
        iconButton("close", `Remove ${file.name}`, () => this.#remove(draft, [file])),
      );
    const stage = async () => (await this.#stage(files)) && this.#remove(draft, files);
    this.element.hidden = files.length === 0;
    fill(
      this.element,
      files.map(chip),
      button("Add to the repository instead", stage, { class: "quiet small" }),
    );
  }
}
