"""A real Gitea server, from conda-forge, on loopback."""

import getpass
import itertools
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2

from tests.standins.github.bare import GIT_ENVIRONMENT, BareRepo
from tests.support import conda_bin, free_port, running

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
        self.gitea, self.name = gitea, name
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
                f"http.extraHeader=Authorization: token {self.gitea.token()}",
                "push",
                self.clone_url,
                branch,
            )
        while was_empty and self.api("GET", "")["empty"]:  # Gitea takes note of a push in the background.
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
