// Notifications that open a run.

import { address } from "./stored-runs.js";

/** Held to show or list the worker's notifications. Chromium loses one that is listed while it is being shown. */
const LOCK = "tabloop notifications";

/**
 * @param {string} id
 * @param {string} title
 * @param {string} body
 * @returns {Promise<() => void>} What takes it back.
 */
export async function notify(id, title, body) {
  const icon = import.meta.resolve("../icons/icon-192.png");
  const options = { body, icon, tag: `tabloop ${id}`, renotify: true };
  try {
    const shown = new Notification(title, options);
    shown.onclick = () => {
      window.focus();
      location.hash = address(id);
      shown.close();
    };
    return () => shown.close();
  } catch {
    // On Android only a service worker may show one.
    const registration = await activeWorker();
    const data = new URL(address(id), location.href).href;
    await navigator.locks.request(LOCK, () => registration.showNotification(title, { ...options, data }));
    return () =>
      navigator.locks.request(LOCK, async () => {
        for (const shown of await registration.getNotifications({ tag: options.tag })) shown.close();
      });
  }
}

/** Its scope is this folder, which holds no page: it sees no request, and `serviceWorker.ready` never settles. */
async function activeWorker() {
  navigator.serviceWorker.onmessage = ({ data }) => {
    location.hash = new URL(data).hash;
  };
  const registration = await navigator.serviceWorker.register(import.meta.resolve("./notify-worker.js"));
  const starting = registration.installing ?? registration.waiting;
  while (!registration.active && starting && starting.state !== "redundant")
    await new Promise((resolve) => starting.addEventListener("statechange", resolve, { once: true }));
  return registration;
}
