// The line under a previewed page, which opens to its console and to the hosts that it asks for.

import { button } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { plural } from "../ui/format.js";

/** @import { Viewer } from "./viewer.js" */

const TONES = { log: "", warning: "warning", error: "danger" };

export class PreviewNotes {
  #summary = h("summary", { class: "truncate" });
  #hosts = h("div", { class: "hosts", role: "group", ariaLabel: "Hosts" });
  #console = h("div", { role: "group", ariaLabel: "Console" });
  element = h(
    "details",
    { class: "notes", hidden: true },
    this.#summary,
    h(
      "div",
      { class: "stack", tabIndex: 0, role: "group", ariaLabel: "Details" },
      this.#hosts,
      this.#console,
    ),
  );
  #listed = "";
  #setHost;

  /** @param {(host: string, isAllowed: boolean) => void} setHost */
  constructor(setHost) {
    this.#setHost = setHost;
  }

  /** @param {Viewer} viewer */
  draw({ messages, hosts: allowed, refused: asked }) {
    const refused = [...asked].filter((host) => !allowed.includes(host));
    const errors = messages.filter(({ level }) => level === "error");
    const others = messages.length - errors.length;
    const parts = [
      errors.length > 0 && h("span", { class: "danger" }, plural(errors.length, "error")),
      refused.length > 0 && h("span", { class: "warning" }, `${plural(refused.length, "host")} refused`),
      allowed.length > 0 && h("span", {}, `${plural(allowed.length, "host")} allowed`),
      others > 0 && h("span", {}, plural(others, "message")),
      errors.length > 0 && h("span", { class: "first" }, errors[0].text.split("\n")[0]),
    ].filter(Boolean);
    const hadFocus = this.#hosts.matches(":focus-within");
    fill(this.#summary, parts);
    fill(
      this.#console,
      messages.map(({ level, text }) => h("pre", { class: TONES[level] }, text)),
    );
    this.element.hidden = parts.length === 0 && !this.element.matches(":focus-within");
    if (parts.length === 0) fill(this.#summary, "No messages");

    const listed = JSON.stringify([allowed, refused]);
    if (listed === this.#listed) return;
    this.#listed = listed;
    const warning =
      "Allow only hosts that you trust with this repository: the page can send them what it reads, " +
      "also when the agent previews it.";
    this.#hosts.hidden = allowed.length + refused.length === 0;
    // The allowed come first and the refused as they came, so that a new one moves no button.
    const rows = [
      ...allowed.map((host) => this.#row(host, true)),
      ...refused.map((host) => this.#row(host, false)),
    ];
    fill(this.#hosts, h("p", { class: "hint" }, warning), rows);
    if (hadFocus) this.#summary.focus();
  }

  /**
   * @param {string} host
   * @param {boolean} isAllowed
   */
  #row(host, isAllowed) {
    const label = isAllowed ? "Stop allowing" : "Allow";
    const choice = button(label, () => this.#setHost(host, !isAllowed), { class: "small" });
    choice.ariaLabel = `${label} ${host}`;
    return h("div", { class: "row" }, h("code", { class: "grow" }, host), choice);
  }
}
