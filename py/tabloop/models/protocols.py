"""The two ways for a model to call tools, each as a wrapper around any model."""

from dataclasses import replace

from tabloop.errors import TabloopError, Transient
from tabloop.hosts.retry import on_retry
from tabloop.models.base import MAX_BLANK_REPLIES, Model, OnDelta, Prompt, Reply, ToolsRefused, Usage
from tabloop.models.early_answers import with_access_checked, with_change_checked
from tabloop.models.tag_protocol import tag_prompt
from tabloop.models.wrapper import ModelWrapper

# Stops a model that goes on to invent a result. These cannot occur in a call: JSON escapes its line breaks.
_STOPS = [f"</action>{gap}{result}" for gap in ("\n", "\n\n") for result in ("<observation", "Observation:")]


class _TextReader(ModelWrapper):
    """Takes calls and reasoning out of the text of each reply."""

    _begins_thinking = False
    """Its last reply began inside its reasoning, so the next one is shown as thought from the start."""

    async def _ask(self, prompt: Prompt, on_delta: OnDelta, *, tags: bool) -> Reply:
        sent, usage = replace(tag_prompt(prompt), stop=_STOPS) if tags else prompt, Usage()
        for _ in range(MAX_BLANK_REPLIES):
            reply = await self._ask_once(sent, prompt, on_delta, tags)
            usage += reply.usage
            if not reply.is_blank:
                return replace(reply, usage=usage)
        raise TabloopError(
            f"{self.name} sent a blank reply. That happened {MAX_BLANK_REPLIES} times. "
            "Reword the request, or use another model."
        )

    async def _ask_once(self, sent: Prompt, prompt: Prompt, on_delta: OnDelta, tags: bool) -> Reply:
        from tabloop.models.written.live import LiveText

        def begin() -> LiveText:
            return LiveText(on_delta, prompt.known_tools, tags=tags, thinking=self._begins_thinking)

        live, announce = begin(), on_retry.get()

        async def begin_again(error: Transient, delay: float) -> None:
            nonlocal live
            live = begin()
            if announce:
                await announce(error, delay)

        listening = on_retry.set(begin_again)
        try:
            written = await self.model.reply(sent, lambda kind, text: live.feed(kind, text))
        finally:
            on_retry.reset(listening)
        # Only now, so that neither the first request nor its first words wait for it to load.
        from tabloop.models.written.reading import TextReading

        reading = TextReading(written, prompt, tags=tags)
        self._begins_thinking = reading.parted.unopened
        live.finish(reply := reading.reply())
        return reply


class NativeProtocol(_TextReader):
    """Offers tools in the model's own way. Unless `strict`, it goes over to tags where that fails."""

    def __init__(self, model: Model, *, strict: bool = False) -> None:
        super().__init__(model)
        self._strict = strict

    @property
    def settings(self) -> dict[str, str]:
        return self.model.settings | ({"protocol": "native"} if self._strict else {})

    async def reply(self, prompt: Prompt, on_delta: OnDelta) -> Reply:
        model = self.model
        await model.ask_for_window()
        if not isinstance(model, TagProtocol):
            try:
                if self._strict or not model.drops_tools:
                    return await self._reply_natively(model, prompt, on_delta)
            except ToolsRefused:
                if self._strict:
                    raise
            self.model = TagProtocol(model)
        return await self.model.reply(prompt, on_delta)

    async def _reply_natively(self, model: Model, prompt: Prompt, on_delta: OnDelta) -> Reply:
        reply = await self._ask(prompt, on_delta, tags=False)
        checked = with_access_checked(reply, prompt, or_talk=model.is_small)
        if checked is not reply and not self._strict:  # Its server may have dropped the tools without a word.
            self.model = TagProtocol(model)
        return with_change_checked(checked, prompt, "a tool call") if model.is_small else checked


class TagProtocol(_TextReader):
    """Gives tools to a model that only reads and writes text."""

    @property
    def settings(self) -> dict[str, str]:
        return self.model.settings | {"protocol": "tags"}

    async def reply(self, prompt: Prompt, on_delta: OnDelta) -> Reply:
        reply = await self._ask(prompt, on_delta, tags=True)
        return with_change_checked(with_access_checked(reply, prompt), prompt, "an <action>")
