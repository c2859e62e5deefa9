const { sum } = require("@/sum");

describe("snapshots", () => {
  test("in a file", () => expect({ three: sum(1, 2) }).toMatchSnapshot());
  test("inline", () => expect(sum(2, 2)).toMatchInlineSnapshot());
});
