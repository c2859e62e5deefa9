// The JavaScript API: thin proxies of the Python classes. See docs/console.md.

export { runPython } from "./api/python.js";
export { ready } from "./runtime/bridge.js";
export { loadGitHubFSConfig, saveGitHubFSConfig } from "./runtime/settings.js";
