"""The tools that find files, by their content or their paths."""

import fnmatch
import re
from collections.abc import Sequence

from tabloop.fs.search import Match
from tabloop.tools.base import ToolContext, tool
from tabloop.tools.pages import MAX_LISTED, capped
from tabloop.tools.paths import locate
from tabloop.tools.secret_files import is_withheld

MAX_MATCHES = 100
MATCH_CHARS = 240

_DEFINERS = "def|class|function|func|fn|struct|enum|interface|trait"


@tool(read_only=True)
async def fs_search(context: ToolContext, query: str, extension: str = "", regex: bool = False) -> str:
    """Find which files contain a name or text."""
    worktree, notes = context.worktree, []

    async def search(pattern: str, regex: bool) -> tuple[list[Match], dict[str, str]]:
        found = await worktree.search(pattern, extension, regex)
        return [each for each in found if not is_withheld(context, each.path)], found.skipped

    matches, skipped = await search(query, regex)
    if not matches and not query.startswith("(?"):
        matches, skipped = await search("(?i)" + (query if regex else re.escape(query)), regex=True)
        notes += ["[These match only when case is ignored.]"] if matches else []
    paths = list(worktree.files())
    if named := [path for path in paths if query.lower() in path.lower()]:
        more = f" and {len(named) - 5} more" if named[5:] else ""
        notes.append(f"[Paths that match: {', '.join(named[:5])}{more}]")
    if not (matches or named):
        notes.append("Try one shorter word" + (", without extension." if extension else "."))
    if len(matches) > 1 and (places := _definitions(matches, query)):
        notes.append(f"[{query} is defined in {', '.join(places[:5])}{', …' if places[5:] else ''}]")
    # Each is named whether it matches or not, or a search could spell out what it holds.
    skipped |= {path: "may hold secrets" for path in paths if is_withheld(context, path)}
    if left_out := sorted(skipped.items(), key=lambda each: each[1] == "binary"):
        listed = "; ".join(f"{path} ({reason})" for path, reason in left_out[:3])
        notes.append(f"[Not searched: {listed}{f'; {len(left_out) - 3} more' if left_out[3:] else ''}]")
    rows = [f"{each.path}:{each.line}: {_around(each.text, query)}" for each in matches]
    found = capped(rows, MAX_MATCHES, "Use a longer query or an extension") or "No matches."
    return "\n".join([found, *notes])


@tool(read_only=True)
async def fs_get_all(context: ToolContext, glob: str = "") -> str:
    """List all paths, or those matching a glob like *.py."""
    paths = list(context.worktree.files())
    if glob := locate(context.worktree, glob):
        pattern = _glob_pattern(glob)
        paths = [path for path in paths if pattern.match(path) or pattern.match(path.rpartition("/")[2])]
    if glob and not paths:
        return f"No path matches {glob}. Try a wider glob, like *name*."
    return capped(paths, MAX_LISTED, "Use a narrower glob") or "(no files)"


def _glob_pattern(glob: str) -> re.Pattern[str]:
    """Generous: `*` crosses folders, a folder stands for all it holds, and `{a,b}` is a choice."""
    choice = re.fullmatch(r"([^{]*)\{([^}]*,[^}]*)\}(.*)", glob)
    globs = [choice[1] + option + choice[3] for option in choice[2].split(",")] if choice else [glob]
    return re.compile(
        "|".join(f"{fnmatch.translate(each.replace('**/', '*'))}|{re.escape(each)}/" for each in globs)
    )


def _definitions(matches: Sequence[Match], name: str) -> list[str]:
    """The files that define `name`, which its uses would otherwise drown."""
    definition = re.compile(rf"\s*(?:\w+ ){{0,3}}(?:{_DEFINERS}) {re.escape(name)}\s*[(:<{{\[]")
    return list(dict.fromkeys(each.path for each in matches if definition.match(each.text)))


def _around(line: str, query: str) -> str:
    if len(line) <= MATCH_CHARS:
        return line
    start = max(0, line.find(query) - 100)
    return ("…" if start else "") + line[start : start + MATCH_CHARS] + "…"
