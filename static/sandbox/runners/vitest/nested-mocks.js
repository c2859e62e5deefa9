// Vitest hoists `vi.mock` from anywhere in a file. The module loader hoists only from the top level.

const PIECES =
  /\/\/.*|\/\*[\s\S]*?\*\/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\[\s\S]|[^`\\])*`|(?<=^[ \t]+)(?:vi|vitest)\.(?:un)?mock\(|[()]/gm;

/**
 * Moves each such call that is indented to the end of the file. The other lines stay where they are.
 * @param {string} source
 */
export function liftNestedMocks(source) {
  if (!/^[ \t]+(vi|vitest)\.(un)?mock\(/m.test(source)) return source;
  let [kept, lifted] = ["", ""];
  let [done, start, depth] = [0, 0, 0];
  for (const { 0: piece, index } of source.matchAll(PIECES)) {
    if (depth === 0 && piece.startsWith("vi")) [start, depth] = [index, 1];
    else if (depth > 0 && /^(vi.*)?\($/.test(piece)) depth++;
    else if (depth > 0 && piece === ")" && --depth === 0) {
      const call = source.slice(start, index + 1);
      kept += `${source.slice(done, start)}void 0${call.replace(/[^\n]/g, "")}`;
      lifted += `\n;${call};`;
      done = index + 1;
    }
  }
  return kept + source.slice(done) + lifted;
}
