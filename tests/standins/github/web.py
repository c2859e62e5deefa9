"""The hosts beside the API: git over HTTP, raw files and job logs."""

import subprocess
from base64 import b64decode
from urllib.parse import unquote, urlencode

from tests.standins.github import objects
from tests.standins.github.bare import GIT_ENVIRONMENT
from tests.standins.github.routing import Refusal, Reply, not_found


def answer_git(request):
    """Smart HTTP, by git's own server. The token is the password."""
    github = request.github
    _, owner, name, _ = request.path.split("/", 3)
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        user, _, password = b64decode(credentials).decode().partition(":")
        request.token = github.tokens.get(password) or github.tokens.get(user)
    repo = github.repos.get(f"{owner}/{name.removesuffix('.git')}")
    pushes = "git-receive-pack" in request.path + request.query.get("service", "")
    if not request.token and (scheme or pushes or not repo or repo.private):
        return Reply(b"Invalid username or token.", 401, {"WWW-Authenticate": 'Basic realm="GitHub"'})
    if not repo or not repo.can_read(request.token):
        raise not_found()
    if pushes and not (repo.can_write(request.token) and request.token.allows("contents", "write")):
        return Reply(f"Permission to {repo.name}.git denied to {request.login}.".encode(), 403)
    environment = GIT_ENVIRONMENT | {
        "GIT_PROJECT_ROOT": str(github.folder),
        "GIT_HTTP_EXPORT_ALL": "1",
        "REMOTE_USER": request.login or "",
        "REQUEST_METHOD": request.method,
        "PATH_INFO": request.path,
        "QUERY_STRING": urlencode(request.query),
        "CONTENT_TYPE": request.headers.get("content-type", ""),
        "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
        "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
    }
    output = subprocess.run(["git", "http-backend"], input=request.body, env=environment, capture_output=True)
    head, _, body = output.stdout.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return Reply(body, int(headers.pop("Status", "200").split()[0]), headers)


def answer_raw(request):
    """`/raw/OWNER/NAME/COMMIT/PATH` and `/logs/OWNER/NAME/JOB`. Both are other hosts, and take no token."""
    if "authorization" in request.headers:
        request.github.violations.append(f"A token was sent to {request.path}")
        raise Refusal(403, "No token is taken here")
    _, kind, owner, name, rest = map(unquote, request.path.split("/", 4))
    if kind == "logs":
        lines = request.github.repos[f"{owner}/{name}"].logs[int(rest)].splitlines()
        return Reply("".join(f"2026-01-01T00:00:00.0000000Z {line}\n" for line in lines).encode("utf-8-sig"))
    repo = request.github.open_repo(request, owner, name)
    revision, _, path = rest.partition("/")
    if not (entry := objects.entry_at(repo, objects.resolve(repo, revision).tree, path)):
        raise not_found()
    return Reply(repo.store[entry[1]].data)
