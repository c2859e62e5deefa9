const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5z";
const SHEET = "M3.25 1.75h6l3.5 3.5v9h-9.5z";

/** Strokes on a 16 by 16 grid. */
const PATHS = {
  alert: "M8 2 1.5 13.5h13zM8 6.5v3M8 11.5v.01",
  attach: "m13.25 7.5-5.5 5.5a3.2 3.2 0 0 1-4.5-4.5L9 2.75a2.1 2.1 0 0 1 3 3L6.5 11.25a1 1 0 0 1-1.5-1.5l5-5",
  back: "M13 8H3M7 4 3 8l4 4",
  bell: "M2.75 11.5h10.5L12 9.5V6a4 4 0 0 0-8 0v3.5zM6.75 14h2.5",
  chevron: "m6 3.5 4.5 4.5L6 12.5",
  circle: RING,
  close: "m4 4 8 8M12 4l-8 8",
  commit: "M8 5.25a2.75 2.75 0 1 0 .01 0M1 8h4.25M10.75 8H15",
  diff: `${SHEET}M8 5v4M6 7h4M6 11.5h4`,
  done: `${RING}M5.25 8.25l2 2 3.5-4`,
  download: "M8 2v8M4.5 7 8 10.5 11.5 7M2.5 13.75h11",
  edit: "m2.25 13.75.75-3.25 8.25-8.25 2.5 2.5L5.5 13zM9.5 4 12 6.5",
  external: "M6.5 3h-4v10.5H13v-4M9.5 2.25h4.25V6.5M13.5 2.5 7.5 8.5",
  failed: `${RING}M6 6l4 4M10 6l-4 4`,
  file: `${SHEET}M9 2v3.5h3.5`,
  folder: "M1.75 3h4.5l1.5 2h6.5v8H1.75z",
  info: `${RING}M8 7.5V11M8 5v.01`,
  key: "M5 8a3 3 0 1 0 .01 0M7.25 8.75 13.5 2.5M11.5 4.5l2 2",
  loop: "M13.5 8a5.5 5.5 0 1 1-1.75-4M12.5 1.5v3h-3",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  model: "M8 1.75 9.6 6.4 14.25 8 9.6 9.6 8 14.25 6.4 9.6 1.75 8 6.4 6.4z",
  more: "M3 7.5a.5.5 0 1 0 .01 0M8 7.5a.5.5 0 1 0 .01 0M13 7.5a.5.5 0 1 0 .01 0",
  pause: `${RING}M6.5 6v4M9.5 6v4`,
  plan: "m2 4 1.25 1.25L5.5 3M8 4.25h6M2.5 8.25h2M8 8.25h6M2.5 12.25h2M8 12.25h6",
  play: "M4.5 2.75v10.5L13 8z",
  plus: "M8 3v10M3 8h10",
  pull: "M4 5.5a1.75 1.75 0 1 0-.01 0V14M12 10.5a1.75 1.75 0 1 0 .01 0V4H8.5M10 2 8 4l2 2",
  repository: "M3 12.5v-9a1.75 1.75 0 0 1 1.75-1.75H13v12.5H4.75a1.75 1.75 0 0 1 0-3.5H13",
  rewind: "M2.5 8a5.5 5.5 0 1 0 1.75-4M3.5 1.5v3h3M8 5.25V8l2 1.25",
  search: "M7 2.25a4.75 4.75 0 1 0 .01 0M10.5 10.5 14 14",
  send: "M8 13V3M3.5 7.5 8 3l4.5 4.5",
  settings: "M2 4.5h6.5a1.75 1.75 0 1 1 0 .01M12 4.5h2M2 11.5h2a1.75 1.75 0 1 1 0 .01M7.5 11.5H14",
  shield: "M8 1.75 2.75 3.5V8c0 3 2.25 5.25 5.25 6.25C11 13.25 13.25 11 13.25 8V3.5z",
  spinner: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  stop: "M4 4h8v8H4z",
  trash: "M2.5 4.25h11M6 4V2h4v2M4 4.5l.5 9.5h7l.5-9.5",
  undo: "M5.5 2.5 2.5 5.5l3 3M3 5.5h6.5a4 4 0 0 1 0 8H6",
  upload: "M8 10.5v-8M4.5 5.5 8 2l3.5 3.5M2.5 13.75h11",
};

/** @typedef {keyof typeof PATHS} IconName */

const SVG = "http://www.w3.org/2000/svg";

/**
 * Screen readers skip it unless it has a label.
 *
 * @param {IconName} name
 * @param {string} [label]
 */
export function icon(name, label) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("class", `icon ${name}`);
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("role", "img");
  svg.setAttribute(label ? "aria-label" : "aria-hidden", label ?? "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
