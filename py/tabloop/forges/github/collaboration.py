"""Issues, pull requests, checks and claims on GitHub."""

from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from tabloop.errors import Denied, NotFound, TabloopError
from tabloop.forges.api import Api, Json, first, write_once
from tabloop.forges.claims import BranchClaims, Tip
from tabloop.forges.collaboration import Collaboration
from tabloop.forges.github.graphql import graphql
from tabloop.forges.records import Check, LineComment, Probes, PullRequest, Review, User
from tabloop.forges.refusals import BadToken, Rejected
from tabloop.hosts.retry import retrying

MOST_ANNOTATIONS = 100

_READY = (
    "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"
)


class GitHubCollaboration(Collaboration):
    """Issues, pull requests and checks on GitHub or GitHub Enterprise."""

    def __init__(self, api: Api) -> None:
        super().__init__(api)
        self.claims = GitHubClaims(api)

    async def reviews(self, number: int) -> list[Review]:
        reviews = await self._submitted_reviews(number)
        lines: defaultdict[int, list[LineComment]] = defaultdict(list)
        async for data in self.api.pages(f"{self.api.repo}/pulls/{number:d}/comments"):
            line = data.get("line") or data.get("original_line")
            lines[data["pull_request_review_id"]].append(
                LineComment(data["path"], line, data["body"], data.get("diff_hunk", ""))
            )
        return [replace(review, comments=tuple(lines[review.id])) for review in reviews]

    async def mark_ready(self, number: int) -> PullRequest:
        data = await self.api.get(f"{self.api.repo}/pulls/{number:d}")
        pull = replace(self._pull_from(data), draft=False)

        async def mark() -> PullRequest:
            await graphql(self.api, _READY, id=data["node_id"])
            return pull

        async def marked() -> PullRequest | None:
            return None if (await self.pull_request(number)).draft else pull

        return await write_once(mark, marked) if data.get("draft") else pull

    async def checks(self, sha: str) -> list[Check]:
        try:
            url = f"{self.api.repo}/commits/{quote(sha, safe='')}/check-runs"
            runs = [_check_from(data) async for data in self.api.pages(url, within="check_runs")]
        except BadToken:
            raise
        except Denied:
            runs = await self._jobs(sha)
        except NotFound:  # a server that has only statuses
            runs = []
        try:
            return runs + await self._statuses(sha)
        except (Denied, NotFound):
            if runs:
                return runs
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

    async def _jobs(self, sha: str) -> list[Check]:
        """Read a commit's checks through the Actions API, since some tokens cannot be given “Checks”."""
        checks: list[Check] = []
        try:
            async for run in self.api.pages(f"{self.api.repo}/actions/runs", "workflow_runs", head_sha=sha):
                jobs = self.api.pages(f"{self.api.repo}/actions/runs/{run['id']}/jobs", within="jobs")
                checks += [_check_from(job) async for job in jobs] or [replace(_check_from(run), id=None)]
        except (Denied, NotFound):
            raise Denied(
                f"The token may not read the checks of {self.api.name}. "
                "Give it “Checks: read” or “Actions: read”.",
                "forge",
            ) from None
        return checks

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


def _check_from(data: Json) -> Check:
    """From a check run, a job or a workflow run. A job has the id of its check run."""
    output = data.get("output") or {}
    conclusion = data.get("conclusion") or ""
    passed = conclusion in ("success", "neutral", "skipped")
    return Check(
        name=data["name"],
        state="pending" if data["status"] != "completed" else "passed" if passed else "failed",
        summary="\n".join(filter(None, (output.get("title"), output.get("summary")))) or conclusion,
        url=data.get("html_url") or "",
        id=data["id"],
    )
