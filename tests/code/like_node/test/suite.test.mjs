import assert from "node:assert/strict";
import { after, beforeEach, describe, it, test } from "node:test";

globalThis.leaked = true;
const alive = setInterval(() => {}, 1000);
after(() => clearInterval(alive));

describe("a suite", () => {
  let count = 0;
  beforeEach(() => count++);
  it("runs hooks", () => assert.equal(count, 1));
  it.skip("skips");
  it("fails", () => assert.equal(1, 2));
  it.todo("is to do");
  it("catches a stray error", (_, done) => setTimeout(() => done(missing)));
});

test("mocks", async (t) => {
  const max = t.mock.method(Math, "max", () => 0);
  await t.test("a method", () => assert.deepEqual([Math.max(1), max.mock.calls[0].arguments], [0, [1]]));
  t.mock.timers.enable();
  const fired = t.mock.fn();
  setTimeout(fired, 1e6);
  t.mock.timers.tick(1e6);
  assert.deepEqual([fired.mock.callCount(), Date.now()], [1, 1e6]);
});

test("restores mocks", () => assert.equal(Math.max(1), 1));
test("counts assertions", { plan: 2 }, (t) => t.assert.ok(true));
