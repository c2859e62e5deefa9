// The `uv` and `poetry` commands: their words for installing and running, over the sandbox's one environment.

import { projectOf } from "./jobs.js";
import { prepareProject } from "./project.js";

/** @import { Process } from "../process.js" */

const GROUP_OPTIONS = ["--extra", "--extras", "-E", "--group", "--only-group", "--only"];
const OTHER_OPTIONS = ["--with", "--without", "--no-group", "--python", "-p", "--package"];

export const reusable = true;

/** @param {Process} process */
export async function main(process) {
  const [manager, command, ...words] = process.argv;
  if (manager === "uv" && command === "pip") return process.run(["pip", ...words]);
  if (manager === "uv" && command === "venv") {
    process.write(2, "There is one environment in the sandbox, and it is already active.\n");
    return 0;
  }
  if (!["run", "sync", "install"].includes(command)) {
    throw new Error(
      `\`${manager} ${command ?? ""}\` is not available in the sandbox. Edit pyproject.toml, and what it declares is ` +
        "installed when the tests run. Lock files cannot be updated here.",
    );
  }

  const { options, rest } = parse(words);
  // `--with` names a group to Poetry, and a package to uv.
  const groups = options(...GROUP_OPTIONS, ...(manager === "poetry" ? ["--with"] : []));
  const packages = manager === "uv" ? options("--with") : [];
  if (options("--all-extras").length > 0) groups.push("*");
  const folder = projectOf(process.fs, process.cwd);
  await prepareProject(process, "link", folder);
  if (command !== "run") return (await prepareProject(process, "tests", folder, ...groups)) ? 0 : 1;

  if (rest.length === 0) throw new Error("give a command to run.");
  // These see to their own needs.
  const isKnown = /^(pytest|ruff|mypy|black)$/.test(rest[0]);
  if (groups.length > 0 || !isKnown) await prepareProject(process, "tests", folder, ...groups);
  if (packages.length > 0) await process.run(["pip", "install", "-q", ...packages]);
  const input = process.inputEnded ? await process.readAll() : "";
  return process.run(rest[0].endsWith(".py") || rest[0] === "-m" ? ["python", ...rest] : rest, { input });
}

/** Splits off the leading options. `options` gives the values of those that it names. @param {string[]} words */
function parse(words) {
  const rest = [...words];
  /** @type {[string, string][]} */
  const given = [];
  while (rest[0]?.startsWith("-") && rest[0] !== "-m") {
    const [name, value] = (rest.shift() ?? "").split(/=(.*)/);
    const takesValue = GROUP_OPTIONS.includes(name) || OTHER_OPTIONS.includes(name);
    given.push([name, value ?? (takesValue ? rest.shift() : "")]);
  }
  const options = (/** @type {string[]} */ ...names) =>
    given.filter(([name]) => names.includes(name)).flatMap(([, value]) => value.split(/[, ](?=[a-z])/i));
  return { options, rest };
}
