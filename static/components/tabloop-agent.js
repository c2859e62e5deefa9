// <tabloop-agent tools="tools.py" goal="…">: the whole agent in one tag.

import "../runtime/bridge.js";
import { AgentLoopGitHub } from "../api/agent.js";
import { ChangesPanel, noChanges } from "../review/changes-panel.js";
import { acceptDrops, placeFiles } from "../review/drop.js";
import { Composer } from "../run/composer.js";
import { Conversation } from "../run/conversation.js";
import { editLimits } from "../run/limits.js";
import { Loading } from "../run/loading.js";
import { Panes } from "../run/panes.js";
import { Session } from "../run/session.js";
import { hasModel, Welcome } from "../run/welcome.js";
import { TabloopError } from "../runtime/errors.js";
import { settings } from "../runtime/settings.js";
import { Component } from "../ui/component.js";
import { errorNote } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";

/** @import { Dropped } from '../review/drop.js' */
/** @typedef {{session: Session, review?: ChangesPanel}} Run */

const STYLES = ["../run/layout.css", "../run/transcript.css", "../review/changes.css", "../review/diff.css"];

/** Fires "run-changed" when another run is shown, or when what is stored about the one shown has changed. */
export class TabloopAgent extends Component {
  /** @type {Run | undefined} */
  #run;
  /** @type {Map<string, Run>} Runs that this tab drives go on while another is shown. */
  #background = new Map();
  /** @type {string | undefined} */
  #opening;
  #announced = "";
  #frame = 0;
  #problem = h("div");
  #loading = new Loading();
  #welcome = new Welcome({
    playDemo: () => this.#start("Run the tests and fix the bug", "demo"),
    chooseRepository: () => this.openSettings("repository"),
  });
  #conversation = new Conversation({
    review: () => this.panes.select("Changes"),
    chooseModel: () => this.openSettings("model", () => this.#run?.session.drive()),
    raiseLimit: async () => (await editLimits(this.root)) && this.#run?.session.drive(),
    startOver: () => this.showRun(),
  });
  #composer;
  /** Sees a goal first, and takes it over by giving true. @type {(goal: string) => Promise<boolean>} */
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
    this.panes = new Panes(this, h("div", {}, this.#welcome.element, this.#conversation.element, footer));
    fill(this.root, this.panes.element);
    acceptDrops(this, (dropped) => this.addFiles(dropped));
    this.#show(undefined);
    if (typing) input.focus();
  }

  connectedCallback() {
    this.#composer.input.value ||= this.getAttribute("goal") ?? "";
    this.#loading.follow(this);
    this.listen(settings, "change", () => this.#settingsChanged());
    this.listen(window, "focus", () => this.#run?.session.look());
  }

  /** The run on screen. */
  get session() {
    return this.#run?.session;
  }

  /** @param {string} [id] A stored run, which is shown and never started. Left out, the screen for a new one. */
  async showRun(id) {
    this.panes.select("Conversation");
    if (id && id === this.session?.agent.id) return;
    this.#opening = id;
    try {
      const run = id
        ? (this.#background.get(id) ?? this.#adopt(await Session.open(id, this.#tools)))
        : undefined;
      if (this.#opening === id) this.#show(run);
      if (!id) this.#composer.input.focus();
    } catch (error) {
      fill(this.#problem, errorNote(error));
    }
  }

  /**
   * @param {'model' | 'repository' | 'mcp'} page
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

  #tools = async () => {
    const url = this.getAttribute("tools");
    if (!url) return "";
    const response = await fetch(url).catch(() => undefined);
    if (response?.ok) return response.text();
    throw new TabloopError(`The page's tools did not load from ${url}. Check the tag's tools attribute.`);
  };

  async #submit() {
    const { input } = this.#composer;
    if (!input.value.trim()) return input.focus();
    if (!hasModel() && this.#run) return this.openSettings("model", () => this.#submit());
    if (!hasModel() && !(await this.#welcome.saveKey())) return;
    const text = input.value.trim();
    if (!text) return;
    input.value = "";
    this.#conversation.follow();
    const taken = await (this.#run ? this.#run.session.drive(text) : this.#start(text));
    if (!taken) input.value = [text, input.value].filter(Boolean).join("\n");
  }

  /**
   * @param {string} goal
   * @param {string} [script]
   * @returns {Promise<boolean>} Whether the goal was stored.
   */
  async #start(goal, script) {
    if (!script && (await this.intercept(goal))) return true;
    // Without this, a browser may erase runs and uncommitted changes when it wants the space.
    navigator.storage?.persist?.().catch(() => {});
    const run = this.#adopt(Session.create(goal, this.#tools, script));
    this.#show(run, goal);
    this.#composer.input.focus({ preventScroll: true });
    if (await run.session.drive()) return true;
    if (this.#run === run) this.#show(undefined);
    if (run.session.problem) fill(this.#problem, errorNote(run.session.problem));
    return false;
  }

  /** @param {Dropped[]} dropped */
  async addFiles(dropped) {
    const files = dropped.length > 0 && (await placeFiles(this.root, dropped));
    if (!files) return;
    const goal = `Add ${files.length === 1 ? dropped[0].path : `${files.length} files`}`;
    if (!this.#run?.review && !(await this.#start(goal, "files"))) return;
    await this.#run?.session.attempt(async () => {
      await this.#run?.review?.write(files);
      this.panes.select("Changes");
    });
  }

  /** @param {Session} session */
  #adopt(session) {
    const redraw = () => {
      if (session.driving) this.#background.set(session.agent.id, run);
      else this.#background.delete(session.agent.id);
      this.#frame ||= requestAnimationFrame(() => this.#draw());
    };
    session.addEventListener("change", redraw);
    /** @type {Run} */
    const run = {
      session,
      review: session.agent instanceof AgentLoopGitHub ? new ChangesPanel(session, redraw) : undefined,
    };
    session.agent.watch(({ type }) => {
      if (type !== "commit") return;
      this.emit("run-committed");
      if (this.#run === run) this.panes.select("Conversation");
    });
    return run;
  }

  /**
   * @param {Run | undefined} run
   * @param {string} [goal]
   */
  #show(run, goal) {
    this.#run = run;
    this.#opening = undefined;
    this.#welcome.element.hidden = Boolean(run);
    this.#conversation.show(run?.session, goal);
    fill(this.#problem);
    fill(this.panes.changes, run?.review?.element ?? noChanges());
    this.#draw();
  }

  #draw() {
    this.#frame = 0;
    const { session, review } = this.#run ?? {};
    const changed = review?.changes.length ?? 0;
    this.#conversation.update(changed);
    this.panes.count = changed;
    this.#composer.mode = !session ? "goal" : session.driving ? "running" : "idle";
    const state = [
      session?.agent.id,
      session?.phase,
      !session?.activity.start,
      changed,
      this.#background.size,
    ].join();
    if (this.#announced && state !== this.#announced) this.emit("run-changed", { changed });
    this.#announced = state;
  }

  #settingsChanged() {
    this.#welcome.showSettings();
    this.#composer.showSettings();
    for (const { session } of this.#background.values()) session.applySettings();
  }
}

customElements.define("tabloop-agent", TabloopAgent);
