"""Which branch a run works on: the one that it was given, or that of its pull request while that is open."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from tabloop.errors import Denied, NotFound, TabloopError
from tabloop.forges.base import Forge
from tabloop.forges.outage import skipped_offline
from tabloop.fs import FileSystem, Worktree
from tabloop.loop.config import RunConfig
from tabloop.loop.events import CommitData, OnBranch, Proposal, PullRequestOpened
from tabloop.loop.log import RunLog
from tabloop.loop.wording import numbered

if TYPE_CHECKING:
    from tabloop.forges.records import PullRequest

A = TypeVar("A")
B = TypeVar("B")

_PLACE_FIELDS = ("owner", "repo", "path", "branch")


async def together(one: Awaitable[A], other: Awaitable[B]) -> tuple[A, B]:
    """Await both at once. If either fails, the other is ended before that is raised."""
    first, second = asyncio.ensure_future(one), asyncio.ensure_future(other)
    try:
        return await asyncio.gather(first, second)
    except Exception:
        first.cancel()
        second.cancel()
        raise
    finally:
        await asyncio.gather(first, second, return_exceptions=True)


class RunBranch:
    """Keeps a run's worktree on the right branch, and starts new branches for it. The caller holds a lock."""

    def __init__(self, log: RunLog, config: RunConfig, home: FileSystem) -> None:
        self.log, self.config, self.home = log, config, home
        self.fs = home
        """Where the run works: at home, or on the branch of the log's `proposal`."""
        self._gone: Proposal | None = None
        """The log's proposal, if its branch was found to be deleted."""

    async def worktree(self) -> Worktree:
        state = self.log.state
        if state.proposal is None:
            self.fs = self.home
        elif self._gone is not state.proposal and (
            self.fs is self.home or self.fs.branch != state.proposal["branch"]
        ):
            try:
                self.fs = await self._file_system(state.proposed_in, state.proposal["branch"])
            except NotFound:
                await self._go_home()
        if self.log.worktree is None:
            worktree = self.fs.new_worktree()
            await worktree.restore(state.files, self.log.content)
            if worktree.branch.repository and state.commits and state.commits[-1]["sha"] != self.fs.head:
                # Another tab or process may have made that commit since the branch was opened here.
                await self.refresh()
            self.log.worktree = worktree
        self.log.worktree.branch = self.fs.as_branch()
        return self.log.worktree

    async def refresh(self) -> None:
        try:
            await self.fs.refresh()
        except NotFound:
            if self.fs is self.home:
                raise
            await self._go_home()

    async def follow(self) -> str | None:
        """Move to the branch on which the work belongs now. If that means leaving one, gives the reason."""
        state, target = self.log.state, self.config.target
        self._gone = None
        await self.worktree()
        pull, is_away = None, state.proposal and self.fs is not self.home
        if is_away and self._noted_number():
            _, pull = await together(self.refresh(), self._pull_request_if_online())
        elif is_away:
            await self.refresh()
        if target and not (state.proposal or state.has_left_branch or state.commits):
            await self._join_target()
        if target and target["purpose"] != "change":
            return None
        if pull is None or self._gone:  # A merge may have deleted the branch just after that reading.
            pull = await self._pull_request_if_online()
        if state.proposal:
            is_its_own = state.pull_request and state.pull_request["branch"] == state.proposal["branch"]
            if pull and is_its_own and pull.state != "open":
                return await self._leave(f"Pull request #{pull.number} was {pull.state}", pull)
            if self._gone:
                return await self._leave(f"The branch {state.proposal['branch']} is gone", None)
        elif pull and pull.state == "open" and state.has_left_branch:
            await self._join(pull.head_repository, pull.head.rpartition(":")[2])  # It was reopened.
        return None

    async def pull_request(self, may_note: bool = True) -> "PullRequest | None":
        """The run's latest pull request, as the forge has it now. None too if the token may not read it.

        If the log does not know it yet, it is noted there. That needs the run's lock.
        """
        state, target, collaboration = self.log.state, self.config.target, self.home.collaboration
        if collaboration is None:
            return None
        noted, proposal, pull = state.pull_request, state.proposal, None
        with suppress(Denied, NotFound):
            if number := self._noted_number():
                return await collaboration.pull_request(number)
            if target and target["pull"] and not noted:
                pull = await collaboration.pull_request(target["pull"])
            elif proposal and (target or proposal["wording"]):  # Someone else may have opened it.
                found = await collaboration.find_pull_request(await self.head(), self.home.branch)
                # One that has ended may be from an earlier branch of that name.
                ours = {self.fs.head, *(commit["sha"] for commit in state.commits)}
                pull = found if found and (found.state == "open" or found.head_sha in ours) else None
        if pull and may_note:
            await self.note_pull_request(pull, found=True)
        return pull

    async def note_pull_request(self, pull: "PullRequest", found: bool = False) -> None:
        text = (
            f"{'This is' if found else 'Opened'} pull request #{pull.number}." if pull.number else pull.note
        )
        notice: PullRequestOpened = {
            "kind": "pull_request",
            "text": text,
            "url": pull.url,
            "number": pull.number,
            "branch": pull.head.rpartition(":")[2],
            "found": found,
        }
        if pull.number:
            notice["for_model"] = f"{text} It is at {pull.url}. Later commits join it, and its CI tests them."
        self.log.add("notice", notice)
        await self.log.save()

    def note_on_branch(self, repository: str, branch: str) -> None:
        notice: OnBranch = {
            "kind": "on_branch",
            "text": f"Working on {branch} in {repository}.",
            "for_model": f"The files are those of the branch {branch}, whose base is {self.home.branch}.",
            "branch": branch,
            "repository": repository,
        }
        self.log.add("notice", notice)

    async def head(self) -> str:
        """The branch of the log's proposal, as a pull request names it."""
        state = self.log.state
        assert state.proposal
        owner = "" if await self._is_home(state.proposed_in) else state.proposed_in.partition("/")[0] + ":"
        return owner + state.proposal["branch"]

    async def first_free(self, names: Iterator[str]) -> str:
        """The first of endless `names` that no branch has."""
        forge = await self.forge_to_push_to()
        while self._is_taken(name := next(names), await forge.head_if_any(name)):
            pass
        return name

    async def live_name(self, name: str) -> str:
        """Of a target's branches, `name`, `name-2` and so on, the first whose pull request has not ended.

        The forge is asked, since another machine may have worked on the same target.
        """
        collaboration, owner = self.home.collaboration, ""
        assert collaboration
        if not (await self.home.as_branch().open()).can_push:
            owner = f"{(await collaboration.user()).login}:"

        async def state_of(branch: str) -> str | None:
            with suppress(Denied, NotFound):
                pull = await collaboration.find_pull_request(owner + branch, self.home.branch)
                return pull.state if pull else None
            return None

        if self.log.state.proposal and await state_of(name) in (None, "open"):  # It has work there.
            return name
        stem, _, number = name.rpartition("-")
        names = numbered(stem if number.isdecimal() and await state_of(stem) else name)
        while await state_of(name := next(names)) not in (None, "open"):
            pass
        return name

    async def start(self, proposal: Proposal, worktree: Worktree, is_given: bool) -> FileSystem | None:
        """The branch to commit to, on the user's fork if they may not push. None if it would get no change.

        A new one starts at the head of the present one, once the changes are known to merge with that. For a
        pull request, one that exists must be the run's own, unless it `is_given` as its target.
        """
        name, own, state = proposal["branch"], worktree.branch, self.log.state
        if name == own.name and (await own.open()).can_push:
            return self.fs
        if own.snapshot.commit is None:
            raise TabloopError(
                f"The repository is empty, so {name} has nothing to start from. Use {own.name}."
            )
        forge = await self.forge_to_push_to()
        fs = FileSystem(forge, name, store=self.log.store)
        head = await forge.head_if_any(name)
        if self._is_taken(name, head):
            if proposal["wording"] and not (is_given or name in state.own_branches):
                raise TabloopError(
                    f"There is a branch {name} already, and it is not this run's. Choose a new name."
                )
        elif not head:  # One that an earlier try made is used from where it is.
            await own.refresh()
            if not await worktree.try_merge():
                return None
            assert own.snapshot.commit
            text = f"Creating the branch {name}."
            self.log.add(
                "notice", {"kind": "branch", "text": text, "branch": name, "at": own.snapshot.commit}
            )
            await self.log.save()
            await forge.create_branch(name, own.snapshot.commit)
        fs.as_branch().snapshot = own.snapshot  # which saves downloading the same tree
        await fs.initialize()
        return fs

    async def of_commit(self, commit: CommitData) -> FileSystem:
        try:
            fs = await self._file_system(commit["repository"], commit["branch"])
            await fs.refresh()
        except NotFound:
            raise NotFound(
                f"The branch {commit['branch']} is gone, so there is nothing to undo there. "
                "If its pull request was merged, revert that."
            ) from None
        return fs

    async def require_undoable(self, commit: CommitData) -> None:
        """Refuse a commit whose pull request has ended: an undo on its branch would change nothing else."""
        collaboration, pull = self.home.collaboration, None
        if collaboration and (number := self.log.state.pull_numbers.get(commit["branch"])):
            with suppress(Denied, NotFound):
                pull = await collaboration.pull_request(number)
        if pull and pull.state != "open":
            cure = f"Revert it on {pull.base}" if pull.state == "merged" else "Reopen it first"
            raise NotFound(
                f"Nothing was undone: pull request #{pull.number} was {pull.state}. {cure}: {pull.url}"
            )

    async def require_own_place(self) -> None:
        """Refuse a run that was resumed with another `fs`, which must not get its changes."""
        if not self.home.branch:  # The default one, whose name the forge knows.
            await self.home.initialize()
        began_in = (self.log.state.start["place"] if self.log.state.start else None) or {}
        place = {name: began_in[name] for name in _PLACE_FIELDS if name in began_in}
        if not place.items() <= self.home.location.items():
            where = "/".join(place.values())
            raise TabloopError(f"Run {self.log.id} works on {where}. Resume it there, or start a new run.")

    def _noted_number(self) -> int | None:
        """Of the log's pull request, unless the run has moved on to another branch."""
        noted, proposal = self.log.state.pull_request, self.log.state.proposal
        return noted["number"] if noted and (not proposal or proposal["branch"] == noted["branch"]) else None

    async def _pull_request_if_online(self) -> "PullRequest | None":
        with skipped_offline():
            return await self.pull_request()
        return None

    async def _join_target(self) -> None:
        target, collaboration = self.config.target, self.home.collaboration
        assert target and collaboration
        home = (await self.home.as_branch().open()).name
        owner, _, branch = target["head"].rpartition(":")
        if target["pull"] and target["purpose"] == "review":
            repository, branch = home, f"refs/pull/{target['pull']}/head"
        elif target["pull"]:
            repository = (await collaboration.pull_request(target["pull"])).head_repository
        else:
            repository = f"{owner}/{home.partition('/')[2]}" if owner else home
        if (
            not (self.log.state.files.get("staged") or await self._join(repository, branch))
            and target["pull"]
        ):
            raise NotFound(
                f"The branch of pull request #{target['pull']} is gone. Start a new run on its base."
            )

    async def _join(self, repository: str, branch: str) -> bool:
        """Move to a branch, if it exists."""
        try:
            fs = await self._file_system(repository, branch) if repository else None
        except NotFound:
            return False
        if not (fs and fs.head):
            return False
        await (await self.worktree()).move_to(fs.as_branch())
        self.fs = fs
        self.note_on_branch(repository, branch)
        await self.log.save()
        return True

    async def _leave(self, why: str, pull: "PullRequest | None") -> str:
        await self.home.refresh()
        await (await self.worktree()).move_to(self.home.as_branch())
        self.fs, text = self.home, f"{why}, so the run is back on {self.home.branch}."
        lacks = "" if pull and pull.state == "merged" else " It may lack your earlier commits."
        for_model = f"{text}{lacks} Read a file again before you change it."
        self.log.add("notice", {"kind": "branch_gone", "text": text, "for_model": for_model})
        await self.log.save()
        return text

    async def _go_home(self) -> None:
        """The run's other branch is deleted. If it was merged first, home's head has its work."""
        await self.home.refresh()
        self.fs, self._gone = self.home, self.log.state.proposal

    def _is_taken(self, name: str, head: str | None) -> bool:
        """Whether the branch exists, other than as the run created it before a commit that never came."""
        return head is not None and (name, head) not in self.log.state.announced_branches

    async def forge_to_push_to(self) -> Forge:
        return (
            self.home.forge if (await self.home.as_branch().open()).can_push else await self.home.forge.fork()
        )

    async def _file_system(self, repository: str, branch: str) -> FileSystem:
        """An existing branch, at home or on a fork."""
        for fs in (self.home, self.fs):
            name = (await fs.as_branch().open()).name
            if (name.lower(), fs.branch) == (repository.lower(), branch):
                return fs
        forge = self.home.forge if await self._is_home(repository) else self.home.forge.sibling(repository)
        fs = FileSystem(forge, branch, store=self.log.store)
        await fs.initialize()
        return fs

    async def _is_home(self, repository: str) -> bool:
        return repository.lower() == (await self.home.as_branch().open()).name.lower()
