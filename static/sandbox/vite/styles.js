// The CSS that an app imports: one text for each file, with its addresses from the app's root.

/**
 * @typedef {object} CssFiles
 * @property {(path: string) => string} read
 * @property {(name: string, parent: string) => string | undefined} find
 * @property {(path: string) => string} urlOf
 * @property {(text: string) => void} warn
 */

const COMMENT = /\/\*[\s\S]*?\*\//.source;
const STRING = /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/.source;
const ADDRESS = new RegExp(
  `@import\\s*(?:url\\(\\s*)?(${STRING}|[^\\s)]+)\\s*\\)?([^;]*);|url\\(\\s*(${STRING}|[^)\\s]*)\\s*\\)|${COMMENT}|${STRING}`,
  "g",
);
const SELECTOR = new RegExp(`${COMMENT}|((?:${STRING}|url\\([^)]*\\)|/(?!\\*)|[^{};"'/])+)(\\{?)`, "g");
const CLASS = new RegExp(`${STRING}|:global\\(((?:[^()]|\\([^()]*\\))*)\\)|\\.(-?[a-z_][\\w-]*)`, "gi");
const LEFT_ALONE = /^([a-z]+:|\/\/|#|$)/i;
const TAILWIND = /@tailwind\b|@import\s*["']tailwindcss/;

/**
 * A style sheet with those that it imports put in.
 * @param {string} entry
 * @param {CssFiles} files
 */
export function bundleCss(entry, { read, find, urlOf, warn }) {
  /** Those from other hosts, which count only at the top. @type {string[]} */
  const remote = [];
  /** @type {(path: string, importers: string[]) => string} */
  const bundle = (path, importers) => {
    const css = importers.includes(path) ? "" : read(path);
    if (TAILWIND.test(css)) warn("The preview does not run Tailwind, so its classes have no effect here.");
    return css.replace(ADDRESS, (whole, imported, conditions, asset) => {
      const [, name, rest] = (imported ?? asset ?? "").replace(/^["']|["']$/g, "").match(/^(#?[^?#]*)(.*)$/s);
      if (imported && LEFT_ALONE.test(name)) remote.push(whole);
      if (imported && (LEFT_ALONE.test(name) || name.startsWith("tailwindcss"))) return "";
      const file = LEFT_ALONE.test(name) ? undefined : find(name, path);
      if (!imported) return file ? `url("${urlOf(file)}${rest.replace(/^\?[^#]*/, "")}")` : whole;
      if (!file) throw new Error(`${path} imports "${name}", which was not found.`);
      return under(conditions.trim(), bundle(file, [...importers, path]));
    });
  };
  const css = bundle(entry, []);
  return remote.join("") + css;
}

/**
 * Gives the classes of a CSS module names that no other file has.
 * @param {string} source
 * @param {string} path
 */
export function scopeClasses(source, path) {
  const suffix = [...path].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) >>> 0, 0).toString(36);
  /** @type {Record<string, string>} */
  const classes = {};
  /** @type {(whole: string, global?: string, name?: string) => string} */
  const rename = (whole, global, name) => {
    if (!name) return global ?? whole;
    classes[name] = `_${name}_${suffix}`;
    return `.${classes[name]}`;
  };
  const css = source.replace(SELECTOR, (whole, selector, brace) =>
    brace && !/^\s*@/.test(selector) ? `${selector.replace(CLASS, rename)}{` : whole,
  );
  return { css, classes };
}

/**
 * @param {string} conditions What follows the address in an `@import`: a layer, a media query, or both.
 * @param {string} css
 */
function under(conditions, css) {
  const [, layer, name = "", media] = /** @type {string[]} */ (
    conditions.match(/^(layer(?:\(([^)]*)\))?)?\s*(.*)$/s)
  );
  const inner = media ? `@media ${media} {${css}}` : css;
  return layer ? `@layer ${name} {${inner}}` : inner;
}
