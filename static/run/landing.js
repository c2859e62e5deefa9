// A commit can land after the tab that sent it has gone. Python finds out each time that it reads the run's changes.

/** As in py/tabloop/loop/commits.py. */
const LANDING_SECONDS = 120;

/**
 * Schedules another look at such a commit: ever less often, and none once it can no longer land.
 *
 * @param {number} sent When it was announced, in seconds since 1970.
 * @param {() => void} look
 * @returns {number} The timer, or 0.
 */
export function lookAgainLater(sent, look) {
  const age = Date.now() / 1000 - sent;
  return age < LANDING_SECONDS ? setTimeout(look, 1000 * Math.max(2, age / 2)) : 0;
}
