// Settings, keys among them. They are JSON in localStorage, and nowhere else.

import { messageOf, TabloopError } from "./errors.js";

/**
 * @typedef {object} RepositoryConfig
 * @property {string} [owner]
 * @property {string} [repo]
 * @property {string} [branch]
 * @property {string} [auth]
 * @property {string} [email]
 * @property {string} [api_url]
 * @property {string} [forge]
 */

const REPOSITORY = "github-fs-config";
const OURS = /^(github-fs-config$|github-explorer-config$|tabloop-)/;

/** Fires "change" (detail: {key}; null for all of them) when this tab or another changes a setting. */
export const settings = new EventTarget();

addEventListener("storage", ({ key }) => {
  if (key === null || OURS.test(key)) announce(key);
});

/** Null if it is unset or is not JSON. @param {string} key @returns {any} */
export function readSetting(key) {
  try {
    return JSON.parse(localStorage.getItem(key) ?? "null");
  } catch {
    return null;
  }
}

/**
 * @param {string} key New ones start with "tabloop-", so that Python gets them and forgetting finds them.
 * @param {unknown} value Null removes it.
 */
export function writeSetting(key, value) {
  try {
    if (value === null || value === undefined) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
  } catch (error) {
    throw new TabloopError(
      `The browser did not save the setting (${messageOf(error)}). Allow this site to store data.`,
      "storage",
    );
  }
  announce(key);
}

export function allSettings() {
  return Object.fromEntries(savedKeys().map((key) => [key, readSetting(key)]));
}

export function forgetSettings() {
  for (const key of savedKeys()) localStorage.removeItem(key);
  announce(null);
}

/** @returns {RepositoryConfig | null} */
export function loadGitHubFSConfig() {
  return readSetting(REPOSITORY);
}

/** @param {RepositoryConfig | null} config */
export function saveGitHubFSConfig(config) {
  writeSetting(REPOSITORY, config);
}

function savedKeys() {
  try {
    return Object.keys(localStorage).filter((key) => OURS.test(key));
  } catch {
    return []; // Where storage is blocked, merely naming it throws.
  }
}

/** @param {string | null} key */
function announce(key) {
  settings.dispatchEvent(new CustomEvent("change", { detail: { key } }));
}
