// Builds elements. Strings always become text nodes, so nothing here can turn text into markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * `h('button', {class: 'primary', onclick: save}, 'Save')`. A function becomes a listener. A name that the
 * element has as a property is set as one, and any other as an attribute.
 * Undefined values and falsy children are left out.
 *
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} [properties]
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined) continue;
    if (typeof value === "function")
      element.addEventListener(name.slice("on".length), (event) => value(event));
    // Reflect.set is false for a read-only property, such as an input's `list`.
    else if (!(name in element && Reflect.set(element, name, value)))
      element.setAttribute(name, String(value));
  }
  return fill(element, ...children);
}

/**
 * Replaces the children of `parent`.
 *
 * @template {ParentNode} Parent
 * @param {Parent} parent
 * @param {...(Child | Child[])} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(.../** @type {(Node | string)[]} */ (children.flat().filter(Boolean)));
  return parent;
}

/**
 * A link that opens in a new tab. Anything but a web or mail address stays text.
 *
 * @param {string | null | undefined} url
 * @param {...(Child | Child[])} children
 */
export function link(url, ...children) {
  if (!url || !/^(https?|mailto):/i.test(url)) return h("span", {}, ...children);
  return h("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, ...children);
}

/**
 * Hands a file to the browser to save.
 *
 * @param {string} name
 * @param {BlobPart} content
 */
export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
