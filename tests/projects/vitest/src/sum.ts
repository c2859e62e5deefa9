export function sum(a: number, b: number): number {
  return a + b;
}

if (import.meta.vitest) import.meta.vitest.test("in source", () => expect(sum(1, 1)).toBe(2));
