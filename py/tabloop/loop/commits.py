"""How a run's staged changes leave it. Each remote write is logged as an intent first."""

import asyncio
import textwrap
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from tabloop.errors import Conflict, NotFound, TabloopError
from tabloop.forges.base import Commit, Intent, blob_sha
from tabloop.fs import FileSystem, Worktree
from tabloop.fs.filesystem import nothing_to_undo
from tabloop.hosts.secrets import redact
from tabloop.loop.config import RunConfig
from tabloop.loop.events import CommitData, CommitIntent, Proposal, Wording
from tabloop.loop.log import RunLog

if TYPE_CHECKING:
    from tabloop.forges.records import PullRequest

SUBJECT_CHARS = 72
LANDING_SECONDS = 120.0
"""How long after its sender died a request for a commit may still land."""

_PLACE_FIELDS = ("owner", "repo", "path", "branch")


class Undo(NamedTuple):
    """The changes that take a commit back."""

    sha: str
    message: str
    worktree: Worktree


class Committer:
    """Opens a run's worktree on the right branch, and commits, proposes and undoes for it."""

    def __init__(self, log: RunLog, config: RunConfig, home: FileSystem) -> None:
        self.log, self.config, self.home = log, config, home
        self.fs = home
        """Where the run works: at home, until it commits to another branch, and from then on there."""
        self.undo: Undo | None = None
        """One that waits for its conflicts to be settled."""
        self._lock = asyncio.Lock()
        self._not_landed: CommitIntent | None = None
        self._tried_to_open = False
        self._gone: Proposal | None = None
        """The log's proposal, if its branch was found to be deleted."""

    async def worktree(self) -> Worktree:
        async with self._lock:
            return await self._worktree()

    async def open(self) -> Worktree:
        """For a run that starts or goes on: take up the branch's head, and finish what a crash left."""
        await self.home.refresh()
        await self._require_own_place()
        await self.recover_pending_writes()
        await self._refresh_other_branch()
        worktree = await self.worktree()
        worktree.forget_ended_conflicts()
        return worktree

    async def review_id(self, worktree: Worktree) -> str:
        """Changes whenever the staged files do, or the branch that they would go to."""
        repository = await worktree.branch.open()
        files = [(path, worktree.staged[path].fingerprint) for path in worktree.paths]
        return blob_sha(ascii([repository.name, worktree.branch.name, files]).encode())

    @property
    def has_pending_writes(self) -> bool:
        return self._pending_commit() is not None or self._pending_pull_request() is not None

    async def recover_pending_writes(self) -> None:
        """After a crash or a stop: find out whether the announced commit landed, and finish proposing it."""
        async with self._lock:
            await self._recover()
        if wording := self._pending_pull_request():
            try:
                await self.open_pull_request(wording)
            except TabloopError as error:
                self.log.add(
                    "notice", {"kind": "warning", "text": f"The pull request is still not open. {error}"}
                )
                await self.log.save()

    async def commit(
        self, message: str | None = None, proposal: Proposal | None = None, reviewed: str | None = None
    ) -> Commit | None:
        if self.log.start["for_issue"] and not self.config.for_issue:
            raise TabloopError(
                "These changes are for an issue. Open their pull request under Issues, "
                "or with `tabloop implement`."
            )
        async with self._lock:
            recovered = await self._recover()
            worktree = await self._worktree()
            if not worktree.staged:
                return recovered
            if reviewed and reviewed != await self.review_id(worktree):
                raise TabloopError(
                    "Nothing was committed: the changes, or their branch, are no longer those that you saw. "
                    "Look them over, then commit again."
                )
            if undo := self.undo:
                self.undo = None
                self.log.add("notice", {"kind": "info", "text": f"The undo of {undo.sha[:7]} was cancelled."})
            await self._require_own_place()
            paths, message = list(worktree.paths), redact(message or "").strip() or self.suggested_message()
            if proposal:
                await self._refresh_other_branch()
                worktree = await self._worktree()
            else:
                await self._refuse_if_branch_is_gone()
            fs = await self._start_branch(proposal, worktree) if proposal else self.fs
            text = f"Committing {paths[0] if len(paths) == 1 else f'{len(paths)} files'} to {fs.branch}."
            planned: CommitIntent = {
                "kind": "intent",
                "text": text,
                "intent": {},
                "paths": paths,
                "proposal": proposal,
            }
            try:
                commit = await worktree.commit(
                    message, to=fs.as_branch(), on_intent=partial(self._announce, planned)
                )
            except Conflict as conflict:
                text = f"Not committed: someone else changed the same part of {', '.join(conflict.paths)}."
                self.log.add("notice", {"kind": "conflict", "text": text})
                await self.log.save()
                raise
            except NotFound:
                await self._refresh_other_branch()
                await self._refuse_if_branch_is_gone()
                raise
            if commit:
                self.fs = fs
                await self._record(commit, planned)
            elif not (commit := await self._recover()):  # An earlier try may have landed just now.
                self.log.add("notice", {"kind": "info", "text": f"{fs.branch} has these changes already."})
                await self.log.save()
            return commit

    async def revert(self, sha: str) -> Commit:
        """Undo a commit, on the branch that the run made it on."""
        async with self._lock:
            await self._recover()
            worktree, sha = await self._worktree(), sha.strip()
            if self.undo is None or self.undo.sha != sha:
                made = next(
                    (each for each in self.log.state.commits if sha and each["sha"].startswith(sha)), None
                )
                fs = await self._branch_of(made) if made else self.fs
                undo = fs.new_worktree()
                self.undo = Undo(sha, await undo.stage_revert(sha), undo)
            _, message, undo = self.undo
            paths = list(undo.paths)
            planned: CommitIntent = {
                "kind": "intent",
                "text": f"Undoing {sha[:7]}.",
                "intent": {},
                "paths": [],
                "proposal": None,
                "reverts": sha,
            }
            try:
                commit = await undo.commit(message, on_intent=partial(self._announce, planned))
            except Conflict as conflict:
                changed = ", ".join(conflict.paths)
                text = f"{sha[:7]} is not undone: the same part of {changed} has changed since."
                self.log.add("notice", {"kind": "conflict", "text": text})
                await self.log.save()
                raise
            self.undo = None
            if commit is None:
                error = nothing_to_undo(sha, undo.branch.name)
                self.log.add("notice", {"kind": "nothing_to_undo", "text": str(error), "sha": sha})
                await self.log.save()
                raise error
            for path in paths:  # What the model wrote there is gone, and no base for its next write.
                if path not in worktree.staged:
                    worktree.merge_bases.put(path, None)
            await self._record(commit, planned)
            return commit

    async def open_pull_request(self, wording: Wording) -> "PullRequest":
        """For the branch that the run has committed to. Asking twice finds the first one."""
        state, collaboration = self.log.state, self.home.collaboration
        assert state.proposal and collaboration
        self._tried_to_open = True
        await self.home.initialize()
        branch, owner = state.proposal["branch"], state.proposed_in.partition("/")[0]
        head = branch if self._is_home(state.proposed_in) else f"{owner}:{branch}"
        pull = await collaboration.open_pull_request(head=head, base=self.home.branch, **wording)
        if state.pull_request is None or state.pull_request["url"] != pull.url:
            text = f"Opened pull request #{pull.number}." if pull.number else pull.note
            self.log.add(
                "notice",
                {
                    "kind": "pull_request",
                    "text": text,
                    "url": pull.url,
                    "number": pull.number,
                    "branch": branch,
                },
            )
            await self.log.save()
        return pull

    async def rewind(self, later: list[CommitData]) -> None:
        """For a fork: take the run's `later` commits back out of the worktree's files."""
        worktree = await self.worktree()
        if later:
            await worktree.branch.refresh()
            here = (self.fs.repository.name.lower(), self.fs.branch)
            await worktree.rewind(
                [c["sha"] for c in later[::-1] if (c["repository"].lower(), c["branch"]) == here]
            )

    def suggested_message(self) -> str:
        """The message that came with the writes, if one covers them all, or else what the user asked for."""
        staged = filter(None, self.log.state.files.get("staged", {}).values())
        written = list(dict.fromkeys(text for record in staged for text in record["messages"]))
        if len(written) == 1 and written[0]:
            return written[0]
        request = self.log.state.request.strip() or "Update files"
        subject = textwrap.shorten(request.splitlines()[0], SUBJECT_CHARS, placeholder="…")
        if subject == "…":  # One long word, or a script without spaces.
            subject = request[: SUBJECT_CHARS - 1] + "…"
        return "\n\n".join(filter(None, [subject, "\n".join(f"- {line}" for line in written if line)]))

    async def _require_own_place(self) -> None:
        """Refuse a run that was resumed with another `fs`, which must not get its changes."""
        if not self.home.branch:  # The default one, whose name the forge knows.
            await self.home.initialize()
        began_in = (self.log.state.start["place"] if self.log.state.start else None) or {}
        place = {name: began_in[name] for name in _PLACE_FIELDS if name in began_in}
        if not place.items() <= self.home.location.items():
            where = "/".join(place.values())
            raise TabloopError(f"Run {self.log.id} works on {where}. Resume it there, or start a new run.")

    async def _worktree(self) -> Worktree:
        state = self.log.state
        if state.proposal is None:
            self.fs = self.home
        elif self.fs is self.home or self.fs.branch != state.proposal["branch"]:
            try:
                self.fs = await self._file_system(state.proposed_in, state.proposal["branch"])
                self._gone = None
            except NotFound:
                await self._go_home()
        if self.log.worktree is None:
            worktree = self.fs.new_worktree()
            await worktree.restore(state.files, self.log.content)
            if worktree.branch.repository and state.commits and state.commits[-1]["sha"] != self.fs.head:
                # Another tab or process may have made that commit since the branch was opened here.
                await (self.home.refresh() if self.fs is self.home else self._refresh_other_branch())
            self.log.worktree = worktree
        self.log.worktree.branch = self.fs.as_branch()
        return self.log.worktree

    async def _refresh_other_branch(self) -> None:
        if self.fs is not self.home:
            try:
                await self.fs.refresh()
            except NotFound:
                await self._go_home()

    async def _go_home(self) -> None:
        """The run's other branch is deleted. If it was merged first, home's head has its work."""
        if not self._gone:
            await self.home.refresh()
        self.fs, self._gone = self.home, self.log.state.proposal

    async def _refuse_if_branch_is_gone(self) -> None:
        """Refuse once, so that work meant for a pull request does not land at home unasked."""
        if self._gone and self._gone == self.log.state.proposal:
            gone, home = self._gone["branch"], self.home.branch
            text = f"The branch {gone} is gone, as after a merge, so the run is back on {home}."
            self.log.add("notice", {"kind": "branch_gone", "text": text})
            self._gone = None
            await self.log.save()
            raise NotFound(f"{text} Nothing was committed. Commit again, or open a new pull request.")

    async def _file_system(self, repository: str, branch: str) -> FileSystem:
        """An existing branch, at home or on the user's fork."""
        for fs in (self.home, self.fs):
            name = (await fs.as_branch().open()).name
            if (name.lower(), fs.branch) == (repository.lower(), branch):
                return fs
        forge = self.home.forge if self._is_home(repository) else await self.home.forge.fork()
        fs = FileSystem(forge, branch, store=self.log.store)
        await fs.initialize()
        return fs

    async def _branch_of(self, commit: CommitData) -> FileSystem:
        try:
            fs = await self._file_system(commit["repository"], commit["branch"])
            await fs.refresh()
        except NotFound:
            raise NotFound(
                f"The branch {commit['branch']} is gone, so there is nothing to undo there. "
                "If its pull request was merged, revert that."
            ) from None
        return fs

    def _is_home(self, repository: str) -> bool:
        return repository.lower() == self.home.repository.name.lower()

    async def _start_branch(self, proposal: Proposal, worktree: Worktree) -> FileSystem:
        """The branch to commit to, started at the snapshot, on the user's fork if they may not push."""
        name, own = proposal["branch"], worktree.branch
        can_push = (await own.open()).can_push
        if name == own.name and can_push:
            return self.fs
        if own.snapshot.commit is None:
            raise TabloopError(
                f"The repository is empty, so {name} has nothing to start from. Use {own.name}."
            )
        forge = own.forge if can_push else await own.forge.fork()
        if proposal["wording"] and name not in self.log.state.own_branches:
            with suppress(NotFound):
                if (name, await forge.head(name)) not in self.log.state.announced_branches:
                    raise TabloopError(
                        f"There is a branch {name} already, and it is not this run's. Choose a new name."
                    )
            text = f"Creating the branch {name}."
            self.log.add(
                "notice", {"kind": "branch", "text": text, "branch": name, "at": own.snapshot.commit}
            )
            await self.log.save()
        await forge.create_branch(name, own.snapshot.commit)
        fs = FileSystem(forge, name, store=self.log.store)
        branch = fs.as_branch()
        branch.snapshot = own.snapshot  # which saves downloading the same tree
        await branch.open()
        return fs

    def _pending_commit(self) -> CommitIntent | None:
        return None if self.log.state.intent is self._not_landed else self.log.state.intent

    def _pending_pull_request(self) -> Wording | None:
        state = self.log.state
        if state.proposal is None or self._tried_to_open:
            return None
        opened = state.pull_request is not None and state.pull_request["branch"] == state.proposal["branch"]
        return None if opened else state.proposal["wording"]

    async def _recover(self) -> Commit | None:
        if (announced := self._pending_commit()) is None:
            return None
        worktree = await self._worktree()
        owner = self.fs.new_worktree() if "reverts" in announced else worktree
        if commit := await owner.recover(announced["intent"]):
            await self._record(commit, announced)
        elif time.time() - self.log.state.intent_time > LANDING_SECONDS:
            self._not_landed = announced
        return commit

    async def _announce(self, planned: CommitIntent, intent: Intent) -> None:
        self.log.add("notice", {**planned, "intent": intent})
        await self.log.save()

    async def _record(self, commit: Commit, announced: CommitIntent) -> None:
        data: CommitData = {
            "sha": commit.sha,
            "message": commit.message,
            "branch": commit.branch,
            "repository": commit.repository,
            "url": commit.url,
            "paths": announced["paths"],
        }
        if "reverts" in announced:
            data["reverts"] = announced["reverts"]
        self.log.add("commit", data)
        await self.log.save()
