// Where a setting's JSON lies.
//
// Where other sites share the origin, a setting with a key that is not to be remembered is kept whole in
// sessionStorage, and without the key in localStorage. Whole, so that no other page can change where it goes.

export const OURS = /^(github-fs-config$|github-explorer-config$|tabloop-)/;
/** How the name of a setting that holds a sign-in to an MCP server begins. */
export const SIGN_INS = "tabloop-sign-in ";
const SECRET_FIELDS = ["api_key", "auth", "access_token", "refresh_token", "client_secret"];
const PLACE_FOR_A_KEY =
  /headers|command|(secret|token|key|password)s?["']?\s*:|\?[^"]*=|:\/\/[^"]*(@|\/[\w=-]{20})/i;
const SHARED_HOSTS = /\.(github\.io|gitlab\.io|codeberg\.page)\.?$/;

/** Whether other sites have this origin too, as all of a user's project pages do, and so can read its storage. */
export const originIsShared = SHARED_HOSTS.test(location.hostname);

/**
 * @param {string} key
 * @param {any} value
 * @param {boolean} [remember]
 */
export function store(key, value, remember) {
  const tabOnly = secretFields(key, value).filter(
    (name) => originIsShared && !(remember ?? outlastsTab(name, value[name])),
  );
  if (tabOnly.length > 0) {
    sessionStorage.setItem(key, JSON.stringify(value));
    const lasting = Object.entries(value).filter(([name]) => !tabOnly.includes(name));
    localStorage.setItem(key, JSON.stringify(Object.fromEntries(lasting)));
  } else {
    if (value === null || value === undefined) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
    sessionStorage.removeItem(key);
  }
}

/** Whether localStorage holds that key, in any setting. @param {string} field @param {string} secret */
export function outlastsTab(field, secret) {
  return savedKeys().some((key) => readFrom("localStorage", key)?.[field] === secret);
}

/**
 * @param {"localStorage" | "sessionStorage"} storage
 * @param {string} key
 * @returns {any}
 */
export function readFrom(storage, key) {
  try {
    return parse(window[storage].getItem(key));
  } catch {
    return null;
  }
}

/** @param {string | null} text @returns {any} */
export function parse(text) {
  try {
    return JSON.parse(text ?? "null");
  } catch {
    return null;
  }
}

/**
 * The fields of a setting that hold keys. A list of MCP servers counts if it has a place for one, since only
 * Python can tell: headers, a program, a field named like a secret, or an address with more than a short path.
 * @param {string} key
 * @param {any} value
 */
export function secretFields(key, value) {
  if (key !== "tabloop-mcp") return SECRET_FIELDS.filter((name) => value?.[name]);
  return Object.keys(value ?? {}).filter((level) => PLACE_FOR_A_KEY.test(value[level]));
}

export function savedKeys() {
  try {
    return Object.keys({ ...localStorage, ...sessionStorage }).filter((key) => OURS.test(key));
  } catch {
    return []; // Where storage is blocked, merely naming it throws.
  }
}
