// What the screen remembers that is no secret: limits, where to commit without review, and the like.

import { readSetting, writeSetting } from "../runtime/settings.js";
import { repositoryKey } from "./labels.js";

/** @import { RepositoryConfig } from "../runtime/settings.js" */

const KEY = "tabloop-preferences";

/**
 * @typedef {object} Preferences
 * @property {number} maxSteps
 * @property {number | null} maxCost
 * @property {string[]} autoCommit
 * @property {boolean} notify Whether to show notifications, where the browser allows them.
 * @property {Record<string, string | undefined>} unfinished Run ids, by the path of the page.
 */

/** @type {Preferences} */
const DEFAULTS = { maxSteps: 25, maxCost: null, autoCommit: [], notify: true, unfinished: {} };

/** @returns {Preferences} */
export function loadPreferences() {
  return { ...DEFAULTS, ...readSetting(KEY) };
}

/** @param {Partial<Preferences>} changed */
export function savePreferences(changed) {
  writeSetting(KEY, { ...loadPreferences(), ...changed });
}

/** @param {RepositoryConfig} place */
export function commitsAutomatically(place) {
  return loadPreferences().autoCommit.includes(repositoryKey(place));
}

/**
 * @param {RepositoryConfig} place
 * @param {boolean} wanted
 */
export function setCommitsAutomatically(place, wanted) {
  const others = loadPreferences().autoCommit.filter((key) => key !== repositoryKey(place));
  savePreferences({ autoCommit: wanted ? [...others, repositoryKey(place)] : others });
}

/** The run that this page showed last, if work was left in it. */
export function unfinishedRun() {
  return loadPreferences().unfinished[location.pathname];
}

/** @param {string | undefined} id */
export function setUnfinishedRun(id) {
  if (id === unfinishedRun()) return;
  savePreferences({ unfinished: { ...loadPreferences().unfinished, [location.pathname]: id } });
}
