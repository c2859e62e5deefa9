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

/** Anything can be thrown. @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
