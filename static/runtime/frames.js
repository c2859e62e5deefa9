// Loads the sandbox's and the preview's frames, with an origin of their own and so none of our storage.

import { ROOT } from "./vendor.js";

/**
 * Resolves when the frame has loaded. The caller adds it to the page.
 *
 * A frame with a `sandbox` attribute bypasses service workers, and so would not load offline. Ours sends the same
 * restrictions as a header, and the attribute is added afterwards. Without either, the frame's script does nothing.
 * @param {HTMLIFrameElement} frame
 * @param {URL} url
 * @param {string[]} allowed
 */
export async function loadSandboxed(frame, url, allowed) {
  const load = () =>
    new Promise((resolve) => {
      frame.addEventListener("load", resolve, { once: true });
      frame.src = url.href;
    });
  const isCached = navigator.serviceWorker?.controller?.scriptURL === `${ROOT}tabloop-service-worker.js`;
  if (isCached) await load();
  frame.sandbox.add(...allowed);
  // A document that can be read has our origin: the service worker did not answer after all.
  if (!isCached || frame.contentDocument) await load();
}
