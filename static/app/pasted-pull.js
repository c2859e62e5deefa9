// A message that holds a pull request's address: the user chooses between reviewing it and going on with it.

import { call } from "../runtime/bridge.js";
import { Outcome } from "../setup/outcome.js";
import { button, field, note, openDialog, whenClosed } from "../ui/controls.js";
import { fill, h, link } from "../ui/dom.js";

/** @import { TabloopAgent } from '../components/tabloop-agent.js' */

/**
 * What `linked` in worker/pulls.py gives.
 *
 * @typedef {object} Linked
 * @property {Record<string, string>} place
 * @property {string} repository
 * @property {number} number
 * @property {string} words
 */

/**
 * As `TabloopAgent.intercept`.
 *
 * @param {TabloopAgent} agent
 * @param {Parameters<TabloopAgent["intercept"]>} message
 * @returns {Promise<boolean | "cancelled">}
 */
export async function offerPull(agent, ...[text, { attachments, followsUp, mode }]) {
  /** @type {Linked | null} */
  const linked = await call("pulls.linked", { text });
  // Among the words of a follow-up, an address is only mentioned.
  if (!linked || (followsUp && linked.words)) return false;
  const { place, repository, number, words } = linked;
  const [outcome, choices] = [new Outcome(), h("div", { class: "stack" })];
  const title = `Pull request #${number} in ${repository}`;
  const dialog = openDialog(agent.root, title, choices, outcome.element);
  const closed = whenClosed(dialog);
  const asGoal = button(
    followsUp ? "Send it to the open run" : "Run as an ordinary goal",
    () => dialog.close("goal"),
    { class: "quiet" },
  );
  const mayPass = Boolean(words) || followsUp || attachments.length > 0;

  outcome.of("Reading the pull request…", async () => {
    fill(choices, mayPass && h("div", { class: "row" }, asGoal));
    const pull = await call("pulls.described", { place, number });
    const input = h("textarea", { value: words, rows: 3, oninput: () => input.setCustomValidity("") });
    let isStarting = false;

    /** @param {"review" | "go_on"} step */
    async function start(step) {
      const text = input.value.trim();
      input.setCustomValidity(step === "go_on" && !text ? "Say what the agent should do." : "");
      if (isStarting || !input.reportValidity()) return;
      isStarting = true;
      await outcome.of("Opening its files…", async () => {
        const id = await call(`pulls.${step}`, { place, number, text });
        if (!dialog.open) return call("runs.delete", { id });
        const session = await agent.openSession(id);
        dialog.close("started");
        if (step === "go_on" && mode === "plan") session.chooseMode("plan");
        // The run is stored with its goal already, so the attachments follow in a message of their own.
        const names = attachments.map((file) => file.name).join(", ");
        session.drive(names ? `Look at ${names} too.` : undefined, attachments);
        await agent.showRun(id);
      });
      isStarting = false;
    }

    const branches = h("p", { class: "muted" }, `By ${pull.author}, from ${pull.head} into ${pull.base}`);
    fill(
      choices,
      h("div", {}, h("p", {}, link(pull.url, pull.title)), branches),
      pull.note && note("info", pull.note),
      field("What should the agent do?", input, "A review needs no words."),
      h(
        "div",
        { class: "row wrap" },
        button("Review", () => start("review"), { class: "primary" }),
        button(pull.on_its_branch ? "Go on with it" : `Follow up on ${pull.base}`, () => start("go_on")),
        mayPass && asGoal,
      ),
    );
    input.focus();
  });

  await closed;
  return dialog.returnValue === "started" || (dialog.returnValue !== "goal" && "cancelled");
}
