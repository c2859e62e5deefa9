import { throwToPython } from "./errors.js";

/** One HTTP request and its streamed reply, for hosts/browser/transport.py. */
export class Exchange {
  #connection = new AbortController();
  /** @type {ReadableStreamDefaultReader<Uint8Array> | undefined} */
  #reader;

  /**
   * @param {string} url
   * @param {RequestInit} init
   * @param {number} seconds How long to wait for the headers.
   */
  async open(url, init, seconds) {
    const request = fetch(url, {
      ...init,
      // GitHub lets a branch's head be cached for a minute, and CORS refuses a Cache-Control header.
      cache: "no-store",
      credentials: "omit",
      referrerPolicy: "no-referrer",
      signal: this.#connection.signal,
    });
    const response = await this.#within(seconds, request);
    this.#reader = response.body?.getReader();
    return JSON.stringify([
      response.type,
      response.status,
      Object.fromEntries(response.headers),
      response.url,
    ]);
  }

  /** The next chunk; undefined at the end. @param {number} seconds */
  async read(seconds) {
    return this.#reader && (await this.#within(seconds, this.#reader.read())).value;
  }

  close() {
    this.#connection.abort();
  }

  /**
   * @template T
   * @param {number} seconds
   * @param {Promise<T>} arrival
   */
  async #within(seconds, arrival) {
    const stalled = () => this.#connection.abort(new DOMException("Stalled", "TimeoutError"));
    const timer = setTimeout(stalled, seconds * 1000);
    try {
      return await arrival;
    } catch (error) {
      // Some browsers report every abort alike, whatever its reason.
      throwToPython(this.#connection.signal.reason ?? error);
    } finally {
      clearTimeout(timer);
    }
  }
}
