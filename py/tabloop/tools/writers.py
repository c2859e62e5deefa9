"""Whose words the forge tools pass on. With nobody watching, a stranger's could steer the agent unseen."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from tabloop.errors import Denied
from tabloop.tools.base import RunHandle

if TYPE_CHECKING:
    from tabloop.forges.collaboration import Collaboration


def is_unattended(run: RunHandle) -> bool:
    return run.target is not None and "only_writers" in run.target["policy"]


async def heeded(run: RunHandle, collaboration: "Collaboration", authors: Iterable[str]) -> set[str]:
    """All of them or, in an unattended run, those with write access."""
    return await collaboration.trusted_among(authors) if is_unattended(run) else set(authors)


async def require_heeded(run: RunHandle, collaboration: "Collaboration", number: int, author: str) -> None:
    """Refuse a stranger's issue or pull request, unless it is the one that the run was asked to work on."""
    is_its_subject = run.target and number in (run.target["issue"], run.target["pull"])
    if not (is_its_subject or await heeded(run, collaboration, [author])):
        raise Denied(f"The author of #{number} has no write access, so an unattended run may not read it.")


def left_out(count: int) -> list[str]:
    """A line that says how many were not passed on, if any."""
    return [f"[Left out: {count} by people without write access.]"] if count else []
