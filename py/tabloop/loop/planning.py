"""Plan mode: which tools are left, and how what they write is kept out of the run's files."""

from collections.abc import Mapping

from tabloop.fs import Worktree
from tabloop.hosts import IN_BROWSER
from tabloop.loop.events import Mode, ModeChange
from tabloop.tools.base import Tool
from tabloop.tools.builtin import task
from tabloop.tools.code import run_python, run_tests, shell
from tabloop.tools.git import git, reading_git

NOT_KEPT = "This is plan mode, so those changes to files were dropped."

# Outside the tab's sandbox, code could reach the user's folder and the forge. Only their tests run there.
_ON_A_COPY = [tool.execute for tool in ((run_tests, run_python, shell) if IN_BROWSER else (run_tests,))]

_NOTICES: dict[Mode, ModeChange] = {
    "plan": {
        "kind": "mode",
        "mode": "plan",
        "text": "Plan mode: the agent changes nothing until you accept its plan.",
        "for_model": "Plan mode is on, and nothing can be changed. Read, run tests, and ask the user what "
        "only they can decide. Then answer with a plan: the files to change, how, and how you will check it.",
    },
    "edit": {
        "kind": "mode",
        "mode": "edit",
        "text": "Plan mode has ended.",
        "for_model": "Plan mode is off. You can change files now.",
    },
}


def mode_notice(mode: Mode) -> ModeChange:
    return _NOTICES[mode].copy()


def planning_tools(tools: Mapping[str, Tool]) -> dict[str, Tool]:
    """Those that only read, and those that run code on a copy of the files."""
    return {
        name: reading_git if tool is git else tool
        for name, tool in tools.items()
        if tool.read_only or tool is git or tool is task or runs_on_a_copy(tool)
    }


def runs_on_a_copy(tool: Tool) -> bool:
    return tool.execute in _ON_A_COPY


def throwaway(worktree: Worktree) -> Worktree:
    """The same files, in a worktree that no log records."""
    copy = Worktree(worktree.branch)
    copy.place(worktree.staged, {})
    return copy


def refusal(name: str) -> str:
    return f"{name} did not run, since nothing can be changed in plan mode. Answer with your plan."
