"""Turn an issue into a pull request: follow its plan (or make one), commit, and fix until the checks pass.

Run it again after a comment or a review, and it goes on on the same branch. At a terminal it shows the diff
and asks before it commits; without one it is unattended. Without --issue, this takes every open issue that is
assigned to the token's user, or those with --label.

examples:
  tabloop implement https://github.com/owner/name/issues/12
  tabloop implement --repo owner/name --issue 12 --allow run_tests
"""

import argparse

from tabloop.agents.workflow import Workflow
from tabloop.cli import issues

configure = issues.configure


async def main(args: argparse.Namespace) -> int:
    return await issues.for_each_issue(args, Workflow.implement)
