// The browser's clocks tick in milliseconds, or in tenths of one. Code that is used to Linux expects two readings to
// differ, and divides by the time between them.

import { memory } from "./engine.js";

const [REAL_TIME, MONOTONIC] = [0, 1];
/** The monotonic clock of a machine does not start with the process. */
const UPTIME_MILLISECONDS = 3_600_000;

const last = [0n, 0n];

/** @param {any} stock Emscripten's functions. */
export function clockCalls(stock) {
  return {
    /** @type {(clock: number, precision: bigint, resultAt: number) => number} */
    clock_time_get(clock, precision, resultAt) {
      if (clock !== REAL_TIME && clock !== MONOTONIC) return stock.clock_time_get(clock, precision, resultAt);
      const milliseconds = clock === REAL_TIME ? Date.now() : performance.now() + UPTIME_MILLISECONDS;
      const now = BigInt(Math.round(milliseconds * 1000)) * 1000n;
      // A datetime counts in microseconds. The step must not add up to a clock that runs fast.
      const step = clock === REAL_TIME && last[clock] - now < 999_000n ? 1000n : 1n;
      last[clock] = now > last[clock] ? now : last[clock] + step;
      memory().setBigInt64(resultAt >>> 0, last[clock], true);
      return 0;
    },
  };
}
