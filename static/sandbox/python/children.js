// Python's child processes: each is a process of the sandbox, joined to three of Python's descriptors.

import { concat } from "../output.js";
import { engine, errno, systemError } from "./engine.js";
import { O_RDONLY, openDevice, POLLIN, standardInput } from "./pipes.js";
import { addPartner, afterHearing, beforeTelling } from "./sharing.js";
import { betweenTurns, nextTurn, Wait } from "./threads.js";

/** @import { Process } from "../process.js" */

const SIGPIPE = 13;
const buffer = new Uint8Array(65_536);

/** Those that have not been waited for. `status` is as `waitpid` gives it. @type {Map<number, {kill(signal: number): void, status?: number}>} */
const children = new Map();
let lastPid = 100 + Math.floor(Math.random() * 4_000_000);

export const ownPid = lastPid;

/**
 * Gives the child's id.
 * @param {Process} process
 * @param {{argv: string[], cwd: string, env: Record<string, string>}} command
 * @param {number[]} descriptors Ours, which become its standard streams.
 */
export function startChild(process, command, descriptors) {
  const streams = descriptors.map(holdOpen);
  let killedBy = 0;
  const kill = (/** @type {number} */ signal) => {
    killedBy = signal;
    child.kill(signal);
  };
  const child = process.spawn({
    ...command,
    async onOutput(fd, bytes) {
      await afterHearing(process);
      try {
        engine.FS.write(streams[fd], bytes, 0, bytes.length);
      } catch {
        kill(SIGPIPE);
      }
      nextTurn();
    },
    async onRestart(count) {
      await afterHearing(process);
      // What went into a pipe or a file may have been read already.
      if (streams[1].node.standard && streams[2].node.standard) process.retract(count);
    },
  });
  const endPartnership = addPartner(process);
  const tell = (/** @type {Uint8Array} */ bytes) => {
    beforeTelling(process);
    child.write(bytes);
  };
  const feed = () => feedFrom(streams[0], tell, child.end) || betweenTurns.delete(feed);
  betweenTurns.add(feed);
  /** @type {{kill: typeof kill, status?: number}} */
  const record = { kill };
  child.exited.then(async (status) => {
    await afterHearing(process);
    endPartnership();
    record.status = killedBy && status === 128 + killedBy ? killedBy : status << 8;
    betweenTurns.delete(feed);
    for (const stream of streams) stream.stream_ops.close?.(stream);
    nextTurn();
  });
  children.set(++lastPid, record);
  return lastPid;
}

/** A duplicate of a descriptor's stream, which has no number that Python could close. @param {number} fd */
function holdOpen(fd) {
  const { FS } = engine;
  const stream = FS.dupStream(FS.getStreamChecked(fd));
  FS.closeStream(stream.fd);
  return stream;
}

/**
 * Passes on what can be read now. Gives whether more may come.
 * @param {any} stream
 * @param {(bytes: Uint8Array) => void} write
 * @param {() => void} end
 */
function feedFrom(stream, write, end) {
  // Most children never read the input that they inherit, so they must not use it up.
  if (stream.node.standard === 0 && !standardInput.hasWriter) write(concat(standardInput.chunks));
  else {
    try {
      const read = () => buffer.slice(0, engine.FS.read(stream, buffer, 0, buffer.length));
      for (let bytes = read(); bytes.length > 0; bytes = read()) write(bytes);
    } catch (error) {
      if (/** @type {any} */ (error).errno === errno("EAGAIN")) return true;
    }
  }
  end();
  return false;
}

/**
 * Waits for a child to end, and gives its id and status. Those are 0 if none has.
 * @param {number} pid Up to 0 means any child.
 * @param {boolean} hang
 * @param {boolean} keep Whether it can be waited for again.
 */
export function waitForChild(pid, hang, keep) {
  const wanted = () => [...children].filter(([id]) => pid <= 0 || id === pid);
  const ended = () => wanted().find(([, { status }]) => status !== undefined);
  if (wanted().length === 0) throw systemError("ECHILD");
  return new Wait(
    () => wanted().length === 0 || ended() !== undefined,
    hang ? Infinity : 0,
    () => {
      const [id = 0, child] = ended() ?? [];
      if (!keep) children.delete(id);
      return [id, child?.status ?? 0];
    },
  );
}

/** Gives a descriptor that becomes readable when the process has ended. @param {number} pid */
export function openPid(pid) {
  const child = children.get(pid);
  if (!child && pid !== ownPid) throw systemError("ESRCH");
  return openDevice({ poll: () => (child?.status === undefined ? 0 : POLLIN) }, O_RDONLY);
}

/**
 * @param {number} pid
 * @param {number} signal
 */
export function killChild(pid, signal) {
  const child = children.get(pid);
  if (!child) throw systemError("ESRCH");
  if (signal) child.kill(signal);
}
