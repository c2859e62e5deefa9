import { call } from "../runtime/bridge.js";
import { TabloopError } from "../runtime/errors.js";
import { button, note } from "./controls.js";
import { h } from "./dom.js";

/**
 * Makes a commit, waiting for as long as the forge is out of reach.
 *
 * @template T
 * @param {() => Promise<T>} commit Calling it again must not make a second commit.
 * @param {(waiting: HTMLElement) => void} show Gets the note that says so, once.
 * @param {AbortController} [stop] Ends the wait, as the note's button does.
 * @returns {Promise<T | undefined>} Undefined if the wait was stopped.
 */
export async function commitWhenOnline(commit, show, stop = new AbortController()) {
  /** @type {HTMLElement | undefined} */
  let waiting;
  try {
    while (!stop.signal.aborted) {
      try {
        return await commit();
      } catch (error) {
        const origin = error instanceof TabloopError && error.details.offline;
        if (!origin) throw error;
        if (!waiting) {
          waiting = waitingNote(stop);
          show(waiting);
        }
        await call("runs.until_online", { origin }, { signal: stop.signal }).catch((failure) => {
          if (!stop.signal.aborted) throw failure;
        });
      }
    }
  } finally {
    waiting?.remove();
  }
}

/** @param {AbortController} stop */
function waitingNote(stop) {
  const text = h("p", { class: "grow" }, "Waiting for the network. The commit is made when it is back.");
  const row = h(
    "div",
    { class: "row wrap" },
    text,
    button("Stop waiting", () => stop.abort(), { icon: "stop" }),
  );
  return Object.assign(note("warning", row), { role: "status" });
}
