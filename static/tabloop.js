// The JavaScript API: thin proxies of the Python classes. See docs/console.md.

export { AgentLoop, AgentLoopGitHub } from "./api/agent.js";
export { GitHubFileSystem } from "./api/files.js";
export { runPython } from "./api/python.js";
export { ready } from "./runtime/bridge.js";
export { loadGitHubFSConfig, saveGitHubFSConfig } from "./runtime/settings.js";

// Each is loaded only by a page that has its tag.
if (document.querySelector("tabloop-agent")) import("./components/tabloop-agent.js");
if (document.querySelector("github-explorer")) import("./components/github-explorer.js");
