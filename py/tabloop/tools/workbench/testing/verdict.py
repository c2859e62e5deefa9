"""What the model is told of failed tests: the new ones first and in full, the others by name."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tabloop.hosts import IN_BROWSER
from tabloop.tools.workbench.testing.failures import FailedTest

FEW_FAILURES = 5
"""This many of one kind are shown in the runner's own report."""
NEW_CHARS, OLD_CHARS, DETAIL_CHARS, REST_CHARS = 12_000, 3_000, 3_000, 1_500
MAX_NAMED = 10

# In the tab, Python's sockets can give only the system's own words.
_SANDBOX_LIMIT = re.compile(
    "in the sandbox" + "|Network is unreachable|Address family not supported" * IN_BROWSER
)
_NEW, _DIFFERENT, _UNKNOWN, _OLD, _SANDBOX = _KINDS = (
    "NEW",
    "failing on the untouched branch too, but with another error",
    "not known to be new or old",
    "failing on the untouched branch too",
    "from a limit of the sandbox",
)


class SuiteResult(NamedTuple):
    """How a run of the tests went."""

    failures: Sequence[FailedTest] = ()
    has_passed: bool = False
    """Also if it found no test to run."""
    doubt: str = ""
    """Why there may be more failures than these, as the end of a sentence that starts with "The tests"."""


def verdict(output: str, rest: str, result: SuiteResult, before: SuiteResult | None) -> str:
    """`rest` is the output without the failures. `before` is None if the run has changed nothing."""
    kinds = _sorted_out(result.failures, before or result)
    counts = ", ".join(f"{len(tests)} {kind}" for kind, tests in kinds.items())
    headline = f"Failures: {counts}."
    if before is None:
        headline += " No file has been changed."
    elif _UNKNOWN in kinds:
        headline += f" On the untouched branch the tests {before.doubt}"
    if result.doubt:
        headline += f" The tests {result.doubt}"
    if len(kinds) == 1 and len(result.failures) <= FEW_FAILURES:
        return f"{headline}\n\n{output}"

    parts, room = [headline], NEW_CHARS if kinds.keys() - {_OLD, _SANDBOX} else OLD_CHARS
    for kind, tests in kinds.items():
        shown = []
        # Old failures get details only if there is nothing else to see: the task may be to fix them.
        if kind not in (_OLD, _SANDBOX) or (kind == _OLD and len(parts) == 1):
            for test in tests:
                if room > 0:
                    shown.append(_clipped(test.details, DETAIL_CHARS))
                    room -= len(shown[-1])
        parts += [f"## {len(tests)} {kind}", *shown, _named(tests[len(shown) :])]
    parts += ["## The rest of the output", _clipped(rest, REST_CHARS)]
    return "\n\n".join(filter(None, parts))


def status_verdict(before: SuiteResult | None) -> str:
    """A line to follow a failure in whose output no test is named."""
    if before is None:
        return "\nNo file has been changed, so the untouched branch has this failure too."
    if before.has_passed:
        return "\nOn the untouched branch this command passes, so the failure is NEW."
    return "\nThis command was not seen to pass on the untouched branch, so the failure may be old."


def _sorted_out(failures: Sequence[FailedTest], before: SuiteResult) -> dict[str, list[FailedTest]]:
    """The failures of each kind that there is. Tests may share a name, so each old one excuses only one."""
    old = Counter(test.key for test in before.failures)
    now = Counter(test.key for test in failures)
    changed = Counter(name for name, _ in (old - now).elements())
    kinds: dict[str, list[FailedTest]] = {kind: [] for kind in _KINDS}
    for test in failures:
        if old[test.key] > 0:
            kind, old[test.key] = _OLD, old[test.key] - 1
        elif changed[test.name] > 0:
            kind, changed[test.name] = _DIFFERENT, changed[test.name] - 1
        else:
            kind = _UNKNOWN if before.doubt else _NEW
        if reason := next((line for line in test.error.split("\n") if _SANDBOX_LIMIT.search(line)), None):
            kind, test = _SANDBOX, test._replace(name=test.name + " (NEW)" * (kind == _NEW), error=reason)
        kinds[kind].append(test)
    return {kind: tests for kind, tests in kinds.items() if tests}


def _named(tests: Sequence[FailedTest]) -> str:
    """A line for each of the first few, and a count of the others by file."""
    rows = [f"{test.name[:200]} - {test.error.partition(chr(10))[0][:120]}" for test in tests[:MAX_NAMED]]
    if others := tests[MAX_NAMED:]:
        files = Counter(test.name.partition("::")[0].partition(" > ")[0][:80] for test in others)
        listed = ", ".join(f"{file} ({count})" for file, count in files.most_common(MAX_NAMED))
        rows.append(f"and {len(others)} more, in {listed}{', …' * (len(files) > MAX_NAMED)}")
    return "\n".join(rows)


def _clipped(text: str, room: int) -> str:
    """Whole lines from the start and, since errors and totals come last, more of them from the end."""
    if len(text) <= room:
        return text
    start, end = text[: room // 3], text[-2 * room // 3 :]
    start, end = start.rpartition("\n")[0] or start, end.partition("\n")[2] or end
    return f"{start}\n[{len(text) - len(start) - len(end):,} characters left out.]\n{end}"
