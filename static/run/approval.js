import { button, errorNote } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { markdown } from "../ui/markdown.js";

/** @typedef {{allowed: boolean, always?: boolean, reason?: string, params?: Record<string, unknown>}} Answer */

/** The questions that a tool's name does not explain. Most are asked in the middle of a call. */
const QUESTIONS = new Map([
  ["web_search", "The agent asks to search the web through the model's provider, which charges for it."],
  [
    "read_secret_file",
    "The agent asks to read a file that usually holds secrets. The model's provider would see it.",
  ],
  [
    "install_packages",
    "May packages be downloaded for this repository, from PyPI and npm? They run only in the sandbox.",
  ],
]);

/**
 * A call's parameters, each in full: what a person approves must be what they saw.
 *
 * @param {Record<string, unknown>} params
 */
export function parameterList(params) {
  const entries = Object.entries(params).flatMap(([name, value]) => [
    h("dt", {}, name),
    h("dd", {}, outputBlock(typeof value === "string" ? value : JSON.stringify(value))),
  ]);
  return entries.length > 0 && h("dl", { class: "parameters" }, entries);
}

/**
 * Text that scrolls when it is long, also by keyboard.
 *
 * @param {string} text
 */
export function outputBlock(text) {
  const mayScroll = text.length > 300 || text.split("\n", 9).length > 8;
  return h("pre", { class: "output", tabIndex: mayScroll ? 0 : undefined }, text);
}

/**
 * The editor loads once the card has a place on screen, which one that was answered long ago never gets.
 *
 * @param {string} run
 * @param {string} id
 * @param {any} params
 * @param {(answer: Answer) => void} answer
 */
function reviewCard(run, id, params, answer) {
  const card = h("div", { class: "approval stack review-draft", role: "group", ariaLabel: "Draft review" });
  const observer = new ResizeObserver(() => {
    if (!card.isConnected) return;
    observer.disconnect();
    import("./review-editor.js").then(
      ({ ReviewEditor }) => fill(card, new ReviewEditor(run, id, params, answer).elements),
      () => fill(card, errorNote("The review's editor did not load. Check the network, then reload.")),
    );
  });
  observer.observe(card);
  return card;
}

/**
 * A question from `ask_user`. Any other answer is typed into the message field.
 *
 * @param {any} params
 * @param {(answer: Answer) => void} answer
 */
function questionCard({ question, options }, answer) {
  const choice = (/** @type {string} */ option) =>
    button(option, () => answer({ allowed: true, reason: option }), { class: "option" });
  return h(
    "div",
    { class: "approval stack", role: "group", ariaLabel: "Question" },
    markdown(question),
    options.length > 0 && h("div", { class: "row wrap" }, options.map(choice)),
  );
}

/**
 * @param {{id: string, name: string, params: Record<string, unknown>, scope: string[]}} question
 * @param {(answer: Answer) => void} answer
 * @param {string} run
 */
export function approvalCard({ id, name, params, scope }, answer, run) {
  if (name === "forge_review") return reviewCard(run, id, params, answer);
  if (name === "ask_user") return questionCard(params, answer);
  const covered = scope.join(", ") || name;
  const isKept = name === "install_packages";
  const reason = h("input", {
    class: "grow",
    placeholder: "Reason (optional)",
    ariaLabel: "Reason for denying",
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    answer({ allowed: false, reason: reason.value.trim() });
  };
  return h(
    "div",
    { class: "approval stack", role: "group", ariaLabel: `Approve ${name}` },
    h(
      "div",
      { class: "row" },
      icon("shield"),
      h("strong", {}, QUESTIONS.get(name) ?? ["The agent asks to use ", h("code", {}, name)]),
    ),
    isKept
      ? h("p", {}, `${params.repository ?? "It"} needs ${[params.packages].flat().join(", ")} first.`)
      : parameterList(params),
    h(
      "div",
      { class: "row wrap" },
      button(isKept ? "Allow for this repository" : "Allow once", () => answer({ allowed: true }), {
        class: "primary",
      }),
      !isKept &&
        Object.assign(
          button(`Always allow ${covered}`, () => answer({ allowed: true, always: true }), {
            class: "always",
          }),
          { title: "For the rest of this run" },
        ),
      h("form", { class: "row deny", onsubmit }, reason, h("button", { class: "danger" }, "Deny")),
    ),
  );
}
