// Which parts of a script print straight to the shell's own output, so that they can be shown as they run.
// just-bash itself gives all output at the end.

/**
 * The pipelines that are in no function, substitution, pipe or redirected block.
 * @param {any} script Its syntax tree.
 */
export function directPipelines(script) {
  /** @type {Set<any>} */
  const found = new Set();
  /** @param {any[]} statements */
  const visit = (statements) => {
    for (const pipeline of statements.flatMap((statement) => statement.pipelines)) {
      found.add(pipeline);
      const [command, ...piped] = pipeline.commands;
      if (piped.length > 0 || !command || command.type === "FunctionDef" || redirectsOutput(command))
        continue;
      for (const part of [command, ...(command.clauses ?? []), ...(command.items ?? [])]) {
        visit([part.condition, part.body, part.elseBody].filter(Array.isArray).flat());
      }
    }
  };
  visit(script.statements);
  // `exec > file` redirects all that follows.
  const isExec = (/** @type {any} */ command) =>
    command.name?.parts?.[0]?.value === "exec" && redirectsOutput(command);
  return [...found].some(({ commands }) => commands.some(isExec)) ? new Set() : found;
}

/** Whether it ends in `2>&1`. @param {any} command */
export function mergesErrors(command) {
  const last = command.redirections.at(-1);
  return last?.operator === ">&" && last.fd === 2 && last.target.parts[0]?.value === "1";
}

/** Whether its output goes anywhere else, `2>&1` aside. @param {any} command */
export function redirectsOutput(command) {
  const redirections = mergesErrors(command) ? command.redirections.slice(0, -1) : command.redirections;
  return redirections.some((/** @type {any} */ each) => each.operator.includes(">"));
}
