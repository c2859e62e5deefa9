// Calls in both directions over one port. hosts/browser/channel.py speaks the same.

export class Channel {
  /** @type {Map<number, {resolve: (result: any) => void, reject: (error: Error) => void}>} */
  #waiting = new Map();
  #calls = 0;
  #port;

  /**
   * @param {MessagePort} port
   * @param {Record<string, (params: any) => any>} handlers What the other end may call.
   */
  constructor(port, handlers) {
    this.#port = port;
    port.onmessage = async ({ data: { id, name, params, result, error } }) => {
      if (name === undefined) {
        const call = this.#waiting.get(id);
        this.#waiting.delete(id);
        return error === undefined ? call?.resolve(result) : call?.reject(new Error(error));
      }
      try {
        const result = await handlers[name](params);
        if (id) port.postMessage({ id, result });
      } catch (error) {
        if (id) port.postMessage({ id, error: error instanceof Error ? error.message : `${error}` });
      }
    };
  }

  /**
   * @param {string} name
   * @param {any} [params]
   * @returns {Promise<any>}
   */
  call(name, params) {
    return new Promise((resolve, reject) => {
      this.#port.postMessage({ id: ++this.#calls, name, params });
      this.#waiting.set(this.#calls, { resolve, reject });
    });
  }

  /**
   * A call with no answer.
   * @param {string} name
   * @param {any} [params]
   */
  send(name, params) {
    this.#port.postMessage({ name, params });
  }

  close() {
    this.#port.onmessage = null;
    this.#port.close();
  }
}
