import { call } from "../runtime/bridge.js";
import { readSetting, settings, writeSetting } from "../runtime/settings.js";
import { Component } from "../ui/component.js";
import { button, field, note } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { exactInput, form } from "./fields.js";
import { Outcome } from "./outcome.js";

const SETTING = "tabloop-registries";

/** Edits where the sandbox's packages come from. */
export class PackagesForm extends Component {
  #inputs = { pypi: exactInput({ type: "url" }), npm: exactInput({ type: "url" }) };
  #outcome = new Outcome();

  constructor() {
    super(import.meta.resolve("./forms.css"));
    const forget = button("Ask again for every repository", () =>
      this.#outcome.of("Forgetting…", async () => {
        await call("setup.forget_package_consents");
        return note("success", "The next run that needs a package will ask first.");
      }),
    );
    const parts = [
      h("p", { class: "muted" }, "Blank means the public registry. A mirror must allow this page (CORS)."),
      field("PyPI mirror", this.#inputs.pypi, "As pip's index-url. It often ends in /simple."),
      field("npm mirror", this.#inputs.npm, "As npm's registry."),
      h("div", { class: "row wrap" }, h("button", { class: "primary" }, "Save mirrors"), forget),
    ];
    fill(
      this.root,
      form(() => this.#outcome.of("Saving…", async () => this.#save()), this.#outcome, parts),
    );
  }

  connectedCallback() {
    this.listen(settings, "change", ({ detail }) => [null, SETTING].includes(detail.key) && this.#show());
    this.#show();
  }

  #show() {
    for (const [name, input] of Object.entries(this.#inputs))
      input.value = readSetting(SETTING)?.[name] ?? "";
  }

  #save() {
    const typed = Object.entries(this.#inputs).map(([name, input]) => [name, input.value.trim()]);
    const mirrors = typed.filter(([, address]) => address);
    if (mirrors.some(([, address]) => !/^https?:\/\/[^\s/@?#]+(\/[^\s?#]*)?$/i.test(address))) {
      return note(
        "danger",
        "Give an address that starts with https://, with no name, password or query in it.",
      );
    }
    writeSetting(SETTING, mirrors.length > 0 ? Object.fromEntries(mirrors) : null);
    return note("success", "Saved.");
  }
}

customElements.define("packages-form", PackagesForm);
