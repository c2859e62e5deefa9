// What the user has typed or ticked and no run holds yet. It is kept for each run, in localStorage, and
// attached files in IndexedDB.

import { readFrom } from "../runtime/storage.js";

/** @import { Mode } from '../api/events.js' */
/** @import { Choice } from '../review/commit-form.js' */

// Not "tabloop-", which marks settings: Python would be sent each keystroke.
const PREFIX = "tabloop:draft:";
// Apart from the draft, since a tab that saves a draft undoes what another wrote to it a moment before.
const MODE_PREFIX = "tabloop:mode:";
const WAITING_PREFIX = "tabloop:waiting:";
const ATTACHED = "tabloop:attached";

/** Stands in for the id of a run that is not stored yet. An id never holds a slash. */
export const NEW_RUN = `new/${location.pathname}`;

/**
 * @typedef {object} Draft
 * @property {string} [message] What is in the field for goals and messages.
 * @property {Record<string, string>} [sent] Messages on their way to the run's log, by a random id.
 * @property {{message?: string, branch?: string, propose?: boolean, on?: string}} [commit] The commit form.
 * @property {{text: string, before: string}} [plan] An issue's edited plan, and the one that it started from.
 * @property {import('./review-editor.js').ReviewEdits} [review] The edits to a review that is not posted yet.
 * @property {Record<string, string>} [viewed] By path, the id of the change that was viewed.
 * @property {Record<string, import('../review/source.js').Comment>} [comments] Those on lines that are not sent yet, by id.
 */

/**
 * @param {string} id
 * @returns {Draft}
 */
export function loadDraft(id) {
  return readFrom("localStorage", PREFIX + id) ?? {};
}

/**
 * @param {string} id
 * @param {Draft} changed An empty or undefined part is removed.
 */
export function saveDraft(id, changed) {
  const parts = Object.entries({ ...loadDraft(id), ...changed }).filter(
    ([, part]) => part && (typeof part === "string" || Object.keys(part).length > 0),
  );
  write(PREFIX + id, parts.length > 0 ? Object.fromEntries(parts) : undefined);
}

/**
 * @param {string} id
 * @returns {Mode | undefined} The mode that was chosen, until the run's log has it.
 */
export function loadMode(id) {
  return readFrom("localStorage", MODE_PREFIX + id) ?? undefined;
}

/**
 * @param {string} id
 * @param {Mode | undefined} mode
 */
export function saveMode(id, mode) {
  write(MODE_PREFIX + id, mode);
}

/**
 * Keeps a commit that waits for the network over a reload. It ends with its tab, so that none is made days later.
 *
 * @param {string} id
 * @param {Choice} choice
 */
export function keepWaitingCommit(id, choice) {
  write(WAITING_PREFIX + id, choice, "sessionStorage");
}

/** The ids of the runs whose commit waits in this tab. */
export function runsWithWaitingCommit() {
  try {
    const keys = Object.keys(sessionStorage).filter((key) => key.startsWith(WAITING_PREFIX));
    return keys.map((key) => key.slice(WAITING_PREFIX.length));
  } catch {
    return []; // Storage is blocked.
  }
}

/**
 * @param {string} id
 * @returns {Choice | null}
 */
export function takeWaitingCommit(id) {
  const choice = readFrom("sessionStorage", WAITING_PREFIX + id);
  write(WAITING_PREFIX + id, undefined, "sessionStorage");
  return choice;
}

/**
 * @param {string} key
 * @param {unknown} value Undefined removes it.
 * @param {"localStorage" | "sessionStorage"} [storage]
 */
function write(key, value, storage = "localStorage") {
  try {
    if (value === undefined) window[storage].removeItem(key);
    else window[storage].setItem(key, JSON.stringify(value));
  } catch {
    // Storage is full or blocked. Typing must go on working all the same.
  }
}

/**
 * @param {string} id
 * @returns {Promise<File[]>} The files that are attached to the draft.
 */
export async function loadAttached(id) {
  return (await onAttached((files) => files.get(id))) ?? [];
}

/**
 * @param {string} id
 * @param {File[]} attached
 */
export async function saveAttached(id, attached) {
  await onAttached((files) => (attached.length > 0 ? files.put(attached, id) : files.delete(id)));
}

/**
 * Makes one request of the database of attached files. If storage is full or blocked, it gives undefined.
 *
 * @param {(files: IDBObjectStore) => IDBRequest} request
 */
async function onAttached(request) {
  const result = (/** @type {IDBRequest} */ made) =>
    new Promise((resolve, onerror) =>
      Object.assign(made, { onsuccess: () => resolve(made.result), onerror }),
    );
  let database;
  try {
    const opening = indexedDB.open(ATTACHED);
    opening.onupgradeneeded = () => opening.result.createObjectStore("files");
    database = await result(opening);
    return await result(request(database.transaction("files", "readwrite").objectStore("files")));
  } catch {
    return undefined;
  } finally {
    database?.close();
  }
}

/** @param {string} id */
export function forgetDraft(id) {
  saveAttached(id, []);
  saveMode(id, undefined);
  takeWaitingCommit(id);
  write(PREFIX + id, undefined);
}
