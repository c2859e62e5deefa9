"""The words for a run's changes: a commit's message, a pull request's text and a branch's name."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from itertools import chain, count

from tabloop.loop.events import Wording
from tabloop.loop.state import RunState
from tabloop.text import paragraphs
from tabloop.tools.base import Target

SUBJECT_CHARS = 72
SLUG_CHARS = 40
FEWEST_WORDS = 3
"""An answer with fewer, such as "All done.", describes nothing."""

_FIRST_SENTENCE = re.compile(
    r"(?:(?:Done|Sure|OK)\W+)?(?:I(?:['’]ve| have)? )?(\w.*?)(?:[.!](?:\s|$)|$)", re.M
)
_TRAILER = re.compile(r"\nTabloop-Read-To: (\d{1,20}(/\S*)?)\s*\Z")
_HTML_COMMENT = re.compile(r"<!--.*?(-->\n?|\Z)", re.S)


def suggested_message(state: RunState, target: Target | None) -> str:
    """The words for the agent's changes, and for the commits that a rewind takes back."""
    if not state.reverted:
        return _own_words(state, target)
    reverts = "\n".join(f"This reverts commit {commit['sha']}." for commit in reversed(state.reverted))
    if not state.request.outcome and (state.request.wording or state.request.answers):
        return paragraphs(_own_words(state, target), reverts)
    first, *others = (commit["message"].partition("\n")[0] for commit in state.reverted)
    return paragraphs(f"Revert {len(others) + 1} commits" if others else f'Revert "{first}"', reverts)


def _own_words(state: RunState, target: Target | None) -> str:
    """What the agent proposed; else the message that came with all its writes; else its answer."""
    request = state.request
    if request.wording:
        return paragraphs(request.wording["title"], _HTML_COMMENT.sub("", request.wording["body"]).strip())
    staged = filter(None, state.files.get("staged", {}).values())
    written = list(dict.fromkeys(text for record in staged for text in record["messages"]))
    answers = [answer.strip() for answer in request.answers if len(answer.split()) >= FEWEST_WORDS]
    if target and not (target["pull"] or (state.proposal and state.pull_request)):
        subject = target["title"]
    elif len(written) == 1 and written[0]:
        return written[0] if "\n" in written[0] else paragraphs(written[0], *answers)
    else:
        subject = (answers and _as_subject(answers[0])) or _shortened(request.text.strip() or "Update files")
    body = paragraphs(*answers) or "\n".join(f"- {line}" for line in written if line)
    return paragraphs(subject, "" if body.rstrip(".") == subject else body)


def pull_request_wording(message: str, state: RunState, target: Target | None) -> Wording:
    """The text of the pull request for a commit with `message`. A target's opens as a draft."""
    title, _, body = (part.strip() for part in message.partition("\n"))
    if "\n" not in message and state.request.outcome is None:  # Only the title was reworded.
        body = suggested_message(state, target).partition("\n")[2].strip()
    issue = target and target["issue"]
    is_linked = re.search(rf"\b(close[sd]?|fix(e[sd])?|resolve[sd]?|refs|part of):? #{issue}\b", body, re.I)
    closing = f"Closes #{issue}" if issue and not is_linked else ""
    body = paragraphs(body, list_left_out(state.request.left_out), closing)
    return {"title": title, "body": body, "draft": bool(target and not target["pull"])}


def read_to_trailer(position: str) -> str:
    return f"Tabloop-Read-To: {position.rstrip('/')}"


def split_trailer(message: str) -> tuple[str, str | None]:
    """A commit's message without its `read_to_trailer`, and the position that this names."""
    found = _TRAILER.search(message)
    return (message[: found.start()].rstrip(), found[1]) if found else (message, None)


def list_left_out(reasons: Mapping[str, str]) -> str:
    return "\n".join(f"- Left out `{path}`: {reason}." for path, reason in reasons.items())


def branch_names(message: str, state: RunState) -> Iterator[str]:
    """Names for a new branch, from the title, that the run has not used."""
    wanted = "tabloop/" + slug(message.partition("\n")[0])
    return (name for name in numbered(wanted) if name not in state.own_branches)


def numbered(name: str) -> Iterator[str]:
    return chain([name], (f"{name}-{number}" for number in count(2)))


def slug(title: str) -> str:
    """A title's first words, as part of a branch's name."""
    from unicodedata import normalize

    words = "-".join(
        re.findall(r"[a-z0-9]+", normalize("NFKD", title).encode("ascii", "ignore").decode().lower())
    )
    if len(words) > SLUG_CHARS:
        words = words[: SLUG_CHARS + 1].rpartition("-")[0] or words[:SLUG_CHARS]
    return words or "change"


def _as_subject(answer: str) -> str | None:
    """The answer's first sentence, if it is short and stands by itself."""
    sentence = found[1].strip() if (found := _FIRST_SENTENCE.match(answer.replace("**", ""))) else ""
    if len(sentence.split()) < FEWEST_WORDS or len(sentence) > SUBJECT_CHARS or sentence[-1] in ":?":
        return None
    first = sentence.split()[0]
    return sentence[0].upper() + sentence[1:] if first.isalpha() and first.islower() else sentence


def _shortened(request: str) -> str:
    subject = textwrap.shorten(request.splitlines()[0], SUBJECT_CHARS, placeholder="…")
    # One long word, or a script without spaces, leaves only the placeholder.
    return request[: SUBJECT_CHARS - 1] + "…" if subject == "…" else subject
