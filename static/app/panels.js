// The tabs that the app adds beside Changes. Each loads its component when it is first shown.

import { repositoryKey } from "../run/labels.js";
import { started } from "../runtime/bridge.js";
import { loadGitHubFSConfig, savedToken, settings } from "../runtime/settings.js";

/** @import { TabloopAgent } from '../components/tabloop-agent.js' */

/** @param {TabloopAgent} agent */
export function addFilesPanel(agent) {
  const explorer = /** @type {import('../components/github-explorer.js').GitHubExplorer} */ (
    document.createElement("github-explorer")
  );
  let loaded = false;
  let shown = "";

  function followRun() {
    // On a run's fork, the token is that of the run's own repository.
    const place = { ...agent.place, auth: savedToken(agent.session?.home ?? agent.place)?.auth };
    const key = JSON.stringify([repositoryKey(place), place.branch, place.auth, loadGitHubFSConfig()]);
    if (loaded && key !== shown) [explorer.config, shown] = [place, key];
  }

  agent.panes.add("Files", explorer, async () => {
    await started;
    await import("../components/github-explorer.js");
    loaded = true;
    followRun();
  });
  agent.panes.idleTab = "Files";
  agent.addEventListener("run-changed", followRun);
  settings.addEventListener("change", followRun);
  agent.addEventListener("run-committed", () => loaded && explorer.refresh());
}

/** @param {TabloopAgent} agent */
export function addIssuesPanel(agent) {
  const panel = /** @type {import('../components/issues-panel.js').IssuesPanel} */ (
    document.createElement("issues-panel")
  );
  const load = () => import("../components/issues-panel.js");
  const tab = agent.panes.add("Issues", panel, load);
  const offer = () => {
    tab.hidden = !loadGitHubFSConfig() && tab.ariaSelected !== "true";
  };
  offer();
  settings.addEventListener("change", offer);
  panel.addEventListener("issue-taken", () => {
    tab.hidden = false;
    agent.panes.select("Issues");
  });
  agent.intercept = async (text, more) =>
    /^\S+\/issues\/\d+\S*$/.test(text) &&
    (await import("./pasted-issue.js")).takeIssue(agent, panel, text, more);
}
