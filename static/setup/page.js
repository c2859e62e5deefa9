// github-fs-demo.html: each step opens the next when it is done.

import * as tabloop from "../tabloop.js";
import "../components/model-form.js";
import "../components/repository-form.js";
import "../components/tabloop-agent.js";
import { forgetSettings, readSetting, settings } from "../runtime/settings.js";
import { liveCheck } from "./live-check.js";

Object.assign(window, { tabloop });

const steps = [...document.querySelectorAll("details")];
const [repository, model, check, agent, files] = steps;

/** @param {HTMLDetailsElement} next */
function goTo(next) {
  for (const step of steps) step.open = step === next;
  next.querySelector("summary")?.focus();
}

/**
 * @param {HTMLElement} step
 * @param {string} choice Empty while the step is not done.
 */
function mark(step, choice) {
  step.querySelector(".choice")?.replaceChildren(choice);
}

function markSaved() {
  const config = tabloop.loadGitHubFSConfig();
  mark(repository, [config?.owner, config?.repo].filter(Boolean).join("/"));
  mark(model, readSetting("tabloop-model")?.model ?? "");
}

repository.addEventListener("repository-saved", (event) => {
  mark(repository, /** @type {CustomEvent} */ (event).detail.name);
  goTo(model);
});
model.addEventListener("model-saved", () => goTo(check));
check.append(
  liveCheck(() => {
    mark(check, "Passed");
    agent.open = true;
  }),
);
files.addEventListener("toggle", async () => {
  if (!files.open) return;
  const { GitHubExplorer } = await import("../components/github-explorer.js");
  if (files.lastChild instanceof GitHubExplorer) files.lastChild.refresh();
  else files.append(new GitHubExplorer());
});
document.querySelector("#forget")?.addEventListener("click", () => {
  forgetSettings();
  document.querySelector("#forgotten")?.replaceChildren("All keys and settings are forgotten.");
});
settings.addEventListener("change", markSaved);
markSaved();
