// What runs, their states and their places are called on screen.

/** @import { IconName } from '../ui/icons.js' */
/** @import { RepositoryConfig } from '../runtime/settings.js' */
/** @import { Phase } from './session.js' */

/** @type {Record<Phase, [mark: IconName, tone: string, label: string]>} */
export const PHASES = {
  new: ["circle", "muted", "Not started"],
  running: ["spinner", "accent", "Running"],
  waiting: ["shield", "warning", "Waiting for your approval"],
  stopping: ["spinner", "muted", "Stopping"],
  elsewhere: ["spinner", "muted", "Running elsewhere: you are watching"],
  done: ["done", "success", "Done"],
  stopped: ["pause", "muted", "Stopped"],
  limit: ["pause", "warning", "Paused"],
  failed: ["failed", "danger", "Failed"],
};

/** @type {Record<import('../api/events.js').Limit, string>} */
export const LIMITS = {
  steps: "Paused at the step limit",
  cost: "Paused at the spending limit",
  price: "Paused: the spending limit needs this model's price",
  repetition: "Paused because the agent keeps repeating itself",
};

/** What a commit's checks come to, as a tone and a label. */
export const CI = {
  passed: ["success", "Checks passed"],
  failed: ["danger", "Checks failed"],
  pending: ["warning", "Checks are pending"],
  blocked: ["warning", "A check is cancelled or waits for approval"],
  none: ["muted", "No check has run"],
  unknown: ["warning", "The checks could not be read"],
};

/** @param {{goal: string, title?: string | null, name?: string | null}} run */
export function runTitle({ goal, title, name }) {
  return (name ?? title ?? goal.replace(/^\/plan\s+/, "")).slice(0, 120);
}

/** @param {{owner?: string, repo?: string} | null | undefined} place */
export function placeName(place) {
  return [place?.owner, place?.repo].filter(Boolean).join("/") || "Browser workspace";
}

/** Its name and, where it has a choice of them, its branch. @param {RepositoryConfig} place */
export function placeAndBranch(place) {
  return [placeName(place), place.repo && place.branch].filter(Boolean).join(" · ");
}

/** The same for a saved config as for a run's location in that repository. @param {RepositoryConfig} place */
export function repositoryKey({ forge, api_url, owner, repo }) {
  const server = api_url ?? (repo ? "https://api.github.com" : forge);
  return [server, owner, repo].filter(Boolean).join("/").toLowerCase();
}
