"""Requests, replies, and the table that leads from one to the other."""

import json
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

ROUTES = []


@dataclass
class Token:
    login: str
    permissions: dict
    """The level, "read" or None, of each permission that is not "write"."""
    is_app: bool = False
    reach: tuple | None = None
    """The repositories that it was given, or None for all. Of the others it can read the public ones."""
    is_classic: bool = False

    def reaches(self, repo):
        return self.reach is None or repo.name in self.reach

    def allows(self, permission, level):
        return self.permissions.get(permission, "write") in (level, "write")


@dataclass
class Request:
    method: str
    path: str
    """As it was sent, still percent-encoded."""
    query: dict
    headers: dict = field(repr=False)
    body: bytes = field(repr=False)
    status: int | None = None
    github: Any = field(default=None, repr=False)
    token: Token | None = field(default=None, repr=False)
    repo: Any = field(default=None, repr=False)

    @property
    def json(self):
        return json.loads(self.body) if self.body else None

    @property
    def login(self):
        return self.token and self.token.login


@dataclass
class Reply:
    body: Any = None
    """Bytes as they are; anything else as JSON."""
    status: int = 200
    headers: dict = field(default_factory=dict)


class Refusal(Exception):
    def __init__(self, status, message, detail=None):
        errors = {"errors": [{"code": "custom", "message": detail}]} if detail else {}
        self.reply = Reply({"message": message, **errors, "status": str(status)}, status)


def not_found():
    return Refusal(404, "Not Found")


def route(method, template, needs=None):
    """Serve an operation of the OpenAPI schema. `~` stands for the repository; `needs` is a permission."""
    template = template.replace("~", "/repos/{owner}/{repo}")
    pattern = re.sub(r"\{(path|branch|tree_sha|ref(?=\}$))\}", r"(?P<\1>.*)", template)
    pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", pattern).replace("/contents/", "/contents/?")

    def register(handler):
        ROUTES.append((method, re.compile(pattern), template, needs, handler))
        return handler

    return register


def paged(request, items, within=None, **rest):
    size = min(int(request.query.get("per_page", 30)), request.github.largest_page)
    page = int(request.query.get("page", 1))
    headers = {}
    if page * size < len(items):
        query = urlencode({**request.query, "page": page + 1})
        headers["Link"] = f'<{request.github.link_origin}{request.path}?{query}>; rel="next"'
    part = items[(page - 1) * size : page * size]
    return Reply({"total_count": len(items), within: part, **rest} if within else part, headers=headers)
