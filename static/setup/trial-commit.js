// Real commits, which the doctor never makes, through the same API that the console has.

import { GitHubFileSystem } from "../api/files.js";
import { call } from "../runtime/bridge.js";
import { settings } from "../runtime/settings.js";
import { button, note } from "../ui/controls.js";
import { fill, h, link } from "../ui/dom.js";
import { changesConnection, findingRow } from "./findings.js";
import { Outcome } from "./outcome.js";

/** @typedef {{fs: GitHubFileSystem, path: string, text: string}} Trial */

/** @type {Record<string, (trial: Trial) => Promise<Node | string>>} */
const CHECKS = {
  async Write({ fs, path, text }) {
    return committed(`Created ${path}`, await fs.writeFile(path, text, "Check that tabloop can write"));
  },
  async Read({ fs, path, text }) {
    const { content, size } = await fs.readFile(path);
    if (content !== text) throw new Error(`${path} came back changed.`);
    return `The same ${size} bytes came back`;
  },
  async Search({ fs, path, text }) {
    const [match] = await fs.searchCode(text.trim(), { extension: "txt" });
    if (match?.path !== path) throw new Error(`The search did not find ${path}.`);
    return `Found it on line ${match.line}`;
  },
  async Delete({ fs, path }) {
    const commit = await fs.deleteFile(path, "Remove tabloop's check");
    if (await fs.exists(path)) throw new Error(`${path} is still there.`);
    return committed("Removed it", commit);
  },
};

/** @param {() => void} onPassed */
export function trialCommit(onPassed) {
  const outcome = new Outcome();
  const rows = h("div", { hidden: true });
  let trial = new AbortController();
  const start = button("Make the two commits", async () => {
    trial = new AbortController();
    const { signal } = trial;
    const list = h("ul", { class: "findings stack" });
    start.disabled = true;
    fill(rows).hidden = true;
    await outcome.of("Committing…", async () => {
      const obstacle = await call("repositories.commit_obstacle");
      signal.throwIfAborted();
      if (obstacle) return note("info", `Not tried. ${obstacle}`);
      fill(rows, list).hidden = false;
      await runChecks(list);
      if (!signal.aborted) onPassed();
      return note("success", "Write, read, search and delete all work.");
    });
    start.disabled = false;
  });
  settings.addEventListener("change", (event) => {
    if (!changesConnection(event)) return;
    trial.abort();
    fill(rows).hidden = true;
    outcome.show(null);
  });
  const about =
    "This writes a small file, reads it, searches for it and deletes it. The two commits stay on your branch.";
  const body = h("div", { class: "stack" }, h("p", {}, about), h("div", {}, start), rows, outcome.element);
  return h("details", { class: "trial" }, h("summary", {}, "Also try a real commit"), body);
}

/** @param {HTMLElement} list */
async function runChecks(list) {
  const id = crypto.randomUUID().slice(0, 8);
  const fs = new GitHubFileSystem();
  const trial = { fs, path: `tabloop-check-${id}.txt`, text: `Hello from tabloop ${id}: é 日本 🙂\n` };
  for (const [name, check] of Object.entries(CHECKS)) {
    try {
      list.append(findingRow({ name, grade: "passed", text: await check(trial) }));
    } catch (error) {
      const text = name !== "Write" && `${trial.path} may still be on the branch`;
      list.append(findingRow({ name, grade: "failed", text }));
      throw error;
    }
  }
}

/**
 * @param {string} what
 * @param {{sha: string, url: string | null}} commit
 */
function committed(what, { sha, url }) {
  return h("span", {}, `${what}, in commit `, link(url, sha.slice(0, 7)));
}
