// Settings, keys among them, as JSON in localStorage.
//
// Where other sites share the origin, a setting with a key that is not to be remembered is kept whole in
// sessionStorage, and without the key in localStorage. Whole, so that no other page can change where it goes.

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

export const REPOSITORY = "github-fs-config";
const OURS = /^(github-fs-config$|github-explorer-config$|tabloop-)/;
const SHARED_HOSTS = /\.(github\.io|gitlab\.io|codeberg\.page)\.?$/;

/** Whether other sites have this origin too, as all of a user's project pages do, and so can read its storage. */
export const originIsShared = SHARED_HOSTS.test(location.hostname);

/** Fires "change" (detail: {key}; null for all of them) when this tab or another changes a setting. */
export const settings = new EventTarget();

addEventListener("storage", ({ key, newValue }) => {
  if (key !== null && !OURS.test(key)) return;
  // What another tab removes is forgotten in this one too.
  if (newValue === null) for (const each of key ? [key] : savedKeys()) sessionStorage.removeItem(each);
  announce(key);
});

/** Null if it is unset or is not JSON. @param {string} key @returns {any} */
export function readSetting(key) {
  return readFrom("sessionStorage", key) ?? readFrom("localStorage", key);
}

/** Whether the setting holds keys, and they outlast this tab. @param {string} key */
export function isRemembered(key) {
  return !readFrom("sessionStorage", key) && secretFields(key, readFrom("localStorage", key)).length > 0;
}

/**
 * @param {string} key New ones start with "tabloop-", so that Python gets them and forgetting finds them.
 * @param {any} value Null removes it.
 * @param {boolean} [remember] On a shared origin, whether its keys outlast the tab. Left out, only those that
 *   already do.
 */
export function writeSetting(key, value, remember) {
  const stored = readFrom("localStorage", key);
  const tabOnly = secretFields(key, value).filter(
    (name) => originIsShared && !(remember ?? value[name] === stored?.[name]),
  );
  try {
    if (tabOnly.length > 0) {
      sessionStorage.setItem(key, JSON.stringify(value));
      const lasting = Object.entries(value).filter(([name]) => !tabOnly.includes(name));
      localStorage.setItem(key, JSON.stringify(Object.fromEntries(lasting)));
    } else {
      if (value === null || value === undefined) localStorage.removeItem(key);
      else localStorage.setItem(key, JSON.stringify(value));
      sessionStorage.removeItem(key);
    }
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
  for (const key of savedKeys()) {
    localStorage.removeItem(key);
    sessionStorage.removeItem(key);
  }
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

/**
 * @param {"localStorage" | "sessionStorage"} storage
 * @param {string} key
 * @returns {any}
 */
function readFrom(storage, key) {
  try {
    return JSON.parse(window[storage].getItem(key) ?? "null");
  } catch {
    return null;
  }
}

/**
 * The fields of a setting that hold keys. A list of MCP servers counts if it has headers.
 * @param {string} key
 * @param {any} value
 */
function secretFields(key, value) {
  if (key !== "tabloop-mcp") return ["api_key", "auth"].filter((name) => value?.[name]);
  return Object.keys(value ?? {}).filter((level) => /"headers"/.test(value[level]));
}

function savedKeys() {
  try {
    return Object.keys({ ...localStorage, ...sessionStorage }).filter((key) => OURS.test(key));
  } catch {
    return []; // Where storage is blocked, merely naming it throws.
  }
}

/** @param {string | null} key */
function announce(key) {
  settings.dispatchEvent(new CustomEvent("change", { detail: { key } }));
}
