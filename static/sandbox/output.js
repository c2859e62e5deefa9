// What a process has printed, in order.

const encoder = new TextEncoder();

export class Output {
  /** @type {[fd: number, bytes: Uint8Array][]} */
  chunks = [];
  size = 0;

  /**
   * @param {number} fd
   * @param {Uint8Array} bytes
   */
  add(fd, bytes) {
    this.chunks.push([fd, bytes]);
    this.size += bytes.length;
  }

  /** Drops the last `count` bytes. Gives how many of those were not here. @param {number} count */
  retract(count) {
    while (count > 0 && this.chunks.length > 0) {
      const [[fd, bytes]] = this.chunks.splice(-1);
      this.size -= bytes.length;
      if (bytes.length > count) this.add(fd, bytes.subarray(0, -count));
      count -= Math.min(count, bytes.length);
    }
    return count;
  }

  /** @param {number} [fd] Left out, both streams. */
  bytes(fd) {
    return concat(this.chunks.filter(([each]) => each === (fd ?? each)).map(([, bytes]) => bytes));
  }

  /** Empties it, and gives the chunks, with neighbours of one stream joined. */
  take() {
    /** @type {[number, Uint8Array[]][]} */
    const runs = [];
    for (const [fd, bytes] of this.chunks.splice(0)) {
      const last = runs.at(-1);
      if (last?.[0] === fd) last[1].push(bytes);
      else runs.push([fd, [bytes]]);
    }
    this.size = 0;
    return runs.map(([fd, pieces]) => /** @type {const} */ ([fd, concat(pieces)]));
  }
}

/** @param {Uint8Array[]} pieces */
export function concat(pieces) {
  const whole = new Uint8Array(pieces.reduce((size, piece) => size + piece.length, 0));
  let offset = 0;
  for (const piece of pieces) {
    whole.set(piece, offset);
    offset += piece.length;
  }
  return whole;
}

/** Always a copy: a view would bring its whole buffer into a message. @param {Uint8Array | string} data */
export function toBytes(data) {
  return typeof data === "string" ? encoder.encode(data) : new Uint8Array(data);
}
