// Going back to a message or a step: what that would change is shown first, and then the run is forked.

import { errorNote, note, openDialog } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { plural } from "../ui/format.js";

/** @import { RunEvent } from '../api/events.js' */
/** @import { Session } from './session.js' */

/** @typedef {{id: string, text: string, files: File[]}} Rewound The fork, and the message to edit in it. */

const LISTED = 50;
const FATES = { added: "restored", modified: "changed back", deleted: "removed" };

/**
 * @param {ParentNode} parent
 * @param {Session} session
 * @param {RunEvent} event The first that the fork leaves out.
 * @returns {Promise<Rewound | undefined>} Undefined if the user cancels.
 */
export function offerRewind(parent, session, event) {
  const { agent } = session;
  const seq = cutBefore(agent.log, event);
  const files = h(
    "div",
    { class: "stack", ariaLive: "polite" },
    h("p", { class: "muted" }, "Comparing the files…"),
  );
  const problem = h("div");
  const go = h("button", { type: "button", class: "primary", disabled: true }, "Rewind");
  const cancel = h("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Cancel");
  const [about, commits] = [h("p"), h("div")];
  const dialog = openDialog(
    parent,
    event.type === "model_reply" ? `Rewind to before step ${event.data.step}?` : "Rewind to this message?",
    about,
    files,
    commits,
    problem,
    h("div", { class: "row dialog-actions" }, h("span", { class: "grow" }), cancel, go),
  );
  const fail = (/** @type {unknown} */ error) => void fill(problem, errorNote(error));
  let [drawings, isForking] = [0, false];
  const draw = async () => {
    const [drawing, length] = [++drawings, agent.log.length];
    const kept =
      session.driving && !session.activity.end ? "This run is stopped, and stays" : "This run stays";
    fill(about, `A new run goes on from there. ${kept} in the list with all its work.`);
    const changes = await agent
      .forkChanges(seq)
      .then(Object.entries, (error) => void fill(files, errorNote(error)));
    if (!changes || drawing !== drawings) return;
    fill(files, changedFiles(changes));
    fill(commits, commitsThatStay(agent.log.slice(seq, length)));
    go.disabled = false;
  };
  draw();
  // A working agent goes on meanwhile.
  const stopWatching = agent.watch((each) => {
    if (("files" in each || each.type === "commit" || each.type === "run_end") && !isForking) draw();
  });
  dialog.addEventListener("close", stopWatching);
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(undefined));
    go.onclick = async () => {
      go.disabled = isForking = true;
      drawings++;
      if (session.driving) session.stop();
      await rewound(session, event, seq).then((fork) => {
        resolve(fork);
        dialog.close();
      }, fail);
      go.disabled = isForking = false;
    };
  });
}

/**
 * Where to cut the log. For a follow-up that is its `run_start`, so that accepting a plan is undone too.
 *
 * @param {RunEvent[]} log
 * @param {RunEvent} event
 */
function cutBefore(log, { type, seq }) {
  const earlier = log.slice(0, seq);
  const last = earlier.findLast(
    ({ type, data }) => type !== "notice" || (data.kind === "mode" && data.mode === "plan"),
  );
  const followsUp = type === "user_message" && earlier.some((each) => each.type === "user_message");
  return followsUp && last?.type === "run_start" ? last.seq : seq;
}

/**
 * @param {Session} session
 * @param {RunEvent} event
 * @param {number} seq
 * @returns {Promise<Rewound>}
 */
async function rewound({ agent }, { type, data }, seq) {
  const { text = "", images = [], texts = [] } = type === "user_message" ? data : {};
  const pictures = images.map(
    async ({ name, mime, sha }) => new File([await agent.image(sha)], name, { type: mime }),
  );
  const files = [...(await Promise.all(pictures)), ...texts.map((each) => new File([each.text], each.name))];
  return { id: (await agent.fork(seq)).id, text, files };
}

/** @param {[string, keyof typeof FATES][]} changes */
function changedFiles(changes) {
  if (changes.length === 0) return h("p", {}, "No file changes.");
  const row = (/** @type {[string, keyof typeof FATES]} */ [path, status]) =>
    h(
      "li",
      { class: "row" },
      h("code", { class: "grow" }, path),
      h("span", { class: "badge" }, FATES[status]),
    );
  const rest = changes.length > LISTED && h("li", { class: "muted" }, `and ${changes.length - LISTED} more`);
  return [
    h("strong", {}, `${plural(changes.length, "file")} will change`),
    h(
      "ul",
      { class: "rewound", tabIndex: 0, ariaLabel: "Files that change" },
      changes.slice(0, LISTED).map(row),
      rest,
    ),
  ];
}

/** @param {RunEvent[]} later */
function commitsThatStay(later) {
  const commits = later.flatMap(({ type, data }) =>
    type === "commit" ? [data] : type === "notice" && data.kind === "forked" ? data.rewound : [],
  );
  if (commits.length === 0) return h("p", { class: "muted" }, "Commits, pull requests and comments stay.");
  const named = commits.map(({ sha, branch }) => `${sha.slice(0, 7)} on ${branch}`).join(", ");
  return note(
    "warning",
    `Commits stay: ${named}. Whatever the rewind takes back of them waits under Changes, for you to commit or discard.`,
  );
}
