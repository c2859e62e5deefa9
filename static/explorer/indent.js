import { insertText } from "../ui/insert-text.js";

/**
 * What Tab does in an editor: indents at the caret, or all selected lines. Shift+Tab takes a level away.
 *
 * @param {HTMLTextAreaElement} area
 * @param {boolean} outdent
 */
export function indent(area, outdent) {
  const { value, selectionStart: from, selectionEnd: to } = area;
  const level = levelOf(value);
  if (from === to && !outdent) return insertText(area, level);
  const start = from && value.lastIndexOf("\n", from - 1) + 1;
  const end = `${value}\n`.indexOf("\n", Math.max(from, to - 1));
  const lines = value.slice(start, end);
  const oneLevel = new RegExp(`^(?:\\t| {1,${level === "\t" ? 4 : level.length}})`, "gm");
  const changed = outdent ? lines.replace(oneLevel, "") : lines.replace(/^(?=.)/gm, level);
  if (changed === lines) return;
  area.setSelectionRange(start, end);
  insertText(area, changed);
  const caret = Math.max(start, from + changed.length - lines.length);
  if (from === to) area.setSelectionRange(caret, caret);
  else area.setSelectionRange(start, start + changed.length);
}

/** One level, from the first indented line. One space, as in a block comment, is no indent. @param {string} text */
function levelOf(text) {
  return /^(?:\t| {2,4})(?=\s*\S)/m.exec(text)?.[0] ?? "    ";
}
