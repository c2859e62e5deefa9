"""How a run's staged changes leave it. Each remote write is logged as an intent first."""

import asyncio
import textwrap
from functools import partial
from typing import TYPE_CHECKING, Any

from tabloop.errors import NotFound, TabloopError
from tabloop.forges.base import Commit, Intent
from tabloop.fs import FileSystem, Stage
from tabloop.hosts.secrets import redact
from tabloop.loop.log import RunLog

if TYPE_CHECKING:
    from tabloop.forges.records import PullRequest

SUBJECT_CHARS = 72

_PLACE_FIELDS = ("owner", "repo", "path", "branch")


class Committer:
    def __init__(self, log: RunLog, home: FileSystem) -> None:
        self.log, self.home = log, home
        self.fs = home
        """Where the run works: at home, until it commits to another branch, and from then on there."""
        self.for_issue = False
        """Set by the issue workflow. It alone applies the labels' limits, so it alone commits its runs."""
        self._turn = asyncio.Lock()
        self._looked_into: dict[str, Any] | None = None
        self._tried_to_open = False

    async def stage(self) -> Stage:
        async with self._turn:
            return await self._stage()

    async def require_own_place(self) -> None:
        """A run that is resumed with the wrong `fs` must not carry its changes there."""
        if not self.home.branch:  # The default one, whose name the forge knows.
            await self.home.initialize()
        began_in = self.log.state.setup.get("place") or {}
        place = {name: began_in[name] for name in _PLACE_FIELDS if name in began_in}
        if not place.items() <= self.home.location.items():
            where = "/".join(place.values())
            raise TabloopError(f"Run {self.log.id} works on {where}. Resume it there, or start a new run.")

    @property
    def has_loose_ends(self) -> bool:
        return self.log.state.intent not in (None, self._looked_into) or self._unopened() is not None

    async def tie_loose_ends(self) -> None:
        """After a crash or a stop: find out whether the announced commit landed, and finish proposing it."""
        async with self._turn:
            await self._recover()
        if wording := self._unopened():
            try:
                await self.open_pull_request(wording)
            except TabloopError as error:
                self.log.notice("warning", f"The pull request is still not open. {error}")
                await self.log.save()

    async def commit(
        self, message: str | None = None, proposal: dict[str, Any] | None = None
    ) -> Commit | None:
        if self.log.state.setup.get("for_issue") and not self.for_issue:
            raise TabloopError(
                "These changes are for an issue. Open their pull request under Issues, "
                "or with `tabloop implement`."
            )
        async with self._turn:
            recovered = await self._recover()
            stage = await self._stage()
            if not stage.paths:
                return recovered
            await self.require_own_place()
            paths, branch = list(stage.paths), proposal["branch"] if proposal else None
            text = f"Committing {_files(paths)} to {branch or self.fs.branch}."
            announce = partial(self._announce, text, paths, proposal)
            message = redact(message or "").strip() or self.suggested_message()
            commit = await stage.commit(message, branch=branch, on_intent=announce)
            await self._record(commit, paths)
            return commit

    async def revert(self, sha: str) -> Commit:
        async with self._turn:
            await self._recover()
            await self._stage()
            commit = await self.fs.revert(
                sha, on_intent=partial(self._announce, f"Undoing {sha[:7]}.", [], None)
            )
            await self._record(commit, [], reverts=sha)
            return commit

    async def open_pull_request(self, wording: dict[str, Any]) -> "PullRequest":
        """For the branch that the run has committed to. Asking twice finds the first one."""
        state, hub = self.log.state, self.home.hub
        if state.proposal is None or hub is None:
            raise TabloopError("There is nothing to propose: no change is staged. Make one first.")
        self._tried_to_open = True
        await self.home.initialize()
        proposal, owner = state.proposal, state.proposal["repository"].partition("/")[0]
        on_fork = proposal["repository"].lower() != self.home.repository.name.lower()
        pull = await hub.open_pull_request(
            head=f"{owner}:{proposal['branch']}" if on_fork else proposal["branch"],
            base=self.home.branch,
            **wording,
        )
        if state.pull_request is None or state.pull_request["url"] != pull.url:
            text = f"Opened pull request #{pull.number}." if pull.number else pull.note
            self.log.notice("pull_request", text, url=pull.url, number=pull.number, branch=proposal["branch"])
            await self.log.save()
        return pull

    def suggested_message(self) -> str:
        written = self.log.stage.messages if self.log.stage else []
        if len(written) == 1:
            return written[0]
        request = self.log.state.request.strip() or "Update files"
        subject = textwrap.shorten(request.splitlines()[0], SUBJECT_CHARS, placeholder="…")
        if subject == "…":  # One long word, or a script without spaces.
            subject = request[: SUBJECT_CHARS - 1] + "…"
        return "\n\n".join(filter(None, [subject, "\n".join(f"- {line}" for line in written)]))

    def _unopened(self) -> dict[str, Any] | None:
        state = self.log.state
        if state.proposal is None or self._tried_to_open:
            return None
        opened = state.pull_request is not None and state.pull_request["branch"] == state.proposal["branch"]
        return None if opened else state.proposal["wording"]

    async def _stage(self) -> Stage:
        proposal = self.log.state.proposal
        if proposal and (self.fs is self.home or self.fs.branch != proposal["branch"]):
            await self._move_to(proposal)
        if self.log.stage is None:
            self.log.stage = self.fs._stage(await self.log.staged_records())
        return self.log.stage

    async def _move_to(self, proposal: dict[str, Any]) -> None:
        await self.home.initialize()
        at_home = proposal["repository"].lower() == self.home.repository.name.lower()
        forge = self.home.forge if at_home else await self.home.forge.fork()
        branch = FileSystem(forge, proposal["branch"], store=self.log.store)
        try:
            await branch.initialize()
        except NotFound:
            return  # Merged and deleted, so home has the work.
        await self.log.save()
        self.fs, self.log.stage = branch, None

    async def _recover(self) -> Commit | None:
        announced = self.log.state.intent
        if announced is None or announced is self._looked_into:
            return None
        commit = await (await self._stage()).recover(announced["intent"])
        await self._record(commit, announced["paths"])
        self._looked_into = announced
        return commit

    async def _announce(
        self, text: str, paths: list[str], proposal: dict[str, Any] | None, intent: Intent
    ) -> None:
        self.log.notice("intent", text, intent=intent, paths=paths, proposal=proposal)
        await self.log.save()

    async def _record(self, commit: Commit | None, paths: list[str], **more: Any) -> None:
        if commit:
            fields = {
                name: getattr(commit, name) for name in ("sha", "message", "branch", "repository", "url")
            }
            self.log.add("commit", fields | {"paths": paths} | more)
        await self.log.save()


def _files(paths: list[str]) -> str:
    return paths[0] if len(paths) == 1 else f"{len(paths)} files"
