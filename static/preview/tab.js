import { started } from "../runtime/bridge.js";
import { fill, h } from "../ui/dom.js";

/**
 * Adds the Preview tab. All else of it loads when it is first shown.
 * @param {import("../components/tabloop-agent.js").TabloopAgent} agent
 */
export function addPreviewTab(agent) {
  const place = h("div", { class: "pane" }, h("p", { class: "empty" }, "Loading the preview…"));
  agent.panes.add("Preview", place, async () => {
    await started;
    fill(place, new (await import("./panel.js")).PreviewPanel(agent));
  });
}
