"""The list of built-in tools, and those that are too small for a file of their own."""

from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Literal, TypedDict

from tabloop.errors import TabloopError
from tabloop.hosts import IN_BROWSER
from tabloop.tools.base import Output, Tool, Toolbox, ToolContext, tool
from tabloop.tools.code import code_tools
from tabloop.tools.files import FILE_TOOLS
from tabloop.tools.git import git
from tabloop.tools.preview import preview
from tabloop.tools.skills import skill
from tabloop.tools.web import web_fetch
from tabloop.tools.web_search import web_search

if TYPE_CHECKING:
    from tabloop.forges.collaboration import Collaboration

MAX_TITLE_CHARS = 100
STYLE_COMMITS = 8


class Item(TypedDict):
    text: str
    status: Literal["pending", "in_progress", "done"]


# The checklist lives in the run's log, as the details of the latest result.
@tool(read_only=True)
async def todo_write(items: list[Item | str]) -> Output:
    """Show the user your checklist for a long job. Each call replaces the whole list."""
    todos = [Item(text=item, status="pending") if isinstance(item, str) else item for item in items]
    done = sum(item["status"] == "done" for item in todos)
    return Output(f"{done} of {len(todos)} done.", {"todos": todos})


# A replay finds the sub-agent's conversation in the log and goes on from where it was.
@tool(replayable=True)
async def task(context: ToolContext, goal: str) -> str:
    """Give a job to a sub-agent, and get its answer. It shares your files, but knows only what goal says."""
    if not goal.strip():
        raise TabloopError("goal is empty. Say what the sub-agent is to do, and what to report.")
    return await context.delegate(goal)


@tool(read_only=True)
async def ask_user(context: ToolContext, question: str, options: list[str] | None = None) -> str:
    """Ask the user what only they can decide, and wait. They pick one of options, or answer freely."""
    if not context.ask_user:
        raise TabloopError("There is nobody to ask. Decide for yourself.")
    if not question.strip():
        raise TabloopError("question is empty. Write it out.")
    return await context.ask_user(question, list(dict.fromkeys(filter(str.strip, options or ()))))


# The wording lives in the run's log too. `loop/wording.py` reads it from there.
@tool(replayable=True)
async def propose(context: ToolContext, title: str, body: str = "") -> Output:
    """Word the commit and pull request. body: what, why, what was tested, and "Closes #N" if it does."""
    if not 0 < len(title := " ".join(title.split())) <= MAX_TITLE_CHARS:
        raise TabloopError(f"The title must have 1 to {MAX_TITLE_CHARS} characters. Put the rest in body.")
    branch, content = context.run.home or context.worktree.branch, "Noted. This commits nothing."
    with suppress(TabloopError):  # The wording stands without the examples.
        if (head := branch.snapshot.commit) and (latest := await branch.forge.log(head, "", STYLE_COMMITS)):
            subjects = "\n".join(commit.message.partition("\n")[0][:MAX_TITLE_CHARS] for commit in latest)
            content += f" If the title breaks a convention of these commits, propose again:\n{subjects}"
    return Output(content, {"wording": {"title": title, "body": body.strip()}})


def built_in_tools(*, files_only: bool = False) -> list[Tool]:
    if files_only:
        return [*FILE_TOOLS]
    return [
        *FILE_TOOLS,
        git,
        *code_tools(),
        *([preview] if IN_BROWSER else []),
        propose,
        todo_write,
        task,
        web_fetch,
        web_search,
        skill,
    ]


def forge_toolboxes(collaboration: "Collaboration | None") -> list[Toolbox]:
    """The tools for issues and pull requests, where the repository has those."""
    if collaboration is None:
        return []
    from tabloop.tools.forge import forge_tools, pull_request_tools

    tools = [*forge_tools(collaboration), *pull_request_tools(collaboration)]
    return [lambda notify: nullcontext(tools)]
