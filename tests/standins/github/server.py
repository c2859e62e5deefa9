"""The server: tokens, limits, faults, and the checks that come before every operation."""

import hashlib
import itertools
import math
import re
import secrets
import tempfile
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from tests.standins.github import checks, contents, gitdata, issues, pulls, repos, schemas  # noqa: F401
from tests.standins.github.graph import answer_graphql
from tests.standins.github.hosted import HostedRepo
from tests.standins.github.routing import ROUTES, Refusal, Reply, Token, not_found
from tests.standins.github.uploads import UPLOAD, answer_upload
from tests.standins.github.web import answer_git, answer_raw
from tests.standins.github.wire import Handler
from tests.support import serving


@dataclass
class Fault:
    method: str
    pattern: str
    reply: Reply | None
    applied: bool
    times: float


class GitHub:
    """Any login is a user. In a new repository `bot` may write, and `stranger` is nobody."""

    def __init__(self):
        self.repos = {}
        self._salt = secrets.token_bytes(8)  # A page that tests share must not know the next one's token.
        self.tokens = {}
        self.requests = []
        """Every request but preflights, in order of arrival."""
        self.violations = []
        """Requests that GitHub's schemas do not allow. The `github` fixture fails a test that causes one."""
        self.before, self.after = [], []
        """Called with each request: before it is applied, and between that and its reply."""
        self.latency = 0.0
        self.lag = 0
        """How many reads of a branch still show its old head after a write by the API."""
        self.has_graphql = True
        self.largest_query = 1000
        """GraphQL queries for more objects than this time out."""
        self.most_resolved = 1000
        """A GraphQL query gets this many objects, and an error in place of each further one."""
        self.largest_tree = 100_000
        self.largest_page = 100
        self.remaining = 5000
        """What is left of the hour's rate limit. It runs down only once `limited` is set."""
        self.limited = False
        self.reset = int(time.time()) + 3600
        self.ids = itertools.count(1000)
        self.lock = threading.RLock()
        self._faults = []
        self._clock = 0

    def __enter__(self):
        schemas.files()
        self._cleanup = ExitStack()
        self.folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="github-")))
        self._cleanup.callback(self._close_repos)
        server = self._cleanup.enter_context(serving(Handler))
        server.github = self
        self.url = self.link_origin = server.url
        return self

    def __exit__(self, *_):
        """The server ends first, since a request in flight needs its repository and the folder."""
        self._cleanup.close()

    def _close_repos(self):
        for repo in self.repos.values():
            repo.store.close()

    def create_repo(self, files=None, name="owner/project", *, private=False, branch="main", parent=None):
        """`files` is what `push` takes. Without any, the repository has no commit."""
        repo = self.repos[name] = HostedRepo(
            self, name, private=private, default_branch=branch, parent=parent
        )
        if files:
            repo.push(files, "First commit", author=repo.owner)
        return repo

    def token(self, login="owner", *, app=False, **permissions):
        """A token that may do all its user may, except as given: `contents="read"`, `workflows=None`.

        The others are issues, pull_requests, checks, actions, statuses and administration (for forking).
        Deleting it from `tokens` expires it.
        """
        return self._issue(Token(login, permissions, app))

    def fine_grained_token(
        self, login="owner", *, resource_owner=None, approved=True, repositories=None, **permissions
    ):
        """It reaches the named repositories of one owner, or all that they have now. It has no Checks."""
        owner = resource_owner or login
        reach = tuple(name for name, repo in self.repos.items() if approved and repo.owner == owner)
        reach = tuple(f"{owner}/{name}" for name in repositories) if repositories else reach
        return self._issue(Token(login, permissions | {"checks": None}, reach=reach))

    def classic_token(self, login="owner", *, scopes=("repo",)):
        permissions = {} if "workflow" in scopes else {"workflows": None}
        return self._issue(Token(login, permissions, reach=None if "repo" in scopes else (), is_classic=True))

    def _issue(self, token):
        prefix = "ghp_" if token.is_classic else "github_pat_"
        secret = prefix + hashlib.sha256(self._salt + repr(token).encode()).hexdigest()[:40]
        self.tokens[secret] = token
        return secret

    def fail(
        self, method, pattern, status=502, *, applied=False, times=1, message="Server Error", headers=None
    ):
        """Spoil the next requests whose path holds `pattern`. With no status, drop the connection.

        With `applied`, the request takes effect first, and only its reply is lost.
        """
        reply = status and Reply({"message": message}, status, headers or {})
        self._faults.append(Fault(method, pattern, reply, applied, times))

    def cut_off(self):
        """Drop every connection until `mend`, as a network does that leads nowhere."""
        for method in ("GET", "POST", "PATCH", "PUT", "DELETE"):
            self.fail(method, "", None, times=math.inf)

    def mend(self):
        """Take back what is left of every `fail`."""
        self._faults.clear()

    def rate_limit(self, *, after=0, seconds=3600):
        self.limited, self.remaining, self.reset = True, after, int(time.time()) + seconds

    def count(self, method=None, pattern=""):
        return sum(method in (None, r.method) and bool(re.search(pattern, r.path)) for r in self.requests)

    def now(self):
        """Never the same twice, so that what happens later sorts later."""
        self._clock = max(self._clock + 1, int(time.time()))
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self._clock))

    def answer(self, request):
        """The reply, or None to drop the connection."""
        request.github = self
        self.requests.append(request)
        time.sleep(self.latency)
        for hook in list(self.before):
            hook(request)
        with self.lock:
            fault = self._take_fault(request)
            try:
                reply = self._apply(request) if not fault or fault.applied else None
            except Refusal as refusal:
                reply = refusal.reply
            for repo in list(self.repos.values()):
                repo.follow_branches()
            reply = fault.reply if fault else reply
        request.status = reply and reply.status
        for hook in list(self.after):
            hook(request)
        return reply

    def open_repo(self, request, owner, name):
        wanted = f"{owner}/{name}".lower()
        request.repo = next((repo for key, repo in self.repos.items() if key.lower() == wanted), None)
        if not request.repo or not request.repo.can_read(request.token):
            raise not_found()
        return request.repo

    def _take_fault(self, request):
        for fault in self._faults:
            if fault.times and fault.method == request.method and re.search(fault.pattern, request.path):
                fault.times -= 1
                return fault
        return None

    def _apply(self, request):
        if re.match(r"/[^/]+/[^/]+\.git/", request.path):
            return answer_git(request)
        if request.path.startswith(("/raw/", "/logs/")):
            return answer_raw(request)
        if authorization := request.headers.get("authorization"):
            request.token = self.tokens.get(authorization.split()[-1])
            if not request.token:
                raise Refusal(401, "Bad credentials")
        if UPLOAD.fullmatch(request.path):
            return answer_upload(request)
        is_graphql = request.path in ("/graphql", "/api/graphql")
        if self.limited and not self._spend():
            if is_graphql:
                return Reply({"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]})
            raise Refusal(403, "API rate limit exceeded")
        return answer_graphql(request) if is_graphql else self._rest(request)

    def _spend(self):
        if time.time() >= self.reset:
            self.limited, self.remaining = False, 5000
        allowed, self.remaining = self.remaining > 0, max(self.remaining - 1, 0)
        return allowed

    def _rest(self, request):
        for method, pattern, template, needs, handler in ROUTES:
            if method == request.method and (
                match := pattern.fullmatch(request.path.removeprefix("/api/v3"))
            ):
                if problem := schemas.violation(method, template, request.query, request.json):
                    self.violations.append(f"{method} {request.path}: {problem}")
                    raise Refusal(422, f"Invalid request.\n\n{problem}")
                arguments = {name: unquote(value) for name, value in match.groupdict().items()}
                if "repo" in arguments:
                    self.open_repo(request, arguments.pop("owner"), arguments.pop("repo"))
                self._authorise(request, needs)
                result = handler(request, **arguments)
                return (
                    result if isinstance(result, Reply) else Reply(result, 201 if method == "POST" else 200)
                )
        self.violations.append(f"{request.method} {request.path}: no such operation in the stand-in")
        raise not_found()

    def _authorise(self, request, needs):
        level = "read" if request.method == "GET" else "write"
        if not request.token:
            if level == "write" or not request.repo:
                raise Refusal(401, "Requires authentication")
        elif request.repo and not request.token.reaches(request.repo):
            if level == "write" and request.token.is_classic:
                raise not_found()
            if level == "write":
                raise Refusal(403, "Resource not accessible by personal access token")
        elif needs and not request.token.allows(needs, level):
            kind = "integration" if request.token.is_app else "personal access token"
            raise Refusal(403, f"Resource not accessible by {kind}")
        elif (needs, level) == ("contents", "write") and not request.repo.can_write(request.token):
            raise not_found()
