// The page's side of the service worker: installs it, and moves to a new release when no run can be in progress.

import { QUIET_MS, ready, started } from "../runtime/bridge.js";

const ROOT = new URL("../../", import.meta.url).href;
const SCRIPT = `${ROOT}tabloop-service-worker.js`;

/** Whether the user has done anything here. Until then, there is no run and no typing to lose. */
let isInUse = false;
for (const type of ["keydown", "pointerdown", "input"])
  addEventListener(type, () => (isInUse = true), { capture: true, once: true });

// It rejects where the browser refuses service workers or the network is down. The page works as it is.
manage().catch(() => {});

async function manage() {
  const current = await findRegistration();
  // The folder may hold other pages, with a service worker that ours would replace.
  if (current?.active && current.active.scriptURL !== SCRIPT) return;
  // A browser would wait until the last tab is closed, which a reload does not count as.
  if (current?.active && current.waiting && (await isOnlyTab(current.waiting)) && !isInUse)
    return location.replace(`${ROOT}static/offline/updating.html#${location.href.slice(ROOT.length)}`);
  if (current) follow(current);

  // A release that cannot start must still be replaced.
  await (current ? ready.catch(() => {}) : started);
  navigator.serviceWorker.controller?.postMessage("started");
  await new Promise((resolve) => setTimeout(resolve, QUIET_MS));

  // The download may have been cut off.
  addEventListener("online", () => download().catch(() => {}));
  await download();
}

async function findRegistration() {
  const found = await navigator.serviceWorker.getRegistration(ROOT);
  return found?.scope === ROOT ? found : undefined;
}

/** Gets what is missing of the site's release: all of it on a first visit. */
async function download() {
  const current = await findRegistration();
  const { status: answer } = await fetch(SCRIPT, { method: "HEAD", cache: "no-store" });
  if (answer === 404) return current && remove(current);
  if (!current) return follow(await navigator.serviceWorker.register(SCRIPT));
  follow(current); // Another tab may have registered it since this one opened.
  current.active?.postMessage("repair");
  await current.update();
}

/**
 * @param {ServiceWorker} worker
 * @returns {Promise<boolean>}
 */
function isOnlyTab(worker) {
  const { port1, port2 } = new MessageChannel();
  worker.postMessage("alone?", [port2]);
  return new Promise((resolve) => {
    port1.onmessage = ({ data }) => resolve(data);
  });
}

/** The site is gone, or is now a bare clone. @param {ServiceWorkerRegistration} registration */
async function remove(registration) {
  await registration.unregister();
  for (const name of await caches.keys())
    if (name.startsWith(`tabloop release ${ROOT} `)) caches.delete(name);
}

/** Keeps the page's line about the release up to date. @param {ServiceWorkerRegistration} registration */
function follow(registration) {
  const line = document.getElementById("release");
  const show = () => {
    const { installing, waiting, active } = registration;
    for (const each of [installing, waiting, active]) each?.addEventListener("statechange", show);
    if (!line || active?.state !== "activated") return;
    line.textContent = waiting
      ? "A new version is ready. To start it, close tabloop’s other tabs and reload."
      : "Ready to work offline";
  };
  registration.addEventListener("updatefound", show);
  show();
}
