// <tabloop-agent tools="tools.py" goal="…">: the whole agent in one tag.

import { addPreviewTab } from "../preview/tab.js";
import { acceptDrops, placeFiles } from "../review/drop.js";
import { Composer } from "../run/composer.js";
import { loadMode, NEW_RUN, saveMode } from "../run/drafts.js";
import { editLimits } from "../run/limits.js";
import { Loading } from "../run/loading.js";
import { noChanges, Panes } from "../run/panes.js";
import { setUnfinishedRun, unfinishedRun } from "../run/preferences.js";
import { hasModel, Welcome } from "../run/welcome.js";
import { ready, started } from "../runtime/bridge.js";
import { TabloopError } from "../runtime/errors.js";
import { randomId } from "../runtime/ids.js";
import { loadGitHubFSConfig, settings } from "../runtime/settings.js";
import { Component } from "../ui/component.js";
import { errorNote, note } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";

/** @import { Mode } from '../api/events.js' */
/** @import { Dropped } from '../review/drop.js' */
/** @import { Conversation } from "../run/conversation.js" */
/** @import { Sent } from "../run/composer.js" */
/** @import { Rewound } from "../run/rewind.js" */
/** @import { Beginning } from "../run/session.js" */
/** @import { OpenRuns, Run } from "../run/open-runs.js" */

const STYLES = ["../run/layout.css", "../run/transcript.css", "../review/changes.css", "../review/diff.css"];

/**
 * Fires "run-changed" when another run is shown, or when the state or the place of the one shown has changed,
 * "run-committed", and "run-news" ({id, issue}) when something has become of a run, on screen or not.
 */
export class TabloopAgent extends Component {
  /** @type {Run | undefined} */
  #run;
  /** @type {OpenRuns | undefined} */
  #runs;
  /** @type {Conversation | undefined} */
  #conversation;
  /** @type {Promise<Run> | undefined} */
  #opening;
  /** @type {{id: string, isNew: boolean} | undefined} The run that is on screen, or being opened. */
  #wanted;
  #placeholder = h("div", { class: "column opening" }, h("p", { class: "empty" }, "Opening the run…"));
  #announced = "";
  /** @type {string | undefined} */
  #rememberedId;
  #redraw = 0;
  #problem = h("div");
  #loading = new Loading();
  #welcome = new Welcome({
    playDemo: () => this.#start("Run the tests and fix the bug", randomId(), { demo: true }),
    chooseRepository: () => this.openSettings("repository"),
  });
  #composer;
  /** @type {Promise<void> | undefined} */
  #suggesting;
  /**
   * Sees first a goal, or a follow-up to a run at rest. It takes it over by giving true, and puts it back in
   * the field by giving "cancelled" or by throwing.
   *
   * @type {(text: string, more: {attachments: File[], followsUp: boolean, mode: Mode}) => Promise<boolean | "cancelled">}
   */
  intercept = async () => false;

  constructor() {
    super(...STYLES.map((sheet) => import.meta.resolve(sheet)));
    // A page can put a textarea inside the tag, to take typing before this script has loaded.
    const input = this.querySelector("textarea") ?? h("textarea");
    const typing = input.matches(":focus");
    this.#composer = new Composer(input, {
      submit: () => this.#submit(),
      chooseModel: () => this.openSettings("model"),
      editLimits: () => editLimits(this.root),
      stage: (files) => this.addFiles(files.map((file) => ({ path: file.name, file }))),
      chooseMode: (mode) => this.#chooseMode(mode),
    });
    const footer = h(
      "div",
      { class: "column footer" },
      this.#loading.element,
      this.#problem,
      this.#composer.element,
    );
    const main = h("div", {}, this.#welcome.element, this.#placeholder, footer);
    this.panes = new Panes(this, main);
    addPreviewTab(this);
    fill(this.root, this.panes.element);
    for (const type of ["input", "keydown"]) input.addEventListener(type, (event) => this.#suggest(event));
    acceptDrops(main, (dropped) => {
      const hasFolder = dropped.some(({ path }) => path.includes("/"));
      if (hasFolder) this.addFiles(dropped);
      else this.#composer.attach(dropped.map(({ file }) => file));
    });
    acceptDrops(this, (dropped) => this.addFiles(dropped));
    this.#show(undefined);
    if (typing) input.focus();
    started.then(() => this.#loadRuns()).catch(() => {});
    ready.catch(() => started.then(() => fill(this.#problem)));
  }

  connectedCallback() {
    this.#composer.input.value ||= this.getAttribute("goal") ?? "";
    this.#loading.follow(this);
    this.listen(settings, "change", () => this.#settingsChanged());
    this.listen(window, "storage", () => this.#followModes());
    this.listen(window, "focus", () => this.#run?.session.look());
    if (this.#run || this.hasAttribute("data-listed")) return;
    this.#rememberedId = unfinishedRun();
    if (this.#rememberedId) this.showRun(this.#rememberedId);
  }

  /** The run on screen. */
  get session() {
    return this.#run?.session;
  }

  /** The repository and branch that the run on screen works on, or else those of a new run. */
  get place() {
    return this.session?.agent.fs?.location ?? loadGitHubFSConfig() ?? { forge: "workspace" };
  }

  /** @param {string} [id] A stored run, which is shown and never started. Left out, the screen for a new one. */
  async showRun(id) {
    this.panes.select("Conversation");
    if (id && id === this.session?.agent.id) return;
    if (id) return void (await this.#open({ id, isNew: false }, (runs) => runs.open(id)));
    this.#show(undefined);
    this.panes.rest();
    this.#composer.input.focus();
  }

  /** A stored run, to drive whether or not it is on screen. @param {string} id */
  async openSession(id) {
    if (id !== this.session?.agent.id) return (await (await this.#loadRuns()).open(id)).session;
    const { session } = this;
    await session.look();
    return session;
  }

  /** The runs that this tab drives, on screen or not. */
  get driven() {
    return this.#runs?.driven ?? [];
  }

  /** @param {string} id */
  runDeleted(id) {
    this.#runs?.forget(id);
    if (id === this.session?.agent.id) this.showRun();
    this.emit("run-news", { id });
  }

  /** Does `action` now or, if no model is saved, once the user has saved one. @param {() => void} action */
  withModel(action) {
    if (hasModel()) action();
    else this.openSettings("model", action);
  }

  /**
   * Shows a run once it is there, unless the user has moved on. Undefined if it could not be opened.
   *
   * @param {{id: string, isNew: boolean}} wanted
   * @param {(runs: OpenRuns) => Run | Promise<Run>} get
   */
  async #open(wanted, get) {
    const opening = this.#loadRuns().then(get);
    this.#wanted = wanted;
    this.#show(undefined, opening);
    try {
      const run = await opening;
      if (this.#opening === opening) this.#show(run);
      return run;
    } catch (error) {
      if (this.#opening === opening) this.#show(undefined);
      fill(this.#problem, errorNote(error));
    }
  }

  /** The first screen needs none of the scripts that show a run, so they leave the network to Python. */
  async #loadRuns() {
    if (this.#runs) return this.#runs;
    const [{ Conversation }, { OpenRuns }] = await Promise.all([
      import("../run/conversation.js"),
      import("../run/open-runs.js"),
    ]).catch(() => {
      throw new TabloopError("Part of the page did not load. Check the network, then reload.");
    });
    this.#conversation ??= new Conversation({
      review: () => this.panes.goToChanges(),
      chooseModel: () => this.openSettings("model", () => this.session?.drive()),
      givePrice: () => this.openSettings("price", () => this.session?.drive()),
      openSettings: (page, place) => this.openSettings(page, undefined, place),
      raiseLimit: async () => (await editLimits(this.root)) && this.session?.drive(),
      startOver: () => this.showRun(),
      rewound: (fork) => this.#showFork(fork),
    });
    if (!this.#conversation.element.parentNode) this.#placeholder.after(this.#conversation.element);
    this.#runs ??= new OpenRuns(() => this.getAttribute("tools"), {
      changed: () => {
        // A timer and not a frame, because a hidden tab must still say in its title that it needs an answer.
        this.#redraw ||= setTimeout(() => this.#draw());
      },
      stored: (id) => this.#composer.arrived(id),
      committed: () => this.emit("run-committed"),
      news: ({ agent, activity }) =>
        this.emit("run-news", { id: agent.id, issue: activity.start?.target?.issue }),
      reveal: (run, pane) => run === this.#run && this.panes.select(pane),
      withModel: (action) => this.withModel(action),
    });
    return this.#runs;
  }

  /**
   * @param {'model' | 'price' | 'repository' | 'mcp'} page
   * @param {() => void} [onModelSaved]
   * @param {import('../runtime/settings.js').RepositoryConfig} [place] The repository to show, if not the saved one.
   */
  async openSettings(page, onModelSaved, place) {
    const loaded = await import("./settings-dialog.js").catch(() => undefined);
    if (!loaded)
      return void fill(this.#problem, errorNote("Settings did not load. Check the network, then reload."));
    const dialog = this.root.appendChild(new loaded.SettingsDialog());
    dialog.addEventListener("model-saved", () => {
      if (!onModelSaved) return;
      dialog.remove();
      this.#composer.input.focus();
      onModelSaved();
    });
    dialog.addEventListener("close", () => dialog.remove());
    dialog.open(page, place);
  }

  /** Loads what the field suggests, at the first sign or key that calls for it. @param {Event} event */
  #suggest(event) {
    const { input } = this.#composer;
    if (!(/[@#/]/.test(input.value) || (event instanceof KeyboardEvent && event.key === "ArrowUp"))) return;
    this.#suggesting ??= import("../run/suggestions.js").then(
      ({ suggestIn }) => suggestIn(input, this, event),
      () => {}, // Typing works without them.
    );
  }

  /** The mode of the run on screen, or of the next one. */
  get #mode() {
    return (
      this.session?.agent.mode ??
      loadMode(this.#wanted?.isNew === false ? this.#wanted.id : NEW_RUN) ??
      "edit"
    );
  }

  /** Another tab may have pressed Plan, or have stored that choice in the run. */
  #followModes() {
    const shown = this.session;
    const before = shown?.agent.mode;
    for (const session of new Set([shown, ...this.driven])) session?.followMode();
    if (shown?.agent.mode !== before) shown?.look();
  }

  /** @param {Mode} mode */
  async #chooseMode(mode) {
    const run = await this.#wantedRun();
    if (run) run.session.chooseMode(mode);
    else saveMode(NEW_RUN, mode);
    this.#draw();
  }

  async #submit() {
    const composer = this.#composer;
    if (!composer.text) return composer.input.focus();
    if (composer.text === "/plan" && !this.session?.activity.start?.target?.issue) {
      composer.clear();
      return this.#chooseMode("plan");
    }
    if (!hasModel() && this.#wanted) return this.openSettings("model", () => this.#submit());
    if (!hasModel() && !(await this.#welcome.saveKey())) return;
    if (!composer.text) return;
    const sent = composer.take(this.#wanted?.id ?? randomId());
    fill(this.#problem);
    this.#conversation?.follow();
    composer.settle(sent, await (this.#wanted ? this.#send(sent) : this.#begin(sent)));
  }

  /**
   * Sends to the run that is wanted now, even if the user has moved on by the time that it is open.
   *
   * @param {Sent} sent
   * @returns {Promise<boolean>} Whether it was stored, or taken over.
   */
  async #send(sent) {
    const { session } = (await this.#wantedRun()) ?? {};
    if (!session) return false;
    const atRest = !session.driving && session.phase !== "waiting";
    return (atRest ? await this.#intercepted(sent, true) : undefined) ?? session.drive(sent.text, sent.files);
  }

  /** @param {Sent} sent */
  async #begin(sent) {
    return (
      (await this.#intercepted(sent, false)) ?? this.#start(sent.text, sent.run, { attachments: sent.files })
    );
  }

  /**
   * @param {Sent} sent
   * @param {boolean} followsUp
   * @returns {Promise<boolean | undefined>} Whether `intercept` has dealt with it. Undefined if it passes.
   */
  async #intercepted({ text, files }, followsUp) {
    try {
      const taken = await this.intercept(text, { attachments: files, followsUp, mode: this.#mode });
      if (taken === true && !followsUp) {
        saveMode(NEW_RUN, undefined);
        this.#draw();
      }
      return taken ? taken === true : undefined;
    } catch (error) {
      fill(this.#problem, errorNote(error));
      return false;
    }
  }

  /**
   * @param {string} goal
   * @param {string} id
   * @param {Beginning} beginning
   * @returns {Promise<boolean>} Whether the goal was stored.
   */
  async #start(goal, id, beginning) {
    const run = await this.#create(id, goal, beginning);
    if (!run) return false;
    this.#composer.input.focus({ preventScroll: true });
    if (await run.session.drive()) return true;
    this.#abandon(run);
    return false;
  }

  /**
   * @param {string} id
   * @param {string} goal
   * @param {Beginning} [beginning]
   */
  #create(id, goal, beginning) {
    // Without this, a browser may erase runs and uncommitted changes when it wants the space.
    navigator.storage?.persist?.().catch(() => {});
    return this.#open({ id, isNew: true }, (runs) => runs.create(id, goal, beginning));
  }

  /** @param {Rewound} fork */
  async #showFork({ id, ...message }) {
    if (this.#mode === "plan") saveMode(id, "plan");
    const shown = this.showRun(id);
    this.#composer.offer(message);
    await shown;
    this.emit("run-news", { id });
  }

  /** Leaves a new run that was never stored, and says why it was not. @param {Run} run */
  #abandon(run) {
    if (this.#run === run) this.#show(undefined);
    if (run.session.problem) fill(this.#problem, errorNote(run.session.problem));
  }

  /**
   * @param {Dropped[]} dropped
   * @returns {Promise<boolean>} Whether they were staged.
   */
  async addFiles(dropped) {
    const files = dropped.length > 0 && (await placeFiles(this.root, dropped));
    if (!files) return false;
    const goal = `Add ${dropped.length === 1 ? dropped[0].path : `${dropped.length} files`}`;
    const shown = await this.#wantedRun();
    const run = shown?.review ? shown : await this.#create(randomId(), goal);
    if (!run) return false;
    await run.session.attempt(async () => run.review?.add(files));
    if (run !== shown && !run.session.activity.start) this.#abandon(run);
    else if (run === this.#run) this.panes.select(run.session.problem ? "Conversation" : "Changes");
    return !run.session.problem;
  }

  /** The run on screen, or the one being opened once it is. */
  async #wantedRun() {
    return this.#run ?? (await this.#opening?.catch(() => undefined));
  }

  /**
   * @param {Run | undefined} run
   * @param {Promise<Run>} [opening] The run that will be shown instead, once it is read.
   */
  #show(run, opening) {
    [this.#run, this.#opening] = [run, opening];
    if (!run && !opening) this.#wanted = undefined;
    this.#welcome.element.hidden = Boolean(run ?? opening);
    this.#placeholder.hidden = !opening;
    this.#placeholder.prepend(this.#composer.sending);
    this.#conversation?.show(run, this.#composer.sending);
    fill(this.#problem);
    fill(this.panes.changes, run?.review?.element ?? (!opening && noChanges()));
    this.#draw();
  }

  #draw() {
    this.#redraw = 0;
    const { session, review } = this.#run ?? {};
    if (session?.isDeleted) return this.#leaveDeleted(session.agent.id);
    const changed = review?.changes.length ?? 0;
    this.#conversation?.update(changed);
    this.#composer.open(this.#wanted?.id, !this.#wanted?.isNew || Boolean(session?.activity.start));
    this.panes.count = changed;
    this.panes.phase = session?.phase;
    this.#composer.mode = session?.activity.start?.target?.issue ? undefined : this.#mode;
    if (!session) this.#composer.purpose = this.#opening ? "idle" : "goal";
    else if (session.phase === "waiting")
      this.#composer.purpose = session.activity.asksUser ? "asked" : "waiting";
    else this.#composer.purpose = session.driving ? "running" : session.activity.hasPlan ? "planned" : "idle";
    if (this.#opening) return;
    if (!this.hasAttribute("data-listed")) this.#rememberUnfinished();
    const phases = [session, ...this.driven].map((each) => [
      each?.agent.id,
      each?.phase,
      !each?.activity.start,
    ]);
    const state = [phases, changed, JSON.stringify(session?.agent.fs?.location)].join();
    if (this.#announced && state !== this.#announced) this.emit("run-changed", { changed });
    this.#announced = state;
  }

  /** Leaves a run that another tab has deleted, and takes along what was typed for it. @param {string} id */
  #leaveDeleted(id) {
    const typed = { text: this.#composer.input.value, files: this.#composer.attachments.files };
    this.runDeleted(id);
    this.#composer.offer(typed);
    fill(
      this.#problem,
      Object.assign(note("info", "That run was deleted in another tab."), { role: "status" }),
    );
  }

  /** A page without a list of past runs has no other way back to a question or to uncommitted changes. */
  #rememberUnfinished() {
    const { session, review } = this.#run ?? {};
    const mayHaveChanges = review && (!review.upToDate || review.changes.length > 0);
    const workIsLeft = session?.activity.start && (session.phase !== "done" || mayHaveChanges);
    const id = workIsLeft ? session.agent.id : undefined;
    // Only on a change, or two tabs of one page would keep overwriting each other.
    if (id !== this.#rememberedId) setUnfinishedRun(id);
    this.#rememberedId = id;
  }

  #settingsChanged() {
    this.#welcome.showSettings();
    this.#composer.showSettings();
    for (const session of this.driven) session.applySettings();
    if (this.#run) this.#draw();
  }
}

customElements.define("tabloop-agent", TabloopAgent);
