test("sees no other file's marks", () => {
  const marked = [require("@/sum"), globalThis, Array.prototype, Math, process.env];
  expect(marked.filter((each) => "mark" in each)).toEqual([]);
  for (const each of marked) Object.defineProperty(each, "mark", { value: "x", configurable: true });
});
