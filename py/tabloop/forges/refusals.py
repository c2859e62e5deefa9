"""Turns a forge's error replies into one plain message with the cure."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from tabloop.errors import Denied, NotFound, TabloopError, Transient
from tabloop.hosts import IN_BROWSER
from tabloop.hosts.http import WholeResponse, retry_after
from tabloop.hosts.secrets import redact

# GitHub asks for a minute's pause where a limit names no time.
DEFAULT_PAUSE_SECONDS = 60.0

_A_TOKEN = "a token" if IN_BROWSER else "a token as GITHUB_TOKEN"

_PROTECTED = re.compile(
    r"protected (branch|file|ref)|branch is protected|rule violations|cannot commit|through a pull request",
    re.I,
)
_UNSIGNED = re.compile(r"(verified|valid) signatures|signed commits", re.I)

# Why a GitHub token may not reach a repository that its user can. GitHub's replies do not say which.
_OUT_OF_REACH = (
    "A fine-grained token must have the repository's owner as its resource owner, and an organisation "
    "may need to approve it. As a collaborator or an outsider, use a classic token with the repo scope."
)


class BadToken(Denied):
    """The token is missing, wrong or expired, so every other request would fail too."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "forge")


class Protected(Denied):
    """A rule on the branch refused the write."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"The branch is protected ({reason}). Commit to a new branch and open a pull request."
        )
        self.wants_signature = bool(_UNSIGNED.search(reason))


class BareNotFound(NotFound):
    """A 404 to a write, which is also GitHub's way to refuse one."""


class RateLimited(Transient):
    """The forge takes no more requests for now. This one had no effect."""

    kind = "rate_limited"


class Rejected(TabloopError):
    """The forge understood the request and turned it down. `reason` holds its own words."""

    def __init__(self, service: str, status: int, reason: str) -> None:
        super().__init__(f"{service} turned the request down ({status}): {reason}.")
        self.status = status
        self.reason = reason


@dataclass(frozen=True)
class Refusals:
    """Explains error replies, for one repository on one service."""

    service: str
    repository: str
    has_token: bool

    def explain(self, method: str, url: str, reply: WholeResponse) -> TabloopError:
        status, reason = reply.status, reason_of(reply)
        spent = reply.headers.get("x-ratelimit-remaining") == "0"
        slowed = spent or "retry-after" in reply.headers or "rate limit" in reason.lower()
        if status == 429 or (status == 403 and slowed):
            return self.rate_limit(reply.headers)
        if (status >= 500 and status != 501) or status == 408:  # 501: the server has no such request
            message = f"{self.service} failed with status {status} ({reason}). Try again in a moment."
            return Transient(message, retry_after(reply.headers))
        if status == 401:
            return self.bad_token()
        if protected := protection_in(reason):
            return protected
        if status == 403:
            return self._forbidden(method, url, reason, reply.headers)
        on_github = self.service == "GitHub" and self.has_token
        if status == 404 and method != "GET":
            return BareNotFound(
                f"{self.service} answered a write to {self.repository} with “not found”. "
                "Check that what it changes still exists, and that the token's user may write there."
                + (" A classic token needs the repo scope." if on_github else "")
            )
        if status == 404:
            missing = self.not_found(self.repository or "that address")
            return NotFound(f"{missing} {_OUT_OF_REACH}") if on_github else missing
        if status < 400:
            return NotFound(f"{self.repository} has moved. Use its new name or address.")
        return Rejected(self.service, status, reason)

    def bad_token(self) -> BadToken:
        if not self.has_token:
            return BadToken(f"Without a token, {self.service} is read only. Add {_A_TOKEN} to do this.")
        return BadToken(f"{self.service} refused the token: it is wrong, expired or revoked. Make a new one.")

    def not_found(self, what: str) -> NotFound:
        access = "that the token has access to it" if self.has_token else f"add {_A_TOKEN} if it is private"
        return NotFound(f"{self.service} could not find {what}. Check the spelling, and {access}.")

    def rate_limit(self, headers: Mapping[str, str]) -> RateLimited:
        wait = retry_after(headers)
        reset = headers.get("x-ratelimit-reset", "")
        if wait is None and headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            wait = max(int(reset) - time.time(), 1)
        if wait is None:
            wait = DEFAULT_PAUSE_SECONDS
        end = time.strftime("%H:%M UTC", time.gmtime(time.time() + wait))
        span = f"{math.ceil(wait / 60)} minutes" if wait > 90 else f"{math.ceil(wait)} s"
        cure = "Try again then." if self.has_token else "Try again then, or add a token, which raises it."
        return RateLimited(
            f"{self.service}'s rate limit is reached. It ends at {end}, in {span}. {cure}", wait
        )

    def _forbidden(self, method: str, url: str, reason: str, headers: Mapping[str, str]) -> Denied:
        if "x-github-sso" in headers:
            cure = "Authorise the token for the organisation's single sign-on, in the token's settings."
        elif "archived" in reason:
            cure = "Unarchive the repository, or work on a fork."
        elif "not permitted to create" in reason:
            cure = "Allow it under Settings, Actions, General, Workflow permissions."
        elif "personal access token (classic)" in reason:
            cure = "Make a fine-grained one, with the organisation as its resource owner."
        elif not self.has_token:
            cure = "Add a token."
        elif self.service != "GitHub":
            cure = "Check the token's scopes, and what its user may do in the repository."
        else:
            level, place = "read" if method == "GET" else "write", self.repository or "the repository"
            cure = f"Give the token access to {place}, with “{_permission_for(url)}: {level}”."
            if "by personal access token" in reason:  # An app's token gets "by integration".
                no_checks = "A fine-grained token cannot read check runs. Use a classic one."
                cure = no_checks if "/check-runs" in url else f"{cure} {_OUT_OF_REACH}"
        return Denied(f"{self.service} did not allow this ({reason}). {cure}", "forge")


def protection_in(reason: str) -> Protected | None:
    """Recognise a branch protection error by its text, since its status is that of a lost race."""
    return Protected(reason) if _PROTECTED.search(reason) or _UNSIGNED.search(reason) else None


def _permission_for(url: str) -> str:
    """Infer the token permission that `url` needs. A tab cannot read the header that names it."""
    section = re.search(r"/repos/[^/]+/[^/]+/(?:commits/\w+/)?([\w-]+)", url)
    permissions = {
        "actions": "Actions",
        "check-runs": "Checks",
        "collaborators": "Metadata",
        "forks": "Administration",
        "issues": "Issues",
        "labels": "Issues",
        "pulls": "Pull requests",
        "status": "Commit statuses",
    }
    return permissions.get(section[1], "Contents") if section else "Metadata"


def reason_of(reply: WholeResponse) -> str:
    """The server's own words, on one line."""
    words = [] if reply.text.lstrip().startswith("<") else [reply.text]
    with suppress(TabloopError, KeyError, TypeError):
        body = reply.json()
        words = [body["message"]]
        for error in body.get("errors") or []:
            if isinstance(error, dict):
                error = error.get("message") or f"{error['field']} is {error['code']}"
            words.append(error)
    return " ".join(redact(": ".join(map(str, words))).split())[:400].rstrip(".") or "no reason given"
