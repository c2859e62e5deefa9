"""Users, repositories, branches, permissions and forks."""

from tests.standins.github.routing import Refusal, Reply, not_found, paged, route


@route("GET", "/user")
def get_user(request):
    if request.token.is_app:
        raise Refusal(403, "Resource not accessible by integration")
    return {"login": request.login, "name": None, "email": None}


@route("GET", "/user/repos")
def list_repos(request):
    mine = [repo for repo in request.github.repos.values() if request.login in repo.collaborators]
    return paged(request, [repo_json(request, repo) for repo in mine])


@route("GET", "~")
def get_repo(request):
    parent = request.repo.parent
    return repo_json(request, request.repo) | ({"parent": repo_json(request, parent)} if parent else {})


@route("GET", "~/branches", "contents")
def list_branches(request):
    return paged(
        request, [_branch_json(request.repo, *branch) for branch in sorted(request.repo.branches().items())]
    )


@route("GET", "~/branches/{branch}", "contents")
def get_branch(request, branch):
    if not (sha := request.repo.head(branch)):
        raise Refusal(404, "Branch not found")
    return _branch_json(request.repo, branch, sha)


@route("GET", "~/collaborators")
def list_collaborators(request):
    if not request.repo.can_write(request.token):
        raise Refusal(403, "Must have push access to view repository collaborators.")
    roles = request.repo.collaborators.items()
    return paged(
        request, [{"login": login, "permissions": {"push": role != "read"}} for login, role in roles]
    )


@route("GET", "~/collaborators/{username}/permission")
def get_permission(request, username):
    repo = request.repo
    if not repo.can_write(request.token):
        raise Refusal(403, "Must have push access to view collaborator permission.")
    if username == "ghost":
        raise not_found()
    return {"permission": repo.collaborators.get(username, "none" if repo.private else "read")}


@route("POST", "~/forks", "administration")
def create_fork(request):
    github, parent = request.github, request.repo
    fork = next((r for r in github.repos.values() if (r.parent, r.owner) == (parent, request.login)), None)
    if not fork:
        name = f"{request.login}/{parent.name.partition('/')[2]}"
        name += "-1" if name in github.repos else ""
        fork = github.create_repo(
            name=name, private=parent.private, branch=parent.default_branch, parent=parent
        )
        for branch, sha in parent.branches().items():
            fork.store.refs[f"refs/heads/{branch}".encode()] = sha.encode()
            fork.stale_heads[branch] = [None]  # Forking takes a moment.
    return Reply(repo_json(request, fork), 202)


def repo_json(request, repo):
    data = {
        "name": repo.name.partition("/")[2],
        "full_name": repo.name,
        "owner": {"login": repo.owner},
        "private": repo.private,
        "fork": bool(repo.parent),
        "description": None,
        "default_branch": repo.default_branch,
        "url": f"{request.github.url}/repos/{repo.name}",
        "html_url": repo.url,
        "clone_url": repo.clone_url,
    }
    if token := request.token:
        # These are the user's rights, whatever the token's are; and an app is no user.
        is_user = not token.is_app
        data["permissions"] = {"pull": is_user, "push": is_user and repo.is_writer(token.login)}
    return data


def _branch_json(repo, name, sha):
    return {"name": name, "commit": {"sha": sha}, "protected": name in repo.rules}
