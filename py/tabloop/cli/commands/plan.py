"""Read an issue and its comments, change nothing, and post a plan as a comment.

An issue labelled `question` gets an answer. Without --issue, this takes every open issue that is assigned
to the token's user, or those with --label.
"""

import argparse

from tabloop.agents.workflow import Workflow
from tabloop.cli import issues

configure = issues.configure


async def main(args: argparse.Namespace) -> int:
    return await issues.for_each_issue(args, Workflow.plan)
