import { call } from "../runtime/bridge.js";
import { settings } from "../runtime/settings.js";
import { Component } from "../ui/component.js";
import { button, note } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { changesConnection, findingRow } from "./findings.js";
import { Outcome } from "./outcome.js";

const TONES = /** @type {const} */ ({ passed: "success", limited: "info", failed: "danger" });

/** Tries the saved repository and model, as `tabloop doctor` does. Fires `examined`: {grade, summary}, and `cleared`. */
export class DoctorPanel extends Component {
  #start = button("Run the check", () => this.#run(), { class: "primary", icon: "play" });
  #list = h("ul", { class: "findings stack", hidden: true });
  #outcome = new Outcome();
  #running = new AbortController();

  constructor() {
    super(import.meta.resolve("./forms.css"), import.meta.resolve("./findings.css"));
    const about =
      "This tries the saved repository and model with your keys. It changes nothing in the repository, and sends the model two to four short requests.";
    const parts = [h("p", {}, about), h("div", {}, this.#start), this.#list, this.#outcome.element];
    fill(this.root, h("div", { class: "stack" }, parts));
  }

  connectedCallback() {
    this.listen(settings, "change", (event) => changesConnection(event) && this.#clear());
  }

  /** Drops the result, or ends the check that is under way. */
  #clear() {
    this.#running.abort();
    this.#running = new AbortController();
    fill(this.#list).hidden = true;
    this.#outcome.show(null);
    this.emit("cleared");
  }

  #run() {
    this.#clear();
    const { signal } = this.#running;
    const onEvent = (/** @type {import("./findings.js").Finding} */ finding) => {
      if (signal.aborted) return;
      this.#list.hidden = false;
      this.#list.append(findingRow(finding));
    };
    return this.#outcome.of("Checking…", async () => {
      /** @type {{grade: keyof typeof TONES, summary: string, report: string}} */
      const { grade, summary, report } = await call("setup.examine", {}, { signal, onEvent });
      signal.throwIfAborted();
      this.emit("examined", { grade, summary });
      return note(TONES[grade], h("p", {}, summary), copier(report));
    });
  }
}

/** @param {string} report */
function copier(report) {
  const said = h("p", { class: "small" }, "Your keys and names are taken out of the report.");
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(report);
      fill(said, "Copied.");
    } catch {
      // As in a frame that is not allowed the clipboard.
      const text = h("textarea", { readOnly: true, rows: 6, value: report, ariaLabel: "Report" });
      fill(said, "The browser did not allow that. Copy it from here.", text);
      text.select();
    }
  };
  return h("div", {}, said, button("Copy report", copy));
}

customElements.define("doctor-panel", DoctorPanel);
