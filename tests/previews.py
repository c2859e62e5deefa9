"""Sites for the preview to show, and ways to see what it made of them."""

import base64
import io
import json

from PIL import Image

RED, GREEN, BLUE, YELLOW = (255, 0, 0), (0, 128, 0), (0, 0, 255), (255, 255, 0)


def square(colour):
    Image.new("RGB", (40, 40), colour).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def picture(box):
    """That of the latest call."""
    encoded = box.evaluate("""
import base64
[image] = next(each.data for each in reversed(run.agent.log) if each.type == "tool_result")["images"]
base64.b64encode(run.agent.image(image["sha"])).decode()""")
    return Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB")


SITE = {
    "README.md": "# The shop\n\nSee [the guide](docs/guide.md#second-part).\n",
    "docs/guide.md": "# Guide\n\n![Logo](../site/img/red.png)\n\n## Second part\n\n| a |\n|---|\n| cell |\n",
    ".env": "PASSWORD=hunter2",
    "site/index.html": """<!doctype html><html lang="en"><title>Shop</title>
<link rel="stylesheet" href="/css/main.css">
<script type="importmap">{"imports": {"lib/": "./js/lib/"}}</script>
<script src="js/classic.js"></script>
<script type="module" src="js/main.js"></script>
<div class="squares"><img src="img/red.png" alt=""><i class="drawn"></i><i id="late"></i>
<canvas width="40" height="40"></canvas></div>
<main><h1>Café</h1><p id="out"></p>
<button onclick="count(this)">Count</button> <a href="about/">About</a> <a href="#end">End</a>
<form action="about/"><input name="q" value="tea" aria-label="Query"></form></main>
<script>console.log("inline after", order.join())</script>""",
    "site/css/main.css": "@import 'parts/base.css'; .drawn { background: url(../img/green.png) }",
    "site/css/parts/base.css": """@import url("../main.css");
body { margin: 0 } .squares { display: flex } i { width: 40px } h1 { animation: appear 60s both }
h1 { height: 40px; margin: 0; background: black } @keyframes appear { from { opacity: 0 } }
@media (width < 500px) { h1 { width: 600px; background: blue } }""",
    "site/js/classic.js": """var order = ["classic"];
function count(button) {
  localStorage.clicks = Number(localStorage.getItem("clicks")) + 1;
  button.textContent = `Counted ${localStorage.clicks}`;
}""",
    "site/js/main.js": """import { even } from "lib/even.js";
import prices from "../prices.json" with { type: "json" };
document.addEventListener("DOMContentLoaded", async () => {
  const { word } = await import(`./lib/${"lazy"}.js`);
  const { tea } = await (await fetch("prices.json")).json();
  out.textContent = [even(4), word, tea, prices.tea, location.pathname].join(" ");
  document.querySelector("input").focus();
  document.head.append(Object.assign(document.createElement("script"), { text: "console.log('made')" }));
  late.innerHTML = '<img src="img/blue.png" alt="">';
  const image = Object.assign(new Image(), { src: new URL("../img/yellow.png", import.meta.url) });
  image.onload = () => document.querySelector("canvas").getContext("2d").drawImage(image, 0, 0);
});""",
    "site/js/lib/even.js": 'import { odd } from "./odd.js"; export const even = (n) => !n || odd(n - 1);',
    "site/js/lib/odd.js": 'import { even } from "./even.js"; export const odd = (n) => !!n && even(n - 1);',
    "site/js/lib/lazy.js": 'export const word = await Promise.resolve("lazy");',
    "site/prices.json": '{"tea": 3}',
    "site/about/index.html": """<!doctype html><html lang="en"><title>About</title><h1>About us</h1>
<script>document.write(`Clicks: ${localStorage.clicks}, query: ${location.search}`)</script>""",
    "site/broken.html": """<!doctype html><html lang="en"><title>Broken</title><img src="gone.png" alt="">
<script>

missing();
</script>
<script type="module" src="js/typo.js"></script><script type="module">import "left-pad";</script>
<script>fetch("/.env").then((response) => response.text()).then(console.log)</script><p>Still here""",
    "site/moved.html": '<meta http-equiv="refresh" content="0; url=older.html?from=moved">',
    "site/older.html": """<body style="margin: 0; display: flex" onload="console.log('loaded')">
<img srcset="img/red.png 1x, img/blue.png 3x" height="40">
<i class="drawn" style="height: 40px"></i><b id="b"></b>
<script>
const add = (tag, fields) => document.head.append(Object.assign(document.createElement(tag), fields));
add("link", { rel: "stylesheet", href: "css/main.css" });
add("script", { src: "js/classic.js", onload: () => console.log(order[0]) });
b.style.cssText = "width: 40px; height: 40px; background: url(img/blue.png)";
const request = new XMLHttpRequest();
request.open("GET", "prices.json");
request.onload = () => console.log(request.status, request.responseText);
request.send();
fetch("api", { method: "POST" }).then(({ status }) => console.log(status));
import("./js/lib/lazy.js").then(({ word }) => console.log(word));
document.cookie = "a=1; path=/";
onpopstate = ({ state }) => console.log("back at", location.search, state.step, document.cookie);
history.replaceState({ step: 1 }, "");
history.pushState({ step: 2 }, "", "?next");
if (confirm("Back?")) history.back();
</script>""",
    "site/js/typo.js": "const a = 1;\nconst = 2;",
    **{
        f"site/img/{name}.png": square(colour)
        for name, colour in {"red": RED, "green": GREEN, "blue": BLUE, "yellow": YELLOW}.items()
    },
}


def _vite_app(plugin, version, dependencies, files):
    tools = {
        "vite": "8.4.6",
        plugin: version,
    }
    return files | {
        "package.json": json.dumps(
            {"type": "module", "dependencies": dependencies, "devDependencies": tools}
        ),
        "vite.config.ts": f"""import {{ defineConfig }} from "vite";
import plugin from "{plugin}";
export default defineConfig({{
  plugins: [plugin()],
  define: {{ __VERSION__: '"1.2"' }},
  resolve: {{ alias: {{ "@": new URL("./src", import.meta.url).pathname }} }},
}});""",
        "index.html": """<!doctype html><html lang="en"><title>App</title><div id="root"></div>
<script type="module" src="/src/main.tsx"></script>""",
    }


REACT_APP = _vite_app(
    "@vitejs/plugin-react",
    "6.4.0",
    {"react": "19.3.1", "react-dom": "19.3.1", "react-router": "8.5.5"},
    {
        "src/main.tsx": """import { createRoot } from "react-dom/client";
import { BrowserRouter, Route, Routes } from "react-router";
import "./index.css";
import { name } from "./about.json";
import base from "./base.css?inline";
console.log(name, base.length > 0, (await import(`./pages/${"late"}.ts`)).default);
import Home from "@/Home";
const pages = import.meta.glob<string>("./pages/*.txt", { query: "?raw", import: "default", eager: true });
createRoot(document.getElementById("root")!).render(
  <BrowserRouter><Routes>
    <Route path="/" element={<Home />} />
    <Route path="/help" element={<h1>{pages["./pages/help.txt"]}</h1>} />
  </Routes></BrowserRouter>,
);""",
        "src/Home.tsx": """import { useState } from "react";
import { Link } from "react-router";
import red from "./assets/red.png";
import styles from "./Home.module.css";
export default function Home() {
  const [count, setCount] = useState<number>(0);
  return <main>
    <div className={styles.row}><img src={red} alt="" /><i /><img src="/blue.png" alt="" /></div>
    <button onClick={() => setCount(count + 1)}>Count {count}</button>
    <Link to="/help">Help for {__VERSION__} in {import.meta.env.MODE}</Link>
  </main>;
}""",
        "src/index.css": '@import "./base.css"; i { width: 40px; background: url(./assets/green.png) }',
        "src/base.css": "body { margin: 0 } .row { display: none !important }",
        "src/Home.module.css": ".row { display: flex }",
        "src/about.json": '{"name": "shop"}',
        "src/pages/late.ts": 'export default "late" as string;',
        "src/pages/help.txt": "Ask us",
        "src/assets/red.png": square(RED),
        "src/assets/green.png": square(GREEN),
        "public/blue.png": square(BLUE),
    },
)

PREACT_APP = _vite_app(
    "@preact/preset-vite",
    "2.10.6",
    {"preact": "11.3.0"},
    {
        "src/main.tsx": """import { render } from "preact";
import { useState } from "react";
const App = () => <h1>Hello from {useState("Preact")[0]}</h1>;
render(<App />, document.getElementById("root")!);"""
    },
)
