// The C library's local time. Emscripten's is the browser's. Ours is UTC, or what runtime/_sandbox/zones.py makes of TZ.

import { c, engine, readInt, writeInt } from "./engine.js";

/** @typedef {[offset: number, isSummer: number, name: string]} ZoneFacts */

/** Fields of a `struct tm`. */
const [IS_SUMMER, OFFSET] = [32, 36];
const NAME_BYTES = 17;
const DAY = 86_400;

/** @type {(seconds: number) => ZoneFacts} */
let zoneAt = () => [0, 0, "UTC"];

/** @param {typeof zoneAt} next */
export function setZone(next) {
  zoneAt = next;
}

/** @param {any} stock Emscripten's functions. */
export function localTimeCalls(stock) {
  /** @type {(time: bigint, fields: number) => void} */
  function localtime(time, fields) {
    const [offset, isSummer, name] = zoneAt(Number(time));
    stock._gmtime_js(time + BigInt(offset), fields);
    writeInt(fields + IS_SUMMER, isSummer);
    writeInt(fields + OFFSET, offset);
    engine.stringToUTF8(name, readInt(c.tzname.value + 4 * isSummer), NAME_BYTES);
  }

  return {
    _localtime_js: localtime,
    /** @param {number} fields */
    _mktime_js(fields) {
      const wanted = readInt(fields + IS_SUMMER);
      const local = Number(stock._timegm_js(fields));
      // Near a change of the clocks, the time can be meant by the offset before it or by the one after.
      const offsets = [-DAY, DAY, -182 * DAY].map((shift) => zoneAt(local + shift));
      const fits = (/** @type {ZoneFacts} */ [offset]) => zoneAt(local - offset)[0] === offset;
      const meant = offsets.filter(([, isSummer]) => wanted < 0 || isSummer === Math.sign(wanted));
      const time = BigInt(local - (meant.find(fits) ?? meant[0] ?? offsets[0])[0]);
      localtime(time, fields);
      return time;
    },
    /** @type {(offsetAt: number, hasSummerAt: number, ...names: number[]) => void} */
    _tzset_js(_offsetAt, _hasSummerAt, ...names) {
      for (const name of names) engine.stringToUTF8("UTC", name, NAME_BYTES);
    },
  };
}
