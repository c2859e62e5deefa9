import { AgentLoopGitHub } from "../api/agent.js";
import { loadGitHubFSConfig } from "../runtime/settings.js";
import { button, confirmAction, iconButton, note, openDialog } from "../ui/controls.js";
import { download, fill, h } from "../ui/dom.js";
import { placeAndBranch, repositoryKey } from "./labels.js";
import { StatusBar } from "./status-bar.js";
import { Transcript } from "./transcript.js";

/** @import { Run } from './open-runs.js' */
/** @import { PullRequestWatch } from './pull-request-watch.js' */
/** @import { Rewound } from './rewind.js' */
/** @import { Session } from './session.js' */
/** @import { Actions } from './status-bar.js' */

/** The run on screen: its title, its transcript, its pull request and its status. */
export class Conversation {
  #title = h("h2", { class: "truncate" });
  #place = h("span", { class: "muted small truncate", part: "place" });
  #elsewhere = h("p", { class: "muted small elsewhere" });
  #scripted = h("span", { class: "badge warning" }, "Scripted demo");
  #transcript = new Transcript();
  #pull = h("div");
  #status;
  #showing = new AbortController();
  #wasActive = true;
  /** @type {Session | undefined} */
  #session;

  #rewound;

  /** @param {Actions & {startOver: () => void, rewound: (fork: Rewound) => void}} actions */
  constructor(actions) {
    this.#rewound = actions.rewound;
    this.#status = new StatusBar(actions);
    const startOver = iconButton("plus", "New run", actions.startOver);
    startOver.part.add("new-run");
    const header = h(
      "div",
      { class: "row panel-header" },
      h("div", { class: "grow titles" }, this.#title, this.#place),
      this.#scripted,
      iconButton("download", "Export this run", () => this.#export()),
      startOver,
    );
    this.element = h(
      "div",
      { class: "conversation", hidden: true },
      header,
      this.#transcript.element,
      h("div", { class: "column" }, this.#elsewhere, this.#pull, this.#status.element),
    );
    // On a short screen the header scrolls away with the transcript.
    const short = matchMedia("(height < 620px)");
    const placeHeader = () => (short.matches ? this.#transcript.top : this.element).prepend(header);
    short.addEventListener("change", placeHeader);
    placeHeader();
  }

  /**
   * @param {Run | undefined} run
   * @param {HTMLElement} sending The messages that it has not stored yet.
   */
  show(run, sending) {
    const { session, pull } = run ?? {};
    this.#showing.abort();
    this.#showing = new AbortController();
    const { signal } = this.#showing;
    this.#session = session;
    this.element.hidden = !session;
    if (!session) return;
    this.#transcript.reset(session.agent.log, sending, {
      answer: (id, answer) => {
        session.answer(id, answer);
        this.#transcript.focus();
      },
      image: (sha) => session.agent.image(sha),
      undo: (commit) => this.#undo(session, commit),
      rewind:
        session.activity.start?.target?.purpose === "plan"
          ? undefined
          : (event) => this.#rewind(session, event),
      linkLines: (answer) => run?.review?.linkLines(answer),
    });
    signal.onabort = session.agent.watch((event) => this.#transcript.add(event));
    fill(this.#pull);
    pull?.addEventListener("change", () => this.#showPull(session, pull, signal), { once: true, signal });
    pull?.start(signal);
    this.#wasActive = true;
  }

  /**
   * Most runs have no pull request, so its bar is loaded on use.
   *
   * @param {Session} session
   * @param {PullRequestWatch} pull
   * @param {AbortSignal} signal
   */
  async #showPull(session, pull, signal) {
    const loaded = await import("./pull-request-bar.js").catch(() => undefined);
    if (signal.aborted) return;
    const missing = "The pull request's state did not load. Check the network, then reload.";
    fill(
      this.#pull,
      loaded ? new loaded.PullRequestBar(session, pull, signal).element : note("warning", missing),
    );
  }

  /** @param {number} changed How many files are staged. */
  update(changed) {
    const session = this.#session;
    if (!session) return;
    const [place, saved] = [session.agent.fs?.location, loadGitHubFSConfig()];
    const { home } = session;
    if (this.#title.textContent !== session.title) this.#title.textContent = session.title;
    this.#scripted.hidden = !session.isDemo;
    this.#place.textContent = place ? placeAndBranch(place) : "";
    const differs =
      saved &&
      (repositoryKey(saved) !== repositoryKey(home) || (saved.branch ?? home.branch) !== home.branch);
    this.#elsewhere.textContent =
      place && differs
        ? `This run stays in ${placeAndBranch(place)}. New runs go to ${placeAndBranch(saved)}.`
        : "";
    this.#status.show(session, changed);
    const active = session.driving || session.phase === "elsewhere";
    if (this.#wasActive && !active) this.#transcript.halt();
    this.#wasActive = active;
  }

  follow() {
    this.#transcript.follow();
  }

  #export() {
    const session = this.#session;
    if (!session) return;
    const save = (/** @type {'json' | 'markdown'} */ format, /** @type {string} */ extension) => {
      dialog.close();
      session.attempt(async () =>
        download(`tabloop-${session.agent.id}.${extension}`, await session.agent.export(format)),
      );
    };
    const choices = [
      button("Markdown", () => save("markdown", "md")),
      button("JSON", () => save("json", "json")),
    ];
    const text = h(
      "p",
      { class: "muted" },
      "Markdown is for reading. JSON also holds the images and the uncommitted changes, and can be imported in another browser. Neither holds a saved key.",
    );
    const dialog = openDialog(this.element, "Export this run", text, h("div", { class: "row" }, choices));
  }

  /**
   * @param {Session} session
   * @param {import('../api/events.js').RunEvent} event
   */
  async #rewind(session, event) {
    const loaded = await session.attempt(() => import("./rewind.js"));
    const fork = await loaded?.offerRewind(this.element, session, event);
    if (fork) this.#rewound(fork);
  }

  /**
   * @param {Session} session
   * @param {import('../api/events.js').CommitData} commit
   */
  async #undo(session, { sha, branch, repository }) {
    const { agent } = session;
    const text = `A new commit on ${branch} in ${repository} will revert ${sha.slice(0, 7)}. The history keeps both.`;
    const agreed = await confirmAction(this.element, { title: "Undo this commit?", text, action: "Revert" });
    if (agreed && agent instanceof AgentLoopGitHub) await session.attempt(() => agent.revert(sha));
  }
}
