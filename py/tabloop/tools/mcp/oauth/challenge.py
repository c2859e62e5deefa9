"""What a server asks for when it refuses a request (RFC 6750, section 3)."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from tabloop.errors import Denied

# A parameter, or else a word that stands alone and so names a scheme.
_PART = re.compile(r'([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?')


@dataclass(frozen=True)
class Challenge:
    """A Bearer challenge. It is empty where the server sent none, or the browser hides it."""

    metadata_url: str = ""
    scopes: tuple[str, ...] = ()
    lacks_scope: bool = False

    @classmethod
    def from_headers(cls, headers: Mapping[str, str]) -> "Challenge":
        scheme, fields = "", dict[str, str]()
        for part in _PART.finditer(headers.get("www-authenticate", "")):
            name, quoted, bare = part.groups()
            if quoted is None and bare is None:
                scheme = name.lower()
            elif scheme == "bearer":
                fields.setdefault(name.lower(), bare or re.sub(r"\\(.)", r"\1", quoted or ""))
        return cls(
            fields.get("resource_metadata", ""),
            tuple(fields.get("scope", "").split()),
            fields.get("error") == "insufficient_scope",
        )


class SignInNeeded(Denied):
    """The server refused a request and did nothing. After a sign-in it may take it."""

    def __init__(self, message: str, challenge: Challenge) -> None:
        super().__init__(message)
        self.challenge = challenge
