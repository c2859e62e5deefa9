// The page's part in the `preview` tool: only a document can make a frame. Python's is hosts/browser/preview.py.

import { messageOf } from "../runtime/errors.js";
import { Channel } from "../sandbox/channel.js";
import { Viewer } from "./viewer.js";

const HEIGHT = 800;

/**
 * @param {MessagePort} port
 * @param {AbortSignal} pythonEnded
 */
export function serveCapture(port, pythonEnded) {
  const site = {
    page: (/** @type {object} */ address) => python.call("page", address),
    file: (/** @type {object} */ address) => python.call("file", address),
  };
  const viewer = new Viewer(site, { isHidden: true });
  // In a shadow root, so that the styles of a page that embeds us cannot change its size.
  const holder = document.createElement("div");
  const styles = new CSSStyleSheet();
  const close = () => {
    pythonEnded.removeEventListener("abort", close);
    viewer.clear();
    holder.remove();
    python.close();
  };
  /** @type {(name: string, params?: unknown) => Promise<object>} */
  const ask = (name, params) => viewer.ask(name, params).catch((error) => ({ failure: messageOf(error) }));

  /** @type {Channel} */
  const python = new Channel(port, {
    open({ page, width, hosts }) {
      // Within the window, because a browser does not draw a frame that lies outside it.
      styles.replaceSync(`
        div { position: fixed; inset: 0; z-index: -1; overflow: hidden; opacity: 0; pointer-events: none }
        iframe { position: absolute; inset: 0; width: ${width}px; height: ${HEIGHT}px; border: 0 }`);
      const root = holder.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [styles];
      root.append(viewer.element);
      holder.inert = true;
      document.documentElement.append(holder);
      viewer.hosts = hosts;
      return viewer.go({ path: page.path }, page);
    },
    run: async (script) => (await ask("run", script)) ?? { result: "nothing, as another page was opened" },
    async look() {
      let found;
      while (!found) found = await ask("look");
      return { ...found, path: viewer.address?.path };
    },
    console: () => ({
      console: viewer.messages
        .map(({ level, text }) => (level === "log" ? text : `${level}: ${text}`))
        .join("\n"),
      refused: [...viewer.refused],
    }),
    close,
  });
  pythonEnded.addEventListener("abort", close);
}
