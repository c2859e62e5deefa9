"""An issue's conversation: people's comments and reviews, and which of them tabloop has handled."""

import re
from dataclasses import dataclass
from itertools import count
from typing import Literal, NamedTuple

from tabloop.agents.workflow.labels import has_label, instructions_for
from tabloop.agents.workflow.project import Project
from tabloop.errors import TabloopError
from tabloop.forges.collaboration import Collaboration
from tabloop.forges.records import Comment, Issue, PullRequest, Review
from tabloop.loop.feedback import Position, Post, newest, posts_among
from tabloop.loop.wording import slug
from tabloop.text import paragraphs, quoted

PLAN_HEADING = "## Plan\n\n"

Kind = Literal["plan", "answer", "done", "unchanged", "failed", "resolved"]
"""A failure becomes `resolved` once the checks pass, and is then no longer read."""

_MARKER = r"(plan|answer|done|unchanged|failed)/(\d{{1,20}})/([^/]*)/((?:[^/:]+:)?issue-{number}-.+)"


class Report(NamedTuple):
    """One of tabloop's comments. Its hidden marker holds the other fields."""

    kind: str
    position: Position
    head: str
    comment: Comment

    @property
    def text(self) -> str:
        return self.comment.body.removeprefix(PLAN_HEADING.strip()).strip()


@dataclass
class Thread:
    """An issue with its latest pull request, people's posts and tabloop's own reports."""

    issue: Issue
    reports: list[Report]
    posts: list[Post]
    pull: PullRequest | None

    @classmethod
    async def read(cls, project: Project, number: int) -> "Thread":
        collaboration = project.collaboration
        comments = await collaboration.comments((issue := await issue_numbered(collaboration, number)).number)
        thread = await cls.without_posts(collaboration, issue, comments)
        reviews: list[Review] = []
        if thread.pull and thread.pull.number:
            comments += await collaboration.comments(thread.pull.number)
            reviews = await collaboration.reviews(thread.pull.number)
        thread.posts = await posts_among(collaboration, comments, reviews, project.options.unattended)
        return thread

    @classmethod
    async def without_posts(
        cls, collaboration: Collaboration, issue: Issue, comments: list[Comment]
    ) -> "Thread":
        thread = cls(issue, await reports_among(collaboration, issue.number, comments), posts=[], pull=None)
        heads = [report.head for report in reversed(thread.reports) if report.kind == "done"]
        for head in dict.fromkeys(heads):
            pull = await collaboration.find_pull_request(head)
            if head == heads[0] or (pull and pull.state == "open"):  # An older one was reopened.
                thread.pull = pull
            if thread.open_pull:
                break
        return thread

    @property
    def is_question(self) -> bool:
        return has_label(self.issue.labels, "question")

    @property
    def position(self) -> Position:
        return Position.after(post.position for post in self.posts)

    @property
    def open_pull(self) -> PullRequest | None:
        return self.pull if self.pull and self.pull.state == "open" else None

    @property
    def head(self) -> str:
        """The branch, as `owner:branch` on a fork. The reported name is kept if the title changes.

        Once a branch's pull request is merged or closed, the work goes on on a new one.
        """
        first = f"issue-{self.issue.number}-{slug(self.issue.title)}"
        if self.open_pull:
            return self.open_pull.head
        if not (last := self.latest("done", "failed")):
            return first
        proposed = {report.head for report in self.reports if report.kind == "done"}
        if not (self.pull and last.head in proposed):
            return last.head
        owner, colon, _ = last.head.rpartition(":")
        return next(head for n in count(2) if (head := f"{owner}{colon}{first}-{n}") not in proposed)

    @property
    def plan(self) -> str | None:
        return report.text if (report := self.latest("plan")) else None

    @property
    def pr_url(self) -> str | None:
        return self.pull.url if self.pull else None

    def latest(self, *kinds: Kind) -> Report | None:
        return next((report for report in reversed(self.reports) if report.kind in kinds), None)

    def dealt_with(self, *kinds: Kind, up_to: Position | None = None) -> Report | None:
        """The latest report of these kinds, if it covers every post, or those `up_to` a position."""
        report = self.latest(*kinds)
        return report if report and report.position.covers(up_to or self.position) else None

    def posts_after(self, position: Position) -> list[Post]:
        return [post for post in self.posts if not position.covers(post.position)]

    def for_agent(self) -> str:
        issue, pull, ended = self.issue, self.pull, ""
        text = paragraphs(f"#{issue.number}: {issue.title}", issue.body, issue.attached)
        opening = quoted("issue", text, author=issue.author)
        if pull and pull.state != "open":
            has = "have" if pull.state == "merged" else "lack"
            ended = f"Your pull request #{pull.number} was {pull.state}, so the files {has} its changes."
        return paragraphs(instructions_for(issue.labels), opening, *newest(self._conversation()), ended)

    def _conversation(self) -> list[str]:
        """The posts, with the agent's last report inserted after those that it had read."""
        if not (report := self.latest("done", "unchanged", "answer")):
            return [post.text for post in self.posts]
        old = [post.text for post in self.posts if report.position.covers(post.position)]
        new = [post.text for post in self.posts_after(report.position)]
        if new:
            new.insert(0, "All of the above has been dealt with. Now deal with what came after it:")
        return [*old, quoted("your_last_report", report.comment.body), *new]


def marker(kind: Kind, position: Position, head: str) -> str:
    return f"{kind}/{position}/{head}"


async def issue_numbered(collaboration: Collaboration, number: int) -> Issue:
    issue = await collaboration.issue(number)
    if issue.is_pull_request:
        raise TabloopError(f"#{number} is a pull request. Give the number of its issue.")
    return issue


async def reports_among(collaboration: Collaboration, number: int, comments: list[Comment]) -> list[Report]:
    """Parse the reports on an issue. Anyone can imitate a marker, so only trusted authors count."""
    reports = [
        Report(found[1], Position(int(found[2]), found[3]), found[4], comment)
        for comment in comments
        if (found := re.fullmatch(_MARKER.format(number=number), comment.marker or ""))
    ]
    reporters = await collaboration.reporters_among(report.comment.author for report in reports)
    return [report for report in reports if report.comment.author in reporters]
