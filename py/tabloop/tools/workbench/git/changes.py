"""`git status` and `git diff`: how the files differ from HEAD."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from tabloop.forges.base import parents
from tabloop.fs.content import Blob, is_mergeable
from tabloop.fs.diff import CONTEXT_LINES, unified
from tabloop.fs.lines import split_lines
from tabloop.fs.moves import detect_moves
from tabloop.fs.paths import under
from tabloop.tools.workbench.git.call import GitCall, GitOptions, quote

STAT_COLUMNS = 80

_WORDS = {"M": "modified", "D": "deleted", "T": "typechange"}
_HUNK_HEADER = re.compile(rb"@@ -(\d+)(,0)?\S* \+(\d+)")


@dataclass
class _FileDiff:
    """One file, in HEAD and now."""

    old_path: str
    path: str
    old: Blob | None
    new: Blob | None
    is_withheld: bool

    @property
    def letter(self) -> str:
        if not (self.old and self.new):
            return "A" if self.new else "D"
        return "R" if self.old_path != self.path else "M" if self.old.mode[:3] == self.new.mode[:3] else "T"

    @property
    def sides(self) -> tuple[bytes, bytes]:
        if self.is_withheld:
            return b"", b""
        return self.old.data if self.old else b"", self.new.data if self.new else b""

    @property
    def is_binary(self) -> bool:
        return not all(map(is_mergeable, self.sides))

    @property
    def similarity(self) -> int:
        before, after = (Counter(split_lines(side)) for side in self.sides)
        shared = sum(len(line) * count for line, count in (before & after).items())
        return 100 * shared // max(map(len, self.sides))

    @cached_property
    def counts(self) -> tuple[int, int]:
        """The lines added and removed."""
        marks = Counter(line[:1] for line in (() if self.is_binary else unified(*self.sides, 0)))
        return marks[b"+"], marks[b"-"]


async def _changed(call: GitCall, pathspecs: Sequence[str], renames: bool = True) -> list[_FileDiff]:
    paths = call.select(call.worktree.paths, pathspecs)
    old = await call.committed(paths)
    new = {path: blob for path in paths if (blob := call.worktree.staged[path].blob)}
    withheld = {path for side in (old, new) for path in side if call.is_withheld(path, side[path].entry)}
    gone = {path: old[path].data for path in sorted(old.keys() - new.keys() - withheld)}
    added = {path: new[path].data for path in sorted(new.keys() - old.keys() - withheld)}
    origins = detect_moves(gone, added) if renames else {}
    sources = set(origins.values())
    return [
        _FileDiff(origin, path, old.get(origin), new.get(path), path in withheld)
        for path in paths
        if path not in sources
        for origin in [origins.get(path, path)]
    ]


async def status(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "-s|--short --porcelain? -b|--branch -u|--untracked-files? -z --long")
    files = await _changed(call, [*options.words, *options.paths])
    tracked = [file for file in files if file.old]
    new = _new_paths(call, [file.path for file in files if not file.old], options.get("-u", ["normal"])[-1])
    if not options.keys() & {"-s", "--porcelain", "-z"}:
        return _long_status(call, tracked, new)

    def name(path: str) -> str:
        if "-z" in options:
            return path
        return quote(path if "--porcelain" in options else call.relative(path), spaces=True)

    rows = [f"## {call.worktree.branch.name}"] if "-b" in options else []
    for file in tracked:
        if file.letter != "R":
            rows.append(f" {file.letter} {name(file.path)}")
        else:
            names = (
                f"{file.path}\0{file.old_path}"
                if "-z" in options
                else f"{name(file.old_path)} -> {name(file.path)}"
            )
            rows.append(f"R{' ' if file.old == file.new else 'M'} {names}")
    return call.print(*rows, *(f"?? {name(path)}" for path in new), end="\0" if "-z" in options else "\n")


def _new_paths(call: GitCall, paths: list[str], mode: str) -> list[str]:
    """As git lists untracked files: normally, a folder that is wholly new stands for all it holds."""
    if mode != "normal":
        return [] if mode == "no" else paths
    known = sorted({*call.committed_paths(), *call.worktree.files()} - {*paths})
    folders = ([f"{folder}/" for folder in parents(path) if not under(known, folder)] for path in paths)
    return list(dict.fromkeys(min([path, *new], key=len) for path, new in zip(paths, folders, strict=True)))


def _long_status(call: GitCall, tracked: list[_FileDiff], new: list[str]) -> None:
    def name(path: str) -> str:
        return quote(call.relative(path))

    sections = {
        "Changes to be committed": [
            f"renamed:    {name(file.old_path)} -> {name(file.path)}"
            for file in tracked
            if file.letter == "R"
        ],
        "Changes not staged for commit": [
            f"{_WORDS.get(file.letter, 'modified') + ':':12}{name(file.path)}"
            for file in tracked
            if file.old != file.new
        ],
        "Untracked files": list(map(name, new)),
    }
    call.print(f"On branch {call.worktree.branch.name}")
    for title, rows in sections.items():
        if rows:
            call.print(f"{title}:", *(f"\t{row}" for row in rows), "")
    if tracked or new:
        call.print('All of these go into the commit. There is no need for "git add".')
    else:
        call.print("nothing to commit, working tree clean")


async def diff(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(
        args,
        "--stat? --numstat --shortstat --name-only --name-status --check -p|-u|--patch -U|--unified= "
        "--exit-code --quiet --diff-filter= --cached|--staged -M|--find-renames? --no-renames -z "
        "--no-color|--color|--no-ext-diff|--minimal",
    )
    files = await _changed(call, call.pathspecs(options), renames="--no-renames" not in options)
    letters = "".join(options.get("--diff-filter", []))
    wanted = set(filter(str.isupper, letters)) or set("ADMRT")
    files = [file for file in files if file.letter in wanted and file.letter.lower() not in letters]
    call.result.status = int(bool(files and options.keys() & {"--exit-code", "--quiet"}))
    if "--quiet" in options or not files:
        return
    if "--name-only" in options:
        call.print_paths([file.path for file in files], options)
    elif "--name-status" in options:
        for file in files:
            row = [f"R{file.similarity:03}", file.old_path] if file.letter == "R" else [file.letter]
            row.append(file.path)
            call.print_paths(row, options) if "-z" in options else call.print("\t".join(map(quote, row)))
    elif "--check" in options:
        if faults := [fault for file in files for fault in _whitespace_faults(file)]:
            call.result.stdout += b"".join(faults)
            call.result.status |= 2
    else:
        _print_changes(call, files, options)


def _print_changes(call: GitCall, files: list[_FileDiff], options: GitOptions) -> None:
    if "--numstat" in options:
        for file in files:
            added, removed = "--" if file.is_binary else file.counts
            call.print(f"{added}\t{removed}\t{_stat_name(file)}")
    if "--stat" in options:
        call.print(*_stat(files))
    if options.keys() & {"--stat", "--shortstat"}:
        call.print(_totals(files))
    has_counts = options.keys() & {"--stat", "--numstat", "--shortstat"}
    if not has_counts or options.keys() & {"-p", "-U"}:
        call.print(*[""] * bool(has_counts))
        for file in files:
            call.result.stdout += b"".join(_patch(file, options.number("-U", CONTEXT_LINES)))
    for file in files:
        if file.is_withheld:
            call.warn(f"The lines of {file.path} are left out, since it may hold secrets.")


def _patch(file: _FileDiff, context: int) -> Iterator[bytes]:
    old, new = file.old, file.new
    if file.letter == "T":  # To git, a link that becomes a file is two changes.
        yield from _patch(_FileDiff(file.path, file.path, old, None, file.is_withheld), context)
        yield from _patch(_FileDiff(file.path, file.path, None, new, file.is_withheld), context)
        return
    names = [quote(f"a/{file.old_path}"), quote(f"b/{file.path}")]
    header = [f"diff --git {names[0]} {names[1]}"]
    if new and not old:
        header.append(f"new file mode {new.mode}")
    if old and not new:
        header.append(f"deleted file mode {old.mode}")
    if old and new and old.mode != new.mode:
        header += [f"old mode {old.mode}", f"new mode {new.mode}"]
    if file.letter == "R":
        header.append(f"similarity index {file.similarity}%")
        header += [f"rename from {quote(file.old_path)}", f"rename to {quote(file.path)}"]
    shas = [side.entry.sha[:7] if side else "0000000" for side in (old, new)]
    if shas[0] != shas[1] and not file.is_withheld:
        mode = f" {old.mode}" if old and new and old.mode == new.mode else ""
        header.append(f"index {shas[0]}..{shas[1]}{mode}")
    before, after = file.sides
    names = [name if side else "/dev/null" for name, side in zip(names, (old, new), strict=True)]
    if before != after and file.is_binary:
        header.append(f"Binary files {names[0]} and {names[1]} differ")
    elif before != after:
        header += [
            mark + name + "\t" * (" " in name) for mark, name in zip(("--- ", "+++ "), names, strict=True)
        ]
    yield "".join(f"{line}\n" for line in header).encode()
    if not file.is_binary:
        yield from _with_headings(unified(before, after, context), split_lines(before))


def _with_headings(diff: Iterator[bytes], old_lines: list[bytes]) -> Iterator[bytes]:
    """Add to each hunk's header the nearest line above that starts with a name, as git does."""
    heading, searched = b"", 0
    for line in diff:
        if hunk := _HUNK_HEADER.match(line):
            start = int(hunk[1]) - (not hunk[2])
            above = (each for each in reversed(old_lines[searched:start]) if re.match(rb"[A-Za-z_$]", each))
            heading, searched = next(above, heading)[:80].rstrip(), start
            line = (line.rstrip() + b" " + heading).rstrip() + b"\n"
        yield line


def _whitespace_faults(file: _FileDiff) -> Iterator[bytes]:
    number = 0
    for line in () if file.is_binary else unified(*file.sides, 0):
        if hunk := _HUNK_HEADER.match(line):
            number = int(hunk[3])
        elif line.startswith(b"+"):
            line = line.partition(b"\n")[0]
            if re.match(rb"\+(?:<{7}|={7}|>{7})(?:\s|$)", line):
                yield f"{file.path}:{number}: leftover conflict marker\n".encode()
            if line != line.rstrip():
                yield f"{file.path}:{number}: trailing whitespace.\n".encode() + line + b"\n"
            number += 1


def _stat(files: list[_FileDiff]) -> Iterator[str]:
    """The rows of `--stat`. Names and bars share the columns by the rules of git's `show_stats`."""
    names = [_stat_name(file) for file in files]
    most = max(sum(file.counts) for file in files)
    sizes = [f"{len(file.sides[0])} -> {len(file.sides[1])} bytes" for file in files]
    binary = [len(size) for file, size in zip(files, sizes, strict=True) if file.is_binary]
    digits = max(len(str(most)), 3 if binary else 0)
    name_width, bar_width, room = max(map(len, names)), max([most, *binary]), STAT_COLUMNS - digits - 6
    if name_width + bar_width > room:
        bar_width = min(bar_width, max(STAT_COLUMNS * 3 // 8 - digits - 6, 6))
        name_width = min(name_width, room - bar_width)
        bar_width = room - name_width

    def scaled(count: int) -> int:
        return count and 1 + count * (bar_width - 1) // most

    for file, name, size in zip(files, names, sizes, strict=True):
        if len(name) > name_width:
            name = "..." + re.sub(r"^[^/]*(?=/)", "", name[3 - name_width :])
        added, removed = file.counts
        if most >= bar_width:
            total = max(scaled(added + removed), 2 if added and removed else 0)
            added = scaled(added) if added < removed else total - scaled(removed)
            removed = total - added
        if file.is_binary:
            figure = f"{'Bin':>{digits}} {size if file.sides[0] != file.sides[1] else ''}"
        else:
            figure = f"{sum(file.counts):{digits}} {'+' * added}{'-' * removed}"
        yield f" {name:{name_width}} | {figure}".rstrip()


def _stat_name(file: _FileDiff) -> str:
    """For a rename, the folders that both paths share are written once, as in `src/{a.py => b.py}`."""
    old, new = quote(file.old_path), quote(file.path)
    if old == new or '"' in old + new:
        return new if old == new else f"{old} => {new}"
    start = _shared_start(old, new).rfind("/") + 1
    shared_end = _shared_start(*(each[max(start - 1, 0) :][::-1] for each in (old, new)))
    end = shared_end.rfind("/") + 1
    middle = f"{old[start : len(old) - end]} => {new[start : len(new) - end]}"
    return f"{old[:start]}{{{middle}}}{old[len(old) - end :]}" if start or end else middle


def _shared_start(one: str, other: str) -> str:
    return "".join(a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))


def _totals(files: list[_FileDiff]) -> str:
    added, removed = (sum(file.counts[side] for file in files) for side in (0, 1))
    parts = [f" {len(files)} file{'s' * (len(files) != 1)} changed"]
    if added or not removed:
        parts.append(f"{added} insertion{'s' * (added != 1)}(+)")
    if removed or not added:
        parts.append(f"{removed} deletion{'s' * (removed != 1)}(-)")
    return ", ".join(parts)
