import { call, started } from "../runtime/bridge.js";
import {
  MODEL,
  MODEL_KEYS,
  modelKeySetting,
  readSetting,
  settings,
  settingsUnder,
  writeSetting,
} from "../runtime/settings.js";
import { exactInput, form, keyInput, keyOwner, Picker, RememberChoice } from "../setup/fields.js";
import { Outcome } from "../setup/outcome.js";
import { canSignIn, signIn } from "../setup/sign-in.js";
import { Component } from "../ui/component.js";
import { button, field, note } from "../ui/controls.js";
import { fill, h, link } from "../ui/dom.js";

/** @import { ModelConfig } from "../runtime/settings.js" */

/**
 * @typedef {{id: string, label: string, base_url: string, default_model: string, key_page: string | null,
 *   advice: string, signs_in: boolean}} Provider
 * @typedef {{settings: {model: string}, models: string[], problem: {kind: string, message: string} | null}} Check
 */

const ANY_PROVIDER =
  "From Gemini, Anthropic, OpenAI or OpenRouter. Google may train on what a free key sends.";

/** Chooses, tests and saves the model. With `compact`, only the key's field shows at first. */
export class ModelForm extends Component {
  /** @type {Provider[]} */
  #providers = [];
  #provider = h("select", { disabled: true, onchange: () => this.#choose(this.#provider.value) });
  #keyOwner = keyOwner();
  #remember = new RememberChoice(MODEL);
  #key = keyInput("api-key", { placeholder: "Paste a key", oninput: () => this.#onKey() });
  #keyLabel = h("span", {}, "API key");
  #model = new Picker("Model", "Test the connection to list the models.");
  #baseUrls = h("datalist", { id: "base-urls" });
  #baseUrl = exactInput({ type: "url", list: this.#baseUrls.id, oninput: () => this.#onBaseUrl() });
  #protocol = h(
    "select",
    {},
    h("option", { value: "" }, "Automatic"),
    h("option", { value: "native" }, "Native function calls"),
    h("option", { value: "tags" }, "Tags in the text"),
  );
  #price = exactInput({ placeholder: "The list price" });
  #advice = h("p", { class: "hint advice" }, ANY_PROVIDER);
  #signIn = button("Sign in with OpenRouter", () => this.#getKeyBySignIn(), { icon: "external" });
  #more = h("details");
  #outcome = new Outcome();
  #shownSettings = "";

  constructor() {
    super(import.meta.resolve("../setup/forms.css"));
    this.#signIn.hidden = true;
  }

  connectedCallback() {
    this.#draw(this.hasAttribute("compact"));
    this.listen(settings, "change", ({ detail }) => {
      if (detail.key === null) this.#shownSettings = ""; // What was only typed is forgotten too.
      this.#showSaved();
      this.#describe();
    });
    this.#showSaved();
    // The page itself reports a Python that does not start, and saving tries again.
    this.#load()
      .catch(() => started.then(() => this.#load()))
      .catch(() => {});
  }

  focus() {
    this.#key.focus();
  }

  focusPrice() {
    this.#more.open = true;
    this.#price.focus();
  }

  /** Saves a key that was typed but not yet saved. False if there is none, or it was refused. */
  async save() {
    return this.#key.value.trim() !== "" && this.#save();
  }

  /** @param {boolean} compact */
  #draw(compact) {
    const key = h("label", { class: "field grow" }, this.#keyLabel, this.#key);
    const provider = field("Provider", this.#provider);
    const server = h(
      "div",
      { class: "pair" },
      field("Base URL", this.#baseUrl),
      this.#baseUrls,
      field("Tool calls", this.#protocol),
      field("Price", this.#price, "US dollars per million tokens in and out, as in 3,15."),
    );
    const save = h("button", { class: compact ? "" : "primary" }, compact ? "Save key" : "Save model");
    const test = button("Test connection", () => this.#test());
    if (compact) {
      const choices = h("div", { class: "pair" }, provider, this.#model.element);
      const buttons = h("div", { class: "row wrap" }, test, this.#signIn);
      const more = h("div", { class: "stack" }, choices, server, buttons);
      fill(this.#more, h("summary", { class: "small" }, "Other providers and models"), more);
    } else
      fill(this.#more, h("summary", {}, "Server, protocol and price"), h("div", { class: "stack" }, server));
    const parts = compact
      ? [h("div", { class: "row beside" }, key, save), this.#remember.element, this.#advice, this.#more]
      : [provider, key, this.#remember.element, this.#advice, this.#model.element, this.#more];
    const buttons = !compact && h("div", { class: "row wrap" }, save, test, this.#signIn);
    fill(
      this.root,
      form(() => this.#save(), this.#outcome, this.#keyOwner, parts, buttons),
    );
  }

  async #load() {
    if (this.#providers.length > 0) return;
    const providers = await call("setup.providers");
    if (this.#providers.length > 0) return; // A key that was typed meanwhile asked too.
    this.#providers = providers;
    fill(this.#provider, ...this.#providers.map(({ id, label }) => h("option", { value: id }, label)));
    this.#provider.disabled = false;
    this.#selectSavedProvider();
  }

  /** Fills the fields in without waiting for Python, so that nothing arrives in one while the user types. */
  #showSaved() {
    const saved = readSetting(MODEL);
    if (JSON.stringify(saved) === this.#shownSettings) return;
    this.#shownSettings = JSON.stringify(saved);
    this.#key.value = "";
    this.#remember.reset();
    this.#baseUrl.value = saved?.base_url ?? "";
    this.#fillIn(saved);
    this.#outcome.show(null);
    if (saved) this.#selectSavedProvider();
    else if (this.#providers.length > 0) this.#choose(this.#providers[0].id);
  }

  #selectSavedProvider() {
    const saved = readSetting(MODEL);
    if (saved) this.#provider.value = String(saved.model).split(":")[0];
    this.#describe();
  }

  /** Undefined until Python has listed the providers. */
  get #chosen() {
    return this.#providers.find(({ id }) => id === this.#provider.value) ?? this.#providers[0];
  }

  /** What has been saved for the chosen provider: one for each address. @returns {ModelConfig[]} */
  get #saved() {
    const all = [readSetting(MODEL), ...settingsUnder(MODEL_KEYS)];
    return all.filter((saved) => String(saved?.model).split(":")[0] === this.#chosen.id);
  }

  /** The one of those for the address in the field. */
  get #savedHere() {
    const tidy = (url = "") => (url.trim() || this.#chosen.base_url).replace(/\/+$/, "");
    return this.#saved.find((saved) => tidy(saved.base_url) === tidy(this.#baseUrl.value));
  }

  /** Shows what was last saved for that provider. @param {string} provider */
  #choose(provider) {
    this.#provider.value = provider;
    if (!this.#chosen.key_page) this.#more.open = true;
    // A key that is typed already was not meant for an address that the user has not seen yet.
    const own = this.#key.value !== "" || this.#saved.some((saved) => !saved.base_url);
    this.#baseUrl.value = own ? "" : (this.#saved[0]?.base_url ?? "");
    this.#fillIn(this.#savedHere);
    this.#model.offer([]);
    this.#describe();
  }

  #onBaseUrl() {
    if (this.#providers.length > 0 && this.#baseUrl.value && this.#savedHere) this.#fillIn(this.#savedHere);
    this.#model.offer([]);
    this.#describe();
  }

  /** @param {ModelConfig} [saved] */
  #fillIn(saved) {
    this.#model.input.value = String(saved?.model ?? "").replace(/^[^:]*:?/, "");
    this.#protocol.value = saved?.protocol ?? "";
    this.#price.value = saved?.price ?? "";
    if (saved?.base_url || saved?.price) this.#more.open = true;
  }

  #describe() {
    const saved = this.#chosen ? this.#savedHere : readSetting(MODEL);
    this.#key.placeholder = saved?.api_key ? "Saved. Leave blank to keep it" : "Paste a key";
    if (!this.#chosen) return void fill(this.#advice, !saved && ANY_PROVIDER);
    const { label, base_url, default_model, key_page, advice, signs_in } = this.#chosen;
    const urls = new Set(this.#saved.map((each) => each.base_url).filter(Boolean));
    fill(this.#baseUrls, ...[...urls].map((value) => h("option", { value })));
    this.#keyOwner.value = `${label} API key`;
    this.#remember.update(this.#key.value !== "" || !saved, saved && modelKeySetting(saved));
    this.#keyLabel.textContent = key_page ? `${label} API key` : "API key (if the server wants one)";
    this.#model.input.placeholder = default_model || "The server's first";
    this.#baseUrl.placeholder = base_url;
    this.#signIn.hidden = !(signs_in && canSignIn);
    fill(this.#advice, key_page && [link(key_page, "Get a key"), ". It stays in this browser. "], advice);
  }

  #onKey() {
    this.#remember.update(this.#key.value !== "");
    // A key that fits nobody is explained on saving, not while it is half typed.
    this.#recogniseKey().catch(() => {});
  }

  async #recogniseKey() {
    await this.#load();
    const typed = this.#typed();
    const { api_key, provider, base_url } = typed;
    const owner = await call("setup.provider_for", { api_key, provider, base_url });
    if (owner !== provider && JSON.stringify(typed) === JSON.stringify(this.#typed())) this.#choose(owner);
  }

  #typed() {
    return {
      provider: this.#chosen.id,
      name: this.#model.input.value.trim(),
      base_url: this.#baseUrl.value.trim(),
      api_key: this.#key.value,
      protocol: this.#protocol.value,
      price: this.#price.value.trim(),
    };
  }

  /** @returns {Promise<Check>} */
  async #check() {
    try {
      await this.#recogniseKey();
    } catch (error) {
      this.#more.open = true;
      throw error;
    }
    const check = await call("setup.check_model", this.#typed());
    this.#model.offer(check.models);
    return check;
  }

  #test() {
    return this.#outcome.of("Testing the connection…", async () => {
      const { models, problem } = await this.#check();
      if (problem?.kind === "unlisted") return note("warning", `Connected. ${problem.message}`);
      if (problem) throw new Error(problem.message);
      return note("success", `Connected. ${models.length} to pick from under Model.`);
    });
  }

  async #save() {
    let saved = false;
    await this.#outcome.of("Testing the connection…", async () => {
      const { settings, problem } = await this.#check();
      // A key may be allowed to use models but not to list them, and a server may take names that it does not list.
      const anyway = button("Save anyway", () =>
        this.#outcome.of("Saving…", async () => this.#keep(settings, problem)),
      );
      if (problem?.kind === "denied") return note("danger", h("p", {}, problem.message), anyway);
      const isNewName = this.#model.input.value.trim() && settings.model !== this.#savedHere?.model;
      if (problem?.kind === "unlisted" && isNewName)
        return note("warning", h("p", {}, problem.message), anyway);
      saved = true;
      return this.#keep(settings, problem);
    });
    return saved;
  }

  /**
   * @param {Check["settings"]} chosen
   * @param {Check["problem"]} problem
   */
  #keep(chosen, problem) {
    writeSetting(MODEL, chosen, this.#remember.chosen);
    this.#key.value = "";
    this.#remember.reset();
    this.emit("model-saved", { model: chosen.model, warned: Boolean(problem) });
    const lead = problem?.kind === "unlisted" ? "Saved." : "Saved, but the test failed.";
    if (problem) this.#outcome.show(note("warning", `${lead} ${problem.message}`));
    else this.#outcome.show(note("success", `Saved. The agent will use ${chosen.model}.`));
  }

  async #getKeyBySignIn() {
    const { id } = this.#chosen;
    const signedIn = await this.#outcome.of("Finish signing in, in the other window…", async () => {
      this.#key.value = await signIn();
      if (this.#chosen.id !== id || this.#baseUrl.value) this.#choose(id);
    });
    if (signedIn) await this.#save();
  }
}

customElements.define("model-form", ModelForm);
