"""Reads the examples in the docs, and compares what they do with what their page says.

A `python` or `js` block prints its result. These follow it, in this order:

- An `output` block with what it prints. One line that ends in a colon may lead into it.
- Optionally `<!-- model`, the saved model's replies on a line each, and `-->`. Otherwise it says "Hello.".
- Optionally `<!-- git`, its commits and pull requests as `Example.check` lists them, and `-->`. Otherwise
  it must leave the repository as it was.

In the output and under `git`, `…` stands for any text within a line. Each example starts alone, with a saved
model and the saved repository owner/project, which has a README.md, issue 1 and checks that pass.
"""

import json
import re
import textwrap
from dataclasses import dataclass

import pytest

from tests.core.scripts import answer
from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])

FENCE = re.compile(r"^( *)(`{3,})(\w*)\n(.*?)^\1\2$", re.M | re.S)
_CHECKS = re.compile(
    r"\s*(?:[^\n]*:\n\s*)?```output\n(?P<output>.*?)^ *```$"
    r"(?:\s*<!-- model\n(?P<model>.*?)-->)?"
    r"(?:\s*<!-- git\n(?P<git>.*?)-->)?",
    re.M | re.S,
)


@dataclass
class Example:
    language: str
    code: str
    output: str | None = None
    model: str | None = None
    git: str | None = None

    @property
    def needs_a_tab(self):
        return "micropip" in self.code

    def set_up(self, github, model_server):
        """Scripts the model, and returns the repository."""
        self.repo = github.create_repo({"README.md": "# Project\n"})
        self.repo.add_issue("Add a note")
        self.repo.ci = self.repo.add_check
        self.start = self.repo.head()
        if self.model:
            model_server.script(*self.model.strip().splitlines())
        else:
            model_server.respond = lambda request: answer("Hello.")
        return self.repo

    def check(self, printed):
        assert self.output, f"Print the result, and add an `output` block below. It printed:\n{printed}"
        assert _fits(self.output, printed), f"The page says:\n{self.output}\nIt printed:\n{printed}"
        done = "\n".join([*self._commits(), *self._pull_requests()])
        assert _fits(self.git or "", done), f"The page says under `git`:\n{self.git}\nIt did:\n{done}"

    def _commits(self):
        git, seen = self.repo.git, [self.start]
        for branch in sorted(self.repo.branches(), key=lambda name: (name != "main", name)):
            for sha in git("rev-list", "--reverse", branch, "--not", *seen).split():
                yield f"{branch}: {git('log', '-1', '--format=%s', sha).strip()}"
                files = self.repo.files(sha)
                for path in git("diff", "--name-only", "--no-renames", f"{sha}~", sha).splitlines():
                    yield f"  {path} {json.dumps(files[path].decode()) if path in files else 'deleted'}"
            seen.append(self.repo.head(branch))

    def _pull_requests(self):
        for number, pull in self.repo.pulls.items():
            head, base = pull["head"]["ref"], pull["base"]["ref"]
            yield f"pull request {number} from {head} into {base}: {pull['title']}"


def examples_in(text):
    for fence in FENCE.finditer(text):
        found = _CHECKS.match(text, fence.end())
        checks = (
            {key: textwrap.dedent(part) for key, part in found.groupdict().items() if part} if found else {}
        )
        yield Example(fence[3], textwrap.dedent(fence[4]), **checks)


def examples(language):
    """Parameters for a test, named as in `console-2`."""
    return [
        pytest.param(example, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, example in enumerate(
            (each for each in examples_in(page.read_text()) if each.language == language), 1
        )
    ]


def _fits(expected, actual):
    pattern = ".*".join(map(re.escape, expected.strip().split("…")))
    return bool(re.fullmatch(pattern, re.sub(r" +$", "", actual.strip(), flags=re.M)))
