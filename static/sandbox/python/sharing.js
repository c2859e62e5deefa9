// Keeps the files of Python and of the processes that run beside it in step. Otherwise one would see the other's
// files only when a child starts or ends.

/** @import { Process } from "../process.js" */

const INTERVAL_MILLISECONDS = 100;

let partners = 0;
let interval = 0;

/**
 * Notes that another process runs beside this one. Gives a function that notes its end.
 * @param {Process} process
 */
export function addPartner(process) {
  // A timer fires only while every thread waits.
  if (partners++ === 0) interval = setInterval(() => process.sync(), INTERVAL_MILLISECONDS);
  return () => --partners || clearInterval(interval);
}

/** Call it before telling a partner anything, which may be about a file. @param {Process} process */
export function beforeTelling(process) {
  const hasChanges = !process.fs.root.image;
  if (partners > 0 && hasChanges) process.sync();
}

/** Await it before acting on what a partner has said. The order of calls is kept. @param {Process} process */
export async function afterHearing(process) {
  if (partners > 0) await process.sync();
}
