// Settings, keys among them, as JSON in localStorage.
//
// Two settings hold the current repository and model. Each one's key is also kept in a setting of its own, by
// server and owner or by provider and address, where it outlasts a switch.

import { messageOf, TabloopError } from "./errors.js";
import { nameOf, sameRepository, serverOf, TOKENS, tokenSetting, withoutToken } from "./repository-names.js";
import { OURS, outlastsTab, parse, readFrom, savedKeys, secretFields, store } from "./storage.js";

/**
 * @typedef {object} RepositoryConfig
 * @property {string} [owner]
 * @property {string} [repo]
 * @property {string} [branch]
 * @property {string} [auth]
 * @property {string} [email]
 * @property {string} [api_url]
 * @property {string} [forge]
 *
 * @typedef {RepositoryConfig & {also?: string}} Token `also` has the other owners that it serves, between spaces.
 * @typedef {{model: string, api_key?: string, base_url?: string, protocol?: string, price?: string}} ModelConfig
 */

export const REPOSITORY = "github-fs-config";
export const MODEL = "tabloop-model";
export const MODEL_KEYS = "tabloop-key ";
export const WORKSPACE = { forge: "workspace" };
const RECENT = "tabloop-recent";
const RECENT_KEPT = 30;
/** In sessionStorage: the repository that this tab stays in, `despite` the one that another tab has saved. */
const STAYING = "tabloop:staying";
/** Changes before a tab saves a repository, to `true`, and after it, to a random number. */
const SAVING = "tabloop:saving";
/** Set and removed at once, to tell other tabs that everything was forgotten, also where nothing was saved. */
const FORGETTING = "tabloop:forgetting";
/** Fires "change" (detail: {key}; null for all of them) when this tab or another changes a setting. */
export const settings = new EventTarget();

/** The saved repository and SAVING, as far as this tab has had their events. */
const heard = { config: readFrom("localStorage", REPOSITORY), saving: readFrom("localStorage", SAVING) };

addEventListener("storage", ({ key, oldValue, newValue }) => {
  const saving = readFrom("localStorage", SAVING);
  if (key === SAVING && saving !== true && saving === parse(newValue)) heard.saving = saving;
  if (key === FORGETTING && newValue) announce(null);
  if (key !== null && !OURS.test(key)) return;
  if (key === REPOSITORY) {
    heard.config = parse(newValue);
    if (stay(parse(oldValue), heard.config)) return;
  } else if (newValue === null) for (const each of key ? [key] : savedKeys()) dropTabCopy(each);
  if (!readFrom("localStorage", RECENT)) sessionStorage.removeItem(STAYING); // Everything is forgotten.
  announce(key);
});

/** Null if it is unset or is not JSON. @param {string} key @returns {any} */
export function readSetting(key) {
  const stored = key === REPOSITORY ? heardRepository() : readFrom("localStorage", key);
  const staying = key === REPOSITORY && stayingIn(stored);
  if (staying) return staying.repo ? { ...staying, auth: savedToken(staying)?.auth } : null;
  return readFrom("sessionStorage", key) ?? stored;
}

/** Whether the setting holds keys, and they outlast this tab. @param {string} key */
export function isRemembered(key) {
  const value = readSetting(key);
  const fields = secretFields(key, value);
  return fields.length > 0 && fields.every((name) => outlastsTab(name, value[name]));
}

/**
 * @param {string} key New ones start with "tabloop-", so that Python gets them and forgetting finds them.
 * @param {any} value Null removes it.
 * @param {boolean} [remember] On a shared origin, whether its keys outlast the tab. Left out, only those that
 *   already do.
 */
export function writeSetting(key, value, remember) {
  try {
    const keep = { [REPOSITORY]: keepRepository, [MODEL]: keepModel }[key];
    // What is replaced may never have come through here: a program or an earlier release wrote it.
    keep?.(readFrom("localStorage", key), true);
    keep?.(value, remember);
    if (key === REPOSITORY) storeRepository(value, remember);
    else store(key, value, remember);
  } catch (error) {
    throw new TabloopError(
      `The browser did not save the setting (${messageOf(error)}). Allow this site to store data.`,
      "storage",
    );
  }
  announce(key);
}

/** @returns {Record<string, any>} */
export function allSettings() {
  return Object.fromEntries([REPOSITORY, ...savedKeys()].map((key) => [key, readSetting(key)]));
}

export function forgetSettings() {
  for (const key of [SAVING, STAYING, ...savedKeys()]) store(key, null);
  for (const value of [true, null]) store(FORGETTING, value);
  announce(null);
}

/** Takes a token or a model's key out of every setting that holds it. @param {string} secret */
export function forgetKey(secret) {
  // Python refuses a token once a setting that held it is gone, so first it must have one of its own.
  keepRepository(readFrom("localStorage", REPOSITORY), true);
  announce(RECENT);
  for (const key of savedKeys()) {
    for (const storage of /** @type {const} */ (["localStorage", "sessionStorage"])) {
      const value = readFrom(storage, key);
      if (secretOf(value) !== secret) continue;
      // A repository is of use without a token. A model without its key is not.
      if (key.endsWith("-config")) window[storage].setItem(key, JSON.stringify(withoutToken(value)));
      else store(key, null);
      // Its owners stay on record, so that another account's token does not take its place unasked.
      if (key.startsWith(TOKENS)) store(key, { ...withoutToken(value), email: undefined });
    }
  }
  for (const key of [REPOSITORY, MODEL]) announce(key);
}

// Repositories

/** @returns {RepositoryConfig | null} */
export function loadGitHubFSConfig() {
  return readSetting(REPOSITORY);
}

/** @param {RepositoryConfig | null} config Null forgets the current repository and its token. */
export function saveGitHubFSConfig(config) {
  const left = config ? null : loadGitHubFSConfig();
  writeSetting(REPOSITORY, config);
  if (left?.auth) forgetKey(left.auth);
  if (left) forgetRepository(left);
}

/** Makes `place` the current repository, with the token that was saved for it. @param {RepositoryConfig} place */
export function switchTo(place) {
  if (place.repo) return writeSetting(REPOSITORY, { auth: savedToken(place)?.auth, ...place });
  writeSetting(REPOSITORY, null);
  writeSetting(RECENT, recentWith(WORKSPACE));
}

/** The latest first, each on the branch that it was left on, and without tokens. @returns {RepositoryConfig[]} */
export function recentRepositories() {
  const recent = readFrom("localStorage", RECENT);
  return Array.isArray(recent) ? recent.filter(Boolean) : [];
}

/** Takes it off the recent ones. Its token stays, for the owner's others. @param {RepositoryConfig} place */
export function forgetRepository(place) {
  writeSetting(RECENT, recentWith(place).slice(1));
}

/**
 * The token that was saved for the owner of `place`, on its server. Without one, Python may take another owner's.
 * @param {RepositoryConfig} place
 * @returns {Token | undefined}
 */
export function savedToken(place) {
  const tokens = [readFrom("localStorage", REPOSITORY), ...tokensOn(place)].filter((token) => token?.auth);
  return (
    tokens.find((token) => tokenSetting(token) === tokenSetting(place)) ??
    tokens.find((token) => otherOwners(token).includes(nameOf(place)[0]))
  );
}

/** @param {RepositoryConfig | null} config @param {boolean} [remember] */
function keepRepository(config, remember) {
  if (typeof config?.repo !== "string") return;
  store(RECENT, recentWith(withoutToken(config)));
  const { forge, api_url, auth, email } = config;
  if (!auth) return;
  // A token that serves several owners is kept once, so that replacing it replaces it for all of them.
  const [[owner], tokens] = [nameOf(config), tokensOn(config)];
  const own = tokens.find((token) => token.owner === owner);
  const lender = own?.auth === auth ? undefined : tokens.find((token) => token.auth === auth);
  for (const token of tokens.filter((each) => each !== own)) {
    const others = otherOwners(token).filter((other) => other !== owner);
    const also = [...others, ...(token === lender ? [owner] : [])].sort().join(" ") || undefined;
    if (token === lender) store(tokenSetting(token), { ...token, also }, remember);
    else if (also !== token.also) store(tokenSetting(token), { ...token, also });
  }
  store(
    tokenSetting(config),
    lender ? null : { forge, api_url, owner, auth, email, also: own?.also },
    remember,
  );
}

/** @param {RepositoryConfig} first */
function recentWith(first) {
  const others = recentRepositories().filter((place) => !sameRepository(place, first));
  return [first, ...others].slice(0, RECENT_KEPT);
}

/** @param {RepositoryConfig | null} config @param {boolean} [remember] */
function storeRepository(config, remember) {
  store(SAVING, true);
  try {
    store(REPOSITORY, config, remember);
    sessionStorage.removeItem(STAYING);
  } finally {
    heard.saving = Math.random();
    store(SAVING, heard.saving);
  }
}

/** The saved repository. Another tab's choice shows before its event does, and is passed over until then. */
function heardRepository() {
  const saving = readFrom("localStorage", SAVING);
  if (saving === null || saving === heard.saving) heard.config = readFrom("localStorage", REPOSITORY);
  return structuredClone(heard.config);
}

/**
 * Keeps this tab where it was when another tab saves a different repository or branch. False if it follows
 * instead, as it does from a place that nobody chose.
 * @param {RepositoryConfig | null} before
 * @param {RepositoryConfig | null} despite
 */
function stay(before, despite) {
  const staying = stayingIn(before);
  const place = staying ?? readFrom("sessionStorage", REPOSITORY) ?? before ?? WORKSPACE;
  const wasChosen = staying || recentRepositories().some((each) => sameRepository(each, place));
  const isSame = sameRepository(place, despite) && place.branch === despite?.branch;
  if (!isSame) sessionStorage.removeItem(REPOSITORY);
  if (isSame || !wasChosen) {
    sessionStorage.removeItem(STAYING);
    return false;
  }
  // `auth` keeps its position, since listeners compare configs as JSON.
  const kept = {
    place: { ...place, auth: "auth" in place ? "" : undefined },
    despite: withoutToken(despite),
  };
  sessionStorage.setItem(STAYING, JSON.stringify(kept));
  return true;
}

/**
 * Where this tab stays, unless a program in it has saved another repository since.
 * @param {RepositoryConfig | null} stored
 * @returns {RepositoryConfig | undefined}
 */
function stayingIn(stored) {
  const { place, despite } = readFrom("sessionStorage", STAYING) ?? {};
  return JSON.stringify(despite) === JSON.stringify(withoutToken(stored)) ? place : undefined;
}

/** @param {RepositoryConfig} place @returns {Token[]} */
function tokensOn(place) {
  return settingsUnder(TOKENS).filter((token) => token.auth && serverOf(token) === serverOf(place));
}

/** @param {Token} token */
function otherOwners({ also }) {
  return also ? String(also).split(" ") : [];
}

// Models

/** The name of the setting that keeps the key for a model's provider and address. @param {ModelConfig} config */
export function modelKeySetting({ model, base_url }) {
  return `${MODEL_KEYS}${model.split(":")[0]} ${base_url ?? ""}`.trim();
}

/** @param {ModelConfig | null} config @param {boolean} [remember] */
function keepModel(config, remember) {
  if (typeof config?.model !== "string") return;
  const key = modelKeySetting(config);
  if (config.api_key || !readSetting(key)?.api_key) store(key, config, remember);
}

// Storage

/** The values of the settings whose names start with `prefix`. @param {string} prefix @returns {any[]} */
export function settingsUnder(prefix) {
  const keys = savedKeys().filter((key) => key.startsWith(prefix));
  return keys.sort().map(readSetting).filter(Boolean);
}

/** What another tab removes is forgotten in this one too, wherever its key is. @param {string} key */
function dropTabCopy(key) {
  const secret = key !== MODEL && secretOf(readFrom("sessionStorage", key));
  const holders = [REPOSITORY, MODEL].filter((each) => secretOf(readFrom("sessionStorage", each)) === secret);
  for (const each of [key, ...(secret ? holders : [])]) sessionStorage.removeItem(each);
}

/** @param {any} value @returns {string | undefined} */
function secretOf(value) {
  return value?.auth || value?.api_key;
}

/** @param {string | null} key */
function announce(key) {
  settings.dispatchEvent(new CustomEvent("change", { detail: { key } }));
}
