"""Which changes a run may commit: the rules of its target, and what a fix for failing checks must not do."""

import ast
import re
from collections import Counter
from collections.abc import Collection

from tabloop.forges.base import FILE
from tabloop.fs import Worktree
from tabloop.fs.content import Blob
from tabloop.hosts.untrusted import parse_python
from tabloop.tools.base import Rule

_DOCUMENT = re.compile(
    r"""
      .*\.(md|mdx|markdown|rst|adoc|asciidoc)
    | (.*/)?(readme|changelog|changes|news|history|contributing|authors)(\.txt)?
    | (.*/)?(docs?|documentation)/(.*/)?
      (?!requirements|constraints|cmakelists)[^/]*\.(txt|png|jpe?g|gif|webp|svg)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_WORKFLOW = re.compile(
    r"""
      \.(github|gitea|forgejo)(/(workflows|actions)(/.*)?)?
    | \.(circleci|woodpecker|buildkite)(/.*)?
    | \.(gitlab-ci|drone|woodpecker|travis)\.ya?ml | jenkinsfile | azure-pipelines\.ya?ml
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_TEST = re.compile(
    r"""
      (.*/)?(tests?|specs?|e2e|testdata|fixtures|__tests__|__snapshots__)/.*
    | (.*/)?(test_[^/]*|tests?\.\w+) | .*[._-](test|spec)s?\.\w+ | .*(?-i:Tests?)\.\w+ | .*\.snap
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# Files that say which tests and linters run, and how strictly.
_CHECK_SETTINGS = re.compile(
    r"""(.*/)?(
      conftest\.py | noxfile\.py | pyproject\.toml | setup\.cfg | \.?(pytest|tox|mypy)\.(ini|toml)
    | \.?ruff\.toml | \.flake8 | \.?pylintrc | \.coveragerc | \.?codecov\.ya?ml | \.pre-commit-config\.yaml
    | package\.json | tsconfig[^/]*\.json | biome\.jsonc? | \.(eslint|prettier|mocha|nyc)[^/]*
    | (jest|vite|vitest|eslint|playwright|cypress|karma)\.conf[^/]*
    | makefile | justfile | rakefile | cargo\.toml | \.?clippy\.toml | \.golangci\.\w+ | \.rubocop[^/]*
    | pom\.xml | build\.gradle(\.kts)? | cmakelists\.txt | phpunit\.xml[^/]*
    | \.?ci/.* | scripts?/(test|lint|check|ci)[^/]*
    )""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_SILENCER = re.compile(
    rb"\bnoqa\b|type: ?ignore|pragma: no cover|pylint: ?disable|eslint-disable|biome-ignore|nolint"
    rb"|@ts-(?:ignore|nocheck|expect-error)|#!?\[(?:ignore|allow)|@(?:Disabled|Ignore|SuppressWarnings)\b"
)
_SKIP = re.compile(
    rb"(?i)skip|xfail|expectedFailure|\bx(?:it|test|describe)\b|\.(?:only|todo|failing)\b|\b(?:return|except|catch)\b"
    rb"|go:build|/\*"
)
_TEST_IN_SOURCE = re.compile(rb"^\s*(?:#\[(?:\w+::)?test\b|assert\w*!|>>> ).*", re.MULTILINE)


async def refused(worktree: Worktree, policy: Collection[Rule]) -> dict[str, str]:
    """The staged changes that break a rule, by path, with the reason."""
    reasons = {}
    if "only_documentation" in policy:
        for path, sides in (await worktree.sides()).items():
            if not only_documents(path, *sides):
                reasons[path] = "the `documentation` label allows only documentation, comments and docstrings"
    if "no_workflow_files" in policy:
        for path in filter(is_workflow_file, worktree.paths):
            reasons[path] = "unattended work changes workflow files only with `--allow workflow_files`"
    return reasons


def weakening(path: str, before: Blob | None, after: Blob | None) -> str | None:
    """How this change could make checks pass without mending what they found, if it could."""
    old, new = (side.data if side else b"" for side in (before, after))
    if is_workflow_file(path) or _CHECK_SETTINGS.fullmatch(path):
        return f"changes how checks run, in {path}"
    if len(_SILENCER.findall(new)) > len(_SILENCER.findall(old)):
        return f"silences a check in {path}"
    if before and _TEST.fullmatch(path):
        if _lines(old) - _lines(new):
            return f"changes or removes a test in {path}"
        if len(_SKIP.findall(new)) > len(_SKIP.findall(old)):
            return f"may skip a test in {path}"
    if Counter(_TEST_IN_SOURCE.findall(old)) - Counter(_TEST_IN_SOURCE.findall(new)):
        return f"changes or removes a test in {path}"
    return None


def _lines(data: bytes) -> Counter[bytes]:
    """The lines that are not blank, without regard to spacing after their indentation."""
    return Counter(re.sub(rb"(?<=\S)\s+", b"", line) for line in data.splitlines() if line.strip())


def is_workflow_file(path: str) -> bool:
    return bool(_WORKFLOW.fullmatch(path))


def only_documents(path: str, before: Blob | None, after: Blob | None) -> bool:
    """Whether a change touches only documentation files, or Python comments and docstrings."""
    if after and after.mode != (before.mode if before else FILE):
        return False
    if _DOCUMENT.fullmatch(path):
        return True
    if not (path.endswith((".py", ".pyi")) and before and after):
        return False
    try:
        return _code(before.data) == _code(after.data)
    except (SyntaxError, ValueError, RecursionError):
        return False


def _code(source: bytes) -> tuple[bytes, str]:
    """What affects how `source` runs: its `#!` line, and its syntax tree without docstrings."""
    tree = _WithoutDocstrings().visit(parse_python(source))
    return source.splitlines()[0] if source.startswith(b"#!") else b"", ast.dump(tree)


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) and isinstance(node.value.value, str) else node

    def visit_Pass(self, node: ast.Pass) -> None:
        """Remove `pass` too, since a docstring may replace it."""
