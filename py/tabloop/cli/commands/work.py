"""Work off a tracker's queue: claim an issue, turn it into a pull request, and complete it with the link.

An issue that fails goes back with the reason, and this worker does not try it again. The work is unattended:
what is not allowed with --allow is denied. A tracker's token goes in TABLOOP_TRACKER_TOKEN.
"""

import argparse
import asyncio
import os
import socket
from contextlib import suppress

from tabloop.agents.workflow import Workflow
from tabloop.agents.workflow.tasks import implement_task, review_task
from tabloop.cli import issues, options
from tabloop.cli.progress import printable
from tabloop.cli.settings import load_settings
from tabloop.errors import TabloopError
from tabloop.hosts import current_host
from tabloop.hosts.secrets import register_secret
from tabloop.tracker.client import ClaimLost, Refused, Tracker, connect
from tabloop.tracker.issue import CLASSIFICATIONS, TrackerIssue

POLL_SECONDS = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tracker", required=True, metavar="URL", help="such as http://127.0.0.1:3000")
    parser.add_argument("--repo", metavar="OWNER/NAME", help="or its address (default: GITHUB_REPOSITORY)")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--review", action="store_true", help="review completed issues: close or return each")
    which.add_argument("--classification", choices=CLASSIFICATIONS, help="take only issues of this kind")
    parser.add_argument("--wait", action="store_true", help="wait for more when the queue is empty")
    issues.add_work_flags(parser)


async def main(args: argparse.Namespace) -> int:
    load_settings(args.repo, args.env_file)
    flow = Workflow(options.repository_config(args), issues.workflow_options(args, unattended=True))
    await flow.project.repository()  # Check the token before claiming anything.
    token = current_host().environment.get("TABLOOP_TRACKER_TOKEN", "").strip()
    register_secret(token)
    async with connect(args.tracker, token) as tracker:
        worker = _Worker(tracker, flow, args)
        # Each finishes its issue, and reports it, even if another has to give up.
        ends = await asyncio.gather(*(worker.work() for _ in range(args.parallel)), return_exceptions=True)
    if error := next(filter(None, ends), None):
        raise error
    return 1 if worker.failed else 0


class _Worker:
    def __init__(self, tracker: Tracker, flow: Workflow, args: argparse.Namespace) -> None:
        self.tracker, self.flow, self.args = tracker, flow, args
        self.name = f"tabloop@{socket.gethostname()}:{os.getpid()}"
        self.failed: set[str] = set()
        self._give_back = "complete_issue" if args.review else "return_issue"
        self._claiming = asyncio.Lock()

    async def work(self) -> None:
        while True:
            self.flow.project.require_money()
            async with self._claiming:
                issue = await self._claim()
            if issue:
                await self._attend_to(issue)
            elif self.args.wait:
                await asyncio.sleep(POLL_SECONDS)
            else:
                return

    async def _claim(self) -> TrackerIssue | None:
        kind, status = self.args.classification, "completed" if self.args.review else "created"
        if self.failed:
            waiting = await self.tracker.call("list_issues", status=status, classification=kind)
            if all(issue["id"] in self.failed for issue in waiting["issues"]):
                return None
        # Skip failed issues by claiming and then returning them: the tracker always gives the oldest.
        tool, passed_over = "get_next_review_item" if self.args.review else "get_next_issue", []
        while True:
            issue: TrackerIssue | None = await self.tracker.call(tool, agent=self.name, classification=kind)
            if issue is None or issue["id"] not in self.failed:
                break
            passed_over.append(issue)
        for each in passed_over:
            await self._report(each, self._give_back, "Passed over, having failed here before.")
        return issue

    async def _attend_to(self, issue: TrackerIssue) -> None:
        try:
            async with self.tracker.holding(issue["id"], self.name):
                report = await (self._review(issue) if self.args.review else self._implement(issue))
            await self._report(issue, **report)
        except ClaimLost as lost:
            print(printable(f"{issue['title']} ({issue['id']}) was left as it is. {lost}"), flush=True)
        except TabloopError as error:
            self.failed.add(issue["id"])
            await self._report(issue, self._give_back, str(error))
        except BaseException:
            with suppress(TabloopError, TimeoutError):
                await asyncio.wait_for(self._report(issue, self._give_back, "The worker was stopped."), 5)
            raise

    async def _implement(self, issue: TrackerIssue) -> dict[str, str]:
        fields = {name: issue[name] for name in ("id", "title", "description", "classification")}
        comments = [f"{comment.get('agent')}: {comment.get('text')}" for comment in issue["comments"]]
        result = await implement_task(self.flow, **fields, comments=comments)
        if not result.success:
            raise TabloopError(f"{result.error}\n\n{result.pr_url or ''}".strip())
        return {"tool": "complete_issue", "comment": f"{result.pr_url or ''}\n\n{result.output}".strip()}

    async def _review(self, issue: TrackerIssue) -> dict[str, str]:
        result = await review_task(
            self.flow, **{name: issue[name] for name in ("id", "title", "description")}
        )
        if not result.success:
            raise TabloopError(f"The review failed. {result.error}")
        if result.metadata["approved"]:
            return {"tool": "close_issue", "comment": result.output, "resolution": "closed"}
        return {"tool": "return_issue", "comment": result.output}

    async def _report(self, issue: TrackerIssue, tool: str, comment: str, **more: str) -> None:
        fields = {"issue_id": issue["id"], "comment": comment, "agent": self.name, **more}
        try:
            outcome = f"is {(await self.tracker.call(tool, **fields))['status']}"
        except Refused as refusal:  # Someone closed it meanwhile, or the claim expired.
            outcome = f"was left as it is ({refusal})"
        print(printable(f"{issue['title']} ({issue['id']}) {outcome}: {comment}"), flush=True)
