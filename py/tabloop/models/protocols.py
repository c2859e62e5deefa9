"""The two ways for a model to call tools, each as a wrapper around any model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from tabloop.errors import TabloopError, Transient
from tabloop.hosts.retry import on_retry
from tabloop.models.base import MAX_BLANK_REPLIES, Model, OnDelta, Prompt, Reply, ToolsRefused, Usage
from tabloop.models.calls import TEXT_CUT_OFF, check_count
from tabloop.models.tag_parser import TagParser
from tabloop.models.tag_protocol import tag_prompt, with_claim_checked
from tabloop.models.wrapper import ModelWrapper

# Stops a model that goes on to invent a result. These cannot occur in a call: JSON escapes its line breaks.
_STOPS = [f"</action>{gap}{result}" for gap in ("\n", "\n\n") for result in ("<observation", "Observation:")]


class NativeProtocol(ModelWrapper):
    """Offers tools in the model's own way. Unless `strict`, it goes over to tags if they are refused."""

    def __init__(self, model: Model, *, strict: bool = False) -> None:
        super().__init__(model)
        self._strict = strict

    @property
    def settings(self) -> dict[str, str]:
        return self.model.settings | ({"protocol": "native"} if self._strict else {})

    async def reply(self, prompt: Prompt, on_delta: OnDelta) -> Reply:
        try:
            return await self.model.reply(prompt, on_delta)
        except ToolsRefused:
            if self._strict:
                raise
        if not isinstance(self.model, TagProtocol):  # Another request may have been refused meanwhile.
            self.model = TagProtocol(self.model)
        return await self.model.reply(prompt, on_delta)


class TagProtocol(ModelWrapper):
    """Gives tools to a model that only reads and writes text."""

    @property
    def settings(self) -> dict[str, str]:
        return self.model.settings | {"protocol": "tags"}

    async def reply(self, prompt: Prompt, on_delta: OnDelta) -> Reply:
        written, usage = replace(tag_prompt(prompt), stop=_STOPS), Usage()
        for _ in range(MAX_BLANK_REPLIES):
            with _parsed(on_delta) as show:
                reply = _read_tags(await self.model.reply(written, show))
            usage += reply.usage
            if not reply.is_blank:
                return with_claim_checked(replace(reply, usage=usage), prompt)
        raise TabloopError(
            f"{self.name} sent a blank reply. That happened {MAX_BLANK_REPLIES} times. "
            "Reword the request, or use another model."
        )


def _read_tags(written: Reply) -> Reply:
    parser = TagParser(lambda kind, text: None)
    parser.feed(written.text)
    read = parser.finish()
    calls = [*read.calls, *written.calls]
    check_count(len(calls))
    is_whole = written.correction == TEXT_CUT_OFF and (calls or parser.answer_is_closed)
    return replace(
        written,
        text=read.text,
        thought=f"{written.thought}\n\n{read.thought}".strip(),
        calls=calls,
        correction=read.correction if is_whole else written.correction or read.correction,
        raw=None,
    )


@contextmanager
def _parsed(on_delta: OnDelta) -> Iterator[OnDelta]:
    """Streams a reply without its tags. Each of the model's retries starts the reply anew."""
    parser, announce = TagParser(on_delta), on_retry.get()

    async def restart(error: Transient, delay: float) -> None:
        nonlocal parser
        parser = TagParser(on_delta)
        if announce:
            await announce(error, delay)

    listening = on_retry.set(restart)
    try:
        yield lambda kind, text: parser.feed(text) if kind == "text" else on_delta(kind, text)
    finally:
        on_retry.reset(listening)
    parser.finish()
