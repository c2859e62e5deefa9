"""The one question for each repository: whether packages may be downloaded for it."""

import asyncio

from tabloop.errors import Denied
from tabloop.hosts.store import encode_record
from tabloop.tools.base import ToolContext

CONSENTS = "consents/packages/"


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
        key = CONSENTS + (repository.web_url or repository.name)
        try:
            if await context.run.store.get([key]) == [None]:
                question = {"repository": repository.name, "packages": [package]}
                # What `allow` lets through was given for this run alone.
                if await context.ask("install_packages", question):
                    await context.run.store.write({key: encode_record({})})
            self._is_given = True
        except Denied as refusal:
            self._refusal = str(refusal)
