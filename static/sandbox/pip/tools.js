// The Python commands that are installed at their first use, each in a folder of its own.

/**
 * With each, the installer's job that gives it what it needs of the project.
 * @type {Record<string, string>}
 */
export const TOOLS = {
  autopep8: "link",
  bandit: "link",
  black: "link",
  codespell: "link",
  coverage: "tests",
  flake8: "link",
  isort: "link",
  mypy: "types",
  pycodestyle: "link",
  pyflakes: "link",
  pylint: "tests",
  yapf: "link",
};
