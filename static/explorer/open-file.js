import { CodeEditor, viewFile } from "../components/code-editor.js";
import { conflictCard } from "../review/conflict.js";
import { pathLabel, shortPath } from "../review/path.js";
import { Outcome } from "../setup/outcome.js";
import { button, confirmAction, iconButton, note } from "../ui/controls.js";
import { fill, h, link } from "../ui/dom.js";
import { commitWhenOnline } from "../ui/waiting.js";

/**
 * @typedef {import("../components/code-editor.js").ViewedFile & {version: string}} File Only Python reads `version`.
 *
 * @typedef {object} Owner
 * @property {(operation: string, params: object) => Promise<any>} ask
 * @property {() => void} close
 * @property {(exists: boolean) => void} saved
 * @property {() => void} discard
 */

/** One file in the explorer. It keeps what was typed for as long as it is not committed. */
export class OpenFile {
  editor = new CodeEditor();
  #file;
  #owner;
  #isNew;
  /** Whether the editor was given something other than what the branch has. */
  #differs;
  #saving = false;
  #outcome = new Outcome();
  #message = h("input", {
    class: "grow",
    ariaLabel: "Commit message",
    onkeydown: (/** @type {KeyboardEvent} */ { key, isComposing }) =>
      key === "Enter" && !isComposing && this.#saveEdits(),
  });
  #badge = h("span", { class: "badge warning" }, "Unsaved");
  #delete = iconButton("trash", "Delete file", () => this.#askToDelete());
  #save = button("Save", () => this.#saveEdits(), { icon: "commit", class: "primary" });
  #discard = button("Discard", () => this.#askToDiscard());

  /**
   * @param {File} file
   * @param {{isNew: boolean, writable: boolean}} state
   * @param {Owner} owner
   */
  constructor(file, { isNew, writable }, owner) {
    this.path = file.path;
    this.#file = file;
    this.#owner = owner;
    this.#isNew = this.#differs = isNew;
    const name = pathLabel(file.path);
    const back = iconButton("back", "Back to the files", owner.close);
    this.#save.title = "Commits to the branch";
    this.editor.open(file);
    this.element = h(
      "div",
      { class: "open-file" },
      h("div", { class: "row bar" }, back, name, this.#badge, writable && this.#delete),
      this.#outcome.element,
      this.editor,
      writable &&
        this.editor.editable &&
        h("div", { class: "row bar" }, this.#message, this.#discard, this.#save),
    );
    this.editor.toggleAttribute("readonly", !writable);
    this.editor.addEventListener("input", () => this.#update());
    this.editor.addEventListener("save", () => this.#saveEdits());
    this.#update();
  }

  get unsaved() {
    return this.#differs || this.editor.dirty || this.#saving;
  }

  /** Takes up the branch's version, unless that would drop an edit. @param {File} file */
  follow(file) {
    if (this.unsaved) return;
    this.#file = file;
    this.editor.open(file);
  }

  #update() {
    this.#badge.hidden = !this.unsaved;
    this.#delete.hidden = this.#isNew;
    this.#save.disabled = this.#discard.disabled = this.#saving || !this.unsaved;
    this.#message.placeholder = `${this.#isNew ? "Create" : "Update"} ${shortPath(this.path)}`;
  }

  #saveEdits() {
    if (this.unsaved) this.#commit(this.editor.bytes(), this.#file.version);
    else if (!this.editor.hasAttribute("readonly"))
      this.#outcome.show(note("info", "Nothing has changed, so there is nothing to commit."));
  }

  /**
   * @param {Uint8Array | null | Promise<Uint8Array>} content Null deletes.
   * @param {string} version What it was made from.
   * @param {Record<string, string>} [keep] The side that is to win, by the id of the conflict that was shown.
   */
  async #commit(content, version, keep) {
    if (this.#saving) return;
    this.#setSaving(true);
    await this.#outcome.of("Committing…", async () => {
      const params = { path: this.path, data: await content, version, keep, message: this.#message.value };
      const result = await commitWhenOnline(
        () => this.#owner.ask("explorer.save", params),
        (waiting) => fill(this.#outcome.element, waiting),
      );
      if (!result) return null;
      if (result.conflict) return this.#offerChoices(result.conflict, result.version, content === null);
      this.#isNew = this.#differs = false;
      this.#message.value = "";
      this.#file = result.file ?? this.#file;
      this.editor.open(this.#file);
      this.#owner.saved(Boolean(result.file));
      const { commit } = result;
      if (!commit) return note("info", "Nothing was committed: the branch has this already.");
      return note("success", "Committed as ", link(commit.url, commit.sha.slice(0, 7)), ".");
    });
    this.#setSaving(false);
  }

  /** What is typed during a commit would be replaced by the merged file. @param {boolean} saving */
  #setSaving(saving) {
    this.#saving = saving;
    this.editor.toggleAttribute("readonly", saving);
    this.#update();
  }

  /**
   * @param {import("../review/conflict.js").ConflictedFile} conflict
   * @param {string} version Theirs, which a text that combines both sides is based on.
   * @param {boolean} deleting
   */
  async #offerChoices(conflict, version, deleting) {
    const combined = conflict.combined && (await viewFile(this.path, conflict.combined));
    const card = conflictCard(conflict, {
      keep: (side) =>
        this.#commit(deleting ? null : this.editor.bytes(), this.#file.version, { [conflict.id]: side }),
      combine: () => {
        if (!combined) return;
        this.#file = { ...combined, version };
        this.#differs = true;
        this.editor.open(this.#file);
        this.#outcome.show(
          note("info", "Both versions are between the <<<<<<< and >>>>>>> lines. Edit, then save."),
        );
        this.#update();
        this.editor.focus();
      },
    });
    // The choices are about the text that was sent, so they go when it changes.
    this.editor.addEventListener("input", () => card.isConnected && this.#outcome.show(null), { once: true });
    const warning = note(
      "warning",
      "Someone else changed this file too. Nothing was committed, and your edits are below.",
    );
    return h("div", { class: "stack" }, warning, card);
  }

  async #askToDelete() {
    const lost = this.unsaved ? " Your unsaved edits will be lost." : "";
    const question = {
      title: "Delete this file?",
      text: `A commit will remove ${this.path}.${lost}`,
      action: "Delete",
    };
    if (await confirmAction(this.element, question)) this.#commit(null, this.#file.version);
  }

  async #askToDiscard() {
    const question = {
      title: "Discard your edits?",
      text: `What you typed in ${this.path} will be lost.`,
      action: "Discard",
    };
    if (await confirmAction(this.element, question)) this.#owner.discard();
  }
}
