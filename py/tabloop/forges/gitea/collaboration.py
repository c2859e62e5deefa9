"""Issues, pull requests, checks and claims on Gitea."""

import re
from base64 import b64encode
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from tabloop.errors import Denied, TabloopError, Transient, Unreachable
from tabloop.forges.api import Api, Json, eventually, first, login_of, quote_branch
from tabloop.forges.base import blob_sha
from tabloop.forges.claims import BranchClaims, Tip
from tabloop.forges.collaboration import NotMergeable, fit
from tabloop.forges.gitea.diff import hunks_by_path
from tabloop.forges.records import ChangedFile, Check, LineComment, Probes, PullRequest, Review, Verdict
from tabloop.forges.refusals import BadToken, Rejected
from tabloop.forges.rest.collaboration import RestCollaboration
from tabloop.hosts.retry import retrying

JOBS_SEARCHED = 200

# A draft is a pull request whose title starts like this.
_DRAFT = re.compile(r"^(WIP:|\[WIP\])\s*", re.I)
_JOB_PAGE = re.compile(r"/actions/runs/\d+/jobs/\d+$")
_CANCELLED = re.compile(r"Has been cancelled|Cancell?ed after ")
_EVENTS = {"approved": "APPROVED", "changes_requested": "REQUEST_CHANGES", "commented": "COMMENT"}


class GiteaCollaboration(RestCollaboration):
    """Issues, pull requests and checks on Gitea or Forgejo."""

    def __init__(self, api: Api) -> None:
        super().__init__(api)
        self.claims = GiteaClaims(api)

    async def find_pull_request(
        self, head: str, base: str | None = None, *, state: str = "all"
    ) -> PullRequest | None:
        if base and ":" not in head:
            # One request tells whether there is any. Of several it gives one at random.
            url = f"{self.api.repo}/pulls/{quote(base, safe='')}/{quote_branch(head)}"
            if not (data := await self.api.find(url)):
                return None
            if data["state"] == "open" and state != "closed":
                return self._pull_from(data)
        if state != "closed" and (pull := await super().find_pull_request(head, base, state="open")):
            return pull
        return await anext(self._pulls_from(head, base, "closed"), None) if state != "open" else None

    async def mark_ready(self, number: int) -> PullRequest:
        pull = await self.pull_request(number)
        if not pull.draft:
            return pull
        fields = {"title": pull.title}
        return self._pull_from(await self.api.call("PATCH", f"{self.api.repo}/pulls/{number:d}", fields))

    async def pull_files(self, number: int) -> list[ChangedFile]:
        await self._let_catch_up(number)
        files, hunks = await self._listed_files(number), {}

        async def diff_agrees() -> bool:
            # The diff starts at a stored merge base, which lags after the base was merged in.
            nonlocal hunks
            await self.pull_request(number)  # Gitea may put off its check until someone looks.
            diff = await retrying(lambda: self.api.send("GET", f"{self.api.repo}/pulls/{number:d}.diff"))
            hunks = hunks_by_path(diff.body.decode(errors="replace"))
            return all(_fits(hunks[file.path], file) for file in files if file.path in hunks)

        await eventually(diff_agrees)
        return [replace(f, patch=patch) if _fits(patch := hunks.get(f.path), f) else f for f in files]

    async def checks(self, sha: str) -> list[Check]:
        own = self._own_job().get("GITHUB_WORKFLOW")
        checks = []
        for check in await self._statuses(sha):
            if not _JOB_PAGE.search(check.url):
                checks.append(check)
            elif not (own and check.name.startswith(f"{own} / ")):
                # A status has no state for a cancelled job.
                state = "cancelled" if _CANCELLED.match(check.summary) else check.state
                checks.append(replace(check, state=state, from_workflow=True))
        return checks

    async def check_log(self, check: Check) -> str:
        if not (page := _JOB_PAGE.search(check.url)):
            return check.summary
        with suppress(TabloopError):
            # The page's address does not hold the job's id, and only the repository's owner may list jobs.
            jobs = self.api.pages(f"{self.api.repo}/actions/jobs", "jobs", status="failure")
            for job in await first(JOBS_SEARCHED, jobs):
                if job["html_url"].endswith(page[0]):
                    return await self._read_log(f"{self.api.repo}/actions/jobs/{job['id']}/logs")
        with suppress(TabloopError):
            # Forgejo redirects a job's page to that of its latest attempt.
            async with self.api.http.stream("GET", f"{self.api.site}/{self.api.name}{page[0]}") as shown:
                return await self._read_log(f"{shown.url}/logs")
        return f"The log could not be read. Gitea shows it only to the owner's token.\n{check.summary}"

    def probes(self, branch: str, head: str | None) -> Probes:
        from tabloop.forges.gitea.probes import probes

        return probes(self.api, head)

    async def _create_pull(self, wanted: PullRequest, body: str) -> PullRequest:
        title = f"WIP: {wanted.title}" if wanted.draft else wanted.title
        fields = {"head": wanted.head, "base": wanted.base, "title": title, "body": body}
        mine = self._pull_from((await self.api.send("POST", f"{self.api.repo}/pulls", fields)).json())
        # Close ours if an older one exists: Gitea accepts duplicates that arrive at the same moment.
        oldest = await super().find_pull_request(mine.head, mine.base, state="open")
        if oldest and oldest.number != mine.number:
            await self.api.call("PATCH", f"{self.api.repo}/pulls/{mine.number}", {"state": "closed"})
        return oldest or mine

    def _pull_from(self, data: Json) -> PullRequest:
        pull = super()._pull_from(data)
        draft = pull.draft or bool(_DRAFT.match(pull.title))
        mergeable = pull.mergeable
        # Gitea also says false for a draft, and while it checks. A head that holds the base cannot conflict.
        if mergeable is False and data["merge_base"] == data["base"]["sha"]:
            mergeable = True
        elif mergeable is False and draft:
            mergeable = None
        return replace(pull, title=_DRAFT.sub("", pull.title), draft=draft, mergeable=mergeable)

    async def _let_catch_up(self, number: int) -> None:
        """Gitea reads a diff from its own copy of the head, which it moves some time after a push."""

        async def has_caught_up() -> bool:
            pull = await self.pull_request(number)
            copies = await self.api.find(f"{self.api.repo}/git/refs/pull/{number:d}/head")
            return pull.state != "open" or not copies or copies[0]["object"]["sha"] == pull.head_sha

        if not await eventually(has_caught_up):
            raise Transient(f"Gitea is still taking in the last push to #{number}. Try again soon.")

    async def _is_behind(self, pull: PullRequest) -> bool:
        if pull.number and pull.head_repository != self.name:
            await self._let_catch_up(pull.number)  # A fork's commit arrives with that copy.
        return await super()._is_behind(pull)

    async def _merge_base_in(self, pull: PullRequest) -> None:
        try:
            await self.api.send("POST", f"{self.api.repo}/pulls/{pull.number}/update?style=merge")
        except Rejected as error:
            if error.status == 409:
                raise NotMergeable(pull) from None
            raise

    async def _with_comments(self, number: int, reviews: list[Review]) -> list[Review]:
        filled = []
        for review in reviews:
            comments = await self.api.get(f"{self.api.repo}/pulls/{number:d}/reviews/{review.id}/comments")
            comments.sort(key=lambda data: data["id"])
            filled.append(replace(review, comments=tuple(map(_line_comment_from, comments))))
        return filled

    def _review_fields(self, verdict: Verdict, comments: Sequence[LineComment]) -> Json:
        lines = [{"path": c.path, f"{c.side}_position": c.line, "body": fit(c.body)} for c in comments]
        return {"event": _EVENTS[verdict], "comments": lines}

    async def _post_review(self, number: int, fields: Json) -> Json:
        try:
            return await super()._post_review(number, fields)
        except TabloopError as error:
            # Gitea stores the comments one by one. Drop those of a try that it gave up, or they come twice.
            # Without an answer it may still be at work, and then they are left.
            if not isinstance(error, Unreachable):
                with suppress(TabloopError):
                    if unsent := await self._unsent_review(number):
                        await self.api.send("DELETE", f"{self.api.repo}/pulls/{number:d}/reviews/{unsent}")
            raise

    async def _ask_writers(self, logins: set[str]) -> dict[str, bool]:
        # In a person's repository, those who can be assigned are the writers. An organisation's list also
        # has readers in it, and never the organisation itself.
        assignable = {login_of(user).lower() for user in await self.api.get(f"{self.api.repo}/assignees")}
        is_exact = self.api.owner.lower() in assignable
        listed = {login: login.lower() in assignable for login in logins}
        return {login: is_listed for login, is_listed in listed.items() if is_exact or not is_listed}

    async def _ask_can_write(self, login: str) -> bool:
        try:
            return await super()._ask_can_write(login)
        except BadToken:
            raise
        except Denied:
            # Only an admin may ask about others.
            if login in (known := await self._ask_writers({login})):
                return known[login]
            raise Denied(
                f"Gitea tells only an admin of {self.api.name} who may write. Make the token's user one.",
                "forge",
            ) from None

    def _list_issues(self, state: str, assignee: str | None, labels: Sequence[str]) -> AsyncIterator[Json]:
        return self.api.pages(f"{self.api.repo}/issues", state=state, assigned_by=assignee, type="issues")


class GiteaClaims(BranchClaims):
    """Claims on Gitea. Each is also written to a file, since only a file's SHA can guard a write."""

    def __init__(self, api: Api) -> None:
        self.api = api

    async def _tip(self, branch: str) -> Tip | None:
        # Read the ref from git, since /branches reads a table that lags.
        data = await self.api.find(f"{self.api.repo}/git/commits/{branch}")
        return Tip(data["sha"], data["commit"]["message"].strip()) if data else None

    async def _advance(self, branch: str, tip: Tip | None, message: str) -> None:
        file = {"path": f".{branch}", "content": b64encode(message.encode()).decode()}
        if tip:
            file |= {"operation": "update", "sha": blob_sha(tip.message.encode())}
        place = {"branch": branch} if tip else {"new_branch": branch}
        fields = {"files": [{"operation": "create", **file}], "message": message, **place}
        await self.api.send("POST", f"{self.api.repo}/contents", fields)

    async def _delete(self, branch: str) -> None:
        await self.api.send("DELETE", f"{self.api.repo}/branches/{branch}")


def _fits(patch: str | None, file: ChangedFile) -> bool:
    return bool(patch and (patch.count("\n+"), patch.count("\n-")) == (file.added, file.removed))


def _line_comment_from(data: Json) -> LineComment:
    comment = LineComment(data["path"], data["position"] or None, data["body"], data["diff_hunk"])
    old_line = data.get("original_position")
    return replace(comment, line=old_line, side="old") if old_line and not comment.line else comment
