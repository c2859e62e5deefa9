"""The file tools that change nothing. Each docstring is what the model reads."""

import fnmatch
import re
from collections.abc import Sequence

from tabloop.errors import TabloopError
from tabloop.forges.base import EXECUTABLE, SYMLINK
from tabloop.fs import FileSystem
from tabloop.fs.content import is_binary, refuse_lfs
from tabloop.fs.paths import normalise
from tabloop.fs.search import Match
from tabloop.fs.view import View, type_of
from tabloop.tools.base import Output

PAGE_LINES = 2000
PAGE_CHARS = 24_000
MAX_LISTED = 1000
MAX_MATCHES = 100
MATCH_CHARS = 240
LOG_COMMITS = 20

_DEFINERS = "def|class|function|func|fn|struct|enum|interface|trait"


class Reading:
    def __init__(self, fs: FileSystem) -> None:
        self._fs = fs

    async def fs_read(self, path: str, offset: int = 1, limit: int = PAGE_LINES) -> Output:
        """Read a file. offset and limit count lines."""
        file = await self._fs.read_file(path)
        if is_binary(file.data):
            raise TabloopError(f"{file.path} is binary ({file.size:,} bytes), so it cannot be shown as text.")
        lines = re.findall(r"[^\n]*\n|[^\n]+", file.data.decode("utf-8-sig", "replace"))
        return Output(_page(lines, offset, limit) if lines else "(empty file)", {"path": file.path})

    async def fs_list(self, path: str = "") -> str:
        """List a folder."""
        marks = {"file": "", "dir": "/", "symlink": " (link)", "submodule": " (submodule)"}
        entries = [entry.path + marks[entry.type] for entry in await self._fs.list_directory(path)]
        return _capped(entries, MAX_LISTED, "Use fs_get_all with a glob") or "(no files)"

    async def fs_search(self, query: str, extension: str = "", regex: bool = False) -> str:
        """Find which files contain a name or text."""
        matches, notes = await self._fs.search_code(query, extension, regex), []
        if not matches and not query.startswith("(?"):
            pattern = query if regex else re.escape(query)
            if matches := await self._fs.search_code("(?i)" + pattern, extension, regex=True):
                notes.append("[These match only when case is ignored.]")
        if named := [path for path in await self._fs.paths() if query.lower() in path.lower()]:
            more = f" and {len(named) - 5} more" if named[5:] else ""
            notes.append(f"[Paths that match: {', '.join(named[:5])}{more}]")
        if not (matches or named):
            notes.append("Try one shorter word" + (", without extension." if extension else "."))
        if len(matches) > 1 and (places := _definitions(matches, query)):
            notes.append(f"[{query} is defined in {', '.join(places[:5])}{', …' if places[5:] else ''}]")
        if skipped := sorted(matches.skipped.items(), key=lambda each: each[1] == "binary"):
            listed = "; ".join(f"{path} ({reason})" for path, reason in skipped[:3])
            notes.append(f"[Not searched: {listed}{f'; {len(skipped) - 3} more' if skipped[3:] else ''}]")
        rows = [f"{each.path}:{each.line}: {_around(each.text, query)}" for each in matches]
        found = _capped(rows, MAX_MATCHES, "Use a longer query or an extension") or "No matches."
        return "\n".join([found, *notes])

    async def fs_exists(self, path: str) -> str:
        """Check if a path exists."""
        return "true" if await self._fs.exists(path) else "false"

    async def fs_get_all(self, glob: str = "") -> str:
        """List all paths, or those matching a glob like *.py."""
        paths = await self._fs.paths()
        if glob := normalise(glob.strip()):
            pattern = _glob_pattern(glob)
            paths = [path for path in paths if pattern.match(path) or pattern.match(path.rpartition("/")[2])]
        if glob and not paths:
            return f"No path matches {glob}. Try a wider glob, like *name*."
        return _capped(paths, MAX_LISTED, "Use a narrower glob") or "(no files)"

    async def fs_get_info(self, path: str = "") -> str:
        """Size and type of a path, or facts about the repository."""

        async def facts(view: View) -> dict[str, object]:
            return await _file_facts(view, path) if view.entry(path) else self._folder_facts(view, path)

        path = normalise(path)
        return "\n".join(
            f"{name}: {value}" for name, value in (await self._fs._look(facts)).items() if value != ""
        )

    async def git_log(self, path: str = "") -> str:
        """Recent commits, of one path or all."""
        path = normalise(path)
        present = await self._fs.exists(path)
        head = self._fs.head
        commits = await self._fs.forge.log(head, path, LOG_COMMITS + 1) if head else []
        if not (commits or present):
            await self._fs.read_file(path)  # for its error, which suggests another path
        rows = [
            " ".join(
                filter(None, (each.sha[:7], each.date[:10], each.author, each.message.partition("\n")[0]))
            )
            for each in commits[:LOG_COMMITS]
        ]
        older = ["[Older commits are left out.]"] if commits[LOG_COMMITS:] else []
        return "\n".join(rows + older) or "No commits yet."

    def _folder_facts(self, view: View, path: str) -> dict[str, object]:
        if not view.is_folder(path):
            raise view.missing(path)
        files = view.files(path)
        totals: dict[str, object] = {
            "files": len(files),
            "bytes": sum(entry.size for entry in files.values()),
        }
        if path:
            return {"path": path, "type": "dir", **totals}
        return {
            "repository": self._fs.repository.name,
            "description": self._fs.repository.description,
            "branch": self._fs.branch,
            "commit": self._fs.head or "none yet",
            **totals,
            "uncommitted files": len(view.draft.paths),
        }


async def _file_facts(view: View, path: str) -> dict[str, object]:
    entry = view.entry(path) or view.file(path)
    facts: dict[str, object] = {"path": path, "type": type_of(entry), "bytes": entry.size, "sha": entry.sha}
    if entry.mode == EXECUTABLE:
        facts["executable"] = "yes"
    if entry.mode == SYMLINK:
        facts["target"] = (await view.read(path)).decode(errors="replace")
    elif type_of(entry) == "file" and entry.size <= 1_000_000:
        data = await view.read(path)
        refuse_lfs(path, data)
        facts |= {"binary": "yes"} if is_binary(data) else {"lines": len(data.splitlines())}
    return facts


def _glob_pattern(glob: str) -> re.Pattern[str]:
    """Generous: `*` crosses folders, a folder stands for all it holds, and `{a,b}` is a choice."""
    choice = re.fullmatch(r"([^{]*)\{([^}]*,[^}]*)\}(.*)", glob)
    globs = [choice[1] + option + choice[3] for option in choice[2].split(",")] if choice else [glob]
    return re.compile(
        "|".join(f"{fnmatch.translate(each.replace('**/', '*'))}|{re.escape(each)}/" for each in globs)
    )


def _page(lines: Sequence[str], offset: int, limit: int) -> str:
    start = max(0, offset - 1 if offset >= 0 else len(lines) + offset)
    if start >= len(lines):
        raise TabloopError(f"The file has {len(lines)} lines. Give an offset from 1 to {len(lines)}.")
    page = _fitting(lines[start : start + (limit if limit > 0 else PAGE_LINES)])
    end = start + len(page)
    text, notes = "".join(page), []
    if len(text) > PAGE_CHARS:
        notes.append(
            f"Line {end} is cut at {PAGE_CHARS:,} of {len(text):,} characters; fs_search shows the rest."
        )
    if start or end < len(lines):
        notes.append(f"Lines {start + 1}-{end} of {len(lines)}.")
    if end < len(lines):
        notes.append(f"For more, use offset {end + 1}.")
    return text[:PAGE_CHARS].removesuffix("\n") + f"\n[{' '.join(notes)}]" if notes else text


def _capped(rows: Sequence[str], limit: int, cure: str) -> str:
    shown = _fitting(rows[:limit])
    left_out = len(rows) - len(shown)
    return "\n".join([*shown, f"[{left_out:,} more left out. {cure}.]"] if left_out else shown)


def _fitting(rows: Sequence[str]) -> Sequence[str]:
    """As many as fit a page, and at least one."""
    size = 0
    for count, row in enumerate(rows):
        size += len(row) + 1
        if count and size > PAGE_CHARS:
            return rows[:count]
    return rows


def _definitions(matches: Sequence[Match], name: str) -> list[str]:
    """The files that define `name`, which its uses would otherwise drown."""
    definition = re.compile(rf"\s*(?:\w+ ){{0,3}}(?:{_DEFINERS}) {re.escape(name)}\s*[(:<{{\[]")
    return list(dict.fromkeys(each.path for each in matches if definition.match(each.text)))


def _around(line: str, query: str) -> str:
    if len(line) <= MATCH_CHARS:
        return line
    start = max(0, line.find(query) - 100)
    return ("…" if start else "") + line[start : start + MATCH_CHARS] + "…"
