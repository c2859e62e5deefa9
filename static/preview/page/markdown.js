// A Markdown file as a page, much as a forge shows it.

import { blobUrl } from "./files.js";
import { viewer } from "./outside.js";

const FRONT_MATTER = /^---\r?\n([\s\S]*?)\r?\n---\r?\n/;

const STYLES = `
  :root { color-scheme: light dark; --line: light-dark(#d8dce3, #303744); --tint: light-dark(#f6f7f9, #171b22) }
  html { background: light-dark(#ffffff, #0f1217); color: light-dark(#1b2029, #e6e9ef) }
  body { max-width: 820px; margin: 0 auto; padding: 8px 24px 32px; font: 16px/1.55 system-ui, sans-serif; overflow-wrap: break-word }
  h1, h2 { padding-bottom: 0.25em; border-bottom: 1px solid var(--line); line-height: 1.25 }
  a { color: light-dark(#3451d1, #8fa7ff) }
  img { max-width: 100% }
  code { padding: 0.15em 0.35em; border-radius: 4px; background: var(--tint); font: 0.875em ui-monospace, Menlo, Consolas, monospace }
  pre { padding: 12px 16px; border-radius: 6px; background: var(--tint); overflow-x: auto }
  pre code { padding: 0 }
  blockquote { margin-inline: 0; padding-left: 16px; border-left: 4px solid var(--line) }
  table { display: block; border-collapse: collapse; overflow-x: auto }
  th, td { padding: 6px 12px; border: 1px solid var(--line) }
  hr { border: 0; border-top: 1px solid var(--line) }`;

/** @param {string} text */
export async function markdownPage(text) {
  const { marked } = await import(
    blobUrl(await viewer.call("library", "marked"), "text/javascript", "marked")
  );
  const html = marked.parse(text.replace(FRONT_MATTER, "```\n$1\n```\n"));
  const page = new DOMParser().parseFromString(
    `<html lang=""><style>${STYLES}</style><body>${html}`,
    "text/html",
  );
  for (const script of page.querySelectorAll("script")) script.remove();
  /** @type {Map<string, number>} */
  const taken = new Map();
  for (const heading of page.querySelectorAll("h1, h2, h3, h4, h5, h6")) {
    const slug = heading.textContent
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-");
    const count = taken.get(slug) ?? 0;
    taken.set(slug, count + 1);
    heading.id ||= count ? `${slug}-${count}` : slug;
  }
  return page.documentElement.outerHTML;
}
