// What a Content Security Policy does not cover, and what would disturb the user.
//
// Browsers open a connection ahead of time for a hint such as `preconnect`, and Chromium also for a frame or a
// refresh that its policy then refuses. No request goes over it, but the host learns of it.

const HINT = /preconnect|dns-prefetch|prerender/gi;
const TAG = /<(link|iframe|frame|meta)(?=[\s/])(?:"[^"]*"|'[^']*'|[^>])*/gi;

/** The attributes that are never set, by tag. @type {Record<string, string[]>} */
const WITHHELD = { iframe: ["src", "srcdoc"], frame: ["src"], meta: ["http-equiv"] };

/** @param {boolean} isHidden */
export function installGuards(isHidden) {
  // Only this window's code can run, so these were the only copies within its reach. See frame.html.
  for (const name of Object.getOwnPropertyNames(window)) {
    if (/^(webkit|moz)?RTC/.test(name)) Reflect.deleteProperty(window, name);
  }
  // The policy sends every string that becomes markup through here.
  const same = (/** @type {string} */ text) => text;
  const rules = { createHTML: disarmMarkup, createScript: same, createScriptURL: same };
  Reflect.get(window, "trustedTypes")?.createPolicy("default", rules);
  Object.defineProperty(HTMLLinkElement.prototype, "relList", {
    get() {
      return Object.assign(document.createElement("a"), { rel: this.rel }).relList;
    },
  });

  // A page that loads while the user is typing elsewhere must not take the keys.
  const { focus } = HTMLElement.prototype;
  HTMLElement.prototype.focus = function (options) {
    if (document.hasFocus()) focus.call(this, options);
  };
  window.focus = () => {};
  if (isHidden) keepFramesComing();
}

/**
 * The value that an attribute may have, or null for none.
 * @param {Element} element
 * @param {string} name
 * @param {string} value
 */
export function disarmed({ localName }, name, value) {
  if (WITHHELD[localName]?.includes?.(name)) return null;
  return localName === "link" && name === "rel" ? value.replace(HINT, "") : value;
}

/** Of two attributes with one name the first counts, so a harmless one is put first. @param {string} markup */
function disarmMarkup(markup) {
  return markup.replace(TAG, (tag, /** @type {string} */ name) => {
    const withheld = WITHHELD[name.toLowerCase()] ?? (tag.search(HINT) >= 0 ? ["rel"] : []);
    const present = withheld.filter((attribute) => tag.toLowerCase().includes(attribute));
    return (
      [`<${name}`, ...present.map((attribute) => `${attribute}=""`)].join(" ") + tag.slice(name.length + 1)
    );
  });
}

/** A background tab draws no frames, and some pages draw nothing until one comes. */
function keepFramesComing() {
  const { setTimeout, clearTimeout } = window;
  window.requestAnimationFrame = (draw) => setTimeout(() => draw(performance.now()), 16);
  window.cancelAnimationFrame = (id) => clearTimeout(id);
}
