import { call } from "../runtime/bridge.js";

/**
 * Run your own Python beside the agent, with access to its keys. Names stay defined for the next call.
 * @param {string} source May use `await`.
 * @returns {Promise<any>} The value of its last expression.
 */
export function runPython(source) {
  return call("python.run", { source });
}
