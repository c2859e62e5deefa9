import { early } from "./cycle.mjs";

export let count = 0;
export function increment() {
  count++;
  return this;
}
export function hoisted() {
  return "hoisted";
}
export default function () {
  return early;
}
export * from "./cycle.mjs";
