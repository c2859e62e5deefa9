"""Waiting for a pull request's CI checks, and having the agent fix those that fail."""

import asyncio
import time
from contextlib import suppress

from tabloop.agents import config
from tabloop.agents.workflow.job import Job
from tabloop.agents.workflow.project import Project
from tabloop.errors import NotFound, TabloopError
from tabloop.forges.records import Check, PullRequest
from tabloop.fs import FileSystem
from tabloop.text import quoted

FIRST_POLL_SECONDS = 1.0
LONGEST_POLL_SECONDS = 20.0
START_SECONDS = 120.0
"""How long a repository that has CI gets to begin a check."""
MAX_LOG_CHARS = 24_000
MAX_LOGS = 6

_WORKFLOW_FOLDERS = (".github/workflows", ".gitea/workflows", ".forgejo/workflows")


async def fix_until_green(job: Job, pull: PullRequest, content: str) -> None:
    """Mark the pull request ready once its checks pass, or raise."""
    if pull.number is None:
        return
    sha, fixes = job.working_copy.tip.sha if job.working_copy.tip else pull.head_sha, 0
    while config.value("ci.timeout") and (failed := await _failures(job, sha, had_checks=fixes > 0)):
        names = ", ".join(check.name for check in failed)
        await job.working_copy.open()
        if (
            job.working_copy.tip and job.working_copy.tip.sha == sha
        ):  # Skip the fix if someone has pushed since.
            if fixes == config.value("ci.fixes"):
                raise TabloopError(f"Checks still fail after {fixes} tries at fixing them: {names}.")
            fixes += 1
            job.say(f"Failed: {names}. Fix {fixes} of at most {config.value('ci.fixes')}.")
            summary = await job.change(f"{content}\n\n{await _ask_for_fix(job.project, failed)}")
            if not await job.commit(f"Fix the failing checks\n\n{summary}"):
                raise TabloopError(f"Checks fail, and the agent found no fix: {names}.\n\n{summary}")
        if job.working_copy.tip is None:
            raise NotFound(f"The branch {job.working_copy.branch} was deleted, so there is nothing to fix.")
        sha = job.working_copy.tip.sha
    await job.project.collaboration.mark_ready(pull.number)
    job.say("The pull request is ready for review.")


async def _failures(job: Job, sha: str, had_checks: bool) -> list[Check]:
    """Wait for a commit's checks to end, and return those that failed."""
    job.say(f"Waiting for the checks of {sha[:7]}.")
    began, delay, before = time.monotonic(), FIRST_POLL_SECONDS, None
    limit, start_limit = float(config.value("ci.timeout")), float(config.value("ci.start_timeout"))
    checks = await job.project.collaboration.checks(sha)
    if not checks and (had_checks or await _has_ci(job.project)):
        start_limit = max(start_limit, START_SECONDS)
    while True:
        waited = time.monotonic() - began
        pending = [check.name for check in checks if check.state == "pending"]
        if not checks and waited >= min(start_limit, limit):
            job.say("No check has begun, so this change is untested by CI.")
            return []
        # Require the same result twice: a dependent job is listed only after the one before it ends.
        if checks and not pending and checks == before:
            return [check for check in checks if check.state == "failed"]
        if pending and waited >= limit:
            raise TabloopError(
                f"Checks are still running after {limit:g} seconds: {', '.join(pending)}. "
                "Run this again to go on waiting, or raise ci.timeout."
            )
        await asyncio.sleep(delay)
        delay = min(delay * 1.3, LONGEST_POLL_SECONDS)
        before, checks = checks, await job.project.collaboration.checks(sha)


async def _has_ci(project: Project) -> bool:
    base = FileSystem(project.forge, await project.base())
    await base.initialize()
    if any([await base.exists(folder) for folder in _WORKFLOW_FOLDERS]):
        return True
    return bool(base.head and await project.collaboration.checks(base.head))


async def _ask_for_fix(project: Project, failed: list[Check]) -> str:
    parts = [
        "The change is on this branch already, and these checks fail. Fix the cause; do not weaken a test."
    ]
    for check in failed[:MAX_LOGS]:
        log = check.summary
        with suppress(TabloopError):
            log = await project.collaboration.check_log(check)
        parts.append(quoted("log", log[-MAX_LOG_CHARS // min(len(failed), MAX_LOGS) :], check=check.name))
    return "\n\n".join(parts)
