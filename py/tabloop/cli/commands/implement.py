"""Turn an issue into a pull request: follow its plan (or make one), commit, and fix until the checks pass.

Run it again after a comment or a review, and it goes on on the same branch. At a terminal it shows the diff
and asks before it commits. Without --issue, this takes every open issue that is assigned to the token's
user, or those with --label.
"""

import argparse

from tabloop.agents import AgentResult
from tabloop.agents.workflow import Workflow
from tabloop.cli import issues, questions

configure = issues.configure


async def main(args: argparse.Namespace) -> int:
    async def implement(flow: Workflow, number: int) -> AgentResult:
        pause = questions.interactive() and not (args.yes or flow.project.options.unattended)
        result = await flow.implement(number, pause=pause)
        if result.metadata["status"] == "review":
            result = await _review(flow, number, result)
        if result.metadata.get("awaits_checks"):
            checked = await flow.fix_until_green(number)
            return result if checked.success else checked
        return result

    return await issues.for_each_issue(args, implement)


async def _review(flow: Workflow, number: int, waiting: AgentResult) -> AgentResult:
    async with issues.terminal:
        questions.show_changes(waiting.metadata["changes"])
        choice = await questions.ask(f"\nCommit to {waiting.branch_name}? [y]es, [d]iscard, or [N]ot now:")
    if choice.lower() in ("y", "yes"):
        return await flow.publish(number)
    if choice.lower() in ("d", "discard"):
        await flow.discard(number)
        waiting.output = "The changes were discarded."
    else:
        waiting.output = "Nothing was committed. The changes are kept, and this command shows them again."
    return waiting
