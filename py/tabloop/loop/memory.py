"""What a repository tells its agents: project memory, and the list of skills."""

from contextlib import suppress

from tabloop.errors import TabloopError
from tabloop.fs import Worktree
from tabloop.tools.skills import read_instructions, read_skill, skill_paths

MEMORY_CHARS = 32_000
MAX_SKILLS = 100
MEMORY_FILES = ("AGENTS.md", "CLAUDE.md")


async def project_memory(memory: Worktree, window: int) -> str:
    limit = min(MEMORY_CHARS, window // 2)
    for name in MEMORY_FILES:
        with suppress(TabloopError):  # A dangling link is no reason to refuse the whole run.
            if memory.entry(name):
                text = (await read_instructions(memory, name)).strip()
                rest = f"\n[Read {name} for the rest.]" if len(text) > limit else ""
                return f"The project's instructions, from {name}:\n{text[:limit]}{rest}"
    return ""


async def skill_list(memory: Worktree, window: int) -> str:
    lines = []
    for name, path in sorted(skill_paths(memory.files()).items())[:MAX_SKILLS]:
        with suppress(TabloopError):
            description, _ = await read_skill(memory, path)
            lines.append(f"- {name}: {description}")
    return "Skills, to load with the skill tool when one fits:\n" + "\n".join(lines) if lines else ""
