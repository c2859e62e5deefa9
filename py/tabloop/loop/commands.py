"""What the model is told for a message that a person typed: `/commands`, `@files` and `#numbers`."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from tabloop.errors import TabloopError
from tabloop.fs import Worktree
from tabloop.text import paragraphs
from tabloop.tools.instructions import open_source
from tabloop.tools.instructions.catalog import Skill, named, read_skills
from tabloop.tools.instructions.disallowed import disallowed_tools
from tabloop.tools.instructions.rendering import argument_names, render
from tabloop.tools.instructions.source import InstructionSource
from tabloop.tools.mentions import MENTIONED_CHARS, mentioned_files, mentioned_numbers

MAX_COMMAND_CHARS = 100_000

HOW_TO_REVIEW = (
    "Read the code around each change, and run the tests if you can. Report the defects, worst first, "
    "each with its path:line, what goes wrong and the cure. Leave out praise, and say so if you find none. "
    "Change no file and post nothing unless I ask."
)

_CALL = re.compile(r"/(\S+)\s*(.*)", re.DOTALL)
_PULL = re.compile(r"(?:(?:pr|pull request) *)?#?([1-9]\d{0,8})(?:[\s,:.]+|\Z)(.*)", re.I | re.DOTALL)


@dataclass(frozen=True)
class SlashCommand:
    """What `/name` does: a skill, a file under `.claude/commands`, or one of ours."""

    name: str
    description: str
    hint: str = ""
    """The arguments that it takes, as in `[from] [to]`."""


BUILT_IN = (
    SlashCommand("plan", "Plan first, and change nothing until you accept", "[goal]"),
    SlashCommand("compact", "Sum up the conversation, to make room", "[what to keep]"),
    SlashCommand("review", "Review the staged changes, the branch or a pull request", "[number or focus]"),
)
"""The runner itself does the first two."""


async def expand(
    text: str,
    worktree: Worktree,
    memory: Worktree,
    tools: Collection[str] = (),
    max_chars: int = MENTIONED_CHARS,
) -> str:
    """`text` with its command spelled out, and then the files that it mentions, within `max_chars`.

    `tools` are those that the model has. A command whose file cannot be used raises.
    """
    if call := _CALL.fullmatch(text.strip()):
        name, arguments = call.groups()
        source = await open_source(memory)
        if skill := named(await read_skills(source), name):
            text = await _spelled_out(source, skill, arguments)
        elif name == "review":
            return paragraphs(
                await _review(arguments, worktree), await mentioned_files(arguments, worktree, max_chars)
            )
    return paragraphs(text, await mentioned_files(text, worktree, max_chars), mentioned_numbers(text, tools))


async def disallowed_by(text: str, memory: Worktree) -> list[str]:
    """The `disallowed-tools` of the command that `text` calls."""
    call = _CALL.fullmatch(text.strip())
    skill = call and named(await read_skills(await open_source(memory)), call[1])
    return disallowed_tools(skill.front) if skill else []


async def repository_commands(memory: Worktree) -> list[SlashCommand]:
    """Those that a person may type. One that cannot be used has the reason as its description."""
    return [
        SlashCommand(skill.name, skill.problem or skill.description, _hint(skill))
        for skill in (await read_skills(await open_source(memory))).values()
        if skill.is_for_people and skill.name not in ("plan", "compact")
    ]


def _hint(skill: Skill) -> str:
    return skill.front.text("argument-hint") or " ".join(f"[{name}]" for name in argument_names(skill))


async def _spelled_out(source: InstructionSource, skill: Skill, arguments: str) -> str:
    path = source.shown(skill.path)
    if not skill.is_for_people:
        raise TabloopError(
            f"{path} says user-invocable: false, so only the model loads it. Ask for it in words."
            if skill.is_for_model
            else f"{path} is turned off, by its front matter or by skillOverrides in .claude's settings."
        )
    if len(skill.front.body) > MAX_COMMAND_CHARS:
        raise TabloopError(
            f"{path} has {len(skill.front.body):,} characters, over the limit of {MAX_COMMAND_CHARS:,}. "
            "Move some to a file that it names."
        )
    return await render(source, skill, arguments)


async def _review(arguments: str, worktree: Worktree) -> str:
    branch = worktree.branch
    repository = await branch.open()
    default = repository.default_branch
    if repository.web_url:
        arguments = re.sub(rf"(?i)\A{re.escape(repository.web_url)}/pulls?/(\d+)\S*", r"#\1", arguments)
    if pull := _PULL.fullmatch(arguments):
        what, arguments = f"pull request #{pull[1]}. Read every page of forge_read_pull({pull[1]})", pull[2]
    elif worktree.paths:
        what = "the staged changes, which `git diff HEAD` shows"
    elif branch.forge.root:
        what = (
            "the uncommitted changes, which `git status` and `git diff HEAD` show. If there are none, review "
            "what this branch adds to the default branch, or else the last commit"
        )
    elif branch.name != default:
        what = f"what the branch {branch.name} adds, which `git diff {default}...HEAD` shows"
    else:
        what = "the last commit, which `git show` shows"
    words = f"Where my own words name something else to review, or a focus, follow them:\n{arguments}"
    return paragraphs(f"Review {what}.", HOW_TO_REVIEW, words if arguments else "")
