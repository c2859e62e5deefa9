// Keeps the tracker's page up to date in place, so that what is open, selected, focused or scrolled stays so.

const seconds = Number(document.body.dataset.refresh);

async function refresh() {
  // Not `location.href`, which may hold the token: fetch refuses such an address.
  const response = await fetch(location.origin + location.pathname + location.search).catch(() => undefined);
  const text = response?.ok ? await response.text().catch(() => "") : "";
  if (text) update(document.body, new DOMParser().parseFromString(text, "text/html").body);
  else document.getElementById("problem").textContent = "The tracker does not answer. This may be out of date.";
  setTimeout(refresh, seconds * 1000);
}

/** Makes `shown` like `fresh`, and touches only what differs. Children are paired by id, or else in order. */
function update(shown, fresh) {
  if (!(shown instanceof Element)) {
    if (shown.data !== fresh.data) shown.data = fresh.data;
    return;
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const unpaired = [...shown.childNodes];
  const pairs = [...fresh.childNodes].map((child) => {
    const at = unpaired.findIndex((each) => each.nodeName === child.nodeName && each.id === child.id);
    return [at < 0 ? undefined : unpaired.splice(at, 1)[0], child];
  });
  // An issue that has left this page or filter stays for as long as it is being read.
  for (const gone of unpaired) if (!isBeingRead(gone)) gone.remove();
  let next = shown.firstChild;
  for (const [old, child] of pairs) {
    while (old && unpaired.includes(next)) next = next.nextSibling;
    if (old === next) next = next.nextSibling;
    else shown.insertBefore(old ?? child, next);
    if (old) update(old, child);
  }
}

function isBeingRead(node) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(node, true);
  return node.nodeName === "TR" && (isSelected || node.matches(":has([open], :focus-visible)"));
}

setTimeout(refresh, seconds * 1000);
