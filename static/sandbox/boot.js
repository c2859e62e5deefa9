// The first script of every worker in the frame. Nothing there can be fetched, so modules come as text, and each
// import is turned into a call of `link`. That allows named imports and `* as`, but no cycle.

const STATIC_IMPORT = /^import (?:\* as (\w+)|\{([^}]*)\}) from "(\.[^"]+)";/gm;
const DYNAMIC_IMPORT = /\bimport\("(\.[^"]+\.js)"\)/g;

self.onmessage = async ({ data: { sources, entry }, ports: [port] }) => {
  self.onmessage = null;
  const { URL } = self;
  /** @type {Map<string, Promise<any>>} */
  const modules = new Map();

  /** @param {string} name Its path under static/sandbox/. */
  function link(name) {
    if (!modules.has(name)) {
      const call = (/** @type {string} */ path) =>
        `globalThis[Symbol.for("link")]("${new URL(path, `file:///${name}`).pathname.slice(1)}")`;
      if (!(name in sources)) throw new Error(`${name} is not listed. Run \`scripts/vendor sources\`.`);
      const text = /** @type {string} */ (sources[name])
        .replace(STATIC_IMPORT, (_, whole, names, path) => {
          return `const ${whole ?? `{${names.replaceAll(" as ", ": ")}}`} = await ${call(path)};`;
        })
        .replace(DYNAMIC_IMPORT, (_, path) => call(path));
      const named = `${text}\n//# sourceURL=/usr/lib/tabloop/${name}`;
      modules.set(name, import(`data:text/javascript,${encodeURIComponent(named)}`));
    }
    return modules.get(name);
  }

  Object.defineProperty(self, Symbol.for("link"), { value: link });
  try {
    (await link(entry)).start(port, { sources, link });
  } catch (error) {
    reportError(error);
  }
};
