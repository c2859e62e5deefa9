"""The lookups: ls-files, check-ignore, ls-tree, rev-parse, merge-base, branch and tag."""

import fnmatch
import re
from collections.abc import Sequence

from tabloop.forges.base import SUBMODULE, Entry
from tabloop.forges.ignore import ignored
from tabloop.fs.branch import all_read
from tabloop.fs.paths import under
from tabloop.tools.workbench.git.call import (
    BAD_USAGE,
    GitCall,
    GitFailure,
    GitOptions,
    GitUnavailable,
    quote,
    unknown_revision,
)
from tabloop.tools.workbench.git.edits import ONE_BRANCH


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


async def show_path(call: GitCall, word: str) -> None:
    """Print the file or the folder that `REVISION:PATH` names."""
    name, _, rest = word.partition(":")
    path = call.locate(rest, None if rest.startswith(("./", "../")) else "")
    revision = await call.revision(name or "HEAD")
    tree = await call.revisions.tree(revision, [path] if path else [])
    if entry := tree.get(path):
        call.refuse_withheld(path, entry)
        call.result.stdout += (await call.revisions.contents([(revision, path, entry)]))[entry.sha]
    elif inside := under(sorted(tree), path):
        names = ("".join(each.removeprefix(path).lstrip("/").partition("/")[:2]) for each in inside)
        call.print(f"tree {word}", "", *dict.fromkeys(names))
    else:
        where = "exists on disk, but not" if call.worktree.entry(path) else "does not exist"
        raise GitFailure(f"fatal: path '{path}' {where} in '{name or 'HEAD'}'")


async def list_tree(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "-r -d -l|--long --name-only|--name-status --full-name --full-tree -z")
    if not options.words:
        raise GitFailure("usage: git ls-tree [<options>] <tree-ish> [<path>...]", BAD_USAGE)
    name, _, top = options.words[0].partition(":")
    call.folder = call.locate(top, "") if top or "--full-tree" in options else call.folder
    revision, words = await call.revision(name), [*options.words[1:], *options.paths] or ["."]
    # With a slash, a folder stands for what it holds.
    places = [call.locate(word) + "/" * (word.endswith("/") or word == ".") for word in words]
    tree = await call.revisions.tree(revision, call.within([f":/{place}" for place in places]))
    rows: dict[str, Entry | None] = {}
    for path in sorted(tree):
        for place in (each.lstrip("/") for each in places):
            if f"{path}/".startswith(place.removesuffix("/") + "/" * bool(place)):
                end = -1 if "-r" in options else path.find("/", len(place))
                rows[path if end < 0 else path[:end]] = tree[path] if end < 0 else None
    for path, entry in rows.items():
        if not ("-d" in options and entry):
            shown = path if "--full-name" in options else call.relative(path)
            facts = "" if "--name-only" in options else _tree_row(call, path, entry, "-l" in options)
            call.print(facts + shown, end="\0") if "-z" in options else call.print(facts + quote(shown))


def _tree_row(call: GitCall, path: str, entry: Entry | None, with_size: bool) -> str:
    """A folder's SHA is not known, and that of a file of secrets would let its content be guessed."""
    kind = "tree" if not entry else "commit" if entry.mode == SUBMODULE else "blob"
    sha = entry.sha if entry and not call.is_withheld(path, entry) else "0" * 40
    size = f" {entry.size if entry and kind == 'blob' else '-':>7}" * with_size
    return f"{entry.mode if entry else '040000'} {kind} {sha}{size}\t"


async def rev_parse(call: GitCall, args: Sequence[str]) -> None:
    facts = {
        "--show-toplevel": call.root,
        "--show-prefix": call.folder and f"{call.folder}/",
        "--show-cdup": "../" * (call.folder.count("/") + bool(call.folder)),
        "--is-inside-work-tree": "true",
    }
    options = GitOptions(args, f"{' '.join(facts)} --abbrev-ref --short? --verify -q|--quiet")
    call.print(*(facts[name] for name in options if name in facts))
    digits = options.number("--short", 40) if options.get("--short") != [""] else 7
    for word in options.words:
        if not (revision := await call.revisions.find(word)):
            raise GitFailure("", 1) if "-q" in options else unknown_revision(word)
        name = await call.revisions.branch_name() if word in ("HEAD", "@") else word
        call.print(name if "--abbrev-ref" in options else revision.sha[:digits])


async def merge_base(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "--is-ancestor -a|--all")
    if len(options.words) != 2:
        raise GitFailure("usage: git merge-base [--is-ancestor] <commit> <commit>", BAD_USAGE)
    a, b = [await call.revision(word) for word in options.words]
    base = await call.revisions.merge_base(a, b)
    call.result.status = int(not base or ("--is-ancestor" in options and base.sha != a.sha))
    if base and "--is-ancestor" not in options:
        call.print(base.sha)


async def branch(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "--show-current -l|--list -a|--all -r|--remotes -v|--verbose --no-color")
    if options.words and not options.keys() & {"-l", "-a", "-r"}:
        raise GitUnavailable(f"fatal: {ONE_BRANCH}")
    current, revisions = call.worktree.branch, call.revisions
    own_name = await revisions.branch_name()
    if "--show-current" in options:
        return call.print(own_name)
    heads, rows = {}, {}
    if current.forge.root:  # A checkout's branches are its own.
        rows = {} if "-r" in options else await revisions.own.refs("heads")
        heads = await revisions.own.refs("remotes") if options.keys() & {"-a", "-r"} else {}
    elif options.keys() & {"-a", "-r", "-l"}:
        heads = {f"origin/{name}": sha for name, sha in (await revisions.origin.refs("heads")).items()}
    if "-r" not in options:
        rows = dict(sorted(({own_name: current.snapshot.commit or ""} | rows).items()))
    rows |= {"remotes/" * ("-r" not in options) + name: sha for name, sha in sorted(heads.items())}
    names = [name for name in rows if _is_listed(name, options.words)]
    for name in names:
        text = f"{name:{max(map(len, names))}} {rows[name][:7]}" if "-v" in options else name
        call.print(f"{'*' if name == own_name else ' '} {text}")
    return None


async def tag(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "-l|--list --sort=")
    if options.words and "-l" not in options:
        raise GitUnavailable("fatal: Tags cannot be made here. git tag -l PATTERN lists them.")
    order = options.get("--sort", ["refname"])[-1]
    if order.lstrip("-") not in ("refname", "v:refname", "version:refname"):
        raise GitUnavailable("fatal: Tags can be sorted only by refname or v:refname.")

    def by_version(name: str) -> str:
        return re.sub(r"[0-9]+", lambda number: number[0].zfill(20), name) if ":" in order else name

    names = [name for name in await call.revisions.origin.refs("tags") if _is_listed(name, options.words)]
    call.print(*sorted(names, key=by_version, reverse=order.startswith("-")))


def _is_listed(name: str, patterns: Sequence[str]) -> bool:
    spellings = (name, name.removeprefix("remotes/"), name.removeprefix("remotes/origin/"))
    return not patterns or any(fnmatch.filter(spellings, pattern) for pattern in patterns)
