import { GitHubFileSystem } from "../api/files.js";
import { askForPath } from "../explorer/new-file.js";
import { Tree } from "../explorer/tree.js";
import { call } from "../runtime/bridge.js";
import { loadGitHubFSConfig, readSetting, settings } from "../runtime/settings.js";
import { exactInput } from "../setup/fields.js";
import { Outcome } from "../setup/outcome.js";
import { Component } from "../ui/component.js";
import { button, errorNote, iconButton, note } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/** @import { OpenFile } from "../explorer/open-file.js" */
/** @import { RepositoryConfig } from "../runtime/settings.js" */

const loadEditor = () => import("../explorer/open-file.js");

const STYLES = ["../review/changes.css", "../review/diff.css", "./github-explorer.css"];

/** Browses and edits a repository. Fires `file-selected` and `file-saved`, with the path in `detail.id`. */
export class GitHubExplorer extends Component {
  /** @type {RepositoryConfig | null} */
  #config = null;
  /** @type {GitHubFileSystem | undefined} */
  #fs;
  #madeFrom = "";
  #refreshing = Promise.resolve(true);
  #place = "";
  #writable = false;
  /** Files by place and path. Those with unsaved edits stay, whatever is opened next. @type {Map<string, OpenFile>} */
  #files = new Map();
  /** @type {OpenFile | undefined} */
  #shown;
  #wanted = "";
  #here = { repository: "", branch: "" };
  /** Where each file was opened. @type {WeakMap<OpenFile, {repository: string, branch: string}>} */
  #origins = new WeakMap();

  #title = h("div", { class: "row grow" }, h("strong", {}, "Files"));
  #create = iconButton("plus", "New file", () => this.#newFile());
  #query = exactInput({
    type: "search",
    placeholder: "Go to file",
    ariaLabel: "Go to file",
    oninput: () => this.#list(),
    onkeydown: (/** @type {KeyboardEvent} */ { key, isComposing }) => {
      if (key === "ArrowDown" && !isComposing) this.#tree.focus();
      if (key === "Enter" && !isComposing) this.#openFirstMatch();
    },
  });
  #offline = Object.assign(note("warning", "Offline. These are the last known files."), { hidden: true });
  #drafts = h("div", { class: "drafts" });
  #nothing = h("p", { class: "empty", hidden: true });
  #outcome = new Outcome();
  #main = h("div", { class: "main" });
  #tree = new Tree({
    list: (folder, start) => this.#ask("explorer.rows", { folder, start, query: this.#query.value }),
    open: (path) => this.open(path),
    fail: (error) => this.#outcome.show(errorNote(error)),
  });

  constructor() {
    super(...STYLES.map((sheet) => import.meta.resolve(sheet)));
    const refresh = iconButton("loop", "Refresh", () => this.refresh());
    const side = h(
      "div",
      { class: "side" },
      h("div", { class: "row bar" }, this.#title, this.#create, refresh),
      this.#offline,
      this.#query,
      this.#drafts,
      h("div", { class: "scroller" }, this.#tree.element, this.#nothing),
    );
    fill(this.root, h("div", { class: "panes" }, side, this.#main), this.#outcome.element);
    this.#show(undefined);
  }

  connectedCallback() {
    // Set before this class was defined, it would hide the setter.
    if (Object.hasOwn(this, "config")) {
      this.#config = this.config;
      Reflect.deleteProperty(this, "config");
    }
    this.listen(settings, "change", () => this.#configure());
    this.listen(window, "online", () => this.#offline.hidden || this.refresh());
    this.listen(window, "beforeunload", (event) => {
      if ([...this.#files.values()].some((file) => file.unsaved)) event.preventDefault();
    });
    this.#configure();
  }

  /** The repository to show. Left null, it is the saved one. */
  get config() {
    return this.#config;
  }

  set config(config) {
    this.#config = config;
    if (this.isConnected) this.#configure();
  }

  /** Takes up the branch's new head. */
  async refresh() {
    const fs = this.#fs;
    this.#refreshing = this.#outcome.of("Loading the files…", async () => {
      const { place, branch, repository, is_last_known } = await this.#ask("explorer.refresh");
      if (fs !== this.#fs) return;
      this.#here = { repository: repository.name, branch };
      this.#arriveAt(place);
      this.#writable = repository.can_push;
      this.#offline.hidden = !is_last_known;
      this.#create.hidden = !this.#writable;
      const name = h(
        "strong",
        { class: "truncate", title: `${repository.name}, ${branch}` },
        repository.name,
      );
      fill(
        this.#title,
        name,
        h("span", { class: "badge truncate" }, this.#writable ? branch : `${branch}, read only`),
      );
      await this.#list();
      if (this.#shown && !this.#shown.unsaved) await this.#reread(this.#shown);
    });
    if (!(await this.#refreshing) && fs === this.#fs && this.#main.inert) this.#arriveAt("");
  }

  /** @param {string} path */
  async open(path) {
    this.#wanted = path;
    this.emit("file-selected", { id: path });
    await this.#refreshing;
    await this.#outcome.of("Opening…", async () => {
      const { OpenFile } = await loadEditor();
      const kept = this.#files.get(this.#place + path);
      const read = () => this.#ask("explorer.read", { path });
      const file = kept?.unsaved ? kept : this.#view(OpenFile, await read(), false);
      if (this.#wanted === path) this.#show(file);
    });
  }

  #configure() {
    const saved = readSetting("github-explorer-config") ?? loadGitHubFSConfig() ?? { forge: "workspace" };
    const config = this.#config ?? saved;
    // A config without a token uses the saved one, so a new token counts as a change.
    const madeFrom = JSON.stringify([config, loadGitHubFSConfig()?.auth]);
    if (madeFrom === this.#madeFrom) return;
    this.#madeFrom = madeFrom;
    this.#fs = new GitHubFileSystem(config);
    // Until it is known where the new config leads, nothing of the old place may be saved into it.
    this.#main.inert = this.#create.hidden = true;
    this.#wanted = "";
    this.refresh();
  }

  /** @param {string} place Empty if it could not be opened. */
  #arriveAt(place) {
    this.#main.inert = false;
    if (place === this.#place) return;
    this.#place = place;
    this.#tree.expanded.clear();
    this.#tree.element.hidden = this.#nothing.hidden = this.#offline.hidden = true;
    fill(this.#title, h("strong", {}, "Files"));
    this.#show(undefined);
  }

  /**
   * @param {string} operation
   * @param {object} [params]
   */
  #ask(operation, params) {
    return call(operation, { handle: this.#fs?.handle, ...params });
  }

  async #list() {
    await this.#tree.reload().catch((error) => this.#outcome.show(errorNote(error)));
    this.#nothing.hidden = !this.#tree.element.hidden;
    this.#nothing.textContent = this.#query.value ? "No file's path matches." : "No files yet.";
  }

  /** It asks anew, since Enter may come before the list has the last letter. */
  async #openFirstMatch() {
    const query = this.#query.value;
    if (!query.trim()) return;
    await this.#refreshing;
    const { entries } = await this.#ask("explorer.rows", { folder: "", start: 0, query }).catch((error) => {
      this.#outcome.show(errorNote(error));
      return { entries: [] };
    });
    if (entries.length === 0) return;
    await this.open(entries[0].path);
    if (this.#shown?.path === entries[0].path) this.#shown?.editor.focus();
  }

  /** @param {OpenFile} file */
  async #reread(file) {
    try {
      file.follow(await this.#ask("explorer.read", { path: file.path }));
    } catch (error) {
      if (this.#shown === file) this.#show(undefined);
      if (Object(error).kind !== "not_found") throw error;
    }
  }

  /**
   * @param {typeof import("../explorer/open-file.js").OpenFile} OpenFile
   * @param {import("../explorer/open-file.js").File} content
   * @param {boolean} isNew
   */
  #view(OpenFile, content, isNew) {
    const { path } = content;
    const close = () => {
      this.#show(undefined);
      this.#tree.focus();
    };
    /** @type {OpenFile} */
    const file = new OpenFile(
      content,
      { isNew, writable: this.#writable },
      {
        ask: this.#ask.bind(this),
        close,
        saved: (exists) => {
          isNew = false;
          this.#offline.hidden = true;
          if (!exists && this.#shown === file) close();
          this.#list().then(() => this.#show(this.#shown));
          this.emit("file-saved", { id: path });
        },
        discard: () => {
          this.#files.delete(this.#place + path);
          close();
          if (!isNew) this.open(path);
        },
      },
    );
    this.#keepHere(file);
    return file;
  }

  /** @param {OpenFile} file */
  #keepHere(file) {
    this.#files.set(this.#place + file.path, file);
    this.#origins.set(file, this.#here);
  }

  /** Takes over a draft from another branch, which may be gone. Saving merges it with this one.
   * @param {string} key
   * @param {OpenFile} file
   */
  #bringHere(key, file) {
    if (this.#files.get(this.#place + file.path)?.unsaved) {
      this.#outcome.show(note("warning", `Save or discard your edits to ${file.path} on this branch first.`));
      return;
    }
    this.#files.delete(key);
    this.#keepHere(file);
    this.#show(file);
  }

  /** @param {OpenFile | undefined} file */
  #show(file) {
    if (!file) fill(this.#main, h("p", { class: "empty" }, icon("file"), "Pick a file to read or edit it."));
    else if (file !== this.#shown) {
      fill(this.#main, file.element);
      // In one column the tree has just gone from view, and the focus with it.
      if (!this.#query.checkVisibility()) file.element.querySelector("button")?.focus();
    }
    this.#shown = file;
    this.#tree.select(file?.path ?? "");
    fill(this.#drafts);
    for (const [key, other] of this.#files) {
      if (other === file) continue;
      const origin = this.#origins.get(other);
      const look = /** @type {const} */ ({ icon: "edit", class: "quiet small" });
      if (!other.unsaved) this.#files.delete(key);
      else if (key === this.#place + other.path) {
        this.#drafts.append(button(`Unsaved: ${other.path}`, () => this.open(other.path), look));
      } else if (this.#place && origin?.repository === this.#here.repository) {
        const label = `Bring here from ${origin.branch}: ${other.path}`;
        this.#drafts.append(button(label, () => this.#bringHere(key, other), look));
      }
    }
  }

  async #newFile() {
    const [{ OpenFile }, content] = await askForPath(this.root, (path) =>
      Promise.all([loadEditor(), this.#ask("explorer.begin", { path })]),
    );
    const kept = this.#files.get(this.#place + content.path);
    this.#show(kept?.unsaved ? kept : this.#view(OpenFile, content, true));
    this.#shown?.editor.focus();
  }
}

customElements.define("github-explorer", GitHubExplorer);
