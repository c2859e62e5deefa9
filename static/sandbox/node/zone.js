// The TZ variable. A browser keeps its user's time zone, so for another one Date's local time is worked out
// here.

/** @import { Callback, Functions } from "./errors.js" */

const NativeDate = Date;
const { DateTimeFormat } = Intl;
const { parse, UTC } = Date;
const { getTime, setTime, getTimezoneOffset, toUTCString } = Date.prototype;

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;
const FIELDS = ["FullYear", "Month", "Date", "Day", "Hours", "Minutes", "Seconds", "Milliseconds"];

/** Date strings that say their own zone. An ISO date with no time is in UTC. */
const ZONED =
  /^[+-]?\d{4,6}(-\d\d){0,2}$|\dZ$|:\d\d(\.\d+)?\s*[+-]\d\d:?(\d\d)?\b|\b(GMT|UTC?|Z|[ECMP][SD]T)\b/i;

/** Undefined until a zone other than the browser's is chosen. @type {string | undefined} */
let timeZone;
/** By the style of the zone's name. @type {Map<string, Intl.DateTimeFormat>} */
const formats = new Map();

/** @param {string | undefined} name Left out, the browser's. One that is not known means UTC, as on Linux. */
export function setTimeZone(name) {
  const own = zoneNamed(undefined);
  const chosen = name === undefined ? own : zoneNamed(name.replace(/^:/, ""));
  if (timeZone === undefined && chosen === own) return;
  if (timeZone === undefined) replaceLocalTime();
  timeZone = chosen;
  formats.clear();
}

/** @param {string | undefined} name */
function zoneNamed(name) {
  try {
    return new DateTimeFormat("en-US", { timeZone: name }).resolvedOptions().timeZone;
  } catch {
    return "UTC";
  }
}

/** @type {(time: number, style: "long" | "longOffset") => string} */
function zoneName(time, style) {
  const format = formats.get(style) ?? new DateTimeFormat("en-US", { timeZone, timeZoneName: style });
  formats.set(style, format);
  return format.formatToParts(time).find(({ type }) => type === "timeZoneName")?.value ?? "";
}

/** How far the zone's clocks are ahead of UTC at a moment, in milliseconds. @param {number} time */
function offsetAt(time) {
  if (timeZone === "UTC" || Number.isNaN(new NativeDate(time).valueOf())) return 0;
  const [, sign, hours = 0, minutes = 0, seconds = 0] =
    zoneName(time, "longOffset").match(/([+-])(\d+):(\d+)(?::(\d+))?/) ?? [];
  return (sign === "-" ? -1 : 1) * ((Number(hours) * 60 + Number(minutes)) * MINUTE + Number(seconds) * 1000);
}

/**
 * The moment when the clocks show this. Around a change of the clocks, the earlier offset counts.
 * @param {number} clock
 */
function fromClock(clock) {
  const offsets = [offsetAt(clock - DAY), offsetAt(clock + DAY)];
  return clock - (offsets.find((offset) => offsetAt(clock - offset) === offset) ?? offsets[0]);
}

/** A date whose UTC fields are the local ones of this one. @param {Date} date @returns {any} */
function clockOf(date) {
  const time = getTime.call(date);
  return new NativeDate(time + offsetAt(time));
}

/** @param {unknown} value */
function parseLocally(value) {
  const text = `${value}`.trim();
  const time = parse(text);
  if (ZONED.test(text) || Number.isNaN(time)) return time;
  const clock = parse(/\dT\d/.test(text) ? `${text}Z` : `${text} UTC`);
  return fromClock(
    Number.isNaN(clock) ? time - getTimezoneOffset.call(new NativeDate(time)) * MINUTE : clock,
  );
}

/** @param {Date} date @returns {[day: string, time: string] | undefined} */
function describe(date) {
  const time = getTime.call(date);
  if (Number.isNaN(time)) return undefined;
  const [weekday, day, month, year, clock] = toUTCString.call(clockOf(date)).split(/,? /);
  const offset = zoneName(time, "longOffset").replace(/^GMT$/, "GMT+00:00").replace(":", "").slice(0, 8);
  return [`${weekday} ${month} ${day} ${year}`, `${clock} ${offset} (${zoneName(time, "long")})`];
}

function replaceLocalTime() {
  const prototype = /** @type {any} */ (NativeDate.prototype);
  /** @type {Functions} */
  const methods = {
    getTimezoneOffset() {
      return (getTime.call(this) - getTime.call(clockOf(this))) / MINUTE;
    },
  };
  for (const field of FIELDS) {
    methods[`get${field}`] = function () {
      return clockOf(this)[`getUTC${field}`]();
    };
    if (field === "Day") continue;
    methods[`set${field}`] = function (...values) {
      return setTime.call(this, fromClock(clockOf(this)[`setUTC${field}`](...values)));
    };
  }
  for (const [part, from, to] of /** @type {const} */ ([
    ["", 0, 2],
    ["Date", 0, 1],
    ["Time", 1, 2],
  ])) {
    const native = prototype[`toLocale${part}String`];
    methods[`toLocale${part}String`] = function (locales, options) {
      return native.call(this, locales, inZone(options));
    };
    methods[`to${part}String`] = function () {
      return describe(this)?.slice(from, to).join(" ") ?? "Invalid Date";
    };
  }
  Object.assign(prototype, methods);
  NativeDate.parse = parseLocally;

  /** @type {Callback} */
  const timeOf = (...args) =>
    args.length > 1
      ? fromClock(Reflect.apply(UTC, null, args))
      : typeof args[0] === "string"
        ? parseLocally(args[0])
        : args[0];
  prototype.constructor = new Proxy(NativeDate, {
    apply: () => `${new NativeDate()}`,
    construct: (target, args, newTarget) =>
      Reflect.construct(target, args.length > 0 ? [timeOf(...args)] : [], newTarget),
  });
  if (globalThis.Date === NativeDate) globalThis.Date = prototype.constructor;
  Intl.DateTimeFormat = new Proxy(DateTimeFormat, {
    apply: (target, _, [locales, options]) => target(locales, inZone(options)),
    construct: (target, [locales, options], newTarget) =>
      Reflect.construct(target, [locales, inZone(options)], newTarget),
  });
}

/** @param {Intl.DateTimeFormatOptions} [options] */
function inZone(options) {
  return { ...options, timeZone: options?.timeZone ?? timeZone };
}
