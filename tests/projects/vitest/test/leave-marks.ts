import os from "node:os";
import { unique } from "@/counter";

test("sees no other file's marks", () => {
  const marked = [unique, globalThis, Array.prototype, os, process.env];
  expect(marked.filter((each) => "mark" in each)).toEqual([]);
  expect("toBeMarked" in expect(1)).toBe(false);
  for (const each of marked) Object.defineProperty(each, "mark", { value: "x", configurable: true, writable: true, enumerable: each === process.env });
  expect.extend({ toBeMarked: () => ({ pass: true, message: () => "" }) });
});
