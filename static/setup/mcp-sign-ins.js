// The saved MCP servers that take a sign-in: how each stands, with the button that changes that.

import { call } from "../runtime/bridge.js";
import { isRemembered, readSetting, writeSetting } from "../runtime/settings.js";
import { button, errorNote } from "../ui/controls.js";
import { fill, h, link } from "../ui/dom.js";
import { RememberChoice } from "./fields.js";
import { Outcome } from "./outcome.js";
import { canSignIn, RETURN_PAGE, SignInWindow } from "./sign-in.js";

/** @typedef {{name: string, origin: string, setting: string}} RemoteServer */

/** The words and tone of each `Standing` in Python. A server that asks for no sign-in is not listed. */
const STANDINGS = {
  signed_in: ["Signed in", "success"],
  lacks_scope: ["Needs more permission", "warning"],
  needed: ["Needs sign-in", "warning"],
  optional: ["Not signed in", ""],
};

export class SignInList {
  element = h("ul", { class: "keys sign-ins", ariaLabel: "Sign-ins" });
  /** @type {Map<string, SignInRow>} */
  #rows = new Map();
  #latest = 0;

  /** A row that stays keeps its sign-in under way. @param {string} text The saved list. */
  async show(text) {
    const turn = ++this.#latest;
    // The form itself reports a list that cannot be read.
    /** @type {RemoteServer[]} */
    const servers = text ? await call("mcp.remote_servers", { text }).catch(() => []) : [];
    if (turn !== this.#latest) return;
    const before = this.#rows;
    this.#rows = new Map();
    for (const server of servers) {
      const id = JSON.stringify(server);
      const row = before.get(id) ?? new SignInRow(server);
      this.#rows.set(id, row);
      row.update(text);
    }
    for (const [id, row] of before) if (!this.#rows.has(id)) row.cancel();
    if (String([...before.keys()]) !== String([...this.#rows.keys()]))
      fill(this.element, ...[...this.#rows.values()].map((row) => row.element));
  }
}

class SignInRow {
  #server;
  #text = "";
  /** What the standing was last worked out from. */
  #checked = "";
  /** @type {keyof typeof STANDINGS | "not_asked"} */
  #standing = "not_asked";
  /** @type {AbortController | undefined} */
  #attempt;
  #badge = h("span");
  #main = button("", () => this.#act());
  #signOut = button("Sign out", () => this.#leave(), { class: "small" });
  #remember;
  #outcome = new Outcome();

  /** @param {RemoteServer} server */
  constructor(server) {
    this.#server = server;
    this.#remember = new RememberChoice(server.setting, "sign-in");
    this.#remember.element.addEventListener("change", () => this.#keepAsChosen());
    this.#signOut.ariaLabel = `Sign out of ${server.name}`;
    const title = h("span", { class: "row wrap" }, h("strong", {}, server.name), this.#badge);
    const about = h("span", { class: "grow" }, title, h("span", { class: "hint" }, server.origin));
    const line = h("div", { class: "row wrap" }, about, this.#signOut, this.#main);
    this.element = h("li", { hidden: true }, line, this.#remember.element, this.#outcome.element);
  }

  /** @param {string} text */
  async update(text) {
    this.#text = text;
    const from = JSON.stringify([text, readSetting(this.#server.setting)]);
    if (from === this.#checked) return;
    this.#checked = from;
    // The connection test explains a server that cannot be reached.
    const standing = await call("mcp.standing", this.#params()).catch(() => "not_asked");
    if (from !== this.#checked) return;
    this.#standing = standing;
    this.#draw();
  }

  cancel() {
    this.#attempt?.abort();
  }

  #keepAsChosen() {
    const saved = readSetting(this.#server.setting);
    if (saved?.access_token) writeSetting(this.#server.setting, saved, this.#remember.chosen);
    this.#draw();
  }

  #params() {
    return { text: this.#text, server: this.#server.name };
  }

  #draw() {
    const { name, setting } = this.#server;
    this.element.hidden = this.#standing === "not_asked";
    if (this.#standing === "not_asked") return;
    const [words, tone] = STANDINGS[this.#standing];
    const saved = readSetting(setting);
    const forTab = saved?.access_token && !isRemembered(setting) ? ", for this tab" : "";
    Object.assign(this.#badge, { textContent: words + forTab, className: `badge ${tone}` });
    const action = this.#attempt ? "Cancel" : this.#standing === "signed_in" ? "Sign in again" : "Sign in";
    Object.assign(this.#main, {
      textContent: action,
      ariaLabel: this.#attempt ? `Cancel signing in to ${name}` : `${action} to ${name}`,
      className: action === "Sign in" && tone ? "small primary" : "small",
    });
    this.#signOut.hidden = !saved || Boolean(this.#attempt);
    this.#remember.update(!saved?.access_token);
  }

  async #act() {
    if (this.#attempt) return this.cancel();
    if (!canSignIn) {
      const advice = `This page loads tabloop from ${RETURN_PAGE.origin}, so a sign-in cannot come back to it.`;
      return this.#outcome.show(errorNote(`${advice} Put a key in the server's "headers".`));
    }
    const popup = new SignInWindow();
    this.#attempt = new AbortController();
    this.#draw();
    const { signal } = this.#attempt;
    try {
      await this.#signIn(popup, signal);
    } catch (error) {
      this.#outcome.show(signal.aborted ? null : errorNote(error));
    } finally {
      popup.close();
      this.#attempt = undefined;
      this.#draw();
    }
  }

  /** @param {SignInWindow} popup @param {AbortSignal} signal */
  async #signIn(popup, signal) {
    const hint = (/** @type {(Node | string)[]} */ ...words) =>
      this.#outcome.show(h("p", { class: "hint" }, words));
    /** @param {string} url @param {string} state */
    const visit = (url, state) => {
      const lead = popup.isBlocked ? "The browser blocked the window. " : "Finish in the other window. ";
      hint(lead, link(url, `Open the sign-in at ${new URL(url).host}`));
      return popup.visit(url, state, signal);
    };
    hint("Preparing the sign-in…");
    const params = { ...this.#params(), return_page: RETURN_PAGE.href };
    const grant = await call("mcp.sign_in", params, { callbacks: { visit }, signal });
    const { setting } = this.#server;
    writeSetting(setting, grant, this.#remember.chosen ?? isRemembered(setting));
    this.#remember.reset();
    hint("Your next message has its tools.");
    await this.update(this.#text);
  }

  #leave() {
    this.#main.focus(); // The button is about to go.
    return this.#outcome.of("Signing out…", async () => {
      const remove = () => writeSetting(this.#server.setting, null);
      const revoked = await call("mcp.sign_out", this.#params(), { callbacks: { remove } });
      const rest = revoked ? "" : " It has not revoked the tokens: you can do that in your account there.";
      return h("p", { class: "hint" }, `Signed out.${rest}`);
    });
  }
}
