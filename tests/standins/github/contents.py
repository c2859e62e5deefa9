"""The contents API: one file at a time."""

from base64 import b64decode, encodebytes
from urllib.parse import quote

from dulwich.objects import Tree

from tests.standins.github import objects
from tests.standins.github.routing import Refusal, Reply, not_found, route

LARGEST_INLINE_FILE = 1 << 20
LARGEST_FOLDER = 1000


@route("GET", "~/contents/{path}", "contents")
def get_contents(request, path):
    repo, path = request.repo, path.strip("/")
    commit = objects.resolve(repo, request.query.get("ref", repo.default_branch))
    entry = objects.entry_at(repo, commit.tree, path) if path else (objects.FOLDER, commit.tree)
    if not entry:
        raise not_found()
    mode, sha = entry
    if mode == objects.FOLDER:
        rows = repo.listing(sha.decode())[:LARGEST_FOLDER]
        return [
            _entry_json(request, commit, f"{path}/{name}".lstrip("/"), kind == "tree", sha, size)
            for _, kind, sha, size, name in rows
        ]
    data = repo.store[sha].data
    if ".raw" in request.headers.get("accept", ""):
        return Reply(data)
    inline = len(data) <= LARGEST_INLINE_FILE
    content = {
        "encoding": "base64" if inline else "none",
        "content": encodebytes(data).decode() if inline else "",
    }
    return _entry_json(request, commit, path, False, sha.decode(), len(data)) | content


@route("PUT", "~/contents/{path}", "contents")
def put_contents(request, path):
    repo, fields = request.repo, request.json
    branch = fields.get("branch", repo.default_branch)
    parent = objects.resolve(repo, branch) if repo.branches() else None
    current = parent and objects.entry_at(repo, parent.tree, path)
    if current and "sha" not in fields:
        raise Refusal(422, 'Invalid request.\n\n"sha" wasn\'t supplied.')
    if current and fields["sha"] != current[1].decode():
        raise Refusal(409, f"{path} does not match {fields['sha']}")
    blob = objects.add_blob(repo, b64decode(fields["content"]))
    base = objects.get(repo, parent.tree.decode(), Tree) if parent else Tree()
    tree = objects.edit_tree(repo, base, [(path, current[0] if current else 0o100644, blob.id)])
    parents = [parent.id] if parent else []
    commit = objects.add_commit(request, tree, parents, fields["message"], fields.get("author"))
    objects.move_branch(request, branch, commit, refusal_status=409)
    if not parent:
        repo.default_branch = branch
        repo.git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    content = _entry_json(request, commit, path, False, blob.id.decode(), len(blob.data))
    return Reply({"content": content, "commit": objects.commit_json(repo, commit)}, 200 if current else 201)


def _entry_json(request, commit, path, is_folder, sha, size):
    origin, name, revision = request.github.url, request.repo.name, commit.id.decode()
    return {
        "type": "dir" if is_folder else "file",
        "name": path.rpartition("/")[2],
        "path": path,
        "sha": sha,
        "size": 0 if size == "-" else int(size),
        "url": f"{origin}/repos/{name}/contents/{quote(path)}?ref={revision}",
        "download_url": None if is_folder else f"{origin}/raw/{name}/{revision}/{quote(path)}",
    }
