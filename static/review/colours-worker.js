// The other half of colours.js.

import { tonesByLine } from "../explorer/highlight.js";

let turn = Promise.resolve();

/** @param {MessageEvent<{path: string, text: string, indexes: number[]}>} event */
self.onmessage = ({ data: { path, text, indexes } }) => {
  turn = turn.then(async () => {
    const lines = await tonesByLine(path, text).catch(() => null);
    self.postMessage(lines ? indexes.map((index) => lines[index] ?? []) : []);
  });
};
