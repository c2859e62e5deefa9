// Turns an ES module into the body of a generator function, with every line where it was.
//
// The generator's first step hands over getters for the exports, and its second runs the module. Each use of
// an imported name becomes a property of the other module's namespace, which is what keeps bindings live.

/** @typedef {any} Syntax A node of acorn's tree. */

/**
 * @typedef {object} Request What a module asks of another.
 * @property {string} specifier
 * @property {string[]} names
 * @property {boolean} [isStar] All its names are exported again.
 * @property {boolean} [isEarly] The hoisted statements use it.
 */

/**
 * @typedef {object} Rewritten
 * @property {string} code
 * @property {Request[]} requests
 * @property {string[]} constants The exports that keep their value once the module has run.
 * @property {boolean} isAsync
 */

/** Stands for the keyword in `import(…)`. It is as long, so that columns stay true. */
export const DYNAMIC_IMPORT = "$mport";

const FUNCTIONS = new Set(["FunctionDeclaration", "FunctionExpression", "ArrowFunctionExpression"]);

/** Changes to a text, by position. */
export class TextEdits {
  /** @type {[start: number, end: number, text: string][]} */
  #edits = [];

  /** @param {string} source */
  constructor(source) {
    this.source = source;
  }

  /**
   * Line breaks in the old text are kept.
   * @param {number} start
   * @param {number} end
   * @param {string} text
   */
  replace(start, end, text) {
    this.#edits.push([start, end, text + this.source.slice(start, end).replace(/[^\n]/g, "")]);
  }

  /**
   * @param {number} at
   * @param {string} text
   */
  insert(at, text) {
    this.replace(at, at, text);
  }

  toString() {
    let [result, done] = ["", 0];
    for (const [start, end, text] of this.#edits.sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
      result += this.source.slice(done, start) + text;
      done = end;
    }
    return result + this.source.slice(done);
  }
}

/**
 * @param {string} source
 * @param {Syntax} program
 * @param {RegExp} [hoist] The callees whose statements run before the imports.
 * @returns {Rewritten}
 */
export function rewriteModule(source, program, hoist) {
  return new ModuleRewriter(source).rewrite(program, hoist);
}

/**
 * Makes the statements that call `hoist` run first in a CommonJS module.
 * @param {string} source
 * @param {Syntax} program
 * @param {RegExp} hoist
 */
export function hoistInScript(source, program, hoist) {
  const edits = new TextEdits(source);
  // `const { jest } = require(…)` must come first too.
  const isFirst = (/** @type {Syntax} */ each) => each.directive || declaresHoister(each, hoist);
  const start = program.body.findLast(isFirst)?.end ?? 0;
  const later = program.body.filter((/** @type {Syntax} */ each) => each.start >= start);
  const calls = wrapHoisted(edits, later, hoist).map(({ name }) => `${name}();`);
  edits.insert(start, `;${calls.join("")}`);
  return `${edits}`;
}

class ModuleRewriter {
  /** @type {Request[]} */
  #requests = [];
  /**
   * For each imported name, its request and the expression that reads it.
   * @type {Map<string, [Request, string]>}
   */
  #imported = new Map();
  /** For each exported name, a local name or an expression. @type {Map<string, string>} */
  #exported = new Map();
  /** The top-level names that `let` or `var` declares. @type {Set<string>} */
  #variables = new Set();
  /** Where statements begin that would continue the line before if they began with a bracket. */
  #statementStarts = new Set();
  #prologue = "";
  #isAsync = false;
  #edits;

  /** @param {string} source */
  constructor(source) {
    this.#edits = new TextEdits(source);
  }

  /**
   * @param {Syntax} program
   * @param {RegExp} [hoist]
   */
  rewrite(program, hoist) {
    const hoisted = hoist ? wrapHoisted(this.#edits, program.body, hoist) : [];
    for (const statement of program.body) this.#declare(statement);
    for (const { root } of hoisted) Object.assign(this.#imported.get(root)?.[0] ?? {}, { isEarly: true });
    this.#visitChildren(program, new Set(), true);

    const statements = program.body.map((/** @type {Syntax} */ each) => each.declaration ?? each);
    const declared = new Set([
      ...statements.flatMap(declaredNames),
      ...varNames(statements),
      ...this.#imported.keys(),
    ]);
    // A name that nothing declares was a type's.
    const exported = [...this.#exported].filter(
      ([, local]) => declared.has(local) || /^__(module|default)/.test(local),
    );
    const getters = exported.map(([name, local]) => {
      return `[${JSON.stringify(name)}, () => ${this.#imported.get(local)?.[1] ?? local}]`;
    });
    const isConstant = (/** @type {string} */ local) =>
      !this.#variables.has(local) && !this.#imported.has(local) && !local.startsWith("__module");
    const variables = this.#requests.map((_, index) => `__module${index}`);
    const setters = variables.map((name) => `(value) => ${name} = value`);
    const head = `"use strict";${variables.map((name) => `let ${name};`).join("")}${this.#prologue}`;
    return {
      code: `${head}__link([${getters}], [${setters}], [${hoisted.map(({ name }) => name)}]);yield;${this.#edits}`,
      requests: this.#requests,
      constants: exported.filter(([, local]) => isConstant(local)).map(([name]) => name),
      isAsync: this.#isAsync,
    };
  }

  /** Notes what a top-level statement imports and exports, and takes out those words. @param {Syntax} node */
  #declare(node) {
    const { type, declaration, specifiers = [], start, end } = node;
    const variables = declaration ?? node;
    if (variables.kind === "let" || variables.kind === "var") {
      for (const name of declaredNames(variables)) this.#variables.add(name);
    }
    if (type === "ExportDefaultDeclaration") this.#exportDefault(node);
    else if (declaration) {
      for (const name of declaredNames(declaration)) this.#exported.set(name, name);
      this.#edits.replace(start, declaration.start, ";");
    } else if (node.source) {
      this.#request(node);
      this.#edits.replace(start, end, ";");
    } else if (type === "ExportNamedDeclaration") {
      for (const { local, exported } of specifiers) this.#exported.set(nameOf(exported), local.name);
      this.#edits.replace(start, end, ";");
    }
  }

  /** @param {Syntax} node A statement with `from`. */
  #request({ type, source, specifiers = [], exported }) {
    /** @type {Request} */
    const request = { specifier: source.value, names: [] };
    const namespace = `__module${this.#requests.push(request) - 1}`;
    const read = (/** @type {string} */ name) => {
      request.names.push(name);
      return /^[a-z_$][\w$]*$/i.test(name) ? `${namespace}.${name}` : `${namespace}[${JSON.stringify(name)}]`;
    };
    if (exported) this.#exported.set(nameOf(exported), namespace);
    else if (type === "ExportAllDeclaration") request.isStar = true;
    for (const each of specifiers) {
      if (each.exported) this.#exported.set(nameOf(each.exported), read(nameOf(each.local)));
      else if (each.type === "ImportNamespaceSpecifier")
        this.#imported.set(each.local.name, [request, namespace]);
      else
        this.#imported.set(each.local.name, [
          request,
          read(each.imported ? nameOf(each.imported) : "default"),
        ]);
    }
  }

  /** @param {Syntax} node */
  #exportDefault({ declaration, start, end }) {
    const { source } = this.#edits;
    const isDeclaration = declaration.type.endsWith("Declaration");
    this.#exported.set("default", (isDeclaration && declaration.id?.name) || "__default");
    if (isDeclaration && (declaration.id || declaration.type === "FunctionDeclaration")) {
      this.#edits.replace(start, declaration.start, ";");
      if (declaration.id) return;
      this.#edits.insert(source.indexOf("(", declaration.start), " __default");
      this.#prologue = `({}).constructor.defineProperty(__default, "name", { value: "default" });`;
    } else {
      // As a property's value, a function or class with no name is named "default".
      this.#edits.replace(
        start,
        source.indexOf("default", start) + "default".length,
        ";const __default={default:",
      );
      this.#edits.replace(source[end - 1] === ";" ? end - 1 : end, end, "}.default;");
    }
  }

  /**
   * @param {Syntax} node
   * @param {Syntax} parent
   * @param {Set<string>} hidden The imported names that an inner declaration hides.
   * @param {boolean} isTop Whether it is outside every function.
   */
  #visit(node, parent, hidden, isTop) {
    switch (node.type) {
      case "Identifier":
        return hidden.has(node.name) ? undefined : this.#use(node, parent);
      case "ImportDeclaration":
      case "ExportAllDeclaration":
      case "BreakStatement":
      case "ContinueStatement":
      case "Literal":
        return;
      case "ExportNamedDeclaration":
        if (!node.declaration) return;
        break;
      case "MetaProperty":
        return node.meta.name === "import"
          ? this.#edits.replace(node.start, node.end, "import_meta")
          : undefined;
      case "ImportExpression":
        if (!node.isSpecifier) this.#edits.replace(node.start, node.start + "import".length, DYNAMIC_IMPORT);
        break;
      case "ExpressionStatement":
        if (Array.isArray(parent.body ?? parent.consequent)) this.#statementStarts.add(node.start);
        break;
      case "Property":
        if (node.shorthand && this.#imported.has(node.key.name) && !hidden.has(node.key.name)) {
          this.#edits.insert(node.start, `${node.key.name}: `);
        }
        break;
    }
    if (isTop && (node.type === "AwaitExpression" || node.await || node.kind === "await using"))
      this.#isAsync = true;
    const names =
      this.#imported.size > 0 ? scopeNames(node, parent).filter((name) => this.#imported.has(name)) : [];
    const inner = names.length > 0 ? new Set([...hidden, ...names]) : hidden;
    this.#visitChildren(node, inner, isTop && !FUNCTIONS.has(node.type));
  }

  /**
   * @param {Syntax} node
   * @param {Set<string>} hidden
   * @param {boolean} isTop
   */
  #visitChildren(node, hidden, isTop) {
    for (const key of Object.keys(node)) {
      const child = node[key];
      if (typeof child !== "object" || child === null) continue;
      if (key === "label" || ((key === "key" || key === "property") && !node.computed)) continue;
      if (child.type) this.#visit(child, node, hidden, isTop);
      else if (Array.isArray(child))
        for (const each of child) if (each) this.#visit(each, node, hidden, isTop);
    }
  }

  /**
   * @param {Syntax} node An identifier.
   * @param {Syntax} parent
   */
  #use(node, parent) {
    let text = this.#imported.get(node.name)?.[1];
    if (!text) return;
    // The namespace must not become the function's `this`.
    if ((parent.type === "CallExpression" && parent.callee === node) || parent.tag === node) {
      text = `${this.#statementStarts.has(node.start) ? ";" : ""}(0,${text})`;
    }
    this.#edits.replace(node.start, node.end, text);
  }
}

/**
 * Wraps each statement that calls `hoist` in a function declaration, which can be called before its line is
 * reached.
 * @param {TextEdits} edits
 * @param {Syntax[]} statements
 * @param {RegExp} hoist
 */
function wrapHoisted(edits, statements, hoist) {
  /** @type {{name: string, root: string}[]} */
  const wrapped = [];
  for (const statement of statements) {
    const node = statement.declaration ?? statement;
    const declarator = node.declarations?.length === 1 ? node.declarations[0] : undefined;
    const value = declarator ? declarator.init : node.type === "ExpressionStatement" && node.expression;
    const isAwaited = value?.type === "AwaitExpression";
    let call = isAwaited ? value.argument : value;
    while (call?.callee?.object?.type === "CallExpression") call = call.callee.object;
    const { object, property } = call?.callee ?? {};
    if (!object?.name || !hoist.test(`${object.name}.${property.name}`)) continue;

    const [first] = call.arguments;
    if (first?.type === "ImportExpression") {
      first.isSpecifier = true;
      edits.replace(first.start, first.start + "import".length, "");
    }
    const name = `__hoisted${wrapped.length}`;
    const head = `${isAwaited ? "async " : ""}function ${name}(){`;
    if (declarator) {
      edits.replace(node.start, declarator.start, `var ${declaredNames(node).join()};${head}(`);
      edits.replace(declarator.end, node.end, ")}");
    } else {
      edits.insert(node.start, `;${head}`);
      edits.insert(node.end, "}");
    }
    wrapped.push({ name, root: object.name });
  }
  return wrapped;
}

/**
 * Whether the statement declares the object whose calls are hoisted.
 * @param {Syntax} node
 * @param {RegExp} hoist
 */
function declaresHoister(node, hoist) {
  return declaredNames(node).some((name) => hoist.test(`${name}.mock`));
}

/**
 * The names of the scope that a node opens, if it opens one.
 * @type {(node: Syntax, parent: Syntax) => string[]}
 */
function scopeNames(node, parent) {
  switch (node.type) {
    case "FunctionDeclaration":
    case "ArrowFunctionExpression":
      return node.params.flatMap(boundNames);
    case "FunctionExpression":
      return [node.id, ...node.params].flatMap(boundNames);
    case "ClassExpression":
      return boundNames(node.id);
    case "StaticBlock":
    case "BlockStatement": {
      const holdsVars = node.type === "StaticBlock" || FUNCTIONS.has(parent.type);
      return [...node.body.flatMap(declaredNames), ...(holdsVars ? varNames(node) : [])];
    }
    case "SwitchStatement":
      return node.cases.flatMap((/** @type {Syntax} */ each) => each.consequent.flatMap(declaredNames));
    case "ForStatement":
    case "ForInStatement":
    case "ForOfStatement":
      return declaredNames(node.init ?? node.left);
    case "CatchClause":
      return boundNames(node.param);
    default:
      return [];
  }
}

/** The names that `var` declares in a statement, at any depth. @param {Syntax} node @returns {string[]} */
function varNames(node) {
  if (Array.isArray(node)) return node.flatMap(varNames);
  if (node?.kind === "var") return declaredNames(node);
  if (!/Statement$|^(SwitchCase|CatchClause|StaticBlock)$/.test(node?.type)) return [];
  const { body, init, left, consequent, alternate, block, handler, finalizer, cases } = node;
  return varNames(
    [body, init, left, consequent, alternate, block, handler, finalizer, cases].filter(Boolean),
  );
}

/** @param {Syntax} node A statement. @returns {string[]} */
function declaredNames(node) {
  if (node?.type === "VariableDeclaration") return node.declarations.flatMap(boundNames);
  return node?.type.endsWith("Declaration") ? boundNames(node.id) : [];
}

/** @param {Syntax} node A pattern, or a part of one. @returns {string[]} */
function boundNames(node) {
  if (!node) return [];
  if (node.type === "Identifier") return [node.name];
  const parts = node.elements ?? node.properties ?? [node.id ?? node.left ?? node.argument ?? node.value];
  return parts.flatMap(boundNames);
}

/** @param {Syntax} node An identifier or a string. @returns {string} */
function nameOf(node) {
  return node.name ?? node.value;
}
