// The file system at work, through the same API that the console has.

import { GitHubFileSystem } from "../api/files.js";
import { loadGitHubFSConfig } from "../runtime/settings.js";
import { button, note } from "../ui/controls.js";
import { fill, h, link } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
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
export function liveCheck(onPassed) {
  const outcome = new Outcome();
  const list = h("ul", { class: "checks stack", hidden: true });
  const start = button(
    "Run the check",
    async () => {
      start.disabled = true;
      if (await outcome.of("Checking…", () => runChecks(list))) onPassed();
      start.disabled = false;
    },
    { class: "primary", icon: "play" },
  );
  const about =
    "This writes a small file, reads it, searches for it and deletes it: two commits on your branch.";
  return h("div", { class: "stack" }, h("p", {}, about), h("div", {}, start), list, outcome.element);
}

/** @param {HTMLElement} list */
async function runChecks(list) {
  const id = crypto.randomUUID().slice(0, 8);
  const fs = new GitHubFileSystem(loadGitHubFSConfig() ?? { forge: "workspace" });
  const trial = { fs, path: `tabloop-check-${id}.txt`, text: `Hello from tabloop ${id}: é 日本 🙂\n` };
  fill(list).hidden = false;
  for (const [name, check] of Object.entries(CHECKS)) {
    const row = list.appendChild(h("li", { class: "row" }, icon("spinner"), h("strong", {}, name)));
    try {
      fill(row, icon("done", "Passed"), h("strong", {}, name), h("span", {}, await check(trial)));
    } catch (error) {
      const left = name !== "Write" && `${trial.path} may still be on the branch`;
      fill(row, icon("failed", "Failed"), h("strong", {}, name), left);
      throw error;
    }
  }
  return note("success", "Write, read, search and delete all work.");
}

/**
 * @param {string} what
 * @param {{sha: string, url: string | null}} commit
 */
function committed(what, { sha, url }) {
  return h("span", {}, `${what}, in commit `, link(url, sha.slice(0, 7)));
}
