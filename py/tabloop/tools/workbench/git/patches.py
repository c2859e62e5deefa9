"""Prints changed files as git does: as patches, figures or names."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from tabloop.fs.diff import CONTEXT_LINES, unified
from tabloop.fs.lines import split_lines
from tabloop.tools.workbench.git.call import GitCall, GitOptions, quote
from tabloop.tools.workbench.git.compare import FileDiff

STAT_COLUMNS = 80

DIFF_OPTIONS = (
    "--stat? --numstat --shortstat --summary --name-only --name-status -p|-u|--patch -U|--unified= "
    "--diff-filter= -M|--find-renames? --no-renames -z --no-color|--color|--no-ext-diff|--minimal"
)
COUNTS = frozenset(("--stat", "--numstat", "--shortstat", "--summary"))

_HUNK_HEADER = re.compile(rb"@@ -(\d+)(,0)?\S* \+(\d+)")


def chosen(files: list[FileDiff], options: GitOptions) -> list[FileDiff]:
    """Those that pass `--diff-filter`."""
    letters = "".join(options.get("--diff-filter", []))
    wanted = set(filter(str.isupper, letters)) or set("ADMRT")
    return [file for file in files if file.letter in wanted and file.letter.lower() not in letters]


def print_diff(call: GitCall, files: list[FileDiff], options: GitOptions) -> None:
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
    elif files:
        _print_changes(call, files, options)


def _print_changes(call: GitCall, files: list[FileDiff], options: GitOptions) -> None:
    if "--numstat" in options:
        for file in files:
            added, removed = "--" if file.is_binary else file.counts
            call.print(f"{added}\t{removed}\t{_stat_name(file)}")
    if "--stat" in options:
        call.print(*_stat(files))
    if options.keys() & {"--stat", "--shortstat"}:
        call.print(_totals(files))
    if "--summary" in options:
        call.print(*(line for file in files for line in _summary(file)))
    has_counts = options.keys() & COUNTS
    if not has_counts or options.keys() & {"-p", "-U"}:
        call.print(*[""] * bool(has_counts))
        for file in files:
            call.result.stdout += b"".join(_patch(file, options.number("-U", CONTEXT_LINES)))
    for file in files:
        if file.is_withheld:
            call.warn(f"The lines of {file.path} are left out, since it may hold secrets.")


def _summary(file: FileDiff) -> Iterator[str]:
    old, new, name = file.old, file.new, quote(file.path)
    if file.letter == "R":
        yield f" rename {_stat_name(file)} ({file.similarity}%)"
    if old and new and old.mode != new.mode:
        yield f" mode change {old.mode} => {new.mode}" + f" {name}" * (file.letter != "R")
    elif not (old and new) and (entry := old or new):
        yield f" {'create' if new else 'delete'} mode {entry.mode} {name}"


def _patch(file: FileDiff, context: int) -> Iterator[bytes]:
    old, new = file.old, file.new
    if file.letter == "T":  # To git, a link that becomes a file is two changes.
        yield from _patch(replace(file, new=None, sides=(file.sides[0], b"")), context)
        yield from _patch(replace(file, old=None, sides=(b"", file.sides[1])), context)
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
    shas = [side.sha[:7] if side else "0000000" for side in (old, new)]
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


def _whitespace_faults(file: FileDiff) -> Iterator[bytes]:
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


def _stat(files: list[FileDiff]) -> Iterator[str]:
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


def _stat_name(file: FileDiff) -> str:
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


def _totals(files: list[FileDiff]) -> str:
    added, removed = (sum(file.counts[side] for file in files) for side in (0, 1))
    parts = [f" {len(files)} file{'s' * (len(files) != 1)} changed"]
    if added or not removed:
        parts.append(f"{added} insertion{'s' * (added != 1)}(+)")
    if removed or not added:
        parts.append(f"{removed} deletion{'s' * (removed != 1)}(-)")
    return ", ".join(parts)
