import * as sums from "@/sum";
import { total } from "@/total";

test("a spy on an export", () => {
  vi.spyOn(sums, "sum").mockReturnValue(9);
  expect(total([1])).toBe(9);
});

test("fake timers", async () => {
  vi.useFakeTimers({ now: 0 });
  const later = new Promise((resolve) => setTimeout(() => resolve(Date.now()), 60_000));
  await vi.runAllTimersAsync();
  expect(await later).toBe(60_000);
});
