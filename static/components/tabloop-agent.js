// <tabloop-agent tools="tools.py" goal="…">: the whole agent in one tag.

import { acceptDrops, placeFiles } from "../review/drop.js";
import { Composer } from "../run/composer.js";
import { editLimits } from "../run/limits.js";
import { Loading } from "../run/loading.js";
import { noChanges, Panes } from "../run/panes.js";
import { setUnfinishedRun, unfinishedRun } from "../run/preferences.js";
import { hasModel, Welcome } from "../run/welcome.js";
import { ready } from "../runtime/bridge.js";
import { TabloopError } from "../runtime/errors.js";
import { randomId } from "../runtime/ids.js";
import { loadGitHubFSConfig, settings } from "../runtime/settings.js";
import { Component } from "../ui/component.js";
import { errorNote } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";

/** @import { Dropped } from '../review/drop.js' */
/** @import { Conversation } from "../run/conversation.js" */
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
    playDemo: () => this.#start("Run the tests and fix the bug", { demo: true }),
    chooseRepository: () => this.openSettings("repository"),
  });
  #composer;
  /**
   * Sees a goal first. It takes it over by giving true, and puts it back in the field by giving "cancelled".
   *
   * @type {(goal: string) => Promise<boolean | "cancelled">}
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
      addFiles: (files) => this.addFiles(files.map((file) => ({ path: file.name, file }))),
    });
    const footer = h(
      "div",
      { class: "column footer" },
      this.#loading.element,
      this.#problem,
      this.#composer.element,
    );
    this.panes = new Panes(this, h("div", {}, this.#welcome.element, this.#placeholder, footer));
    fill(this.root, this.panes.element);
    acceptDrops(this, (dropped) => this.addFiles(dropped));
    this.#show(undefined);
    if (typing) input.focus();
    ready.then(() => this.#loadRuns()).catch(() => {});
  }

  connectedCallback() {
    this.#composer.input.value ||= this.getAttribute("goal") ?? "";
    this.#loading.follow(this);
    this.listen(settings, "change", () => this.#settingsChanged());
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
      review: () => this.panes.select("Changes"),
      chooseModel: () => this.openSettings("model", () => this.session?.drive()),
      givePrice: () => this.openSettings("price", () => this.session?.drive()),
      openSettings: (page) => this.openSettings(page),
      raiseLimit: async () => (await editLimits(this.root)) && this.session?.drive(),
      startOver: () => this.showRun(),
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
    });
    return this.#runs;
  }

  /**
   * @param {'model' | 'price' | 'repository' | 'mcp'} page
   * @param {() => void} [onModelSaved]
   */
  async openSettings(page, onModelSaved) {
    const { SettingsDialog } = await import("./settings-dialog.js");
    const dialog = this.root.appendChild(new SettingsDialog());
    dialog.addEventListener("model-saved", () => {
      if (!onModelSaved) return;
      dialog.remove();
      this.#composer.input.focus();
      onModelSaved();
    });
    dialog.addEventListener("close", () => dialog.remove());
    dialog.open(page);
  }

  async #submit() {
    const { input } = this.#composer;
    if (!input.value.trim()) return input.focus();
    if (!hasModel() && this.#wanted) return this.openSettings("model", () => this.#submit());
    if (!hasModel() && !(await this.#welcome.saveKey())) return;
    if (!input.value.trim()) return;
    const sent = this.#composer.take(this.#wanted?.id ?? randomId());
    this.#conversation?.follow();
    const stored = await (this.#wanted ? this.#send(sent.text) : this.#start(sent.text, { id: sent.run }));
    this.#composer.settle(sent, stored);
  }

  /**
   * Sends to the run that is wanted now, even if the user has moved on by the time that it is open.
   *
   * @param {string} message
   * @returns {Promise<boolean>} Whether it was stored.
   */
  async #send(message) {
    const run = await this.#wantedRun();
    return run ? run.session.drive(message) : false;
  }

  /**
   * @param {string} goal
   * @param {{id?: string, demo?: boolean}} options
   * @returns {Promise<boolean>} Whether the goal was stored.
   */
  async #start(goal, { id = randomId(), demo }) {
    const taken = !demo && (await this.intercept(goal));
    if (taken) return taken === true;
    const run = await this.#create(id, goal, demo);
    if (!run) return false;
    this.#composer.input.focus({ preventScroll: true });
    if (await run.session.drive()) return true;
    this.#abandon(run);
    return false;
  }

  /**
   * @param {string} id
   * @param {string} goal
   * @param {boolean} [demo]
   */
  #create(id, goal, demo) {
    // Without this, a browser may erase runs and uncommitted changes when it wants the space.
    navigator.storage?.persist?.().catch(() => {});
    return this.#open({ id, isNew: true }, (runs) => runs.create(id, goal, demo));
  }

  /** Leaves a new run that was never stored, and says why it was not. @param {Run} run */
  #abandon(run) {
    if (this.#run === run) this.#show(undefined);
    if (run.session.problem) fill(this.#problem, errorNote(run.session.problem));
  }

  /** @param {Dropped[]} dropped */
  async addFiles(dropped) {
    const files = dropped.length > 0 && (await placeFiles(this.root, dropped));
    if (!files) return;
    const goal = `Add ${dropped.length === 1 ? dropped[0].path : `${dropped.length} files`}`;
    const shown = await this.#wantedRun();
    const run = shown?.review ? shown : await this.#create(randomId(), goal);
    if (!run) return;
    await run.session.attempt(async () => run.review?.add(files));
    if (run !== shown && !run.session.activity.start) this.#abandon(run);
    else if (run === this.#run) this.panes.select(run.session.problem ? "Conversation" : "Changes");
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
    const changed = review?.changes.length ?? 0;
    this.#conversation?.update(changed);
    this.#composer.open(this.#wanted?.id, !this.#wanted?.isNew || Boolean(session?.activity.start));
    this.panes.count = changed;
    this.panes.phase = session?.phase;
    if (!session) this.#composer.mode = this.#opening ? "idle" : "goal";
    else if (session.phase === "waiting") this.#composer.mode = "waiting";
    else this.#composer.mode = session.driving ? "running" : "idle";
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
