"""A pull request as a model reads it. Nothing is cut: what does not fit goes on the next page."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tabloop.errors import TabloopError
from tabloop.forges.collaboration import Collaboration
from tabloop.forges.records import ChangedFile
from tabloop.fs.paths import is_secret
from tabloop.text import paragraphs, quoted
from tabloop.tools.base import Output, RunHandle, ToolContext
from tabloop.tools.linked_images import with_linked_images
from tabloop.tools.pulls.diff import PullDiff, with_numbers
from tabloop.tools.writers import heeded, left_out, require_heeded

MAX_SHOWN_DIFF_CHARS = 12_000
"""A longer diff, such as a lock file's, is shown only when it is asked for by its path."""
_NOTE_CHARS = 400
"""Room on each page for its first and last line."""


class Passage(NamedTuple):
    """Text that someone else wrote, with the tag and the attributes to quote it with."""

    tag: str
    text: str
    attributes: Mapping[str, str] = {}


async def read_pull(
    context: ToolContext, collaboration: Collaboration, number: int, path: str, page: int
) -> Output:
    diff = await PullDiff.read(collaboration, context.run.home, number)
    pull, known = diff.pull, context.run.pulls_read.get(number)
    await require_heeded(context.run, collaboration, number, pull.author)
    if (path or page > 1) and known not in (None, diff.commit):
        raise TabloopError(f"It has new commits since you read it. Call forge_read_pull({number}) again.")
    target = context.run.target
    is_under_review = target and (target["purpose"], target["pull"]) == ("review", number)
    if is_under_review and context.worktree.branch.snapshot.commit != diff.commit:
        await context.worktree.refresh()
    if path:
        passages = [await _one_file(context, diff, path)]
    else:
        passages = [
            Passage("pull_request", f"{pull.title}\n\n{pull.body}", {"author": pull.author}),
            Passage("files", "\n".join(map(_row, diff.files.values())), {"count": str(len(diff.files))}),
            *await _discussion(context.run, collaboration, number),
            *[await _diff_of(diff, file.path) for file in diff.files.values() if _is_shown(file)],
        ]
    pages = list(_pages(passages, context.max_chars - _NOTE_CHARS))
    if not 1 <= page <= len(pages):
        raise TabloopError(f"There is no page {page}. Give one from 1 to {len(pages)}.")
    facts = [pull.state, *["draft"] * pull.draft, *["has conflicts"] * (pull.mergeable is False)]
    heading = f"#{number} ({', '.join(facts)}): {pull.head[:80]} at {diff.commit[:7]} into {pull.base[:80]}"
    more = f" For more, use page {page + 1}." if page < len(pages) else ""
    note = f"\n[Page {page} of {len(pages)}.{more}]" if len(pages) > 1 else ""
    output = Output(f"{heading}\n\n{pages[page - 1]}{note}", {"pull": number, "commit": diff.commit})
    posts = [
        each.text for each in passages if page == 1 and each.tag in ("pull_request", "comment", "review")
    ]
    return await with_linked_images(output, collaboration, posts)


async def _one_file(context: ToolContext, diff: PullDiff, path: str) -> Passage:
    if (file := diff.files.get(path)) and _holds_secrets(file):
        await context.ask("read_secret_file", {"path": path}, [path])
    return await _diff_of(diff, path)


async def _diff_of(diff: PullDiff, path: str) -> Passage:
    text = with_numbers(await diff.lines(path)) or "(binary, or no line changed)"
    return Passage("diff", text, {"path": path})


async def _discussion(run: RunHandle, collaboration: Collaboration, number: int) -> list[Passage]:
    said = [
        (
            comment.created,
            Passage("comment", paragraphs(comment.body, comment.attached), {"author": comment.author}),
        )
        for comment in await collaboration.comments(number)
    ]
    for review in await collaboration.reviews(number):
        by = {"author": review.author}
        said.append((review.created, Passage("review", review.body, by | {"verdict": review.verdict})))
        for each in review.comments:
            line = f":{each.line}{' (old)' * (each.side == 'old')}" if each.line else ""
            said.append((review.created, Passage("comment", each.body, by | {"on": each.path + line})))
    passages = [passage for _, passage in sorted(said, key=lambda each: each[0])]
    writers = await heeded(run, collaboration, (passage.attributes["author"] for passage in passages))
    kept = [passage for passage in passages if passage.attributes["author"] in writers]
    return kept + [Passage("note", text) for text in left_out(len(passages) - len(kept))]


def _holds_secrets(file: ChangedFile) -> bool:
    return is_secret(file.path) or is_secret(file.moved_from or "")


def _is_shown(file: ChangedFile) -> bool:
    return 0 < len(file.patch or "") <= MAX_SHOWN_DIFF_CHARS and not _holds_secrets(file)


def _row(file: ChangedFile) -> str:
    origin = f" from {file.moved_from}" if file.moved_from else ""
    # GitHub counts no lines of a huge file.
    counts = f", +{file.added} -{file.removed}" if file.added or file.removed else ""
    row = f"{file.path} ({file.status}{origin}{counts})"
    if _holds_secrets(file):
        return f"{row}: withheld, as it may hold secrets"
    return row if _is_shown(file) or file.patch == "" else f"{row}: not shown; give its path to read it"


def _pages(passages: Sequence[Passage], room: int) -> Iterator[str]:
    page = ""
    for passage in passages:
        for text in _quoted_pieces(passage, room):
            if page and len(page) + len(text) + 2 > room:
                yield page
                page = ""
            page += f"\n\n{text}" if page else text
    yield page


def _quoted_pieces(passage: Passage, room: int) -> Iterator[str]:
    """Each piece is quoted by itself, so that no page starts in the middle of someone's text."""
    rest = passage.text
    while True:
        size = room
        while (
            excess := len(quoted(passage.tag, rest[:size], **passage.attributes)) - room
        ) > 0 and size > 200:
            size = max(200, size - excess)
        if size < len(rest):
            size = rest.rfind("\n", 0, size) + 1 or size
        yield quoted(passage.tag, rest[:size], **passage.attributes)
        if not (rest := rest[size:]):
            return
