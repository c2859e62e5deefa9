"""Turns a package's `test` script into a line that only tests, and gives its runner the arguments."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_WORD = re.compile(rf"(?:{_QUOTED}|\S)+")
_STEP = re.compile(rf"((?:{_QUOTED}|(?!&&).)*)(?:&&|\Z)", re.DOTALL)
_BEFORE_PIPE = re.compile(rf"(?:{_QUOTED}|\|\||[^|])*")
_CALLS_SCRIPT = re.compile(
    r"(?:npm|pnpm|yarn|node)(?: (?:-s|--silent|run|run-script|--run))* ([^-\s]\S*)(?: --(?= ))?(.*)"
)
_CALLS_SCRIPTS = re.compile(r"(?:run-s|run-p|npm-run-all2?) (.*)")
_RUNNER = re.compile(
    r"(?:^|[\s/])(?:vitest|jest|_?mocha|tape|tap|ava|uvu|jasmine|borp)(?:\.[cm]?js)?(?!\S)|(?<!\S)--test(?!\S)"
)
_INTERPRETER = re.compile(r"^(?:node|tsx)$")
_CHECKER = re.compile(
    r"(?:npx |pnpm (?:exec )?|yarn )?"
    r"(?:(?:eslint|oxlint|tslint|jshint|xo|standard|semistandard|ts-standard|biome|prettier|dprint|remark"
    r"|tsd|tstyche|attw|publint|knip|size-limit|npm\S* audit)(?!\S)|(?:vue-)?tsc .*--noEmit)"
)
_CHECKING_SCRIPT = re.compile(r"lint|prettier|type-?check|(?:test|check):(?:types?|format)\b")
_WATCH = re.compile(r"(?<=vitest) (?:dev|watch)(?!\S)| --watch(?:All)?(?!\S)")
_SWITCHES = {"--test", "--recursive", "--exit", "--bail", "-b", "--check-leaks", "--parallel", "--"}


class ScriptPlan(NamedTuple):
    """How to run a test script."""

    line: str
    left_out: list[str]
    """The steps that only lint, and those that the arguments make pointless."""
    is_whole_script: bool
    """Whether `npm test -- ARGS` does the same."""


class _Step(NamedTuple):
    text: str
    only_checks: bool


def plan_script(
    scripts: Mapping[str, str], args: Sequence[str], is_path: Callable[[str], bool]
) -> ScriptPlan:
    steps = list(_steps(scripts, "test"))
    work = [step for step in steps if not step.only_checks] or steps
    if not work:
        return ScriptPlan("", [], True)
    runners = [step for step in work if _RUNNER.search(step.text)]
    runner = runners[0] if runners else work[-1]
    if args:
        work = work[: work.index(runner) + 1]
    lines = [_with_arguments(step.text, args, is_path) if step is runner else step.text for step in work]
    line, left_out = " && ".join(lines), [step.text for step in steps if step not in work]
    as_npm_would = " && ".join(step.text for step in steps) + f" {shlex.join(args)}" * bool(args)
    is_direct = not args or scripts["test"].strip().endswith(runner.text)
    return ScriptPlan(line, left_out, is_direct and line == as_npm_would)


def _steps(scripts: Mapping[str, str], name: str, outer: Sequence[str] = ()) -> Iterator[_Step]:
    """The commands that `npm run NAME` comes to, with its hooks and the scripts that it calls."""
    for script in (f"pre{name}", name, f"post{name}"):
        within = (*outer, script)
        for text in filter(None, map(str.strip, _STEP.findall(scripts.get(script, "")))):
            called, more = _called_scripts(scripts, text)
            if called and not {*called} & {*within}:
                inner = [step for each in called for step in _steps(scripts, each, within)]
                yield from (
                    step._replace(text=step.text + more) if step is inner[-1] else step for step in inner
                )
            else:
                is_check = any(map(_CHECKING_SCRIPT.search, within)) and not _RUNNER.search(text)
                yield _Step(text, is_check or bool(_CHECKER.match(text)))


def _called_scripts(scripts: Mapping[str, str], text: str) -> tuple[list[str], str]:
    """The scripts that a step does nothing but call, and the arguments that it gives."""
    if (one := _CALLS_SCRIPT.fullmatch(text)) and one[1] in scripts:
        return [one[1]], one[2]
    globs = (
        [word.strip("'\"") for word in several[1].split()]
        if (several := _CALLS_SCRIPTS.fullmatch(text))
        else []
    )
    return [name for glob in globs for name in scripts if fnmatchcase(name, glob)], ""


def _with_arguments(step: str, args: Sequence[str], is_path: Callable[[str], bool]) -> str:
    """The runner's step, run once and with its own report. Paths among `args` take the place of its own."""
    words = _WORD.findall(_WATCH.sub("", "".join(_BEFORE_PIPE.findall(step)[:1])))
    found = _RUNNER.search(step)
    program = next(
        (at for at, word in enumerate(words) if (_RUNNER if found else _INTERPRETER).search(word)), None
    )
    files = [
        at
        for at, word in enumerate(words)
        if program is not None
        and at > program
        and not word.startswith("-")
        and is_path(word.strip("'\""))
        and (not words[at - 1].startswith("-") or "=" in words[at - 1] or words[at - 1] in _SWITCHES)
    ]
    quoted = [shlex.quote(word) for word in args]
    if any(is_path(word) for word in args if not word.startswith("-")):
        words = [word for at, word in enumerate(words) if at not in files]
    elif files and "--test" in words:  # Node.js takes no options after a file.
        words[files[0] : files[0]], quoted = quoted, []
    return " ".join([*words, *quoted])
