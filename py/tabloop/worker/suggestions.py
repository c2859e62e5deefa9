"""What the message field offers after `@`, `#`, `/` and Up, for static/run/suggestions.js."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import normalize

from tabloop.errors import NotFound, TabloopError
from tabloop.forges.address import with_saved_token
from tabloop.forges.base import parents
from tabloop.forges.records import Issue
from tabloop.fs import FileSystem, Worktree, open_file_system
from tabloop.fs.branch import Snapshot
from tabloop.fs.paths import is_secret
from tabloop.hosts import current_host
from tabloop.loop.agent import AgentLoop, AgentLoopGitHub
from tabloop.loop.catalog import list_runs
from tabloop.loop.commands import BUILT_IN, repository_commands
from tabloop.loop.events import Place
from tabloop.loop.log import RunLog
from tabloop.tools.mention_syntax import as_mention
from tabloop.worker.handles import opened_agent

if TYPE_CHECKING:
    from tabloop.forges.collaboration import Collaboration

MAX_SHOWN = 30
MAX_FETCHED = 100
"""Of issues, and of pull requests. An older one is found by its number."""
MAX_EARLIER = 100


@dataclass(frozen=True)
class Suggestion:
    """One row of the list."""

    text: str
    """What picking it puts in the field."""
    name: str
    detail: str = ""
    hint: str = ""
    """A command's arguments, or that a number is closed or a pull request."""
    icon: str = ""
    """After a `folder` is picked, the list goes on with what it holds."""


Finder = Callable[[str], Awaitable[list[Suggestion]]]
"""Gives the rows for what is typed after the sign, best first."""


class _Source(NamedTuple):
    home: FileSystem
    worktree: Worktree
    memory: Worktree
    has_run: bool


_finders: dict[tuple[str, object], Finder] = {}
"""The finder of the list that is open. There is one at most."""


async def find(sign: str, query: str, place: Place, run: str | None, opens: bool) -> list[Suggestion]:
    """The rows for a stored `run`, or else a new one on `place`. The forge is asked when a list `opens`."""
    key = (sign, run or tuple(place.items()))
    if opens or not (finder := _finders.get(key)):
        _finders.clear()
        make = {"@": _files, "#": _numbers, "/": _commands}[sign]
        finder = _finders[key] = await make(await _source(place, run))
    return await finder(_folded(query))


async def earlier(run: str | None) -> list[str]:
    """What was typed to the run, or with none the goals of past runs. Newest first."""
    store = current_host().store
    if run:
        await (log := RunLog(store, run)).load()
        messages = (event.data for event in log.events if event.type == "user_message" and not event.parent)
        typed = [each["text"] for each in messages if "label" not in each][::-1]
    else:
        typed = [each["goal"] for each in await list_runs(store) if each["place"] and not each["title"]]
    return list(dict.fromkeys(filter(None, typed)))[:MAX_EARLIER]


class NameIndex:
    """Finds names by some of their letters, in order. Earlier names win ties."""

    def __init__(self, names: Iterable[str]) -> None:
        self._rows = [(name, path := _folded(name), path[path.rfind("/", 0, -1) + 1 :]) for name in names]
        self._latest = "", self._rows
        """A query, and the rows that it matched. A longer one need look only at those."""

    def ranked(self, query: str) -> list[Iterable[str]]:
        """The matches of each kind, the best kind first. Each is found on use, and most are never used."""
        # Possessive, so that a path that does not match is passed over in one scan.
        scattered = re.compile("".join(f"[^{each}]*+{each}" for each in map(re.escape, query))).match
        rows = self._latest[1] if query.startswith(self._latest[0]) else self._rows
        if query:
            rows = [row for row in rows if query in row[1] or (query[1:] and scattered(row[1]))]
        self._latest = query, rows
        return [
            (name for name, path, _ in rows if path == query),
            (name for name, path, last in rows if (path if "/" in query else last).startswith(query)),
            (name for name, _, last in rows if query in last),
            (name for name, path, _ in rows if query in path),
            (name for name, _, last in rows if scattered(last)),
            (name for name, path, _ in rows if scattered(path)),
        ]


def best(query: str, indexes: Sequence[NameIndex], is_wanted: Callable[[str], bool] = bool) -> list[str]:
    """Among matches of one kind, those of an earlier index come first."""
    found: dict[str, None] = {}
    kinds = zip(*(index.ranked(query) for index in indexes), strict=True)
    for name in filter(is_wanted, chain.from_iterable(chain.from_iterable(kinds))):
        found[name] = None
        if len(found) == MAX_SHOWN:
            break
    return list(found)


async def _source(place: Place, run: str | None) -> _Source:
    if not run:
        place = with_saved_token(place) if "repo" in place else place
        await (fs := _file_system(tuple(place.items()))).refresh()
        return _Source(fs, fs.new_worktree(), fs.new_worktree(), has_run=False)
    agent = opened_agent(run) or await AgentLoop.resume(run)
    if not isinstance(agent, AgentLoopGitHub):
        raise TabloopError("This run has no repository to suggest from.")
    worktree, config = await agent.worktree(), agent.config
    await worktree.branch.open()
    # As in the runner: a branch that others can push to gives no commands.
    elsewhere = config.memory or (agent.home if config.target else None)
    return _Source(agent.home, worktree, elsewhere.new_worktree() if elsewhere else worktree, has_run=True)


@lru_cache(maxsize=1)
def _file_system(place: tuple[tuple[str, str], ...]) -> FileSystem:
    """The latest is kept, with its list of files, until the place or its token changes."""
    return open_file_system(dict(place))


async def _files(source: _Source) -> Finder:
    worktree = source.worktree
    staged = set(worktree.paths)
    indexes = [NameIndex(sorted(staged)), _committed(worktree.branch.snapshot), NameIndex(_folders(staged))]

    def row(path: str) -> Suggestion:
        folder, _, name = path.rstrip("/").rpartition("/")
        if path.endswith("/"):
            return Suggestion(as_mention(path), f"{name}/", folder, icon="folder")
        return Suggestion(as_mention(path), name, folder, icon="diff" if path in staged else "file")

    def is_offered(path: str) -> bool:
        if path.endswith("/"):
            return worktree.is_folder(path[:-1])
        return worktree.entry(path) is not None and not is_secret(path)

    async def finder(query: str) -> list[Suggestion]:
        return [row(path) for path in best(query.removeprefix("./"), indexes, is_offered)]

    return finder


@lru_cache(maxsize=1)
def _committed(snapshot: Snapshot) -> NameIndex:
    """Shallow paths come first, and hidden ones last."""
    paths = sorted([*snapshot.paths, *_folders(snapshot.paths)], key=len)
    return NameIndex(sorted(paths, key=lambda path: path.count("/", 0, -1) + 100 * (path[0] == ".")))


def _folders(paths: Iterable[str]) -> list[str]:
    nearest = {path[: path.rfind("/") + 1] for path in paths}
    return sorted({f"{folder}/" for each in nearest for folder in parents(each)})


async def _numbers(source: _Source) -> Finder:
    collaboration = source.home.collaboration
    rows = await _open_ones(collaboration) if collaboration else {}

    async def finder(query: str) -> list[Suggestion]:
        if not re.fullmatch(r"[1-9][0-9]{0,8}", query):
            return list(islice((row for row in rows.values() if query in _folded(row.detail)), MAX_SHOWN))
        if collaboration and int(query) not in rows:
            with suppress(NotFound):
                rows[int(query)] = _issue_row(await collaboration.issue(int(query)))
        numbers = sorted(
            (each for each in rows if str(each).startswith(query)), key=lambda each: each != int(query)
        )
        return [rows[number] for number in numbers[:MAX_SHOWN]]

    return finder


async def _open_ones(collaboration: "Collaboration") -> dict[int, Suggestion]:
    """Newest first. A repository may have turned off one kind, or a token may read only one."""
    issues, pulls = await asyncio.gather(
        collaboration.issues(limit=MAX_FETCHED),
        collaboration.pull_requests(limit=MAX_FETCHED),
        return_exceptions=True,
    )
    if isinstance(issues, BaseException) and isinstance(pulls, BaseException):
        raise issues
    rows = {} if isinstance(issues, BaseException) else {each.number: _issue_row(each) for each in issues}
    for pull in () if isinstance(pulls, BaseException) else pulls:
        if number := pull.number:
            rows[number] = Suggestion(f"#{number}", f"#{number}", pull.title, "pull request", "pull")
    return dict(sorted(rows.items(), reverse=True))


def _issue_row(issue: Issue) -> Suggestion:
    name = f"#{issue.number}"
    hint = " ".join(["closed"] * (issue.state == "closed") + ["pull request"] * issue.is_pull_request)
    return Suggestion(name, name, issue.title, hint, "pull" if issue.is_pull_request else "circle")


async def _commands(source: _Source) -> Finder:
    commands = {each.name: each for each in BUILT_IN if source.has_run or each.name != "compact"}
    commands |= {each.name: each for each in await repository_commands(source.memory)}
    rows = {
        name: Suggestion(f"/{name}", f"/{name}", each.description[:200], each.hint[:100])
        for name, each in commands.items()
    }

    async def finder(query: str) -> list[Suggestion]:
        return [rows[name] for name in best(query, [NameIndex(rows)])]

    return finder


def _folded(text: str) -> str:
    return (text if text.isascii() else normalize("NFC", text)).lower()
