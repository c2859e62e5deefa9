"""Project memory: the files that hold a folder's rules, when each applies, and what they import."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from posixpath import basename, dirname, join

from tabloop.errors import TabloopError
from tabloop.tools.instructions.front_matter import FrontMatter
from tabloop.tools.instructions.markdown import blocks, imports, without_comments
from tabloop.tools.instructions.scope import FileScope, matching
from tabloop.tools.instructions.source import InstructionSource, spellings

MAX_HOPS = 4
MAX_IMPORTS = 100

PLACES = (
    *("AGENTS.override.md", "AGENTS.md", "AGENT.md"),
    *("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", "QWEN.md", "WARP.md"),
    *(".github/copilot-instructions.md", ".junie/guidelines.md"),
    *(".cursorrules", ".windsurfrules", ".clinerules", ".goosehints", ".rules"),
    *(".claude/rules/", ".agents/rules/", ".agent/rules/", ".cursor/rules/", ".github/instructions/"),
    *(".windsurf/rules/", ".clinerules/", ".roo/rules/", ".kiro/steering/", ".continue/rules/"),
    ".amazonq/rules/",
)
"""In the order of loading. Only in the folders does front matter say when a file applies."""

_ONLY_IF_SAID = (".cursor/rules/", ".github/instructions/")
"""Elsewhere, a rule that does not say when it applies always does."""
_RULE_FILE = re.compile(
    r"(?i)(?!\.clinerules/(?:workflows|skills|hooks)/)(?:\.github/.*\.instructions\.md|(?!\.github/).*\.mdc?)"
)


@dataclass(frozen=True)
class MemoryFile:
    """A file of project memory, or one that such a file imports."""

    path: str
    text: str
    scope: FileScope
    importer: str | None = None
    """The file in a usual place that brought it in, perhaps through others."""
    topic: str | None = None
    """Set if it is loaded only on request. The model is told of those whose topic is not empty."""

    @cached_property
    def blocks(self) -> list[str]:
        """Its paragraphs without regard to spacing, to find what another file has said already."""
        return [" ".join(block.split()) for block in blocks(self.text)]


@dataclass
class FolderMemory:
    """All that one folder's usual places hold."""

    files: list[MemoryFile] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Why each file that should be among them is not."""


async def read_folder(source: InstructionSource, folder: str) -> FolderMemory:
    found, places = FolderMemory(), await _find(source, folder)
    await source.fetch(places)
    overridden = None
    for path, place in places.items():
        try:
            if (real := await source.follow(path)) == overridden:
                continue
            file = _parse(path, await source.text(path), folder, place)
            if place == "AGENTS.override.md" and file.text:
                usual = await source.follow(join(folder, "AGENTS.md"))
                overridden = usual if usual != real else None
        except TabloopError as error:
            found.problems.append(str(error))
            continue
        # Cursor's references start at the project, and everyone else's at the file.
        starts = [folder] if place.startswith(".cursor") else []
        found.files += await _with_imports(source, file, starts, found.problems)
    return found


async def _find(source: InstructionSource, folder: str) -> dict[str, str]:
    """Each file's path, with the one of `PLACES` that it is in."""
    found = {}
    for place in PLACES:
        if place.endswith("/"):
            for path in await source.walk(join(folder, place[:-1])):
                if _RULE_FILE.fullmatch(path.removeprefix(join(folder, ""))) or await source.is_broken(path):
                    found[path] = place
            continue
        # `docs/agents.md` is a page about agents, so only the root's files may be spelled otherwise.
        for name in spellings(basename(place)) if folder in source.levels else [basename(place)]:
            if await source.has(path := join(folder, dirname(place), name)):
                found[path] = place
                break
    lists = await source.settings("claudeMdExcludes") if found else []
    if globs := [glob for each in lists if isinstance(each, list) for glob in each if isinstance(glob, str)]:
        names = {name: path for path in found for name in (path, source.absolute(path))}
        for name in await matching(list(names), globs):
            found.pop(names[name], None)
    return found


def _parse(path: str, text: str, folder: str, place: str) -> MemoryFile:
    if not place.endswith("/"):
        return MemoryFile(path, without_comments(text), FileScope(folder))
    front = FrontMatter(text)
    file = MemoryFile(path, without_comments(front.body), FileScope(folder))
    when = front.word("trigger") or front.word("inclusion")  # Windsurf's word, and Kiro's.
    globs = [glob for name in ("paths", "globs", "applyto", "filematchpattern") for glob in front.items(name)]
    if when in ("always", "always_on") or front.flag("alwaysapply", default=False):
        return file
    if when == "manual":
        return replace(file, topic="")
    if globs and when != "model_decision":
        return replace(file, scope=FileScope.of(folder, globs, any_depth=place != ".claude/rules/"))
    return replace(file, topic=front.text("description")) if when or place in _ONLY_IF_SAID else file


async def _with_imports(
    source: InstructionSource, first: MemoryFile, starts: list[str], problems: list[str]
) -> list[MemoryFile]:
    """`first`, then what it imports, nearest first. Each comes once, so a circle ends."""
    found, seen = [(first, 0)], {await source.follow(first.path)}
    for file, hops in found:
        folders = [dirname(await source.follow(file.path)), dirname(file.path), *starts]
        for readings in imports(file.text) if not _is_code(file.path) else ():
            try:
                if not (path := await _imported(source, folders, readings)) or path in seen:
                    continue
                seen.add(path)
                if hops == MAX_HOPS or len(found) > MAX_IMPORTS:
                    raise TabloopError(f"Imports end after {MAX_HOPS} hops or {MAX_IMPORTS} files.")
                text = await source.text(path)
            except TabloopError as error:
                problems.append(f"{source.shown(file.path)} imports {readings[-1]}. {error}")
                continue
            text = text.strip() if _is_code(path) else without_comments(text)
            found.append((replace(first, path=path, text=text, importer=first.path), hops + 1))
    return [file for file, _ in found]


async def _imported(source: InstructionSource, folders: list[str], readings: list[str]) -> str | None:
    """None for what names no file and does not look as if it should: `@alice`, `@types/node`."""
    failure = TabloopError("There is no such file.")
    for typed in readings:
        for folder in dict.fromkeys(folders):
            try:
                if source.is_file(real := await source.follow(source.resolve(folder, typed))):
                    return real
            except TabloopError as error:
                failure = error
    if readings[-1].lower().endswith(".md") or readings[-1].startswith(("~/", "../")):
        raise failure
    return None


def _is_code(path: str) -> bool:
    """In code, an `@` is a decorator or a package, and a comment is content."""
    return bool(re.search(r"(?i)[^/]\.(?!(?:md|mdc|mdx|markdown|txt)\Z)\w+\Z", path))
