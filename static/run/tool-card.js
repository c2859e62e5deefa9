import { diffView, lineCounts } from "../review/diff.js";
import { pathLabel } from "../review/path.js";
import { fill, h, link } from "../ui/dom.js";
import { duration, spending } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { markdown } from "../ui/markdown.js";
import { picture } from "../ui/picture.js";
import { outputBlock, parameterList } from "./approval.js";

/** @import { IconName } from '../ui/icons.js' */
/** @import { ImagePart, Source, ToolOutcome, ToolStart } from '../api/events.js' */
/** @typedef {{text: string, status: string}} Todo */
/** @typedef {(sha: string) => Promise<Uint8Array<ArrayBuffer>>} LoadImage */

const LIVE_LINES = 8;
const LIVE_CHARS = 2000;

/** @satisfies {Record<string, IconName>} */
const STATE_ICONS = {
  pending: "circle",
  running: "spinner",
  done: "done",
  failed: "failed",
  paused: "pause",
};

/**
 * What a call is about, in a few words: a number on the forge, or its first text parameter, which tools put first.
 *
 * @param {ToolStart} call
 */
export function subject({ params }) {
  const text = [params.query, params.path, ...Object.values(params)].find(
    (value) => typeof value === "string" && value.trim(),
  );
  const number = typeof params.number === "number" && `#${params.number}`;
  return /** @type {string} */ (number || (text ?? "")).trim().slice(0, 160).split("\n")[0];
}

/** @param {ToolStart} call */
function about(call) {
  const { path, number, query } = call.params;
  if (typeof path !== "string" || !path.trim() || number) return subject(call);
  return query ? `${subject(call)} in ${path.slice(-300)}` : pathLabel(path.slice(-300));
}

/** @param {Todo[]} todos */
export function checklist(todos) {
  /** @type {Record<string, IconName>} */
  const icons = { done: "done", in_progress: "play" };
  const item = (/** @type {Todo} */ { text, status }) =>
    h(
      "li",
      { class: `row ${icons[status] ?? ""}` },
      icon(icons[status] ?? "circle", status.replace("_", " ")),
      text,
    );
  return h("ul", { class: "checklist" }, todos.map(item));
}

/** One tool call, from the model's asking to its result. The body is drawn when it is opened. */
export class ToolCard {
  #mark = h("span", { class: "mark" });
  #about = h("span", { class: "truncate grow muted" });
  #remark = h("span", { class: "row muted small remark" });
  #body = h("div", { class: "tool-body" });
  /** The last lines of a running command. */
  #live = h("pre", { class: "output live", ariaHidden: "true" });
  #call;
  #fold;
  /** @type {ToolOutcome | undefined} */
  #result;

  /** @param {ToolStart} call */
  constructor(call) {
    this.#call = call;
    fill(this.#about, about(call));
    const title = [
      this.#mark,
      h("code", { class: "truncate" }, call.name),
      this.#about,
      this.#remark,
      icon("chevron"),
    ];
    this.#fold = h(
      "details",
      { ontoggle: () => this.#drawBody() },
      h("summary", { class: "row" }, title),
      this.#body,
    );
    /** Questions, images and a sub-agent's steps are appended here, where they show without opening it. */
    this.element = h("div", { class: "tool" }, this.#fold);
    this.show("pending");
  }

  /** @param {keyof typeof STATE_ICONS} state */
  show(state) {
    this.element.dataset.state = state;
    fill(this.#mark, icon(STATE_ICONS[state], state));
  }

  /** The user has allowed the call with other arguments. @param {ToolStart["params"]} params */
  edit(params) {
    this.#call = { ...this.#call, params };
    fill(this.#about, about(this.#call));
  }

  /** @param {string} text */
  print(text) {
    const lines = (this.#live.textContent + text.slice(-LIVE_CHARS)).slice(-LIVE_CHARS).split("\n");
    this.#live.textContent = lines
      .slice(-LIVE_LINES - 1)
      // As in a terminal, what follows a carriage return replaces the line.
      .map((line) => line.replace(/^.*\r(?=.)/s, ""))
      .join("\n");
    if (!this.#live.parentNode) this.#fold.after(this.#live);
  }

  /**
   * @param {ToolOutcome} result
   * @param {LoadImage} loadImage
   */
  finish(result, loadImage) {
    this.#result = result;
    this.#live.remove();
    this.show(result.is_error ? "failed" : "done");
    fill(this.#remark, counts(result.details?.diff), result.seconds >= 0.1 && duration(result.seconds));
    const brief = !result.is_error && !this.#about.textContent && !result.content.includes("\n");
    const summary = this.#call.name === "run_tests" ? testSummary(result.content) : brief && result.content;
    if (summary) {
      this.#about.textContent = summary.slice(0, 160);
      this.#about.classList.toggle("danger", result.is_error);
    } else if (result.is_error) {
      this.element.append(h("p", { class: "tool-note danger" }, result.content.slice(0, 200)));
    }
    if (result.name === "web_search" && result.charge) this.element.append(findings(result, result.charge));
    const missing = result.details?.missing_images;
    if (missing) this.element.append(h("p", { class: "tool-note muted" }, missing));
    this.element.append(...(result.images ?? []).map((image) => figure(image, loadImage)));
    this.#drawBody();
  }

  #drawBody() {
    if (!this.#fold.open) return;
    const { diff, todos, wording } = this.#result?.details ?? {};
    if (wording) return fill(this.#body, proposal(wording));
    if (this.#call.name === "git" && this.#result)
      return fill(this.#body, gitOutput(this.#call, this.#result));
    const input = diff ? diffView(diff) : todos ? checklist(todos) : parameterList(this.#call.params);
    fill(this.#body, input, this.#result && outputBlock(this.#result.content));
  }
}

/**
 * The pages that a search found, and what it cost.
 *
 * @param {ToolOutcome} result
 * @param {NonNullable<ToolOutcome["charge"]>} charge
 */
function findings({ details, seconds }, { usage, cost }) {
  const [sources, suggestions] = [pages(details.sources), pages(details.suggestions)];
  // A title can say anything, so the site that it leads to stands beside it.
  const source = (/** @type {Source} */ { url, title }) =>
    h("li", {}, link(url, title || url), title && h("span", { class: "muted" }, ` ${new URL(url).host}`));
  return h(
    "div",
    { class: "tool-note findings" },
    sources.length > 0 && h("ol", { ariaLabel: "Sources" }, sources.map(source)),
    suggestions.length > 0 &&
      h(
        "p",
        { class: "row wrap muted" },
        "Search Google for",
        suggestions.map(({ url, title }) => link(url, title)),
      ),
    h("p", { class: "usage" }, spending({ ...usage, cost, seconds })),
  );
}

/** Those that can be linked to. An imported run may hold anything here. @param {Source[] | undefined} listed */
function pages(listed) {
  return [listed].flat().flatMap((page) => {
    const isPage = typeof page?.url === "string" && typeof page.title === "string" && URL.canParse(page.url);
    return isPage ? [page] : [];
  });
}

/** @param {{title: string, body?: string | null}} wording */
function proposal({ title, body }) {
  return h("div", { class: "stack" }, h("h3", {}, title), body && markdown(body));
}

/**
 * The command and what it printed, with a diff's lines in their colours.
 *
 * @param {ToolStart} call
 * @param {ToolOutcome} result
 */
function gitOutput({ params }, { content }) {
  const start = content.search(/^diff --git /m);
  const block = outputBlock(`$ git ${params.args}\n${start < 0 ? content : content.slice(0, start)}`);
  for (const line of start < 0 ? [] : content.slice(start).split(/(?<=\n)/)) {
    const tone = /^(@@|diff |\+\+\+ |--- )/.test(line) ? "muted" : { "+": "success", "-": "danger" }[line[0]];
    block.append(tone ? h("span", { class: tone }, line) : line);
  }
  return block;
}

/** @param {string | undefined} diff */
function counts(diff) {
  const hunks = diff?.slice(diff.indexOf("\n@@")) ?? "";
  return hunks.length > 1 && lineCounts(hunks.split("\n+").length - 1, hunks.split("\n-").length - 1);
}

/** The line in which the runner counts its results, if it got that far. @param {string} report */
function testSummary(report) {
  const lines = report.slice(-2000).split("\n");
  return lines
    .findLast((line) => /\d+ (passed|failed|error|passing|failing)/.test(line))
    ?.replace(/^=+ |^\s*(Tests:?)?\s+| in [\d.]+s.*/g, "");
}

/**
 * @param {ImagePart} part
 * @param {LoadImage} load
 */
function figure({ name, mime, sha }, load) {
  const content = load(sha).then((bytes) => new Blob([bytes], { type: mime }));
  return h("figure", {}, picture(content, `Image: ${name}`), h("figcaption", { class: "muted small" }, name));
}
