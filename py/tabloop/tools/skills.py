"""Skills: instructions kept in the repository, listed in the prompt and loaded on demand."""

import re
from collections.abc import Iterable
from posixpath import dirname

from tabloop.errors import Denied, NotFound
from tabloop.fs import Worktree
from tabloop.fs.paths import is_secret
from tabloop.text import decode
from tabloop.tools.arguments import name_hint
from tabloop.tools.base import Output, ToolContext, tool

MAX_DESCRIPTION_CHARS = 1024

_SKILL_PATH = re.compile(r"\.(?:agents|claude)/skills/([^/]+)/SKILL\.md")
_FRONT_MATTER = re.compile(r"\A---\s*\n(.*?)\n---[^\n]*\n?", re.DOTALL)
# A YAML parser would outweigh the rest of the app, for one string: plain, quoted or in a block.
_DESCRIPTION = re.compile(r"^description:[ \t]*(?:[>|][+-]?\s*?$)?(.*(?:\n(?:[ \t].*)?$)*)", re.MULTILINE)


def skill_paths(paths: Iterable[str]) -> dict[str, str]:
    """Each skill's file by name. `.agents` wins over `.claude`."""
    matches = (_SKILL_PATH.fullmatch(path) for path in paths if path.endswith("/SKILL.md"))
    return {match[1]: match[0] for match in sorted(filter(None, matches), key=lambda m: m[0], reverse=True)}


async def read_instructions(memory: Worktree, path: str) -> str:
    """The text of a file that goes to the model unasked. A link to a file of secrets is refused."""

    async def read() -> str:
        if is_secret(real := await memory.follow(path)):
            raise Denied(f"{path} is a link to {real}, which may hold secrets. It is not followed.")
        memory.require_file(real)
        return decode(await memory.content(real))

    return await memory.up_to_date(read)


async def read_skill(memory: Worktree, path: str) -> tuple[str, str]:
    """Its description and its instructions."""
    text = (await read_instructions(memory, path)).replace("\r\n", "\n")
    front = _FRONT_MATTER.match(text)
    field = _DESCRIPTION.search(front[1]) if front else None
    description = " ".join(field[1].split()).strip("\"'") if field else ""
    return description[:MAX_DESCRIPTION_CHARS], text[front.end() if front else 0 :].strip()


@tool(read_only=True)
async def skill(context: ToolContext, name: str) -> Output:
    """Load a listed skill's instructions."""
    memory = context.memory or context.worktree
    await memory.branch.open()
    skills = skill_paths(memory.files())
    if name not in skills:
        choices = name_hint(name, skills) or f" The skills are: {', '.join(skills) or 'none'}."
        raise NotFound(f"There is no skill {name}.{choices}")
    _, instructions = await read_skill(memory, skills[name])
    return Output(
        f"{instructions}\n\nThis skill's other files are in {dirname(skills[name])}/.", {"skill": name}
    )
