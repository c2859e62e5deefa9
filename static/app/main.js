// index.html: <tabloop-agent>, with past runs, the explorer and the issues around it.

import "../components/tabloop-agent.js";
import { acceptDrops } from "../review/drop.js";
import { placeName } from "../run/labels.js";
import { settings } from "../runtime/settings.js";
import * as tabloop from "../tabloop.js";
import { button, guardRepeatedPresses, iconButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { addFilesPanel, addIssuesPanel } from "./panels.js";
import { address, PastRuns } from "./past-runs.js";

/** @import { TabloopAgent } from '../components/tabloop-agent.js' */

Object.assign(window, { tabloop });

const [header, nav, agent] = /** @type {[HTMLElement, HTMLElement, TabloopAgent]} */ (
  ["header", "nav", "tabloop-agent"].map((tag) => document.querySelector(tag))
);
const pastRuns = new PastRuns((id) => agent.runDeleted(id));
const place = button("", () => agent.openSettings("repository"), { class: "place" });
const menu = iconButton("menu", "Past runs", () => showMenu(!nav.classList.contains("open")));

/** @param {boolean} open */
function showMenu(open) {
  menu.ariaExpanded = String(nav.classList.toggle("open", open));
}

function showPlace() {
  const { repo, branch } = agent.place;
  const names = [
    h("span", { class: "truncate" }, placeName(agent.place)),
    repo && branch && h("span", { class: "muted truncate branch-name" }, branch),
  ];
  fill(place, icon("repository"), h("span", { class: "names" }, names));
}

/** A goal with a pull request's address gets a choice. Any other goes where it went before. */
function takePastedPulls() {
  const next = agent.intercept;
  agent.intercept = async (goal) =>
    (/\/pulls?\/\d/.test(goal) && (await (await import("./pasted-pull.js")).offerPull(agent, goal))) ||
    next(goal);
}

/** A link can name a run to look at. It can never start one, or change a setting. */
function followAddress() {
  const id = new URLSearchParams(location.hash.slice(1)).get("run");
  agent.showRun(id ?? undefined);
}

/** @param {number} changed */
function runChanged(changed) {
  const { session } = agent;
  const id = session?.activity.start ? session.agent.id : "";
  const hash = id && address(id);
  if (hash !== location.hash) history.pushState(null, "", hash || location.pathname);
  const alert = session?.phase === "waiting" ? "Approval needed · " : changed > 0 ? `(${changed}) ` : "";
  document.title = `${alert}${session && id ? `${session.title} · ` : ""}tabloop`;
  showPlace();
  pastRuns.refresh(id);
}

menu.classList.add("menu");
place.title = "Change the repository for new runs";
header.prepend(menu);
header.append(
  place,
  h("span", { class: "grow" }),
  iconButton("settings", "Settings", () => agent.openSettings("model")),
);
nav.prepend(
  button("New run", () => agent.showRun(), { icon: "plus" }),
  ...pastRuns.elements,
);
agent.before(pastRuns.reminder);
addFilesPanel(agent);
addIssuesPanel(agent);
takePastedPulls();
guardRepeatedPresses(document.body);
acceptDrops(document.body, (dropped) => agent.addFiles(dropped));

agent.addEventListener("run-changed", (event) =>
  runChanged(/** @type {CustomEvent} */ (event).detail.changed),
);
agent.addEventListener("run-news", () => pastRuns.refresh());
settings.addEventListener("change", showPlace);
addEventListener("hashchange", followAddress);
addEventListener("focus", () => pastRuns.refresh());
addEventListener("click", (event) => event.composedPath().includes(menu) || showMenu(false));
addEventListener("keydown", (event) => event.key === "Escape" && showMenu(false));

showMenu(false);
showPlace();
if (location.hash) followAddress();
pastRuns.refresh();
