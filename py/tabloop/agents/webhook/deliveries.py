"""Verifying and parsing webhook deliveries. Only the body is signed, so the event headers are ignored."""

import hmac
import json
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qs

from tabloop.agents.review import review_request_in
from tabloop.forges.api import login_of
from tabloop.forges.collaboration import unmark

_SIGNATURES = ("x-hub-signature-256", "x-gitea-signature", "x-forgejo-signature", "x-gogs-signature")

Subject = tuple[str, int, int]


class Trigger(NamedTuple):
    """A delivery that may call for work. The issue's text and assignees are fetched from the forge later."""

    repo: str
    number: int
    is_pull_request: bool
    sender: str
    is_remark: bool
    request: int = 0
    """The id of the comment, if it asks for a review."""
    reviewer: str = ""
    """Whom it asks."""

    @property
    def subject(self) -> Subject:
        """Deliveries with the same one are handled together. Each request for a review has its own."""
        return self.repo, self.number, self.request


def is_signed(body: bytes, headers: Mapping[str, str], secret: str) -> bool:
    expected = hmac.new(secret.encode(), body, "sha256").hexdigest().encode()
    given = [headers[name].removeprefix("sha256=").encode() for name in _SIGNATURES if name in headers]
    return bool(given) and all(hmac.compare_digest(signature, expected) for signature in given)


def trigger_in(body: bytes) -> Trigger | None:
    """Parse a delivery. None if it calls for no work; `ValueError` if it is not an event."""
    try:
        event = json.loads(parse_qs(body.decode())["payload"][0] if body.startswith(b"payload=") else body)
        match event:
            case {"action": "created", "issue": issue, "comment": comment}:
                if unmark(comment["body"])[1] is not None:  # tabloop's own
                    return None
                trigger = _trigger(event, issue, bool(issue.get("pull_request")), True)
                if trigger.is_pull_request and (request := review_request_in(comment["body"] or "")):
                    return trigger._replace(request=_number(comment["id"]), reviewer=request.name)
                return trigger
            case {"action": "submitted" | "reviewed", "pull_request": pull, "review": {}}:
                return _trigger(event, pull, True, True)
            case {"action": "opened" | "assigned" | "reopened", "issue": issue}:
                return _trigger(event, issue, False, False)
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from None
    return None


def _trigger(event: dict[str, Any], subject: dict[str, Any], is_pull: bool, is_remark: bool) -> Trigger:
    repo, number = str(event["repository"]["full_name"]), _number(subject["number"])
    return Trigger(repo, number, is_pull, login_of(event["sender"]), is_remark)


def _number(value: object) -> int:
    if type(value) is not int or not 0 < value < 2**63:
        raise ValueError("its number is not that of an issue, a pull request or a comment")
    return value
