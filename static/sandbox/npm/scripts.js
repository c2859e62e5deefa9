// Running a project's scripts and its packages' commands.

import { join } from "../paths.js";
import { programFor } from "../programs.js";
import { ensureInstalled } from "./fetch.js";
import { splitAtVersion, upwards } from "./manifest.js";
import { installTools } from "./tools.js";
import { selectedMembers } from "./workspaces.js";

/** @import { Process } from "../process.js" */
/** @import { Call } from "./arguments.js" */
/** @import { Member, Project } from "./project.js" */

/** The releases whose ways are followed. @type {Record<string, string>} */
export const VERSIONS = { npm: "11.0.0", pnpm: "10.0.0", yarn: "1.22.22" };

/**
 * `run`. With pnpm and Yarn, a name that is no script may be a package's command.
 * @param {Process} process
 * @param {Project} project
 * @param {Call} call
 */
export async function runScript(process, project, call) {
  const {
    manager,
    options,
    words: [name, ...args],
  } = call;
  const members = selectedMembers(project, call, process.cwd);
  if (name === undefined) {
    process.write(1, members.map(listOfScripts).join(""));
    return 0;
  }
  await ensureInstalled(process, project.root);
  const having = members.filter((member) => scriptsNamed(member, name).length > 0);
  if (having.length === 0 && manager !== "npm" && hasCommand(process, members[0].folder, name)) {
    return runCommand(process, project, { ...call, command: "exec" });
  }
  const lacking = members.find((member) => !having.includes(member));
  if (lacking && !options.has("if-present") && (having.length === 0 || manager === "npm")) {
    throw new Error(`Missing script: "${name}"\n${listOfScripts(lacking)}`.trim());
  }
  let failure = 0;
  for (const member of having) {
    for (const script of scriptsNamed(member, name)) {
      failure = (await runWithHooks(process, project, member, call, script, args)) || failure;
    }
    if (failure && manager !== "npm" && !options.has("no-bail")) break;
  }
  return failure;
}

/**
 * `exec`, `npx` and `dlx`. A package that the project lacks is installed outside it.
 * @param {Process} process
 * @param {Project | undefined} project
 * @param {Call} call
 */
export async function runCommand(process, project, call) {
  const { manager, options } = call;
  const line = options.get("call")?.[0];
  const [first, ...args] = line ? ["sh", "-c", line, ...call.words] : call.words;
  if (!first) throw new Error("Name a command to run.");
  if (project) await ensureInstalled(process, project.root);
  const isSelected = project && (options.has("filter") || options.has("recursive"));
  const folders = isSelected
    ? selectedMembers(project, call, process.cwd).map(({ folder }) => folder)
    : [process.cwd];
  let [command, range] = splitAtVersion(first);
  let specs = options.get("package") ?? [];
  const isLocal =
    call.command === "exec" && (manager !== "npm" || (!range && hasCommand(process, folders[0], command)));
  if (specs.length > 0 || isLocal || /^[./]/.test(first)) command = first;
  else if (!programFor(command)) specs = [first];
  const tools = specs.length > 0 ? await installTools(process, specs) : undefined;
  if (tools && !options.has("package")) command = mainCommand(command, Object.keys(tools.commands));
  for (const cwd of folders) {
    const env = environment(process, call, cwd, tools?.root);
    const status = await runChild(process, [command, ...args], cwd, env);
    if (status) return status;
  }
  return 0;
}

/**
 * Runs a child with our output, and with our standard input if all of that has come.
 * @param {Process} process
 * @param {string[]} argv
 * @param {string} [cwd]
 * @param {Record<string, string>} [env]
 */
export async function runChild(process, argv, cwd, env) {
  await process.sync();
  return process.run(argv, { cwd, env, input: process.inputEnded ? await process.readAll() : "" });
}

/**
 * A script, between its `pre` and its `post`.
 * @param {Process} process
 * @param {Project} project
 * @param {Member} member
 * @param {Call} call
 * @param {string} name
 * @param {string[]} args
 */
async function runWithHooks(process, project, { folder, manifest }, call, name, args) {
  const env = { ...environment(process, call, folder), ...packageVariables({ folder, manifest }) };
  const isBerry = /^yarn@[^01]/.test(project.members[0].manifest.packageManager ?? "");
  const hasHooks = env.npm_config_ignore_scripts !== "true" && !isBerry;
  for (const event of hasHooks ? [`pre${name}`, name, `post${name}`] : [name]) {
    const script = manifest.scripts[event];
    if (!script) continue;
    const line = [script, ...(event === name ? args.map(quoted) : [])].join(" ");
    const title = manifest.name && manifest.version ? `${manifest.name}@${manifest.version} ${event}` : event;
    if (env.npm_config_loglevel !== "silent") process.write(1, `\n> ${title}\n> ${line}\n\n`);
    const variables = {
      npm_config_local_prefix: project.root,
      npm_lifecycle_event: event,
      npm_lifecycle_script: script,
    };
    const status = await runChild(process, ["sh", "-c", line], folder, { ...env, ...variables });
    if (status) return status;
  }
  return 0;
}

/**
 * @param {Process} process
 * @param {Call} call
 * @param {string} folder
 * @param {string} [tools] A further project, whose commands come first.
 * @returns {Record<string, string>}
 */
function environment({ env, cwd }, { manager, command, options }, folder, tools) {
  const bins = [...(tools ? [tools] : []), ...upwards(folder)].map((each) => join(each, "node_modules/.bin"));
  const settings = [...options]
    .filter(([name]) => !/^(call|filter|package|prefix|recursive)$/.test(name))
    .map(([name, values]) => [`npm_config_${name.replaceAll("-", "_")}`, values.at(-1)]);
  return {
    ...env,
    ...Object.fromEntries(settings),
    ...(options.has("silent") ? { npm_config_loglevel: "silent" } : {}),
    INIT_CWD: cwd,
    NODE: "/usr/bin/node",
    PATH: [...new Set([...bins, ...(env.PATH?.split(":") ?? [])])].join(":"),
    PWD: folder,
    npm_command: command,
    npm_config_user_agent: `${manager}/${VERSIONS[manager]} linux x64`,
    npm_execpath: `/usr/bin/${manager}`,
    npm_node_execpath: "/usr/bin/node",
  };
}

/** @param {Member} member @returns {Record<string, string>} */
function packageVariables({ folder, manifest }) {
  const { name, version, config, engines } = manifest;
  /** @type {(prefix: string, value: unknown) => string[][]} */
  const flat = (prefix, value) =>
    value && typeof value === "object"
      ? Object.entries(value).flatMap(([key, inner]) => flat(`${prefix}_${key}`, inner))
      : value === undefined
        ? []
        : [[prefix, String(value)]];
  return Object.fromEntries(
    flat("npm_package", { name, version, config, engines, json: join(folder, "package.json") }),
  );
}

/** One script, or for pnpm's `/pattern/` several. @param {Member} member @param {string} name */
function scriptsNamed({ manifest }, name) {
  const pattern = /^\/.+\/$/.test(name) ? new RegExp(name.slice(1, -1)) : undefined;
  return Object.keys(manifest.scripts ?? {}).filter((each) => pattern?.test(each) ?? each === name);
}

/** @param {Member} member */
function listOfScripts({ folder, manifest }) {
  const lines = Object.entries(manifest.scripts ?? {}).map(([name, script]) => `  ${name}\n    ${script}\n`);
  return `Scripts in ${join(folder, "package.json")}:\n${lines.join("") || "  none\n"}`;
}

/**
 * @param {Process} process
 * @param {string} folder
 * @param {string} command
 */
function hasCommand({ fs, env }, folder, command) {
  const bins = [
    ...upwards(folder).map((each) => join(each, "node_modules/.bin")),
    ...(env.PATH?.split(":") ?? []),
  ];
  return programFor(command) !== undefined || bins.some((bin) => fs.find(join(bin, command), false));
}

/** The command that a package's name stands for. @param {string} name @param {string[]} commands */
function mainCommand(name, commands) {
  const command =
    commands.length === 1 ? commands[0] : commands.find((each) => each === name.replace(/.*\//, ""));
  if (command) return command;
  throw new Error(
    commands.length > 0
      ? `Name one of its commands: npx -p ${name} ${commands.join("|")}`
      : `${name} has no command.`,
  );
}

/** @param {string} word */
function quoted(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
