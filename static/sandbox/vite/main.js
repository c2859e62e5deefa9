// `vite-modules PROJECT ROOT PAGE`: compiles what a page of a Vite app imports, for the preview.
//
// Vite itself needs native programs. The result goes to py/tabloop/tools/preview/vite.py, and is run by
// static/preview/page/modules.js.

import { prepareNode, startNode } from "../node/runtime.js";
import { ensureInstalled } from "../npm/fetch.js";
import { resolve } from "../paths.js";
import { readSettings } from "./config.js";
import { ModuleGraph } from "./graph.js";

/** @import { Process } from "../process.js" */

const MODULE_SCRIPT = /<!--[\s\S]*?-->|<script\b([^>]*\btype\s*=\s*["']?module\b[^>]*)>([\s\S]*?)<\/script/gi;
const SOURCE = /(?:^|\s)src\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))/i;

export const prepare = prepareNode;

/** @param {Process} system */
export async function main(system) {
  const [folder, root, page] = system.argv.slice(1).map((path) => resolve(system.cwd, path));
  system.cwd = folder;
  const node = await startNode(system);
  const compile = async () => {
    await ensureInstalled(system, folder);
    const graph = new ModuleGraph(node, await readSettings(node, folder, root));
    let inline = 0;
    for (const [, attributes, code] of system.fs.readText(page).matchAll(MODULE_SCRIPT)) {
      if (attributes === undefined) continue;
      const src = attributes.match(SOURCE)?.slice(1).find(Boolean);
      if (src) await graph.addScript(src, page);
      else await graph.addInline(`/?inline=${inline++}`, code, page);
    }
    await system.request("modules", { json: JSON.stringify(graph) });
  };
  return node.run(async () => {
    try {
      await node.loop.hold(compile());
      node.exit(0);
    } catch (error) {
      system.write(2, `${/** @type {Error} */ (error).message}\n`.replaceAll("/repository/", ""));
      node.exit(1);
    }
  });
}
