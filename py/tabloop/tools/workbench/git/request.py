"""Answers the `git` program of a sandbox. What that sends is not trusted."""

from collections.abc import Awaitable, Callable
from typing import Any

from tabloop.errors import TabloopError
from tabloop.fs import Worktree
from tabloop.fs.branch import Branch
from tabloop.text import well_formed
from tabloop.tools.workbench.git.call import FATAL, GitCall, GitResult
from tabloop.tools.workbench.git.commands import run_git

MAX_REQUEST_CHARS = 5_000_000


async def answer_git(
    files_now: Callable[[], Awaitable[Worktree]],
    has_read: Callable[[str], bool],
    home: Branch | None,
    params: dict[str, Any],
) -> dict[str, Any]:
    """`params` has the `args`, and the absolute paths of the `cwd` and of the repository's `root`."""
    try:
        args, folder, root = _checked(params)
        result = await run_git(GitCall(await files_now(), has_read, root, folder, home), args)
    except TabloopError as error:
        result = GitResult(stderr=f"fatal: {error}\n", status=FATAL)
    if result.is_unavailable:  # By these words, run_tests knows a failure that is not the project's.
        result.stderr += "(git is tabloop's own in the sandbox.)\n"
    written = [(path, blob.mode, blob.data) for path, blob in result.written.items()]
    return vars(result) | {"stdout": bytes(result.stdout), "written": written}


def _checked(params: dict[str, Any]) -> tuple[list[str], str, str]:
    """The arguments, the current folder from the root, and the root."""
    match params:
        case {"args": list(args), "cwd": str(cwd), "root": str(root)} if all(type(a) is str for a in args):
            if sum(map(len, [*args, cwd, root])) > MAX_REQUEST_CHARS:
                raise TabloopError("The command is too long.")
            if not (root.startswith("/") and f"{cwd}/".startswith(f"{root}/")):
                raise TabloopError(f"not a git repository. Only {root[:200]} is one in the sandbox.")
            return list(map(well_formed, args)), well_formed(cwd[len(root) + 1 :]), well_formed(root)
    raise TabloopError("That is no git command.")
