"""Requests that find out what a token may do on GitHub, and change nothing."""

from contextlib import suppress

from tabloop.errors import NotFound
from tabloop.forges.api import Api
from tabloop.forges.github.graphql import graphql
from tabloop.forges.records import Probes

_NO_OBJECT = "0" * 39 + "1"
_READ = """query($owner: String!, $name: String!, $oid: GitObjectID!) {
  repository(owner: $owner, name: $name) { object(oid: $oid) { ... on Blob { isTruncated } } }
}"""


def probes(api: Api, branch: str, head: str | None) -> Probes:
    async def query() -> None:
        owner, name = api.name.split("/")
        await graphql(api, _READ, owner=owner, name=name, oid=_NO_OBJECT)

    async def checks() -> None:
        """Ask each source, since reading a commit's checks makes do with those that answer."""
        await api.get(f"{api.repo}/commits/{head}/status")
        with suppress(NotFound):  # a server without Actions
            await api.get(f"{api.repo}/actions/runs", head_sha=head)

    # A ref and not a blob: a blob would stay, and GitHub takes blobs from tokens that may not make a branch.
    ref = {"ref": "refs/heads/tabloop-doctor", "sha": _NO_OBJECT}
    pull = {"title": "tabloop doctor", "head": branch, "base": branch}
    return {
        "graphql": query,
        "push": lambda: api.send_invalid(f"{api.repo}/git/refs", ref),
        "pull_requests": lambda: api.send_invalid(f"{api.repo}/pulls", pull),
        "issues": lambda: api.send_invalid(f"{api.repo}/issues", {"title": ""}),
        "checks": checks,
    }
