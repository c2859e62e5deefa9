"""What the commands that work on issues share: their flags, choosing the issues, and showing the work."""

import argparse
import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress

from tabloop.agents import AgentEvent, AgentEventType, AgentResult, get_registry
from tabloop.agents.workflow import Workflow, WorkflowOptions
from tabloop.cli import options, questions
from tabloop.cli.progress import printable, say
from tabloop.cli.settings import load_settings
from tabloop.errors import Denied, TabloopError
from tabloop.forges.records import Issue
from tabloop.hosts import current_host
from tabloop.loop.agent import AgentLoopGitHub
from tabloop.loop.config import Approval, Question

_STYLES = {AgentEventType.TOOL_USE: "cyan", AgentEventType.ERROR: "red", AgentEventType.STATUS: "dim"}

_terminal = asyncio.Lock()
"""Held while a question is asked, since issues in parallel share one keyboard."""


def add_work_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--branch", metavar="B", help="the base branch (default: the repository's)")
    options.add_forge_flags(parser)
    parser.add_argument("--agent", metavar="NAME", help="one of `tabloop agents` (default: agent.default)")
    parser.add_argument(
        "--parallel", type=options.positive_int, default=1, metavar="N", help="issues at a time"
    )
    options.add_model_flags(parser)
    options.add_approval_flags(parser)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "subject", nargs="?", type=options.number_or_address, metavar="ISSUE", help="the same as --issue"
    )
    parser.add_argument("--repo", metavar="OWNER/NAME", help="or its address (default: GITHUB_REPOSITORY)")
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--issue",
        type=options.number_or_address,
        metavar="N",
        help="or its address (default: all that are assigned to you)",
    )
    which.add_argument("--label", action="append", default=[], help="all open issues with this label")
    parser.add_argument("--dry-run", action="store_true", help="list the issues and do nothing")
    parser.add_argument(
        "--unattended",
        action="store_true",
        help="ask nothing, heed only people with write access, and keep off workflow files; "
        "implied without a terminal",
    )
    add_work_flags(parser)


def workflow_options(args: argparse.Namespace, *, unattended: bool) -> WorkflowOptions:
    try:
        get_registry().require(args.agent or get_registry().default())
    except TabloopError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return WorkflowOptions(
        agent=args.agent,
        model=args.model,
        approve=None if unattended else _approve,
        review=None if unattended else _review,
        yes=args.yes,
        allow=args.allow,
        on_event=show,
        max_cost=args.max_cost,
        unattended=unattended,
        agent_config={
            "base_url": args.base_url,
            "protocol": args.protocol,
            "price": args.price,
            "max_steps": args.max_steps,
        },
    )


async def for_each_issue(
    args: argparse.Namespace, work: Callable[[Workflow, int], Awaitable[AgentResult]]
) -> int:
    """Run `work` on each issue that the flags select, and return the exit status."""
    flow, number = _open(args)
    if refusal := await _refusal_of_actor(flow):
        if not args.dry_run:
            raise Denied(refusal)
        say(refusal)
        return 0
    issues = await (_numbered(flow, number) if number else _open_issues(flow, args.label))
    if args.dry_run:
        for issue in issues:
            if not issue.is_pull_request:
                print(f"#{issue.number} {printable(' '.join(issue.title.split()))}")
        return 0
    turns = asyncio.Semaphore(args.parallel)

    async def attend_to(issue: Issue) -> bool:
        async with turns:
            try:
                result = await work(flow, issue.number)
            except TabloopError as error:
                result = AgentResult(success=False, error=str(error))
        _show_result(issue.number, result)
        return result.success

    async def attend_to_all() -> list[bool]:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(attend_to(issue)) for issue in issues]
        return [task.result() for task in tasks]

    return 0 if all(await _until_terminated(asyncio.create_task(attend_to_all()))) else 1


async def _until_terminated(work: asyncio.Task[list[bool]]) -> list[bool]:
    """Await `work`, cancelling it on SIGTERM, so that agents' programs end and claims are released."""
    with suppress(NotImplementedError, RuntimeError):  # Windows, or not the main thread
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, work.cancel)
    try:
        return await work
    except asyncio.CancelledError:
        raise TabloopError("Stopped. Run the same command to go on.") from None


def show(event: AgentEvent) -> None:
    if event.content and event.type in (*_STYLES, AgentEventType.OUTPUT):
        issue = f"#{event.metadata['issue']} " if event.metadata.get("issue") else ""
        arrow = "→ " if event.type is AgentEventType.TOOL_USE else ""
        say(f"{issue}{arrow}{event.content}", _STYLES.get(event.type, ""))


def _open(args: argparse.Namespace) -> tuple[Workflow, int | None]:
    load_settings(None, args.env_file)
    if args.subject and (args.issue or args.label):
        raise argparse.ArgumentTypeError("Give only one of ISSUE, --issue and --label.")
    repo, number = options.repository_and_number(args, args.subject or args.issue)
    if not repo:
        raise argparse.ArgumentTypeError(
            "Give an issue's address, or name the repository with --repo OWNER/NAME."
        )
    load_settings(repo, args.env_file)
    in_actions = current_host().environment.get("GITHUB_ACTIONS") == "true"
    flow = Workflow(
        options.repository_config(args) | {"repo": repo},
        workflow_options(args, unattended=args.unattended or in_actions or not questions.interactive()),
    )
    return flow, number


async def _refusal_of_actor(flow: Workflow) -> str | None:
    """In Actions, why whoever set the workflow off may not start work."""
    environment = current_host().environment
    actor = environment.get("GITHUB_ACTOR") if environment.get("GITHUB_ACTIONS") == "true" else None
    if actor and not await flow.project.trusts(actor):
        return f"{actor} has no write access to {flow.project.name}, so cannot start unattended work."
    return None


async def _numbered(flow: Workflow, number: int) -> list[Issue]:
    """The issue with this number or, for a pull request that tabloop opened, the issue behind it."""
    issue = await flow.project.collaboration.issue(number)
    if issue.is_pull_request and (behind := await flow.issue_behind(number)):
        issue = await flow.project.collaboration.issue(behind)
    return [issue]


async def _open_issues(flow: Workflow, labels: list[str]) -> list[Issue]:
    """The open issues with these labels, or else those assigned to the token's user. Oldest first."""
    collaboration = flow.project.collaboration
    issues = await collaboration.issues(
        assignee=None if labels else (await collaboration.user()).login, labels=labels
    )
    if not issues:
        unassigned = "No open issue is assigned to you. Choose with --issue N or --label NAME."
        say("No open issue has that label." if labels else unassigned)
    return issues[::-1]


def _show_result(number: int, result: AgentResult) -> None:
    if not result.success:
        say(f"#{number} failed: {result.error or ''}", "red")
    elif result.output:
        print(printable(f"#{number}: {result.output}"))
    if result.pr_url:
        print(printable(result.pr_url))


async def _approve(call: Question) -> Approval:
    async with _terminal:
        return await questions.approve(call)


async def _review(run: AgentLoopGitHub) -> None:
    async with _terminal:
        await questions.review(run, "the same command shows them again")
