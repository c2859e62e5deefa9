import { iconButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { diffView, lineCounts } from "./diff.js";

/** @import { Change } from '../api/agent.js' */

const TONES = { added: "success", modified: "", moved: "", deleted: "danger" };

/**
 * One changed file. Its diff is drawn when it is first opened.
 *
 * @param {Change} change
 * @param {boolean} open
 * @param {{edit: () => void, discard: () => void, viewed: boolean, setViewed: (viewed: boolean) => void}} actions
 */
export function fileChange(change, open, actions) {
  const { path, status, binary, diff } = change;
  const body = h("div");
  const label = change.moved_from ? `${change.moved_from} → ${path}` : path;
  const name = h("code", { class: "truncate", title: label }, label);
  const toggle = h(
    "button",
    { class: "quiet toggle", onclick: () => show(Boolean(body.hidden)) },
    icon("chevron"),
    name,
  );

  function drawDiff() {
    const view = diffView(diff);
    if (view.querySelector(".line")) return view;
    return h(
      "p",
      { class: "no-diff muted" },
      binary ? "A binary file: there are no lines to show." : "No lines changed.",
    );
  }

  /** @param {boolean} shown */
  function show(shown) {
    body.hidden = !shown;
    toggle.ariaExpanded = String(shown);
    if (shown && !body.firstChild) fill(body, drawDiff());
  }

  const viewed = h("input", {
    type: "checkbox",
    ariaLabel: `Viewed ${path}`,
    checked: actions.viewed,
    onchange: () => {
      show(!viewed.checked);
      actions.setViewed(viewed.checked);
    },
  });

  show(open && !viewed.checked);
  const header = h(
    "div",
    { class: "row file-header" },
    toggle,
    status !== "modified" && h("span", { class: `badge ${TONES[status]}` }, status),
    !binary && lineCounts(change.added, change.removed),
    h("label", { class: "row viewed small muted" }, viewed, h("span", {}, "Viewed")),
    !binary && status !== "deleted" && iconButton("edit", `Edit ${path}`, actions.edit),
    iconButton("trash", `Discard ${path}`, actions.discard),
  );
  return h("div", { class: "file" }, header, body);
}
