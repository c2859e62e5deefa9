"""Turns a package's `test` script into a line that only tests, and gives its runner the arguments."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

# Just enough of the shell's grammar to find where steps and words end.
_ENCLOSED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\([^()]*\)|\\."""
_WORD = re.compile(rf"(?:{_ENCLOSED}|\S)+")
_STEP = re.compile(rf"((?:{_ENCLOSED}|(?!&&)[^;])*)(?:&&|;|\Z)")
_BEFORE_PIPE = re.compile(rf"(?:{_ENCLOSED}|\|\||[^|])*")
_HAS_LOGIC = re.compile(r"\|\||\n|;\s*(?:then|do)\b|(?<!\S)cd ")
"""Finds conditions, loops and `cd`. A script with any is not split into steps, and gets a subshell."""

_CALLS_ONE = re.compile(
    r"(?P<wrapper>.* )??(?:npm|pnpm|yarn|node)(?: (?:-s|--silent|run|run-script|--run))* "
    r"(?P<name>[^-\s]\S*)(?: --(?= ))?(?P<more>.*)"
)
_CALLS_SEVERAL = re.compile(r"(?:run-s|run-p|npm-run-all2?) (.*)")
_RUNNERS = (
    re.compile(
        r"(?:\S*/)?(?:vitest|jest|_?mocha|tape?|ava|uvu|jasmine|borp)(?:\.[cm]?js)?(?!\S)|--test(?!\S)"
    ),
    re.compile(r"(?:node|tsx|ts-node) .*\btests?\b"),
)
"""How a runner's words start: the known ones, and then a plain file of tests."""
_CHECKER = re.compile(
    r"(?:npx |pnpm (?:exec )?|yarn )?(?:(?:vue-)?tsc .*--noEmit|(?:eslint|oxlint|tslint|jshint|xo|biome"
    r"|prettier|(?:semi|ts-)?standard|dprint|remark|tsd|tstyche|attw|publint|knip|size-limit"
    r"|npm(?:@.*)? audit)(?!\S))"
)
_CHECKING_SCRIPT = re.compile(r"lint|prettier|type-?check|(?:test|check):(?:types?|format)\b")
_WATCH = re.compile(r"(?<=vitest) (?:dev|watch)(?!\S)| --watch(?:All)?(?!\S)")
_TAKES_NO_VALUE = re.compile(
    r"[^-].*|.*=.*|-b|--(?:|no-.*|enable-.*|\d+|test|recursive|exit|bail|check-leaks|parallel|coverage)"
)


class ScriptPlan(NamedTuple):
    """How to run a test script."""

    line: str
    left_out: list[str]
    """The steps that only lint, and with arguments those after the runner."""
    is_whole_script: bool
    """Whether `npm test -- ARGS` does the same."""


class _Step(NamedTuple):
    text: str
    script: str
    only_checks: bool


def plan_script(
    scripts: Mapping[str, str], args: Sequence[str], is_path: Callable[[str], bool]
) -> ScriptPlan:
    steps = list(_steps(scripts, "test"))
    if not (work := [step for step in steps if not step.only_checks] or steps):
        return ScriptPlan("", [], True)
    known = (step for runner in _RUNNERS for step in work if _runner_at(step.text, runner) is not None)
    runner = next(known, None) or max(reversed(work), key=lambda step: not step.script.startswith("post"))
    if args:
        work = work[: work.index(runner) + 1]
    own = _with_arguments(runner.text, args, is_path)
    left_out = [step.text for step in steps if step not in work]
    is_last = runner.script == "test" and scripts["test"].strip().endswith(runner.text)
    is_whole = not left_out and own == f"{runner.text} {shlex.join(args)}".strip() and (is_last or not args)
    lines = [own if step is runner else step.text for step in work]
    line = " && ".join(f"({each})" if _HAS_LOGIC.search(each) else each for each in lines)
    return ScriptPlan(line, left_out, is_whole)


def _steps(scripts: Mapping[str, str], name: str, outer: Sequence[str] = ()) -> Iterator[_Step]:
    """The commands that `npm run NAME` comes to, with its hooks and the scripts that it calls."""
    for script in (f"pre{name}", name, f"post{name}"):
        line, within = scripts.get(script, ""), (*outer, script)
        for text in filter(None, map(str.strip, [line] if _HAS_LOGIC.search(line) else _STEP.findall(line))):
            if (called := _called_steps(scripts, text, within)) is not None:
                yield from called
            else:
                is_check = any(map(_CHECKING_SCRIPT.search, within)) and _runner_at(text, _RUNNERS[0]) is None
                yield _Step(
                    text, script, is_check or bool(_CHECKER.match(text) and not _HAS_LOGIC.search(text))
                )


def _called_steps(scripts: Mapping[str, str], text: str, within: Sequence[str]) -> list[_Step] | None:
    """The steps of the scripts that this one calls, as `nyc npm run unit -- -x` and `run-s test:*` do."""
    callable_ = [name for name in scripts if name not in within and not _HAS_LOGIC.search(text)]
    if several := _CALLS_SEVERAL.fullmatch(text):
        globs = [word.strip("'\"") for word in several[1].split()]
        names = [name for glob in globs for name in callable_ if fnmatchcase(name, glob)]
        return [step for name in names for step in _steps(scripts, name, within)] or None
    if not (one := _CALLS_ONE.fullmatch(text)) or one["name"] not in callable_:
        return None
    steps = list(_steps(scripts, one["name"], within))
    if one["wrapper"] and len(steps) > 1:
        return None
    for at in [at for at, step in enumerate(steps) if step.script != f"post{one['name']}"][-1:]:
        steps[at] = steps[at]._replace(text=(one["wrapper"] or "") + steps[at].text + one["more"])
    return steps


def _runner_at(step: str, runner: re.Pattern[str]) -> int | None:
    """Which word of the step names this runner, after any wrappers and variables."""
    words = _WORD.findall(step)
    if words[0] in ("rm", "rimraf", "echo"):
        return None
    return next((at for at in range(len(words)) if runner.match(" ".join(words[at:]))), None)


def _with_arguments(step: str, args: Sequence[str], is_path: Callable[[str], bool]) -> str:
    """The runner's step, run once and with its own report. Paths among `args` take the place of its own."""
    quoted = [shlex.quote(word) for word in args]
    start = next((at for runner in _RUNNERS if (at := _runner_at(step, runner)) is not None), None)
    if start is None or _HAS_LOGIC.search(step):
        return " ".join([step, *["--"] * bool(args and re.search(r"\bnpm run \S+$", step)), *quoted])
    words = _WORD.findall(_WATCH.sub("", _BEFORE_PIPE.findall(step)[0]))
    files = [
        at
        for at, word in enumerate(words)
        if at > start
        and word[0] != "-"
        and is_path(word.strip("'\""))
        and _TAKES_NO_VALUE.fullmatch(words[at - 1])
    ]
    if any(is_path(word) for word in args if not word.startswith("-")):
        words = [word for at, word in enumerate(words) if at not in files]
    elif files and "--test" in words:  # Node.js takes no options after a file.
        words[files[0] : files[0]], quoted = quoted, []
    return " ".join([*words, *quoted])
