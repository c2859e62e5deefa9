"""A commit's checks as a model reads them, with the end of each failed job's log."""

import re
from collections.abc import Sequence
from contextlib import suppress

from tabloop.errors import TabloopError
from tabloop.forges.collaboration import Collaboration
from tabloop.forges.records import Check
from tabloop.text import quoted
from tabloop.tools.base import ToolContext
from tabloop.tools.writers import require_heeded

MAX_LOGS = 6

_ORDER = ("failed", "needs_approval", "cancelled", "pending", "passed")
_PULL = re.compile(r"#([0-9]{1,12})|([0-9]{1,6})")
"""A pull request's number. Without `#` it has six digits at most, since more could be a short SHA."""


async def report_checks(context: ToolContext, collaboration: Collaboration, ref: str) -> str:
    name, sha = await _commit_of(context, collaboration, ref.strip())
    checks = sorted(await collaboration.checks(sha), key=lambda check: _ORDER.index(check.state))
    states = [check.state for check in checks]
    counts = ", ".join(f"{states.count(state)} {state}" for state in dict.fromkeys(states))
    parts = [f"{name} at {sha[:7]}: {counts or 'no check has begun, so CI has not tested it'}."]
    if not ref and context.worktree.staged:
        parts.append("Your staged changes are not in that commit.")
    if {"needs_approval", "cancelled"} & set(states):
        parts.append("Cancelled and needs_approval are not failures: a person must start those checks.")
    if checks:
        rows = (f"{check.state}: {check.name} {' '.join(check.summary.split())[:200]}" for check in checks)
        parts.append(quoted("checks", "\n".join(row.rstrip() for row in rows)))
    room = max(context.max_chars - sum(map(len, parts)), context.max_chars // 2)
    return "\n\n".join([*parts, *await failed_logs(collaboration, checks, room)])


async def failed_logs(collaboration: Collaboration, checks: Sequence[Check], room: int) -> list[str]:
    """The ends of the failed checks' logs, quoted, in about `room` characters."""
    failed = [check for check in checks if check.state == "failed"]
    shown = failed[:MAX_LOGS]
    logs = [await _log_of(collaboration, check, room // len(shown)) for check in shown]
    return [f"Only the first {MAX_LOGS} logs follow.", *logs] if len(failed) > MAX_LOGS else logs


async def _commit_of(context: ToolContext, collaboration: Collaboration, ref: str) -> tuple[str, str]:
    if found := _PULL.fullmatch(ref):
        number = int(found[1] or found[2])
        pull = await collaboration.pull_request(number)
        await require_heeded(context.run, collaboration, number, pull.author)
        return f"#{number}", pull.head_sha
    branch = context.worktree.branch
    if ref not in ("", "HEAD", branch.name):
        return ref, await (context.run.home or branch).forge.resolve(ref)
    if (head := await branch.forge.head(branch.name)) is None:
        raise TabloopError("The repository has no commit yet, so nothing was checked.")
    return branch.name, head


async def _log_of(collaboration: Collaboration, check: Check, room: int) -> str:
    log = check.summary
    with suppress(TabloopError):
        log = await collaboration.check_log(check)
    size = max(200, room - len(check.name) - 100)
    text = f"[The start is left out.]\n{log[-size:]}" if len(log) > size else log
    return quoted("log", text or f"The forge gives none. See {check.url or 'its page'}.", check=check.name)
