"""Check runs, commit statuses, and Actions' jobs and logs."""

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


@route("GET", "~/actions/runs", "actions")
def list_runs(request):
    """A commit's jobs make one run, whose id is the start of its SHA."""
    sha = request.query["head_sha"]
    run = {"id": int(sha[:10], 16), "name": "CI", "status": "in_progress", "conclusion": None}
    return paged(request, [run] if _jobs(request.repo, sha) else [], "workflow_runs")


@route("GET", "~/actions/runs/{run_id}/jobs", "actions")
def list_jobs(request, run_id):
    [sha] = (sha for sha in request.repo.checks if int(sha[:10], 16) == int(run_id))
    return paged(request, _jobs(request.repo, sha), "jobs")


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
