const { execSync, spawnSync } = require("node:child_process");
const fs = require("node:fs");

const cwd = fs.mkdtempSync("/tmp/like-node-");
console.log("printed once");
try {
  fs.appendFileSync(`${cwd}/in`, "written once");
  console.log(execSync("cat in; echo from the child >> out", { cwd, encoding: "utf8" }));
  console.log(spawnSync(process.execPath, ["-e", "process.exit(3)"]).status, fs.readFileSync(`${cwd}/out`, "utf8"));
} finally {
  fs.rmSync(cwd, { recursive: true });
}
