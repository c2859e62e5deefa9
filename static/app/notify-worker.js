// The service worker behind notify.js. A notification's `data` is the address of its run.

// The types of a service worker cannot be loaded beside a page's.
const serviceWorker = /** @type {any} */ (self);

serviceWorker.addEventListener("notificationclick", (/** @type {any} */ event) => {
  event.notification.close();
  event.waitUntil(openRun(event.notification.data));
});

/** In a tab that has the app open, if there is one. @param {string} url */
async function openRun(url) {
  const { clients } = serviceWorker;
  /** @type {{url: string, postMessage(url: string): void, focus(): Promise<void>}[]} */
  const tabs = await clients.matchAll({ type: "window", includeUncontrolled: true });
  const tab = tabs.find((each) => each.url.split("#")[0] === url.split("#")[0]);
  if (!tab) return clients.openWindow(url);
  tab.postMessage(url);
  return tab.focus();
}
