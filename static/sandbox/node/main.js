// The `node` command, which is also `tsx` and `ts-node`.

import { resolve } from "../paths.js";
import { VERSION } from "./builtins/process.js";
import { defineLazily } from "./globals.js";
import { NodeOptions } from "./options.js";
import { prepareNode, startNode } from "./runtime.js";
import { runTestFiles } from "./test/command.js";

/** @import { Process } from "../process.js" */
/** @import { NodeRuntime } from "./runtime.js" */

const USAGE = `Usage: node [options] [script | -e code | -p code | -] [arguments]
       node --test [options] [files or globs]
It runs JavaScript, TypeScript and JSX. Options: --require, --import, --conditions, --env-file, --check, --version.
`;

export const prepare = prepareNode;

/** @param {Process} system */
export async function main(system) {
  const [command, ...args] = system.argv;
  const options = new NodeOptions(args, system.env.NODE_OPTIONS);
  if (options.has("version") || options.has("help")) {
    system.write(1, options.has("help") ? USAGE : `v${VERSION}\n`);
    return 0;
  }
  if (options.has("watch") || options.has("interactive") || (command === "tsx" && args[0] === "watch")) {
    throw new Error("Watching and the REPL are not available in the sandbox. Run the command once instead.");
  }
  const code = options.last("eval") ?? options.last("print");
  const [first, ...rest] = options.operands;
  const script = code === undefined && first !== "-" && !options.has("test") ? first : undefined;
  const argv = script === undefined ? options.operands : [resolve(system.cwd, script), ...rest];
  const execArgv = [...(command === "node" ? [] : ["--import", "tsx"]), ...options.execArgv];
  const node = await startNode(system, { argv, execArgv });
  node.isTranspiling = command !== "node";
  node.conditions.push(...options.all("conditions"));

  return node.run(async () => {
    if (options.has("test")) return runTestFiles(node, options);
    await preload(node, options);
    if (script !== undefined && !options.has("check")) return node.loader.runMain(script);
    const path = script === undefined ? undefined : argv[0];
    const source =
      code ??
      (path ? node.loader.read(path) : new TextDecoder().decode(await node.loop.hold(system.readAll())));
    const name =
      path ??
      resolve(system.cwd, `${code === undefined ? "[stdin]" : "[eval]"}${node.isTranspiling ? ".ts" : ""}`);
    if (options.has("check")) return void node.loader.compile(source, name);
    await evaluate(node, source, name, options);
  });
}

/**
 * Does what the options ask for before the program.
 * @param {NodeRuntime} node
 * @param {NodeOptions} options
 */
async function preload(node, options) {
  const { loader, process, system } = node;
  const here = `${system.cwd}/`;
  const exists = (/** @type {string} */ path) => system.fs.find(resolve(here, path));
  for (const path of [...options.all("env-file"), ...options.all("env-file-if-exists").filter(exists)])
    process.loadEnvFile(path);
  // Memory is collected when the browser chooses.
  if (options.has("expose-gc")) Object.assign(globalThis, { gc() {} });
  for (const specifier of options.all("loader", "experimental-loader")) {
    if (node.acceptTranspiler(specifier)) continue;
    node.isTranspiling = true;
    node.write(
      2,
      `node: The loader ${specifier} is passed over in the sandbox, which loads TypeScript and JSX itself.\n`,
    );
  }
  await node.packages.prefetch(
    loader,
    options.all("require").map((specifier) => [specifier, here, "require"]),
  );
  for (const specifier of options.all("require")) loader.createRequire(here)(specifier);
  for (const specifier of options.all("import")) await loader.import(specifier, here);
}

/**
 * Runs code from the command line or the standard input. The built-in modules are globals there.
 * @param {NodeRuntime} node
 * @param {string} source
 * @param {string} path
 * @param {NodeOptions} options
 */
async function evaluate(node, source, path, options) {
  const { loader, packages } = node;
  await packages.prefetch(loader, packages.leadsIn(source, path));
  for (const name of node.builtinNames.filter((each) => !(each in globalThis) && /^\w+$/.test(each))) {
    defineLazily(globalThis, name, () => node.builtin(name));
  }
  if (options.last("input-type")?.startsWith("module") || loader.compile(source, path, false).requests) {
    return loader.evaluateModule(source, path);
  }
  const module = loader.createModule(path);
  // Only `eval` gives the value of a script's last statement.
  const printing = `console.log(eval(${JSON.stringify(node.compiler.rewriteImports(source))}))`;
  node.loop.defer(() => loader.execute(module, options.has("print") ? printing : source, path, false));
}
