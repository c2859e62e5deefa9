"""The git commands that look something up: ls-files, check-ignore, show, rev-parse and branch."""

from collections.abc import Sequence

from tabloop.forges.ignore import ignored
from tabloop.fs.branch import all_read
from tabloop.fs.paths import under
from tabloop.tools.workbench.git.call import GitCall, GitFailure, GitOptions, unknown_revision
from tabloop.tools.workbench.git.edits import ONE_BRANCH

NO_HISTORY = "History is not available in the sandbox. The git_log tool lists commits."


async def list_files(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(
        args,
        "-c|--cached -o|--others -m|--modified -d|--deleted "
        "--exclude-standard --error-unmatch --full-name -z",
    )
    worktree, pathspecs = call.worktree, [*options.words, *options.paths]
    kinds = {
        "-o": [path for path in worktree.paths if not worktree.base(path).entry],
        "-c": list(worktree.files()),
        "-d": [path for path in worktree.paths if not worktree.entry(path)],
        "-m": [path for path in worktree.paths if worktree.base(path).entry],
    }
    chosen = [kind for kind in kinds if kind in options] or ["-c"]
    paths = call.select(dict.fromkeys(path for kind in chosen for path in kinds[kind]), pathspecs or ["."])
    if "--error-unmatch" in options and (unknown := call.unmatched(paths, pathspecs)):
        raise GitFailure(f"error: pathspec '{unknown}' did not match any file(s) known to git", 1)
    call.print_paths(paths if "--full-name" in options else map(call.relative, paths), options)


async def check_ignore(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "-q|--quiet --no-index -z")
    worktree = call.worktree
    paths = {word: call.locate(word) + "/" * word.endswith("/") for word in (*options.words, *options.paths)}
    if not paths:
        raise GitFailure("fatal: no path specified")
    rules = await worktree.contents(path for path in worktree.files() if f"/{path}".endswith("/.gitignore"))
    asked = [path for path in paths.values() if "--no-index" in options or not worktree.entry(path)]
    found = await ignored(asked, all_read(rules))
    call.print_paths([word for word, path in paths.items() if path in found and "-q" not in options], options)
    call.result.status = int(not found)


async def show(call: GitCall, args: Sequence[str]) -> None:
    if not args or not all(":" in word and not word.startswith("-") for word in args):
        raise GitFailure(f"fatal: {NO_HISTORY} git show HEAD:path gives a file as it is committed.")
    for word in args:
        revision, _, name = word.partition(":")
        if revision and not call.is_head(revision):
            raise unknown_revision(revision)
        path = call.locate(name, None if name.startswith(("./", "../")) else "")
        if entry := call.worktree.base(path).entry:
            call.refuse_withheld(path, entry)
            call.result.stdout += (await call.committed([path]))[path].data
        elif inside := under(call.committed_paths(), path):
            names = ("".join(each.removeprefix(path).lstrip("/").partition("/")[:2]) for each in inside)
            call.print(f"tree {word}", "", *dict.fromkeys(names))
        else:
            where = "exists on disk, but not" if call.worktree.entry(path) else "does not exist"
            raise GitFailure(f"fatal: path '{path}' {where} in '{revision or 'HEAD'}'")


async def rev_parse(call: GitCall, args: Sequence[str]) -> None:
    facts = {
        "--show-toplevel": call.root,
        "--show-prefix": call.folder and f"{call.folder}/",
        "--show-cdup": "../" * (call.folder.count("/") + bool(call.folder)),
        "--is-inside-work-tree": "true",
    }
    options = GitOptions(args, f"{' '.join(facts)} --abbrev-ref --short? --verify -q|--quiet")
    call.print(*(facts[name] for name in options if name in facts))
    branch = call.worktree.branch
    for word in options.words:
        if not (call.is_head(word) and (commit := branch.snapshot.commit)):
            raise unknown_revision(word)
        digits = options.number("--short", 40) if options.get("--short") != [""] else 7
        call.print(branch.name if "--abbrev-ref" in options else commit[:digits])


async def branch(call: GitCall, args: Sequence[str]) -> None:
    if {*args} - {"--show-current", "--list", "-a", "--all"}:
        raise GitFailure(f"fatal: {ONE_BRANCH}")
    call.print("* " * ("--show-current" not in args) + call.worktree.branch.name)
