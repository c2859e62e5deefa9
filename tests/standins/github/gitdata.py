"""The git database: blobs, trees, commits and references."""

import re
from base64 import b64decode, encodebytes

from dulwich.graph import find_merge_base
from dulwich.objects import Blob, Commit, Tree
from dulwich.refs import check_ref_format

from tests.standins.github import objects, pulls
from tests.standins.github.routing import Refusal, Reply, not_found, paged, route

LARGEST_TREE_REQUEST = 2_500_000


@route("GET", "~/git/blobs/{file_sha}", "contents")
def get_blob(request, file_sha):
    if not (blob := objects.get(request.repo, file_sha, Blob)):
        raise not_found()
    if ".raw" in request.headers.get("accept", ""):
        return Reply(blob.data)
    content = encodebytes(blob.data).decode()
    return {"sha": file_sha, "size": len(blob.data), "encoding": "base64", "content": content}


@route("POST", "~/git/blobs", "contents")
def create_blob(request):
    objects.require_commits(request.repo)
    fields = request.json
    data = b64decode(fields["content"]) if fields.get("encoding") == "base64" else fields["content"].encode()
    return {"sha": objects.add_blob(request.repo, data).id.decode()}


@route("GET", "~/git/trees/{tree_sha}", "contents")
def get_tree(request, tree_sha):
    repo = request.repo
    objects.require_commits(repo)
    found = objects.get(repo, tree_sha, Tree)
    sha = (objects.resolve(repo, tree_sha) if found is None else found).id.decode()
    if not (rows := repo.listing(sha, *(["-rt"] if "recursive" in request.query else []))):
        raise not_found()
    entries = [
        {"path": path, "mode": mode, "type": kind, "sha": sha}
        | ({"size": int(size)} if kind == "blob" else {})
        for mode, kind, sha, size, path in rows[: request.github.largest_tree]
    ]
    return {"sha": sha, "tree": entries, "truncated": len(entries) < len(rows)}


@route("POST", "~/git/trees", "contents")
def create_tree(request):
    repo, fields = request.repo, request.json
    objects.require_commits(repo)
    if sum(len(entry.get("content", "").encode()) for entry in fields["tree"]) > LARGEST_TREE_REQUEST:
        raise Refusal(502, "Server Error")
    base = objects.get(repo, fields["base_tree"], Tree) if "base_tree" in fields else Tree()
    if base is None:
        raise Refusal(422, "base_tree is not a valid tree oid")
    tree = objects.edit_tree(repo, base, [_change(repo, entry) for entry in fields["tree"]])
    if not len(tree):
        raise Refusal(422, "Invalid tree info")
    return {"sha": tree.id.decode(), "truncated": False}


def _change(repo, entry):
    if ("sha" in entry) == ("content" in entry) or not {"path", "mode", "type"} <= entry.keys():
        raise Refusal(422, "Must supply a path, a mode, a type, and either tree.sha or tree.content")
    if "content" in entry:
        return entry["path"], int(entry["mode"], 8), objects.add_blob(repo, entry["content"].encode()).id
    if entry["sha"] and entry["type"] == "blob" and not objects.get(repo, entry["sha"], Blob):
        raise Refusal(422, f"tree.sha {entry['sha']} is not a valid blob")
    return entry["path"], int(entry["mode"], 8), entry["sha"] and entry["sha"].encode()


@route("GET", "~/git/commits/{commit_sha}", "contents")
def get_commit(request, commit_sha):
    objects.require_commits(request.repo)
    if not (commit := objects.get(request.repo, commit_sha, Commit)):
        raise not_found()
    return objects.commit_json(request.repo, commit)


@route("POST", "~/git/commits", "contents")
def create_commit(request):
    repo, fields = request.repo, request.json
    objects.require_commits(repo)
    if (tree := objects.get(repo, fields["tree"], Tree)) is None:
        raise Refusal(422, "Tree SHA does not exist")
    if not all(objects.get(repo, sha, Commit) for sha in fields.get("parents", [])):
        raise Refusal(422, "Parent SHA does not exist or is not a commit object")
    parents = [sha.encode() for sha in fields.get("parents", [])]
    commit = objects.add_commit(request, tree, parents, fields["message"], fields.get("author"))
    return objects.commit_json(repo, commit)


@route("GET", "~/commits", "contents")
def list_commits(request):
    repo = request.repo
    objects.require_commits(repo)
    start = objects.resolve(repo, request.query.get("sha", repo.default_branch)).id.decode()
    reply = paged(
        request, repo.git("rev-list", start, "--", *filter(None, [request.query.get("path")])).split()
    )
    reply.body = [_listed_commit(repo, sha) for sha in reply.body]
    return reply


@route("GET", "~/compare/{basehead}", "contents")
def compare(request, basehead):
    repo = request.repo
    base, head = (objects.resolve(repo, each).id.decode() for each in basehead.split("..."))
    if not find_merge_base(repo.store, [base.encode(), head.encode()]):
        raise Refusal(404, f"No common ancestor between {base} and {head}.")
    ahead = repo.git("rev-list", "--reverse", f"{base}..{head}").split()
    reply = paged(request, ahead)
    reply.body = {
        "merge_base_commit": _listed_commit(repo, repo.git("merge-base", base, head)),
        "ahead_by": len(ahead),
        "behind_by": int(repo.git("rev-list", "--count", f"{head}..{base}")),
        "total_commits": len(ahead),
        "commits": [_listed_commit(repo, sha) for sha in reply.body],
    }
    return reply


def _listed_commit(repo, sha):
    commit = objects.commit_json(repo, repo.store[sha.encode()])
    return {key: commit.pop(key) for key in ("sha", "html_url", "parents")} | {
        "author": None,
        "commit": commit,
    }


@route("GET", "~/git/ref/{ref}", "contents")
def get_ref(request, ref):
    objects.require_commits(request.repo)
    if pull := re.fullmatch(r"pull/(\d+)/head", ref):
        sha = pulls.get_pull(request, pull[1])["head"]["sha"]
        return {"ref": f"refs/{ref}", "object": {"type": "commit", "sha": sha}}
    branch = ref.removeprefix("heads/")
    stale = request.repo.stale_heads.get(branch)
    if branch == ref or not (sha := stale.pop() if stale else request.repo.head(branch)):
        raise not_found()
    return _ref_json(branch, sha)


@route("GET", "~/git/matching-refs/{ref}", "contents")
def list_matching_refs(request, ref):
    objects.require_commits(request.repo)
    refs = sorted((name.decode(), sha.decode()) for name, sha in request.repo.store.get_refs().items())
    return [{"ref": name, "object": {"sha": sha}} for name, sha in refs if name.startswith(f"refs/{ref}")]


@route("POST", "~/git/refs", "contents")
def create_ref(request):
    objects.require_commits(request.repo)
    ref = request.json["ref"]
    branch, branches = ref.removeprefix("refs/heads/"), request.repo.branches()
    if branch == ref or not check_ref_format(ref.encode()):
        raise Refusal(422, f"{ref} is not a valid ref name.")
    if branch in branches:
        raise Refusal(422, "Reference already exists")
    if any(other.startswith(f"{branch}/") or branch.startswith(f"{other}/") for other in branches):
        raise Refusal(422, "Reference update failed")
    return _move(request, branch)


@route("PATCH", "~/git/refs/{ref}", "contents")
def update_ref(request, ref):
    return _move(request, _existing(request, ref))


@route("DELETE", "~/git/refs/{ref}", "contents")
def delete_ref(request, ref):
    branch = _existing(request, ref)
    request.repo.git("update-ref", "-d", f"refs/heads/{branch}")
    request.repo.stale_heads.pop(branch, None)
    return Reply(status=204)


def _existing(request, ref):
    if not ref.startswith("heads/") or not request.repo.head(ref.removeprefix("heads/")):
        raise Refusal(422, "Reference does not exist")
    return ref.removeprefix("heads/")


def _move(request, branch):
    if not (commit := objects.get(request.repo, request.json["sha"], Commit)):
        raise Refusal(422, "Object does not exist")
    objects.move_branch(request, branch, commit, force=request.json.get("force", False))
    return _ref_json(branch, commit.id.decode())


def _ref_json(branch, sha):
    return {"ref": f"refs/heads/{branch}", "object": {"type": "commit", "sha": sha}}
