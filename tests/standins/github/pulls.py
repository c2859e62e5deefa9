"""Pull requests, their files and their reviews."""

from tests.standins.github import merging
from tests.standins.github.routing import Refusal, Reply, not_found, paged, route

MOST_FILES = 3000
STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


@route("GET", "~/pulls", "pull_requests")
def list_pulls(request):
    state, head, base = (
        request.query.get("state", "open"),
        request.query.get("head", ""),
        request.query.get("base"),
    )
    found = [
        pull
        for pull in reversed(request.repo.pulls.values())
        if state in ("all", pull["state"])
        and (":" not in head or head.lower() == pull["head"]["label"].lower())  # A bare branch is ignored.
        and base in (None, pull["base"]["ref"])
    ]
    return paged(request, found)


@route("GET", "~/pulls/{pull_number}", "pull_requests")
def get_pull(request, pull_number):
    """Only here is `mergeable` told. An update that was asked for lands just after this answer."""
    repo, pull = request.repo, _pull(request, pull_number)
    base, head = _base_of(repo, pull), pull["head"]["sha"]
    mergeable = bool(merging.merged_tree(repo, base, head)) if pull["state"] == "open" else None
    count = repo.git_bytes("diff", "-M", "--name-only", "-z", f"{base}...{head}").count(b"\0")
    repo.finish_update(pull["number"])
    return pull | {"head": dict(pull["head"]), "mergeable": mergeable, "changed_files": count}


@route("POST", "~/pulls", "pull_requests")
def create_pull(request):
    repo, fields = request.repo, request.json
    source, branch = repo.source_of(fields["head"])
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
    words = {"title": fields["title"], "body": fields.get("body"), "draft": fields.get("draft", False)}
    return repo.pulls[repo.add_pull(label, base, author=request.login, **words)]


@route("GET", "~/pulls/{pull_number}/files", "pull_requests")
def list_files(request, pull_number):
    pull = _pull(request, pull_number)
    files = merging.changed_files(request.repo, _base_of(request.repo, pull), pull["head"]["sha"])
    return paged(request, files[:MOST_FILES])


@route("PUT", "~/pulls/{pull_number}/update-branch", "pull_requests")
def update_branch(request, pull_number):
    repo, pull = request.repo, _pull(request, pull_number)
    base, head = _base_of(repo, pull), pull["head"]["sha"]
    source, branch = repo.source_of(pull["head"]["label"])
    if not (source.can_write(request.token) and request.token.allows("contents", "write")):
        raise Refusal(403, "user doesn't have permission to update head repository")
    if (request.json or {}).get("expected_head_sha", head) != head:
        raise Refusal(422, "expected head sha didn't match current head ref.")
    if not repo.git("rev-list", "-1", f"{head}..{base}"):
        raise Refusal(422, "There are no new commits on the base branch.")
    if not (
        merge := merging.merge_commit(repo, head, base, f"Merge branch '{pull['base']['ref']}' into {branch}")
    ):
        raise Refusal(422, "merge conflict between base and head")
    repo.updates[pull["number"]] = (head, merge)
    return Reply({"message": "Updating pull request branch.", "url": pull["html_url"]}, 202)


@route("PUT", "~/pulls/{pull_number}/merge", "contents")
def merge_pull(request, pull_number):
    pull = _pull(request, pull_number)
    request.repo.merge_pull(pull["number"], request.json["merge_method"])
    return {"sha": pull["merge_commit_sha"], "merged": True, "message": "Pull Request successfully merged"}


@route("GET", "~/pulls/{pull_number}/reviews", "pull_requests")
def list_reviews(request, pull_number):
    reviews = request.repo.reviews[_pull(request, pull_number)["number"]]
    return paged(
        request, [r for r in reviews if r["state"] != "PENDING" or r["user"]["login"] == request.login]
    )


@route("POST", "~/pulls/{pull_number}/reviews", "pull_requests")
def create_review(request, pull_number):
    repo, pull, fields = request.repo, _pull(request, pull_number), request.json
    number, state = pull["number"], STATES.get(fields.get("event"), "PENDING")
    commit = fields.get("commit_id", pull["head"]["sha"])
    if state in ("APPROVED", "CHANGES_REQUESTED") and pull["user"]["login"] == request.login:
        wish = "approve" if state == "APPROVED" else "request changes on"
        raise _unprocessable(f"Can not {wish} your own pull request")
    if ("PENDING", request.login) in [(r["state"], r["user"]["login"]) for r in repo.reviews[number]]:
        raise _unprocessable("User can only have one pending review per pull request")
    if commit not in repo.git("rev-list", pull["head"]["sha"]).split():
        raise _unprocessable("The commitOID is not part of the pull request")
    patches = {
        f["filename"]: f.get("patch", "") for f in merging.changed_files(repo, _base_of(repo, pull), commit)
    }
    comments = []
    for comment in fields.get("comments", []):
        path, line, side = comment["path"], comment["line"], comment.get("side", "RIGHT")
        if not merging.shows_line(patches.get(path, ""), line, side):
            raise _unprocessable(f"{'Line' if path in patches else 'Path'} could not be resolved")
        comments.append((path, -line if side == "LEFT" else line, comment["body"]))
    review = repo.add_review(
        number, fields.get("body", ""), state=state, author=request.login, comments=comments
    )
    review["commit_id"] = commit
    return Reply(review)


@route("GET", "~/pulls/{pull_number}/comments", "pull_requests")
def list_line_comments(request, pull_number):
    return paged(request, request.repo.line_comments[_pull(request, pull_number)["number"]])


def _pull(request, number):
    if not (pull := request.repo.pulls.get(int(number))):
        raise not_found()
    return pull


def _base_of(repo, pull):
    return repo.head(pull["base"]["ref"]) if pull["state"] == "open" else pull["base"]["sha"]


def _unprocessable(words):
    refusal = Refusal(422, "Unprocessable Entity")
    refusal.reply.body["errors"] = [words]
    return refusal
