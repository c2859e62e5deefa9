// Lets the waiting release take over, and goes back to the address after the "#".
//
// It has a page of its own, since Chromium puts the change off for minutes if the old release is still being asked for files.

const ROOT = new URL("../../", import.meta.url).href;
const RETRY_MS = 3000;

const back = () => location.replace(ROOT + location.hash.slice(1));

navigator.serviceWorker.getRegistration(ROOT).then((registration) => {
  const next = registration?.waiting;
  if (!next) return back();
  next.addEventListener("statechange", back);
  const { port1: refusal, port2 } = new MessageChannel(); // Another tab may have opened since.
  refusal.onmessage = back;
  next.postMessage("take over", [port2]);
  // Each navigation has the browser try again.
  setTimeout(() => location.reload(), RETRY_MS);
});
