"""Seeing a run's pull request through: its live state, its checks, its comments and its base."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, TypedDict

from tabloop.errors import Conflict, NeedsReview, NotFound, TabloopError
from tabloop.forges.collaboration import Collaboration, NotMergeable
from tabloop.forges.records import Check, PullRequest, Review
from tabloop.fs import FileSystem
from tabloop.loop import ci
from tabloop.loop.base_merge import BaseMerge
from tabloop.loop.catalog import is_held
from tabloop.loop.commits import Committer
from tabloop.loop.events import MergeStep, UserText
from tabloop.loop.feedback import Position, Post, ask_to_take_up, posts_among
from tabloop.tools.base import Target


class PullStatus(TypedDict):
    """A run's pull request, as the forge shows it."""

    number: int | None
    """None if it could not be opened. Then `url` is the compare page, and `note` says why."""
    url: str
    title: str
    state: Literal["open", "merged", "closed"]
    draft: bool
    head: str
    base: str
    head_sha: str
    mergeable: bool | None
    behind: bool
    is_current: bool
    """The run works on its branch."""
    checks: list[dict[str, str]]
    checks_error: str | None
    ci: ci.CiState
    reviews: list[dict[str, str]]
    """Each reviewer's verdict."""
    unread: int
    """How many comments and reviews have not been taken up."""
    note: str


def target_for(pull: PullRequest, purpose: Literal["change", "review"]) -> Target:
    """The target of a run on someone's pull request."""
    return {
        "purpose": purpose,
        "head": pull.head,
        "title": pull.title,
        "issue": None,
        "pull": pull.number,
        "policy": [],
    }


@dataclass(frozen=True)
class PullRequestWork:
    """What can be done about the pull request of a run."""

    committer: Committer
    go_on: Callable[[UserText | None], Awaitable[str]]
    """Runs the agent to its next answer, after that message if there is one."""

    async def status(self) -> PullStatus | None:
        committer, state = self.committer, self.committer.log.state
        if pull := await committer.branch.pull_request(may_note=False):
            return await self._status_of(pull)
        noted, proposal = state.pull_request, state.proposal
        if noted and proposal and noted["branch"] != proposal["branch"]:
            noted = None  # That was an earlier pull request.
        if noted and noted["number"]:
            raise NotFound(
                f"The token can no longer read pull request #{noted['number']}. Open it: {noted['url']}"
            )
        if not proposal or (not noted and await is_held(committer.log.store, committer.log.id)):
            return None  # Whoever holds the run may be opening it right now.
        head, base, wording = await committer.branch.head(), committer.home.branch, proposal["wording"]
        if wording:
            url = await self._collaboration.compare_url(head, base, wording["title"], wording["body"])
        elif noted:  # The run joined a branch that was pushed earlier.
            url = noted["url"]
        else:
            return None
        note = noted["text"] if noted else "The pull request is not open yet."
        title = wording["title"] if wording else ""
        return await self._status_of(PullRequest(None, url, title, head, base, note=note))

    async def fix_until_green(self, limits: ci.CiLimits) -> str:
        """One tab or process at a time. The run's own lock is free while checks are waited for."""
        log = self.committer.log
        async with log.store.lock(f"the checks of run {log.id}"):
            return await self._fix_until_green(limits)

    async def _fix_until_green(self, limits: ci.CiLimits) -> str:
        committer, fixes = self.committer, 0
        if self._has_unfinished_fix():
            await self._open_pull()
            await self._fix(None)
            fixes = 1
        while True:
            pull = await self._open_pull()
            if not limits.timeout:
                return await self._mark_ready(pull, "The checks were not waited for.")
            sha = committer.fs.head or ""
            await self._say(f"Waiting for the checks of {sha[:7]}.")
            checks = await ci.finished_checks(
                self._collaboration, committer.fs, committer.home, limits, fixes > 0
            )
            pull = await self._open_pull()
            if committer.fs.head != sha:  # Someone has pushed meanwhile.
                continue
            if ci.ci_state(checks) != "failed":
                return await self._conclude(pull, checks)
            failed = ci.names(checks, "failed")
            if fixes >= limits.fixes:
                raise TabloopError(f"Checks still fail after {fixes} tries at fixing them: {failed}.")
            self._require_nothing_else(f"Checks fail: {failed}.")
            fixes += 1
            await self._say(f"Failed: {failed}. Fix {fixes} of at most {limits.fixes}.")
            text = await ci.ask_for_fix(self._collaboration, checks)
            await self._fix({"text": text, "label": "Fix the failing checks", "fixes": sha})

    async def take_up_comments(self) -> str:
        pull = await self._open_pull()
        assert pull.number
        if not (posts := await self._unread(pull.number, await self._collaboration.reviews(pull.number))):
            raise NotFound(f"Pull request #{pull.number} has no new comment or review to take up.")
        read = Position.parse(self.committer.log.state.read_to)
        read_to = str(Position.after([read, *(post.position for post in posts)]))
        return await self.go_on(
            {"text": ask_to_take_up(posts), "label": "Take up the comments", "read_to": read_to}
        )

    async def update_from_base(self) -> str:
        committer, pull = self.committer, await self._open_pull()
        assert pull.number
        before, base = committer.fs.head, await self._base_of(pull)
        if committer.merge and committer.merge.heads != (before, base.head):
            committer.merge = None  # What was settled is no longer what would be merged.
        if not (committer.merge or committer.log.state.is_merging):
            try:
                await self._collaboration.update_from_base(pull.number)
            except NotMergeable:
                self._require_nothing_else(f"{committer.fs.branch} conflicts with {pull.base}.")
                committer.merge = await BaseMerge.begin(committer.fs, base)
                await committer.cancel_undo()
        if merge := committer.merge:
            await self._stage_settled(merge)
        if step := committer.log.state.merge_step:
            await self._finish_merge(step, pull.number, base)
        await (await committer.worktree()).refresh()
        if committer.fs.head == before:
            return f"{committer.fs.branch} is up to date with {pull.base}."
        text = f"{pull.base} was merged into {committer.fs.branch}."
        for_model = f"{text} Read a file again before you change it."
        committer.log.add("notice", {"kind": "info", "text": text, "for_model": for_model})
        await committer.log.save()
        return text

    @property
    def _collaboration(self) -> Collaboration:
        if (collaboration := self.committer.home.collaboration) is None:
            raise NotFound("This place has no pull requests. Work on a repository.")
        return collaboration

    async def _open_pull(self) -> PullRequest:
        """The pull request, with the run at the head of its branch. Raises unless it is open."""
        committer = self.committer
        async with committer.log.held():
            await committer.open()
            pull = await committer.branch.pull_request()
        if pull is None:
            raise NotFound("This run has no pull request. Open one first.")
        if pull.state != "open":
            raise TabloopError(
                f"Pull request #{pull.number} was {pull.state}. A follow-up starts from {pull.base}."
            )
        if not self._works_on(pull):
            raise TabloopError(
                f"The run has moved on from pull request #{pull.number}, to {committer.fs.branch}. "
                "Paste the pull request's address as a new goal to work on it."
            )
        return pull

    def _works_on(self, pull: PullRequest) -> bool:
        proposal = self.committer.log.state.proposal
        return proposal is not None and proposal["branch"] == pull.head.rpartition(":")[2]

    async def _status_of(self, pull: PullRequest) -> PullStatus:
        checks: list[Check] = []
        reviews: list[Review] = []
        error, behind, unread = None, False, 0
        if pull.number and pull.state == "open":
            reviews, behind = await asyncio.gather(
                self._collaboration.reviews(pull.number), self._is_behind(pull)
            )
            unread = len(await self._unread(pull.number, reviews))
        try:
            checks = await self._collaboration.checks(pull.head_sha) if pull.head_sha else []
        except TabloopError as failure:
            error = str(failure)
        # A later comment does not take back an approval or a request for changes.
        verdicts = {r.author: r.verdict for r in sorted(reviews, key=lambda r: r.verdict != "commented")}
        return {
            "number": pull.number,
            "url": pull.url,
            "title": pull.title,
            "state": pull.state,
            "draft": pull.draft,
            "head": pull.head,
            "base": pull.base,
            "head_sha": pull.head_sha,
            "mergeable": pull.mergeable,
            "behind": behind,
            "is_current": pull.state == "open" and self._works_on(pull),
            "checks": [
                {"name": c.name, "state": c.state, "url": c.url, "summary": c.summary} for c in checks
            ],
            "checks_error": error,
            "ci": "unknown" if error else ci.ci_state(checks),
            "reviews": [{"author": author, "verdict": verdict} for author, verdict in verdicts.items()],
            "unread": unread,
            "note": pull.note,
        }

    async def _is_behind(self, pull: PullRequest) -> bool:
        forge = self.committer.home.forge
        with suppress(NotFound):  # Gitea copies a fork's commits over a moment after the push.
            if base := await forge.head(pull.base):
                return await forge.merge_base(base, pull.head_sha) != base
        return False

    async def _unread(self, number: int, reviews: list[Review]) -> list[Post]:
        collaboration, target = self._collaboration, self.committer.config.target
        comments = await collaboration.comments(number)
        if target and target["issue"]:
            comments += await collaboration.comments(target["issue"])
        read = Position.parse(self.committer.log.state.read_to)
        only_writers = bool(target and "only_writers" in target["policy"])
        posts = await posts_among(collaboration, comments, reviews, only_writers)
        return [post for post in posts if not read.covers(post.position)]

    def _has_unfinished_fix(self) -> bool:
        state = self.committer.log.state
        is_open = state.answer is None or state.files.get("staged")
        request = state.request
        return request.is_fix and not (request.outcome or request.has_additions) and bool(is_open)

    def _require_nothing_else(self, situation: str) -> None:
        """Refuse to commit unasked on top of other work, which would go along unseen."""
        state = self.committer.log.state
        if state.files.get("staged"):
            raise NeedsReview(f"{situation} This run has uncommitted changes. Commit or discard them first.")
        if state.status in ("running", "waiting") and state.answer is None:
            raise TabloopError(f"{situation} The agent has unfinished work. Let it go on, then try again.")

    async def _fix(self, message: UserText | None) -> None:
        """Have the agent fix the checks, and commit that."""
        committer = self.committer
        commits = len(committer.log.state.commits)
        answer = await self.go_on(message)
        state = committer.log.state
        if state.status != "done":
            raise TabloopError(
                f"The fix is unfinished: {answer.removeprefix('Error: ')}. Run this again to go on."
            )
        if committer.config.mode_of(state) == "plan":
            raise NeedsReview("Plan mode began meanwhile, so nothing was committed. Accept the plan first.")
        if state.files.get("staged") and state.request.has_additions:
            raise NeedsReview(
                "You added to what the fix does, so it was not committed. Review it, then commit it."
            )
        async with committer.log.held():
            await committer.commit()
        if len(committer.log.state.commits) == commits:
            raise TabloopError(f"Checks fail, and the agent found no fix.\n\n{answer}")

    async def _conclude(self, pull: PullRequest, checks: list[Check]) -> str:
        if cancelled := ci.names(checks, "cancelled"):
            raise TabloopError(f"These checks were cancelled: {cancelled}. Run them again: {pull.url}")
        if waiting := ci.names(checks, "needs_approval"):
            raise TabloopError(f"These checks wait for a maintainer's approval: {waiting}. See {pull.url}")
        passed = f"Checks pass: {ci.names(checks, 'passed')}."
        return await self._mark_ready(
            pull, passed if checks else "No check has run, so this change is untested by CI."
        )

    async def _mark_ready(self, pull: PullRequest, verdict: str) -> str:
        target = self.committer.config.target
        is_someone_elses = target and target["pull"] == pull.number
        if pull.draft and pull.number and not is_someone_elses:
            await self._collaboration.mark_ready(pull.number)
            verdict += " The pull request is ready for review."
        await self._say(verdict)
        return verdict

    async def _base_of(self, pull: PullRequest) -> FileSystem:
        """A snapshot of its own, which stays as it is while a conflict is settled."""
        base = FileSystem(self.committer.home.forge, pull.base, store=self.committer.log.store)
        await base.initialize()
        return base

    async def _stage_settled(self, merge: BaseMerge) -> None:
        """Stage the settled files before the branch changes, so that they outlive a crash."""
        committer, log, base = self.committer, self.committer.log, merge.worktree.branch.name
        try:
            files = await merge.settled_files()
        except Conflict as conflict:
            text = f"Not updated: {base} has changed the same part of {', '.join(conflict.paths)}."
            log.add("notice", {"kind": "conflict", "text": text})
            await log.save()
            raise
        if not merge.paths:
            committer.merge = None
            raise TabloopError(f"The conflict with {base} is not in any file's lines. Merge it with git.")
        self._require_nothing_else(f"The conflicts with {base} are settled.")
        (worktree := await committer.worktree()).place(files, dict.fromkeys(merge.paths))
        committer.merge = None
        text = f"Merging {base}. Meanwhile the branch lacks its changes to {', '.join(merge.paths)}."
        review_id = await committer.review_id(worktree)
        log.add("notice", {"kind": "merging", "text": text, "paths": merge.paths, "review_id": review_id})
        await log.save()

    async def _finish_merge(self, step: MergeStep, number: int, base: FileSystem) -> None:
        """Each part can be repeated, after a failure or a reload."""
        committer = self.committer
        if step["kind"] == "merging":
            merge = await BaseMerge.begin(committer.fs, base)
            if paths := [path for path in merge.paths if path in step["paths"]]:
                await replace(merge, paths=paths).make_way(committer.fs)
            try:
                await self._collaboration.update_from_base(number)
            except NotMergeable:  # A newer conflict must not keep the files from being committed by hand.
                await self._end_merging(step)
                raise
            await self._end_merging(step)
        if await committer.review_id(await committer.worktree()) != step["review_id"]:
            raise NeedsReview(
                f"{base.branch} was merged. Review the files that have changed since, and commit."
            )
        await committer.commit(f"Settle the conflicts with {base.branch}", reviewed=step["review_id"])

    async def _end_merging(self, step: MergeStep) -> None:
        self.committer.log.add(
            "notice", {**step, "kind": "merged", "text": "The settled files can now be committed."}
        )
        await self.committer.log.save()

    async def _say(self, text: str) -> None:
        async with self.committer.log.held():
            self.committer.log.add("notice", {"kind": "checks", "text": text})
            await self.committer.log.save()
