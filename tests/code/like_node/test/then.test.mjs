import test from "node:test";

test("has its own globals", (t) => t.assert.equal(globalThis.leaked, undefined));
