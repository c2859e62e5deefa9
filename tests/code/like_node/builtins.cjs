const assert = require("node:assert");
const { AsyncLocalStorage } = require("node:async_hooks");
const { exec, fork, spawn } = require("node:child_process");
const crypto = require("node:crypto");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const path = require("node:path");
const readline = require("node:readline");
const { Readable, promises: streams } = require("node:stream");
const timers = require("node:timers/promises");
const url = require("node:url");
const util = require("node:util");
const { Worker } = require("node:worker_threads");
const zlib = require("node:zlib");

const folder = fs.mkdtempSync(path.join(require("node:os").tmpdir(), "like-node-"));
const file = path.join(folder, "a");

require("#lib/show")({
  deepStrictEqual: () => assert.deepStrictEqual({ a: 1, b: [1, 2] }, { a: 1, b: [1, 3] }),
  sets: () => [new Set([{}, 1]), new Set([1, []])].map((set) => util.isDeepStrictEqual(set, new Set([1, {}]))),
  throws: () => assert.throws(() => JSON.parse("x"), { name: "TypeError" }),
  rejects: () => assert.rejects(async () => {}),
  missing: () => fs.readFileSync("missing"),
  async files() {
    await fs.promises.writeFile(file, "hi");
    fs.appendFileSync(file, "!");
    fs.cpSync(file, path.join(folder, "inner/b"));
    return [fs.readdirSync(folder, { recursive: true }), fs.globSync("**/b", { cwd: folder }), fs.statSync(file).size];
  },
  async handle() {
    const handle = await fs.promises.open(file);
    return (await handle.read(Buffer.alloc(2), 0, 2, 1).finally(() => handle.close())).buffer;
  },
  async pipeline() {
    await streams.pipeline(fs.createReadStream(file), zlib.createGzip(), fs.createWriteStream(`${file}.gz`));
    return zlib.gunzipSync(fs.readFileSync(`${file}.gz`)).toString();
  },
  notGzip: () => zlib.gunzipSync("abcd"),
  hashes: () => [crypto.hash("md5", "a"), crypto.createHmac("sha256", "k").update("a").digest("base64url")],
  paths: () => [path.win32.join("a", "b"), url.pathToFileURL("/a b").href, url.parse("//a?b=1", true).query],
  badUrl: () => new URL("no scheme"),
  url: () => new URL("http://127.0.0.1/a?b=1"),
  statuses: () => [http.STATUS_CODES[404], http.STATUS_CODES[418], http.STATUS_CODES[511]],
  aborted: () => AbortSignal.abort().reason.message,
  cookies: () => [
    new Request(new Request("http://127.0.0.1", { headers: { cookie: "a" } })).headers.get("cookie"),
    [...new Response("", { headers: { "set-cookie": "b" } }).clone().headers],
  ],
  parseArgs: () => util.parseArgs({ args: ["-v"], options: { verbose: { type: "boolean", short: "v" } } }),
  lines: () => Array.fromAsync(readline.createInterface({ input: Readable.from(["a\nb", "c\r", "\nd"]) })),
  storage() {
    const storage = new AsyncLocalStorage();
    const later = async (delay) => (await timers.setTimeout(delay), storage.getStore());
    return Promise.all([1, 20].map((delay) => storage.run(delay, later, delay)));
  },
  exec: () => util.promisify(exec)("echo hi"),
  noCommand: async () => (await once(spawn("no-such-command"), "error"))[0].code,
  async fork() {
    const child = fork(require.resolve("#lib/echo"));
    child.send({ a: 1 });
    const [answer] = await once(child, "message");
    child.disconnect();
    return [answer, await once(child, "exit")];
  },
  worker() {
    const source = "worker = require('worker_threads'); worker.parentPort.postMessage(new Set([worker.workerData]))";
    return once(new Worker(source, { eval: true, workerData: 5n }), "message");
  },
  async server() {
    const server = http.createServer((request, response) => request.pipe(response.setHeader("a", "b")));
    await once(server.listen(0, "127.0.0.1"), "listening");
    const response = await fetch(`http://127.0.0.1:${server.address().port}`, { method: "POST", body: "echo" });
    return [response.status, response.headers.get("a"), await response.text().finally(() => server.close())];
  },
}).then(() => fs.rmSync(folder, { recursive: true }));
