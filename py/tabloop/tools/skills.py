"""Skills: instructions kept in the repository, listed in the prompt and loaded on demand."""

import re
from collections.abc import Iterable
from posixpath import dirname

from tabloop.errors import NotFound
from tabloop.fs import FileSystem
from tabloop.tools.arguments import did_you_mean
from tabloop.tools.base import Tool
from tabloop.tools.decorator import tool

MAX_DESCRIPTION_CHARS = 1024

_SKILL_PATH = re.compile(r"\.(?:agents|claude)/skills/([^/]+)/SKILL\.md")
_FRONT_MATTER = re.compile(r"\A---\s*\n(.*?)\n---[^\n]*\n?", re.DOTALL)
# A YAML parser would outweigh the rest of the app, for one string: plain, quoted or in a block.
_DESCRIPTION = re.compile(r"^description:[ \t]*(?:[>|][+-]?\s*?$)?(.*(?:\n(?:[ \t].*)?$)*)", re.MULTILINE)


def skill_paths(paths: Iterable[str]) -> dict[str, str]:
    """Each skill's file by name. `.agents` wins over `.claude`."""
    matches = (_SKILL_PATH.fullmatch(path) for path in paths if path.endswith("/SKILL.md"))
    return {match[1]: match[0] for match in sorted(filter(None, matches), key=lambda m: m[0], reverse=True)}


async def read_skill(fs: FileSystem, path: str) -> tuple[str, str]:
    """Its description and its instructions."""
    text = (await fs.read_file(path)).data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    front = _FRONT_MATTER.match(text)
    field = _DESCRIPTION.search(front[1]) if front else None
    description = " ".join(field[1].split()).strip("\"'") if field else ""
    return description[:MAX_DESCRIPTION_CHARS], text[front.end() if front else 0 :].strip()


def skill_tool(fs: FileSystem) -> Tool:
    @tool(read_only=True)
    async def skill(name: str) -> str:
        """Load a listed skill's instructions."""
        skills = skill_paths(await fs.paths())
        if name not in skills:
            choices = did_you_mean(name, skills) or f" The skills are: {', '.join(skills) or 'none'}."
            raise NotFound(f"There is no skill {name}.{choices}")
        _, instructions = await read_skill(fs, skills[name])
        return f"{instructions}\n\nThis skill's other files are in {dirname(skills[name])}/."

    return skill
