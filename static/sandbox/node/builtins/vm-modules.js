// The classes that --experimental-vm-modules adds to `vm`. Jest runs ES modules with them.

import { ModuleRecord, runWaiting } from "../loader/records.js";
import { rewriteModule } from "../loader/rewrite.js";

/** @import { Dependency } from "../loader/records.js" */
/** @import { NodeRuntime } from "../runtime.js" */

/**
 * @param {NodeRuntime} node
 * @param {(expression: string, options: object) => (context?: object) => any} compileExpression
 */
export function moduleClasses(node, compileExpression) {
  /** What an import of each module leads to. @type {WeakMap<object, Dependency>} */
  const asDependency = new WeakMap();

  class VmModule {
    status = "unlinked";
    /** @type {unknown} */
    error;
    /** @type {Record<string, unknown>} */
    namespace = Object.create(null, { [Symbol.toStringTag]: { value: "Module" } });

    /** @param {{context?: object, identifier?: string}} options */
    constructor({ context, identifier = "vm:module(0)" }) {
      this.context = context;
      this.identifier = identifier;
    }

    /** @param {unknown} _linker */
    async link(_linker) {
      this.status = "linked";
    }

    async evaluate() {
      const dependency = /** @type {Dependency} */ (asDependency.get(this));
      if (this.status === "linked") this.status = "evaluating";
      try {
        if (dependency instanceof ModuleRecord)
          await runWaiting(dependency.evaluate()).then(() => dependency.finished());
        else await runWaiting(dependency());
        this.status = "evaluated";
      } catch (error) {
        Object.assign(this, { status: "errored", error });
        throw error;
      }
    }
  }

  class SourceTextModule extends VmModule {
    /** By specifier. @type {Map<string, VmModule>} */
    #linked = new Map();

    /**
     * @param {string} source
     * @param {any} [options]
     */
    constructor(source, options = {}) {
      super(options);
      const text = source.replace(/^#!/, "//");
      const program = node.library("acorn").parse(text, { ecmaVersion: "latest", sourceType: "module" });
      const { code, ...facts } = rewriteModule(text, program);
      const run = compileExpression(
        `${facts.isAsync ? "async " : ""}function*(__link,import_meta){${code}\n}`,
        {
          filename: this.identifier,
          importModuleDynamically: (
            /** @type {string} */ specifier,
            /** @type {unknown} */ _,
            attributes = {},
          ) => options.importModuleDynamically(specifier, this, attributes),
        },
      );
      const meta = Object.create(null);
      if (code.includes("import_meta")) options.initializeImportMeta?.(meta, this);
      const record = new ModuleRecord(
        { ...facts, run: () => run(this.context) },
        {
          find: (specifier) =>
            /** @type {Dependency} */ (asDependency.get(this.#linked.get(specifier) ?? {})),
          meta,
          isStrict: true,
          linksFirst: true,
          checksNames: true,
          onFailure() {},
        },
      );
      record.instantiate([]);
      asDependency.set(this, record);
      this.namespace = record.namespace;
      this.dependencySpecifiers = [...new Set(facts.requests.map(({ specifier }) => specifier))];
    }

    /** @param {any} linker Gives the module for a specifier. */
    async link(linker) {
      this.status = "linking";
      for (const specifier of this.dependencySpecifiers) {
        const attributes = specifier.endsWith(".json") ? { type: "json" } : {};
        const module = await linker(specifier, this, { attributes });
        this.#linked.set(specifier, module);
        if (module.status === "unlinked") await module.link(linker);
      }
      this.status = "linked";
    }
  }

  class SyntheticModule extends VmModule {
    /**
     * @param {string[]} names
     * @param {(this: SyntheticModule) => unknown} fill Sets the exports.
     */
    constructor(names, fill, options = {}) {
      super(options);
      for (const name of names) this.setExport(name, undefined);
      const module = this;
      /** @type {Promise<unknown> | undefined} */
      let filled;
      asDependency.set(this, function* () {
        filled ??= Promise.resolve(fill.call(module));
        yield filled;
        return module.namespace;
      });
    }

    /**
     * @param {string} name
     * @param {unknown} value
     */
    setExport(name, value) {
      this.namespace[name] = value;
    }
  }

  return { Module: VmModule, SourceTextModule, SyntheticModule };
}
