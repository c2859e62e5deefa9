"""From an issue to a pull request. The state is kept on the forge, so any machine can continue.

`flow.py` is the entry. It reads the issue's comments (`thread.py`), locks the issue (`claim.py`) and runs its
steps (`issue_steps.py`). A step has an agent (`job.py`) change a working copy (`working_copy.py`,
`clone.py`), drops the changes that `policy.py` refuses, and waits for the checks (`ci.py`).
"""

from tabloop.agents.workflow.flow import Workflow
from tabloop.agents.workflow.project import WorkflowOptions

__all__ = ["Workflow", "WorkflowOptions"]
