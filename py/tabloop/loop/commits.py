"""How a run's staged changes leave it. Each remote write is logged as an intent first."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from tabloop.errors import Conflict, NeedsReview, NotFound, Offline, TabloopError
from tabloop.forges.base import Commit, Intent, blob_sha
from tabloop.forges.outage import only_current, skipped_offline, until_reachable
from tabloop.fs import FileSystem, Worktree
from tabloop.fs.filesystem import nothing_to_undo
from tabloop.hosts.secrets import redact
from tabloop.loop.config import RunConfig
from tabloop.loop.events import CommitData, CommitIntent, Proposal, Wording
from tabloop.loop.log import RunLog
from tabloop.loop.run_branch import RunBranch, together
from tabloop.loop.wording import (
    branch_names,
    list_left_out,
    pull_request_wording,
    read_to_trailer,
    suggested_message,
)
from tabloop.text import paragraphs

if TYPE_CHECKING:
    from tabloop.forges.records import PullRequest
    from tabloop.loop.base_merge import BaseMerge

LANDING_SECONDS = 120.0
"""How long after its sender died a request for a commit may still land."""


class Undo(NamedTuple):
    """The changes that take a commit back."""

    sha: str
    message: str
    worktree: Worktree


class Committer:
    """Commits, proposes and undoes for a run, one thing at a time."""

    def __init__(self, log: RunLog, config: RunConfig, home: FileSystem) -> None:
        self.log, self.config, self.home = log, config, home
        self.branch = RunBranch(log, config, home)
        self.merge: BaseMerge | None = None
        """An update from the base that waits for its conflicts to be settled."""
        self._undo: Undo | None = None
        self._lock = asyncio.Lock()
        self._not_landed: CommitIntent | None = None
        self._tried_to_open = False

    @property
    def fs(self) -> FileSystem:
        return self.branch.fs

    async def disputed(self) -> Worktree | None:
        """The files of the undo or the update whose conflicts wait to be settled."""
        if sha := self.log.state.undoing:
            async with self._lock:
                with suppress(NotFound):  # Its branch is gone. It can still be cancelled.
                    if self._undo is None or self._undo.sha != sha:  # The log holds only its SHA.
                        undo = await self._stage_undo(sha)
                        await undo.worktree.find_conflicts()
                        self._undo = undo
                    return self._undo.worktree
        return self.merge.worktree if self.merge else None

    async def worktree(self) -> Worktree:
        async with self._lock:
            return await self.branch.worktree()

    async def open(self) -> Worktree:
        """For a run that starts or goes on: take up the branch's head, and finish what a crash left."""
        if self.log.state.pull_request and self.home.branch and not self.has_pending_writes:
            await self.branch.require_own_place()
            await together(self.home.refresh(), self.follow())  # Three requests in one round trip.
        else:
            await self.home.refresh()
            await self.branch.require_own_place()
            await self.recover_pending_writes()
            await self.follow()
        worktree = await self.worktree()
        worktree.forget_ended_conflicts()
        return worktree

    def note_if_offline(self) -> None:
        """Tell the user and the model if the files may be behind the forge's."""
        if self.fs.as_branch().is_last_known:
            state = f"{self.fs.branch} ({self.fs.head[:7]})" if self.fs.head else self.fs.branch
            text = f"The forge is out of reach, so the run works from the last known state of {state}."
            for_model = f"{text} Until it is back, only files that were downloaded earlier can be read."
            self.log.add("notice", {"kind": "warning", "text": text, "for_model": for_model})

    async def follow(self) -> None:
        """Take up what has become of the run's other branch and its pull request."""
        if self.log.state.start:
            async with self._lock:
                await self.branch.follow()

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
        with skipped_offline():  # The next look finds out.
            await self._recover_pending_writes()

    async def _recover_pending_writes(self) -> None:
        async with self._lock:
            await self._recover()
        if wording := self._pending_pull_request():
            try:
                await self.open_pull_request(wording)
            except Offline:
                raise
            except TabloopError as error:
                self.log.add(
                    "notice", {"kind": "warning", "text": f"The pull request is still not open. {error}"}
                )
                await self.log.save()

    async def commit(
        self, message: str | None = None, proposal: Proposal | None = None, reviewed: str | None = None
    ) -> Commit | None:
        """Commit to the branch of `proposal`, or else where the work belongs: perhaps a new pull request."""
        async with self._lock:
            commit = await self._recover()
            if (await self.branch.worktree()).staged:
                with only_current():
                    commit = await self._commit(redact(message or "").lstrip(), proposal, reviewed)
        if proposal is None and (wording := self._pending_pull_request()):
            await self.open_pull_request(wording)
        return commit

    async def commit_unasked(self) -> None:
        """For the commit modes that do not wait for a person. What only a person may commit stays staged."""
        if self.config.mode_of(state := self.log.state) == "plan" or state.is_reviewing:
            return
        await self.enforce_policy()
        began_with, has_said = (state.answer, self.config.commit), False

        def is_called_off() -> bool:
            """A message that comes during the wait is answered first, and another commit mode counts."""
            return (state.answer, self.config.commit) != began_with

        while not is_called_off():
            try:
                with only_current():
                    await self._commit_unseen()
                return
            except Offline as error:
                if not has_said:
                    text = "The forge is out of reach. The commit is made when the network is back."
                    self.log.add("notice", {"kind": "offline", "text": text})
                    await self.log.save()
                has_said = True
                await until_reachable(error.origin, is_called_off)

    async def _commit_unseen(self) -> None:
        state = self.log.state
        # Other work goes on to a new pull request if its own has ended. A fix is refused instead.
        if state.proposal and not state.request.is_fix and (await self.worktree()).staged:
            await self.follow()
        try:
            await self.commit()
        except NeedsReview as refusal:
            self.log.add("notice", {"kind": "warning", "text": str(refusal)})
            await self.log.save()

    async def enforce_policy(self) -> None:
        """Discard the changes that the run's target does not allow, and say so."""
        if (target := self.config.target) is None or not (worktree := await self.worktree()).staged:
            return
        from tabloop.loop.policy import refused

        if target["purpose"] != "change":
            worktree.discard()
            text = "The changes that the agent tried out were dropped."
            self.log.add("notice", {"kind": "info", "text": text, "for_model": text})
        elif reasons := await refused(worktree, target["policy"]):
            for path in reasons:
                if path in worktree.staged:  # Discarding a move drops both of its paths.
                    worktree.discard(path)
            text = list_left_out(reasons)
            self.log.add("notice", {"kind": "left_out", "text": text, "for_model": text, "reasons": reasons})
        await self.log.save()

    @property
    def target_branch(self) -> str | None:
        """The only branch that the run may commit to. A run on someone's pull request has none."""
        target, proposal = self.config.target, self.log.state.proposal
        if target is None or target["pull"]:
            return None
        return proposal["branch"] if proposal else target["head"].rpartition(":")[2]

    async def new_branch(self, title: str) -> str:
        """A name for the branch of a new pull request."""
        if self.target_branch:
            return await self.branch.live_name(self.target_branch)
        return await self.branch.first_free(branch_names(title, self.log.state))

    @property
    def lacks_pull_request(self) -> bool:
        """Whether the run is on another branch, for which it knows of no pull request."""
        proposal, pull = self.log.state.proposal, self.log.state.pull_request
        return bool(proposal and not (pull and pull["number"] and pull["branch"] == proposal["branch"]))

    async def _commit(self, message: str, proposal: Proposal | None, reviewed: str | None) -> Commit | None:
        await self.branch.require_own_place()
        # Refuse once, so that work meant for a pull request does not land elsewhere unasked.
        if (why := await self.branch.follow()) and not proposal:
            raise NotFound(f"{why} Nothing was committed. Look the changes over, then commit again.")
        worktree = await self.branch.worktree()
        await self._require_allowed(worktree, proposal, None if why else reviewed)
        self.merge = None
        await self.cancel_undo()
        paths, message = list(worktree.paths), message or self.suggested_message()
        proposal = proposal or await self._implied_proposal(message, reviewed)
        fs, commit = self.fs, None
        try:
            is_target = self.target_branch is not None
            if to := await self.branch.start(proposal, worktree, is_target) if proposal else fs:
                fs = to
                text = f"Committing {paths[0] if len(paths) == 1 else f'{len(paths)} files'} to {fs.branch}."
                planned: CommitIntent = {
                    "kind": "intent",
                    "text": text,
                    "intent": {},
                    "paths": paths,
                    "proposal": proposal,
                }
                commit = await worktree.commit(
                    paragraphs(message.strip(), self._trailer()),
                    to=fs.as_branch(),
                    on_intent=partial(self._announce, planned),
                )
            else:  # This only unstages them.
                await worktree.commit(message)
        except Conflict as conflict:
            changed = ", ".join(conflict.paths)
            where = f" on {fs.branch}" if fs.forge.keeps_history else ""
            text = f"Not committed: someone else changed the same part of {changed}{where}."
            self.log.add("notice", {"kind": "conflict", "text": text})
            await self.log.save()
            conflict.branch = fs.branch
            raise
        if commit:
            self.branch.fs, self._tried_to_open = fs, False
            await self._record(commit, planned)
        elif not (commit := await self._recover()):  # An earlier try may have landed just now.
            self.log.add("notice", {"kind": "info", "text": f"{fs.branch} has these changes already."})
            await self.log.save()
        return commit

    def require_no_merge(self) -> None:
        if self.log.state.is_merging:
            raise TabloopError(
                "An update from the base is half done, and the branch lacks these changes until it ends. "
                "Finish the update first."
            )

    async def _require_allowed(
        self, worktree: Worktree, proposal: Proposal | None, reviewed: str | None
    ) -> None:
        self.require_no_merge()
        target, is_unseen_fix = self.config.target, self.log.state.request.is_fix and not reviewed
        if reviewed and reviewed != await self.review_id(worktree):
            raise TabloopError(
                "Nothing was committed: the changes, or their branch, are no longer those that you saw. "
                "Look them over, then commit again."
            )
        if not (target or is_unseen_fix):
            return
        from tabloop.loop.policy import refused, weakening

        if target and target["purpose"] != "change":
            raise TabloopError(
                f"This run is for a {target['purpose']}, and commits nothing. Start a new one."
            )
        if proposal and self.target_branch and proposal["branch"] != (own := await self.new_branch("")):
            raise TabloopError(f"This run commits only to {own}. Leave the branch out.")
        for path, reason in (await refused(worktree, target["policy"]) if target else {}).items():
            raise TabloopError(
                f"Nothing was committed, since {path} may not change: {reason}. Discard that change."
            )
        for path, sides in (await worktree.sides() if is_unseen_fix else {}).items():
            if how := weakening(path, *sides):
                raise NeedsReview(
                    f"The fix {how}, so it was not committed. Review it, then commit or discard it."
                )

    async def _implied_proposal(self, message: str, reviewed: str | None) -> Proposal | None:
        """The pull request that a plain commit opens: for a target, or after the last one has ended."""
        state, target = self.log.state, self.config.target
        if state.proposal:
            is_due = bool(self.target_branch) and self.lacks_pull_request
        else:  # A person who has seen that the run is back at home may commit there.
            is_due = bool(
                self.target_branch or (state.has_left_branch and not reviewed and self.home.collaboration)
            )
        if not is_due:
            return None
        wording = pull_request_wording(message, state, target)
        return {"branch": await self.new_branch(wording["title"]), "wording": wording}

    def _trailer(self) -> str:
        """Marks an issue's finished work, so that any machine can tell which comments it deals with."""
        state, target = self.log.state, self.config.target
        is_finished = target and target["issue"] and state.answer is not None
        return read_to_trailer(state.read_to) if is_finished and state.read_to else ""

    async def revert(self, sha: str) -> Commit:
        """Undo a commit, on the branch that the run made it on."""
        async with self._lock:
            await self._recover()
            worktree, sha = await self.branch.worktree(), sha.strip()
            made = self._own_commit(sha)
            self.require_no_merge()
            if made and made["sha"] in self.log.state.merge_commits:
                raise TabloopError(
                    f"Nothing was undone: {sha[:7]} is part of a merge, and holds all of the branch's "
                    "changes to its files. To settle them otherwise, edit those files."
                )
            if made:
                await self.branch.require_undoable(made)
            if self._undo is None or not self._undo.sha == self.log.state.undoing == sha:
                self._undo, self.merge = await self._stage_undo(sha), None
            _, message, undo = self._undo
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
                self.log.add("notice", {"kind": "conflict", "text": text, "undoing": sha})
                await self.log.save()
                raise
            self._undo = None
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

    async def cancel_undo(self) -> None:
        self._undo = None
        if sha := self.log.state.undoing:
            text = f"The undo of {sha[:7]} was cancelled."
            self.log.add("notice", {"kind": "info", "text": text, "undoing": None})
            await self.log.save()

    def _own_commit(self, sha: str) -> CommitData | None:
        return next((each for each in self.log.state.commits if sha and each["sha"].startswith(sha)), None)

    async def _stage_undo(self, sha: str) -> Undo:
        made = self._own_commit(sha)
        worktree = (await self.branch.of_commit(made) if made else self.fs).new_worktree()
        return Undo(sha, await worktree.stage_revert(sha), worktree)

    async def open_pull_request(self, wording: Wording) -> "PullRequest":
        """For the branch that the run has committed to. Asking twice finds the first one."""
        state, collaboration = self.log.state, self.home.collaboration
        assert collaboration
        self._tried_to_open = True
        try:
            head = await self.branch.head()
            pull = await collaboration.open_pull_request(head=head, base=self.home.branch, **wording)
        except Offline:
            self._tried_to_open = False
            raise
        if state.pull_request is None or state.pull_request["url"] != pull.url:
            await self.branch.note_pull_request(pull)
        return pull

    async def rewind(self, later: list[CommitData], pulls: Mapping[str, int | None]) -> list[CommitData]:
        """For a fork: stage the opposite of the run's `later` commits, and give those that it did this for.

        They are the ones that its branch holds: made there, or merged into it by one of `pulls`, by branch.
        """
        if later and self.target_branch and not self.log.state.proposal:
            # The target's branch is the only one that it may commit to, and has those commits by now.
            self.branch.note_on_branch(later[0]["repository"], later[0]["branch"])
        worktree = await self.worktree()
        if not later:
            return []
        await worktree.branch.refresh()
        here, merged = (self.fs.repository.name.lower(), self.fs.branch), set()
        for branch in {commit["branch"] for commit in later} if self.fs is self.home else ():
            if (number := pulls.get(branch)) and self.home.collaboration:
                pull = await self.home.collaboration.pull_request(number)
                merged |= {branch} if (pull.state, pull.base) == ("merged", self.home.branch) else set()
        held = [c for c in later if c["branch"] in merged or (c["repository"].lower(), c["branch"]) == here]
        await worktree.rewind([commit["sha"] for commit in reversed(held)])
        return held

    def suggested_message(self) -> str:
        return suggested_message(self.log.state, self.config.target)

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
        worktree = await self.branch.worktree()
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
        data = commit_data(commit, announced["paths"])
        if "reverts" in announced:
            data["reverts"] = announced["reverts"]
        elif self.config.commit != "each" and self.fs.forge.keeps_history:
            who = (
                "The user committed the changes"
                if self.config.commit == "review"
                else "The changes were committed"
            )
            data["for_model"] = f"{who} to {commit.branch}, as {commit.sha[:7]}."
        self.log.add("commit", data)
        await self.log.save()


def commit_data(commit: Commit, paths: list[str]) -> CommitData:
    return {
        "sha": commit.sha,
        "message": commit.message,
        "branch": commit.branch,
        "repository": commit.repository,
        "url": commit.url,
        "paths": paths,
    }
