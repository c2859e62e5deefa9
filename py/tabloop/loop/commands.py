"""What the model is told for a message that a person typed: `/commands`, `@files` and `#numbers`."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from posixpath import dirname

from tabloop.errors import TabloopError
from tabloop.fs import Worktree
from tabloop.text import paragraphs
from tabloop.tools.mentions import MENTIONED_CHARS, mentioned_files, mentioned_numbers
from tabloop.tools.skills import flag, read_instructions, skill_paths, split_front_matter

MAX_COMMAND_CHARS = 100_000

HOW_TO_REVIEW = (
    "Read the code around each change, and run the tests if you can. Report the defects, worst first, "
    "each with its path:line, what goes wrong and the cure. Leave out praise, and say so if you find none. "
    "Change no file and post nothing unless I ask."
)

_CALL = re.compile(r"/(\S+)\s*(.*)", re.DOTALL)
_COMMAND_PATH = re.compile(r"\.claude/commands/(.+)\.(?i:md)")
_PULL = re.compile(r"(?:(?:pr|pull request) *)?#?([1-9]\d{0,8})(?:[\s,:.]+|\Z)(.*)", re.I | re.DOTALL)
_SHELL_LINE = re.compile(r"^```![ \t]*\n(.*?)\n```[ \t]*$|(?<!\S)!`([^`\n]+)`", re.MULTILINE | re.DOTALL)
_WORD = re.compile(r"""(?:"([^"]*)"|'([^']*)'|“([^”]*)”)(?!\S)|(\S+)""")
_PLACEHOLDER = re.compile(
    r"(?P<escape>(?<!\\)\\)?\$(?:ARGUMENTS\[(?P<index>\d{1,4})\]|(?P<digits>\d{1,4})(?!\w)|(?P<name>\w+))"
)


@dataclass(frozen=True)
class SlashCommand:
    """What `/name` does: a skill, a file under `.claude/commands`, or one of ours."""

    name: str
    description: str
    hint: str = ""
    """The arguments that it takes, as in `[from] [to]`."""
    body: str = ""
    argument_names: tuple[str, ...] = ()
    is_for_people: bool = True
    """False for a skill that only the model may load."""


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
        await memory.branch.open()
        if path := command_paths(memory.files()).get(name):
            command = await read_command(memory, name, path)
            if not command.is_for_people:
                raise TabloopError(
                    f"{path} says user-invocable: false, so only the model loads it. Ask for it in words."
                )
            text = _with_arguments(command, arguments)
        elif name == "review":
            return paragraphs(
                await _review(arguments, worktree), await mentioned_files(arguments, worktree, max_chars)
            )
    return paragraphs(text, await mentioned_files(text, worktree, max_chars), mentioned_numbers(text, tools))


def command_paths(paths: Iterable[str]) -> dict[str, str]:
    """The file of each skill and command, by the name to type. `db/reset.md` is `db:reset`. A skill wins."""
    ours = [path for path in paths if path.startswith((".claude/", ".agents/"))]
    commands = {
        match[1].replace("/", ":"): match[0] for match in filter(None, map(_COMMAND_PATH.fullmatch, ours))
    }
    return {"-".join(name.split()): path for name, path in (commands | skill_paths(ours)).items()}


async def read_command(memory: Worktree, name: str, path: str) -> SlashCommand:
    """Of its front matter, only what describes it is used: `allowed-tools` grants nothing."""
    fields, body = split_front_matter(await read_instructions(memory, path))
    if not body or "\0" in body:
        raise TabloopError(f"{path} holds no instructions. Write them as text, below any front matter.")
    if len(body) > MAX_COMMAND_CHARS:
        raise TabloopError(
            f"{path} has {len(body):,} characters, over the limit of {MAX_COMMAND_CHARS:,}. "
            "Move some to a file that it names."
        )
    description = fields.get("description") or body.lstrip("#- \n").partition("\n")[0]
    body = _SHELL_LINE.sub(_for_the_model_to_run, body)
    body = body.replace("${CLAUDE_SKILL_DIR}", dirname(path)).replace("${CLAUDE_PROJECT_DIR}", ".")
    if not _COMMAND_PATH.fullmatch(path):
        body += f"\n\nThis skill's other files are in {dirname(path)}/."
    names = tuple(re.findall(r"[^\W\d]\w*", fields.get("arguments", "")))
    hint = fields.get("argument-hint") or " ".join(f"[{each}]" for each in names)
    is_for_people = flag(fields, "user-invocable", default=True)
    return SlashCommand(name, description, hint, body, names, is_for_people)


def _for_the_model_to_run(line: re.Match[str]) -> str:
    """Claude Code runs these unasked. Here they go through the model's tools, and so through approvals."""
    command = f"`{line[2]}`" if line[2] else f"\n```\n{line[1]}\n```\n"
    return f"[Run this with your tools first, and read its output as if it stood here: {command}]"


def _with_arguments(command: SlashCommand, arguments: str) -> str:
    """Fill the placeholders in one pass, so that none is looked for in an argument."""
    words = ["".join(groups) for groups in _WORD.findall(arguments)]
    first = 1 if _counts_from_one(command) else 0
    unused = set(range(len(words)))

    def value(found: re.Match[str]) -> str:
        name = found["name"]
        if name and name not in ("ARGUMENTS", *command.argument_names):
            return found[0]
        if found["escape"]:
            return found[0][1:]
        if name == "ARGUMENTS":
            unused.clear()
            return arguments
        index = command.argument_names.index(name) if name else int(found["index"] or found["digits"]) - first
        unused.discard(index)
        return words[index] if 0 <= index < len(words) else "" if name else found[0]

    text = _PLACEHOLDER.sub(value, command.body)
    return paragraphs(text, f"ARGUMENTS: {arguments}" if unused else "")


def _counts_from_one(command: SlashCommand) -> bool:
    """Claude Code's first argument was `$1` and is now `$0`. Files of both kinds are about."""
    has_one = re.search(r"(?<!\\)\$1(?!\w|[.,]\d)", command.body)
    return bool(has_one) and not (command.argument_names or re.search(r"\$(?:0|ARGUMENTS)", command.body))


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
