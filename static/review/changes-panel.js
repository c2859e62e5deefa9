import { keepWaitingCommit, takeWaitingCommit } from "../run/drafts.js";
import { lookAgainLater } from "../run/landing.js";
import { noChanges } from "../run/panes.js";
import { isConflict, TabloopError } from "../runtime/errors.js";
import { button, confirmAction, errorNote, iconButton, note } from "../ui/controls.js";
import { download, fill, h } from "../ui/dom.js";
import { plural } from "../ui/format.js";
import { commitWhenOnline } from "../ui/waiting.js";
import { Comments } from "./comments.js";
import { CommitForm } from "./commit-form.js";
import { Conflicts } from "./conflicts.js";
import { lineCounts } from "./diff.js";
import { editFile, showLines } from "./edit-dialog.js";
import { chooseFile } from "./file-index.js";
import { FileList } from "./file-list.js";
import { leftOutNote } from "./left-out.js";
import { LineLinks } from "./line-links.js";
import { Source } from "./source.js";
import { testStatus } from "./test-status.js";

/** @import { AgentLoopGitHub } from "../api/agent.js" */
/** @import { Session } from "../run/session.js" */
/** @import { ChangedFile, Hunk, Range } from "./source.js" */

/** Between two readings, so that a fast run is not slowed by working out diffs. */
const REST_MILLISECONDS = 300;

/**
 * Reviews one run's staged changes. Fires "change" when it has read them again, "committing", "committed",
 * "sent" when the agent has been given the comments, and "reveal" when it is about to show a line.
 */
export class ChangesPanel extends EventTarget {
  /** @type {ChangedFile[]} */
  changes = [];
  /** A commit is on its way, or waits for the network. */
  isCommitting = false;
  #title = h("div", { class: "row grow" });
  #index = iconButton("menu", "File index", () => this.#try(() => this.#chooseFile()));
  #skip = iconButton("commit", "To the commit", () => this.#form.focus());
  #header = h(
    "div",
    { class: "row panel-header" },
    this.#title,
    this.#skip,
    this.#index,
    iconButton("download", "Download patch", () => this.#try(() => this.#downloadPatch())),
    iconButton("trash", "Discard all changes", () => this.#discard()),
  );
  #problem = h("div", { class: "panel-problem stack" });
  #waiting = h("div", { class: "panel-problem" });
  /** Ends a commit's wait for the network. @type {AbortController | undefined} */
  #stopWaiting;
  #empty = noChanges();
  #leftOut = h("div", { class: "stack" });
  #tests = h("div", { class: "tests" });
  #about = h(
    "div",
    { class: "row wrap about-changes" },
    this.#tests,
    h("p", { class: "hint" }, "Press a line's number to comment"),
  );
  /** Stale: the run moved on during a reading or the rest after it.
   * @type {"idle" | "loading" | "resting" | "stale" | "failed"}
   */
  #state = "idle";
  #reading = Promise.resolve();
  /** The user's latest change, until it is on show. @type {Promise<unknown> | undefined} */
  #ownChange;
  #locked = false;
  #nextLook = 0;
  #session;
  #agent;
  #source;
  #conflicts;
  #comments;
  #links;
  #files;
  #form;
  #body;

  /**
   * @param {Session} session
   * @param {AgentLoopGitHub} agent Its agent.
   * @param {(action: () => void) => void} [withModel] Does it now, or once the user has saved a model.
   */
  constructor(session, agent, withModel = (action) => action()) {
    super();
    this.#session = session;
    this.#agent = agent;
    this.#skip.classList.add("skip");
    this.#source = new Source(agent);
    this.#comments = new Comments(agent.id, () => withModel(() => this.#try(() => this.#sendComments())));
    this.#links = new LineLinks(this.#source, (path, lines) =>
      session.attempt(() => this.#open(path, lines)),
    );
    this.#files = new FileList(agent.id, {
      source: this.#source,
      comments: this.#comments,
      edit: (path) => this.#try(() => this.#edit(path)),
      discard: (file) => this.#discard(file),
      discardHunk: (file, hunk) => this.#discardHunk(file, hunk),
      fail: (error) => this.#fail(error),
    });
    this.#comments.addEventListener("change", () => {
      this.#files.showComments();
      this.#refresh();
    });
    this.#form = new CommitForm(agent, async (choice) => {
      this.isCommitting = true;
      this.dispatchEvent(new Event("committing"));
      await this.#commit(choice);
      this.isCommitting = false;
    });
    this.#conflicts = new Conflicts(agent, (action) => this.#settle(action));
    const notes = [this.#conflicts.element, this.#leftOut, this.#about, this.#comments.unplaced, this.#empty];
    this.#body = h("div", { class: "panel-body stack", tabIndex: -1 }, notes, this.#files.elements);
    const footer = h("div", { class: "panel-footer" }, this.#waiting, this.#problem, this.#comments.bar);
    this.element = h("div", { class: "changes" }, this.#header, this.#body, footer, this.#form.element);
    agent.watch(({ type, data }) => {
      const changesFiles =
        type === "notice" && !["intent", "branch", "retry", "checks", "offline"].includes(data.kind);
      if (changesFiles || type === "tool_result" || type === "commit") this.#refresh();
      // A run that goes on takes up what others have pushed, and its answer can word the commit.
      else if (
        ["run_start", "run_end"].includes(type) &&
        (this.changes.length > 0 || this.#state === "loading")
      )
        this.#refresh();
    });
    session.addEventListener("change", () => this.#lock());
    this.#draw();
    if (agent.log.length > 0) this.#refresh();
  }

  /** False while `changes` may be behind the run. */
  get upToDate() {
    return this.#state === "idle" || this.#state === "resting";
  }

  /**
   * Stages the user's own files, asking first if they would replace uncommitted changes.
   *
   * @param {Record<string, Uint8Array>} files By path.
   */
  async add(files) {
    fill(this.#problem);
    const adding = this.#agent.addFiles(files).catch(async (error) => {
      if (!(error instanceof TabloopError && error.kind === "would_replace")) throw error;
      const text = `The uncommitted changes to ${some(error.details.paths)} will be lost.`;
      const question = { title: "Replace your changes?", text, action: "Replace" };
      // Not in the panel: on a phone that may be hidden, and the dialog with it.
      const root = /** @type {ParentNode} */ (this.element.getRootNode());
      return (await confirmAction(root, question)) ? this.#agent.addFiles(files, true) : null;
    });
    const stored = this.#agent.log.length;
    const ignored = await this.#change(adding);
    if (ignored?.length === 0 && !this.#agent.log.slice(stored).some((event) => Object(event).files?.staged))
      fill(this.#problem, note("info", "Nothing was added: the run has exactly these files already."));
    else if (ignored?.length)
      fill(this.#problem, note("info", `Left out, as .gitignore says: ${some(ignored)}`));
  }

  /** Makes each `path:line` in it a link. @param {HTMLElement} answer */
  linkLines(answer) {
    this.#links.addTo(answer);
  }

  stopWaiting() {
    this.#stopWaiting?.abort();
  }

  showConflicts() {
    this.#refresh();
    this.#conflicts.element.focus();
    this.#body.scrollTop = this.element.scrollTop = 0;
  }

  /** However often it is called, one request is in flight, and the last one sees the latest state. */
  #refresh() {
    if (this.#state === "failed") fill(this.#problem);
    const busy = this.#state !== "idle" && this.#state !== "failed";
    this.#state = busy ? "stale" : "loading";
    if (!busy) this.#reading = this.#read();
  }

  async #read() {
    try {
      await this.#load();
    } catch (error) {
      this.#state = "failed";
      this.#empty.hidden = true;
      this.#fail(error, () => this.#refresh());
      return;
    }
    await new Promise((resolve) => setTimeout(resolve, REST_MILLISECONDS));
    const stale = this.#state === "stale";
    this.#state = "idle";
    if (stale) this.#refresh();
  }

  /** The form stays locked after a run until its last changes are on show. */
  #lock() {
    const working = this.#session.driving || this.#session.phase === "elsewhere";
    this.#form.locked = this.#locked = working || (this.#locked && !this.upToDate);
  }

  /**
   * A change by the user. It counts as reviewed, even if Commit is pressed before it is drawn.
   *
   * @template T
   * @param {Promise<T>} change
   */
  #change(change) {
    this.stopWaiting();
    const shown = Promise.allSettled([this.#ownChange, change]).then(async () => {
      await this.#caughtUp();
      if (this.#ownChange === shown) this.#ownChange = undefined;
      this.#form.forgetPress();
    });
    this.#ownChange = shown;
    return change;
  }

  async #caughtUp() {
    while (!this.upToDate && this.#state !== "failed") await this.#reading;
  }

  async #load() {
    // The target comes first, so that its id is never newer than the changes on show.
    const target = await this.#agent.commitTarget();
    const { files: changes, tests, places } = await this.#source.overview(this.#comments.all);
    const disputed = changes.length > 0 || this.#conflicts.holdsCommits;
    this.#conflicts.show(disputed ? await this.#agent.conflicts() : [], changes.length > 0);
    this.changes = changes;
    this.#comments.show(places);
    fill(this.#tests, testStatus(tests));
    fill(this.#leftOut, Object.keys(target.left_out).length > 0 && leftOutNote(target.left_out));
    const waited = this.#stopWaiting ? undefined : takeWaitingCommit(this.#agent.id);
    if (changes.length > 0) {
      this.#form.show(target, this.#session.home);
      if (waited?.reviewed === target.review_id) this.#form.submit(waited);
    } else {
      this.#form.clear();
      this.#files.clear();
    }
    if (this.#state === "loading") this.#state = "resting";
    this.#lock();
    this.#draw();
    this.dispatchEvent(new Event("change"));
    clearTimeout(this.#nextLook);
    const sent = this.#session.activity.committingSince;
    if (sent) this.#nextLook = lookAgainLater(sent, () => this.#refresh());
  }

  #draw() {
    const { changes } = this;
    const total = (/** @type {"added" | "removed"} */ key) =>
      changes.reduce((sum, each) => sum + each[key], 0);
    const title = h("h2", {}, `${plural(changes.length, "file")} changed`);
    fill(this.#title, title, lineCounts(total("added"), total("removed")), this.#files.progress);
    const held = this.#conflicts.holdsCommits;
    this.#empty.hidden = changes.length > 0 || held;
    this.#header.hidden = this.#about.hidden = changes.length === 0;
    this.#index.hidden = changes.length < 2;
    this.#skip.hidden = this.#form.element.hidden =
      changes.length === 0 ||
      held ||
      (this.#session.activity.start?.target?.purpose ?? "change") !== "change";
    this.#files.show(changes);
  }

  /** @param {string} path */
  async #edit(path) {
    const file = await this.#agent.openFile(path);
    await editFile(this.element, file, (data, version) =>
      this.#change(this.#agent.saveFile(path, data, version)),
    );
  }

  async #chooseFile() {
    const path = await chooseFile(this.element, this.changes, (file) => this.#files.isViewed(file));
    if (path) await this.#files.reveal(path);
  }

  /**
   * Shows lines in the diff if it has them, and otherwise in the run's version of the file.
   *
   * @param {string} path
   * @param {Range} lines
   */
  async #open(path, lines) {
    await this.#caughtUp();
    const found = await this.#source.findLines(path, lines);
    if (found) this.dispatchEvent(new Event("reveal"));
    if (found && (await this.#files.reveal(path, found))) return;
    await showLines(
      /** @type {ParentNode} */ (this.element.getRootNode()),
      await this.#agent.openFile(path),
      lines,
    );
  }

  /** @param {ChangedFile} [file] Left out, all of them. */
  async #discard(file) {
    const text = `The changes to ${file?.path ?? plural(this.changes.length, "file")} will be lost.`;
    if (!(await confirmAction(this.element, { title: "Discard changes?", text, action: "Discard" }))) return;
    const discard = async () => {
      for (const path of file?.staged ?? [undefined]) await this.#agent.discard(path);
    };
    await this.#try(() => this.#change(discard()));
    this.#body.focus({ preventScroll: true });
  }

  /**
   * @param {ChangedFile} file
   * @param {Hunk} hunk
   */
  async #discardHunk(file, hunk) {
    const text = `The change at line ${hunk.line} of ${file.path} will be lost. Its other changes stay.`;
    if (!(await confirmAction(this.element, { title: "Discard this hunk?", text, action: "Discard" })))
      return;
    const discard = () => this.#change(this.#agent.discardHunk(file.path, hunk.line, file.id));
    if (!(await this.#try(discard))) this.#refresh();
    await this.#ownChange;
    if (!this.changes.some(({ path }) => path === file.path)) this.#body.focus({ preventScroll: true });
  }

  /** The comments stay until the run has stored their message, so that no failure can lose them. */
  async #sendComments() {
    const comments = this.#comments.ready;
    if (comments.length === 0) return;
    this.#comments.setSending(comments, true);
    let [isStored, unwatch] = [false, () => {}];
    try {
      const text = await this.#source.message(comments);
      unwatch = this.#agent.watch(({ type, data, parent }) => {
        // Only its start is compared, since the log hides any key in it.
        if (isStored || type !== "user_message" || parent || !data.text.startsWith(text.split("\n")[0]))
          return;
        isStored = true;
        this.#comments.remove(comments);
        this.dispatchEvent(new Event("sent"));
      });
      await this.#session.drive(text);
      if (!isStored)
        throw (
          this.#session.problem ??
          new TabloopError("The run ended before it had the comments. Send them again.")
        );
    } finally {
      unwatch();
      this.#comments.setSending(comments, false);
    }
  }

  /** A step in settling conflicts. The last step of an undo or an update commits. @param {() => Promise<unknown>} action */
  async #settle(action) {
    const stored = this.#agent.log.length;
    await this.#try(() => this.#change(action()));
    const committed = this.#agent.log.slice(stored).some(({ type }) => type === "commit");
    if (committed) this.dispatchEvent(new Event("committed"));
    this.#refresh();
  }

  async #downloadPatch() {
    download(`tabloop-${this.#agent.id}.patch`, await this.#agent.patch());
  }

  /** @param {import("./commit-form.js").Choice} choice */
  async #commit(choice) {
    const [agent, { propose, message, branch, fix }] = [this.#agent, choice];
    const reviewed = this.#ownChange
      ? await this.#ownChange.then(() => this.#form.reviewId)
      : choice.reviewed;
    const stored = agent.log.length;
    const since = () => agent.log.slice(stored);
    const stop = new AbortController();
    const send = async () => {
      await (propose
        ? agent.openPullRequest(message, branch, { reviewed })
        : agent.commit(message, { reviewed }));
    };
    const wait = (/** @type {HTMLElement} */ waiting) => {
      this.#stopWaiting = stop;
      keepWaitingCommit(agent.id, { ...choice, reviewed });
      fill(this.#waiting, waiting);
    };
    const commit = async () => {
      try {
        await commitWhenOnline(send, wait, stop).finally(() => {
          this.#stopWaiting = undefined;
          takeWaitingCommit(agent.id);
        });
      } catch (error) {
        if (!since().some(({ type }) => type === "commit")) throw error;
        // Only the pull request failed. The form goes with the changes, so its bar offers to try again.
        await this.#session.attempt(() => Promise.reject(error));
      }
    };
    if (await this.#try(commit)) {
      if (since().some(({ type }) => type === "commit")) this.dispatchEvent(new Event("committed"));
      else if (!stop.signal.aborted)
        fill(this.#problem, note("info", "Nothing was committed: the branch has these changes already."));
    }
    this.#refresh();
    const opened = since().some(
      ({ type, data }) => type === "notice" && data.kind === "pull_request" && data.number,
    );
    if (fix && opened) this.#session.seeTo("checks");
  }

  /** @param {() => Promise<unknown>} action */
  async #try(action) {
    fill(this.#problem);
    try {
      await action();
      return true;
    } catch (error) {
      if (isConflict(error)) this.showConflicts();
      else this.#fail(error);
      return false;
    }
  }

  /**
   * @param {unknown} error
   * @param {() => void} [retry]
   */
  #fail(error, retry) {
    fill(this.#problem, errorNote(error), retry && button("Try again", retry));
  }
}

/** The first few paths, and how many more there are. @param {string[]} paths */
function some(paths) {
  return paths.slice(0, 8).join(", ") + (paths.length > 8 ? ` and ${paths.length - 8} more` : "");
}
