// What ruff prints about diagnostics, in its words.

/** @import { Diagnostic, Source } from "./fixes.js" */

/** @typedef {Diagnostic & {name: string, source: Source, isFixable: boolean}} Finding */

const CONTEXT_LINES = 2;
const MAX_SHOWN_LINES = 10;

/** By the name of each output format. @type {Record<string, (findings: Finding[]) => string>} */
export const FORMATS = {
  full: (findings) => findings.map(full).join(""),
  concise: (findings) => findings.map((each) => `${place(each)}: ${title(each)}\n`).join(""),
  json: (findings) => {
    const rows = findings.map(({ code, name, message, start_location, end_location, fix, safety }) => ({
      code,
      end_location,
      filename: name,
      fix: fix && { applicability: safety ?? "displayonly", ...fix },
      location: start_location,
      message,
    }));
    return `${JSON.stringify(rows, null, 2)}\n`;
  },
};

/** A row for each rule, with the first of its messages. @param {Finding[]} findings */
export function statistics(findings) {
  const groups = [...Map.groupBy(findings, ({ code }) => code).values()].sort((a, b) => b.length - a.length);
  const row = (/** @type {Finding[]} */ group) => {
    const fixable = group.filter((each) => each.isFixable).length;
    const mark = fixable === group.length ? "*" : fixable ? "-" : " ";
    return `${group.length}\t${group[0].code}\t[${mark}] ${group[0].message}\n`;
  };
  return groups.map(row).join("");
}

/**
 * @param {Finding[]} findings Those that remain.
 * @param {number} fixed
 * @param {number} hidden How many have an unsafe fix that was not asked for.
 */
export function summary(findings, fixed, hidden) {
  const total = findings.length + fixed;
  if (total === 0) return "All checks passed!\n";
  const found = `Found ${counted(total, "error")}${fixed ? ` (${fixed} fixed, ${findings.length} remaining)` : ""}.\n`;
  const fixable = findings.filter((each) => each.isFixable).length;
  const hint = hidden
    ? ` (${counted(hidden, "hidden fix")} can be enabled with the \`--unsafe-fixes\` option)`
    : "";
  if (fixable) return `${found}[*] ${fixable} fixable with the \`--fix\` option${hint}.\n`;
  return hidden ? `${found}No fixes available${hint}.\n` : found;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : noun.endsWith("x") ? "es" : "s"}`;
}

/** @param {Finding} finding */
function title({ code, isFixable, message }) {
  return `${code}${/^[A-Z]/.test(code) ? "" : ":"}${isFixable ? " [*]" : ""} ${message}`;
}

/** @param {Finding} finding */
function place({ name, source, start_location: { row, column } }) {
  return `${name}:${row}:${[...source.line(row).slice(0, column - 1)].length + 1}`;
}

/** The lines around a finding, with its place underlined. @param {Finding} finding */
function full(finding) {
  const { source, start_location: start, end_location: end } = finding;
  const first = Math.max(1, start.row - CONTEXT_LINES);
  const last = Math.min(source.starts.length, end.row + CONTEXT_LINES, first + MAX_SHOWN_LINES);
  const rows = Array.from({ length: last - first + 1 }, (_, index) => first + index);
  const isSpare = (/** @type {number} */ row) => row !== start.row && !source.line(row).trim();
  while (isSpare(rows[0])) rows.shift();
  while (isSpare(rows[rows.length - 1])) rows.pop();

  const margin = " ".repeat(String(rows.at(-1)).length);
  const expand = (/** @type {string} */ text) => text.replaceAll("\t", "    ");
  const lines = rows.flatMap((row) => {
    const line = source.line(row);
    const shown = `${String(row).padStart(margin.length)} | ${expand(line)}`.trimEnd();
    if (row !== start.row) return shown;
    const marked = line.slice(start.column - 1, end.row === row ? end.column - 1 : undefined);
    const indent = " ".repeat(expand(line.slice(0, start.column - 1)).length);
    return [shown, `${margin} | ${indent}${"^".repeat(expand(marked).length || 1)}`];
  });
  const notes = finding.subDiagnostics.map(({ severity, message }) => `${severity}: ${message}`);
  const bar = `${margin} |`;
  return [title(finding), `${margin}--> ${place(finding)}`, bar, ...lines, bar, ...notes, "", ""].join("\n");
}
