import { DoctorPanel } from "../setup/doctor-panel.js";
import { forgetAllKeys } from "../setup/forget.js";
import { KeysPanel } from "../setup/keys-panel.js";
import { McpForm } from "../setup/mcp-form.js";
import { PackagesForm } from "../setup/packages-form.js";
import { Component } from "../ui/component.js";
import { button, iconButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { Tabs } from "../ui/tabs.js";
import { ModelForm } from "./model-form.js";
import { RepositoryForm } from "./repository-form.js";

const SECTIONS = {
  model: "Model",
  repository: "Repository",
  mcp: "MCP servers",
  packages: "Packages",
  keys: "Keys",
  check: "Check",
};

/** All the settings, and the button that forgets them. Fires `close`. */
export class SettingsDialog extends Component {
  #tabs = new Tabs();
  /** @type {ModelForm | undefined} */
  #modelForm;
  /** @type {RepositoryForm | undefined} */
  #repositoryForm;
  #dialog = h("dialog", {
    class: "settings",
    ariaLabel: "Settings",
    onclose: () => this.dispatchEvent(new Event("close")),
  });
  #forgotten = h("p", { class: "grow hint", role: "status" });

  constructor() {
    super(import.meta.resolve("./settings-dialog.css"));
  }

  /**
   * @param {keyof typeof SECTIONS | "price"} section The price is a field under Model.
   * @param {import("../runtime/settings.js").RepositoryConfig} [place] To show in place of the saved repository.
   */
  open(section = "model", place = undefined) {
    // Drawn on first use, so that a closed dialog asks nothing of Python.
    if (!this.#dialog.isConnected) this.#draw();
    this.#forgotten.textContent = "Keys are kept in this browser only.";
    this.#tabs.select(SECTIONS[section === "price" ? "model" : section]);
    this.#dialog.showModal();
    /** @type {HTMLElement} */ (this.#tabs.list.querySelector("[aria-selected=true]")).focus();
    if (section === "price") this.#modelForm?.focusPrice();
    if (place) this.#repositoryForm?.show(place);
  }

  #draw() {
    this.#modelForm = new ModelForm();
    this.#repositoryForm = new RepositoryForm();
    const forms = {
      model: this.#modelForm,
      repository: this.#repositoryForm,
      mcp: new McpForm(),
      packages: new PackagesForm(),
      keys: new KeysPanel(),
      check: new DoctorPanel(),
    };
    const panels = Object.entries(forms).map(([section, form]) => {
      const panel = h("div", {}, form);
      this.#tabs.add(SECTIONS[/** @type {keyof typeof SECTIONS} */ (section)], panel);
      return panel;
    });
    const close = iconButton("close", "Close", () => this.#dialog.close());
    const forget = button("Forget all keys", () => forgetAllKeys(this.root, this.#forgotten), {
      icon: "trash",
      class: "danger",
    });
    fill(
      this.#dialog,
      h("div", { class: "row heading" }, h("h2", { class: "grow" }, "Settings"), close),
      this.#tabs.list,
      h("div", { class: "panels" }, panels),
      h("div", { class: "row footing" }, this.#forgotten, forget),
    );
    fill(this.root, this.#dialog);
  }
}

customElements.define("settings-dialog", SettingsDialog);
