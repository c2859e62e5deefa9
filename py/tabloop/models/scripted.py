"""A model that plays back prepared replies, for tests and demonstrations."""

import re
from collections.abc import Iterable
from dataclasses import replace

from tabloop.errors import TabloopError
from tabloop.models.base import MAX_BLANK_REPLIES, MAX_IMAGES, Model, OnDelta, Prompt, Reply, Usage
from tabloop.models.tag_parser import TagParser

_IN_TAGS = re.compile(
    r"\s*(?:<thought>[^<]*</thought>\s*)?<(?:action|final_answer)>(?!.*think)", re.DOTALL | re.IGNORECASE
)


class ScriptedModel(Model):
    """Plays `replies`, which are written in the tag protocol, in order."""

    name = "scripted"

    def __init__(self, replies: Iterable[str]) -> None:
        self._replies = list(replies)
        if isinstance(replies, str) or not all(isinstance(reply, str) for reply in self._replies):
            raise TabloopError('A script is a list of strings, such as ["<final_answer>Hi</final_answer>"].')
        # Each prompt with its number of messages. A history only grows, so there is no need to copy it.
        self._asked: list[tuple[Prompt, int]] = []

    @property
    def prompts(self) -> list[Prompt]:
        """What it was asked, once for each reply played."""
        return [replace(prompt, messages=prompt.messages[:length]) for prompt, length in self._asked]

    async def max_images(self) -> int:
        return MAX_IMAGES

    async def cost(self, usage: Usage) -> float | None:
        return 0.0

    async def reply(self, prompt: Prompt, on_delta: OnDelta) -> Reply:
        for _ in range(MAX_BLANK_REPLIES):
            played = len(self._asked)
            if played == len(self._replies):
                raise TabloopError(
                    f"The script has run out: the run asked for reply {played + 1} of {played}. "
                    "Add replies, and end with a <final_answer>."
                )
            self._asked.append((prompt, len(prompt.messages)))
            text = self._replies[played]
            if prompt.stop:  # Only `TagProtocol` sets stops, and it reads the tags itself.
                on_delta("text", text)
                return Reply(text)
            if not (reply := _read(text, prompt, on_delta)).is_blank:
                return reply
        raise TabloopError(f"The script holds {MAX_BLANK_REPLIES} blank replies in a row. Put text in them.")


def _read(text: str, prompt: Prompt, on_delta: OnDelta) -> Reply:
    """A script means the actions that it opens with. Any other text is read as a real model's would be."""
    if _IN_TAGS.match(text):
        parser = TagParser(on_delta)
        parser.feed(text)
        return parser.finish()
    from tabloop.models.written.live import LiveText
    from tabloop.models.written.reading import TextReading

    live = LiveText(on_delta, prompt.known_tools, tags=True, thinking=False)
    live.feed("text", text)
    live.finish(reply := TextReading(Reply(text), prompt, tags=True).reply())
    return reply
