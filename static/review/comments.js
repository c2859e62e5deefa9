import { loadDraft, saveDraft } from "../run/drafts.js";
import { randomId } from "../runtime/ids.js";
import { button } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { plural } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { CommentCard } from "./comment-card.js";
import { keepingFocus } from "./focus.js";

/** @import { Anchor, ChangedFile, Comment, Place } from "./source.js" */

/**
 * A run's comments on lines, until they are sent. Each keystroke is kept in its draft.
 * Fires "change" when one is added or removed.
 */
export class Comments extends EventTarget {
  /** Those that no diff has a place for. */
  unplaced = h("div", { class: "stack" });
  #count = h("span", { class: "grow", role: "status" });
  #send;
  /** @type {Map<string, CommentCard>} */
  #cards = new Map();
  #run;

  /**
   * @param {string} run
   * @param {() => void} send
   */
  constructor(run, send) {
    super();
    this.#run = run;
    this.#send = button("", send);
    this.bar = h("div", { class: "row comments-bar" }, this.#count, this.#send);
    this.#takeStored();
    followOtherTabs(run, new WeakRef(this));
  }

  /** @returns {Comment[]} */
  get all() {
    return [...this.#cards.values()].map((card) => card.comment);
  }

  /** Those that say something, and are not on their way yet. */
  get ready() {
    return [...this.#cards.values()]
      .filter((card) => !(card.isBlank || card.sending))
      .map((card) => card.comment);
  }

  /** Those that belong in this diff. @param {ChangedFile} file */
  on({ path, id }) {
    return [...this.#cards.values()].flatMap(({ place, comment: { side }, element }) =>
      place?.rows && place.path === path && place.change === id ? [{ rows: place.rows, side, element }] : [],
    );
  }

  /**
   * Begins a comment, in place of any that was begun and left empty.
   *
   * @param {Anchor} anchor
   * @param {Place} place
   */
  add(anchor, place) {
    const blank = [...this.#cards.values()].filter((card) => card.isBlank);
    const card = this.#card({ ...anchor, id: randomId(), text: "" });
    card.place = place;
    this.remove(blank.map((each) => each.comment));
    card.focus();
    return card;
  }

  /** @param {Record<string, Place | null>} places By id. Null for one that is outdated. */
  show(places) {
    for (const [id, card] of this.#cards) if (id in places) card.place = places[id];
    const elements = [...this.#cards.values()]
      .filter(({ place }) => place !== undefined && !place?.rows)
      .map((card) => card.element);
    const { children } = this.unplaced;
    if (elements.length !== children.length || elements.some((each, index) => each !== children[index]))
      keepingFocus(this.unplaced, () => fill(this.unplaced, elements));
  }

  /**
   * What is on its way cannot be edited, since the edit would be lost.
   *
   * @param {Comment[]} comments
   * @param {boolean} sending
   */
  setSending(comments, sending) {
    for (const { id } of comments) {
      const card = this.#cards.get(id);
      if (card) card.sending = sending;
    }
    this.#drawBar();
  }

  /** @param {Comment[]} comments */
  remove(comments) {
    for (const comment of comments) {
      this.#store({ ...comment, text: "" });
      this.#drop(comment.id);
    }
    this.#drawBar();
    this.dispatchEvent(new Event("change"));
  }

  /** Takes up what another tab has written, deleted or sent. */
  reload() {
    const before = [...this.#cards.keys()].join();
    this.#takeStored();
    if (before !== [...this.#cards.keys()].join()) this.dispatchEvent(new Event("change"));
  }

  #takeStored() {
    const stored = loadDraft(this.#run).comments ?? {};
    for (const [id, card] of this.#cards) if (!(id in stored || card.isBlank)) this.#drop(id);
    for (const comment of Object.values(stored))
      (this.#cards.get(comment.id) ?? this.#card(comment)).text = comment.text;
    this.#drawBar();
  }

  /** @param {Comment} comment */
  #card(comment) {
    const card = new CommentCard(comment, {
      typed: () => {
        this.#store(comment);
        this.#drawBar();
      },
      remove: () => this.remove([comment]),
    });
    this.#cards.set(comment.id, card);
    return card;
  }

  /** @param {string} id */
  #drop(id) {
    this.#cards.get(id)?.remove();
    this.#cards.delete(id);
  }

  /** Only this one, since another tab may have stored others. @param {Comment} comment */
  #store(comment) {
    const { [comment.id]: _, ...others } = loadDraft(this.#run).comments ?? {};
    saveDraft(this.#run, { comments: comment.text.trim() ? { ...others, [comment.id]: comment } : others });
  }

  #drawBar() {
    const written = [...this.#cards.values()].filter((card) => !card.isBlank);
    const count = plural(written.length, "comment");
    this.bar.hidden = written.length === 0;
    if (this.#count.textContent !== count) this.#count.textContent = count;
    fill(this.#send, icon(written.some((card) => card.sending) ? "spinner" : "send"), "Send to the agent");
  }
}

/**
 * @param {string} run
 * @param {WeakRef<Comments>} comments Held weakly, since nothing tells a panel that its run has left the screen.
 */
function followOtherTabs(run, comments) {
  addEventListener("storage", function follow({ key }) {
    if (!comments.deref()) removeEventListener("storage", follow);
    else if (key?.endsWith(run)) comments.deref()?.reload();
  });
}
