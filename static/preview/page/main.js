// Runs in the frame before the page does, and gives it what a server and an origin of its own would.
//
// The frame can fetch nothing, so sources.js links these modules. They may use only static, relative imports.

import { captureConsole, reportFailures, say } from "./console.js";
import { prepareDocument } from "./document.js";
import { spriteSheet, watchElements } from "./elements.js";
import { installGuards } from "./guards.js";
import { look, run } from "./inspect.js";
import { useCompiled } from "./modules.js";
import { followLinks, navigate, provideAddress, travel } from "./navigation.js";
import { connect, ORIGIN, settled, viewer } from "./outside.js";
import { serveRequests } from "./requests.js";
import { loadParser } from "./scripts.js";
import { provideStorage } from "./storage.js";

/**
 * @param {MessagePort} port
 * @param {{isHidden: boolean}} options
 */
export function start(port, { isHidden }) {
  installGuards(isHidden);
  connect(port, { show, run, look, back: () => travel(-1) });
}

/** @param {{page: import("../viewer.js").Page, scroll: number[], stored?: import("./storage.js").Stored}} given */
async function show({ page, scroll: [left, top], stored }) {
  captureConsole();
  reportFailures();
  provideStorage(stored);
  serveRequests();
  if (page.modules) {
    const compiled = JSON.parse(page.modules);
    useCompiled(compiled);
    for (const warning of compiled.warnings) say("warning", warning);
  }
  const base = document.head.appendChild(document.createElement("base"));
  const [{ markup, refresh, hasOwnBase }] = await Promise.all([prepareDocument(page, base), loadParser()]);
  provideAddress(
    ORIGIN + page.url,
    (url) => hasOwnBase || document.querySelector("base")?.setAttribute("href", url),
  );
  await settled();

  document.open();
  reportFailures();
  followLinks();
  watchElements();
  const loaded = new Promise((resolve) => addEventListener("load", resolve));
  addEventListener("DOMContentLoaded", () => {
    if (spriteSheet.firstChild) document.body?.append(spriteSheet);
    viewer.send("drawn");
  });
  document.write(markup);
  document.close();
  await loaded;

  if (left || top) scrollTo({ left, top, behavior: "instant" });
  else if (location.hash) location.replace(`about:srcdoc${location.hash}`);
  addEventListener("scroll", () => viewer.send("scrolled", [scrollX, scrollY]));
  if (refresh) setTimeout(() => navigate(refresh[2], true), Number(refresh[1]) * 1000);
  await settled();
}
