/** More agents at once would only meet the provider's rate limit sooner. */
const AT_ONCE = 2;

let working = 0;
/** @type {Set<() => void>} */
const queue = new Set();

/**
 * Does `work` once it is its turn, unless `signal` is aborted first.
 *
 * @param {() => Promise<void>} work
 * @param {AbortSignal} signal
 */
export async function inTurn(work, signal) {
  if (working < AT_ONCE) working++;
  else if (!(await waitForTurn(signal))) return;
  try {
    await work();
  } finally {
    const [next] = queue;
    if (next) next();
    else working--;
  }
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<boolean>}
 */
function waitForTurn(signal) {
  return new Promise((resolve) => {
    const go = () => resolve(queue.delete(go));
    queue.add(go);
    signal.addEventListener("abort", () => resolve(!queue.delete(go)));
    if (signal.aborted) resolve(!queue.delete(go));
  });
}
