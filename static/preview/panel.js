// The Preview tab: chooses a page, follows the run's files, and shows what went wrong.

import { call, progress } from "../runtime/bridge.js";
import { TabloopError } from "../runtime/errors.js";
import { randomId } from "../runtime/ids.js";
import { settings } from "../runtime/settings.js";
import { Component } from "../ui/component.js";
import { button, errorNote, iconButton, note } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { PreviewNotes } from "./notes.js";
import { Viewer } from "./viewer.js";

/** @import { TabloopAgent } from "../components/tabloop-agent.js" */

/** In pixels. The first takes the room that there is. */
const WIDTHS = { Fit: 0, Phone: 390, Desktop: 1280 };
const EVENTS_THAT_CHANGE_FILES = ["tool_result", "notice", "commit", "run_start", "run_end"];
/** Between two looks at the files, so that a fast run is not slowed. */
const REST_MILLISECONDS = 300;

export class PreviewPanel extends Component {
  #view = randomId();
  #viewer = new Viewer({
    page: (address) => call("preview.page", { view: this.#view, ...address }),
    file: (address) => call("preview.file", { view: this.#view, ...address }),
  });
  #back = iconButton("back", "Back", () => this.#viewer.back());
  #reload = iconButton("loop", "Reload", () => this.#update("reload"));
  #page = h("select", { class: "grow", ariaLabel: "Page", onchange: () => this.#choose() });
  #width = h(
    "select",
    { ariaLabel: "Width", onchange: () => this.#resize() },
    Object.entries(WIDTHS).map(([name, pixels]) => h("option", { value: pixels }, name)),
  );
  #stage = h("div", { class: "stage" }, this.#viewer.element);
  #instead = h("div", { class: "instead" });
  #notes = new PreviewNotes((host, is_allowed) => this.#decide("preview.set_host", { host, is_allowed }));

  /** @type {string[] | undefined} */
  #pages;
  #repository = "";
  /** The page that was picked for the user. Until they go elsewhere, a likelier one takes its place. */
  #picked = "";
  /** @type {unknown} */
  #problem;
  /** @type {unknown} */
  #drawn = null;
  /** What is to be done once the tab is on show and the last look has ended. @type {Set<string>} */
  #due = new Set(["refresh"]);
  #isLooking = false;
  #redraw = 0;
  /** @type {{session?: object, stop?: () => void}} */
  #watched = {};
  #agent;

  /** @param {TabloopAgent} agent */
  constructor(agent) {
    super(import.meta.resolve("./panel.css"));
    this.#agent = agent;
    const bar = h("div", { class: "row bar" }, this.#back, this.#reload, this.#page, this.#width);
    fill(this.root, bar, h("div", { class: "room" }, this.#stage, this.#instead), this.#notes.element);
    this.#viewer.addEventListener("change", () => {
      this.#redraw ||= setTimeout(() => this.#draw());
    });
    new ResizeObserver(() => {
      this.#resize();
      this.#catchUp();
    }).observe(this.#stage);
    this.#draw();
  }

  connectedCallback() {
    this.listen(this.#agent, "run-changed", () => this.#update("look"));
    for (const type of ["run-committed", "file-saved"])
      this.listen(this.#agent, type, () => this.#update("refresh"));
    this.listen(settings, "change", () => this.#update("look"));
    this.listen(progress, "restart", () => this.#update("look"));
    // Not the window's "focus", which also fires whenever the user leaves the previewed page's frame.
    this.listen(document, "visibilitychange", () => document.hidden || this.#update("refresh"));
  }

  /** @param {"look" | "refresh" | "reload"} task The last two also ask the forge for what others have pushed. */
  #update(task) {
    this.#due.add(task);
    this.#catchUp();
  }

  async #catchUp() {
    if (this.#isLooking || this.#due.size === 0 || this.#stage.clientWidth === 0) return;
    const due = this.#due;
    [this.#due, this.#isLooking] = [new Set(), true];
    try {
      await this.#look(due.has("reload"), due.has("reload") || due.has("refresh"));
      this.#problem = undefined;
    } catch (error) {
      this.#problem = error;
      this.#viewer.clear();
    }
    this.#draw();
    await new Promise((resolve) => setTimeout(resolve, REST_MILLISECONDS));
    this.#isLooking = false;
    this.#catchUp();
  }

  /**
   * @param {boolean} reloads Even if no file of the page has changed.
   * @param {boolean} refresh
   */
  async #look(reloads, refresh) {
    const viewer = this.#viewer;
    const { session, place } = this.#agent;
    this.#watch(session);
    const run = session?.activity.start ? session.agent.id : null;
    const found = await call("preview.look", { view: this.#view, run, place: run ? {} : place, refresh });
    const { repository, pages, hosts } = found;
    const isGone = this.#pages?.includes(viewer.address?.path ?? "") && !pages.includes(viewer.address?.path);
    if (repository !== this.#repository || isGone) viewer.clear();
    const isOutdated = found.is_stale || `${hosts}` !== `${viewer.hosts}`;
    [this.#repository, this.#pages, viewer.hosts] = [repository, pages, hosts];

    const isUntouched = viewer.address?.path === this.#picked && !viewer.canGoBack;
    if (pages.length > 0 && (!viewer.address || (isUntouched && pages[0] !== this.#picked))) {
      if (viewer.address) viewer.clear();
      this.#picked = pages[0];
      viewer.go({ path: pages[0] });
    } else if (reloads || isOutdated || (viewer.failure && this.#needsPackages)) viewer.reload();
  }

  /** @param {TabloopAgent["session"]} session */
  #watch(session) {
    if (session === this.#watched.session) return;
    this.#watched.stop?.();
    const stop = session?.agent.watch(({ type }) => {
      if (EVENTS_THAT_CHANGE_FILES.includes(type)) this.#update("look");
    });
    this.#watched = { session, stop };
  }

  get #needsPackages() {
    const { failure } = this.#viewer;
    return failure instanceof TabloopError && failure.kind === "needs_packages";
  }

  #choose() {
    this.#picked = "";
    this.#viewer.go({ path: this.#page.value });
  }

  /**
   * Stores a choice of the user's for the repository on show.
   * @param {string} operation
   * @param {object} [params]
   */
  async #decide(operation, params) {
    try {
      await call(operation, { repository: this.#repository, ...params });
      this.#update("look");
    } catch (error) {
      this.#problem = error;
      this.#draw();
    }
  }

  /** The run on screen may be asking the same. */
  async #allowPackages() {
    const { session } = this.#agent;
    await this.#decide("preview.allow_packages");
    const asked = session?.agent.log.findLast((event) => event.type === "approval")?.data;
    if (session?.phase === "waiting" && asked?.name === "install_packages")
      session.answer(asked.id, { allowed: true });
  }

  /** A page that is wider than the tab is laid out at its own width, and scaled down. */
  #resize() {
    const { clientWidth: room, clientHeight } = this.#stage;
    if (room === 0) return;
    const width = Number(this.#width.value) || room;
    const scale = Math.min(1, room / width);
    Object.assign(this.#viewer.element.style, {
      width: `${width}px`,
      height: `${clientHeight / scale}px`,
      left: `${(room - width * scale) / 2}px`,
      scale: `${scale}`,
    });
  }

  #draw() {
    this.#redraw = 0;
    const viewer = this.#viewer;
    const path = viewer.address?.path;
    const listed = [...new Set([...(this.#pages ?? []), ...(path ? [path] : [])])].sort();
    if (`${listed}` !== `${[...this.#page.options].map((option) => option.value)}`) {
      fill(
        this.#page,
        listed.map((each) => h("option", { value: each }, each)),
      );
    }
    if (this.#page.value !== path) this.#page.value = path ?? "";
    this.#page.disabled = listed.length === 0;
    if (!viewer.canGoBack && this.root.activeElement === this.#back) this.#reload.focus();
    this.#back.disabled = !viewer.canGoBack;
    fill(this.#reload, icon(viewer.isLoading ? "spinner" : "loop"));
    this.#stage.ariaBusy = String(viewer.isLoading);
    this.#notes.draw(viewer);

    const isBlank = viewer.isLoading ? !viewer.element.firstChild : !this.#pages;
    const state = this.#problem ?? (isBlank ? "loading" : (viewer.failure ?? (path ? undefined : "nothing")));
    if (state !== this.#drawn) fill(this.#instead, state ? this.#explain(state) : undefined);
    this.#drawn = state;
  }

  /** What stands in the place of a page. @param {unknown} state */
  #explain(state) {
    if (state === "loading") return h("p", { class: "empty", role: "status" }, "Loading the preview…");
    if (state === "nothing") {
      const text = h("p", {}, "An HTML or Markdown file shows here, with its uncommitted changes.");
      return h("div", { class: "empty" }, icon("file"), h("strong", {}, "Nothing to preview"), text);
    }
    if (this.#problem || !this.#needsPackages) return errorNote(state);
    const allow = button("Allow for this repository", () => this.#allowPackages(), {
      class: "primary",
    });
    const question =
      "May packages be downloaded for this repository, from PyPI and npm? They run only in the sandbox.";
    const need = /** @type {Error} */ (state).message;
    return note("info", h("div", { class: "stack" }, h("p", {}, `${need} ${question}`), h("div", {}, allow)));
  }
}

customElements.define("preview-panel", PreviewPanel);
