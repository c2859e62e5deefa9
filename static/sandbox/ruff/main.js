// `ruff check` and `ruff format`, over ruff's own WebAssembly build.

import { dirname, resolve } from "../paths.js";
import { readArguments } from "./arguments.js";
import { isApplicable, RuffEngine, SYNTAX_ERROR } from "./engine.js";
import { counted, FORMATS, statistics, summary } from "./report.js";
import { Projects } from "./settings.js";
import { findSources } from "./sources.js";

/** @import { Process } from "../process.js" */
/** @import { Finding } from "./report.js" */
/** @import { Table } from "./settings.js" */

/** @typedef {Awaited<ReturnType<typeof prepare>>} Libraries */
/**
 * @typedef {object} PythonFile
 * @property {string} path
 * @property {string} name As it is shown.
 * @property {string} text
 * @property {Table} settings
 * @property {(text: string) => void} save
 */
/**
 * @typedef {object} Task
 * @property {Process} process
 * @property {RuffEngine} engine
 * @property {PythonFile[]} files
 * @property {Set<string>} flags
 * @property {Table} settings Those of the current folder, which decide what is done and printed.
 * @property {(file: PythonFile, text: string) => void} showDiff
 * @property {(text: string, fd?: number) => void} note Prints unless asked to be quiet.
 * @property {number} fd Where the report goes.
 */

export const reusable = true;

const FAILED = 2;
const UNSUPPORTED = /\.(pyi|ipynb|md)$/;

/** @param {Process} process */
export async function prepare(process) {
  const [ruff, toml, diff] = await Promise.all([
    process.importLibrary("ruff"),
    process.requireLibrary("smol-toml"),
    process.requireLibrary("diff"),
  ]);
  await ruff.default({
    module_or_path: process.fs.read(`${await process.library("ruff")}/ruff_wasm_bg.wasm`),
  });
  return { Workspace: ruff.Workspace, parseToml: toml.parse, structuredPatch: diff.structuredPatch };
}

/**
 * @param {Process} process
 * @param {Libraries} libraries
 */
export async function main(process, libraries) {
  const [, command, ...words] = process.argv;
  if (["version", "--version", "-V"].includes(command)) {
    process.write(1, `ruff ${libraries.Workspace.version()}\n`);
    return 0;
  }
  const engine = new RuffEngine(libraries.Workspace, process.fs, (name) => {
    const text = `ruff ${libraries.Workspace.version()}, the version in the sandbox, does not know \`${name}\``;
    if (words.some((word) => word.split(/[\s,=.]/).includes(name))) throw new Error(`${text}.`);
    process.write(2, `warning: ${text}, and leaves it out.\n`);
  });
  try {
    if (command !== "check" && command !== "format") {
      throw new Error("Only `ruff check` and `ruff format` are available in the sandbox.");
    }
    const task = await readTask(process, libraries, engine, command === "check" ? "lint" : "format", words);
    if (task.flags.has("--show-files")) {
      process.write(1, task.files.map(({ path }) => `${path}\n`).join(""));
      return 0;
    }
    return command === "check" ? check(task) : format(task);
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    process.write(2, `ruff failed\n  Cause: ${message.replace(/^Error: /, "")}\n`);
    return FAILED;
  } finally {
    engine.close();
  }
}

/**
 * @param {Process} process
 * @param {Libraries} libraries
 * @param {RuffEngine} engine
 * @param {"lint" | "format"} section
 * @param {string[]} words
 * @returns {Promise<Task>}
 */
async function readTask(process, { parseToml, structuredPatch }, engine, section, words) {
  const { fs, cwd } = process;
  const commandLine = readArguments(words, parseToml);
  const { paths, flags, stdinName } = commandLine;
  const projects = new Projects(fs, parseToml, cwd, commandLine);
  const isPiped = Boolean(stdinName) || paths[0] === "-";
  const found = isPiped
    ? [resolve(cwd, stdinName || "-")]
    : await findSources(process, projects, paths[0] ? paths : ["."], section);
  const shown = (/** @type {string} */ path) =>
    path.startsWith(`${cwd}/`) ? path.slice(cwd.length + 1) : path;
  const note = (/** @type {string} */ text, fd = 1) => process.write(fd, flags.has("--quiet") ? "" : text);

  const skipped = found.filter((path) => UNSUPPORTED.test(path));
  if (skipped.length > 0) {
    const names = skipped.slice(0, 3).map(shown).join(", ") + (skipped.length > 3 ? ", …" : "");
    const warning = `ruff reads no stubs, notebooks or Markdown in the sandbox. Left out: ${names}`;
    if (skipped.length === found.length) throw new Error(warning);
    note(`warning: ${warning}\n`, 2);
  }
  if (found.length === 0) note("warning: No Python files found under the given path(s)\n", 2);

  const input = isPiped ? await process.readAll() : undefined;
  const files = found
    .filter((path) => !UNSUPPORTED.test(path))
    .flatMap((path) => {
      const whole = decode(input ?? fs.read(path));
      if (whole === undefined) {
        process.write(2, `warning: ${shown(path)} is not UTF-8, so it was left out.\n`);
        return [];
      }
      const mark = whole.startsWith("\ufeff") ? "\ufeff" : "";
      const save = (/** @type {string} */ text) => {
        if (isPiped) process.write(1, mark + text);
        else if (mark + text !== whole) fs.write(path, mark + text);
      };
      const settings = projects.settingsIn(dirname(path));
      return { path, name: shown(path), text: whole.slice(mark.length), settings, save };
    });

  /** @type {Task["showDiff"]} */
  const showDiff = ({ name, text }, changed) => {
    const range = (/** @type {number} */ start, /** @type {number} */ count) =>
      count === 1 ? start : `${count ? start : start - 1},${count}`;
    const hunks = structuredPatch(name, name, text, changed, "", "", { context: 3 }).hunks.flatMap(
      (/** @type {any} */ hunk) => [
        `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@`,
        ...hunk.lines,
      ],
    );
    if (hunks.length > 0) process.write(1, [`--- ${name}`, `+++ ${name}`, ...hunks, "", ""].join("\n"));
  };
  // Where the standard output carries the file, all else goes to the standard error.
  const settings = projects.settingsIn(cwd);
  const fd = isPiped && (section === "format" || settings.fix) ? 2 : 1;
  return { process, engine, files, flags, settings, showDiff, note: (text, to = fd) => note(text, to), fd };
}

/** @param {Task} task */
function check({ process, engine, files, flags, settings, showDiff, note, fd }) {
  const [isDiff, outputFormat] = [flags.has("--diff"), settings["output-format"] ?? "full"];
  const isOnlyFixing = isDiff || settings["fix-only"];
  /** @type {Finding[]} */
  const findings = [];
  let fixed = 0;
  for (const file of files) {
    const own = { ...file.settings, "unsafe-fixes": settings["unsafe-fixes"] };
    const isFixing = isOnlyFixing || settings.fix;
    const result = isFixing
      ? engine.fix(file.path, file.text, own)
      : { ...engine.check(file.path, file.text, own), fixed: 0 };
    if (isDiff) showDiff(file, result.source.text);
    else if (isFixing) file.save(result.source.text);
    fixed += result.fixed;
    for (const each of result.diagnostics) {
      findings.push({ ...each, name: file.name, source: result.source, isFixable: isApplicable(each, own) });
    }
  }

  if (isOnlyFixing) {
    if (fixed) note(`${isDiff ? "Would fix" : "Fixed"} ${counted(fixed, "error")}.\n`, isDiff ? 2 : fd);
  } else {
    process.write(
      fd,
      (flags.has("--statistics") ? statistics : (FORMATS[outputFormat] ?? FORMATS.concise))(findings),
    );
    const hidden = "unsafe-fixes" in settings ? [] : findings.filter(({ safety }) => safety === "unsafe");
    if (outputFormat !== "json") note(summary(findings, fixed, hidden.length));
  }
  const hasFailed =
    (!isOnlyFixing && findings.length > 0) || (fixed > 0 && (isDiff || flags.has("--exit-non-zero-on-fix")));
  return Number(hasFailed && !flags.has("--exit-zero"));
}

/** @param {Task} task */
function format({ process, engine, files, flags, showDiff, note, fd }) {
  const isTrial = flags.has("--check") || flags.has("--diff");
  let [changed, unchanged, status] = [0, 0, 0];
  for (const file of files) {
    let text;
    try {
      text = engine.format(file.path, file.text, file.settings);
    } catch (error) {
      const { diagnostics } = engine.check(file.path, file.text, file.settings);
      const { message, start_location: at } = diagnostics.find(({ code }) => code === SYNTAX_ERROR) ?? {};
      if (!at) throw error;
      process.write(2, `error: Failed to parse ${file.name}:${at.row}:${at.column}: ${message}\n`);
      status = FAILED;
      continue;
    }
    if (text === file.text) unchanged++;
    else changed++;
    if (flags.has("--diff")) showDiff(file, text);
    else if (!isTrial) file.save(text);
    else if (text !== file.text) process.write(1, `Would reformat: ${file.name}\n`);
  }
  const parts = [
    changed && `${counted(changed, "file")} ${isTrial ? "would be reformatted" : "reformatted"}`,
    unchanged && `${counted(unchanged, "file")} ${isTrial ? "already formatted" : "left unchanged"}`,
  ];
  if (changed + unchanged > 0) note(`${parts.filter(Boolean).join(", ")}\n`, flags.has("--diff") ? 2 : fd);
  return status || Number(isTrial && changed > 0);
}

/** The text, with any byte order mark, or undefined if it is not UTF-8. @param {Uint8Array} bytes */
function decode(bytes) {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return undefined;
  }
}
