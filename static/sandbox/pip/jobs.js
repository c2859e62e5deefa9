// Runs the installer's jobs (sandbox_pip/jobs.py), each only once until the project's declarations change.

import { dirname, join, REPOSITORY } from "../paths.js";

/** @import { FileSystem } from "../files.js" */
/** @import { Process } from "../process.js" */

export const SITE = "/usr/local/lib/python3.14/site-packages";
export const INSTALLER = "/usr/lib/tabloop/pip/start.py";

/** A variable that is set for whatever Python starts. */
export const BELOW_PYTHON = "TABLOOP_BELOW_PYTHON";

/** The status of a job that could not reach the index. */
const TRY_AGAIN = 75;
const DONE = "/var/cache/pip/done";
const MANIFEST = /^(pyproject\.toml|setup\.(cfg|py)|Pipfile|.*requirements.*\.(txt|in)|tox\.(ini|toml))$/;
const OTHER_DECLARATION =
  /^((poetry|uv|pdm|Pipfile)\.lock|(pylock|hatch)\.toml|constraints.*|\.pre-commit-config\.yaml)$/;

/**
 * The folder of the project that a path belongs to: the nearest that declares anything, or else the repository.
 * @param {FileSystem} fs
 * @param {string} path
 * @returns {string}
 */
export function projectOf(fs, path) {
  if (!path.startsWith(`${REPOSITORY}/`)) return REPOSITORY;
  // Folders of tests hold requirements files of their own, and sample projects.
  const isProject =
    !/\/test(s|ing)?(\/|$)/.test(path) && namesIn(fs, path).some((name) => MANIFEST.test(name));
  return isProject ? path : projectOf(fs, dirname(path));
}

/**
 * @param {FileSystem} fs
 * @param {string} folder
 */
export function declaresAnything(fs, folder) {
  return declarations(fs, folder) !== "";
}

/**
 * Does a job, or recalls how it went. Its notes are for the model.
 * @param {Process} process
 * @param {string} job
 * @param {string} folder The project's.
 * @param {string[]} words
 * @returns {Promise<{succeeded: boolean, notes: string, isNew: boolean}>}
 */
export async function once(process, job, folder, ...words) {
  const { fs } = process;
  // A tool has the version that `pip install` last gave it.
  const versions = job === "tool" ? namesIn(fs, SITE).filter((name) => name.startsWith(`${words[0]}-`)) : [];
  const stamp = [declarations(fs, folder), ...versions].join("\n");
  const record = `${DONE}/${encodeURIComponent([job, folder, ...words].join(" "))}`;
  const earlier = fs.find(record) && JSON.parse(fs.readText(record));
  if (earlier?.stamp === stamp) return { ...earlier, isNew: false };

  await process.library("resolvelib");
  const plain = Object.entries(process.env).filter(([name]) => !name.startsWith("PYTHON"));
  const env = { ...Object.fromEntries(plain), [BELOW_PYTHON]: "1" };
  const argv = ["python", INSTALLER, job, folder, ...words];
  // The user sees this while it lasts. The model never does.
  const progress = job === "link" || BELOW_PYTHON in process.env ? "" : "Installing Python packages...\n";
  process.write(2, progress);
  const { status, stdout, stderr } = await process.capture(argv, { env, cwd: "/tmp" });
  process.retract(progress.length);
  const notes = (status ? [stdout, stderr] : [stdout])
    .map((bytes) => new TextDecoder().decode(bytes))
    .join("");
  const outcome = { succeeded: status === 0, notes };
  if (status !== TRY_AGAIN) {
    fs.put(record, JSON.stringify({ ...outcome, stamp }));
    await process.sync();
  }
  return { ...outcome, isNew: true };
}

/**
 * A text that changes whenever a file does in which the project may declare something.
 * @param {FileSystem} fs
 * @param {string} folder
 */
function declarations(fs, folder) {
  const below = namesIn(fs, folder).filter((name) => /^(requirements|test)/.test(name));
  const paths = ["", ...below].flatMap((inner) =>
    namesIn(fs, join(folder, inner))
      .filter(
        (name) => MANIFEST.test(name) || OTHER_DECLARATION.test(name) || inner.startsWith("requirements"),
      )
      .map((name) => join(folder, inner, name)),
  );
  return paths.map((path) => `${path} ${fs.find(path)?.size} ${fs.find(path)?.mtime}`).join("\n");
}

/**
 * @param {FileSystem} fs
 * @param {string} path
 */
function namesIn(fs, path) {
  return fs.find(path)?.kind === "folder" ? fs.list(path) : [];
}
