// Jest loads presets, transformers and environments by names in its configuration, which looking ahead in source
// text cannot find. Each one that it missed would cost a restart.

import { dirname } from "../../paths.js";

/** @import { NodeRuntime } from "../../node/runtime.js" */

/**
 * Downloads those of the project's dependencies whose names match.
 * @param {NodeRuntime} node
 * @param {string} folder
 * @param {RegExp} wanted
 */
export async function fetchDeclared({ resolver, packages, loader }, folder, wanted) {
  for (let scope = resolver.scopeOf(folder); scope; scope = resolver.scopeOf(dirname(scope.folder))) {
    const { manifest, folder: root } = scope;
    const names = Object.keys({ ...manifest.dependencies, ...manifest.devDependencies });
    await packages.prefetch(
      loader,
      names.filter((name) => wanted.test(name)).map((name) => [name, `${root}/`, "require"]),
    );
    if (root === "/") break;
  }
}
