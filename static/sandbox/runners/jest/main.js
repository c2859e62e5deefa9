// The `jest` command, which is the project's own. `adapt.js` makes it work here, however it is started.

import { prepareNode, startNode } from "../../node/runtime.js";
import { installedPackage } from "../installed.js";
import { fetchDeclared } from "./declared.js";

/** @import { Process } from "../../process.js" */

const LOADED_BY_NAME =
  /^(ts-jest|@swc\/jest|jest-.*|babel-(jest|(plugin|preset)-.*)|@babel\/(plugin|preset)-.*)$/;

export const prepare = prepareNode;

/** @param {Process} system */
export async function main(system) {
  const command = `${await installedPackage(system, "jest")}/bin/jest.js`;
  const node = await startNode(system, { argv: [command, ...system.argv.slice(1)] });
  return node.run(async () => {
    await fetchDeclared(node, system.cwd, LOADED_BY_NAME);
    await node.loader.runMain(command);
  });
}
