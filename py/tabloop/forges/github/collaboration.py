"""Issues, pull requests, checks and claims on GitHub."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from tabloop.errors import Denied, NotFound, TabloopError, Transient
from tabloop.forges.api import Api, Json, first, write_once
from tabloop.forges.claims import BranchClaims, Tip
from tabloop.forges.collaboration import NotMergeable, fit, unless_refused
from tabloop.forges.github.checks import current_checks
from tabloop.forges.github.graphql import graphql
from tabloop.forges.records import ChangedFile, Check, LineComment, Probes, PullRequest, Review, User, Verdict
from tabloop.forges.refusals import BadToken, Rejected
from tabloop.forges.rest.collaboration import RestCollaboration
from tabloop.hosts.retry import retrying

MOST_ANNOTATIONS = 100
MOST_LISTED_FILES = 3000

_EVENTS = {"approved": "APPROVE", "changes_requested": "REQUEST_CHANGES", "commented": "COMMENT"}
_OUTSIDE_THE_DIFF = re.compile(r"could not be resolved|part of the diff|is invalid|too large", re.I)
_READY = (
    "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"
)


class GitHubCollaboration(RestCollaboration):
    """Issues, pull requests and checks on GitHub or GitHub Enterprise."""

    reporting_apps = frozenset({"github-actions[bot]"})

    def __init__(self, api: Api) -> None:
        super().__init__(api)
        self.claims = GitHubClaims(api)

    async def mark_ready(self, number: int) -> PullRequest:
        data = await self.api.get(f"{self.api.repo}/pulls/{number:d}")
        pull = replace(self._pull_from(data), draft=False)

        async def mark() -> PullRequest:
            await graphql(self.api, _READY, id=data["node_id"])
            return pull

        async def marked() -> PullRequest | None:
            return None if (await self.pull_request(number)).draft else pull

        return await write_once(mark, marked) if data.get("draft") else pull

    async def pull_files(self, number: int) -> list[ChangedFile]:
        files = await self._listed_files(number)
        if len(files) >= MOST_LISTED_FILES:
            count = (await self.api.get(f"{self.api.repo}/pulls/{number:d}"))["changed_files"]
            if count > len(files):
                raise TabloopError(
                    f"#{number} changes {count} files, more than GitHub lists. Read it with git diff."
                )
        return files

    async def checks(self, sha: str) -> list[Check]:
        runs: list[Json] | None = None
        with unless_refused():
            pages = self.api.pages(f"{self.api.repo}/actions/runs", "workflow_runs", head_sha=sha)
            runs = [run async for run in pages]
        checks = current_checks(await self._jobs(sha, runs), runs or [], self._own_job())
        try:
            return checks + await self._statuses(sha)
        except (Denied, NotFound):
            if checks:
                return checks
            raise

    async def check_log(self, check: Check) -> str:
        if check.id is None:
            return check.summary
        try:
            return await self._read_log(f"{self.api.repo}/actions/jobs/{check.id}/logs")
        except TabloopError as error:
            lines = [f"The log could not be read. {error}", check.summary]
        with suppress(Denied, NotFound):
            notes = self.api.pages(f"{self.api.repo}/check-runs/{check.id}/annotations")
            for note in await first(MOST_ANNOTATIONS, notes):
                lines.append(
                    f"{note['path']}:{note['start_line']}: {note['annotation_level']}: {note['message']}"
                )
        return "\n".join(filter(None, lines))

    def probes(self, branch: str, head: str | None) -> Probes:
        from tabloop.forges.github.probes import probes

        return probes(self.api, branch, head)

    async def _jobs(self, sha: str, runs: list[Json] | None) -> list[Json]:
        """A commit's check runs. For a token that cannot be given “Checks”, the jobs of its `runs`."""
        try:
            url = f"{self.api.repo}/commits/{quote(sha, safe='')}/check-runs"
            return [data async for data in self.api.pages(url, within="check_runs")]
        except BadToken:
            raise
        except NotFound:  # a server that has only statuses
            return []
        except Denied:
            if runs is None:
                raise Denied(
                    f"The token may not read the checks of {self.api.name}. "
                    "Give it “Actions: read”, or in a workflow “Checks: read”.",
                    "forge",
                ) from None
        return [
            job
            for run in runs
            async for job in self.api.pages(f"{self.api.repo}/actions/runs/{run['id']}/jobs", within="jobs")
        ]

    async def _merge_base_in(self, pull: PullRequest) -> None:
        url = f"{self.api.repo}/pulls/{pull.number}/update-branch"
        try:
            await self.api.send("PUT", url, {"expected_head_sha": pull.head_sha})
        except (Denied, Rejected) as error:
            reason = error.reason if isinstance(error, Rejected) else ""
            if "to create or update workflow" in str(error):
                raise Denied(
                    f"{pull.base} has changed a workflow, so merging it takes “Workflows: write”, or a "
                    f"classic token's workflow scope. Or press “Update branch” at {pull.url}",
                    "forge",
                ) from None
            if "conflict" in reason.lower():
                raise NotMergeable(pull) from None
            if re.search("expected head|no new commits", reason, re.I):
                raise Transient(f"{pull.head} moved meanwhile. Try again.") from None
            raise

    async def _with_comments(self, number: int, reviews: list[Review]) -> list[Review]:
        lines: defaultdict[int, list[LineComment]] = defaultdict(list)
        async for data in self.api.pages(f"{self.api.repo}/pulls/{number:d}/comments"):
            line = data.get("line") or data.get("original_line")
            comment = LineComment(data["path"], line, data["body"], data.get("diff_hunk", ""))
            is_old = data.get("side") == "LEFT"
            lines[data["pull_request_review_id"]].append(replace(comment, side="old") if is_old else comment)
        return [replace(review, comments=tuple(lines[review.id])) for review in reviews]

    def _review_fields(self, verdict: Verdict, comments: Sequence[LineComment]) -> Json:
        lines = [
            {
                "path": c.path,
                "line": c.line,
                "side": "LEFT" if c.side == "old" else "RIGHT",
                "body": fit(c.body),
            }
            for c in comments
        ]
        return {"event": _EVENTS[verdict], "comments": lines}

    async def _post_review(self, number: int, fields: Json) -> Json:
        try:
            return await super()._post_review(number, fields)
        except Rejected as error:
            if fields["comments"] and _OUTSIDE_THE_DIFF.search(error.reason):
                raise TabloopError(
                    f"GitHub takes comments only on lines that the diff shows ({error.reason}). "
                    "Move the others to the summary."
                ) from None
            raise

    async def _create_pull(self, wanted: PullRequest, body: str) -> PullRequest:
        fields = {"head": wanted.head, "base": wanted.base, "title": wanted.title, "body": body}
        try:
            reply = await self.api.send("POST", f"{self.api.repo}/pulls", {**fields, "draft": wanted.draft})
        except Rejected as error:
            # Private repositories on some plans have no drafts.
            if wanted.draft and "draft" in error.reason.lower():
                return await self._create_pull(replace(wanted, draft=False), body)
            raise
        return self._pull_from(reply.json())

    async def _ask_user(self) -> User:
        try:
            return await super()._ask_user()
        except BadToken:
            raise
        except Denied:
            # Ask GraphQL: an app's token, such as the one in GitHub Actions, may not read /user.
            login = (await retrying(lambda: graphql(self.api, "{ viewer { login } }")))["viewer"]["login"]
            return User(login.removesuffix("[bot]") + "[bot]")

    def _list_issues(self, state: str, assignee: str | None, labels: Sequence[str]) -> AsyncIterator[Json]:
        listable = ",".join(label for label in labels if "," not in label)
        return self.api.pages(f"{self.api.repo}/issues", state=state, assignee=assignee, labels=listable)

    async def _label_keys(self, names: Sequence[str]) -> Sequence[str | int]:
        return list(names)


class GitHubClaims(BranchClaims):
    """Claims on GitHub. The branch is an orphan with no workflow files, so it starts no CI."""

    def __init__(self, api: Api) -> None:
        self.api = api

    async def _tip(self, branch: str) -> Tip | None:
        if not (ref := await self.api.find(f"{self.api.repo}/git/ref/heads/{branch}")):
            return None
        commit = await self.api.get(f"{self.api.repo}/git/commits/{ref['object']['sha']}")
        return Tip(commit["sha"], commit["message"])

    async def _advance(self, branch: str, tip: Tip | None, message: str) -> None:
        git = f"{self.api.repo}/git"
        file = {"path": "CLAIM", "mode": "100644", "type": "blob", "content": message}
        tree = await self.api.call("POST", f"{git}/trees", {"tree": [file]})
        fields = {"message": message, "tree": tree["sha"], "parents": [tip.sha] if tip else []}
        sha = (await self.api.call("POST", f"{git}/commits", fields))["sha"]
        if tip:
            await self.api.send("PATCH", f"{git}/refs/heads/{branch}", {"sha": sha, "force": False})
        else:
            await self.api.send("POST", f"{git}/refs", {"ref": f"refs/heads/{branch}", "sha": sha})

    async def _delete(self, branch: str) -> None:
        await self.api.send("DELETE", f"{self.api.repo}/git/refs/heads/{branch}")
