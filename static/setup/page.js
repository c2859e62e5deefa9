// github-fs-demo.html: each step opens the next when it is done.

import * as tabloop from "../tabloop.js";
import "../components/model-form.js";
import "../components/repository-form.js";
import "../components/tabloop-agent.js";
import { placeName } from "../run/labels.js";
import { unfinishedRun } from "../run/preferences.js";
import { MODEL, REPOSITORY, readSetting, settings } from "../runtime/settings.js";
import { guardRepeatedPresses } from "../ui/controls.js";
import { DoctorPanel } from "./doctor-panel.js";
import { forgetAllKeys } from "./forget.js";
import { trialCommit } from "./trial-commit.js";

Object.assign(window, { tabloop });

const steps = [...document.querySelectorAll("details")];
const [repository, model, check, agent, files] = steps;

/**
 * @param {HTMLDetailsElement} next
 * @param {Event} saved A step that ends in a warning stays open, so that it can be read.
 */
function goTo(next, saved) {
  const { warned } = /** @type {CustomEvent} */ (saved).detail;
  for (const step of steps) step.open = step === next || (warned && step === saved.currentTarget);
  next.querySelector("summary")?.focus();
}

/**
 * @param {HTMLElement} step
 * @param {string} choice Empty while the step is not done.
 */
function mark(step, choice) {
  step.querySelector(".choice")?.replaceChildren(choice);
}

/** @param {string | null} changed The setting's key, or null for all of them. */
function markSaved(changed) {
  mark(model, readSetting(MODEL)?.model ?? "");
  if (changed && changed !== REPOSITORY) return;
  const config = tabloop.loadGitHubFSConfig();
  mark(repository, config ? placeName(config) : "");
}

repository.addEventListener("repository-saved", (event) => {
  mark(repository, /** @type {CustomEvent} */ (event).detail.name);
  goTo(model, event);
});
model.addEventListener("model-saved", (event) => goTo(check, event));
const openAgent = () => Object.assign(agent, { open: true });
check.append(new DoctorPanel(), trialCommit(openAgent));
check.addEventListener("examined", (event) => {
  const { grade, summary } = /** @type {CustomEvent} */ (event).detail;
  mark(check, grade === "failed" ? "" : summary);
  check.classList.toggle("partly", grade === "limited");
  if (grade !== "failed") openAgent();
});
check.addEventListener("cleared", () => mark(check, ""));
files.addEventListener("toggle", async () => {
  if (!files.open) return;
  const { GitHubExplorer } = await import("../components/github-explorer.js");
  if (files.lastChild instanceof GitHubExplorer) files.lastChild.refresh();
  else files.append(new GitHubExplorer());
});
const forgotten = /** @type {Element} */ (document.querySelector("#forgotten"));
document.querySelector("#forget")?.addEventListener("click", () => forgetAllKeys(document.body, forgotten));
settings.addEventListener("change", (event) => markSaved(/** @type {CustomEvent} */ (event).detail.key));
guardRepeatedPresses(document.body);
markSaved(null);
// After a reload, a run that was left half done is what the visitor came back for.
if (unfinishedRun()) for (const step of steps) step.open = step === agent;
