// The kernel's processes. Each is a worker with its own view of the files, so ending one harms nothing else.

import { Channel } from "./channel.js";
import { apply, differences } from "./differences.js";
import { programFor } from "./programs.js";

/** @import { FileSystem } from "./files.js" */
/** @import { Image } from "./nodes.js" */

/**
 * @typedef {object} Parent What hears of a task.
 * @property {(fd: number, bytes: Uint8Array) => void} output
 * @property {(count: number) => void} retract
 * @property {(status: number) => void} exited
 */

/** @typedef {{argv: string[], cwd: string, env: Record<string, string>}} Invocation */

/**
 * @typedef {object} Services What the kernel does for processes.
 * @property {(name: string) => Promise<object>} library
 * @property {(request: {name: string, params: object}) => Promise<any>} request
 */

const MAX_TASKS = 48;
const MAX_RESTARTS = 50;
const SIGNAL_MILLISECONDS = 2000;

export class Processes {
  /** Workers that wait for a job, by their program's module. @type {Map<string, ProcessWorker[]>} */
  #idle = new Map();
  /** @type {Set<Task>} */
  tasks = new Set();

  /**
   * @param {FileSystem} fs
   * @param {Record<string, string>} sources
   * @param {Services} services
   */
  constructor(fs, sources, services) {
    this.fs = fs;
    this.sources = sources;
    this.services = services;
  }

  /** @param {string} module */
  take(module) {
    return this.#idle.get(module)?.pop() ?? new ProcessWorker(this, module);
  }

  /** Has a worker warm up for the program's next job. @param {string} module */
  prepare(module) {
    if (!this.#idle.get(module)?.length) this.#idle.set(module, [new ProcessWorker(this, module)]);
  }

  /** @param {ProcessWorker} worker One that can take another job. */
  keep(worker) {
    const idle = this.#idle.get(worker.module) ?? [];
    this.#idle.set(worker.module, idle);
    // A shell that runs a script has another below it.
    if (idle.push(worker) > 2) idle.shift()?.end();
  }

  /** @param {ProcessWorker} worker */
  forget(worker) {
    this.#idle.set(worker.module, this.#idle.get(worker.module)?.filter((each) => each !== worker) ?? []);
  }
}

/** A command, from its start to its exit. It outlasts a restart of its worker. */
export class Task {
  /** @type {Map<number, Task>} */
  children = new Map();
  /** @type {ProcessWorker | undefined} */
  #worker;
  /** Kept for a restart. @type {(Uint8Array | null)[]} */
  #input = [];
  #printed = 0;
  #restarts = 0;
  #processes;
  #parent;
  #module;
  #invocation;

  /**
   * @param {Processes} processes
   * @param {Invocation} invocation
   * @param {Parent} parent
   */
  constructor(processes, invocation, parent) {
    const { argv } = invocation;
    const module = programFor(argv[0]);
    // The shell knows every other command.
    this.#invocation = module
      ? { ...invocation, argv: [argv[0].replace(/.*\//, ""), ...argv.slice(1)] }
      : { ...invocation, argv: ["bash", "-c", '"$@"', "bash", ...argv] };
    this.#module = module ?? "shell/main.js";
    this.#processes = processes;
    this.#parent = parent;
    processes.tasks.add(this);
    if (processes.tasks.size <= MAX_TASKS) this.#begin();
    else queueMicrotask(() => this.fail(`At most ${MAX_TASKS} processes can run at once in the sandbox.`));
  }

  /** @param {Uint8Array | null} bytes Null ends the standard input. */
  input(bytes) {
    this.#input.push(bytes);
    this.#worker?.channel.send("input", bytes);
  }

  /**
   * @param {number} fd
   * @param {Uint8Array} bytes
   */
  output(fd, bytes) {
    this.#printed += bytes.length;
    this.#parent.output(fd, bytes);
  }

  /** @param {number} count */
  retract(count) {
    const printed = Math.min(count, this.#printed);
    this.#printed -= printed;
    this.#parent.retract(printed);
  }

  /** @param {unknown} memory */
  restart(memory) {
    if (++this.#restarts > MAX_RESTARTS) return this.fail("It was restarted too often in the sandbox.");
    this.#release(false);
    this.retract(this.#printed);
    this.#begin(memory);
  }

  /** @param {number} signal */
  signal(signal) {
    if (signal === 9 || !this.#worker?.handlesSignals) return this.end(128 + signal);
    const timer = setTimeout(() => this.end(128 + signal), SIGNAL_MILLISECONDS);
    const heard = () => clearTimeout(timer);
    this.#worker.channel.call("signal", signal).then(heard, heard);
  }

  /** @param {string} reason */
  fail(reason) {
    this.output(2, new TextEncoder().encode(`${this.#invocation.argv[0]}: ${reason}\n`));
    this.end(1);
  }

  /** Ends it and all that it started. @param {number} status */
  end(status, reusable = false) {
    if (!this.#processes.tasks.delete(this)) return;
    this.#release(reusable);
    this.#parent.exited(status);
  }

  /** @param {unknown} [memory] */
  #begin(memory) {
    this.#worker = this.#processes.take(this.#module);
    this.#worker.task = this;
    this.#worker.sendFiles();
    this.#worker.channel.send("job", { ...this.#invocation, memory });
    for (const bytes of this.#input) this.#worker.channel.send("input", bytes);
  }

  /** @param {boolean} reusable */
  #release(reusable) {
    for (const child of this.children.values()) child.end(137);
    const worker = this.#worker;
    this.#worker = undefined;
    if (worker) worker.task = undefined;
    if (worker && reusable) this.#processes.keep(worker);
    else worker?.end();
  }
}

/** The kernel's end of a worker. The other end is process.js. */
class ProcessWorker {
  /** @type {Task | undefined} */
  task;
  handlesSignals = false;
  /** The files as the worker knows them. @type {Image | undefined} */
  #known;
  #worker;
  #processes;

  /**
   * @param {Processes} processes
   * @param {string} module
   */
  constructor(processes, module) {
    const { sources, services, fs } = processes;
    const { port1, port2 } = new MessageChannel();
    this.module = module;
    this.#processes = processes;
    const boot = `${sources["boot.js"]}\n//# sourceURL=/usr/lib/tabloop/boot.js`;
    this.#worker = new Worker(`data:text/javascript,${encodeURIComponent(boot)}`, { type: "module" });
    this.#worker.postMessage({ sources, entry: "process.js" }, [port2]);
    // A program that deals with its stray errors prevents this event.
    this.#worker.onerror = (event) => {
      event.preventDefault();
      if (this.task) this.task.fail(`It ended abruptly in the sandbox: ${event.message}`);
      else this.end();
    };
    this.channel = new Channel(port1, {
      files: (changes) => {
        this.sendFiles(new Set(changes.map((/** @type {[string]} */ [path]) => path)));
        apply(fs, changes);
        this.#known = fs.root.freeze();
      },
      sync: () => this.sendFiles(),
      library: async (name) => {
        // A spare that failed to load must not be the one that a later job gets.
        const library = await services.library(name).catch((error) => {
          if (!this.task) this.end();
          throw error;
        });
        this.sendFiles();
        return library;
      },
      request: services.request,
      used: () => processes.prepare(module),
      output: ({ fd, bytes }) => this.task?.output(fd, bytes),
      retract: (count) => this.task?.retract(count),
      restart: (memory) => this.task?.restart(memory),
      exit: ({ status, reusable }) => (this.task ? this.task.end(status & 255, reusable) : this.end()),
      spawn: ({ child, ...invocation }) => this.#spawn(child, invocation),
      input: ({ child, bytes }) => this.task?.children.get(child)?.input(bytes),
      kill: ({ child, signal }) => this.task?.children.get(child)?.signal(signal),
      handlesSignals: () => {
        this.handlesSignals = true;
      },
    });
    this.sendFiles();
    this.channel.send("load", module);
  }

  /** Sends what others have changed. @param {Set<string>} [except] Paths that this worker has just changed. */
  sendFiles(except) {
    const image = this.#processes.fs.root.freeze();
    const changes = differences(this.#known, image).filter(([path, to]) => !except?.has(path) || to?.source);
    this.#known = image;
    if (changes.length > 0) this.channel.send("files", changes);
  }

  end() {
    this.#processes.forget(this);
    this.channel.close();
    this.#worker.terminate();
  }

  /**
   * @param {number} child
   * @param {Invocation} invocation
   */
  #spawn(child, invocation) {
    const children = this.task?.children;
    children?.set(
      child,
      new Task(this.#processes, invocation, {
        output: (fd, bytes) => this.channel.send("output", { child, fd, bytes }),
        retract: (count) => this.channel.send("retract", { child, count }),
        exited: (status) => {
          children.delete(child);
          this.sendFiles();
          this.channel.send("exited", { child, status });
        },
      }),
    );
  }
}
