"""Picks, from all that ever ran on a commit, the checks that count now."""

import re
from collections.abc import Mapping
from dataclasses import replace

from tabloop.forges.api import Json
from tabloop.forges.records import Check, CheckState

_STATES: dict[str, CheckState] = {
    "success": "passed",
    "neutral": "passed",
    "skipped": "passed",
    "cancelled": "cancelled",
    "stale": "cancelled",
    "action_required": "needs_approval",
    "waiting": "needs_approval",
}


def current_checks(jobs: list[Json], runs: list[Json], own_job: Mapping[str, str]) -> list[Check]:
    """The newest job of each workflow and name, and each run that its jobs do not speak for.

    `jobs` are check runs or Actions' jobs. `runs` are workflow runs, if the token may read them.
    `own_job` holds the variables of the job that is asking.
    """
    workflows = {run["id"]: run["workflow_id"] for run in runs}
    left_out = {run["id"] for run in runs if _is_own(run, own_job) or _is_superseded(run, runs)}
    if own_job.get("GITHUB_RUN_ID", "").isdecimal():
        left_out.add(int(own_job["GITHUB_RUN_ID"]))
    jobs = [job for job in jobs if _run_of(job) not in left_out]
    not_cancelled = {job["name"] for job in jobs if _state_of(job) != "cancelled"}
    newest: dict[object, Json] = {}
    # A skipped job never hides one that ran, as for another event.
    for job in sorted(jobs, key=lambda job: (job.get("conclusion") != "skipped", job["id"])):
        run_id = _run_of(job)
        if run_id in workflows:
            newest["workflow", workflows[run_id], job["name"]] = job
        elif _state_of(job) != "cancelled" or job["name"] not in not_cancelled:
            # Its workflow is unknown, so a job of the same name in another run may be another check.
            newest[run_id, (job.get("app") or {}).get("slug"), job["name"]] = job
    checks = [_check_from(job) for job in sorted(newest.values(), key=lambda job: job["id"])]
    for run in runs:
        states = {_state_of(job) for job in jobs if _run_of(job) == run["id"]}
        is_between_jobs = run["status"] != "completed" and not states & {"pending", "needs_approval"}
        is_newest = not any(r["workflow_id"] == run["workflow_id"] and r["id"] > run["id"] for r in runs)
        never_began = is_newest and not states and _state_of(run) != "passed"
        if run["id"] not in left_out and (is_between_jobs or never_began):
            checks.append(replace(_check_from(run), id=None, from_workflow=True))
    return checks


def _is_own(run: Json, own_job: Mapping[str, str]) -> bool:
    # The variable reads owner/name/.github/workflows/file.yml@ref.
    own_file = own_job.get("GITHUB_WORKFLOW_REF", "").partition("@")[0]
    return own_file.endswith(f"/{run.get('path', '').partition('@')[0]}")


def _is_superseded(run: Json, runs: list[Json]) -> bool:
    """Whether it was cancelled for another run of its workflow, as `cancel-in-progress` does."""
    others = (other for other in runs if other["workflow_id"] == run["workflow_id"])
    return _state_of(run) == "cancelled" and any(
        other.get("conclusion") not in ("cancelled", "skipped") for other in others
    )


def _run_of(job: Json) -> int | None:
    """The id of the workflow run that made a job. Only its address tells that of a check run."""
    found = re.search(r"/actions/runs/(\d+)/job", f"{job.get('html_url')} {job.get('details_url')}")
    return job.get("run_id") or (int(found[1]) if found else None)


def _state_of(data: Json) -> CheckState:
    if data["status"] != "completed":
        return _STATES.get(data["status"], "pending")
    return _STATES.get(data.get("conclusion") or "", "failed")


def _check_from(data: Json) -> Check:
    """From a check run, a job or a workflow run. A job has the id of its check run."""
    output = data.get("output") or {}
    summary = "\n".join(filter(None, (output.get("title"), output.get("summary"))))
    return Check(
        name=data.get("name") or "workflow",
        state=_state_of(data),
        summary=summary or data.get("conclusion") or "",
        url=data.get("html_url") or "",
        id=data["id"],
        from_workflow=_run_of(data) is not None or (data.get("app") or {}).get("slug") == "github-actions",
    )
