// What the screen remembers that is no secret: limits, and where to commit without review.

import { readSetting, writeSetting } from "../runtime/settings.js";

const KEY = "tabloop-preferences";

/** @typedef {{maxSteps: number, maxCost: number | null, autoCommit: string[]}} Preferences */

/** @type {Preferences} */
const DEFAULTS = { maxSteps: 25, maxCost: null, autoCommit: [] };

/** @returns {Preferences} */
export function loadPreferences() {
  return { ...DEFAULTS, ...readSetting(KEY) };
}

/** @param {Partial<Preferences>} changed */
export function savePreferences(changed) {
  writeSetting(KEY, { ...loadPreferences(), ...changed });
}

/** @param {Record<string, string>} place */
function repositoryKey({ forge, api_url, owner, repo }) {
  return [api_url ?? forge, owner, repo].filter(Boolean).join("/").toLowerCase();
}

/** @param {Record<string, string>} place */
export function commitsAutomatically(place) {
  return loadPreferences().autoCommit.includes(repositoryKey(place));
}

/**
 * @param {Record<string, string>} place
 * @param {boolean} wanted
 */
export function setCommitsAutomatically(place, wanted) {
  const others = loadPreferences().autoCommit.filter((key) => key !== repositoryKey(place));
  savePreferences({ autoCommit: wanted ? [...others, repositoryKey(place)] : others });
}
