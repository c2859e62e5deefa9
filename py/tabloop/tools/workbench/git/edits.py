"""The git commands that change files: restore, checkout, reset, clean, mv and rm."""

from collections.abc import Sequence
from posixpath import basename, dirname

from tabloop.forges.base import SUBMODULE
from tabloop.fs.content import same
from tabloop.tools.workbench.git.call import GitCall, GitFailure, GitOptions, quote, unknown_revision

NO_INDEX = "There is no index here, so nothing was done: every change goes into the commit, new files too."
ONE_BRANCH = (
    "A run stays on one branch in the sandbox. Change the files here; the user chooses where they go."
)


async def restore(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "-s|--source= -S|--staged -W|--worktree -q|--quiet")
    _require_head(call, options.get("-s", []))
    if not (pathspecs := [*options.words, *options.paths]):
        raise GitFailure("fatal: you must specify path(s) to restore")
    if "-S" in options and "-W" not in options:
        call.warn(NO_INDEX)
    else:
        await _restore(call, pathspecs)


async def checkout(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "-f|--force -q|--quiet -b|-B=")
    words = [word for word in options.words if not call.is_head(word)]
    if "-b" in options or not (options.words or options.paths):
        raise GitFailure(f"fatal: {ONE_BRANCH}")
    if options.paths:
        _require_head(call, words)
    if pathspecs := options.paths or words:
        await _restore(call, pathspecs)
    elif "-f" in options:
        await _restore(call, [])
    else:
        call.warn(f"Already on '{call.worktree.branch.name}'")


async def reset(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "--hard --mixed --soft -q|--quiet")
    pathspecs = call.pathspecs(options)
    if "--hard" not in options:
        call.warn(NO_INDEX)
    elif pathspecs:
        raise GitFailure("fatal: Cannot do hard reset with paths.")
    else:
        await _restore(call, [])


async def _restore(call: GitCall, pathspecs: Sequence[str]) -> None:
    """Bring back HEAD's version of these files. New files stay, as untracked ones do."""
    worktree, known = call.worktree, call.committed_paths()
    if unknown := call.unmatched(known, pathspecs):
        raise GitFailure(f"error: pathspec '{unknown}' did not match any file(s) known to git", 1)
    wanted = []
    for path in call.select(known, pathspecs):
        old, now = worktree.base(path).entry, worktree.entry(path)
        if not old or same(old, now):
            continue
        if call.is_withheld(path, old) or call.is_withheld(path, now) or old.mode == SUBMODULE:
            why = "is a submodule" if old.mode == SUBMODULE else "may hold secrets"
            call.warn(
                f"error: {path} {why}, so it cannot be restored in the sandbox. Ask the user to discard it."
            )
            call.result.status = 1
        else:
            wanted.append(path)
    call.result.written = await call.committed(wanted)


def _require_head(call: GitCall, revisions: Sequence[str]) -> None:
    for word in revisions:
        if not call.is_head(word):
            raise unknown_revision(word)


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
        raise GitFailure("fatal: There is no index in the sandbox, so a file cannot be kept and untracked.")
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
        raise GitFailure("usage: git mv [<options>] <source>... <destination>", 129)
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
    """Refuse files that the sandbox is not given."""
    for path in paths:
        call.refuse_withheld(path, entry := call.worktree.entry(path))
        if entry and entry.mode == SUBMODULE:
            raise GitFailure(f"fatal: {path} is a submodule, which cannot be changed in the sandbox.")
