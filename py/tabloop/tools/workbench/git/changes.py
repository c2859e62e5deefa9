"""`git status` and `git diff`."""

from collections.abc import Sequence

from tabloop.forges.base import parents
from tabloop.fs.content import same
from tabloop.fs.paths import under
from tabloop.tools.workbench.git.call import BAD_USAGE, GitCall, GitFailure, GitOptions, quote
from tabloop.tools.workbench.git.compare import FileDiff, between, since, since_head
from tabloop.tools.workbench.git.patches import DIFF_OPTIONS, chosen, print_diff

_WORDS = {"M": "modified", "D": "deleted", "T": "typechange"}


async def status(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "-s|--short --porcelain? -b|--branch -u|--untracked-files? -z --long")
    files = await since_head(call, [*options.words, *options.paths], options)
    tracked = [file for file in files if file.old]
    new = _new_paths(call, [file.path for file in files if not file.old], options.get("-u", ["normal"])[-1])
    if not options.keys() & {"-s", "--porcelain", "-z"}:
        call.print(f"On branch {await call.revisions.branch_name()}")
        return _long_status(call, tracked, new)

    def name(path: str) -> str:
        if "-z" in options:
            return path
        return quote(path if "--porcelain" in options else call.relative(path), spaces=True)

    rows = [f"## {await call.revisions.branch_name()}"] if "-b" in options else []
    for file in tracked:
        if file.letter != "R":
            rows.append(f" {file.letter} {name(file.path)}")
        else:
            names = (
                f"{file.path}\0{file.old_path}"
                if "-z" in options
                else f"{name(file.old_path)} -> {name(file.path)}"
            )
            rows.append(f"R{' ' if same(file.old, file.new) else 'M'} {names}")
    return call.print(*rows, *(f"?? {name(path)}" for path in new), end="\0" if "-z" in options else "\n")


def _new_paths(call: GitCall, paths: list[str], mode: str) -> list[str]:
    """As git lists untracked files: normally, a folder that is wholly new stands for all it holds."""
    if mode != "normal":
        return [] if mode == "no" else paths
    known = sorted({*call.committed_paths(), *call.worktree.files()} - {*paths})
    folders = ([f"{folder}/" for folder in parents(path) if not under(known, folder)] for path in paths)
    return list(dict.fromkeys(min([path, *new], key=len) for path, new in zip(paths, folders, strict=True)))


def _long_status(call: GitCall, tracked: list[FileDiff], new: list[str]) -> None:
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
            if not same(file.old, file.new)
        ],
        "Untracked files": list(map(name, new)),
    }
    for title, rows in sections.items():
        if rows:
            call.print(f"{title}:", *(f"\t{row}" for row in rows), "")
    if tracked or new:
        call.print('All of these go into the commit. There is no need for "git add".')
    else:
        call.print("nothing to commit, working tree clean")


async def diff(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, f"{DIFF_OPTIONS} --check --exit-code --quiet --cached|--staged --merge-base")
    words, pathspecs = await call.revisions_and_paths(options)
    files = chosen(await _compared(call, words, pathspecs, options), options)
    call.result.status = int(bool(files and options.keys() & {"--exit-code", "--quiet"}))
    if "--quiet" not in options:
        print_diff(call, files, options)


async def _compared(
    call: GitCall, words: list[str], pathspecs: list[str], options: GitOptions
) -> list[FileDiff]:
    from_base = "--merge-base" in options
    if len(words) == 1 and ".." in words[0]:
        from_base |= "..." in words[0]
        words = [each or "HEAD" for each in words[0].split("..." if "..." in words[0] else "..", 1)]
    if words[2:]:
        raise GitFailure("usage: git diff [<options>] [<commit> [<commit>]] [--] [<path>...]", BAD_USAGE)
    if not words[1:] and all(map(call.revisions.is_head, words)):
        return await since_head(call, pathspecs, options)
    old, new = await call.revision(words[0]), await call.revision(words[1] if words[1:] else "HEAD")
    if from_base:
        if not (base := await call.revisions.merge_base(old, new)):
            raise GitFailure(f"fatal: {'...'.join(words)}: no merge base")
        old = base
    return await (
        between(call, old, new, pathspecs, options) if words[1:] else since(call, old, pathspecs, options)
    )
