import { createRequire } from "node:module";
import unnamed, { count, increment } from "like-node/dual";
import plain, { named } from "#lib/plain";
import * as counter from "./lib/counter.mjs";
import data from "./lib/data.json" with { type: "json" };

const exports = "a name like any other"
increment()
const shadowed = (count) => ({ count, named });
console.log(count, increment(), count, shadowed(7), exports, typeof require);
console.log(unnamed.name, unnamed(), Object.keys(counter), plain, data, import.meta.url.split("/").pop());

const load = createRequire(import.meta.url);
const codeOf = async (action) => action().catch((error) => error.code);
console.log(load("like-node/dual"), load("./lib/cycle.mjs").early);
console.log(await codeOf(async () => load("./lib/waits.mjs")), (await import("./lib/waits.mjs")).late);
console.log(await codeOf(() => import("./lib/cycle")), await codeOf(() => import("like-node/hidden")));

delete load.cache[load.resolve("#lib/plain")];
load.extensions[".cjs"] = (module, path) => module._compile("module.exports = 'hooked'", path);
console.log(load("#lib/plain"), (await new Function("name", "return import(name)")("./lib/cycle.mjs")).early);
