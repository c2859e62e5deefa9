"""The one question for each repository: whether packages may be downloaded for it."""

import asyncio

from tabloop.errors import Denied
from tabloop.fs import Worktree
from tabloop.hosts.store import Store, encode_record
from tabloop.tools.base import ToolContext

CONSENTS = "consents/packages/"


async def repository_key(worktree: Worktree) -> str:
    """What a repository's consents are stored under."""
    repository = await worktree.branch.open()
    return repository.web_url or repository.name


async def has_consent(store: Store, key: str) -> bool:
    return await store.get([CONSENTS + key]) != [None]


async def store_consent(store: Store, key: str) -> None:
    await store.write({CONSENTS + key: encode_record({})})


class PackageConsent:
    """A yes from the user is stored. A no holds until they next send a message."""

    def __init__(self) -> None:
        self._asking = asyncio.Lock()
        self._is_given = False
        self._refusal = ""

    async def require(self, context: ToolContext, package: str) -> None:
        async with self._asking:
            if not (self._is_given or self._refusal):
                await self._ask(context, package)
        if self._refusal:
            raise Denied(self._refusal)

    async def _ask(self, context: ToolContext, package: str) -> None:
        repository = await context.worktree.branch.open()
        key = await repository_key(context.worktree)
        try:
            if not await has_consent(context.run.store, key):
                question = {"repository": repository.name, "packages": [package]}
                # What `allow` lets through was given for this run alone.
                if await context.ask("install_packages", question):
                    await store_consent(context.run.store, key)
            self._is_given = True
        except Denied as refusal:
            self._refusal = str(refusal)
