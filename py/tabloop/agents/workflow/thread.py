"""An issue's conversation: people's comments and reviews, and which of them tabloop has handled."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, NamedTuple

from tabloop.agents.workflow.policy import instructions_for
from tabloop.agents.workflow.project import Project
from tabloop.errors import TabloopError
from tabloop.forges.records import Comment, Issue, PullRequest, Review
from tabloop.text import paragraphs, quoted

PLAN_HEADING = "## Plan\n\n"
MAX_SLUG_CHARS = 40
MAX_CONVERSATION_CHARS = 60_000

Kind = Literal["plan", "answer", "done", "unchanged", "failed"]

_MARKER = re.compile(r"(plan|answer|done|unchanged|failed)/(\d{1,20})/([^/]*)/(.+)")


class Position(NamedTuple):
    """A point in the conversation: the newest comment and the newest review that were read."""

    comment: int = 0
    review: str = ""
    """The time and id. Ids alone do not sort, since they are assigned before a review is submitted."""

    def __str__(self) -> str:
        return f"{self.comment}/{self.review}"

    def covers(self, other: "Position") -> bool:
        return self.comment >= other.comment and self.review >= other.review


class Report(NamedTuple):
    """One of tabloop's comments. Its hidden marker holds the other fields."""

    kind: str
    position: Position
    head: str
    comment: Comment


class Post(NamedTuple):
    """A person's comment or review, with its text quoted for the prompt."""

    created: str
    position: Position
    author: str
    text: str


@dataclass
class Thread:
    """An issue with its pull request, people's posts and tabloop's own reports."""

    issue: Issue
    reports: list[Report]
    posts: list[Post]
    pull: PullRequest | None

    @classmethod
    async def read(cls, project: Project, number: int) -> "Thread":
        collaboration = project.collaboration
        issue = await collaboration.issue(number)
        if issue.is_pull_request:
            raise TabloopError(f"#{number} is a pull request. Give the number of its issue.")
        comments = await collaboration.comments(number)
        thread = cls(issue, await reports_among(project, comments), posts=[], pull=None)
        if done := thread.latest("done"):
            thread.pull = await collaboration.find_pull_request(done.head)
        reviews = []
        if thread.pull and thread.pull.number:
            comments += await collaboration.comments(thread.pull.number)
            reviews = await collaboration.reviews(thread.pull.number)
        posts = [_comment(comment) for comment in comments if comment.marker is None]
        posts += [_review(review) for review in reviews if review.verdict != "approved" or review.comments]
        thread.posts = sorted([post for post in posts if await _heeds(project, post.author)])
        return thread

    @property
    def position(self) -> Position:
        positions = [Position(), *(post.position for post in self.posts)]
        return Position(max(p.comment for p in positions), max(p.review for p in positions))

    @property
    def head(self) -> str:
        """The branch, as `owner:branch` on a fork. The reported name is kept if the title changes."""
        last = self.latest("done", "failed")
        return last.head if last else branch_name(f"issue-{self.issue.number}", self.issue.title)

    @property
    def plan(self) -> str | None:
        report = self.latest("plan")
        return report and report.comment.body.removeprefix(PLAN_HEADING.strip()).strip()

    @property
    def pr_url(self) -> str | None:
        return self.pull.url if self.pull else None

    def latest(self, *kinds: Kind) -> Report | None:
        return next((report for report in reversed(self.reports) if report.kind in kinds), None)

    def dealt_with(self, *kinds: Kind, up_to: Position | None = None) -> Report | None:
        """The latest report of these kinds, if it covers every post, or those `up_to` a position."""
        report = self.latest(*kinds)
        return report if report and report.position.covers(up_to or self.position) else None

    def for_agent(self) -> str:
        issue = self.issue
        opening = quoted("issue", f"#{issue.number}: {issue.title}\n\n{issue.body}", author=issue.author)
        return paragraphs(instructions_for(issue.labels), opening, *_newest(self._conversation()))

    def _conversation(self) -> list[str]:
        """The posts, with the agent's last report inserted after those that it had read."""
        if not (report := self.latest("done", "unchanged", "answer")):
            return [post.text for post in self.posts]
        old = [post.text for post in self.posts if report.position.covers(post.position)]
        new = [post.text for post in self.posts if not report.position.covers(post.position)]
        if new:
            new.insert(0, "All of the above has been dealt with. Now deal with what came after it:")
        return [*old, quoted("your_last_report", report.comment.body), *new]


def marker(kind: Kind, position: Position, head: str) -> str:
    return f"{kind}/{position}/{head}"


async def reports_among(project: Project, comments: list[Comment]) -> list[Report]:
    """Parse tabloop's reports. Anyone can imitate a marker, so only trusted authors count."""
    return [
        Report(found[1], Position(int(found[2]), found[3]), found[4], comment)
        for comment in comments
        if (found := _MARKER.fullmatch(comment.marker or "")) and await project.trusts(comment.author)
    ]


def branch_name(prefix: str, title: str) -> str:
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall(r"[a-z0-9]+", letters))
    if len(slug) > MAX_SLUG_CHARS:
        slug = slug[: MAX_SLUG_CHARS + 1].rpartition("-")[0] or slug[:MAX_SLUG_CHARS]
    return f"{prefix}-{slug or 'change'}"


async def _heeds(project: Project, author: str) -> bool:
    if author.endswith("[bot]"):  # Ignore bots: they answer every push, which would loop.
        return False
    return not project.options.unattended or await project.trusts(author)


def _newest(texts: list[str]) -> list[str]:
    """The newest texts that fit the limit, and at least one. None is cut, so its tags stay closed."""
    totals = accumulate(map(len, reversed(texts)))
    fitting = max(1, sum(total <= MAX_CONVERSATION_CHARS for total in totals))
    return texts if fitting >= len(texts) else ["[Earlier comments are left out.]", *texts[-fitting:]]


def _comment(comment: Comment) -> Post:
    text = quoted("comment", comment.body, author=comment.author)
    return Post(comment.created, Position(comment=comment.id), comment.author, text)


def _review(review: Review) -> Post:
    lines = [f"{line.path}, line {line.line or '?'}: {line.body}" for line in review.comments]
    text = quoted("review", "\n\n".join([review.body, *lines]), author=review.author, verdict=review.verdict)
    return Post(review.created, Position(review=f"{review.created}#{review.id:012}"), review.author, text)
