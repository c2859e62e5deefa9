import { loadDraft, saveDraft } from "../run/drafts.js";
import { button } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { Slices } from "../ui/slices.js";
import { FileChange } from "./file-change.js";

/** @import { Context } from "./file-change.js" */
/** @import { ChangedFile, Range } from "./source.js" */

/** These are drawn at once, and the others as they come near the screen. */
const FIRST_FILES = 12;
const PAGE_FILES = 1000;
const NEAR = "600px";

/** The changed files. One that has not changed again stays as the user left it. */
export class FileList {
  /** How far the review has come. A file that changes again counts as not viewed. */
  progress = h("span", { class: "muted small truncate" });
  #list = h("div", { class: "files stack" });
  #more = button("Show more files", () => this.show(this.#files, this.#shown + PAGE_FILES));
  elements = [this.#list, this.#more];
  /** @type {ChangedFile[]} */
  #files = [];
  /** @type {Map<string, FileChange>} */
  #cards = new Map();
  /** @type {Set<Element>} */
  #near = new Set();
  #observer = new IntersectionObserver((entries) => this.#approach(entries), {
    rootMargin: NEAR,
    scrollMargin: NEAR,
  });
  #slices = new Slices();
  #shown = PAGE_FILES;
  #context;
  #run;
  /** By path, the id of the change that was viewed. */
  #viewed;

  /**
   * @param {string} run The id under which the ticks are kept.
   * @param {Omit<Context, "isViewed" | "setViewed">} context
   */
  constructor(run, context) {
    this.#run = run;
    this.#context = { ...context, isViewed: this.isViewed.bind(this), setViewed: this.#setViewed.bind(this) };
    this.#viewed = new Map(Object.entries(loadDraft(run).viewed ?? {}));
  }

  /** Forgets the ticks: the changes that they were for are gone. */
  clear() {
    this.#viewed.clear();
    saveDraft(this.#run, { viewed: undefined });
  }

  /** @param {ChangedFile[]} files In the order of their paths. */
  show(files, count = this.#shown) {
    [this.#files, this.#shown] = [files, count];
    this.#more.hidden = files.length <= count;
    const wanted = new Map(files.slice(0, count).map((file) => [file.path, file]));
    for (const [path, { element }] of this.#cards) {
      if (wanted.has(path)) continue;
      this.#observer.unobserve(element);
      this.#near.delete(element);
      this.#cards.delete(path);
      element.remove();
    }
    let next = this.#list.firstElementChild;
    for (const [index, file] of [...wanted.values()].entries()) {
      const card = this.#cards.get(file.path) ?? this.#add(file, next);
      card.update(file);
      if (index < FIRST_FILES || this.#context.comments.on(file).length > 0)
        this.#slices.push(() => void card.draw());
      next = card.element.nextElementSibling;
    }
    this.#count();
  }

  showComments() {
    for (const card of this.#cards.values()) card.showComments();
  }

  /**
   * Goes to a file or, given the `id` of its change, to those `rows` of it. False if they are not there.
   *
   * @param {string} path
   * @param {{id: string, rows: Range}} [lines]
   */
  async reveal(path, lines) {
    const index = this.#files.findIndex((file) => file.path === path);
    if (index < 0 || (lines && lines.id !== this.#files[index].id)) return false;
    if (index >= this.#shown) this.show(this.#files, index + 1);
    await this.#cards.get(path)?.reveal(lines?.rows);
    return true;
  }

  /** @param {ChangedFile} file */
  isViewed(file) {
    return this.#viewed.get(file.path) === file.id;
  }

  /**
   * @param {ChangedFile} file
   * @param {Element | null} before
   */
  #add(file, before) {
    const card = new FileChange(file, this.#context);
    this.#cards.set(file.path, card);
    this.#observer.observe(this.#list.insertBefore(card.element, before));
    return card;
  }

  /** A file that a fast scroll has left behind by its turn is not drawn. @param {IntersectionObserverEntry[]} entries */
  #approach(entries) {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting) this.#near.delete(target);
      else {
        this.#near.add(target);
        const card = this.#cards.get(target.getAttribute("data-path") ?? "");
        this.#slices.push(() => void (this.#near.has(target) && card?.draw()));
      }
    }
  }

  /**
   * @param {ChangedFile} file
   * @param {boolean} viewed
   */
  #setViewed(file, viewed) {
    if (viewed) this.#viewed.set(file.path, file.id);
    else this.#viewed.delete(file.path);
    saveDraft(this.#run, { viewed: Object.fromEntries(this.#viewed) });
    this.#count();
  }

  #count() {
    const viewed = this.#files.filter((file) => this.isViewed(file)).length;
    this.progress.textContent = viewed > 0 ? `${viewed} of ${this.#files.length} viewed` : "";
  }
}
