"""Whether a file that was just written parses. The parsers load on use, and none runs what it reads."""

import json
import re
import warnings
from collections.abc import Awaitable, Callable
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from tabloop.errors import TabloopError
from tabloop.fs import Worktree
from tabloop.hosts import IN_BROWSER, load_wheels
from tabloop.hosts.untrusted import TooDeep, is_too_deep, parse_python
from tabloop.text import decode

MAX_PARSED_BYTES = 2_000_000
MAX_SLOWLY_PARSED_BYTES = 200_000

_ALLOWS_COMMENTS = re.compile(
    r"""(?:^|/)(?:
      [^/]*\.jsonc | [^/]*[jt]sconfig[^/]*\.json | \.(?:vscode|zed|devcontainer)/.* | \.[^/]*rc\.json
    | \.?(?:api-extractor|biome|cspell|deno|devcontainer|nx|rush|tslint|turbo|typedoc|wrangler)\.json
    | (?:appsettings[^/]*|language-configuration|launchSettings)\.json
    )\Z""",
    re.VERBOSE,
)
_JSON_STRING = r'("(?:[^"\\\n]|\\.)*+")'
_TEMPLATE_TAG = re.compile(r"(?<!\$)\{\{|\{%|<%")
_TEMPLATE_STATEMENT = re.compile(r"^[ \t]*(?:\{%|<%|\{\{-|\{\{ *(?:if|range|with|define|include)\b)", re.M)


class _Problem(NamedTuple):
    message: str
    line: int = 0
    """Counted from 1, or 0 if the parser names none."""

    def __str__(self) -> str:
        return f"{self.message} at line {self.line}" if self.line else self.message


class _Language(NamedTuple):
    check: Callable[[str, bytes], Awaitable[_Problem | None]]
    max_bytes: int = MAX_SLOWLY_PARSED_BYTES
    has_dialects: bool = True
    """Whether projects keep files under its names that only their own tools can read."""


async def syntax_warning(worktree: Worktree, path: str, before: bytes | None, after: bytes) -> str:
    """What to tell the model if `after` does not parse. Where that cannot be found out, nothing."""
    language = _LANGUAGES.get(PurePosixPath(path).suffix)
    if not language or len(after) > language.max_bytes:
        return ""
    try:
        if not (problem := await language.check(path, after)):
            return ""
        if language.has_dialects and await _is_dialect(worktree, path, after, problem, language):
            return ""
        was_broken = before and len(before) <= language.max_bytes and await language.check(path, before)
    except (TabloopError, ImportError, OSError):
        return ""  # The parser could not be loaded.
    except (RecursionError, MemoryError, TooDeep):
        return ""  # Too deep to check, which does not make it wrong.
    already = " It did not parse before either." if was_broken else ""
    return f"Warning: {path} does not parse: {problem}.{already}"


async def _is_dialect(
    worktree: Worktree, path: str, data: bytes, problem: _Problem, language: _Language
) -> bool:
    """Whether the committed file stops the parser too, with the same words at a line of the same text."""
    base = worktree.base(path)
    if not base.entry or base.entry.size > language.max_bytes:
        return False
    committed = (await worktree.branch.read_all({path: base}))[path]
    if not isinstance(committed, bytes) or not (old := await language.check(path, committed)):
        return False
    return old.message == problem.message and _line(committed, old.line) == _line(data, problem.line)


async def _check_python(path: str, data: bytes) -> _Problem | None:
    try:
        parse_python(data)
    except SyntaxError as error:
        return _Problem(error.msg, error.lineno or 0)
    except ValueError as error:
        return _Problem(str(error))
    return None


async def _check_json(path: str, data: bytes) -> _Problem | None:
    text = _without_comments(decode(data)) if _ALLOWS_COMMENTS.search(path) else decode(data)
    if is_too_deep(text):
        raise TooDeep
    try:
        json.loads(text, parse_int=float)  # Python refuses integers of very many digits.
    except json.JSONDecodeError as error:
        return _Problem(error.msg.removesuffix(" at"), error.lineno)
    return None


def _without_comments(text: str) -> str:
    """JSONC as JSON, with every line where it was. Trailing commas go too."""
    comment = rf"{_JSON_STRING}|//.*|/\*(?s:.*?)(?:\*/|\Z)"
    text = re.sub(comment, lambda found: found[1] or "\n" * found[0].count("\n"), text)
    return re.sub(rf"{_JSON_STRING}|,(?=\s*+[\]}}])", r"\1", text) if text.strip() else "{}"


async def _check_toml(path: str, data: bytes) -> _Problem | None:
    await load_wheels("tomli")
    import tomli  # The standard library's copy lacks TOML 1.1.

    try:
        tomli.loads(decode(data))
    except tomli.TOMLDecodeError as error:
        return _unless_template(data, _Problem(error.msg, error.lineno))
    return None


async def _check_yaml(path: str, data: bytes) -> _Problem | None:
    await load_wheels("ruamel-yaml")
    from ruamel.yaml import YAML
    from ruamel.yaml.error import MarkedYAMLError, YAMLError

    # YAML allows a tab wherever it is no indentation, and this parser does not.
    text = re.sub(
        r"(?<=\S)[ \t]+|^[ \t]++(?=#|\r?$)", lambda gap: " " * len(gap[0]), decode(data), flags=re.M
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            for _ in YAML(typ="safe", pure=True).parse(text):  # Nothing is built, so any tag will do.
                pass
    except MarkedYAMLError as error:
        line, start = ((mark.line + 1 if mark else 0) for mark in (error.problem_mark, error.context_mark))
        context = f"{error.context} from line {start}, " if 0 < start < line else ""
        return _unless_template(data, _Problem(f"{context}{error.problem}", line), start)
    except (YAMLError, AssertionError, ValueError) as error:
        return _Problem(str(error).partition("\n")[0])
    return None


def _unless_template(data: bytes, problem: _Problem, start: int = 0) -> _Problem | None:
    """The problem, unless a template's tags are the likely cause, as in Helm's and Jinja's files."""
    near = _line(data, problem.line) + _line(data, start)
    return None if _TEMPLATE_TAG.search(near) or _TEMPLATE_STATEMENT.search(decode(data)) else problem


async def _check_script(path: str, data: bytes) -> _Problem | None:
    """JavaScript or TypeScript is wrong if every way to read it fails. The one that got furthest says why."""
    if IN_BROWSER:
        from tabloop.hosts.browser.babel import babel_error
    else:
        from tabloop.hosts.cpython.babel import babel_error

    text, problems = decode(data).replace("\0", " "), []
    if text.startswith("<?xml"):  # Qt's translations end in .ts too.
        return None
    for options in _babel_options(path, text):
        message = await babel_error(text, options)
        if not (found := re.fullmatch(r"(.*?)\.? \((\d+):\d+\)", message, re.DOTALL)):
            return None
        if "already been declared" in message and re.search(r"\bdeclare ", text):
            return None  # Babel does not know all the ways in which TypeScript merges declarations.
        problems.append(_Problem(found[1][:300], int(found[2])))
    return max(problems, key=lambda problem: problem.line)


def _babel_options(path: str, text: str) -> list[dict[str, Any]]:
    """The ways to read a file: with today's decorators and with the older ones."""
    plugins: list[Any] = ["decoratorAutoAccessors", "deferredImportEvaluation", "sourcePhaseImports"]
    if path.endswith((".ts", ".mts", ".cts", ".tsx")):
        plugins.append(["typescript", {"dts": ".d." in PurePosixPath(path).name}])
    elif re.search(r"@(?:no)?flow\b", text):
        plugins.append(["flow", {"all": True}])
    if not path.endswith("ts"):  # There `<T>x` is a cast.
        plugins.append("jsx")
    lenient = {
        "sourceType": "unambiguous",
        "allowReturnOutsideFunction": True,
        "allowNewTargetOutsideFunction": True,
        "allowUndeclaredExports": True,
        "attachComment": False,
    }
    styles = ["decorators", "decorators-legacy"] if "@" in text else ["decorators"]
    return [lenient | {"plugins": [*plugins, style]} for style in styles]


def _line(data: bytes, number: int) -> str:
    return "".join(decode(data).split("\n")[number - 1 : number]) if number else ""


_LANGUAGES = {
    suffix: language
    for suffixes, language in {
        ".py .pyi": _Language(_check_python, MAX_PARSED_BYTES, has_dialects=False),
        ".json .jsonc .ipynb": _Language(_check_json, MAX_PARSED_BYTES),
        ".js .jsx .mjs .cjs .ts .tsx .mts .cts": _Language(_check_script),
        ".yaml .yml": _Language(_check_yaml),
        ".toml": _Language(_check_toml),
    }.items()
    for suffix in suffixes.split()
}
