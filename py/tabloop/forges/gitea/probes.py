"""Requests that find out what a token may do on Gitea, and change nothing."""

from tabloop.forges.api import Api
from tabloop.forges.records import Probes


def probes(api: Api, head: str | None) -> Probes:
    # Each write lacks a required field.
    return {
        "push": lambda: api.send_invalid(f"{api.repo}/branches", {"new_branch_name": ""}),
        "pull_requests": lambda: api.send_invalid(f"{api.repo}/pulls", {"title": ""}),
        "issues": lambda: api.send_invalid(f"{api.repo}/issues", {"title": ""}),
        "checks": lambda: api.get(f"{api.repo}/commits/{head}/status"),
    }
