import { throwToPython } from "./errors.js";

const NAME = "tabloop";
const ENTRIES = "entries";
const UNUSED_KEY = 0; // Every entry's key is text.
const RECOUNT_MILLISECONDS = [10, 100];

/** IndexedDB as one map from text to bytes, for hosts/browser/store.py. */
export class Database {
  /** @type {Promise<IDBDatabase> | undefined} */
  #connection;
  #version;

  /** @param {number} version */
  constructor(version) {
    this.#version = version;
  }

  /** @param {string[]} keys */
  async get(keys) {
    const requests = await this.#transact("readonly", (entries) => keys.map((key) => entries.get(key)));
    return requests.map((request) => request.result);
  }

  /** @param {string} prefix @returns {Promise<[IDBValidKey[], Uint8Array[]]>} */
  async scan(prefix) {
    const range = startingWith(prefix);
    const [keys, values] = await this.#transact("readonly", (entries) => [
      entries.getAllKeys(range),
      entries.getAll(range),
    ]);
    return [keys.result, values.result];
  }

  /**
   * @param {string[]} keys
   * @param {(Uint8Array | undefined)[]} values Undefined deletes.
   * @param {boolean} durable
   */
  async write(keys, values, durable) {
    /** @param {IDBObjectStore} entries */
    const apply = (entries) =>
      keys.map((key, i) => (values[i] ? entries.put(values[i], key) : entries.delete(key)));
    for (let retries = 0; ; retries++) {
      try {
        await this.#transact("readwrite", apply, durable ? "strict" : "relaxed");
        return;
      } catch (error) {
        if (!(error instanceof Error && error.name === "QuotaExceededError")) throw error;
        // In a private window Chromium may go on counting a write that it refused, and refuse later ones that
        // would fit. A deletion makes it count again, but only later, and nothing says when that is done.
        await this.#transact("readwrite", (entries) => entries.delete(UNUSED_KEY));
        if (retries === RECOUNT_MILLISECONDS.length) throw error;
        await new Promise((resolve) => setTimeout(resolve, RECOUNT_MILLISECONDS[retries]));
      }
    }
  }

  /** @param {string} prefix */
  async drop(prefix) {
    await this.#transact("readwrite", (entries) => entries.delete(startingWith(prefix)));
  }

  /** The format of what is stored, which may be newer than ours. */
  async storedVersion() {
    const database = await opened(indexedDB.open(NAME)).catch(throwToPython);
    database.close();
    return database.version;
  }

  /**
   * Resolves on "complete". A request's own success comes earlier, when the write can still be lost.
   * @template T
   * @param {IDBTransactionMode} mode
   * @param {(entries: IDBObjectStore) => T} work
   * @param {IDBTransactionDurability} durability
   * @returns {Promise<T>}
   */
  async #transact(mode, work, durability = "strict") {
    try {
      this.#connection ??= this.#open();
      const transaction = (await this.#connection).transaction(ENTRIES, mode, { durability });
      return await new Promise((resolve, reject) => {
        transaction.onabort = () => reject(transaction.error ?? new DOMException("Aborted", "AbortError"));
        try {
          const requests = work(transaction.objectStore(ENTRIES));
          transaction.oncomplete = () => resolve(requests);
        } catch (error) {
          transaction.abort();
          reject(error);
        }
      });
    } catch (error) {
      // The connection may be the trouble: Safari drops those of a tab in the background.
      this.#close();
      throwToPython(error);
    }
  }

  async #open() {
    const request = indexedDB.open(NAME, this.#version);
    // An older format needs no change here: Python migrates each run as it is opened.
    request.onupgradeneeded = ({ oldVersion }) =>
      oldVersion === 0 && request.result.createObjectStore(ENTRIES);
    const database = await opened(request);
    // Holding on would block a newer release in another tab, or someone who clears the site's data.
    database.onversionchange = database.onclose = () => this.#close();
    return database;
  }

  #close() {
    this.#connection?.then((database) => database.close()).catch(() => {});
    this.#connection = undefined;
  }
}

/** @param {IDBOpenDBRequest} request @returns {Promise<IDBDatabase>} */
function opened(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** @param {string} prefix */
function startingWith(prefix) {
  return IDBKeyRange.bound(prefix, `${prefix}\uffff`);
}
