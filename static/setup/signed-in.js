// Hands the answer to the tab that began this very sign-in, if there is one.

const query = location.search;
history.replaceState(null, "", location.pathname);
new BroadcastChannel(`tabloop-sign-in-${new URLSearchParams(query).get("state")}`).postMessage(query);
close();
