// A unified diff with line numbers, drawn a page at a time.

import { button } from "../ui/controls.js";
import { h } from "../ui/dom.js";

export const PAGE_LINES = 200;
/** The browser lays out only the groups that are near the screen. */
export const GROUP_LINES = 20;
export const MAX_LINE_CHARS = 1000;

/** @param {string} diff */
export function diffView(diff) {
  const rows = drawRows(diff);
  let next = rows.next();
  const more = button("Show more lines", showPage, { class: "quiet more" });
  const element = h("div", { class: "diff" }, more);

  function showPage() {
    for (let shown = 0; !next.done && shown < PAGE_LINES; shown += GROUP_LINES) {
      const group = h("div", { class: "lines" });
      while (!next.done && group.childElementCount < GROUP_LINES) {
        group.append(next.value);
        next = rows.next();
      }
      group.style.setProperty("--count", String(group.childElementCount));
      more.before(group);
    }
    more.hidden = Boolean(next.done);
  }

  showPage();
  return element;
}

/**
 * @param {number} added
 * @param {number} removed
 */
export function lineCounts(added, removed) {
  const count = (/** @type {string} */ tone, /** @type {string} */ text) => h("span", { class: tone }, text);
  return h("span", { class: "counts" }, count("success", `+${added}`), " ", count("danger", `−${removed}`));
}

/** @param {string} diff */
function* drawRows(diff) {
  let [before, after, inHunk] = [0, 0, false];
  for (const [line] of diff.matchAll(/[^\n]+/g)) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) {
      [before, after, inHunk] = [Number(hunk[1]), Number(hunk[2]), true];
      yield row("hunk", "", "", line);
    } else if (line.startsWith("diff --git ")) inHunk = false;
    else if (!inHunk) {
      if (/^(old mode|new mode|new file mode 100755|rename )/.test(line)) yield row("hunk", "", "", line);
    } else if (line[0] === "+") yield row("added", "", after++, line);
    else if (line[0] === "-") yield row("removed", before++, "", line);
    else if (line[0] === " ") yield row("context", before++, after++, line);
    else yield row("hunk", "", "", line);
  }
}

/**
 * The numbers are attributes, so that copying lines leaves them behind.
 *
 * @param {string} kind
 * @param {number | ''} before
 * @param {number | ''} after
 * @param {string} line
 */
function row(kind, before, after, line) {
  const hidden = line.length - MAX_LINE_CHARS;
  const reveal = () => {
    text.textContent = line;
  };
  const rest = hidden > 0 && button(`Show ${hidden} more characters`, reveal, { class: "small" });
  const text = h("span", {}, line.slice(0, MAX_LINE_CHARS), rest);
  return h("div", { class: `line ${kind}`, "data-before": before, "data-after": after }, text);
}
