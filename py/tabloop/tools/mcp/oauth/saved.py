"""Where a sign-in is kept: in a tab among the page's settings, elsewhere in a file of the user's alone."""

import asyncio
import hashlib
import os
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from tabloop.errors import Busy, StorageError
from tabloop.hosts import IN_BROWSER, current_host
from tabloop.hosts.secrets import register_secret
from tabloop.hosts.store import decode_record, encode_record

LOCK_SECONDS = 90.0
ECHO_SECONDS = 5.0
_PAUSE_SECONDS = 0.05


@dataclass(frozen=True, repr=False)
class Grant:
    """One sign-in: its tokens, and all that renewing them takes. Every field is text, as in any setting."""

    server_name: str = ""
    resource: str = ""
    issuer: str = ""
    token_endpoint: str = ""
    revocation_endpoint: str = ""
    client_id: str = ""
    client_secret: str = ""
    """One that registration gave. One from the configuration stays there."""
    auth_methods: str = "none"
    """The ways to present the client to the token endpoint, in the order to try them, between spaces."""
    scope: str = ""
    """What the user was asked for."""
    lacking_scope: str = ""
    """What the server has wanted since, which the next sign-in adds."""
    access_token: str = ""
    refresh_token: str = ""
    renew_at: str = ""
    """In seconds since 1970."""

    def __post_init__(self) -> None:
        for secret in (self.access_token, self.refresh_token, self.client_secret):
            register_secret(secret)

    @property
    def is_due(self) -> bool:
        return not self.access_token or (self.renew_at.isdecimal() and time.time() >= int(self.renew_at))


class SavedGrant(ABC):
    """The place of the sign-in for one address. Read it for each request: others may renew or remove it."""

    def __init__(self, url: str) -> None:
        self.key = _digest(url)

    @abstractmethod
    def load(self) -> Grant | None: ...

    @abstractmethod
    async def save(self, grant: Grant) -> None: ...

    async def is_spent(self, grant: Grant) -> bool:
        """Whether its refresh token has been traded for another, though `load` still gives it."""
        return False

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """Wait for a turn among tabs and processes. Using a refresh token twice can end the sign-in."""
        deadline = time.monotonic() + LOCK_SECONDS
        async with AsyncExitStack() as stack:
            while True:
                try:
                    await stack.enter_async_context(current_host().store.lock(f"sign-in {self.key}"))
                    break
                except Busy:
                    if time.monotonic() > deadline:
                        raise
                await asyncio.sleep(_PAUSE_SECONDS)
            yield


def saved_grant(url: str) -> SavedGrant:
    return GrantSetting(url) if IN_BROWSER else GrantFile(url)


class GrantFile(SavedGrant):
    """On CPython. It lies with the runs, since people copy and publish their config folders."""

    def __init__(self, url: str) -> None:
        from tabloop.hosts.cpython import data_folder

        super().__init__(url)
        self._path = data_folder() / "sign-ins" / f"{self.key}.json"
        for path in self._path.parent.glob("*.json"):
            with suppress(StorageError):
                _read(path)  # This hides every server's tokens, in case a command prints the folder.

    def load(self) -> Grant | None:
        return _read(self._path)

    async def save(self, grant: Grant) -> None:
        folder = self._path.parent
        try:
            for each in (folder.parent, folder):
                each.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, temporary = tempfile.mkstemp(dir=folder)  # with mode 0600
            with os.fdopen(descriptor, "wb") as file:
                file.write(encode_record(asdict(grant)))
                file.flush()
                os.fsync(descriptor)
            Path(temporary).replace(self._path)
        except OSError as error:
            raise StorageError(f"Cannot save the sign-in in {folder}: {error.strerror}.") from None

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)


def _read(path: Path) -> Grant | None:
    try:
        return _grant(decode_record(path.read_bytes(), str(path)))
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return None  # The next sign-in replaces a damaged file.
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}. Mend or remove it.") from None


class GrantSetting(SavedGrant):
    """In a tab. The page makes and removes the setting, and decides whether it outlasts the tab."""

    @property
    def name(self) -> str:
        return f"tabloop-sign-in {self.key}"

    def load(self) -> Grant | None:
        from tabloop.hosts.browser.page import setting

        return _grant(values) if (values := setting(self.name)) else None

    async def save(self, grant: Grant) -> None:
        from tabloop.hosts.browser.page import replace_setting

        before = self.load()
        replace_setting(self.name, asdict(grant))
        if before and before.refresh_token not in ("", grant.refresh_token) and grant.refresh_token:
            await current_host().store.write({self._spent: _digest(before.refresh_token).encode()})
        await _until(lambda: self.load() != before or before == grant)

    async def is_spent(self, grant: Grant) -> bool:
        # A lock passes between tabs sooner than a change to localStorage does, so the store has to tell.
        # In a duplicate of a tab that keeps its keys to itself, the new token never arrives.
        if await current_host().store.get([self._spent]) != [_digest(grant.refresh_token).encode()]:
            return False
        await _until(lambda: self.load() != grant)
        return True

    @property
    def _spent(self) -> str:
        return f"spent/{self.key}"


async def _until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + ECHO_SECONDS
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(_PAUSE_SECONDS)


def _grant(values: Mapping[str, Any]) -> Grant:
    return Grant(**{each.name: str(values[each.name]) for each in fields(Grant) if each.name in values})


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
