setImmediate(() => {
  console.log("immediate");
  setTimeout(() => Promise.reject("in a timeout"));
});
Promise.resolve().then(() => console.log("promise"));
process.nextTick(() => console.log("tick"));
setInterval(() => {}, 1000).unref();
process.on("unhandledRejection", (reason) => console.log("rejected", reason));
process.once("beforeExit", () => setImmediate(() => missing()));
process.on("uncaughtException", (error) => console.log(error.stack.split("\n")[1].match(/\w+\.cjs:\d+/)[0]));
process.on("exit", (status) => console.log("exit", status));

console.log(typeof self, typeof window, typeof importScripts, typeof addEventListener, `${process}`);
console.log(require.main === module, new Map([[1, { a: [Buffer.from("é")] }]]), class Empty {});
console.table([{ a: 1, b: "x" }]);

for (const zone of ["America/New_York", "Asia/Kolkata", "UTC"]) {
  process.env.TZ = zone;
  const date = new Date(2021, 2, 14, 1, 30);
  date.setHours(date.getHours() + 1);
  console.log(date, `${date}`, date.getTimezoneOffset(), date.toLocaleDateString("en-US"));
  console.log(new Date("2021-07-01T00:00"), new Date("2021-07-01"), Date.parse("July 1, 2021 10:00"));
}
