// What the user has typed or ticked and no run holds yet. It is kept for each run, in localStorage.

// Not "tabloop-", which marks settings: Python would be sent each keystroke.
const PREFIX = "tabloop:draft:";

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
 */

/**
 * @param {string} id
 * @returns {Draft}
 */
export function loadDraft(id) {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + id) ?? "{}") ?? {};
  } catch {
    return {};
  }
}

/**
 * @param {string} id
 * @param {Draft} changed An empty or undefined part is removed.
 */
export function saveDraft(id, changed) {
  const parts = Object.entries({ ...loadDraft(id), ...changed }).filter(
    ([, part]) => part && (typeof part === "string" || Object.keys(part).length > 0),
  );
  try {
    if (parts.length > 0) localStorage.setItem(PREFIX + id, JSON.stringify(Object.fromEntries(parts)));
    else localStorage.removeItem(PREFIX + id);
  } catch {
    // Storage is full or blocked. Typing must go on working all the same.
  }
}

/** @param {string} id */
export function forgetDraft(id) {
  saveDraft(id, {
    message: undefined,
    sent: undefined,
    commit: undefined,
    review: undefined,
    viewed: undefined,
  });
}
