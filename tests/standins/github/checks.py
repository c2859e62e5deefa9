"""Check runs, commit statuses, and Actions' jobs and logs."""

import zlib

from tests.standins.github.routing import Refusal, Reply, paged, route


@route("GET", "~/commits/{ref}/check-runs", "checks")
def list_check_runs(request, ref):
    output = {"output": {"title": None, "summary": None}}
    return paged(request, [job | output for job in _jobs(request.repo, ref)], "check_runs")


@route("GET", "~/check-runs/{check_run_id}/annotations", "checks")
def list_annotations(request, check_run_id):
    return paged(request, request.repo.annotations[int(check_run_id)])


@route("GET", "~/commits/{ref}/status", "statuses")
def combined_status(request, ref):
    return paged(request, list(request.repo.statuses.get(ref, {}).values()), "statuses")


@route("POST", "~/statuses/{sha}", "statuses")
def create_status(request, sha):
    fields = request.json
    request.repo.add_status(sha, fields["context"], fields["state"], fields.get("description"))
    return request.repo.statuses[sha][fields["context"]]


@route("GET", "~/actions/runs", "actions")
def list_runs(request):
    repo, sha = request.repo, request.query["head_sha"]
    _jobs(repo, sha)
    runs = [_run_json(repo, key) for key, run in reversed(repo.runs.items()) if run["head_sha"] == sha]
    return paged(request, runs, "workflow_runs")


@route("GET", "~/actions/runs/{run_id}/jobs", "actions")
def list_jobs(request, run_id):
    jobs = _jobs_of(request.repo, int(run_id))
    return paged(request, [job | {"run_id": int(run_id), "app": None} for job in jobs], "jobs")


@route("GET", "~/actions/jobs/{job_id}/logs", "actions")
def get_log(request, job_id):
    if request.repo.logs[int(job_id)] is None:
        raise Refusal(410, "The logs have expired")
    # The same server by another name, and so another origin.
    origin = request.github.url.replace("127.0.0.1", "localhost")
    return Reply(status=302, headers={"Location": f"{origin}/logs/{request.repo.name}/{job_id}"})


def _jobs(repo, sha):
    if repo.ci and sha not in repo.checks:
        repo.ci(sha)
    return list(repo.checks.get(sha, {}).values())


def _jobs_of(repo, run_id):
    jobs = repo.checks.get(repo.runs[run_id]["head_sha"], {})
    return [job for (run, _), job in jobs.items() if run == run_id]


def _run_json(repo, run_id):
    run, ends = repo.runs[run_id], [job["conclusion"] for job in _jobs_of(repo, run_id)]
    worst = next((end for end in (None, "cancelled", "failure", "success") if end in ends), "success")
    state = run["state"] or (worst if ends else "queued") or "in_progress"
    is_over = state not in ("queued", "in_progress", "waiting")
    return {
        "id": run_id,
        "name": run["workflow"].partition(".")[0],
        "path": f".github/workflows/{run['workflow']}",
        "workflow_id": zlib.crc32(run["workflow"].encode()),
        "status": "completed" if is_over else state,
        "conclusion": state if is_over else None,
        "html_url": f"{repo.url}/actions/runs/{run_id}",
    }
