"""Git objects and branch updates, shared by the git database, the contents API and GraphQL."""

import re
import time

from dulwich.errors import NotTreeError
from dulwich.graph import can_fast_forward
from dulwich.objects import Blob, Commit, Tree

from tests.standins.github.routing import Refusal, not_found

FOLDER = 0o040000
EMPTY_TREE = Tree().id


def get(repo, sha, kind):
    if sha.encode() == EMPTY_TREE and kind is Tree:
        return Tree()
    try:
        found = repo.store[sha.encode()] if re.fullmatch("[0-9a-f]{40}", sha) else None
    except KeyError:
        return None
    return found if isinstance(found, kind) else None


def resolve(repo, revision):
    """The commit of a branch, a tag or a SHA, which may be shortened."""
    sha = repo.head(revision) or revision
    if f"refs/tags/{revision}".encode() in repo.store.refs.allkeys():
        sha = repo.git("rev-parse", f"refs/tags/{revision}^{{commit}}")
    if re.fullmatch("[0-9a-f]{7,39}", sha):
        sha = repo.git("rev-parse", f"--disambiguate={sha}")
    if commit := get(repo, sha, Commit):
        return commit
    raise not_found()


def require_commits(repo):
    if not repo.branches():
        raise Refusal(409, "Git Repository is empty.")


def entry_at(repo, tree, path):
    """(mode, sha), or None."""
    try:
        return get(repo, tree.decode(), Tree).lookup_path(repo.store.__getitem__, path.encode())
    except (KeyError, NotTreeError):
        return None


def add(repo, new):
    repo.store.object_store.add_object(new)
    return new


def add_blob(repo, data):
    return add(repo, Blob.from_string(data))


def edit_tree(repo, base, changes):
    """`base` with `changes`, which are (path, mode, sha) with no sha for a deletion."""
    for path, _, _ in changes:
        if {"", ".", "..", ".git"} & set(path.lower().split("/")):
            raise Refusal(422, "tree.path contains a malformed path component")
    return add(repo, _edited(repo, base, [(path.encode(), mode, sha) for path, mode, sha in changes]))


def _edited(repo, base, changes):
    tree, below = base.copy(), {}
    for path, mode, sha in changes:
        if b"/" in path:
            name, rest = path.split(b"/", 1)
            below.setdefault(name, []).append((rest, mode, sha))
    for path, mode, sha in changes:
        if b"/" in path:
            continue
        if path in below or (sha is None and path not in tree):
            raise Refusal(422, "GitRPC::BadObjectState")
        if sha:
            tree[path] = (mode, sha)
        else:
            del tree[path]
    for name, inner in below.items():
        if name in tree and tree[name][0] != FOLDER:
            raise Refusal(422, "GitRPC::BadObjectState")
        subtree = _edited(repo, repo.store[tree[name][1]] if name in tree else Tree(), inner)
        if len(subtree):
            tree[name] = (FOLDER, add(repo, subtree).id)
        else:
            del tree[name]
    return tree


def add_commit(request, tree, parents, message, author=None, *, signed=False):
    author = author or {"name": request.login, "email": f"{request.login}@users.noreply.example.test"}
    commit = Commit()
    commit.tree, commit.parents, commit.message = add(request.repo, tree).id, parents, message.encode()
    commit.author = commit.committer = f"{author['name']} <{author['email']}>".encode()
    commit.author_time = commit.commit_time = int(time.time())
    commit.author_timezone = commit.commit_timezone = 0
    if signed:
        commit.gpgsig = b"-----BEGIN PGP SIGNATURE-----\n\nstand-in\n-----END PGP SIGNATURE-----"
    return add(request.repo, commit)


def move_branch(request, branch, commit, *, force=False, refusal_status=422):
    """Every write to a branch comes through here, and so through its rules."""
    repo = request.repo
    old = (repo.head(branch) or "").encode() or None
    if old == commit.id:
        return
    if old and not force and old not in commit.parents and not can_fast_forward(repo.store, old, commit.id):
        raise Refusal(422, "Update is not a fast forward")
    if repo.rules.get(branch) == "pull_request":
        words = "Changes must be made through a pull request."
        raise Refusal(refusal_status, f"Protected branch update failed for refs/heads/{branch}.\n\n{words}")
    if repo.rules.get(branch) == "signed" and not commit.gpgsig:
        raise Refusal(
            refusal_status, "Repository rule violations found\n\nCommits must have verified signatures."
        )
    if old and not request.token.allows("workflows", "write"):
        before, after = (entry_at(repo, c.tree, ".github/workflows") for c in (repo.store[old], commit))
        if before != after:
            raise not_found()
    refs, name = repo.store.refs, f"refs/heads/{branch}".encode()
    if not (refs.set_if_equals(name, old, commit.id) if old else refs.add_if_new(name, commit.id)):
        raise Refusal(422, "Reference cannot be updated")
    repo.stale_heads[branch] = [old and old.decode()] * request.github.lag


def commit_json(repo, commit):
    name, email = re.fullmatch(r"(.*) <(.*)>", commit.author.decode()).groups()
    date = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(commit.author_time))
    person = {"name": name, "email": email, "date": date}
    return {
        "sha": commit.id.decode(),
        "html_url": f"{repo.url}/commit/{commit.id.decode()}",
        "message": commit.message.decode().rstrip("\n"),
        "author": person,
        "committer": person,
        "tree": {"sha": commit.tree.decode()},
        "parents": [{"sha": parent.decode()} for parent in commit.parents],
    }
