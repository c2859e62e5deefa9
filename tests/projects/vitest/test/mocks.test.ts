import { readFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { Counter } from "@/counter";
import { where } from "@/place";
import { total } from "@/total";

const { sum } = vi.hoisted(() => ({ sum: vi.fn(() => 7) }));
vi.mock("@/sum", async (original) => ({ ...(await original<object>()), sum }));
vi.mock("@/place");
vi.mock("../src/counter");
vi.mock("node:fs", () => ({ readFileSync: () => "not read" }));

test("a factory", () => expect([total([1]), readFileSync("/none")]).toEqual([7, "not read"]));
test("a __mocks__ folder", () => expect(where()).toBe("mocked"));
test("an automock", () => expect(new Counter().next()).toBeUndefined());
test("the original", async () => expect((await vi.importActual("@/place")).where()).toBe("real"));
test("unmocking", async () => {
  vi.doUnmock("@/sum");
  vi.resetModules();
  expect((await import("@/total")).total([1, 2])).toBe(3);
});
