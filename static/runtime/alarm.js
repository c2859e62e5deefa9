// A timer that can stop Python in the middle of a computation, with no thread or shared memory.

/**
 * Raise `signal` in Python once `seconds` have passed. Zero calls it off, as with setitimer.
 * Python polls its interrupt buffer while it computes, so a getter there can watch the clock.
 * @param {{setInterruptBuffer(buffer: any): void}} pyodide
 * @param {number} signal
 * @param {number} seconds
 */
export function setAlarm(pyodide, signal, seconds) {
  let due = performance.now() + seconds * 1000;
  const buffer = {
    get 0() {
      if (performance.now() < due) return 0;
      due = Infinity;
      return signal;
    },
    set 0(_) {},
  };
  pyodide.setInterruptBuffer(seconds ? buffer : undefined);
}
