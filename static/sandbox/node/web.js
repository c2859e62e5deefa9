// The classes that Node shares with browsers, changed where Node's behave otherwise.

import { codedError } from "./errors.js";

/** @import { Callback } from "./errors.js" */
/** @import { EventLoop } from "./loop.js" */

const scope = /** @type {any} */ (globalThis);

/** @param {EventLoop} loop */
export function adaptWebClasses(loop) {
  holdDuringWork(loop);
  useNodesErrors(loop);
  keepAllHeaders();
  showContents();
}

/** The process must not end while the browser works for it. @param {EventLoop} loop */
function holdDuringWork(loop) {
  const bodies = ["arrayBuffer", "blob", "bytes", "formData", "json", "text"];
  const subtle = scope.SubtleCrypto?.prototype ?? {};
  /** @type {[any, string[]][]} */
  const slow = [
    [WebAssembly, ["compile", "instantiate"]],
    [Blob.prototype, bodies],
    [Request.prototype, bodies],
    [Response.prototype, bodies],
    [subtle, Object.keys(subtle)],
  ];
  for (const [owner, names] of slow) {
    for (const name of names.filter((each) => each in owner))
      wrapMethod(owner, name, (call) => loop.hold(call()));
  }
}

/** Programs and their tests go by these codes and messages. @param {EventLoop} loop */
function useNodesErrors(loop) {
  wrapClass("URL", (construct, [input]) => {
    try {
      return construct();
    } catch {
      throw Object.assign(codedError("ERR_INVALID_URL", "Invalid URL", TypeError), { input: String(input) });
    }
  });
  const aborted = () => new DOMException("This operation was aborted", "AbortError");
  for (const owner of [AbortController.prototype, AbortSignal]) {
    wrapMethod(owner, "abort", (call, [reason = aborted()]) => call(reason));
  }
  AbortSignal.timeout = (milliseconds) => {
    const controller = new AbortController();
    const reason = new DOMException("The operation was aborted due to timeout", "TimeoutError");
    loop.postAfter(() => loop.call(() => controller.abort(reason)), milliseconds);
    return controller.signal;
  };
}

/** A browser's Request and Response silently drop the headers that a page may not set, such as cookies. */
function keepAllHeaders() {
  /** @type {WeakMap<object, Headers>} */
  const whole = new WeakMap();
  /** @type {(message: Request | Response, given: HeadersInit | undefined) => object} */
  const remember = (message, given) => {
    const headers = new Headers(given);
    for (const [name, value] of message.headers) if (!headers.has(name)) headers.set(name, value);
    whole.set(message, headers);
    return message;
  };
  for (const { prototype } of [Request, Response]) {
    const native = Object.getOwnPropertyDescriptor(prototype, "headers")?.get;
    Object.defineProperty(prototype, "headers", {
      get() {
        return whole.get(this) ?? native?.call(this);
      },
    });
    wrapMethod(prototype, "clone", (call, _, original) => remember(call(), original.headers));
  }
  wrapMethod(Response, "json", (call, [, init]) => remember(call(), init?.headers));
  wrapClass("Response", (construct, [, init]) => remember(construct(), init?.headers));
  wrapClass("Request", (construct, [input, init]) =>
    remember(construct(), init?.headers ?? whole.get(input)),
  );
}

/** `util.inspect` finds no properties on the browser's objects, so each class says what to show. */
function showContents() {
  /** @param {string} names @returns {Callback} */
  const fields = (names) => (object) =>
    Object.fromEntries(names.split(" ").map((name) => [name, object[name]]));
  const contents = {
    AbortSignal: fields("aborted"),
    Blob: fields("size type"),
    Headers: Object.fromEntries,
    Request: fields("method url headers"),
    Response: fields("status statusText headers ok url"),
    URL: fields(
      "href origin protocol username password host hostname port pathname search searchParams hash",
    ),
    URLSearchParams: (/** @type {URLSearchParams} */ params) => new Map(params),
  };
  for (const [name, contentOf] of Object.entries(contents)) {
    /** @type {Callback} */
    const show = function (depth, options, inspect) {
      if (depth < 0) return `[${name}]`;
      return `${name} ${inspect(contentOf(this), { ...options, depth }).replace(/^Map\(\d+\) /, "")}`;
    };
    Object.defineProperty(scope[name].prototype, Symbol.for("nodejs.util.inspect.custom"), {
      value: show,
      writable: true,
      configurable: true,
    });
  }
}

/**
 * `call` runs the method, with other arguments if it is given any.
 * @type {(owner: any, name: string, around: (call: Callback, args: any[], self: any) => unknown) => void}
 */
function wrapMethod(owner, name, around) {
  owner[name] = new Proxy(owner[name], {
    apply: (method, self, args) =>
      around((...others) => Reflect.apply(method, self, others.length > 0 ? others : args), args, self),
  });
}

/** @type {(name: string, around: (construct: Callback, args: any[]) => object) => void} */
function wrapClass(name, around) {
  scope[name] = new Proxy(scope[name], {
    construct: (Class, args, newTarget) => around(() => Reflect.construct(Class, args, newTarget), args),
  });
  scope[name].prototype.constructor = scope[name];
}
