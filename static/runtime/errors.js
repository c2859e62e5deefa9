/** A failure whose message names the cause and the cure. `kind` and `details` are as in Python. */
export class TabloopError extends Error {
  name = "TabloopError";

  /**
   * @param {string} message
   * @param {string} [kind]
   * @param {Record<string, any>} [details]
   */
  constructor(message, kind = "error", details = {}) {
    super(message);
    this.kind = kind;
    this.details = details;
  }
}

/**
 * @param {unknown} error
 * @returns {error is TabloopError}
 */
export function isConflict(error) {
  return error instanceof TabloopError && error.kind === "conflict";
}

/** Anything can be thrown. @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Throw `error` in a form that Python can catch. Pyodide knows an error by its stack, which a DOMException
 * from the browser may lack, and an `await` of one then never ends.
 * @param {any} error
 * @returns {never}
 */
export function throwToPython(error) {
  throw Object.assign(new Error(error.message), { name: error.name });
}
