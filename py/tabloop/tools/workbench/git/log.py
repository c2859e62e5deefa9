"""`git log`, `git show` and `git rev-list`."""

from collections.abc import Sequence

from tabloop.forges.base import MAX_WALKED
from tabloop.tools.workbench.git.call import BAD_USAGE, GitCall, GitFailure, GitOptions, GitUnavailable
from tabloop.tools.workbench.git.lookups import show_path
from tabloop.tools.workbench.git.patches import COUNTS, DIFF_OPTIONS, chosen, print_diff
from tabloop.tools.workbench.git.pretty import CommitFormat
from tabloop.tools.workbench.git.walk import WALK_OPTIONS, CommitWalk, Shown, Walked, changes_of

# How many commits are listed without -n: as lines, with their messages, and with their patches.
BRIEF_PAGE, PAGE, PATCH_PAGE = 40, 20, 10

_OPTIONS = (
    f"{DIFF_OPTIONS} --oneline --format? --pretty? --date= --abbrev-commit -s|--no-patch|--quiet -m "
    "--decorate|--no-decorate|--no-notes?"
)
_NAMES = frozenset(("--name-only", "--name-status"))
_PATCH = frozenset(("-p", "-U"))


async def log(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, f"{_OPTIONS} {WALK_OPTIONS} --graph --full-history -L=")
    if "-L" in options:
        raise GitUnavailable("fatal: -L is not available. Use git blame -L, or git log -S TEXT -- PATH.")
    if "--graph" in options:
        call.warn("warning: No graph is drawn. --format='%h %p %s' shows each commit's parents.")
    if "--full-history" in options:
        call.warn("warning: --full-history is ignored, so changes that a merge dropped are not listed.")
    form = CommitFormat(options)
    words, pathspecs = await call.revisions_and_paths(options)
    with_files = "-s" not in options and bool(options.keys() & (COUNTS | _NAMES | _PATCH))
    page = PATCH_PAGE if options.keys() & _PATCH else BRIEF_PAGE if form.is_brief and not with_files else PAGE
    count = options.number("-n", MAX_WALKED if "--reverse" in options else page)
    commits, has_more = await CommitWalk(call, options, pathspecs).take(words, count, with_files)
    _print(call, commits[:: -1 if "--reverse" in options else 1], form, options)
    if has_more and "-n" not in options:
        skip = options.number("--skip", 0) + count
        call.warn(f"[Only {count} commits are listed. For older ones, add --skip={skip}, or -n for more.]")


async def rev_list(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, f"{WALK_OPTIONS} --count")
    words, pathspecs = await call.revisions_and_paths(options)
    if not (words or "--all" in options):
        raise GitFailure("usage: git rev-list [<options>] <commit>... [--] [<path>...]", BAD_USAGE)
    commits, _ = await CommitWalk(call, options, pathspecs).take(
        words, options.number("-n", MAX_WALKED), False
    )
    shas = [commit.sha for commit, _ in commits[:: -1 if "--reverse" in options else 1]]
    call.print(*([str(len(shas))] if "--count" in options else shas))


async def show(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, f"{_OPTIONS} --first-parent -n|--max-count=")
    if options.words and all(":" in word for word in options.words):
        for word in options.words:
            await show_path(call, word)
        return
    words, pathspecs = await call.revisions_and_paths(options)
    if options.keys() & COUNTS and not options.keys() & _PATCH:
        options["-m"] = []  # Git counts a merge's changes against its first parent.
    elif not options.keys() & (COUNTS | _NAMES):
        options["-p"] = []
    if "-n" in options or any(".." in word for word in words):
        count = options.number("-n", MAX_WALKED)
        commits, _ = await CommitWalk(call, options, pathspecs).take(words, count, "-s" not in options)
    else:
        revisions = dict.fromkeys([await call.revision(word) for word in words or ["HEAD"]])
        named = [Walked(await call.revisions.commit(each), each, pathspecs) for each in revisions]
        files = [[] for _ in named] if "-s" in options else await changes_of(call, named, options)
        commits = [(each.commit, chosen(diffs, options)) for each, diffs in zip(named, files, strict=True)]
    _print(call, commits, CommitFormat(options), options)
    for commit, diffs in commits:
        if commit.parents[1:] and not (diffs or "-s" in options):
            call.warn(f"[{commit.sha[:7]} is a merge. --first-parent shows what it brought in.]")


def _print(call: GitCall, commits: Sequence[Shown], form: CommitFormat, options: GitOptions) -> None:
    for number, (commit, files) in enumerate(commits):
        call.print("\n" * bool(number and form.is_separated) + form.text(commit), end="")
        if files and form.template and form.name != "oneline":
            call.print("---" * bool("--stat" in options and options.keys() & _PATCH))
        print_diff(call, files, options)
