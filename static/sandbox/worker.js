// Runs one job, inside the frame. It arrives as text, so it imports nothing by address.

/**
 * @typedef {object} Runtime Pyodide's files, from open.js.
 * @property {string} loader
 * @property {string} engine
 * @property {string} lock
 * @property {ArrayBuffer} wasm
 * @property {ArrayBuffer} stdlib
 * @property {ArrayBuffer} [bytecode]
 */

// The first writes are sent at once, so that they survive a hang. After that a flood is thinned.
const PROMPT_WRITES = 2000;
const FLOOD_MILLISECONDS = 100;

self.onmessage = ({ data: runtime, ports: [port] }) => {
  const fail = (/** @type {unknown} */ error) => port.postMessage(JSON.stringify({ error: `${error}` }));
  port.onmessage = ({ data: job }) => run(runtime, job, port).catch(fail);
  // After os._exit or a crash, Python's promise never settles. Other stray errors are the job's own affair.
  /** @param {Event & {error?: any, reason?: any}} event */
  const onStrayError = (event) => {
    event.preventDefault();
    const error = event.error ?? event.reason;
    if (error?.name === "Exit" || error?.pyodide_fatal_error) fail(error);
  };
  self.addEventListener("error", onStrayError);
  self.addEventListener("unhandledrejection", onStrayError);
};

/**
 * Says `{compiled}` once Python is up, and from then on only JSON text: output, then the outcome.
 * @param {Runtime} runtime
 * @param {any} job From hosts/browser/sandbox.py.
 * @param {MessagePort} port
 */
async function run(runtime, job, port) {
  const python = await boot(runtime, job.sitecustomize, job.bytecode ?? runtime.bytecode);
  const guest = python.toPy({ __name__: "guest" });
  python.runPython(job.guest, { globals: guest, filename: "guest.py" });
  port.postMessage({ compiled: guest.get("prepare_frame")(job.pinned, job.forPytest)?.toJs() });

  const output = new Output(port, job.keep);
  python.setStdout({ write: (bytes) => output.write(bytes) });
  python.setStderr({ write: (bytes) => output.write(bytes) });
  python.setStdin({ stdin: () => null });
  const main = guest.get("in_frame");
  // Where the browser can suspend WebAssembly, this call lets asyncio.run block.
  const start = async () =>
    "Suspending" in WebAssembly ? main.callPromising(job.payload) : main(job.payload);
  port.postMessage(await start().finally(() => output.flush()));
}

/**
 * @param {Runtime} runtime
 * @param {string} sitecustomize
 * @param {ArrayBuffer} [bytecode]
 */
async function boot({ loader, engine, lock, wasm, stdlib }, sitecustomize, bytecode) {
  const load = (/** @type {string} */ text) => import(`data:text/javascript,${encodeURIComponent(text)}`);
  /** @type {[typeof import("pyodide"), any]} */
  const [{ loadPyodide }, { default: createPyodideModule }] = await Promise.all([load(loader), load(engine)]);
  // Only so that Pyodide finds its files. What keeps the network out is the frame's policy.
  const { fetch } = self;
  const headers = { "content-type": "application/wasm" };
  self.fetch = async (url) => new Response(`${url}`.endsWith(".wasm") ? wasm : stdlib, { headers });
  try {
    return await loadPyodide({
      indexURL: "https://sandbox.invalid/",
      lockFileContents: lock,
      createPyodideModule,
      env: { PYTHONUNBUFFERED: "1" },
      async fsInit(fs, { sitePackages }) {
        fs.writeFile(`${sitePackages}/sitecustomize.py`, sitecustomize);
        if (bytecode) fs.writeFile("/lib/bytecode", new Uint8Array(bytecode));
      },
    });
  } finally {
    self.fetch = fetch;
  }
}

class Output {
  #decoder = new TextDecoder();
  #text = "";
  #skipped = 0;
  #writes = 0;
  #sentAt = 0;

  /**
   * @param {MessagePort} port
   * @param {number} keep How many characters of the start and of the end are of use.
   */
  constructor(port, keep) {
    this.port = port;
    this.keep = keep;
  }

  /** @param {Uint8Array} bytes */
  write(bytes) {
    this.#text += this.#decoder.decode(bytes, { stream: true });
    if (this.#text.length > 4 * this.keep) {
      const { length } = this.#text;
      this.#text = this.#text.slice(0, this.keep) + this.#text.slice(-this.keep);
      this.#skipped += length - this.#text.length;
    }
    if (++this.#writes <= PROMPT_WRITES || Date.now() - this.#sentAt > FLOOD_MILLISECONDS) this.flush();
    return bytes.length;
  }

  flush() {
    this.port.postMessage(JSON.stringify({ output: this.#text, skipped: this.#skipped }));
    this.#text = "";
    this.#skipped = 0;
    this.#sentAt = Date.now();
  }
}
