"""From an issue to a pull request. The state is kept on the forge, so any machine can continue.

`flow.py` is the entry. It reads the issue's comments (`thread.py`) and locks the issue (`claim.py`).
`issue_work.py` chooses the run that comes next (`run.py`), and `reports.py` says on the issue what it did.
The run itself commits, opens the pull request and fixes its checks, as any other does.
"""

from tabloop.agents.workflow.flow import Workflow
from tabloop.agents.workflow.project import WorkflowOptions

__all__ = ["Workflow", "WorkflowOptions"]
