"""Which file a model means by a path."""

import os
import re

from tabloop.errors import TabloopError
from tabloop.forges.base import parents
from tabloop.fs import Worktree
from tabloop.fs.paths import normalise

# Where sandboxed code finds the repository, and so what its tracebacks show.
_SANDBOX_ROOT = re.compile(r"(?:.*/tabloop-[^/]+)?/repository(?=/|\Z)")
_ABSOLUTE = re.compile(r"/|~(?:/|\Z)|[A-Za-z]:/")


def locate(worktree: Worktree, path: str) -> str:
    """The repository's path for one that may be absolute, from Windows, padded or in another Unicode form."""

    def exists(path: str) -> bool:
        return worktree.entry(path) is not None or worktree.is_folder(path)

    if exists(literal := worktree.stored_spelling(normalise(path))) and not _in_root(worktree, path):
        return literal
    typed = path.strip().removeprefix("file://").replace("\\", "/")
    top, _, rest = normalise(typed).partition("/")
    if (inside := _in_root(worktree, typed)) is not None:
        typed = inside
    elif exists(top):
        pass
    elif sandbox := _SANDBOX_ROOT.match(typed):
        typed = typed[sandbox.end() :]
    elif _ABSOLUTE.match(typed) and rest:
        raise TabloopError(
            f"{path[:200]} is not in the repository. Give a path from its root, as in docs/a.md."
        )
    return worktree.stored_spelling(normalise(typed))


def refuse_twin(worktree: Worktree, path: str) -> None:
    """Refuse a new path that differs from an old one only in case. Most disks cannot hold both."""
    folded = worktree.branch.snapshot.folded
    for step in [path, *parents(path)]:
        if worktree.entry(step) or worktree.is_folder(step):
            return
        if (twin := folded.get(step.lower())) and (worktree.entry(twin) or worktree.is_folder(twin)):
            raise TabloopError(f"{twin} exists, and differs from {step} only in case. Use that spelling.")


def _in_root(worktree: Worktree, path: str) -> str | None:
    """For an absolute path into the folder that is being worked in, the part after its root."""
    if not ((root := worktree.branch.forge.root) and _ABSOLUTE.match(path)):
        return None
    names = os.path.expanduser(path).replace(os.sep, "/").split("/")  # noqa: PTH111
    # The root may be reached through a link. Links inside it are the worktree's to follow.
    for depth in range(1, len(names) + 1):
        if os.path.realpath("/".join(names[:depth]) + "/") == root:
            return "/".join(names[depth:])
    return None
