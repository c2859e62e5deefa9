"""Behind the `skill` tool: finding what the model asked for, and giving it a page at a time."""

from contextlib import suppress
from posixpath import dirname

from tabloop.errors import Denied, NotFound, TabloopError
from tabloop.fs import Worktree
from tabloop.tools.arguments import name_hint
from tabloop.tools.base import Output
from tabloop.tools.instructions import open_source
from tabloop.tools.instructions.catalog import Skill, named, read_skills
from tabloop.tools.instructions.disallowed import disallowed_tools
from tabloop.tools.instructions.rendering import other_files, render
from tabloop.tools.instructions.rules import read_folder
from tabloop.tools.instructions.source import InstructionSource, folders_to
from tabloop.tools.pages import capped

_NOTE_CHARS = 200


async def load(
    source: InstructionSource, name: str, arguments: str, file: str, offset: int, room: int
) -> Output:
    skills, name = await read_skills(source), name.strip().removeprefix("/")
    if (skill := named(skills, name)) is None:
        text = await _rule(source, name, file) if name else _listing(source, skills)
        if text is None:
            usable = [each.name for each in _usable(skills)]
            others = ' Give the name "" to list them.' if usable else " This repository has none for you."
            raise NotFound(f"There is no skill {name[:200]}.{name_hint(name, usable) or others}")
        return Output(_page(text, offset, room))
    _require_open(skill)
    if file:
        return Output(_page(await _other_file(source, skill, file, skills), offset, room))
    rules = disallowed_tools(skill.front)
    details = {"skill": skill.name, **({"disallows": rules} if rules else {})}
    return Output(_page(await render(source, skill, arguments), offset, room), details)


def _require_open(skill: Skill) -> None:
    if not skill.is_for_model:
        why = f"only for the user to start, with /{skill.name}" if skill.is_for_people else "turned off"
        raise Denied(f"{skill.name} is {why}. Tell them so, and do not take its steps another way.")


def _usable(skills: dict[str, Skill]) -> list[Skill]:
    return [each for each in skills.values() if each.is_for_model and not each.problem]


def _listing(source: InstructionSource, skills: dict[str, Skill]) -> str:
    rows = (f"- {each.name}{each.scope.label(source)}: {each.description}" for each in _usable(skills))
    return "\n".join(rows) or "This repository has no skills for you."


async def _rule(source: InstructionSource, name: str, file: str) -> str | None:
    """The text of a file of project memory, or of the `file` that it imports."""
    source = await open_source(Worktree(source.worktree.branch))  # Staged files give no rules.
    with suppress(Denied):
        path = source.resolve(source.home, name)
        for folder in folders_to(dirname(path)):
            for each in (await read_folder(source, folder)).files:
                if (each.importer or each.path) == path and source.shown(each.path) == (file or name):
                    return each.text
    return None


async def _other_file(source: InstructionSource, skill: Skill, file: str, skills: dict[str, Skill]) -> str:
    if skill.problem:
        raise TabloopError(skill.problem)
    folder, others = await other_files(source, skill)
    file = file.strip().removeprefix(f"{source.shown(folder)}/")
    path = source.resolve(folder, file)
    # Skills share files with their neighbours, as in `../common/style.md`.
    if path.startswith(f"{dirname(folder) or folder}/") and await source.has(path):
        real = await source.follow(path)
        for other in skills.values():
            if not other.problem and await source.follow(other.path) == real:
                _require_open(other)
        return await source.text(path) or "(empty file)"
    listed = capped(others, 100, "Give a path from the skill's folder") or "none"
    raise NotFound(f"The skill {skill.name} has no file {file[:200]}. Its other files are:\n{listed}")


def _page(text: str, offset: int, room: int) -> str:
    if not 0 <= offset < max(len(text), 1):
        raise TabloopError(f"It has {len(text):,} characters. Give an offset from 0 to {len(text) - 1}.")
    if len(text) - offset <= room:
        return text[offset:]
    end = offset + len(first_lines(text[offset:], room - _NOTE_CHARS))
    return (
        f"{text[offset:end]}\n[{len(text) - end:,} characters remain. "
        f"Before you act, repeat this call with offset {end}.]"
    )


def first_lines(text: str, room: int) -> str:
    """The whole lines that fit or, if those would fill less than half the room, what fits."""
    end = text.rfind("\n", room // 2, room) + 1
    return text if len(text) <= room else text[: end or max(room, 1)]
