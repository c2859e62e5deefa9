"""The table of git's commands, and what to do in place of the others."""

from collections.abc import Awaitable, Callable, Sequence

from tabloop.errors import StorageError, TabloopError
from tabloop.tools.workbench.git import changes, edits, grep, lookups
from tabloop.tools.workbench.git.call import FATAL, GitCall, GitFailure, GitResult

_COMMANDS: dict[str, Callable[[GitCall, Sequence[str]], Awaitable[None]]] = {
    "status": changes.status,
    "diff": changes.diff,
    "restore": edits.restore,
    "checkout": edits.checkout,
    "reset": edits.reset,
    "clean": edits.clean,
    "mv": edits.move,
    "rm": edits.remove,
    "grep": grep.grep,
    "ls-files": lookups.list_files,
    "check-ignore": lookups.check_ignore,
    "show": lookups.show,
    "rev-parse": lookups.rev_parse,
    "branch": lookups.branch,
}
_INSTEAD = {
    "commit push tag": (
        "Nothing is committed or pushed in the sandbox. Leave your changes in the files: they are "
        "staged already, and tabloop commits them as your instructions say."
    ),
    "stash worktree": (
        "Changes cannot be set aside in the sandbox. run_tests tells which failures the untouched branch "
        "has too. git show HEAD:path gives a file as it is committed, and git restore puts it back."
    ),
    "log blame shortlog reflog describe rev-list bisect revert cherry-pick": lookups.NO_HISTORY,
    "switch merge rebase": edits.ONE_BRANCH,
    "clone fetch pull remote submodule": "No other repository can be reached by git in the sandbox.",
    "apply am": "Patches cannot be applied by git in the sandbox. Use fs_edit.",
}


async def run_git(call: GitCall, args: Sequence[str]) -> GitResult:
    """Run `git ARGS`. A failure is in the result, which then asks for no change."""
    try:
        await _run(call, list(args))
    except StorageError:
        raise
    except GitFailure as failure:
        return GitResult(stderr=f"{failure}\n", status=failure.exit_status)
    except (TabloopError, TimeoutError) as error:
        return GitResult(stderr=f"fatal: {str(error) or 'It took too long.'}\n", status=FATAL)
    return call.result


async def _run(call: GitCall, args: list[str]) -> None:
    while args[1:] and args[0] in ("-C", "-c", "--no-pager", "-P", "--no-optional-locks"):
        option = args.pop(0)
        value = args.pop(0) if option in ("-C", "-c") else ""
        if option == "-C":
            call.folder = call.locate(value)
    name, *rest = args or ["help"]
    if name in _COMMANDS:
        await _COMMANDS[name](call, rest)
    elif name == "add":
        call.warn(edits.NO_INDEX)
    elif name in ("--version", "version"):
        call.print("git version 2.39.0 (tabloop)")
    else:
        instead = next((text for names, text in _INSTEAD.items() if name in names.split()), None)
        offered = f"git {name} is not available in the sandbox. These are: {', '.join(_COMMANDS)}."
        raise GitFailure(f"fatal: {instead or offered}")
