// Turns a file into the frame's document.

import { say } from "./console.js";
import { prepare } from "./elements.js";
import { blobUrl } from "./files.js";
import { markdownPage } from "./markdown.js";
import { addImportMap } from "./modules.js";
import { ORIGIN } from "./outside.js";

/** @import { Page } from "../viewer.js" */

/**
 * The markup to write, with all that it names loaded, and where it asks to be sent on to.
 * @param {Page} page
 * @param {HTMLBaseElement} base The frame's, which is pointed where the page's own points.
 */
export async function prepareDocument(page, base) {
  const source = await htmlOf(page);
  const parsed = new DOMParser().parseFromString(source, "text/html");
  const ownBase = parsed.querySelector("base[href]");
  base.href = new URL(ownBase?.getAttribute("href") ?? "", ORIGIN + page.url).href;
  ownBase?.remove();
  // guards.js has emptied `http-equiv`, so a refresh is known by its content.
  const contents = [...parsed.querySelectorAll("meta[http-equiv]")].map((meta) =>
    meta.getAttribute("content"),
  );
  const refresh = contents
    .map((text) => text?.match(/^\s*(\d+)\s*[;,]\s*url\s*=\s*["']?([^"']+)/i))
    .find(Boolean);
  for (const map of parsed.querySelectorAll("script[type=importmap]")) {
    try {
      addImportMap(map.textContent, base.href);
    } catch (error) {
      say("error", `The import map cannot be read: ${error}`);
    }
    map.remove();
  }
  if (parsed.querySelector("iframe, frame, object, embed"))
    say("warning", "The preview shows no nested frames.");

  const name = page.modules ? `${ORIGIN}/` : ORIGIN + page.url.replace(/[?#].*/, "");
  const lines = source.replaceAll("\r\n", "\n");
  let inlineModules = 0;
  const preparing = [...parsed.querySelectorAll("*")].map((element) => {
    const code = element.matches("script:not([src])") ? element.textContent : "";
    const line = code ? lines.slice(0, Math.max(lines.indexOf(code), 0)).split("\n").length - 1 : 0;
    const query = element.matches("script[type=module]:not([src])") ? `?inline=${inlineModules++}` : "";
    return prepare(element, { name: name + query, line });
  });
  await Promise.all(preparing);
  parsed.head.prepend(base.cloneNode());
  return {
    markup: `<!doctype html>${parsed.documentElement.outerHTML}`,
    refresh,
    hasOwnBase: Boolean(ownBase),
  };
}

/** @param {Page} page */
async function htmlOf({ path, type, data }) {
  if (type.startsWith("image/"))
    return `<img alt="" style="max-width: 100%" src="${blobUrl(data, type, path)}">`;
  const text = new TextDecoder().decode(data);
  if (type === "text/html") return text;
  if (type === "text/markdown") return markdownPage(text);
  if (data.includes(0))
    throw new Error(`${path} is not a page, a picture or text, so the preview cannot show it.`);
  return `<pre style="white-space: pre-wrap">${text.replaceAll("&", "&amp;").replaceAll("<", "&lt;")}</pre>`;
}
