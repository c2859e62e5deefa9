"""Pull requests and their reviews."""

from tests.standins.github.repos import repo_json
from tests.standins.github.routing import Refusal, not_found, paged, route


@route("GET", "~/pulls", "pull_requests")
def list_pulls(request):
    state, head, base = (
        request.query.get("state", "open"),
        request.query.get("head", ""),
        request.query.get("base"),
    )
    found = [
        get_pull(request, number)
        for number, pull in reversed(request.repo.pulls.items())
        if state in ("all", pull["state"])
        and (":" not in head or head.lower() == pull["head"]["label"].lower())  # A bare branch is ignored.
        and base in (None, pull["base"]["ref"])
    ]
    return paged(request, found)


@route("GET", "~/pulls/{pull_number}", "pull_requests")
def get_pull(request, pull_number):
    if not (pull := request.repo.pulls.get(int(pull_number))):
        raise not_found()
    head = pull["head"]
    if pull["state"] == "open":
        head["sha"] = request.github.repos[head["repo"]["full_name"]].head(head["ref"]) or head["sha"]
    return pull


@route("POST", "~/pulls", "pull_requests")
def create_pull(request):
    repo, fields = request.repo, request.json
    owner, _, branch = fields["head"].rpartition(":")
    family = (r for r in request.github.repos.values() if repo in (r, r.parent))
    source = next((r for r in family if r.owner == (owner or repo.owner)), None)
    sha, base = source and source.head(branch), fields["base"]
    if not sha or not repo.head(base):
        raise Refusal(422, "Validation Failed", f"{'base' if sha else 'head'} is invalid")
    label = f"{source.owner}:{branch}"
    if (label, base, "open") in [
        (p["head"]["label"], p["base"]["ref"], p["state"]) for p in repo.pulls.values()
    ]:
        raise Refusal(422, "Validation Failed", f"A pull request already exists for {label}.")
    if not repo.git("rev-list", "-1", f"{repo.head(base)}..{sha}"):
        raise Refusal(422, "Validation Failed", f"No commits between {base} and {branch}")
    if fields.get("draft") and not repo.has_drafts:
        raise Refusal(422, "Validation Failed", "Draft pull requests are not supported in this repository.")
    number = repo.add_issue(fields["title"], fields.get("body"), author=request.login)
    url = f"{repo.url}/pull/{number}"
    repo.issues[number] |= {"html_url": url, "pull_request": {"html_url": url}}
    repo.reviews[number], repo.line_comments[number] = [], []
    repo.pulls[number] = repo.issues[number] | {
        "node_id": f"PR_{repo.name}#{number}",
        "draft": fields.get("draft", False),
        "merged_at": None,
        "head": {"label": label, "ref": branch, "sha": sha, "repo": repo_json(request, source)},
        "base": {"label": f"{repo.owner}:{base}", "ref": base, "sha": repo.head(base)},
    }
    return repo.pulls[number]


@route("GET", "~/pulls/{pull_number}/reviews", "pull_requests")
def list_reviews(request, pull_number):
    return paged(request, request.repo.reviews[get_pull(request, pull_number)["number"]])


@route("GET", "~/pulls/{pull_number}/comments", "pull_requests")
def list_line_comments(request, pull_number):
    return paged(request, request.repo.line_comments[get_pull(request, pull_number)["number"]])
