import { started } from "../runtime/bridge.js";
import { errorNote } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";

/**
 * Adds the Preview tab. All else of it loads when it is first shown.
 * @param {import("../components/tabloop-agent.js").TabloopAgent} agent
 */
export function addPreviewTab(agent) {
  const place = h("div", { class: "pane" });
  agent.panes.add("Preview", place, async () => {
    fill(place, h("p", { class: "empty" }, "Loading the preview…"));
    try {
      await started;
      fill(place, new (await import("./panel.js")).PreviewPanel(agent));
    } catch {
      fill(place, errorNote("The preview did not load. Check the network, then reload."));
    }
  });
}
