// TypeScript and JSX to JavaScript, by the project's tsconfig.json.
//
// Sucrase does nearly all of it: it is quick, synchronous and keeps lines. It knows neither decorators nor
// namespaces that hold values, so a file with those goes to the TypeScript compiler, which is loaded only
// then.

import { dirname, join, resolve } from "../../paths.js";

/** @import { FileSystem } from "../../files.js" */
/** @import { Libraries } from "../libraries.js" */

/** @typedef {Record<string, any>} CompilerOptions With `baseUrl` absolute, and `pathsBase` for `paths`. */
/**
 * @typedef {{runtime?: "automatic" | "classic", importSource?: string, factory?: string, fragment?: string}}
 *   Jsx
 */

export const TYPESCRIPT = /\.[cm]?tsx?$/;

const DECORATOR = /(^|[\s(,;{}])@[a-z_$]/i;
const MEMBER_NAMED_AS_ENUM = /\benum (\w+)\s*\{(?:[^}]*,)?\s*\1\b/;
const NAMESPACE =
  /^([ \t]*)(?!.*\bdeclare )(?:\S.*\s)?(?:namespace|module) [\w$.]+\s*\{(.*\}[ \t]*$|[\s\S]*?^\1\})/gm;
const COMMENT_OR_STRING =
  /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`|\/\/.*|\/\*[\s\S]*?\*\//g;
const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/** Finds and reads the tsconfig.json that governs a file. */
export class TsConfigs {
  /** By folder. @type {Map<string, CompilerOptions | undefined>} */
  #known = new Map();
  #fs;
  #findInPackage;

  /**
   * @param {FileSystem} fs
   * @param {(specifier: string, folder: string) => string | undefined} findInPackage
   */
  constructor(fs, findInPackage) {
    this.#fs = fs;
    this.#findInPackage = findInPackage;
  }

  /** @param {string} folder @returns {CompilerOptions | undefined} */
  optionsIn(folder) {
    if (folder.includes("/node_modules")) return undefined;
    if (!this.#known.has(folder)) {
      const path = ["tsconfig.json", "jsconfig.json"]
        .map((name) => join(folder, name))
        .find((each) => this.#isFile(each));
      const above = () => (folder === "/" ? undefined : this.optionsIn(dirname(folder)));
      this.#known.set(folder, path ? this.#read(path, []) : above());
    }
    return this.#known.get(folder);
  }

  /**
   * @param {string} path
   * @param {string[]} within The files that led here.
   * @returns {CompilerOptions}
   */
  #read(path, within) {
    if (within.includes(path)) return {};
    const folder = dirname(path);
    const config = parseLooseJson(this.#fs.readText(path), path);
    // A file that lists no sources only points at the ones that do.
    const referred = config.files?.length === 0 ? (config.references ?? []).toReversed() : [];
    const names = [
      ...referred.map((/** @type {{path: string}} */ each) => resolve(folder, each.path)),
      ...[config.extends ?? []].flat(),
    ];
    const bases = names.flatMap((name) => this.#find(name, folder) ?? []);
    const own = { ...config.compilerOptions };
    const expand = (/** @type {string} */ text) =>
      text.replace(/^\$\{configDir\}/, dirname(within[0] ?? path));
    if (own.baseUrl !== undefined) own.baseUrl = resolve(folder, expand(own.baseUrl));
    if (own.paths) {
      own.pathsBase = folder;
      for (const key of Object.keys(own.paths)) own.paths[key] = own.paths[key].map(expand);
    }
    return Object.assign({}, ...bases.map((base) => this.#read(base, [...within, path])), own);
  }

  /**
   * @param {string} name
   * @param {string} folder
   */
  #find(name, folder) {
    for (const each of [name, `${name}.json`, `${name}/tsconfig.json`]) {
      const path = /^[./]/.test(each) ? resolve(folder, each) : this.#findInPackage(each, folder);
      if (path?.endsWith(".json") && this.#isFile(path)) return path;
    }
  }

  /** @param {string} path */
  #isFile(path) {
    return this.#fs.find(path)?.kind === "file";
  }
}

/**
 * Whether the file has syntax that only the TypeScript compiler handles.
 * @param {string} source
 * @param {string} path
 */
export function needsCompiler(source, path) {
  if (!TYPESCRIPT.test(path) || !/@|\b(namespace|module|accessor|enum) /.test(source)) return false;
  const code = source.replace(COMMENT_OR_STRING, '""');
  if (MEMBER_NAMED_AS_ENUM.test(code) || DECORATOR.test(code) || /^\s*(\w+ )*accessor [\w#]/m.test(code))
    return true;
  return [...code.matchAll(NAMESPACE)].some(([, , body]) =>
    /\b(const|let|var|function|class|enum)\s/.test(body),
  );
}

/**
 * @param {string} source
 * @param {string} path
 * @param {{libraries: Libraries, options?: CompilerOptions, jsx?: Jsx}} settings
 * @returns {{code: string, lines?: number[]}} `lines` has the source's line for each of the code's, if they
 *   differ.
 */
export function transpile(source, path, { libraries, options, jsx: chosen }) {
  const pragma = (/** @type {string} */ name) =>
    source.match(new RegExp(`[/*]\\s*@${name}\\s+([^\\s*]+)`))?.[1];
  const factory = pragma("jsx") ?? chosen?.factory ?? options?.jsxFactory;
  const importSource = pragma("jsxImportSource") ?? chosen?.importSource ?? options?.jsxImportSource;
  const fragment = pragma("jsxFrag") ?? chosen?.fragment ?? options?.jsxFragmentFactory;
  const isClassic = (factory && !importSource) || options?.jsx === "react";
  const runtime = pragma("jsxRuntime") ?? chosen?.runtime ?? (isClassic ? "classic" : "automatic");
  const definesFields =
    options?.useDefineForClassFields ??
    /^es(next|202[2-9]|20[3-9])/i.test(options ? options.target : "esnext");

  if (needsCompiler(source, path)) {
    const { outputText, sourceMapText, diagnostics } = libraries.load("typescript").transpileModule(source, {
      fileName: path.replace(/\.[cm]ts$/, ".ts"),
      reportDiagnostics: true,
      compilerOptions: {
        experimentalDecorators: options?.experimentalDecorators,
        emitDecoratorMetadata: options?.emitDecoratorMetadata,
        verbatimModuleSyntax: options?.verbatimModuleSyntax,
        useDefineForClassFields: definesFields,
        target: "es2022",
        module: "preserve",
        sourceMap: true,
        ...(runtime === "classic"
          ? { jsx: "react", jsxFactory: factory, jsxFragmentFactory: fragment }
          : { jsx: "react-jsx", jsxImportSource: importSource }),
      },
    });
    const { file, start, messageText } = diagnostics.find((/** @type {any} */ each) => each.file) ?? {};
    if (file) {
      const { line, character } = file.getLineAndCharacterOfPosition(start);
      throw Object.assign(new SyntaxError(messageText), { loc: { line: line + 1, column: character } });
    }
    return { code: outputText, lines: sourceLines(JSON.parse(sourceMapText).mappings) };
  }
  const isTypeScript = TYPESCRIPT.test(path);
  const { code } = libraries.load("sucrase").transform(isTypeScript ? markTypeExports(source) : source, {
    transforms: isTypeScript ? ["typescript", ...(path.endsWith("x") ? ["jsx"] : [])] : ["jsx", "flow"],
    // Only with these transforms on does it assign fields in the constructor, as older targets do.
    disableESTransforms: definesFields || !isTypeScript || !/\bclass\s/.test(source),
    keepUnusedImports: !isTypeScript || Boolean(options?.verbatimModuleSyntax),
    production: true,
    jsxRuntime: runtime,
    jsxImportSource: importSource,
    jsxPragma: factory,
    jsxFragmentPragma: fragment,
  });
  return { code };
}

/**
 * Writes `type` before each exported name that was imported as a type, which Sucrase would take for a value.
 * @param {string} source
 */
function markTypeExports(source) {
  const types = [...source.matchAll(/^import (type )?\{([^}]*)\}/gm)].flatMap(([, allAreTypes, list]) =>
    list
      .split(",")
      .flatMap((entry) =>
        allAreTypes || /^\s*type /.test(entry) ? (entry.match(/[\w$]+(?=\s*$)/) ?? []) : [],
      ),
  );
  return source.replace(/^export \{[^}]*\}(?!\s*from)/gm, (statement) =>
    statement.replace(/(?<=[{,]\s*)[\w$]+/g, (name) => (types.includes(name) ? `type ${name}` : name)),
  );
}

/**
 * For each generated line of a source map, the first source line that it comes from.
 * @param {string} mappings
 */
function sourceLines(mappings) {
  let line = 1;
  return mappings.split(";").map((segments) => {
    const lines = segments.split(",").map((segment) => {
      line += decodeNumbers(segment)[2] ?? 0;
      return line;
    });
    return lines[0];
  });
}

/** @param {string} segment Of a source map. */
function decodeNumbers(segment) {
  const numbers = [];
  let [value, shift] = [0, 0];
  for (const letter of segment) {
    const digit = BASE64.indexOf(letter);
    value |= (digit & 31) << shift;
    shift += 5;
    if (digit & 32) continue;
    numbers.push(value & 1 ? -(value >> 1) : value >> 1);
    [value, shift] = [0, 0];
  }
  return numbers;
}

/**
 * Reads JSON that may have comments and trailing commas.
 * @param {string} text
 * @param {string} path
 */
function parseLooseJson(text, path) {
  const bare = text.replace(COMMENT_OR_STRING, (match) => (match.startsWith("/") ? "" : match));
  try {
    return JSON.parse(bare.replace(/("(?:\\.|[^"\\])*")|,(?=\s*[\]}])/g, "$1").trim() || "{}");
  } catch (error) {
    throw new SyntaxError(`${path}: ${/** @type {Error} */ (error).message}`);
  }
}
