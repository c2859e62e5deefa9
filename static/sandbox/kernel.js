// The frame's first worker. It holds the files and starts processes, and runs no code but ours, so it lasts.
// The other end of its port is hosts/browser/sandbox.py.

import { CallOutput } from "./call-output.js";
import { Channel } from "./channel.js";
import { FileSystem } from "./files.js";
import { toBytes } from "./output.js";
import { REPOSITORY } from "./paths.js";
import { Processes, Task } from "./processes.js";
import { Repository } from "./repository.js";

const ENVIRONMENT = {
  PATH: `${REPOSITORY}/node_modules/.bin:/usr/local/bin:/usr/bin:/bin`,
  HOME: "/home/user",
  USER: "user",
  LANG: "C.UTF-8",
};

/**
 * @param {MessagePort} port
 * @param {{sources: Record<string, string>}} loader
 */
export function start(port, { sources }) {
  const fs = new FileSystem();
  for (const folder of ["/tmp", "/home/user", "/usr/bin", "/usr/local/bin", "/var/cache"])
    fs.mkdir(folder, true);
  fs.symlink("usr/bin", "/bin");
  const repository = new Repository(fs);
  /** @type {Map<string, Promise<object>>} */
  const libraries = new Map();
  /** @type {(() => void) | undefined} */
  let stop;

  const host = new Channel(port, {
    start: (/** @type {Record<string, string>} */ guestFiles) => {
      const files = Object.entries({ ...sources, ...guestFiles });
      fs.mount(
        "/usr/lib/tabloop",
        files.map(([path, text]) => [path, toBytes(text)]),
      );
    },
    update: (update) => repository.update(update),
    changes: (settle) => repository.changes(settle),
    read: (paths) => repository.read(paths),
    run,
    stop: () => stop?.(),
    ping() {},
  });

  const scripts = Object.fromEntries(Object.entries(sources).filter(([name]) => name.endsWith(".js")));
  const processes = new Processes(fs, scripts, {
    request: (request) => host.call("request", JSON.stringify(request)),
    library(name) {
      const loading = libraries.get(name) ?? loadLibrary(name);
      libraries.set(name, loading);
      loading.catch(() => libraries.delete(name));
      return loading;
    },
  });

  /** @param {string} name */
  async function loadLibrary(name) {
    /** @type {{folder: string, module: string, files: [string, ArrayBuffer][]}} */
    const { folder, module, files } = await host.call("library", `${name}`);
    fs.mount(
      folder,
      files.map(([path, bytes]) => [path, new Uint8Array(bytes)]),
    );
    return { folder, module };
  }

  /** Gives the status, which is null after a stop, and the output. @param {{argv: string[], input: string}} command */
  function run({ argv, input }) {
    const output = new CallOutput((text) => host.send("output", text));
    // Through the shell, which first puts its commands into /usr/bin.
    const invocation = {
      argv: argv[0] === "bash" ? argv : ["bash", "-c", '"$@"', "bash", ...argv],
      cwd: REPOSITORY,
      env: ENVIRONMENT,
    };
    return new Promise((resolve) => {
      let isStopped = false;
      const task = new Task(processes, invocation, {
        output: (_, bytes) => output.add(bytes),
        retract: (count) => output.retract(count),
        exited: (status) => resolve({ status: isStopped ? null : status, ...output.close() }),
      });
      if (input) task.input(toBytes(input));
      task.input(null);
      stop = () => {
        isStopped = true;
        task.end(137);
      };
    });
  }
}
