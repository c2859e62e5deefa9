"""A real Gitea server, from conda-forge, on loopback."""

import getpass
import itertools
import os
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx2

from tests.standins.github.bare import GIT_ENVIRONMENT, BareRepo
from tests.support import HANG_SECONDS, conda_bin, free_port, running, until

PASSWORD = "only-for-tests-1"
DOCUMENTED_SCOPES = ["write:repository", "write:issue", "read:user"]
SETTINGS = """
RUN_USER = {user}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[repository]
ROOT = {folder}/repositories
DEFAULT_REPO_UNITS = repo.code,repo.issues,repo.pulls
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cors]
ENABLED = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[log]
LEVEL = Warn
"""


@contextmanager
def start_gitea():
    """Its users are `owner`, `bot` and `stranger`."""
    programs, port = conda_bin("gitea=1.25"), free_port()
    with tempfile.TemporaryDirectory(prefix="gitea-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "custom/conf").mkdir(parents=True)
        (folder / "custom/conf/app.ini").write_text(
            SETTINGS.format(user=getpass.getuser(), port=port, folder=folder)
        )
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        options = {"env": {"PATH": path, "HOME": name, "USER": getpass.getuser(), "GITEA_WORK_DIR": name}}
        options["stdout"] = subprocess.DEVNULL
        admin = ["--username", "admin", "--password", PASSWORD, "--email", "admin@example.test", "--admin"]
        subprocess.run([programs / "gitea", "migrate"], check=True, **options)
        subprocess.run([programs / "gitea", "admin", "user", "create", *admin], check=True, **options)
        with running([programs / "gitea", "web"], port, **options), httpx2.Client(timeout=120) as client:
            yield Gitea(f"http://127.0.0.1:{port}", folder, client)


class Gitea:
    def __init__(self, url, folder, client):
        self.url, self.folder, self._client = url, folder, client
        self._numbers = itertools.count(1)
        self._tokens = {}
        for login in ("owner", "bot", "stranger"):
            user = {"username": login, "password": PASSWORD, "email": f"{login}@example.test"}
            self._send(
                "POST", "/admin/users", user | {"must_change_password": False}, auth=("admin", PASSWORD)
            )
            scopes = {"name": "tests", "scopes": ["all"] if login == "owner" else DOCUMENTED_SCOPES}
            self._tokens[login] = self._send(
                "POST", f"/users/{login}/tokens", scopes, auth=(login, PASSWORD)
            )["sha1"]

    def token(self, login="owner"):
        return self._tokens[login]

    def scoped_token(self, login, *scopes):
        fields = {"name": f"token{next(self._numbers)}", "scopes": scopes}
        return self._send("POST", f"/users/{login}/tokens", fields, auth=(login, PASSWORD))["sha1"]

    def api(self, method, path, json=None, *, login="owner"):
        return self._send(method, path, json, headers={"Authorization": f"token {self.token(login)}"})

    def create_repo(self, files=None, *, private=False):
        """A repository of `owner`, with a new name, to which `bot` may write."""
        data = self.api("POST", "/user/repos", {"name": f"project{next(self._numbers)}", "private": private})
        repo = GiteaRepo(self, data["full_name"])
        # This hook starts the whole program on every push, only to guard refs/pull/.
        (repo.path / "hooks/update.d/gitea").unlink()
        repo.api("PUT", "/collaborators/bot", {"permission": "write"})
        if files:
            repo.push(files, "First commit", author="owner")
        return repo

    def _send(self, method, path, json, **options):
        reply = self._client.request(method, f"{self.url}/api/v1{path}", json=json, **options)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None


class GiteaRepo(BareRepo):
    """Read straight from the server's disk, and pushed to over HTTP."""

    def __init__(self, gitea, name):
        super().__init__(gitea.folder / f"repositories/{name}.git")
        self.gitea, self.name, self.owner = gitea, name, name.partition("/")[0]
        self.url = f"{gitea.url}/{name}"
        self.clone_url = f"{self.url}.git"

    def config(self, login="owner", **more):
        owner, repo = self.name.split("/")
        auth = {"auth": self.gitea.token(login)} if login else {}
        return {
            "forge": "gitea",
            "owner": owner,
            "repo": repo,
            "api_url": f"{self.gitea.url}/api/v1",
            **auth,
            **more,
        }

    def api(self, method, path, json=None, *, login="owner"):
        return self.gitea.api(method, f"/repos/{self.name}{path}", json, login=login)

    def push(self, files, message="Change from outside", *, branch=None, author="outsider"):
        branch, was_empty = branch or self.default_branch, not self.branches()
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(
                ["git", "clone", "-qs", "--bare", self.path, folder],
                env=GIT_ENVIRONMENT,
                capture_output=True,
                check=True,
            )
            clone = BareRepo(folder)
            sha = clone.push(files, message, branch=branch, author=author)
            clone.git(
                "-c",
                f"http.extraHeader=Authorization: token {self.gitea.token(self.owner)}",
                "push",
                self.clone_url,
                branch,
            )
        while (
            was_empty and self.api("GET", "", login=self.owner)["empty"]
        ):  # Gitea takes note of a push in the background.
            time.sleep(0.05)
        return sha

    def protect(self, branch=None):
        self.api("POST", "/branch_protections", {"rule_name": branch or self.default_branch})

    def add_issue(self, title, body="", *, author="owner", labels=(), assignees=()):
        known = {label["name"]: label["id"] for label in self.api("GET", "/labels")}
        ids = [
            known.get(name) or self.api("POST", "/labels", {"name": name, "color": "888888"})["id"]
            for name in labels
        ]
        fields = {"title": title, "body": body, "labels": ids, "assignees": list(assignees)}
        return self.api("POST", "/issues", fields, login=author)["number"]

    def add_comment(self, number, body, *, author="owner"):
        return self.api("POST", f"/issues/{number}/comments", {"body": body}, login=author)

    def upload(self, to, name, data):
        """Attach a file to the issue or the comment at that path of the API. Returns its UUID."""
        headers = {"Authorization": f"token {self.gitea.token(self.owner)}"}
        path, files = f"/repos/{self.name}{to}/assets", {"attachment": (name, data)}
        return self.gitea._send("POST", path, None, headers=headers, files=files)["uuid"]

    def add_fork(self, owner="stranger"):
        """A fork with all the branches, to `push` to. Its pull requests have the head `owner:branch`."""
        return GiteaRepo(self.gitea, self.api("POST", "/forks", {}, login=owner)["full_name"])

    def add_pull(self, head, base="main", *, title="A change", body="", author="owner", draft=False):
        """Returns its number."""
        fields = {"head": head, "base": base, "title": f"WIP: {title}" if draft else title, "body": body}
        return self._when_ready("POST", "/pulls", fields, login=author)["number"]

    def close_pull(self, number):
        self.api("PATCH", f"/pulls/{number}", {"state": "closed"})

    def reopen_pull(self, number):
        self.api("PATCH", f"/pulls/{number}", {"state": "open"})

    def merge_pull(self, number, method="squash", delete_branch=False):
        """`method` is squash or merge."""
        head = self.api("GET", f"/pulls/{number}")["head"]
        until(lambda: self.git("rev-parse", f"refs/pull/{number}/head") == head["sha"])
        self._when_ready("POST", f"/pulls/{number}/merge", {"Do": method})
        if delete_branch:
            GiteaRepo(self.gitea, head["repo"]["full_name"]).delete_branch(head["label"])

    def delete_branch(self, name):
        """Returns once Gitea has closed the branch's pull requests, which it does in the background."""
        self._when_ready("DELETE", f"/branches/{quote(name)}", login=self.owner)
        base = (self.api("GET", "", login=self.owner).get("parent") or {}).get("full_name", self.name)

        def open_heads():
            pulls = self.gitea.api("GET", f"/repos/{base}/pulls?state=open")
            return [(pull["head"]["repo"]["full_name"], pull["head"]["label"]) for pull in pulls]

        until(lambda: (self.name, name) not in open_heads())

    def add_review(self, number, body="", *, state="CHANGES_REQUESTED", author="owner", comments=()):
        """`state` is also APPROVED, COMMENTED or PENDING. `comments` holds (path, line, text).

        A negative line is on the old side.
        """
        event = {"CHANGES_REQUESTED": "REQUEST_CHANGES", "COMMENTED": "COMMENT"}.get(state, state)
        lines = [
            {"path": path, "old_position" if line < 0 else "new_position": abs(line), "body": text}
            for path, line, text in comments
        ]
        fields = {"event": event, "body": body, "comments": lines}
        return self.api("POST", f"/pulls/{number}/reviews", fields, login=author)

    def add_status(self, sha, name, state, description=None):
        """`state` is pending, success, failure or error."""
        self.api("POST", f"/statuses/{sha}", {"context": name, "state": state, "description": description})

    def _when_ready(self, method, path, json=None, *, login="owner"):
        """Repeat a request while Gitea has not yet noted a branch (404) or checked for conflicts (405)."""
        deadline = time.monotonic() + HANG_SECONDS
        while True:
            try:
                return self.api(method, path, json, login=login)
            except AssertionError as error:
                if not re.search(r": (404|405 .*try again)", str(error)) or time.monotonic() > deadline:
                    raise
            time.sleep(0.1)
