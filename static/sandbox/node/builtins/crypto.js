// The `crypto` module: hashes, key derivation and random values. Ciphers and signatures need OpenSSL.

import { checkFunction, codedError, refusing } from "../errors.js";
import { toBuffer } from "./buffer.js";

/** @import { Callback, Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

const webcrypto = globalThis.crypto;
const MAX_RANDOM_BYTES = 65536;

/** Each hash's file in the library, and its name there. @type {Record<string, [string, string]>} */
const HASHES = {
  md5: ["legacy", "md5"],
  ripemd160: ["legacy", "ripemd160"],
  sha1: ["legacy", "sha1"],
  sha224: ["sha2", "sha224"],
  sha256: ["sha2", "sha256"],
  sha384: ["sha2", "sha384"],
  sha512: ["sha2", "sha512"],
  "sha512-224": ["sha2", "sha512_224"],
  "sha512-256": ["sha2", "sha512_256"],
  "sha3-224": ["sha3", "sha3_224"],
  "sha3-256": ["sha3", "sha3_256"],
  "sha3-384": ["sha3", "sha3_384"],
  "sha3-512": ["sha3", "sha3_512"],
  blake2b512: ["blake2", "blake2b"],
  blake2s256: ["blake2", "blake2s"],
};

const NEED_OPENSSL = `createCipheriv createDecipheriv createSign createVerify createPrivateKey createPublicKey
  createDiffieHellman createECDH generateKeyPair generateKeyPairSync sign verify publicEncrypt
  publicDecrypt privateEncrypt privateDecrypt X509Certificate`;

/** @param {NodeRuntime} node */
export function createCrypto(node) {
  const { Buffer } = node.builtin("buffer");
  const library = (/** @type {string} */ file) => node.library("hashes", `${file}.js`);
  const bytesOf = (/** @type {any} */ data) =>
    data instanceof KeyObject ? data.export() : toBuffer(node, data);
  /** @param {string} name */
  const algorithm = (name) => {
    const [file, exported] =
      HASHES[`${name}`.toLowerCase().replace(/^rsa-/, "").replace(/^sha-/, "sha")] ?? [];
    if (!file) throw new Error("Digest method not supported");
    return library(file)[exported];
  };

  class Hash extends node.builtin("stream").Transform {
    #state;

    /** @param {any} state The library's. */
    constructor(state) {
      super();
      this.#state = state;
    }
    /** @type {(data: unknown, encoding?: string) => this} */
    update(data, encoding) {
      this.#unfinished().update(toBuffer(node, data, encoding));
      return this;
    }
    /** @param {string} [encoding] */
    digest(encoding) {
      const digest = Buffer.from(this.#unfinished().digest());
      this.#state = undefined;
      return Buffer.isEncoding(encoding) ? digest.toString(encoding) : digest;
    }
    copy() {
      return new Hash(this.#unfinished().clone());
    }
    /** @type {(bytes: unknown, encoding: string, done: Callback) => void} */
    _transform(bytes, _, done) {
      this.update(bytes);
      done();
    }
    /** @param {Callback} done */
    _flush(done) {
      done(null, this.digest());
    }
    #unfinished() {
      if (!this.#state) throw codedError("ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
      return this.#state;
    }
  }

  /** Only secret keys. */
  class KeyObject {
    type = "secret";
    [Symbol.toStringTag] = "KeyObject";
    #bytes;

    /** @param {Uint8Array} bytes */
    constructor(bytes) {
      this.#bytes = bytes;
      this.symmetricKeySize = bytes.length;
    }
    export() {
      return Buffer.from(this.#bytes);
    }
  }

  /** The form with a callback of a synchronous function. @param {Callback} compute @returns {Callback} */
  const later =
    (compute) =>
    (...args) => {
      const callback = args.pop();
      checkFunction(callback);
      const value = compute(...args);
      node.loop.defer(() => callback(null, value));
    };
  /** @param {Callback} compute @returns {Callback} */
  const nowOrLater =
    (compute) =>
    (...args) =>
      (typeof args.at(-1) === "function" ? later(compute) : compute)(...args);

  /** @type {Functions} */
  const functions = {
    createHash: (name) => new Hash(algorithm(name).create()),
    createHmac: (name, key) => new Hash(library("hmac").hmac.create(algorithm(name), bytesOf(key))),
    createSecretKey: (key, encoding) => new KeyObject(toBuffer(node, key, encoding)),
    hash: (name, data, encoding = "hex") => functions.createHash(name).update(data).digest(encoding),
    getHashes: () => Object.keys(HASHES),
    getCiphers: () => [],
    getCurves: () => [],
    getFips: () => 0,
    pbkdf2Sync: (password, salt, c, dkLen, name) =>
      Buffer.from(library("pbkdf2").pbkdf2(algorithm(name), bytesOf(password), bytesOf(salt), { c, dkLen })),
    hkdfSync: (name, key, salt, info, length) =>
      library("hkdf").hkdf(algorithm(name), bytesOf(key), bytesOf(salt), bytesOf(info), length).slice()
        .buffer,
    scryptSync(password, salt, dkLen, options = {}) {
      const {
        cost = 16384,
        blockSize = 8,
        parallelization = 1,
        N = cost,
        r = blockSize,
        p = parallelization,
      } = options;
      return Buffer.from(library("scrypt").scrypt(bytesOf(password), bytesOf(salt), { N, r, p, dkLen }));
    },
    getRandomValues: (array) => webcrypto.getRandomValues(array),
    randomFillSync(data, offset = 0, size = Infinity) {
      const bytes = toBuffer(node, data).subarray(offset, offset + size);
      for (let at = 0; at < bytes.length; at += MAX_RANDOM_BYTES)
        webcrypto.getRandomValues(bytes.subarray(at, at + MAX_RANDOM_BYTES));
      return data;
    },
    randomBytes: nowOrLater((size) => functions.randomFillSync(Buffer.alloc(size))),
    randomInt: nowOrLater((...args) => {
      const [min, max] = args.length > 1 ? args : [0, args[0]];
      if (!(max > min))
        throw codedError(
          "ERR_OUT_OF_RANGE",
          `The value of "max" is out of range. Received ${max}`,
          RangeError,
        );
      const [high, low] = webcrypto.getRandomValues(new BigUint64Array(2));
      return min + Number(((high << 64n) | low) % BigInt(max - min));
    }),
    randomUUID() {
      const bytes = functions.randomBytes(16);
      [bytes[6], bytes[8]] = [0x40 | (bytes[6] & 15), 0x80 | (bytes[8] & 63)];
      return bytes.toString("hex").replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
    },
    timingSafeEqual(a, b) {
      if (a.byteLength === b.byteLength) return bytesOf(a).equals(bytesOf(b));
      throw codedError(
        "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH",
        "Input buffers must have the same byte length",
        RangeError,
      );
    },
  };
  for (const name of ["pbkdf2", "hkdf", "scrypt", "randomFill"])
    functions[name] = later(functions[`${name}Sync`]);
  const values = {
    Hash,
    Hmac: Hash,
    KeyObject,
    webcrypto,
    subtle: webcrypto.subtle,
    constants: {},
    pseudoRandomBytes: functions.randomBytes,
  };
  return { ...functions, ...values, ...refusing("crypto", NEED_OPENSSL) };
}
