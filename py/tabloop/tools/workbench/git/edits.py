"""The git commands that change files: restore, checkout, reset, clean, mv and rm."""

from collections.abc import Mapping, Sequence
from posixpath import basename, dirname

from tabloop.forges.base import SUBMODULE, Entry
from tabloop.fs.content import Blob, same
from tabloop.tools.workbench.git.call import BAD_USAGE, GitCall, GitFailure, GitOptions, GitUnavailable, quote

NO_INDEX = "There is no index here, so nothing was done: every change goes into the commit, new files too."
ONE_BRANCH = (
    "A run stays on one branch. Change the files here; the user chooses where they go. "
    "git show BRANCH:path reads another, and git restore --source=BRANCH brings files from it."
)


async def restore(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "-s|--source= -S|--staged -W|--worktree -q|--quiet")
    if not (pathspecs := [*options.words, *options.paths]):
        raise GitFailure("fatal: you must specify path(s) to restore")
    if "-S" in options and "-W" not in options:
        call.warn(NO_INDEX)
    elif "-s" in options:
        await _restore_from(call, options["-s"][-1], pathspecs, removes=True)
    else:
        await _restore(call, pathspecs)


async def checkout(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "-f|--force -q|--quiet -b|-B=")
    if "-b" in options:
        raise GitUnavailable(f"fatal: {ONE_BRANCH}")
    words, pathspecs = await call.revisions_and_paths(options)
    if words[1:] and not options.has_separator:  # Paths that only the other commit has.
        words, pathspecs = words[:1], words[1:] + pathspecs
    if pathspecs:
        await (
            _restore_from(call, words[0], pathspecs, removes=False) if words else _restore(call, pathspecs)
        )
    elif not (words and call.revisions.is_head(words[0])):
        raise GitUnavailable(f"fatal: {ONE_BRANCH}")
    elif "-f" in options:
        await _restore(call, [])
    else:
        call.warn(f"Already on '{call.worktree.branch.name}'")


async def reset(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "--hard --mixed --soft -q|--quiet")
    words, pathspecs = await call.revisions_and_paths(options)
    if not all(map(call.revisions.is_head, words)):
        raise GitUnavailable(
            f"fatal: HEAD cannot be moved. git restore --source={words[0]} . stages its files."
        )
    if "--hard" not in options:
        call.warn(NO_INDEX)
    elif pathspecs:
        raise GitFailure("fatal: Cannot do hard reset with paths.")
    else:
        await _restore(call, [])


async def _restore(call: GitCall, pathspecs: Sequence[str]) -> None:
    """Take back the changes to these files. New files stay, as untracked ones do."""
    worktree = call.worktree
    wanted = {path: worktree.base(path).entry for path in _matched(call, call.committed_paths(), pathspecs)}
    call.result.written = await call.committed(_to_change(call, wanted))
    if call.select(await call.revisions.own.uncommitted(worktree.branch.snapshot.tree), pathspecs):
        call.warn(
            "Changes that are on disk already were kept. git restore --source=HEAD takes those back too."
        )


async def _restore_from(call: GitCall, word: str, pathspecs: Sequence[str], *, removes: bool) -> None:
    """Make these files as a commit has them. With `removes`, committed files that it lacks go."""
    if call.revisions.is_head(word) and call.worktree.branch.forge.keeps_history:
        return await _restore(call, pathspecs)
    source = await call.revision(word)
    tree = await call.revisions.tree(source, call.within(pathspecs))
    uncommitted = await call.revisions.own.uncommitted(call.worktree.branch.snapshot.tree)
    tracked = {*call.committed_paths()} - {path for path, (old, _) in uncommitted.items() if not old}
    known = sorted({*tree, *(tracked if removes else ())})
    paths = _to_change(call, {path: tree.get(path) for path in _matched(call, known, pathspecs)})
    contents = await call.revisions.contents((source, path, tree[path]) for path in paths if path in tree)
    call.result.deleted = [path for path in paths if path not in tree]
    call.result.written = {p: Blob(contents[tree[p].sha], tree[p].mode) for p in paths if p in tree}
    return None


def _matched(call: GitCall, known: Sequence[str], pathspecs: Sequence[str]) -> list[str]:
    if unknown := call.unmatched(known, pathspecs):
        raise GitFailure(f"error: pathspec '{unknown}' did not match any file(s) known to git", 1)
    return call.select(known, pathspecs)


def _to_change(call: GitCall, wanted: Mapping[str, Entry | None]) -> list[str]:
    """The paths that are not as wanted, less those that git may not touch."""
    paths = []
    for path, entry in wanted.items():
        if same(entry, now := call.worktree.entry(path)):
            continue
        is_submodule = any(each and each.mode == SUBMODULE for each in (entry, now))
        if is_submodule or call.is_withheld(path, entry) or call.is_withheld(path, now):
            why = "is a submodule" if is_submodule else "may hold secrets"
            call.warn(f"error: {path} {why}, so it cannot be restored. Ask the user to do it.")
            call.result.status, call.result.is_unavailable = 1, True
        else:
            paths.append(path)
    return paths


async def clean(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "-f|--force -n|--dry-run -d -q|--quiet")
    if not options.keys() & {"-f", "-n"}:
        raise GitFailure("fatal: clean.requireForce is true and neither -n nor -f given; refusing to clean")
    worktree, pathspecs = call.worktree, [*options.words, *options.paths]
    for path in call.select(worktree.paths, pathspecs or ["."]):
        if worktree.base(path).entry or call.is_withheld(path, worktree.entry(path)):
            continue
        folder = dirname(path)
        is_in_new_folder = folder != call.folder and not call.select(call.committed_paths(), [f":/{folder}"])
        if pathspecs or "-d" in options or not is_in_new_folder:
            call.result.deleted += [] if "-n" in options else [path]
            if "-q" not in options:
                call.print(
                    f"{'Would remove' if '-n' in options else 'Removing'} {quote(call.relative(path))}"
                )


async def remove(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "-r -f|--force -q|--quiet -n|--dry-run --cached --ignore-unmatch")
    worktree, pathspecs = call.worktree, [*options.words, *options.paths]
    if "--cached" in options:
        raise GitUnavailable("fatal: There is no index, so a file cannot be kept and untracked.")
    if not pathspecs:
        raise GitFailure("fatal: No pathspec was given. Which files should I remove?")
    known = sorted({*worktree.files(), *worktree.paths})
    if "--ignore-unmatch" not in options and (unknown := call.unmatched(known, pathspecs)):
        raise GitFailure(f"fatal: pathspec '{unknown}' did not match any files")
    for word in () if "-r" in options else pathspecs:
        if worktree.is_folder(call.locate(word)):
            raise GitFailure(f"fatal: not removing '{word}' recursively without -r")
    paths = call.select(known, pathspecs)
    present = [path for path in paths if worktree.entry(path)]
    _refuse_absent(call, present)
    if "-f" not in options and (changed := [path for path in present if path in worktree.staged]):
        raise GitFailure(
            f"error: the following {'files have' if changed[1:] else 'file has'} local modifications:\n"
            + "".join(f"    {path}\n" for path in changed)
            + "(use -f to force removal)",
            1,
        )
    call.print(*(f"rm '{path}'" for path in paths if "-q" not in options))
    call.result.deleted = [] if "-n" in options else present


async def move(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "-f|--force -n|--dry-run -v|--verbose")
    worktree, words = call.worktree, [*options.words, *options.paths]
    if len(words) < 2:
        raise GitFailure("usage: git mv [<options>] <source>... <destination>", BAD_USAGE)
    *sources, destination = map(call.locate, words)
    # A folder that was just made is empty, and so unknown here: the slash or a third word tells of it.
    is_into = worktree.is_folder(destination) or bool(sources[1:])
    is_into |= words[-1].endswith("/") and not worktree.is_folder(sources[0])
    for source in sources:
        target = f"{destination}/{basename(source)}".lstrip("/") if is_into else destination
        inside = [source] if worktree.entry(source) else list(worktree.files(source))
        is_taken = worktree.is_folder(target) or (worktree.entry(target) and "-f" not in options)
        faults = {
            "bad source": not (source and inside),
            "can not move directory into itself": f"{target}/".startswith(f"{source}/"),
            "destination exists": is_taken or any(target == to for _, to in call.result.moved),
        }
        if fault := next((fault for fault, applies in faults.items() if applies), None):
            raise GitFailure(f"fatal: {fault}, source={source}, destination={target}")
        _refuse_absent(call, [*inside, target])
        if options.keys() & {"-v", "-n"}:
            call.print(f"Renaming {source} to {target}")
        call.result.moved += [] if "-n" in options else [(source, target)]


def _refuse_absent(call: GitCall, paths: Sequence[str]) -> None:
    """Refuse files that a sandbox is not given."""
    for path in paths:
        call.refuse_withheld(path, entry := call.worktree.entry(path))
        if entry and entry.mode == SUBMODULE:
            raise GitUnavailable(f"fatal: {path} is a submodule, which cannot be changed.")
