"""`git grep`, on the worktree's own search, in the files as they are or at any commit."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from tabloop.forges.base import SUBMODULE
from tabloop.fs import Worktree
from tabloop.fs.branch import Branch, all_read
from tabloop.fs.content import Blob, Version, has_binary_name
from tabloop.fs.search import MAX_MATCHES, REGEX_SECONDS, search
from tabloop.fs.staged import StagedFile
from tabloop.hosts.alarm import time_limit
from tabloop.text import decode
from tabloop.tools.patterns import from_posix
from tabloop.tools.workbench.git.call import GitCall, GitFailure, GitOptions, quote

_OPTIONS = (
    "-e= -i|--ignore-case -w|--word-regexp -v|--invert-match -E|--extended-regexp -F|--fixed-strings "
    "-P|--perl-regexp -G|--basic-regexp -n|--line-number -l|--files-with-matches|--name-only "
    "-L|--files-without-match -c|--count -o|--only-matching -q|--quiet -h -H -A|--after-context= "
    "-B|--before-context= -C|--context= -m|--max-count= -z|--null --full-name -I -r --cached --untracked "
    "--no-color|--color"
)


async def grep(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, _OPTIONS)
    patterns = options.get("-e") or [words.pop(0) for words in (options.words or options.paths,) if words]
    if not patterns:
        raise GitFailure("fatal: no pattern given")
    words, pathspecs = await call.revisions_and_paths(options)
    call.result.status = 1
    for word in words:
        revision = await call.revision(word)
        tree = await call.revisions.tree(revision, call.within(pathspecs or ["."]))
        paths = call.select(sorted(tree), pathspecs or ["."])
        tree = {path: tree[path] for path in paths if not call.is_withheld(path, tree[path])}
        texts = {path: e for path, e in tree.items() if e.mode != SUBMODULE and not has_binary_name(path)}
        contents = await call.revisions.contents((revision, path, entry) for path, entry in texts.items())
        # As the staged files of an empty branch, which the search reads no further.
        branch = call.worktree.branch
        files = Worktree(Branch(branch.forge, word, branch.cache))
        nothing = Version(None, None)
        files.place(
            {path: StagedFile(nothing, Blob(contents[e.sha], e.mode)) for path, e in texts.items()}, {}
        )
        await _search(call, files, list(tree), f"{word}:", _pattern(patterns, options), options)
    if not words:
        paths = call.select(call.worktree.files(), pathspecs or ["."])
        paths = [path for path in paths if not call.is_withheld(path, call.worktree.entry(path))]
        await _search(call, call.worktree, paths, "", _pattern(patterns, options), options)


async def _search(
    call: GitCall, worktree: Worktree, paths: list[str], label: str, pattern: str, options: GitOptions
) -> None:
    # The search passes over what it takes for deleted.
    files = dict(worktree.staged)
    files |= {path: StagedFile(worktree.base(path), None) for path in worktree.files().keys() - paths}
    matches = await search(worktree.branch, files, pattern, None, regex=True)
    if len(matches) == MAX_MATCHES:
        call.warn(f"warning: only the first {MAX_MATCHES:,} matches are shown")
    most = options.number("-m", MAX_MATCHES)
    found = {path: [each.line for each in rows][:most] for path, rows in groupby(matches, lambda m: m.path)}
    if "-L" in options:
        found = {path: [] for path in paths if path not in found}
    call.result.status &= int(not found)
    names = {path: label + (path if "--full-name" in options else call.relative(path)) for path in found}
    if "-q" in options:
        return
    if options.keys() & {"-l", "-L"}:
        call.print_paths(names.values(), options)
    elif "-c" in options:
        call.print(*(f"{quote(names[path])}:{len(lines)}" for path, lines in found.items()))
    else:
        for path, data in sorted(all_read(await worktree.contents(found)).items()):
            lines = decode(data).removesuffix("\n").split("\n")
            with time_limit(REGEX_SECONDS):
                rows = list(_rows(quote(names[path]), lines, found[path], pattern, options))
            call.print(*(rows[1:] if rows[:1] == ["--"] and not call.result.stdout else rows))


def _rows(name: str, lines: list[str], hits: list[int], pattern: str, options: GitOptions) -> Iterator[str]:
    """One file's matching lines. With context, each stretch starts with `--`."""
    before, after = (options.number(side, options.number("-C", 0)) for side in ("-B", "-A"))
    shown = {each for hit in hits for each in range(max(1, hit - before), min(len(lines), hit + after) + 1)}
    matching = set(hits)
    for number in sorted(shown):
        if (before or after) and number - 1 not in shown:
            yield "--"
        mark, line = ":" if number in matching else "-", lines[number - 1]
        prefix = f"{name}{mark}" * ("-h" not in options) + f"{number}{mark}" * ("-n" in options)
        parts = [each[0] for each in re.finditer(pattern, line) if each[0]] if "-o" in options else [line]
        yield from (prefix + part for part in parts)


def _pattern(patterns: Sequence[str], options: GitOptions) -> str:
    """One Python pattern for the lines that the options ask for."""
    if "-F" in options:
        patterns = [re.escape(each) for each in patterns]
    elif "-P" not in options:
        patterns = [from_posix(each, is_basic="-E" not in options) for each in patterns]
    pattern = f"(?:{'|'.join(patterns)})"
    if "-w" in options:
        pattern = rf"(?<!\w){pattern}(?!\w)"
    if "-v" in options:
        pattern = f"^(?!.*?{pattern})"
    return "(?i)" * ("-i" in options) + pattern
