// All that the code in the frame has of the world: calls to static/preview/viewer.js.

import { Channel } from "../../sandbox/channel.js";

/** The site's address, as its pages see it. No name under `.invalid` is ever a host's. */
export const ORIGIN = "https://preview.invalid";

/** @type {Channel} */
export let viewer;

/** @type {Set<Promise<unknown>>} */
const underWay = new Set();
const { MessageChannel } = globalThis;

/**
 * @param {MessagePort} port
 * @param {Record<string, (params: any) => any>} handlers
 */
export function connect(port, handlers) {
  viewer = new Channel(port, handlers);
}

/**
 * Has `settled` wait for something that the page is loading.
 * @template T
 * @param {Promise<T>} loading
 */
export function track(loading) {
  const done = () => underWay.delete(loading);
  underWay.add(loading);
  loading.then(done, done);
  return loading;
}

/** Waits until the page is loading nothing. */
export async function settled() {
  do {
    await Promise.allSettled(underWay);
    await nextTask();
  } while (underWay.size > 0);
}

/** Not a timer, which a background tab slows. */
export function nextTask() {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}
