"""Whether the model makes a call that it has written, or only quotes it.

The place of the call decides first. The words before it only settle what that leaves open.
"""

import re
from collections.abc import Sequence
from typing import Literal

from tabloop.models.base import Message, Reply, ToolResult
from tabloop.models.written.outline import Stretch

Intent = Literal["made", "quoted", "unclear"]

_LEAD_CHARS = 300
_LONGEST_ANNOUNCEMENT = 600
_RECENT_MESSAGES = 200

_ANNOUNCES = re.compile(
    r"\b(?:(?:I|we)(?: will|['’]ll| shall| need to| must| should| have to|(?: am| are|['’]m|['’]re) going to)"
    r"|let(?: me| us|['’]s))\b"
    r"(?! (?:not|never|know|show|explain|quote|give|illustrate|demonstrate|repeat)\b)",
    re.IGNORECASE,
)
_EXAMPLE = re.compile(r"\b(?:(?:an|for|this) example\b(?![./_-]\w)|for instance|e\.g\.)", re.IGNORECASE)
_SHOWS = re.compile(
    r"\b(?:examples?|samples?|such as|like|format|syntax|says?|said|contain(?:s|ed)|holds|reads|shows?|writes"
    r"|wrote|written|quot\w+|emits?|I (?:ran|used|made|called|sent))\b(?![./_-]\w)",
    re.IGNORECASE,
)
_HEDGES = re.compile(r"\b(?:would|could|might|you can|if you|never|not)\b|n['’]t\b", re.IGNORECASE)
_SENTENCE_BREAK = re.compile(r"(?<!e\.g)[.!?]\s+|\n")
_ENDS_IN_WORD = re.compile(r"""(?:[\w,]|(?<!\S)["'`(“])[ \t]*\Z""")
_UNFINISHED = re.compile(r"[\w,:*\N{FULLWIDTH COLON}]\Z")
_GOES_ON = re.compile(r"""[ \t]*+(?:[a-z]|["'`)”]|[,.][ \t]+\w)""")
# What differs between a file as it was shown, with line numbers or inside JSON, and a copy of it.
_LAYOUT = re.compile(r"[\s\d|:→\\]+")


def intent_of(stretch: Stretch, before: str, after: str, *, is_last: bool, only_reads: bool) -> Intent:
    """`before` and `after` are the prose on each side of the calls, up to any other calls."""
    lead = before[-_LEAD_CHARS:].rstrip()
    sentence = _SENTENCE_BREAK.split(lead)[-1]
    leads_in = not sentence.endswith((".", "!", "?")) and not _ANNOUNCES.search(sentence)
    shows = bool(_EXAMPLE.search(sentence) or (leads_in and _SHOWS.search(sentence)))
    hedges = leads_in and bool(_HEDGES.search(sentence))
    announces = bool(_ANNOUNCES.search(lead)) and not (shows or hedges)
    in_sentence = bool(_ENDS_IN_WORD.search(before[-_LEAD_CHARS:])) and "<thought>" not in before
    goes_on = bool(_GOES_ON.match(after))
    is_followed = goes_on or (is_last and bool(after.strip(" \t\r\n.;")))
    is_indented = bool(lead) and before.endswith(("\n\n    ", "\n\n\t"))

    if stretch.kind == "calls" and stretch.written and stretch.written.marked and not is_indented:
        if in_sentence and not announces:
            return "quoted" if goes_on or shows else "unclear"
        # These signs of a sample hold in any language. Other models' markup is the likeliest to be one.
        if stretch.written.is_action:
            is_displayed = is_followed and lead.endswith((":", "\N{FULLWIDTH COLON}")) and not announces
        elif is_followed:  # Most models stop at a call that they make.
            is_displayed = (
                not _ANNOUNCES.search(sentence) if lead else bool(_SHOWS.search(after[:_LEAD_CHARS]))
            )
        else:
            is_displayed = bool(_UNFINISHED.search(lead)) and not (only_reads or announces)
        return "unclear" if shows or hedges or goes_on or is_displayed else "made"
    if stretch.written and stretch.written.may_be_code and (lead or is_followed):
        return "quoted"
    if stretch.kind == "inline":
        return "unclear" if not is_followed and (announces or not lead) else "quoted"
    if not (lead or is_followed):
        return "made"
    if announces:
        is_plain = not (is_followed or in_sentence) and len(before) <= _LONGEST_ANNOUNCEMENT
        return "made" if is_plain else "unclear"
    is_amid = bool(lead) and is_followed and (stretch.kind == "fenced" or is_indented)
    return "quoted" if shows or in_sentence or goes_on or is_amid else "unclear"


def is_repeated(stretch: Stretch, messages: Sequence[Message], *, from_user: bool) -> bool:
    """Whether a call is in a recent result, such as a file. `from_user` adds the user's messages."""
    if not stretch.written:
        return False
    names = {call.name for call in stretch.written.calls}
    for message in messages[-_RECENT_MESSAGES:]:
        if isinstance(message, ToolResult):
            text = "" if message.is_error else message.content
        else:
            text = message.text if from_user and not isinstance(message, Reply) else ""
        if text and any(name in text for name in names):
            bare = _LAYOUT.sub("", text)
            if any(_LAYOUT.sub("", source) in bare for source in set(stretch.written.sources)):
                return True
    return False
