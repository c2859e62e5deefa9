// Hands OpenRouter's code to the tab that began this very sign-in, if there is one.

const query = new URLSearchParams(location.search);
history.replaceState(null, "", location.pathname);
new BroadcastChannel(`tabloop-sign-in-${query.get("state")}`).postMessage(query.get("code"));
close();
