"""Keeps files that may hold secrets from the model, until the user allows them."""

from collections.abc import Sequence

from tabloop.fs.paths import is_secret
from tabloop.tools.base import ToolContext


def is_withheld(context: ToolContext, path: str) -> bool:
    """Whether the file may hold secrets, and the model has neither written it nor been allowed to read it."""
    entry = context.worktree.entry(path) if is_secret(path) else None
    return entry is not None and not context.has_read(entry.sha)


async def ask_if_secret(context: ToolContext, paths: Sequence[str]) -> None:
    if secret := [path for path in paths if is_withheld(context, path)]:
        await context.ask("read_secret_file", {"path": ", ".join(secret)}, secret)
