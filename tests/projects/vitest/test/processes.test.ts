import { execFileSync } from "node:child_process";

test("a command", () => {
  console.log("printed once");
  expect(execFileSync("echo", ["hello"], { encoding: "utf8" })).toBe("hello\n");
});
