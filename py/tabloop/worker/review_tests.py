"""Whether a run's tests have run on its files as they are now, and how they did: a fold of its log."""

import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypedDict

from tabloop.loop.events import Event, ToolOutcome

SuiteOutcome = Literal["failed", "passed", "unknown", "unfinished"]
_MOST_TELLING_FIRST = ("failed", "passed", "unknown", "unfinished")

# Only a runner on its own: in any longer script, files may change after it, and the exit status is another's.
_WORDS = r"""(?:[ \t]+(?:[^\s'"`$;&|<>()#]|'[^']*'|"[^"`$]*"|2>&1)+)*"""
_TEST_COMMAND = re.compile(
    rf"""(?:cd{_WORDS}[ \t]*&&\s*)? (?:\w+=[\w./:,-]*[ \t]+)*
    (?:(?:uv|poetry)\ run\ |npx\ |pnpm\ exec\ )?
    (?: (?:python3?\ -m\ )?pytest | python3?\ -m\ unittest | vitest | jest | mocha | node\ --test
      | (?:npm|pnpm|yarn)(?:\ run)?\ test(?::unit)? | (?:go|cargo|make)\ test )
    {_WORDS} (?P<piped>(?:[ \t]*\|[ \t]*(?:head|tail|grep){_WORDS})+)?""",
    re.VERBOSE,
)
_RUNS_NO_TEST = re.compile(
    r"(?<!\S)(?:-h|--help|--version|--co|--collect-only|--fixtures|--markers|--listTests|--no-run|-list"
    r"|(?<=vitest )list)(?!\S)"
)


class LastTests(TypedDict):
    """How the tests did when they last ran."""

    outcome: SuiteOutcome
    """"unknown" if a pipe hid the exit status."""
    command: str
    """As the model gave it to `shell`, or its arguments to `run_tests`."""
    is_current: bool
    """Whether the files are still those that they ran on."""


class _Files(NamedTuple):
    """Stands for the content of all of a run's files."""

    commit: str | None
    staged: int
    """The hashes of the staged changes, combined so that their order does not count."""


def last_tests(log: Iterable[Event]) -> LastTests | None:
    """Of several commands on the same files, one that failed counts until that same command passes."""
    now, tested = _Files(None, 0), None
    staged: dict[str, int] = {}
    started: dict[str, tuple[str, dict[str, Any], _Files]] = {}
    edited: dict[str, dict[str, Any]] = {}
    outcomes: dict[str, SuiteOutcome] = {}
    for event in log:
        change = _take_files(event, staged)
        now = now._replace(staged=now.staged ^ change)
        if event.type == "run_start":
            now = now._replace(commit=event.data["base"])
        elif event.type == "commit":
            now = now._replace(commit=event.data["sha"])
        elif event.type == "approval" and "edited" in event.data:
            edited[event.data["call"]] = event.data["edited"]
        elif event.type == "tool_start" and event.data["name"] in ("run_tests", "shell"):
            started[event.data["id"]] = event.data["name"], event.data["params"], now
        elif event.type == "tool_result" and event.data["id"] in started:
            name, params, before = started.pop(event.data["id"])
            if not (ran := _test_run(name, edited.get(event.data["id"], params), event.data)):
                continue
            # What the tests wrote themselves is no later change. An edit by hand meanwhile is.
            if (files := before._replace(staged=before.staged ^ change)) != tested:
                tested, outcomes = files, {}
            command, outcome = ran
            if outcome != "unfinished" or command not in outcomes:
                outcomes[command] = outcome
    if not outcomes:
        return None
    # At the same outcome, the shortest command is the likeliest to be the whole suite.
    command = min(outcomes, key=lambda each: (_MOST_TELLING_FIRST.index(outcomes[each]), len(each)))
    return {"outcome": outcomes[command], "command": command, "is_current": tested == now}


def _take_files(event: Event, staged: dict[str, int]) -> int:
    """Brings `staged` up to date, and gives what that does to its combined hash."""
    change = 0
    for path, record in (event.files or {}).get("staged", {}).items():
        was, staged[path] = staged.get(path, 0), hash((path, *(record["entry"] or ()))) if record else 0
        change ^= was ^ staged[path]
    return change


def _test_run(tool: str, params: Mapping[str, Any], result: ToolOutcome) -> tuple[str, SuiteOutcome] | None:
    """The command and its outcome, if the call was one to run tests."""
    is_piped = False
    if tool == "run_tests":
        args = params.get("args") or ""
        command = shlex.join(map(str, args)) if isinstance(args, list) else str(args)
    elif match := _TEST_COMMAND.fullmatch(command := str(params.get("command")).strip()):
        is_piped = bool(match["piped"])
    else:
        return None
    if params.get("background") or _RUNS_NO_TEST.search(command):
        return None
    status = result["details"].get("status", None if result["is_error"] else 0)
    if status is None:
        return command, "unfinished"
    return command, "unknown" if is_piped else "failed" if status else "passed"
