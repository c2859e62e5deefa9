"""Runs what a model types after `git`, with no shell, and stages what it changes."""

import re
import shlex

from tabloop.errors import TabloopError
from tabloop.fs import Worktree
from tabloop.text import decode
from tabloop.tools.base import Output, ToolContext
from tabloop.tools.workbench.copy import names
from tabloop.tools.workbench.git.call import GitCall, GitResult
from tabloop.tools.workbench.git.commands import run_git

ROOT = "/repository"
_NOTE_CHARS = 200

_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", re.DOTALL)
_OPERATOR = re.compile(r"\s(?:\|\|?|&&|>>?|<)\s|;(?:\s|$)|\$\(|`")
_PAGER = re.compile(
    r"\s\|\s*(?:cat|(?P<end>head|tail)(?:\s+-n?\s*(?P<count>[0-9]{1,9}))?"
    r"""|sed\s+-n\s+["']?(?P<first>[0-9]{1,9}),(?P<last>[0-9]{1,9}|\$)p["']?)$"""
)


async def run_typed(context: ToolContext, typed: str, is_read_only: bool) -> Output:
    args, shown = _parsed(typed)
    worktree = context.worktree
    await worktree.merge_snapshot()
    root = worktree.branch.forge.root or ROOT
    result = await run_git(
        GitCall(worktree, context.has_read, root, "", context.run.home, is_read_only), args
    )
    notes = "\n".join(filter(None, [result.stderr.rstrip(), *await _stage(worktree, result)]))
    text = _page(bytes(result.stdout), shown, context.max_chars - len(notes) - _NOTE_CHARS)
    silence = f"(no output; exit status {result.status})" if result.status else "(no output)"
    # A status of 1 without a message is an answer, such as that nothing matches.
    is_error = result.status > 1 or bool(result.status and result.stderr and not text)
    return Output("\n".join(filter(None, (text, notes))) or silence, is_error=is_error)


def _parsed(typed: str) -> tuple[list[str], slice]:
    """The arguments, and the lines that a final `| head`, `| tail` or `| sed -n` asks for."""
    typed, shown = re.sub(r"\s2>\s*(?:&1|/dev/null)(?=\s|$)", "", typed).strip(), slice(0, None)
    if pager := _PAGER.search(typed):
        typed, count = typed[: pager.start()], int(pager["count"] or 10)
        if pager["end"]:
            shown = slice(0, count) if pager["end"] == "head" or not count else slice(-count, None)
        elif pager["first"]:
            shown = slice(
                max(int(pager["first"]) - 1, 0), None if pager["last"] == "$" else int(pager["last"])
            )
    if _OPERATOR.search(_QUOTED.sub("_", typed)):
        raise TabloopError(
            "This is no shell. Give one git command, perhaps ending in | head, | tail or | sed -n 1,99p."
        )
    try:
        args = shlex.split(typed)
    except ValueError as error:
        raise TabloopError(f"args cannot be read ({error}). Quote them as in a shell.") from None
    return args[args[:1] == ["git"] :], shown


def _page(output: bytes, shown: slice, room: int) -> str:
    if b"\0" in output[:8000] and not output.endswith(b"\0"):
        return f"(binary, {len(output):,} bytes)"
    lines = decode(output).replace("\0", "\n").removesuffix("\n").split("\n")
    text = "\n".join(lines[shown])
    if len(text) <= room:
        return text
    text = text[:room].rpartition("\n")[0] or text[:room]
    following = shown.indices(len(lines))[0] + text.count("\n") + 2
    return f"{text}\n[Cut, of {len(lines):,} lines. Name a path, or add: | sed -n '{following},$p']"


async def _stage(worktree: Worktree, result: GitResult) -> list[str]:
    """Apply a command's changes, and say what they were."""
    moved = {
        target + path.removeprefix(source): path
        for source, target in result.moved
        for path in ([source] if worktree.entry(source) else worktree.files(source))
    }
    if not (moved or result.deleted or result.written):
        return []
    ignored = await worktree.take(result.written, result.deleted, moved)
    told = {
        "Wrote": sorted(result.written.keys() - ignored),
        "Moved": [f"{source} to {target}" for source, target in result.moved],
        "Deleted": result.deleted,
        "Not staged, since .gitignore lists them": ignored,
    }
    return [f"{label}: {names(paths)}" for label, paths in told.items() if paths]
