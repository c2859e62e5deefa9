// index.html: <tabloop-agent>, with past runs, the explorer and the issues around it.

import "../components/tabloop-agent.js";
import { acceptDrops } from "../review/drop.js";
import { placeName } from "../run/labels.js";
import { ready, started } from "../runtime/bridge.js";
import { settings } from "../runtime/settings.js";
import * as tabloop from "../tabloop.js";
import { button, guardRepeatedPresses, iconButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { Attention } from "./attention.js";
import { bell } from "./bell.js";
import { addFilesPanel, addIssuesPanel } from "./panels.js";
import { PastRuns } from "./past-runs.js";
import { address, StoredRuns } from "./stored-runs.js";
// Loaded up front. If it loaded on use, early typing would go to the message field, and Enter would send it.
import { openSwitcher } from "./switcher.js";

/** @import { TabloopAgent } from '../components/tabloop-agent.js' */
/** @import { Summary } from './stored-runs.js' */

Object.assign(window, { tabloop });

const [header, nav, agent] = /** @type {[HTMLElement, HTMLElement, TabloopAgent]} */ (
  ["header", "nav", "tabloop-agent"].map((tag) => document.querySelector(tag))
);
const runs = new StoredRuns();
const attention = new Attention(runs, agent);
const pastRuns = new PastRuns(runs, attention, manageRun);
const picker = h("input", {
  type: "file",
  accept: ".json,application/json",
  hidden: true,
  onchange: importRun,
});
const place = button("", switchPlace, { class: "place" });
const menu = iconButton("menu", "Past runs", () => showMenu(!nav.classList.contains("open")));
/** How many files the run on screen has staged. */
let changed = 0;

/** @param {boolean} open */
function showMenu(open) {
  if (!open && nav.matches(".open:focus-within")) menu.focus();
  menu.ariaExpanded = String(nav.classList.toggle("open", open));
}

function switchPlace() {
  // An open dialog is about the run or the repository on screen.
  if (agent.root.querySelector("dialog[open], settings-dialog")) return;
  openSwitcher(agent);
}

/** @param {KeyboardEvent} event */
function takeShortcut(event) {
  if (event.key === "Escape" && !document.querySelector("body > dialog")) showMenu(false);
  // On a Mac, Ctrl+K in a field cuts to the end of the line.
  const held = /Mac|iP/.test(navigator.platform) ? event.metaKey : event.ctrlKey;
  if (!held || event.key.toLowerCase() !== "k" || event.shiftKey || event.altKey) return;
  event.preventDefault();
  switchPlace();
}

function showPlace() {
  const { repo, branch } = agent.place;
  const names = [
    h("span", { class: "truncate" }, placeName(agent.place)),
    repo && branch && h("span", { class: "muted truncate branch-name" }, branch),
  ];
  fill(place, icon("repository"), h("span", { class: "names" }, names));
}

/** Says in the title and on the menu button which run is shown, and which need the user. */
function showAttention() {
  const { session } = agent;
  const shown = runs.all?.find((run) => run.id === runs.current);
  if (session && shown?.id === session.agent.id) session.name = shown.name;
  const alert = attention.headline ? `${attention.headline} · ` : changed > 0 ? `(${changed}) ` : "";
  document.title = `${alert}${session && runs.current ? `${session.title} · ` : ""}tabloop`;
  const { length } = attention.elsewhere;
  menu.classList.toggle("needed", length > 0);
  menu.title =
    menu.ariaLabel = `Past runs${length > 0 ? `: ${length} need${length > 1 ? "" : "s"} you` : ""}`;
}

/** A run that is no longer listed finds out that it was deleted, and leaves the screen. */
function checkRunOnScreen() {
  if (runs.current && runs.all?.every((run) => run.id !== runs.current)) agent.session?.look();
}

/** @param {Summary} run */
async function manageRun(run) {
  const outcome = await (await import("./run-dialogs.js")).renameOrDelete(run);
  if (outcome === "deleted") agent.runDeleted(run.id);
  await runs.changed();
  if (document.activeElement === document.body) pastRuns.focus(`more ${run.id}`);
}

async function importRun() {
  const [file] = picker.files ?? [];
  picker.value = "";
  const id = file && (await (await import("./run-dialogs.js")).importRun(file));
  if (!id) return;
  showMenu(false);
  runs.changed();
  await agent.showRun(id);
}

/** A message with a pull request's address gets a choice. Any other goes where it went before. */
function takePastedPulls() {
  const next = agent.intercept;
  agent.intercept = async (text, more) =>
    (/\/pulls?\/\d/.test(text) && (await (await import("./pasted-pull.js")).offerPull(agent, text, more))) ||
    next(text, more);
}

/** A link can name a run to look at. It can never start one, or change a setting. */
function followAddress() {
  const id = new URLSearchParams(location.hash.slice(1)).get("run");
  agent.showRun(id ?? undefined);
}

/** @param {Event} event */
function runChanged(event) {
  ({ changed } = /** @type {CustomEvent} */ (event).detail);
  const { session } = agent;
  const id = session?.activity.start ? session.agent.id : "";
  const hash = id && address(id);
  if (hash !== location.hash) history.pushState(null, "", hash || location.pathname);
  runs.current = id;
  showAttention();
  showPlace();
  runs.changed();
}

/** The menu stays open for what is done inside it, except going to a run. @param {Event} event */
function closeMenuAfter(event) {
  const within = (/** @type {string} */ selector) =>
    event.composedPath().some((target) => target instanceof Element && target.matches(selector));
  if (within("#runs :is(a, .new)") || !within("#runs, .menu, body > dialog")) showMenu(false);
}

menu.classList.add("menu");
place.title = "Switch repository or branch (Ctrl+K)";
place.ariaKeyShortcuts = "Control+K Meta+K";
header.prepend(menu);
header.append(
  place,
  h("span", { class: "grow" }),
  iconButton("settings", "Settings", () => agent.openSettings("model")),
);
nav.prepend(
  h(
    "div",
    { class: "row actions" },
    button("New run", () => agent.showRun(), { icon: "plus", class: "new" }),
    iconButton("upload", "Import a run", () => picker.click()),
    bell(),
    picker,
  ),
  ...pastRuns.elements,
);
agent.before(pastRuns.reminder);
addFilesPanel(agent);
addIssuesPanel(agent);
takePastedPulls();
guardRepeatedPresses(document.body);
acceptDrops(document.body, (dropped) => agent.addFiles(dropped));

agent.addEventListener("run-changed", runChanged);
agent.addEventListener("run-news", () => runs.changed());
runs.addEventListener("change", checkRunOnScreen);
attention.addEventListener("change", showAttention);
settings.addEventListener("change", showPlace);
addEventListener("hashchange", followAddress);
addEventListener("focus", () => runs.refresh());
addEventListener("click", closeMenuAfter);
addEventListener("keydown", takeShortcut);

showMenu(false);
showPlace();
if (location.hash) followAddress();
runs.refresh();
ready.catch(() => started.then(() => runs.refresh()));
