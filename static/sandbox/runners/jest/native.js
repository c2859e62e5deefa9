// Stands in for the packages around Jest that are native programs, or that do what the module loader does anyway.

import { NotFetched } from "../../files.js";
import { moduleFolders } from "../../node/loader/resolver.js";
import { transpile } from "../../node/loader/typescript.js";
import { dirname, join } from "../../paths.js";

/** @import { NodeRuntime } from "../../node/runtime.js" */

const PREFIX = "stand-in:";

/** @param {NodeRuntime} node */
export function standInForNativePackages(node) {
  /** @type {Record<string, object>} */
  const packages = {
    "@swc/core": swc(node),
    // Jest asks it only to read jest.config.ts.
    "ts-node": { register: () => ({ enabled: () => node.acceptTranspiler("ts-node/register") }) },
    "unrs-resolver": { ResolverFactory: resolverClass(node) },
  };
  node.loader.hooks.resolve = (specifier, parent, next) =>
    Object.hasOwn(packages, specifier) ? PREFIX + specifier : next(specifier, parent);
  node.loader.hooks.mock = (id) =>
    id.startsWith(PREFIX) ? { exports: packages[id.slice(PREFIX.length)] } : undefined;
}

/** What @swc/jest uses of SWC. @param {NodeRuntime} node */
function swc({ libraries, resolver, packages }) {
  /** @type {(source: string, options: any) => {code: string}} */
  const transformSync = (source, { filename, jsc = {}, module }) => {
    const { react = {}, legacyDecorator, decoratorMetadata } = jsc.transform ?? {};
    const jsx = {
      runtime: react.runtime,
      importSource: react.importSource,
      factory: react.pragma,
      fragment: react.pragmaFrag,
    };
    const options = {
      ...resolver.tsconfigs.optionsIn(dirname(filename)),
      ...(legacyDecorator && { experimentalDecorators: true, emitDecoratorMetadata: decoratorMetadata }),
    };
    const { code } = packages.orRestart(() => transpile(source, filename, { libraries, options, jsx }));
    if (module?.type !== "commonjs") return { code };
    return {
      code: libraries
        .load("sucrase")
        .transform(code, { transforms: ["imports", "jest"], disableESTransforms: true }).code,
    };
  };
  return {
    version: "0.0.0",
    transformSync,
    transform: async (/** @type {string} */ source, /** @type {object} */ options) =>
      transformSync(source, options),
  };
}

/** Jest 30's resolver. @param {NodeRuntime} node */
function resolverClass({ resolver, packages }) {
  return class ResolverFactory {
    #options;

    /** @param {{conditionNames: string[], extensions?: string[], modules?: string | string[]}} options */
    constructor(options) {
      this.#options = options;
    }

    /**
     * @param {string} folder
     * @param {string} specifier
     */
    sync(folder, specifier) {
      const {
        conditionNames: conditions,
        extensions = [".js", ".json", ".node"],
        modules = "node_modules",
      } = this.#options;
      const folders = [modules]
        .flat()
        .flatMap((name) =>
          name.startsWith("/") ? name : moduleFolders(folder).map((each) => join(dirname(each), name)),
        );
      try {
        const rules = { conditions, extensions, folders, skipsTsconfig: true };
        const path = packages.orRestart(() =>
          resolver.find(specifier.replace(/^file:\/\//, ""), `${folder}/`, rules),
        );
        return path ? { path } : { error: `Cannot find module '${specifier}'` };
      } catch (error) {
        if (error instanceof NotFetched) throw error;
        return { error: /** @type {Error} */ (error).message };
      }
    }

    /**
     * @param {string} folder
     * @param {string} specifier
     */
    async async(folder, specifier) {
      return this.sync(folder, specifier);
    }

    /** @param {{conditionNames: string[]}} options */
    cloneWithOptions(options) {
      return new ResolverFactory(options);
    }

    clearCache() {}
  };
}
