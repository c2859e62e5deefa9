"""The table of git's commands, and what to do in place of the others."""

from collections.abc import Awaitable, Callable, Sequence

from tabloop.errors import StorageError, TabloopError
from tabloop.tools.workbench.git import blame, changes, edits, grep, log, lookups
from tabloop.tools.workbench.git.call import FATAL, GitCall, GitFailure, GitResult, GitUnavailable

_Command = Callable[[GitCall, Sequence[str]], Awaitable[None]]

_READING: dict[str, _Command] = {
    "status": changes.status,
    "diff": changes.diff,
    "log": log.log,
    "show": log.show,
    "blame": blame.blame,
    "grep": grep.grep,
    "rev-list": log.rev_list,
    "ls-files": lookups.list_files,
    "ls-tree": lookups.list_tree,
    "check-ignore": lookups.check_ignore,
    "rev-parse": lookups.rev_parse,
    "merge-base": lookups.merge_base,
    "branch": lookups.branch,
    "tag": lookups.tag,
}
_WRITING: dict[str, _Command] = {
    "restore": edits.restore,
    "checkout": edits.checkout,
    "reset": edits.reset,
    "clean": edits.clean,
    "mv": edits.move,
    "rm": edits.remove,
}
_INSTEAD = {
    "commit push": (
        "This git never commits or pushes. Leave your changes in the files. "
        "Your instructions say what becomes of them."
    ),
    "stash worktree": (
        "Changes cannot be set aside. run_tests tells which failures the untouched branch "
        "has too. git show HEAD:path gives a file as it is committed, and git restore puts it back."
    ),
    "switch merge rebase pull": edits.ONE_BRANCH,
    "revert cherry-pick": "Read the commit with git show, then use fs_edit or git restore --source=COMMIT.",
    "clone remote submodule": "No other repository can be reached. git branch -a lists this one's branches.",
    "apply am": "Patches cannot be applied. Use fs_edit.",
    "cat-file": "Use git show COMMIT or git show COMMIT:path.",
}
_NEEDLESS = {
    "add": edits.NO_INDEX,
    "fetch": "There is no need to fetch. Name a branch as origin/NAME, and a pull request as pull/N/head.",
}


async def run_git(call: GitCall, args: Sequence[str]) -> GitResult:
    """Run `git ARGS`. A failure is in the result, which then asks for no change."""
    try:
        await _run(call, list(args))
    except StorageError:
        raise
    except GitFailure as failure:
        text, is_unavailable = str(failure) and f"{failure}\n", isinstance(failure, GitUnavailable)
        return GitResult(stderr=text, status=failure.exit_status, is_unavailable=is_unavailable)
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
    commands = _READING if call.is_read_only else _READING | _WRITING
    if name in commands:
        await commands[name](call, rest)
    elif name in _NEEDLESS:
        call.warn(_NEEDLESS[name])
    elif name in ("--version", "version"):
        call.print("git version 2.39.0 (tabloop)")
    else:
        instead = next((text for names, text in _INSTEAD.items() if name in names.split()), None)
        offered = f"git {name} is not available. These are: {', '.join(commands)}."
        raise GitUnavailable(f"fatal: {instead or offered}")
