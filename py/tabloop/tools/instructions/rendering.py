"""What the model is given when a skill is loaded, by a `/name` or by the `skill` tool."""

import re
from collections.abc import Sequence
from posixpath import basename, dirname

from tabloop.errors import TabloopError
from tabloop.text import paragraphs
from tabloop.tools.instructions.catalog import Skill
from tabloop.tools.instructions.disallowed import disallowed_tools
from tabloop.tools.instructions.source import InstructionSource
from tabloop.tools.pages import fitting

LISTING_CHARS = 3000

_SHELL_LINE = re.compile(r"^```![ \t]*\n(.*?)\n```[ \t]*$|(?<!\S)!`([^`\n]+)`", re.MULTILINE | re.DOTALL)
_WORD = re.compile(r"""(?:"([^"]*)"|'([^']*)'|“([^”]*)”)(?!\S)|(\S+)""")
_PLACEHOLDER = re.compile(
    r"(?P<escape>(?<!\\)\\)?\$(?:ARGUMENTS\[(?P<index>\d{1,4})\]|(?P<digits>\d{1,4})(?!\w)|(?P<name>\w+))"
)


async def render(source: InstructionSource, skill: Skill, arguments: str) -> str:
    """Its instructions with the placeholders filled, and the names of its other files.

    `allowed-tools`, `hooks` and `model` are never looked at: a repository's file grants nothing.
    """
    if skill.problem:
        raise TabloopError(skill.problem)
    folder, others = await other_files(source, skill)
    body = _SHELL_LINE.sub(_for_the_model_to_run, skill.front.body)
    body = body.replace("${CLAUDE_SKILL_DIR}", source.shown(folder))
    body = body.replace("${CLAUDE_PROJECT_DIR}", source.shown(skill.scope.folder if source.home else ""))
    notes = []
    if unwanted := disallowed_tools(skill.front):
        notes.append(f"While you follow this, use no tool like these: {', '.join(unwanted)}.")
    if others:
        shown = fitting(others, LISTING_CHARS)
        more = f" and {len(others) - len(shown)} more" if others[len(shown) :] else ""
        notes.append(
            f"This skill's other files are in {source.shown(folder)}/: {', '.join(shown)}{more}. "
            f"Read one with skill(name={skill.name!r}, file=…)."
        )
    return paragraphs(_with_arguments(body, argument_names(skill), arguments), *notes)


def argument_names(skill: Skill) -> list[str]:
    return re.findall(r"[^\W\d]\w*", skill.front.text("arguments"))


async def other_files(source: InstructionSource, skill: Skill) -> tuple[str, list[str]]:
    """The folder that they really are in, and their paths from it, the shallowest first."""
    folder, real = await source.follow(dirname(skill.path)), await source.follow(skill.path)
    if skill.is_command:
        return folder, []
    if basename(real) == basename(skill.path) and len(source.names_in(folder)) == 1:
        folder = dirname(real) or folder  # Only the `SKILL.md` was linked.
    names = (path[len(folder) + 1 :] for path in await source.walk(folder))
    others = [name for name in names if name != basename(skill.path)]
    return folder, sorted(others, key=lambda name: name.count("/"))


def _for_the_model_to_run(line: re.Match[str]) -> str:
    """Claude Code runs these unasked. Here they go through the model's tools, and so through approvals."""
    command = f"`{line[2]}`" if line[2] else f"\n```\n{line[1]}\n```\n"
    return f"[Run this with your tools first, and read its output as if it stood here: {command}]"


def _with_arguments(body: str, names: Sequence[str], arguments: str) -> str:
    """Fill the placeholders in one pass, so that none is looked for in an argument."""
    words = ["".join(groups) for groups in _WORD.findall(arguments)]
    first = 1 if _counts_from_one(body, names) else 0
    unused = set(range(len(words)))

    def value(found: re.Match[str]) -> str:
        name = found["name"]
        if name and name not in ("ARGUMENTS", *names):
            return found[0]
        if found["escape"]:
            return found[0][1:]
        if name == "ARGUMENTS":
            unused.clear()
            return arguments
        index = names.index(name) if name else int(found["index"] or found["digits"]) - first
        unused.discard(index)
        return words[index] if 0 <= index < len(words) else "" if name else found[0]

    text = _PLACEHOLDER.sub(value, body)
    return paragraphs(text, f"ARGUMENTS: {arguments}" if unused else "")


def _counts_from_one(body: str, names: Sequence[str]) -> bool:
    """Claude Code's first argument was `$1` and is now `$0`. Files of both kinds are about."""
    has_one = re.search(r"(?<!\\)\$1(?!\w|[.,]\d)", body)
    return bool(has_one) and not (names or re.search(r"\$(?:0|ARGUMENTS)", body))
