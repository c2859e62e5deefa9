// The quick switcher: one field over the recent repositories, the branches and the tokens' other repositories.

import { placeName } from "../run/labels.js";
import { call } from "../runtime/bridge.js";
import { messageOf } from "../runtime/errors.js";
import { sameRepository } from "../runtime/repository-names.js";
import {
  forgetRepository,
  loadGitHubFSConfig,
  REPOSITORY,
  recentRepositories,
  settings,
  switchTo,
  WORKSPACE,
  writeSetting,
} from "../runtime/settings.js";
import { exactInput, serverName } from "../setup/fields.js";
import { Outcome } from "../setup/outcome.js";
import { Component } from "../ui/component.js";
import { button, errorNote, iconButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/** @import { TabloopAgent } from '../components/tabloop-agent.js' */
/** @import { RepositoryConfig } from '../runtime/settings.js' */

/**
 * @typedef {object} Choice
 * @property {import('../ui/icons.js').IconName} mark
 * @property {string} name
 * @property {string} [detail]
 * @property {boolean} [isCurrent]
 * @property {() => unknown} choose
 * @property {() => void} [forget]
 */

const ROWS = { unfiltered: 8, filtered: 50 };
const NAMES_A_REPOSITORY = /^\S+\/\S+$/;

/** Opens the switcher, or closes it if it is open. @param {TabloopAgent} agent */
export function openSwitcher(agent) {
  // One that has just closed stays in the page until its "close" event, a frame later.
  const last = [...document.querySelectorAll("place-switcher")].at(-1);
  if (last instanceof PlaceSwitcher && last.isOpen) last.close();
  else document.body.append(new PlaceSwitcher(agent));
}

class PlaceSwitcher extends Component {
  #agent;
  /** The repository whose branches are listed: that of the run on screen, or else the current one. */
  #here;
  /** @type {string[]} */
  #branches = [];
  /** @type {RepositoryConfig[]} */
  #others = [];
  /** @type {string[]} Why a list is missing. */
  #problems = [];
  /** The operations whose lists have not all arrived. @type {Set<string>} */
  #loading = new Set();
  /** Enter was pressed, and waits for a list that may hold what was typed. */
  #entered = false;
  #closed = new AbortController();
  /** Ends the opening of a repository, when the user has gone on to something else. */
  #finding = new AbortController();
  #input = exactInput({
    class: "grow",
    ariaLabel: "Repository, branch or address",
    placeholder: "Repository, branch or address",
    enterKeyHint: "go",
    autofocus: true,
    oninput: () => {
      this.#entered = false;
      this.#finding.abort();
      this.#outcome.show(null);
      this.#draw();
    },
  });
  #outcome = new Outcome();
  #lists = h("div");
  #results = h("div", { class: "results" }, this.#outcome.element, this.#lists);
  #dialog = h("dialog", {
    ariaLabel: "Switch repository or branch",
    onclose: () => this.remove(),
    onkeydown: this.#onKey.bind(this),
    // The dialog has no padding, so only a click on its backdrop has it as the target.
    onclick: (/** @type {Event} */ event) => event.target === this.#dialog && this.close(),
  });

  /** @param {TabloopAgent} agent */
  constructor(agent) {
    super(import.meta.resolve("./switcher.css"));
    this.#agent = agent;
    const { auth: _, ...here } = agent.session?.home.repo ? agent.session.home : (loadGitHubFSConfig() ?? {});
    this.#here = here;
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.#entered = true;
      this.#draw();
    };
    const close = iconButton("close", "Close", () => this.close());
    fill(this.#dialog, h("form", { class: "row", onsubmit }, this.#input, close), this.#results);
    fill(this.root, this.#dialog);
  }

  connectedCallback() {
    this.listen(settings, "change", () => this.#draw());
    if (this.#here.repo) {
      this.#load("switcher.branches", { place: this.#here }, (names) => this.#branches.push(...names));
    }
    this.#load("switcher.repositories", {});
    this.#draw();
    this.#dialog.showModal();
  }

  disconnectedCallback() {
    super.disconnectedCallback();
    this.#closed.abort();
    this.#finding.abort();
  }

  get isOpen() {
    return this.#dialog.open;
  }

  close() {
    this.#dialog.close();
  }

  /**
   * @param {string} operation
   * @param {Record<string, unknown>} params
   * @param {(result: any) => void} [take]
   */
  async #load(operation, params, take) {
    /** @param {{places?: RepositoryConfig[], problem?: string}} news */
    const onEvent = ({ places = [], problem }) => {
      this.#others.push(...places);
      if (problem) this.#problems.push(problem);
      this.#draw();
    };
    this.#loading.add(operation);
    await call(operation, params, { onEvent, signal: this.#closed.signal }).then(take, (error) =>
      this.#problems.push(messageOf(error)),
    );
    this.#loading.delete(operation);
    this.#draw();
  }

  get #choices() {
    return [...this.#lists.querySelectorAll("button")].filter((each) => each.matches(".choice"));
  }

  #draw() {
    const text = this.#input.value.trim();
    const words = text.toLowerCase().split(/\s+/);
    const matching = (/** @type {Choice[]} */ choices) => {
      const found = choices.filter(({ name, detail }) =>
        words.every((word) => `${name} ${detail ?? ""}`.toLowerCase().includes(word)),
      );
      return found.sort((a, b) => Number(isNamed(b, text)) - Number(isNamed(a, text)));
    };
    const recent = this.#recent();
    /** @type {[string, Choice[]][]} */
    const sections = [
      ["Recent", matching(recent.map((place) => this.#recentChoice(place)))],
      [
        `Branches of ${placeName(this.#here)}`,
        matching(this.#branches.map((name) => this.#branchChoice(name))),
      ],
      ["Your other repositories", matching(this.#otherChoices(recent))],
    ];
    const listed = sections.flatMap(([, choices]) => choices);
    const named = listed.find((choice) => isNamed(choice, text));
    /** @type {Choice[]} */
    const more = [{ mark: "plus", name: "Connect a repository…", choose: () => this.#setUp() }];
    if (NAMES_A_REPOSITORY.test(text) && !named) {
      more.unshift({ mark: "search", name: `Open ${text}`, choose: () => this.#find(text, this.#near) });
    }
    const first = named ?? listed.find((choice) => text || !choice.isCurrent) ?? more[0];
    // A whole name needs no list of repositories, though it may be a branch's.
    const mayArrive = more.length > 1 ? this.#loading.has("switcher.branches") : this.#loading.size > 0;
    if (this.#entered && (listed.includes(first) || !mayArrive)) {
      this.#entered = false;
      if (this.isOpen) first.choose();
    }

    const focused = this.root.activeElement?.ariaLabel;
    const limit = text ? ROWS.filtered : ROWS.unfiltered;
    const list = (/** @type {Choice[]} */ choices) =>
      h("ul", {}, ...choices.map((choice) => row(choice, choice === first)));
    const remark = (/** @type {string} */ said) => h("p", { class: "more" }, said);
    fill(
      this.#lists,
      ...sections.map(([title, choices]) => [
        choices.length > 0 && h("h2", { class: "truncate" }, title),
        choices.length > 0 && list(choices.slice(0, limit)),
        choices.length > limit && remark(`${choices.length - limit} more. Type to find them.`),
      ]),
      this.#loading.size > 0 && remark("Looking for more…"),
      [...new Set(this.#problems)].map(remark),
      h("h2", {}, "Elsewhere"),
      list(more),
    );
    // Lists arrive while the user moves through them.
    if (focused && focused !== this.root.activeElement?.ariaLabel) {
      (
        [...this.#lists.querySelectorAll("button")].find((each) => each.ariaLabel === focused) ?? this.#input
      ).focus();
    }
  }

  /** The current one, the others, and the browser workspace. */
  #recent() {
    const { auth: _, ...current } = loadGitHubFSConfig() ?? /** @type {RepositoryConfig} */ (WORKSPACE);
    const all = [current, ...recentRepositories(), WORKSPACE];
    return all.filter((place, index) => all.findIndex((other) => sameRepository(place, other)) === index);
  }

  /** The repository on whose server a bare `owner/name` is looked for. */
  get #near() {
    return [this.#here, ...recentRepositories()].find((place) => place.repo) ?? {};
  }

  /** @param {RepositoryConfig} place @returns {Choice} */
  #recentChoice(place) {
    const isCurrent = sameRepository(place, loadGitHubFSConfig());
    return {
      mark: place.repo ? "repository" : "folder",
      name: placeName(place),
      detail: place.repo && [place.branch, this.#serverOf(place)].filter(Boolean).join(" · "),
      isCurrent,
      choose: () => this.#switch(() => switchTo(place)),
      forget: place.repo && !isCurrent ? () => forgetRepository(place) : undefined,
    };
  }

  /** @param {string} branch @returns {Choice} */
  #branchChoice(branch) {
    // A run's own place is spelt out in full. The saved one is as the user gave it.
    const place = this.#recent().find((each) => sameRepository(each, this.#here)) ?? this.#here;
    const current = loadGitHubFSConfig();
    return {
      mark: "commit",
      name: branch,
      isCurrent: sameRepository(place, current) && current?.branch === branch,
      choose: () => this.#switch(() => switchTo({ ...place, branch })),
    };
  }

  /** @param {RepositoryConfig[]} recent @returns {Choice[]} */
  #otherChoices(recent) {
    const places = new Map(this.#others.map((place) => [JSON.stringify(place), place]));
    return [...places.values()]
      .filter((place) => !recent.some((each) => sameRepository(each, place)))
      .map((place) => ({
        mark: "repository",
        name: placeName(place),
        detail: this.#serverOf(place),
        choose: () => this.#find(placeName(place), place),
      }));
  }

  /** The server's name, or nothing for GitHub. @param {RepositoryConfig} place */
  #serverOf(place) {
    return serverName(place) === "GitHub" ? "" : serverName(place);
  }

  /**
   * Switches to a repository that has not been used here, once a saved token is found to open it.
   * @param {string} text
   * @param {RepositoryConfig} near
   */
  #find(text, near) {
    this.#finding.abort();
    this.#finding = new AbortController();
    const { signal } = this.#finding;
    this.#results.scrollTop = 0;
    return this.#outcome.of("Opening…", async () => {
      const { config, refusal, place } = await call("switcher.find", { text, near }, { signal });
      if (signal.aborted) return;
      const open = () => this.#switch(() => writeSetting(REPOSITORY, config));
      if (!refusal) return open();
      const shown = errorNote(refusal);
      const choices = [
        button("Add a token", () => this.#setUp(place)),
        config && button("Open anyway", open),
      ];
      shown.lastElementChild?.append(h("div", { class: "row wrap" }, choices));
      return shown;
    });
  }

  /** Saves the choice and shows a new run, since a run stays in the repository where it began. @param {() => void} save */
  #switch(save) {
    this.#entered = false;
    try {
      save();
    } catch (error) {
      return void this.#outcome.show(errorNote(error));
    }
    this.close();
    this.#agent.showRun();
  }

  /** @param {RepositoryConfig} [place] */
  #setUp(place = { forge: this.#near.forge, api_url: this.#near.api_url }) {
    this.close();
    this.#agent.openSettings("repository", undefined, place);
  }

  /** Up and Down move through the choices, and typing goes back to the field. @param {KeyboardEvent} event */
  #onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const isTyping = /^(\S|Backspace)$/.test(event.key) && !(event.ctrlKey || event.metaKey);
    if (isTyping) this.#input.focus();
    if (!step || event.isComposing) return;
    event.preventDefault();
    const choices = this.#choices;
    const at = choices.findIndex((choice) => choice.parentElement?.matches(":focus-within"));
    // From the field, they start at the choice that is marked for Enter.
    const from = at < 0 ? choices.findIndex((choice) => choice.matches(".first")) : at;
    (choices[Math.min(from + step, choices.length - 1)] ?? this.#input).focus();
  }
}

/** Whether `text` is its whole name, or a repository's without the owner. @param {Choice} choice @param {string} text */
function isNamed({ name, mark }, text) {
  const names = mark === "repository" ? [name, name.split("/")[1]] : [name];
  return names.some((each) => each?.toLowerCase() === text.toLowerCase());
}

/** @param {Choice} choice @param {boolean} isFirst */
function row({ mark, name, detail, isCurrent, choose, forget }, isFirst) {
  const control = button("", choose, { class: `quiet choice${isFirst ? " first" : ""}` });
  control.ariaLabel = [name, detail, isCurrent && "current"].filter(Boolean).join(" ");
  fill(
    control,
    icon(mark),
    h("span", { class: "truncate" }, name),
    detail && h("span", { class: "hint truncate" }, ` ${detail} `),
    isCurrent && h("span", { class: "badge" }, " current"),
  );
  return h("li", { class: "row" }, control, forget && iconButton("close", `Forget ${name}`, forget));
}

customElements.define("place-switcher", PlaceSwitcher);
