"""When the model is given a repository's rules and told of its skills.

What holds for every file goes into the system prompt. That never changes, so that providers' caches hit, and
a later version comes as a message. Messages are worked out before each request, from the files that the
conversation has touched and what it still shows, so they outlast a reload, a rewind or a compaction.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from posixpath import dirname

from tabloop.errors import TabloopError
from tabloop.fs import Worktree
from tabloop.fs.paths import normalise
from tabloop.loop.briefing import brief, listing
from tabloop.loop.conversation import Conversation
from tabloop.loop.events import Event, MemoryLoaded, Notice
from tabloop.text import paragraphs
from tabloop.tools.instructions import open_source
from tabloop.tools.instructions.catalog import Skill, read_skills
from tabloop.tools.instructions.rules import FolderMemory, MemoryFile, read_folder
from tabloop.tools.instructions.source import InstructionSource, folders_to

MEMORY_CHARS = 100_000
LISTING_CHARS = 40_000
MAX_PROBLEMS = 10

OPENING = "The project's instructions. Follow them, unless the user says otherwise."
ARRIVING = (
    "More of the project's instructions apply to files that you have worked on. Follow them there, also in "
    "what you have changed already. Where instructions differ, those nearest to a file win. Then go on."
)
REVISED = "The project's instructions have changed. What follows replaces those given earlier for all files."
ON_REQUEST = "Skills, to load with the skill tool and follow when one fits:"

_VERSION = "/version "
"""With a digest after it, the key of one version of what holds for every file. Alone, it stands for none."""

Entry = MemoryFile | Skill


@dataclass
class _Progress:
    """What is due to one conversation, for the first `checked` of the paths that it has touched."""

    checked: int = 0
    due: dict[str, Entry] = field(default_factory=dict)


class ProjectMemory:
    """A run's rules and skills. Each folder is read once, when it is first needed."""

    def __init__(self, source: InstructionSource, skills: Sequence[Skill], has_skill_tool: bool) -> None:
        self._source, self._skills, self._has_skill_tool = source, skills, has_skill_tool
        self._folders: dict[str, FolderMemory] = {}
        self._progress = defaultdict[Conversation, _Progress](_Progress)
        self._digest: str | None = None
        self._opened_with: str | None = None

    @classmethod
    async def open(cls, memory: Worktree, tools: Collection[str]) -> "ProjectMemory":
        source = await open_source(memory)
        skills = (await read_skills(source)).values() if "skill" in tools else ()
        return cls(source, list(skills), "skill" in tools)

    async def opening(self, window: int) -> tuple[str, list[Notice]]:
        """The system prompt's part, and what the user is told of it."""
        problems = [each for level in self._source.levels for each in (await self._folder(level)).problems]
        problems += [skill.problem for skill in self._skills if skill.problem]
        text, notices = self._told(OPENING, await self._always(), [], problems, window // 2)
        for notice in notices:
            if notice["kind"] == "memory":
                notice["keys"] = [await self._version()]
        return text, notices

    async def revision(
        self, conversation: Conversation, events: Sequence[Event], window: int
    ) -> list[Notice]:
        """A notice with what holds for every file, if the conversation has another version of that."""
        if self._opened_with is None:
            self._opened_with = _opening_version(events, await self._version())
        given = [key for key in conversation.memory if key.startswith(_VERSION)]
        if (version := await self._version()) == [self._opened_with, *given][-1]:
            return []
        text, notices = self._told(OPENING, await self._always(), [], [], window // 3)
        loaded = next((notice for notice in notices if notice["kind"] == "memory"), None)
        revised: MemoryLoaded = {
            "kind": "memory",
            "text": f"The instructions have changed. {loaded['text'] if loaded else 'None is left.'}",
            "paths": loaded["paths"] if loaded else [],
            "for_model": paragraphs(REVISED, text or "There are none now."),
            "keys": [version],
        }
        return [revised]

    async def arrivals(self, conversation: Conversation, worktree: Worktree, window: int) -> list[Notice]:
        """The notices that give the conversation what it lacks for the files that it has touched."""
        progress, problems = self._progress[conversation], list[str]()
        if len(conversation.touched) > progress.checked:
            paths = await self._paths(conversation, progress.checked, worktree)
            folders = dict.fromkeys(each for path in paths for each in folders_to(dirname(path)))
            for folder in [each for each in folders if each not in self._folders]:
                found = await self._folder(folder)
                problems += found.problems if folder not in self._source.levels else []
            for entry in await self._entries(list(folders)):
                is_new = self._key(entry) not in progress.due and not entry.scope.is_whole(self._source)
                if is_new and await entry.scope.includes_any(paths):
                    progress.due[self._key(entry)] = entry
            progress.checked = len(conversation.touched)
        missing = {key: entry for key, entry in progress.due.items() if key not in conversation.memory}
        if not (missing or problems):
            return []
        known = await self._always() + [entry for key, entry in progress.due.items() if key not in missing]
        text, notices = self._told(ARRIVING, list(missing.values()), known, problems, window // 3)
        if not text:  # It is all known already, as when a folder's file only imports the root's.
            progress.due = {key: entry for key, entry in progress.due.items() if key not in missing}
        for notice in notices:
            if notice["kind"] == "memory" and text:
                notice["for_model"], notice["keys"] = text, list(missing)
        return [notice for notice in notices if text or notice["kind"] != "memory"]

    async def _paths(self, conversation: Conversation, start: int, worktree: Worktree) -> list[str]:
        """The newly touched files, from the repository's root, each also by the path behind its links."""
        paths = []
        for path, is_certain in islice(conversation.touched, start, None):
            with suppress(TabloopError):
                real = await worktree.follow(path := normalise(path))
                if is_certain or worktree.entry(real):
                    paths += [self._source.resolve(self._source.home, each) for each in (path, real)]
        return list(dict.fromkeys(paths))

    async def _folder(self, folder: str) -> FolderMemory:
        if folder not in self._folders:
            self._folders[folder] = await read_folder(self._source, folder)
        return self._folders[folder]

    async def _entries(self, folders: Sequence[str]) -> list[Entry]:
        """All that the model may be told of: these folders' rules, and every skill."""
        files = [file for folder in folders for file in (await self._folder(folder)).files]
        rules = [file for file in files if file.topic is None or (file.topic and not file.importer)]
        return [*rules, *(skill for skill in self._skills if skill.is_for_model and not skill.problem)]

    async def _always(self) -> list[Entry]:
        entries = await self._entries(self._source.levels)
        return [entry for entry in entries if entry.scope.is_whole(self._source)]

    async def _version(self) -> str:
        """The key of what holds for every file now. It is the same for every model's window."""
        if self._digest is None:
            text, _ = self._told(OPENING, await self._always(), [], [], MEMORY_CHARS)
            self._digest = text and hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
        return _VERSION + self._digest

    def _key(self, entry: Entry) -> str:
        return self._source.shown(entry.path) + entry.scope.label(self._source)

    def _told(
        self, heading: str, entries: Sequence[Entry], known: Sequence[Entry], problems: list[str], room: int
    ) -> tuple[str, list[Notice]]:
        source = self._source
        rules = brief(source, _rules(entries), _rules(known), min(MEMORY_CHARS, room), self._has_skill_tool)
        offered = [self._row(entry) for entry in entries if isinstance(entry, Skill) or entry.topic]
        listed = listing(offered, min(LISTING_CHARS, room // 2))
        how = ON_REQUEST if self._has_skill_tool else "Rules, to read and follow when one fits:"
        more = '\n[Shortened for room. skill(name="") lists all skills.]' if listed.cut else ""
        text = paragraphs(
            rules.text and f"{heading}\n{rules.text}",
            listed.text and f"{how}\n{listed.text}{more * self._has_skill_tool}",
        )
        said = [
            f"Loaded {', '.join(rules.loaded)}." * bool(rules.loaded),
            f"Listed {len(offered)} {'skills' if offered[1:] else 'skill'}." * bool(offered),
        ]
        if cut := rules.cut + ["the list of skills"] * bool(listed.cut):
            said.append(f"Cut for room, with a pointer to the rest: {', '.join(cut)}.")
        loaded: MemoryLoaded = {
            "kind": "memory",
            "text": " ".join(filter(None, said)) or "Applied the same instructions to more files.",
            "paths": rules.loaded,
        }
        notices: list[Notice] = [loaded] if text else []
        if problems := list(dict.fromkeys(problems)):
            rest = [f"And {len(problems) - MAX_PROBLEMS} more."] if problems[MAX_PROBLEMS:] else []
            warning = " ".join(["Some instructions were not loaded.", *problems[:MAX_PROBLEMS], *rest])
            notices.append({"kind": "warning", "text": warning})
        return text, notices

    def _row(self, entry: Entry) -> tuple[str, str]:
        if isinstance(entry, MemoryFile):
            return self._key(entry), entry.topic or ""
        alias = f" (or {entry.alias})" if entry.alias not in ("", entry.name.lower().split(":")[-1]) else ""
        hint = f" Arguments: {hint}" if (hint := entry.front.text("argument-hint")) else ""
        return f"{entry.name}{alias}{entry.scope.label(self._source)}", entry.description + hint


def _opening_version(events: Sequence[Event], unknown: str) -> str:
    """The key of the version in the system prompt, or `unknown` if the log does not say."""
    for event in reversed(events):
        if event.type == "run_start" and event.data["system"]:
            break
        if event.type == "notice" and event.data["kind"] == "memory" and "for_model" not in event.data:
            return str((event.data.get("keys") or [unknown])[0])
    return _VERSION


def _rules(entries: Sequence[Entry]) -> list[MemoryFile]:
    return [entry for entry in entries if isinstance(entry, MemoryFile) and entry.topic is None]
