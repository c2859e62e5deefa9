"""A scratch repository on a real forge, which a test uses as it does those of the stand-ins.

The test's "repository" is a branch with a history of its own. It is written and judged with git and plain
requests, and not by the code under test.
"""

import os
import subprocess
import uuid
from base64 import b64encode
from contextlib import contextmanager
from urllib.parse import quote

import httpx2
import pytest

from tabloop.forges.address import api_url_of, normalise_config, token_may_go
from tests.standins.github.bare import GIT_ENVIRONMENT, BareRepo
from tests.support import HANG_SECONDS, until

CONSENT = ".tabloop-scratch"
"""The file by which a repository's default branch says that tests may write to it."""


@contextmanager
def scratch_repository(config, folder):
    """However the block ends, its branches are deleted, and its issues and pull requests closed."""
    __tracebackhide__ = True  # A traceback would show `config`, and so the token.
    if not (config["repo"] and config["auth"]):
        pytest.fail("Set both LIVE_REPOSITORY and LIVE_TOKEN.", pytrace=False)
    config = normalise_config(config)
    headers = {"Authorization": f"token {config['auth']}"}
    with httpx2.Client(headers=headers, timeout=HANG_SECONDS) as client:
        repo = ScratchRepo(config, client, folder)
        try:
            yield repo
        finally:
            repo.clean_up()


class ScratchRepo(BareRepo):
    def __init__(self, config, client, folder):
        super().__init__(folder, f"tabloop-live-{uuid.uuid4().hex[:12]}")
        self._config, self._client = config, client
        self._on_gitea = config.get("forge") == "gitea"
        self.name, self.api_url = f"{config['owner']}/{config['repo']}", api_url_of(config)
        if (status := self._send("GET", f"/contents/{CONSENT}").status_code) != 200:
            pytest.fail(
                f"{self.name} shows no file {CONSENT} (status {status}), so nothing was written. "
                "Check LIVE_TOKEN. If tests may fill that repository with rubbish, commit the file to it.",
                pytrace=False,
            )
        self.clone_url = self.api("GET", "")["clone_url"]
        assert token_may_go(self.api_url, self.clone_url), f"{self.clone_url} is on another server."
        self.make(folder, self.default_branch)
        self._copy = BareRepo(folder, self.default_branch)

    def create_repo(self, files):
        """Lets this stand for the server too."""
        self.push(files, "First commit")
        return self

    def config(self, **more):
        return self._config | {"branch": self.default_branch} | more

    def api(self, method, path, json=None):
        reply = self._send(method, path, json)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def git_bytes(self, *arguments, input=None):
        self._fetch()
        return self._copy.git_bytes(*arguments, input=input)

    def branches(self):
        self._fetch()
        return self._copy.branches()

    def push(self, files, message="Change from outside", *, branch=None):
        branch = branch or self.default_branch
        assert branch.startswith(self.default_branch), "It would not be cleaned up."
        self._fetch()
        sha = self._copy.push(files, message, branch=branch)
        self._remote("push", branch)
        until(lambda: sha in self._send("GET", f"/branches/{quote(branch)}").text)
        return sha

    def add_status(self, sha, name, state, description=None):
        self.api("POST", f"/statuses/{sha}", {"context": name, "state": state, "description": description})

    def merge_pull(self, number):
        """Squashes it. Both forges answer 405 until they have looked for conflicts."""
        method, how = ("POST", {"Do": "squash"}) if self._on_gitea else ("PUT", {"merge_method": "squash"})
        until(lambda: self._send(method, f"/pulls/{number}/merge", how).status_code != 405)

    def clean_up(self):
        """An issue or a pull request is the test's if its title holds the name of the test's branch."""
        size = "limit=50" if self._on_gitea else "per_page=100"
        claims = []
        try:
            for issue in self.api("GET", f"/issues?state=all&{size}"):
                if self.default_branch in issue["title"]:
                    claims.append(f"refs/heads/tabloop-claim-{issue['number']}")
                    if issue["state"] == "open":
                        self.api("PATCH", f"/issues/{issue['number']}", {"state": "closed"})
        finally:
            if refs := self._remote("ls-remote", f"refs/heads/{self.default_branch}*", *claims).split()[1::2]:
                self._remote("push", *(f":{ref}" for ref in refs))

    def _send(self, method, path, json=None):
        return self._client.request(method, f"{self.api_url}/repos/{self.name}{path}", json=json)

    def _fetch(self):
        own = f"refs/heads/{self.default_branch}*"
        self._remote("fetch", "--prune", "--no-tags", f"+{own}:{own}")

    def _remote(self, command, *arguments):
        credentials = b64encode(f"x-access-token:{self._config['auth']}".encode()).decode()
        result = subprocess.run(
            ["git", "--git-dir", self.path, command, self.clone_url, *arguments],
            env=os.environ
            | GIT_ENVIRONMENT
            | {
                "GIT_TERMINAL_PROMPT": "0",
                "GIT_CONFIG_COUNT": "1",
                "GIT_CONFIG_KEY_0": "http.extraHeader",
                "GIT_CONFIG_VALUE_0": f"Authorization: Basic {credentials}",
            },
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, f"git {command}: {result.stderr}"
        return result.stdout
