// Numbers and times as people read them.

// Made on use, since the first formatter loads the locale's data, which would delay the page's start.
/** @type {Intl.NumberFormat | undefined} */
let compact;
/** @type {Intl.RelativeTimeFormat | undefined} */
let relative;

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} dollars */
export function money(dollars) {
  return `$${dollars.toFixed(dollars > 0 && dollars < 0.1 ? 4 : 2)}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  return whole < 60 ? `${whole} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

/**
 * What a step or a run has used.
 *
 * @param {{input: number, output: number, cost: number | null, seconds: number}} used
 */
export function spending({ input, output, cost, seconds }) {
  compact ??= new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
  const tokens = `${compact.format(input)} tokens in, ${compact.format(output)} out`;
  return `${tokens} · ${cost === null ? "cost unknown" : money(cost)} · ${duration(seconds)}`;
}

/** @param {number} time In seconds since 1970. */
export function ago(time) {
  const minutes = Math.floor((Date.now() / 1000 - time) / 60);
  if (minutes < 1) return "just now";
  relative ??= new Intl.RelativeTimeFormat("en", { numeric: "auto" });
  if (minutes < 60) return relative.format(-minutes, "minute");
  if (minutes < 24 * 60) return relative.format(-Math.floor(minutes / 60), "hour");
  return relative.format(-Math.floor(minutes / (24 * 60)), "day");
}
