import { call } from "../runtime/bridge.js";
import { TOKENS } from "../runtime/repository-names.js";
import {
  forgetKey,
  isRemembered,
  MODEL,
  MODEL_KEYS,
  REPOSITORY,
  readSetting,
  settings,
  settingsUnder,
  writeSetting,
} from "../runtime/settings.js";
import { outlastsTab, SIGN_INS, savedKeys } from "../runtime/storage.js";
import { Component } from "../ui/component.js";
import { button } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { serverName } from "./fields.js";
import { Outcome } from "./outcome.js";

/** @typedef {{name: string, use: string, lasts: boolean, remove: () => unknown}} SavedKey */

const MCP = "tabloop-mcp";

/** Lists every saved token and key by what it is for, never by its value, and removes one. */
export class KeysPanel extends Component {
  #list = h("ul", { class: "keys", ariaLabel: "Saved keys" });
  #about = h("p", { class: "muted", tabIndex: -1 });
  #outcome = new Outcome();
  #latest = 0;

  constructor() {
    super(import.meta.resolve("./forms.css"));
    fill(this.root, h("div", { class: "stack" }, this.#about, this.#list, this.#outcome.element));
  }

  connectedCallback() {
    this.listen(settings, "change", () => this.#show());
    this.#show();
  }

  async #show() {
    const turn = ++this.#latest;
    const keys = [...tokens(), ...modelKeys(), ...signIns()];
    this.#draw(keys);
    // Only Python can tell which headers are keys. The page itself reports a Python that does not start.
    const more = await mcpKeys().catch(() => []);
    if (turn === this.#latest && more.length > 0) this.#draw([...keys, ...more]);
  }

  /** @param {SavedKey[]} keys */
  #draw(keys) {
    this.#about.textContent =
      keys.length > 0
        ? "Each goes only to the server that it was saved for. Removing one here does not revoke it there."
        : "No token or key is saved.";
    fill(this.#list, ...keys.map((key) => this.#row(key))).hidden = keys.length === 0;
  }

  /** @param {SavedKey} key */
  #row({ name, use, lasts, remove }) {
    const onclick = () => {
      this.#about.focus(); // The button is about to go.
      return this.#outcome.of("Removing…", async () => {
        await remove();
        return h("p", { class: "hint" }, `Removed: ${name}, ${use}.`);
      });
    };
    const hint = h("span", { class: "hint" }, use, !lasts && " · kept for this tab only");
    const control = button("Remove", onclick, { class: "small danger" });
    control.ariaLabel = `Remove ${name}, ${use}`;
    return h("li", { class: "row" }, h("span", { class: "grow" }, h("strong", {}, name), hint), control);
  }
}

/** A program, or an earlier release, may have saved one with a repository alone. */
function tokens() {
  const all = [...settingsUnder(TOKENS), readSetting(REPOSITORY), readSetting("github-explorer-config")];
  return distinct(all, "auth", (token) => {
    const owners = [token.owner ?? token.repo, ...(token.also?.split(" ") ?? [])];
    return { name: `${serverName(token)} token`, use: `for ${owners.join(", ")}` };
  });
}

function modelKeys() {
  return distinct([...settingsUnder(MODEL_KEYS), readSetting(MODEL)], "api_key", ({ model, base_url }) => ({
    name: `${String(model).split(":")[0]} key`,
    use: `for ${base_url ?? "the provider's own server"}`,
  }));
}

/** @returns {SavedKey[]} */
function signIns() {
  const held = savedKeys().filter((key) => key.startsWith(SIGN_INS));
  return held.sort().flatMap((key) => {
    const { server_name, resource, access_token, refresh_token } = readSetting(key) ?? {};
    if (!(access_token || refresh_token)) return [];
    const remove = () => writeSetting(key, null);
    return {
      name: `Sign-in to ${server_name}`,
      use: `for ${serverName({ api_url: resource })}`,
      lasts: isRemembered(key),
      remove,
    };
  });
}

/**
 * One for each key that these settings hold, described by the first that has it.
 *
 * @param {any[]} values
 * @param {"auth" | "api_key"} field
 * @param {(value: any) => {name: string, use: string}} describe
 * @returns {SavedKey[]}
 */
function distinct(values, field, describe) {
  const secrets = new Set(values.map((value) => value?.[field]).filter(Boolean));
  return [...secrets].map((secret) => ({
    ...describe(values.find((value) => value?.[field] === secret)),
    lasts: outlastsTab(field, secret),
    remove: () => forgetKey(secret),
  }));
}

/** @returns {Promise<SavedKey[]>} */
async function mcpKeys() {
  const levels = Object.entries(readSetting(MCP) ?? {}).map(async ([level, text]) => {
    /** @type {string[]} */
    const servers = await call("mcp.saved_keys", { text });
    const lasts = outlastsTab(level, text);
    return servers.map((server) => ({
      name: `MCP key of ${server}`,
      use: `for ${level === "default" ? "every repository" : level}`,
      lasts,
      async remove() {
        const rest = await call("mcp.without_keys", { text: readSetting(MCP)[level], server });
        const lasting = Object.entries(readSetting(MCP)).every(([name, each]) => outlastsTab(name, each));
        writeSetting(MCP, { ...readSetting(MCP), [level]: rest }, lasting || undefined);
      },
    }));
  });
  return (await Promise.all(levels)).flat();
}

customElements.define("keys-panel", KeysPanel);
