// `fetch` and its relatives, for the site's own addresses. The frame's policy decides about any other.

import { failedUrl, loadableUrl, ownUrl, read, request } from "./files.js";
import { track } from "./outside.js";

export function serveRequests() {
  window.fetch = async (input, options) => {
    const url = ownUrl(input instanceof Request ? input.url : input);
    if (!url) return track(request(input, options));
    const method = options?.method ?? (input instanceof Request ? input.method : "GET");
    const response = await respond(url, method.toUpperCase());
    options?.signal?.throwIfAborted();
    return Object.defineProperty(response, "url", { value: url.href });
  };

  window.XMLHttpRequest = class extends XMLHttpRequest {
    /** @type {{url: URL, method: string} | undefined} */
    #own;

    /** @type {(method: string, address: string | URL, ...rest: any[]) => void} */
    open(method, address, isAsync = true, ...rest) {
      const url = ownUrl(address);
      if (url && !isAsync) throw new Error("A synchronous XMLHttpRequest is not available in the preview.");
      this.#own = url && { url, method: method.toUpperCase() };
      super.open(method, address, isAsync, ...rest);
    }

    /** @param {any} [body] */
    send(body) {
      if (!this.#own) return super.send(body);
      const { url, method } = this.#own;
      const loadable =
        method === "GET" ? loadableUrl(url) : Promise.resolve(failedUrl(url, noServer(url, method)));
      track(new Promise((ended) => this.addEventListener("loadend", ended)));
      loadable.then((address) => {
        super.open("GET", address);
        super.send();
      });
    }
  };

  window.Audio = new Proxy(Audio, {
    construct: (Native, [src]) => Object.assign(new Native(), src === undefined ? {} : { src }),
  });
  window.Worker = new Proxy(Worker, {
    construct(Native, [address, options]) {
      if (ownUrl(address)) throw new Error("A worker from a file is not available in the preview.");
      return new Native(address, options);
    },
  });
}

/**
 * @param {URL} url
 * @param {string} method
 */
async function respond(url, method) {
  const isRead = method === "GET" || method === "HEAD";
  try {
    if (!isRead) throw noServer(url, method);
    const { type, data } = await read(url);
    return new Response(method === "HEAD" ? null : data, { headers: { "Content-Type": type } });
  } catch (error) {
    failedUrl(url, error);
    return new Response(/** @type {Error} */ (error).message, { status: isRead ? 404 : 405 });
  }
}

/**
 * @param {URL} url
 * @param {string} method
 */
function noServer(url, method) {
  return new Error(`${method} ${url.pathname} was not sent: the preview has files, and no server.`);
}
