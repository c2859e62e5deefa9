// What takes the place of a package that cannot be had, and of native code.

/** @import { Manifest } from "./manifest.js" */

/** @typedef {Map<string, {bytes: Uint8Array, mode: number}>} PackageFiles By path. */

/** ESLint's import plugins resolve with these. They are ports of enhanced-resolve to Rust, and take its options. */
const NATIVE_RESOLVERS = ["oxc-resolver", "unrs-resolver"];
const RESOLVER = { "enhanced-resolve": "5.27.3" };

/**
 * A package that fails with this reason when it is loaded. It prints it too, since callers tend to replace the
 * error with one of their own.
 * @param {string} reason
 * @returns {PackageFiles}
 */
export function refusal(reason) {
  const manifest = { version: "0.0.0", exports: { ".": "./index.js", "./*": "./index.js" } };
  const code = `const reason = ${JSON.stringify(reason)};\nconsole.error(reason);\nthrow new Error(reason);\n`;
  return new Map([
    ["package.json", file(JSON.stringify(manifest))],
    ["index.js", file(`#!/usr/bin/env node\n${code}`)],
  ]);
}

/**
 * Changes a package's files so that it does not look for its binary in vain.
 * @param {PackageFiles} files
 * @param {Manifest} manifest
 * @returns {Record<string, string>} The further dependencies that it then has.
 */
export function replaceNativeCode(files, { name, optionalDependencies = {} }) {
  if (NATIVE_RESOLVERS.includes(name)) {
    const code = `exports.ResolverFactory = (${resolverClass})(require("enhanced-resolve"));\n`;
    files.set("index.js", file(code));
    return RESOLVER;
  }
  const reason = `${name} needs a native binary, which cannot run in the sandbox. Errors that follow from this are not the project's.`;
  for (const binary of Object.keys(optionalDependencies).filter((each) => /linux-(x64|64)/.test(each))) {
    for (const [path, content] of refusal(reason)) files.set(`node_modules/${binary}/${path}`, content);
  }
  return {};
}

/** Its source goes into the package, so it may use nothing else of this file. @param {any} enhancedResolve */
function resolverClass(enhancedResolve) {
  return class NativeResolverStandIn {
    /** @param {object} [options] */
    constructor(options) {
      this.resolve = enhancedResolve.create.sync({ extensions: [".js", ".json", ".node"], ...options });
    }

    /** @param {object} options */
    cloneWithOptions(options) {
      return new NativeResolverStandIn(options);
    }

    clearCache() {}

    /** @param {string} folder @param {string} request */
    sync(folder, request) {
      try {
        return { path: this.resolve(folder, request) || undefined };
      } catch (error) {
        return { error: String(error) };
      }
    }

    /** @param {string} folder @param {string} request */
    async async(folder, request) {
      return this.sync(folder, request);
    }
  };
}

/** @param {string} text */
function file(text) {
  return { bytes: new TextEncoder().encode(text), mode: 0o755 };
}
