"""Runs the tests. If some fail, runs them on the untouched branch too, to tell which failures are new."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from tabloop.errors import StorageError, TabloopError
from tabloop.fs import Worktree
from tabloop.hosts import IN_BROWSER
from tabloop.hosts.sandbox import Outcome
from tabloop.tools.base import Output, ToolContext
from tabloop.tools.workbench.testing.failures import read_report
from tabloop.tools.workbench.testing.runners import SuiteCommand, choose_command, path_in
from tabloop.tools.workbench.testing.verdict import SuiteResult, status_verdict, verdict
from tabloop.tools.workbench.workbench import Workbench

_COMMAND_NOT_FOUND, _PYTEST_MISUSED = 127, 4
_NO_TESTS = re.compile(r"^No test(?:s| files) found|^(?:=+ )?(?:no tests ran|\d+ deselected) in ", re.M)
_CUT_SHORT = re.compile(r"^!+ .*(?:stopping after|Interrupted)|^Bail out!|characters left out\. Print", re.M)
_BAILS = re.compile(r"(?<![\w-])(?:--bail|-b|-failfast)\b")
_NAMES_NO_TEST = {"--deselect", "--ignore", "-c", "--config"}
# A cache of its own keeps `--lf` about the run's own failures.
_PYTEST_ON_THE_BRANCH = ("--continue-on-collection-errors", "-o", "cache_dir=.pytest_cache/untouched")

_remembered = WeakKeyDictionary[Workbench, dict[tuple[str, int], SuiteResult]]()
"""The untouched branch's results, by the command and the fingerprint of the files."""


async def run_tests(context: ToolContext, args: str | list[str], seconds: float) -> Output:
    try:
        words = shlex.split(args) if isinstance(args, str) else args
    except ValueError as error:
        raise TabloopError(f"Cannot split args into words: {error}.") from None
    worktree, workbench = context.worktree, Workbench.of(context)
    command = await worktree.up_to_date(lambda: choose_command(worktree, words))
    files, is_untouched = _fingerprint(worktree), not (worktree.staged or context.run.commits)
    outcome = await workbench.run(context, command.argv, seconds)
    text, result = str(outcome.output), _result(command, outcome)
    if outcome.status is None:
        return await workbench.report(context, text, None, seconds)
    # What the tests wrote is staged first, since the copy may be about to hold other files.
    staged = await workbench.keep(context, outcome.status)

    if is_untouched and not result.doubt:
        _remembered.setdefault(workbench, {})[str(command), files] = result
    if result.failures:
        before = await _on_the_branch(context, command, words, files, seconds)
        text = verdict(text, read_report(outcome.output.text()).rest, result, before)
    elif outcome.status == _COMMAND_NOT_FOUND and not IN_BROWSER:
        text += "\nA command is missing. If it is among the project's dependencies, install those with shell."
    elif not (result.has_passed or command.is_pytest):
        text += status_verdict(await _on_the_branch(context, command, words, files, seconds))
    parts = ("" if command.is_pytest else f"$ {command}", command.note, text.strip(), staged.content)
    return replace(staged, content="\n".join(filter(None, parts)))


async def _on_the_branch(
    context: ToolContext, command: SuiteCommand, words: Sequence[str], files: int, seconds: float
) -> SuiteResult | None:
    """How the tests do on the untouched branch. None if that has the `files` that they have just run on."""
    remembered = _remembered.setdefault(Workbench.of(context), {})
    try:
        untouched = Worktree(context.worktree.branch)
        await untouched.rewind(context.run.commits[::-1])
        if (fingerprint := _fingerprint(untouched)) == files:
            return None
        key = (str(command), fingerprint)
        result = remembered.get(key) or await _run_untouched(context, untouched, command, words, seconds)
    except StorageError:
        raise
    except TabloopError as error:
        return SuiteResult(doubt=f"could not be run: {error}")
    if result.failures or result.has_passed:  # Anything else may be cured by an install or a longer timeout.
        remembered[key] = result
    return result


async def _run_untouched(
    context: ToolContext, untouched: Worktree, command: SuiteCommand, words: Sequence[str], seconds: float
) -> SuiteResult:
    """A runner stops at once if it is given a test that is not there, so the run's own are not named."""
    worktree = context.worktree
    paths = {
        at: path
        for at, word in enumerate(words)
        if (path := path_in(worktree, word)) and _NAMES_NO_TEST.isdisjoint(words[at - 1 : at])
    }
    added = {at for at, path in paths.items() if not (untouched.entry(path) or untouched.is_folder(path))}
    if added and added == paths.keys():
        return SuiteResult(has_passed=True)
    edited = {at for at, path in paths.items() if untouched.entry(path) != worktree.entry(path)}
    kept = [word.split("::")[0] if at in edited else word for at, word in enumerate(words) if at not in added]
    if kept != words:
        command = await choose_command(worktree, kept)
    argv = (
        [*command.argv[:3], *_PYTEST_ON_THE_BRANCH, *command.argv[3:]] if command.is_pytest else command.argv
    )
    context.show("\nRunning the same tests on the untouched branch…\n")
    return _result(command, await Workbench.of(context).try_out(context, argv, seconds, untouched))


def _result(command: SuiteCommand, outcome: Outcome) -> SuiteResult:
    if not outcome.status:
        return (
            SuiteResult(doubt="ran out of time.") if outcome.status is None else SuiteResult(has_passed=True)
        )
    output = outcome.output.text()
    failures = read_report(output).failures
    is_misused = command.is_pytest and outcome.status == _PYTEST_MISUSED
    if not (failures or is_misused) and _NO_TESTS.search(output):
        return SuiteResult(has_passed=True)
    is_whole = failures and not (_CUT_SHORT.search(output) or _BAILS.search(str(command)))
    return SuiteResult(failures, doubt="" if is_whole else "did not all run.")


def _fingerprint(worktree: Worktree) -> int:
    return hash(tuple((path, entry.mode, entry.sha) for path, entry in worktree.files().items()))
