"""A repository's skills and commands: where they are, what they are called, and who may use each."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from posixpath import basename, dirname, join

from tabloop.errors import TabloopError
from tabloop.forges.base import parents
from tabloop.tools.instructions.front_matter import FrontMatter
from tabloop.tools.instructions.markdown import blocks, without_comments
from tabloop.tools.instructions.scope import FileScope
from tabloop.tools.instructions.source import InstructionSource, spellings

MAX_DESCRIPTION_CHARS = 1536

_AGENTS = (
    *("agents", "claude", "github", "cursor", "codex", "gemini", "opencode"),
    *("agent", "cline", "factory", "goose", "junie", "kiro", "qwen", "roo", "windsurf"),
)
FOLDERS = (*(f".{agent}/skills" for agent in _AGENTS), ".opencode/skill")
"""Of two skills with one name, that in the earlier folder is used."""
COMMANDS = ".claude/commands"

_NESTED = re.compile(rf"(.+?)/(?:{'|'.join(map(re.escape, FOLDERS))})(?:/|\Z)")
_NOT_IMPLICIT = re.compile(r"""(?im)^[^#\n]*\ballow_implicit_invocation["']?\s*:\s*["']?(?:false|no|off)\b""")


@dataclass(frozen=True)
class Skill:
    """A folder with a `SKILL.md`, or a file under `.claude/commands`."""

    name: str
    path: str
    scope: FileScope
    """The model hears of it once it works on such a file."""
    front: FrontMatter
    is_for_people: bool = True
    is_for_model: bool = True
    description: str = ""
    problem: str = ""
    """Why it cannot be used."""

    @property
    def is_command(self) -> bool:
        return f"/{COMMANDS}/" in f"/{self.path}"

    @property
    def alias(self) -> str:
        """The `name` field, which other agents call it by. Its own name is its folder's."""
        return "" if self.is_command else "-".join(self.front.word("name").split())


async def read_skills(source: InstructionSource) -> dict[str, Skill]:
    """By name. One whose name is taken gets its folder before it, as in `apps/web:deploy`."""
    nested = (_NESTED.match(path) for path in source.worktree.files() if "/skill" in path)
    below = {join(source.home, found[1]) for found in nested if found and not _NESTED.match(f"/{found[1]}/")}
    found = [each for level in (*source.levels[::-1], *sorted(below)) for each in await _find(source, level)]
    await source.fetch(path for each in found for path in (each.path, _policy_path(each.path)))
    overrides = [each for each in await source.settings("skillOverrides") if isinstance(each, dict)]
    skills: dict[str, Skill] = {}
    for each in found:
        skill = await _read(source, each)
        for settings in overrides[::-1]:
            if skill.name in settings:
                skill = _overridden(skill, settings[skill.name])
                break
        _add(skills, skill, source)
    return dict(sorted(skills.items()))


def named(skills: dict[str, Skill], name: str) -> Skill | None:
    """The skill with that name or else, whatever the case, that name or alias."""
    alike = (each for each in skills.values() if name and name.lower() in (each.name.lower(), each.alias))
    return skills.get(name) or next(alike, None)


async def _find(source: InstructionSource, level: str) -> list[Skill]:
    """The skills and commands of one folder, still unread."""
    found: list[tuple[str, str]] = []
    for folder in FOLDERS:
        paths = await source.walk(top := join(level, folder))
        main = {dirname(path): path for path in paths if basename(path) in spellings("SKILL.md")}
        main.pop(top, None)
        for path in paths:
            if any(each in main for each in parents(dirname(path))):
                continue  # It is one of another skill's files.
            if path == main.get(dirname(path)):
                found.append((basename(dirname(path)), path))
            elif dirname(path) not in main and await source.is_broken(path):
                found.append((basename(path), path))
    for path in await source.walk(top := join(level, COMMANDS)):
        if path.lower().endswith(".md"):
            found.append((path[len(top) + 1 : -3].replace("/", ":"), path))
    return [Skill("-".join(name.split()), path, FileScope(level), FrontMatter("")) for name, path in found]


async def _read(source: InstructionSource, skill: Skill) -> Skill:
    try:
        front = FrontMatter(await source.text(skill.path))
    except TabloopError as error:
        return replace(skill, problem=str(error))
    description, is_for_people = front.text("description"), front.flag("user-invocable", default=True)
    # A command with no description was written for people to type.
    is_typed = skill.is_command and is_for_people and not description
    is_for_model = not front.flag("disable-model-invocation", default=is_typed)
    for path in {skill.path, await source.follow(skill.path)}:
        with suppress(TabloopError):
            is_for_model &= not _NOT_IMPLICIT.search(await source.text(_policy_path(path)))
    if not description and (parts := blocks(without_comments(front.body))):
        first = parts[0].partition("\n")[0] if skill.is_command or parts[0][0] == "#" else parts[0]
        description = " ".join(first.lstrip("#- ").split())
    return replace(
        skill,
        front=front,
        scope=FileScope.of(skill.scope.folder, [] if skill.is_command else front.items("paths")),
        is_for_people=is_for_people,
        is_for_model=is_for_model,
        description=f"{description} {front.text('when-to-use')}".strip()[:MAX_DESCRIPTION_CHARS],
        problem=""
        if front.body
        else f"{source.shown(skill.path)} holds no instructions. Write them below any front matter.",
    )


def _policy_path(path: str) -> str:
    """Where Codex keeps what Claude Code has in the front matter."""
    return join(dirname(path), "agents/openai.yaml")


def _overridden(skill: Skill, state: object) -> Skill:
    return replace(
        skill,
        is_for_people=skill.is_for_people and state != "off",
        is_for_model=skill.is_for_model and state not in ("off", "user-invocable-only"),
        description="" if state == "name-only" else skill.description,
    )


def _add(skills: dict[str, Skill], skill: Skill, source: InstructionSource) -> None:
    level, name = skill.scope.folder, skill.name
    if (first := skills.get(name)) and first.scope.folder != level:
        name = f"{source.shown(level)}:{name}"
    elif first and not skill.is_command and _group(first) != _group(skill):
        name = f"{_group(skill)}:{name}" if _group(skill) else name
    if (first := skills.get(name)) is None or first.problem:
        skills[name] = replace(skill, name=name)
    elif not (skill.is_for_model or skill.is_command):
        # Copies for other agents often lack the field, so one that forbids speaks for all.
        skills[name] = replace(first, is_for_model=False)


def _group(skill: Skill) -> str:
    """The folders between `skills/` and the skill's own."""
    return ":".join(skill.path.removeprefix(join(skill.scope.folder, "")).split("/")[2:-2])
