"""Reasoning that a server left in a reply's text."""

import re
from dataclasses import dataclass, field

MARKS = {
    "<think>": "</think>",
    "<THINK>": "</THINK>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<｜begin▁of▁thinking｜>": "<｜end▁of▁thinking｜>",  # DeepSeek
    "<|channel>thought": "<channel|>",  # Gemma
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command R
    "<|inner_prefix|>": "<|inner_suffix|>",  # Apertus
    "<|think|>": "<|end|><|begin|>assistant",  # Solar
    "Here are my reasoning steps:": "[BEGIN FINAL RESPONSE]",  # Apriel
}
"""What opens reasoning, and what closes it."""
OPENING = "|".join(map(re.escape, MARKS))
CLOSING = "|".join(map(re.escape, MARKS.values()))

_PROSE_OR_END = re.compile(r"\Z|\s++(?![<\[{])")
_LEADING = re.compile(rf"\s*+({OPENING})")
# Marks around the answer itself, and tokens that end a turn.
_ANSWER_START = re.compile(r"\s*+(?:<\|(?:START_RESPONSE|START_TEXT|content)\|>)")
_WRAPPED_ANSWER = re.compile(r"<(answer|response)>(.*)</\1>", re.DOTALL)  # Hunyuan, Granite
_TURN_END = re.compile(
    r"(?<![ `])(?:<\|(?:im_end|eot_id|eot|end|return|END_RESPONSE|END_TEXT)\|>|<｜end▁of▁sentence｜>"
    r"|\[END FINAL RESPONSE\]|<end_of_turn>|<turn\|>|<seed:eos>)\s*+\Z"
)

# gpt-oss writes a series of messages, each in a channel. Servers may strip the tokens and leave the words.
_CHANNEL = "analysis|commentary|final"
_NEXT_MESSAGE = re.compile(
    rf"(?:<\|end\|>\s*+)?(?:<\|start\|>assistant(?=<\|channel\|>|{_CHANNEL}| to=)"
    rf"|(?<![ `\"'])assistant(?={_CHANNEL}| to=functions\.))|<\|end\|>\s*+(?=<\|channel\|>)"
)
_HEADER = re.compile(
    rf"\s*+(?:<\|channel\|>commentary to=assistant)?(?:<\|channel\|>)?(?P<channel>{_CHANNEL})?"
    r"(?:(?P<recipient> ?to=)|(?:[^\n<]{0,20}<\|constrain\|>\w{0,20})?<\|message\|>)?"
)
_MAY_QUOTE = re.compile(r"```|^>|[<{]|=['\"]", re.MULTILINE)
_FIRST_HEADER = re.compile(
    rf"\s*+(?:<\|channel\|>(?:{_CHANNEL})|<\|start\|>assistant|assistant(?:{_CHANNEL}))"
)


@dataclass
class Parted:
    """A reply's text, with its reasoning taken out."""

    text: str
    thoughts: list[str] = field(default_factory=list)
    is_final: bool = False
    """The model has marked `text` as its answer."""
    unopened: bool = False
    """Its reasoning had no opening mark, because the chat template had written that."""


def is_mention(text: str, start: int, end: int, *, loosely: bool = False) -> bool:
    """Whether the mark there is in quotes, or is a word of a sentence. `loosely` counts its last word too."""
    before, after = text[max(0, start - 2) : start], text[end : end + 2]
    if re.search(r"[`\"'(“*]\Z", before) and re.match(r"[`\"')”*]", after):
        return True
    if re.fullmatch(r"[^\W\0-\x7f]{2}", before[-1:] + after[:1]):  # In a script that has no spaces.
        return True
    follows_word = bool(re.search(r"[^.!?\s>] \Z|\w[/-]\Z", before))
    if re.match(r" [a-z(]|[.,;:)!?/]", after):
        return follows_word or (before[-1:] in ("", "\n") and after[0] == " ")
    return loosely and follows_word and bool(_PROSE_OR_END.match(text, end))


def without_leading_reasoning(text: str, *, tags: bool) -> Parted:
    """Take off the reasoning with which `text` opens. Whatever that holds is never read as markup."""
    parted, at = Parted(text), 0
    while (opening := _LEADING.match(text, at)) and not (tags and opening[1] == "<thought>"):
        closings = re.compile(re.escape(MARKS[opening[1]])).finditer(text, opening.end())
        closing = next((each for each in closings if not is_mention(text, *each.span())), None)
        if closing is None and is_mention(text, *opening.span(1)):
            break
        closing = closing or re.compile(rf"{CLOSING}|\Z").search(text, opening.end()) or opening
        parted.thoughts.append(text[opening.end() : closing.start()])
        at = closing.end()
    wrapped = _WRAPPED_ANSWER.fullmatch(text[at:].strip())
    parted.text = wrapped[2] if wrapped else text[at:]
    return parted if at else _without_channels(text)


def _without_channels(text: str) -> Parted:
    following = _NEXT_MESSAGE.search(text)
    is_stripped = following and re.match(r"\s*+(?:analysis|commentary)", text)
    # The template may have written the first header. Then a sentence runs straight into the answer's.
    is_final = following and text.startswith(("final", "<|channel|>final"), following.end())
    before = text[: following.start()] if following and is_final else ""
    is_unopened = before.endswith((".", "!", "?")) and not _MAY_QUOTE.search(before)
    if not (_FIRST_HEADER.match(text) or is_stripped or is_unopened):
        return Parted(text)
    parted, at = Parted(""), 0
    while header := _HEADER.match(text, at):
        if header["recipient"] or header["channel"] == "final":
            parted.is_final = not header["recipient"]
            parted.text += text[header.end() :] if parted.is_final else f"<|start|>assistant{text[at:]}"
            break
        following = _NEXT_MESSAGE.search(text, header.end())
        content = without_turn_marks(text[header.end() : following.start() if following else None])
        if header["channel"] == "commentary" and not following:
            parted.text = content
        else:
            parted.thoughts.append(content)
        if not following:
            break
        at = following.end()
    return parted


def without_turn_marks(text: str) -> str:
    start = _ANSWER_START.match(text)
    return _TURN_END.sub("", text[start.end() :] if start else text)
