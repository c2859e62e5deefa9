// Applying ruff's fixes. Its WebAssembly build does not say which are safe, so the lists here do. They are by rule,
// from what the pinned version's own command says of its test files. A rule in doubt is left out, and so unsafe.

import { covers } from "./settings.js";

/** @import { Table } from "./settings.js" */

/** @typedef {{row: number, column: number}} Place Both count from 1. */
/** @typedef {{content: string | null, location: Place, end_location: Place}} Edit */
/**
 * @typedef {object} Diagnostic
 * @property {string} code
 * @property {string} message
 * @property {Place} start_location
 * @property {Place} end_location
 * @property {{severity: string, message: string}[]} subDiagnostics
 * @property {{message: string | null, edits: Edit[]} | null} fix
 * @property {"safe" | "unsafe"} [safety] Left out if there is no fix to apply.
 */

const codes = (/** @type {string} */ text) => new Set(text.split(/\s+/));

const SAFE =
  codes(`COM812 COM819 D201 D202 D203 D204 D205 D207 D208 D209 D210 D211 D212 D213 D214 D215 D300 D403
  D405 D406 D407 D408 D409 D410 D411 D412 D413 D416 E401 E703 E713 E714 F401 F541 F632 F811 F901 FURB167 G010 I001
  I002 ISC001 LOG009 NPY001 NPY003 PIE800 PIE807 PIE808 PLC0208 PLE2510 PLE2512 PLE2513 PLE2514 PLE2515 PLR0402
  PLR1711 PLR1716 PLR1733 PLR1736 PLR2044 PLR5501 PLW0120 PLW0245 PT024 PT025 PYI013 PYI036 PYI064 Q000 Q001 Q002
  Q003 Q004 RET502 RET505 RET506 RET507 RET508 RUF021 RUF100 RUF101 RUF102 SIM114 SIM117 SIM208 SIM300 TC005 TD006
  UP001 UP003 UP005 UP009 UP011 UP012 UP015 UP019 UP021 UP023 UP024 UP025 UP026 UP032 UP034 UP035 UP037 W292 W605`);
const SAFE_WITHOUT_COMMENTS =
  codes(`ASYNC115 B009 B010 B013 B014 B033 C420 FURB122 FURB129 FURB136 FURB157 FURB168
  FURB169 FURB181 FURB188 ISC003 PERF101 PIE790 PIE804 PLC1802 PLE0241 PLR1730 PT001 PT023 PTH201 PYI016 PYI019
  PYI030 PYI032 PYI041 PYI055 PYI058 PYI062 RET501 RUF010 RUF020 RUF022 RUF023 RUF036 RUF041 RUF051 SIM905 SIM910 SIM911
  TC006 UP004 UP006 UP007 UP008 UP010 UP013 UP014 UP017 UP018 UP020 UP033 UP039 UP041 UP043 UP045 UP050`);
const UNSAFE_BEFORE_3_10 = codes("UP006 UP007 UP045");
const ONLY_SHOWN = codes("ERA001 PLW1510 PT028 PTH208");

/** A text, with the means to turn ruff's places into offsets. */
export class Source {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
    this.starts = [0, ...Array.from(text.matchAll(/\r\n?|\n/g), (end) => end.index + end[0].length)];
  }

  /** @param {Place} place */
  offset({ row, column }) {
    return (this.starts[row - 1] ?? this.text.length) + column - 1;
  }

  /** @param {number} row */
  line(row) {
    return this.text.slice(this.starts[row - 1], this.starts[row]).replace(/[\r\n]+$/, "");
  }
}

/**
 * @param {Diagnostic} diagnostic
 * @param {Source} source
 * @param {Table} settings
 * @returns {Diagnostic["safety"]}
 */
export function safetyOf({ code, fix, start_location }, source, { lint, "target-version": target }) {
  if (!fix || ONLY_SHOWN.has(code)) return undefined;
  const lists = (/** @type {string} */ key) =>
    lint[key]?.some((/** @type {string} */ each) => covers(each, code));
  if (lists("extend-unsafe-fixes")) return "unsafe";
  if (lists("extend-safe-fixes") || SAFE.has(code)) return "safe";
  const replaced = fix.edits
    .map((edit) => source.text.slice(source.offset(edit.location), source.offset(edit.end_location)))
    .join("");
  let isSafe = SAFE_WITHOUT_COMMENTS.has(code) && !replaced.includes("#");
  if (UNSAFE_BEFORE_3_10.has(code) && /^py3\d$/.test(target)) isSafe = false;
  if (code === "F841") isSafe = /^\s*as\s+\w+\s*$/.test(replaced);
  if (code === "W291" || code === "W293") isSafe = !isInString(source.text, source.offset(start_location));
  return isSafe ? "safe" : "unsafe";
}

/**
 * @param {string} text
 * @param {number} offset
 */
function isInString(text, offset) {
  for (const token of text.matchAll(/#.*|("""|'''|"|')(?:\\[\s\S]|[^\\])*?\1/g)) {
    if (token.index + token[0].length > offset) return Boolean(token[1]) && token.index < offset;
  }
  return false;
}

/**
 * Applies each fix that overlaps no earlier one. Gives the new text, and how many were applied.
 * @param {Source} source
 * @param {Diagnostic[]} diagnostics
 */
export function applyFixes(source, diagnostics) {
  // Imports are sorted last, once the unused ones are gone.
  const ordered = diagnostics.toSorted((a, b) => Number(a.code === "I001") - Number(b.code === "I001"));
  const fixes = ordered.map(({ fix }) =>
    (fix?.edits ?? []).map((edit) => ({
      start: source.offset(edit.location),
      end: source.offset(edit.end_location),
      content: edit.content ?? "",
    })),
  );
  const applied = new Set();
  let [text, position, count] = ["", -1, 0];
  for (const fix of fixes.sort((a, b) => a[0].start - b[0].start)) {
    // Several diagnostics may share an edit, such as one that adds an import.
    const edits = fix.filter((edit) => !applied.has(JSON.stringify(edit)));
    if (edits.length > 0 && edits[0].start <= position) continue;
    for (const edit of edits) {
      text += source.text.slice(Math.max(position, 0), edit.start) + edit.content;
      position = edit.end;
      applied.add(JSON.stringify(edit));
    }
    count++;
  }
  return { text: text + source.text.slice(Math.max(position, 0)), count };
}
