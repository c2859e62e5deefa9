// Turns a run's events into elements. A sub-agent gets a timeline of its own inside its `task` card.

import { leftOutNote } from "../review/left-out.js";
import { button, iconButton, note } from "../ui/controls.js";
import { fill, h, link } from "../ui/dom.js";
import { spending } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { markdown } from "../ui/markdown.js";
import { picture } from "../ui/picture.js";
import { Tail } from "../ui/tail.js";
import { approvalCard, outputBlock } from "./approval.js";
import { LIMITS } from "./labels.js";
import { ToolCard } from "./tool-card.js";

/** @import { ApprovalData, CommitData, Delta, ModelReply, Notice, PullRequestOpened, RunEnd, RunEvent, RunStart, ToolOutcome, UserText } from '../api/events.js' */
/** @import { Child } from '../ui/dom.js' */
/** @import { IconName } from '../ui/icons.js' */
/** @import { Answer } from './approval.js' */

/**
 * @typedef {object} Actions
 * @property {(approvalId: string, answer: Answer) => void} answer
 * @property {(commit: CommitData) => void} undo
 * @property {(event: RunEvent) => void} [rewind] Goes back to before a message or a step.
 * @property {(answer: HTMLElement) => void} linkLines Makes each `path:line` in it a link.
 * @property {(sha: string) => Promise<Uint8Array<ArrayBuffer>>} image
 */

const MAX_OPEN_THOUGHT_CHARS = 400;
const SHOWN_STEPS = 40;
const SHOWN_CALLS = 12;

/** @type {Record<string, string>} */
const DECISIONS = { once: "Allowed once", always: "Allowed for this run", deny: "Denied" };

/** @type {Record<string, IconName>} */
const NOTICE_ICONS = {
  retry: "loop",
  conflict: "alert",
  checks: "pull",
  mode: "plan",
  on_branch: "pull",
  branch_gone: "pull",
};

/** Notices that are there for the run's own use. */
const UNSHOWN = ["intent", "branch"];

/** The steps of one agent: the run's own, or a sub-agent. */
export class Timeline {
  steps = new Tail("steps", SHOWN_STEPS);
  element = h("div", { class: "timeline" }, this.steps.element);
  #actions;
  #model = "";
  /** One element, so that a run that was rewound several times marks only the latest place. */
  #rewound = marker("rewind", "Rewound to here, in a new run.");
  /** @type {RunStart | undefined} */
  #start;
  /** @type {{element: HTMLElement, thought: string, text: string, stale: boolean} | undefined} */
  #draft;
  /** @type {Map<string, ToolCard>} The calls that have no result yet. */
  #cards = new Map();
  /** @type {Map<string, Timeline>} */
  #children = new Map();
  /** @type {Map<string, {call: string, element: HTMLElement}>} */
  #questions = new Map();
  /** @type {Map<string, HTMLElement>} Each commit's Undo, by SHA. */
  #undos = new Map();

  /** @param {Actions} actions */
  constructor(actions) {
    this.#actions = actions;
  }

  /**
   * A reply can hold hundreds of calls, so this pauses after each.
   *
   * @param {RunEvent} event
   */
  *add(event) {
    const timeline = event.parent ? this.#child(event.parent) : this;
    if (event.type === "model_reply") yield* timeline.#reply(event.data, this.#rewindButton(event));
    else timeline.#draw(event);
  }

  /** Shows the text that has streamed in, once for any number of deltas. */
  flush() {
    for (const child of this.#children.values()) child.flush();
    if (!this.#draft?.stale) return;
    this.#draft.stale = false;
    fill(this.#draft.element, words(this.#draft, true));
  }

  /** Keeps only the last steps in the page, a working sub-agent's too. False while it is not there yet. */
  settle() {
    for (const child of this.#children.values()) child.settle();
    return this.steps.settle();
  }

  /** Nothing is running: no card may go on spinning. */
  halt() {
    this.#dropDraft();
    for (const card of this.#cards.values()) card.show("paused");
    for (const child of this.#children.values()) child.halt();
  }

  /** @param {RunEvent} event */
  #draw(event) {
    const { type, data, run } = event;
    if (type === "delta") this.#stream(data);
    else if (type === "run_start") this.#start = data;
    else if (type === "user_message") this.#message(data, this.#rewindButton(event));
    else if (type === "approval") this.#approval(data, run);
    else if (type === "tool_start") this.#cards.get(data.id)?.show("running");
    else if (type === "tool_output") this.#cards.get(data.id)?.print(data.text);
    else if (type === "tool_result") this.#result(data);
    else if (type === "commit") this.#commit(data);
    else if (type === "compaction")
      this.steps.append(folded("Earlier steps were summarised", outputBlock(data.summary)));
    else if (type === "notice") this.#notice(data);
    else if (type === "run_end") this.#end(data);
  }

  /** @param {RunEvent} event */
  #rewindButton(event) {
    const { rewind } = this.#actions;
    if (!rewind || event.parent) return undefined;
    const label =
      event.type === "model_reply" ? `Rewind to before step ${event.data.step}` : "Rewind to this message";
    const element = iconButton("rewind", label, () => rewind(event));
    element.classList.add("rewind");
    return element;
  }

  /**
   * @param {UserText} data
   * @param {Child} rewind
   */
  #message(data, rewind) {
    const images = (data.images ?? []).map(({ name, mime, sha }) =>
      picture(
        this.#actions.image(sha).then((bytes) => new Blob([bytes], { type: mime })),
        name,
      ),
    );
    const texts = (data.texts ?? []).map(({ name, text }) => folded(name, outputBlock(text)));
    const attached = images.length + texts.length > 0 && h("div", { class: "attached" }, images, texts);
    // What tabloop wrote cannot be typed again.
    const said = h("div", { class: "row" }, !data.label && rewind, userMessage(data, this.#start));
    this.steps.append(h("div", { class: "said" }, said, attached));
  }

  /** @param {string} call */
  #child(call) {
    let child = this.#children.get(call);
    if (!child) {
      child = new Timeline(this.#actions);
      this.#children.set(call, child);
      (this.#cards.get(call) ?? this).element.append(child.element);
    }
    return child;
  }

  /** @param {Delta} data */
  #stream({ kind, text }) {
    this.#draft ??= {
      element: this.steps.append(h("div", { class: "step" })),
      thought: "",
      text: "",
      stale: true,
    };
    this.#draft[kind === "thought" ? "thought" : "text"] += text;
    this.#draft.stale = true;
  }

  #dropDraft() {
    this.#draft?.element.remove();
    this.#draft = undefined;
  }

  /**
   * @param {ModelReply} data
   * @param {Child} rewind
   */
  *#reply(data, rewind) {
    const step = this.#draft?.element ?? this.steps.append(h("div", { class: "step" }));
    this.#draft = undefined;
    if (this.#model && data.model !== this.#model)
      step.before(marker("model", `Going on with ${data.model}`));
    this.#model = data.model;
    const cards = new Tail("calls", SHOWN_CALLS);
    const used = data.model === "scripted" ? "scripted" : spending({ ...data, ...data.usage });
    const usage = h(
      "p",
      { class: "usage", title: data.model },
      `Step ${data.step} · ${data.stopped ? "stopped part way · " : ""}${used}`,
    );
    fill(
      step,
      words(data, false, this.#actions.linkLines),
      data.calls.length > 0 && cards.element,
      h("div", { class: "row step-end" }, usage, rewind),
    );
    for (const call of data.calls) {
      const card = new ToolCard(call);
      this.#cards.set(call.id, card);
      cards.append(card.element);
      cards.settle();
      yield;
    }
  }

  /**
   * @param {ApprovalData} data
   * @param {string} run
   */
  #approval(data, run) {
    const card = this.#cards.get(data.call);
    const element = data.decision
      ? h("p", { class: "tool-note muted" }, decision(data), data.reason && `: ${data.reason}`)
      : approvalCard(data, (answer) => this.#actions.answer(data.id, answer), run);
    this.#closeQuestions(data.call);
    if (!data.decision) this.#questions.set(data.id, { call: data.call, element });
    if (data.edited) card?.edit(data.edited);
    card?.show(data.decision ? "running" : "paused");
    // A question must be in sight, also where its call is one of the earlier ones.
    if (card && (data.decision || card.element.parentNode)) card.element.append(element);
    else this.steps.append(element);
  }

  /** @param {string} call */
  #closeQuestions(call) {
    for (const [id, question] of this.#questions) {
      if (question.call !== call) continue;
      question.element.remove();
      this.#questions.delete(id);
    }
  }

  /** @param {ToolOutcome} data */
  #result(data) {
    this.#closeQuestions(data.id);
    this.#children.get(data.id)?.halt();
    this.#cards.get(data.id)?.finish(data, this.#actions.image);
    const posted = data.name === "forge_review" && data.details?.url;
    if (posted) this.steps.append(note("success", "Posted ", link(posted, "the review")));
    this.#children.delete(data.id);
    this.#cards.delete(data.id);
  }

  /** @param {CommitData} data */
  #commit(data) {
    const undo = button("Undo", () => this.#actions.undo(data), { icon: "undo", class: "small" });
    this.#undos.set(data.sha, undo);
    this.steps.append(commitNote(data, undo));
    if (data.reverts) this.#undone(data.reverts);
  }

  /** @param {string} sha It may be shortened. */
  #undone(sha) {
    for (const [each, undo] of this.#undos)
      if (each.startsWith(sha)) undo.replaceWith(h("span", { class: "badge" }, "Undone"));
  }

  /** @param {Notice} data */
  #notice(data) {
    if (UNSHOWN.includes(data.kind)) return;
    if (data.kind === "nothing_to_undo") this.#undone(data.sha);
    if (data.kind === "retry") this.#dropDraft();
    if (data.kind === "pull_request") this.steps.append(pullRequestNote(data));
    else if (data.kind === "warning" || data.kind === "images") this.steps.append(note("warning", data.text));
    else if (data.kind === "left_out") this.steps.append(leftOutNote(data.reasons));
    else if (data.kind === "forked" && data.run) this.steps.append(this.#rewound);
    else if ("action" in data) this.steps.append(marker("info", `You ${data.action}.`));
    else this.steps.append(marker(NOTICE_ICONS[data.kind] ?? "info", data.text));
  }

  /** @param {RunEnd} data */
  #end({ status, reason, error }) {
    this.halt();
    if (error) this.steps.append(note("danger", error.message));
    else if (status === "stopped") this.steps.append(marker("pause", "Stopped"));
    else if (status === "limit") this.steps.append(marker("pause", reason ? LIMITS[reason] : "Paused"));
  }
}

/** @param {ApprovalData} approval */
function decision({ name, decision }) {
  if (name === "ask_user") return "You answered";
  if (name === "install_packages" && decision !== "deny") return "Packages allowed for this repository";
  return decision && DECISIONS[decision];
}

/**
 * What tabloop wrote in the user's name is folded under its label.
 *
 * @param {UserText} message
 * @param {RunStart} [start]
 */
function userMessage({ text, label }, start) {
  const name = label ?? (text === start?.goal && start.title);
  if (!name) return h("p", { class: "message" }, text);
  return h("div", { class: "message labelled" }, folded(name, outputBlock(text)));
}

/**
 * @param {{thought?: string, text?: string}} reply
 * @param {boolean} streaming
 * @param {Actions["linkLines"]} [linkLines]
 */
function words({ thought, text }, streaming, linkLines) {
  const thinking = thought && h("div", { class: "thought" }, markdown(thought));
  const long = thought && thought.length > MAX_OPEN_THOUGHT_CHARS && !streaming;
  return [long ? folded("Thinking", thinking) : thinking, text && markdown(text, linkLines)];
}

/**
 * @param {string} title
 * @param {Child} content
 */
function folded(title, content) {
  return h(
    "details",
    { class: "folded" },
    h("summary", { class: "row marker" }, icon("chevron"), title),
    content,
  );
}

/**
 * @param {IconName} name
 * @param {string} text
 */
function marker(name, text) {
  return h("p", { class: "row marker" }, icon(name), text);
}

/**
 * @param {CommitData} commit
 * @param {HTMLElement} undo
 */
function commitNote({ sha, message, branch, repository, url }, undo) {
  const where = h(
    "p",
    {},
    "Committed ",
    link(url, h("code", {}, sha.slice(0, 7))),
    " to ",
    h("code", {}, branch),
    ` in ${repository}`,
  );
  const what = h("div", { class: "grow" }, where, h("p", { class: "muted" }, message.split("\n")[0]));
  return note("success", h("div", { class: "row" }, what, undo));
}

/** @param {PullRequestOpened} notice */
function pullRequestNote({ number, url, found }) {
  if (found) return note("info", "This is ", link(url, `pull request #${number}`));
  if (number) return note("success", "Opened ", link(url, `pull request #${number}`));
  return note(
    "warning",
    "The branch is ready, but its pull request could not be opened. ",
    link(url, "Open it on the compare page"),
  );
}
