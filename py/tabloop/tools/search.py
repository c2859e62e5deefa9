"""The tools that find files, by their content or their paths."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby

from tabloop.errors import TabloopError
from tabloop.fs import Worktree
from tabloop.fs.branch import all_read
from tabloop.fs.search import (
    Finder,
    Match,
    Matches,
    excerpt,
    has_extension,
    literal_finder,
    pattern_finder,
    require_query,
    scan,
)
from tabloop.fs.shown import shown_text
from tabloop.tools.base import ToolContext, tool
from tabloop.tools.pages import MAX_LISTED, PAGE_CHARS, capped, fitting
from tabloop.tools.paths import locate
from tabloop.tools.secret_files import is_withheld

MAX_MATCHES = 100
MATCH_CHARS = 240
MAX_CONTEXT_LINES = 50
MAX_COUNTED_FILES = 20

_DEFINERS = "def|class|function|func|fn|struct|enum|interface|trait"


@tool(read_only=True)
async def fs_search(
    call: ToolContext,
    query: str,
    extension: str = "",
    regex: bool = False,
    path: str = "",
    context: int = 0,
    offset: int = 0,
) -> str:
    """Find which files contain a name or text. Lower case matches any case.

    Args:
        path: folder, file or glob
        context: lines around each match
        offset: matches to skip
    """
    require_query(query)
    worktree = call.worktree
    paths = list(filter(has_extension(extension), await _searched(worktree, path)))
    withheld = {each for each in paths if is_withheld(call, each)}
    matches, reading = await _find(worktree, set(paths) - withheld, query, regex)
    # Each is named whether it matches or not, or a search could spell out what it holds.
    skipped = matches.skipped | dict.fromkeys(sorted(withheld), "may hold secrets")
    notes = [*reading, *_hints(matches, paths, query), *_not_searched(skipped)]
    if not matches:
        return "\n".join(["No matches.", *notes, *_advice(paths, query, extension, path, regex)])
    if offset >= len(matches):
        raise TabloopError(f"The matches end at {len(matches):,}. Give an offset below that, or none.")

    start, room = max(0, offset), min(PAGE_CHARS, call.max_chars * 3 // 4)
    around = max(0, min(context, MAX_CONTEXT_LINES))
    page = fitting(await _blocks(worktree, matches, start, around), room)
    end = start + len(page)
    if start:
        notes = reading
    elif end < len(matches):
        notes += _counts(matches, room // 6)
    if start or end < len(matches):
        more = f" For more, use offset {end}, or narrow it with path." if end < len(matches) else ""
        notes.append(f"[Matches {start + 1}-{end} of {len(matches):,}.{more}]")
    return "\n".join([*page, *notes])


@tool(read_only=True)
async def fs_get_all(context: ToolContext, glob: str = "") -> str:
    """List all paths, or those matching a glob like *.py or src/**/*.{ts,tsx}."""
    from tabloop.tools.globs import select

    cure = "Use a narrower glob"
    if (paths := await select(context.worktree, glob)) or not locate(context.worktree, glob):
        return capped(paths, MAX_LISTED, cure) or "(no files)"
    if paths := await select(context.worktree, glob, ignore_case=True):
        return capped(paths, MAX_LISTED, cure) + "\n[These match only when case is ignored.]"
    return f"No path matches {glob}. Try a wider glob, like *name*. Only ** crosses folders."


async def _searched(worktree: Worktree, path: str) -> list[str]:
    from tabloop.tools.globs import select

    if (paths := await select(worktree, path)) or not locate(worktree, path):
        return paths
    if re.search(r"[*?{!]", path):
        raise TabloopError(f"No path matches {path}. Only ** crosses folders. Widen path, or leave it out.")
    raise TabloopError(f"{worktree.missing(locate(worktree, path))} To search all files, leave path out.")


async def _find(worktree: Worktree, paths: set[str], query: str, regex: bool) -> tuple[Matches, list[str]]:
    """The matches of the first reading that has any, and a note if that is not the reading asked for."""
    matches, invalid = Matches(), None

    async def run(finder: Finder) -> Matches:
        return await worktree.up_to_date(
            lambda: scan(worktree.branch, worktree.staged, finder, paths.__contains__, as_cells=True)
        )

    for text, is_regex, any_case, note in _readings(query, regex):
        try:
            finder = _finder(text, is_regex, any_case)
        except TabloopError as error:
            invalid = invalid if note else error
            continue
        if matches := await run(finder):
            return matches, [f"[These match only {note}.]"] if note else []
    if invalid:
        raise invalid
    return matches, []


def _readings(query: str, regex: bool) -> Iterator[tuple[str, bool, bool, str]]:
    """What the query may mean, likeliest first: the text, if it is a pattern, if case is ignored, a note."""
    from tabloop.tools import patterns

    def is_lower(text: str, is_regex: bool) -> bool:
        return patterns.is_lower_case(text) if is_regex else not any(map(str.isupper, text))

    others = []
    if regex and re.escape(query) != query.replace(" ", "\\ "):
        others.append((query, False, "as plain text"))
    if not regex and "\\n" in query:
        others.append((query.replace("\\n", "\n"), False, "with \\n as a line break"))
    if not regex and patterns.is_plainly_regex(query):
        others.append((query, True, "as a regular expression"))
    if re.search(r"\\[|({+?]", query) and (regex or "\\|" in query):
        others.append((patterns.from_posix(query, is_basic=True), True, "in grep's syntax"))

    yield query, regex, is_lower(query, regex), ""
    for text, is_regex, note in others:
        with suppress(TabloopError):
            # A guess such as `a||b` would match every line.
            if not (is_regex and patterns.matches_anything(text)):
                yield text, is_regex, is_lower(text, is_regex), note
    if not is_lower(query, regex):
        yield query, regex, True, "when case is ignored"


def _finder(text: str, is_regex: bool, any_case: bool) -> Finder:
    from tabloop.tools import patterns

    if is_regex:
        return pattern_finder(
            patterns.compiled(text, any_case),
            MATCH_CHARS,
            spans_lines=patterns.spans_lines(text),
            keeps_returns=patterns.needs_return(text),
        )
    if "\n" not in text and (text.isascii() or not any_case):
        return literal_finder(text, any_case, MATCH_CHARS)
    pattern = re.compile(re.escape(text.replace("\r\n", "\n")), re.IGNORECASE if any_case else 0)
    return pattern_finder(pattern, MATCH_CHARS, spans_lines=True)


async def _blocks(worktree: Worktree, matches: Sequence[Match], start: int, around: int) -> list[str]:
    """Each match of a page, with those lines around it that no other shows. `--` marks a gap."""
    page = matches[start : start + MAX_MATCHES]
    if not around:
        return [f"{each.path}:{each.line}: {each.text}" for each in page]
    contents = all_read(await worktree.contents({each.path for each in page}))
    matching = {(each.path, each.line) for each in matches[max(0, start - 1) : start + MAX_MATCHES + 1]}
    blocks: list[str] = []
    for path, hits in groupby(page, lambda each: each.path):
        lines, shown = shown_text(path, contents[path]).removesuffix("\n").split("\n"), -1
        for hit in hits:
            first, last = hit.line, hit.line
            while first > max(1, hit.line - around, shown + 1) and (path, first - 1) not in matching:
                first -= 1
            while last < min(len(lines), hit.line + around) and (path, last + 1) not in matching:
                last += 1
            rows = [
                f"{path}:{line}: {hit.text}"
                if line == hit.line
                else f"{path}-{line}- {excerpt(lines[line - 1], 0, MATCH_CHARS)}"
                for line in range(first, last + 1)
            ]
            blocks.append("\n".join(["--", *rows] if blocks and first != shown + 1 else rows))
            shown = last
    return blocks


def _hints(matches: Sequence[Match], paths: Sequence[str], query: str) -> Iterator[str]:
    """The paths that hold the query, and the files that define it, which its uses would otherwise drown."""
    lower = query.lower()
    if named := [path for path in paths if lower in path.lower()]:
        more = f" and {len(named) - 5} more" if named[5:] else ""
        yield f"[Paths that match: {', '.join(named[:5])}{more}]"
    definition = re.compile(rf"\s*(?:\w+ ){{0,3}}(?:{_DEFINERS}) {re.escape(query)}\s*[(:<{{\[]")
    places = list(dict.fromkeys(each.path for each in matches if definition.match(each.text)))
    if len(matches) > 1 and places:
        yield f"[{query} is defined in {', '.join(places[:5])}{', …' if places[5:] else ''}]"


def _not_searched(skipped: Mapping[str, str]) -> Iterator[str]:
    if left_out := sorted(skipped.items(), key=lambda each: each[1] == "binary"):
        listed = "; ".join(f"{path} ({reason})" for path, reason in left_out[:3])
        yield f"[Not searched: {listed}{f'; {len(left_out) - 3} more' if left_out[3:] else ''}]"


def _counts(matches: Sequence[Match], room: int) -> Iterator[str]:
    counts = Counter(each.path for each in matches)
    most = fitting([f"{path} ({count:,})" for path, count in counts.most_common(MAX_COUNTED_FILES)], room)
    more = f", and {len(counts) - len(most):,} more files" if len(counts) > len(most) else ""
    yield f"[Matches by file: {', '.join(most)}{more}]"


def _advice(paths: Sequence[str], query: str, extension: str, path: str, regex: bool) -> Iterator[str]:
    from tabloop.tools.patterns import is_plainly_regex

    words = {path, *query.split()}
    if extension and not paths:
        yield f"No file{f' in {path}' if path else ''} has the extension {extension}. Try without extension."
    elif re.fullmatch(r"[\w*/]*\*\.[\w{},]+", query):
        yield "query is text inside files. To find files by name, use fs_get_all."
    elif not regex and (is_plainly_regex(query) or re.search(r"\||\w[?*+]|\[.+\]|\{\d", query)):
        yield "The query was taken as plain text. For a regular expression, set regex to true."
    elif named := next((each for each in paths if each in words), None):
        yield f"To see what is in {named}, use fs_read."
    elif not any(query.lower() in each.lower() for each in paths):
        narrowed = " or ".join(name for name, value in (("extension", extension), ("path", path)) if value)
        yield "Try one shorter word" + (f", without {narrowed}." if narrowed else ".")
