const { where } = require("@/place");
const { total } = require("@/total");

jest.mock("@/sum", () => ({ sum: () => 8 }));
jest.mock("../src/place");

test("a factory", () => expect(total([1])).toBeEven());
test("a __mocks__ folder", () => expect([where(), jest.requireActual("@/place").where()]).toEqual(["mocked", "real"]));
test("an automock", () => expect(jest.createMockFromModule("@/total").total([1])).toBeUndefined());
test("an undeclared name", () => expect(() => nowhere).toThrow(ReferenceError));

test("fake timers", () => {
  jest.useFakeTimers();
  const [start, later] = [Date.now(), jest.fn(() => Date.now())];
  setTimeout(later, 60_000);
  jest.runAllTimers();
  expect(later).toHaveReturnedWith(start + 60_000);
});
