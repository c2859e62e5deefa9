"""From an issue to a pull request. All that matters is kept on the forge, so any machine can go on.

flow.py is the entry. It reads the `thread`, takes a `claim`, and runs the `steps`. Those give a `job` to an
agent in a `place` (staged changes, or a `clone`), within the `limits`, until the `checks` pass.
"""

from tabloop.agents.workflow.flow import Workflow
from tabloop.agents.workflow.project import WorkflowOptions

__all__ = ["Workflow", "WorkflowOptions"]
