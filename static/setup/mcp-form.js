import { call } from "../runtime/bridge.js";
import { loadGitHubFSConfig, readSetting, settings, writeSetting } from "../runtime/settings.js";
import { Component } from "../ui/component.js";
import { button, errorNote, field, note } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { plural } from "../ui/format.js";
import { form, RememberChoice } from "./fields.js";
import { SignInList } from "./mcp-sign-ins.js";
import { Outcome } from "./outcome.js";

/** @typedef {{name: string, trusted: boolean, tools: {name: string, description: string}[], error: string | null}} Server */

const SETTING = "tabloop-mcp";
const EXAMPLE = `{
  "mcpServers": {
    "tracker": {
      "type": "http",
      "url": "http://localhost:3000/mcp"
    }
  }
}`;

/** Edits the MCP servers, which are saved under "default" or a repository's name. Saved keys are masked. */
export class McpForm extends Component {
  #level = h("select", { onchange: () => this.#showLevel() });
  #text = h("textarea", {
    rows: 10,
    placeholder: EXAMPLE,
    spellcheck: false,
    autocapitalize: "off",
    oninput: () => {
      this.#drafts.set(this.#level.value, this.#text.value);
      this.#remember.update(true);
    },
  });
  #remember = new RememberChoice(SETTING);
  /** What was typed but not saved, by level. @type {Map<string, string>} */
  #drafts = new Map();
  /** The level and the saved text that the field shows masked, if it shows no draft. */
  #shown = "";
  /** @type {Promise<unknown> | undefined} */
  #masking;
  #outcome = new Outcome();
  #signIns = new SignInList();
  /** Servers are asked about sign-ins only once the form has been seen. */
  #wasSeen = false;

  constructor() {
    super(import.meta.resolve("./forms.css"));
    const test = button("Test connection", () => this.#outcome.of("Connecting…", () => this.#test()));
    const parts = [
      h(
        "p",
        { class: "muted" },
        "A run gets the tools of these servers. It asks before each call, unless you trust the server.",
      ),
      field("For", this.#level, "A repository's own list replaces the default one."),
      this.#signIns.element,
      field(
        "Servers",
        this.#text,
        "Paste the JSON from Claude Code, Cursor or VS Code. A tab can use the servers that have a url. Keys are hidden once saved. A saved server that wants a sign-in gets a button.",
      ),
      this.#remember.element,
      h("div", { class: "row wrap" }, h("button", { class: "primary" }, "Save servers"), test),
    ];
    fill(
      this.root,
      form(() => this.#outcome.of("Saving…", () => this.#save()), this.#outcome, parts),
    );
  }

  connectedCallback() {
    this.listen(settings, "change", ({ detail }) => {
      if (detail.key === null) {
        this.#drafts.clear();
        this.#remember.reset();
        this.#outcome.show(null);
      }
      this.#listLevels();
    });
    this.#listLevels();
    const observer = new IntersectionObserver((entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      this.#wasSeen = true;
      this.#showLevel();
    });
    observer.observe(this.#level);
  }

  #listLevels() {
    const config = loadGitHubFSConfig();
    const current = config?.repo ? [[config.owner, config.repo].filter(Boolean).join("/")] : [];
    const levels = [...new Set(["default", ...current, ...Object.keys(readSetting(SETTING) ?? {})])];
    const shown = this.#level.value;
    const options = levels.map((value) =>
      h("option", { value }, value === "default" ? "Every repository" : value),
    );
    fill(this.#level, options).value = levels.includes(shown) ? shown : "default";
    this.#showLevel();
  }

  #showLevel() {
    const level = this.#level.value;
    const saved = readSetting(SETTING)?.[level] ?? "";
    if (this.#wasSeen) this.#signIns.show(saved);
    this.#remember.update(this.#drafts.has(level));
    if (this.#drafts.has(level) || !saved) return this.#showText(this.#drafts.get(level) ?? "", "");
    if (this.#shown === `${level} ${saved}`) return;
    // Only Python can tell which values are keys. Until it has, typing would replace a list unseen.
    this.#showText("", `${level} ${saved}`);
    this.#text.readOnly = true;
    this.#masking = call("mcp.masked", { text: saved }).then(
      (text) => this.#shown === `${level} ${saved}` && this.#showText(text, this.#shown),
      (error) => this.#outcome.show(errorNote(error)),
    );
  }

  /** @param {string} text @param {string} shown */
  #showText(text, shown) {
    this.#shown = shown;
    this.#text.readOnly = false;
    if (this.#text.value !== text) this.#text.value = text;
  }

  /** The field's text, and the saved texts whose keys its masks stand for. */
  async #typed() {
    await this.#masking;
    if (this.#text.readOnly) throw new Error("The saved list could not be read. Reload the page.");
    const { [this.#level.value]: own, ...others } = readSetting(SETTING) ?? {};
    return { text: this.#text.value, saved: [own ?? "", ...Object.values(others)] };
  }

  async #save() {
    const level = this.#level.value;
    const { text, servers, notices } = await call("mcp.to_save", await this.#typed());
    this.#drafts.delete(level);
    this.#shown = "";
    writeSetting(
      SETTING,
      { ...readSetting(SETTING), [level]: text.trim() ? text : undefined },
      this.#remember.chosen,
    );
    this.#remember.reset();
    await this.#masking;
    const saved = note("success", `Saved: ${servers.join(", ") || "no servers"}.`);
    const warnings = notices.map((/** @type {string} */ notice) => note("warning", notice));
    return h("div", { class: "stack" }, saved, ...warnings);
  }

  async #test() {
    /** @type {Server[]} */
    const servers = await call("mcp.check", await this.#typed());
    return h("div", { class: "servers stack" }, ...servers.map((server) => this.#report(server)));
  }

  /** @param {Server} server */
  #report({ name, tools, error, trusted }) {
    if (error) return note("danger", `${name}: ${error}`);
    const onchange = async () => {
      this.#drafts.set(
        this.#level.value,
        await call("mcp.with_trust", { text: this.#text.value, server: name, trust: trust.checked }),
      );
      this.#showLevel();
    };
    // Ticking it is no reason to clear the report that it is in.
    const oninput = (/** @type {Event} */ event) => event.stopPropagation();
    const trust = h("input", { type: "checkbox", checked: trusted, onchange, oninput });
    const entries = tools.flatMap((tool) => [
      h("dt", {}, tool.name),
      h("dd", { class: "hint" }, tool.description),
    ]);
    return note(
      "success",
      h(
        "details",
        { open: tools.length <= 8 },
        h("summary", {}, `${name}: ${plural(tools.length, "tool")}`),
        h("dl", {}, entries),
      ),
      h("label", { class: "row" }, trust, `Trust ${name}: once saved, its tools run without asking`),
    );
  }
}

customElements.define("mcp-form", McpForm);
