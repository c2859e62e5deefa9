// Errors as Node.js makes them, and the ones for what the sandbox lacks.

/** @typedef {(this: any, ...args: any[]) => any} Callback */
/**
 * A part of Node's API, whose arguments come from other people's code.
 * @typedef {Record<string, Callback>} Functions
 */

/**
 * @param {string} code
 * @param {string} message
 * @param {ErrorConstructor} [Type]
 * @returns {Error & Record<string, any>}
 */
export function codedError(code, message, Type = Error) {
  const error = Object.assign(new Type(message), { code });
  captureStack(error, codedError);
  return error;
}

/**
 * @param {string} name
 * @param {string} expected
 * @param {any} value
 */
export function invalidType(name, expected, value) {
  const message = `The "${name}" argument must be ${expected}. Received ${describe(value)}`;
  return codedError("ERR_INVALID_ARG_TYPE", message, TypeError);
}

/** @param {unknown} value */
export function checkFunction(value, name = "callback") {
  if (typeof value !== "function") throw invalidType(name, "of type function", value);
}

/** @param {AbortSignal} signal */
export function abortError(signal) {
  const error = new Error("The operation was aborted", { cause: signal.reason });
  return Object.assign(error, { code: "ABORT_ERR", name: "AbortError" });
}

/** @param {string} what */
export function unavailable(
  what,
  advice = "Leave out the code that needs it, and say that it went untested.",
) {
  return codedError("ERR_SANDBOX", `${what} is not available in the sandbox. ${advice}`);
}

/**
 * Functions that only throw, for names that must exist. Each can also be extended or called with `new`.
 * @param {string} module
 * @param {string} names Separated by spaces.
 * @returns {Functions}
 */
export function refusing(module, names) {
  const refuse = (/** @type {string} */ name) =>
    function refused() {
      throw unavailable(`${module}.${name}`);
    };
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, refuse(name)]));
}

/**
 * Sets the error's stack, from the caller of `above`.
 * @param {object} error
 * @param {Function} above
 */
export function captureStack(error, above) {
  /** @type {any} */ (Error).captureStackTrace?.(error, above);
}

/** @param {any} value */
function describe(value) {
  if (value === null || value === undefined) return `${value}`;
  if (typeof value === "function") return `function ${value.name}`;
  if (typeof value === "object") return `an instance of ${value.constructor?.name ?? "Object"}`;
  return `type ${typeof value} (${typeof value === "string" ? `'${value}'` : String(value)})`;
}
