"""Chat Completions, the format that most servers speak, each a little differently."""

import json
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from typing import ClassVar, TypeVar

from tabloop.errors import Transient
from tabloop.models.base import ContextOverflow, Message, Prompt, Reply, ToolResult, Usage, UserMessage
from tabloop.models.calls import make_call
from tabloop.models.failures import WRONG_ORDER, LowCredit, declined
from tabloop.models.fields import Json, billed_in, count
from tabloop.models.remote import RemoteModel
from tabloop.models.streaming import PartialCall, ReplyBuilder

T = TypeVar("T")

SHORTEST_USEFUL_REPLY = 1000
"""In tokens. A balance that pays for less counts as spent."""

# What some servers insist on. Each is sent once an error has named it, because others refuse it.
_DEMANDS = ("reasoning_effort", "reasoning_content", "thought_signature")


class OpenAIChat(RemoteModel):
    """A model behind any server that speaks Chat Completions."""

    OPTIONAL_FIELDS: ClassVar[Mapping[str, str]] = {"stream_options": "stream_options", "stop": r"\bstop\b"}
    STALE_REASONING = r"(?:invalid|corrupted).{0,20}signature|reasoning\w*\W{1,4}is unsupported|encrypted"

    @cached_property
    def _demands(self) -> set[str]:
        return set()

    def _adapt(self, said: str, prompt: Prompt) -> bool:
        if super()._adapt(said, prompt):
            return True
        demanded = {name for name in _DEMANDS if name in said}
        demanded |= {"alternation"} if WRONG_ORDER.search(said) else set()
        demanded -= self._demands
        self._demands.update(demanded)
        return bool(demanded)

    async def _stream(self, prompt: Prompt, builder: ReplyBuilder) -> None:
        reader = _ChatReader(self.name, builder)
        if await within_credit(
            partial(self._post, "/chat/completions", read=reader.read), self._body(prompt)
        ):
            builder.ended = True
        builder.raw = reader.raw()
        self._runs_locally |= reader.from_llama_cpp

    def _body(self, prompt: Prompt) -> Json:
        body: Json = {
            "model": self._model_id,
            "messages": self._messages(prompt),
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if self._base_url.startswith("https://api.openai.com/"):  # Other servers may refuse the field.
            body["store"] = False
        if prompt.tools:
            functions = (
                {"name": t.name, "description": t.description, "parameters": t.schema} for t in prompt.tools
            )
            body["tools"] = [{"type": "function", "function": function} for function in functions]
            if "reasoning_effort" in self._demands:
                body["reasoning_effort"] = "none"
        if prompt.stop:
            body["stop"] = list(prompt.stop)
        return body

    async def _is_listed_as_seeing(self) -> bool:
        match await self._entry():
            case {"architecture": {"input_modalities": list(kinds)}}:  # OpenRouter
                return "image" in kinds
            case {"capabilities": {"vision": bool(sees)}}:  # Mistral
                return sees
        return True

    def _holds_images(self, result: ToolResult) -> bool:
        return False

    def _messages(self, prompt: Prompt) -> list[Json]:
        messages = [{"role": "system", "content": prompt.system}] if prompt.system else []
        for before, message in zip([None, *prompt.messages], prompt.messages, strict=False):
            # Mistral's models take a message from the user only after a reply.
            is_out_of_turn = isinstance(before, ToolResult | UserMessage) and isinstance(message, UserMessage)
            if is_out_of_turn and "alternation" in self._demands:
                messages.append(self._assistant_message(Reply("Noted.")))
            messages.append(self._message(message, prompt))
        return messages

    def _message(self, message: Message, prompt: Prompt) -> Json:
        if isinstance(message, Reply):
            return self._assistant_message(message)
        if isinstance(message, ToolResult):
            return {"role": "tool", "tool_call_id": message.call_id, "content": message.content}
        if not message.images:  # Some servers take only a string.
            return {"role": "user", "content": message.text}
        images = (
            {"type": "image_url", "image_url": {"url": prompt.data_url(each)}} for each in message.images
        )
        return {"role": "user", "content": [{"type": "text", "text": message.text}, *images]}

    def _assistant_message(self, reply: Reply) -> Json:
        raw = reply.raw or {}
        message: Json = {"role": "assistant", "content": reply.text or None, **raw.get("reasoning", {})}
        if "reasoning_content" in self._demands:
            message.setdefault("reasoning_content", "")
        for position, call in enumerate(reply.calls):
            function = {"name": call.name, "arguments": json.dumps(call.params, ensure_ascii=False)}
            written: Json = {"id": call.id, "type": "function", "function": function}
            if extra := raw.get("extra_content", {}).get(str(position)):
                written["extra_content"] = extra
            elif position == 0 and "thought_signature" in self._demands:
                written["extra_content"] = {
                    "google": {"thought_signature": "skip_thought_signature_validator"}
                }
            message.setdefault("tool_calls", []).append(written)
        return message


class Ollama(OpenAIChat):
    """Ollama, whose window is small, and which overruns it without an error."""

    CORS_ADVICE = "If Ollama is running, add this page's origin to OLLAMA_ORIGINS and restart it."

    async def _is_listed_as_seeing(self) -> bool:
        """Asked beforehand, because some of its versions drop an image without an error."""
        return "vision" in (await self._about_server("/api/show", {"model": self._model_id}))["capabilities"]

    async def _stated_window(self) -> int:
        self._runs_locally = True  # Ollama counts as local, whatever its address and its model's owner.
        return await super()._stated_window()


class _ChatReader:
    def __init__(self, model: str, builder: ReplyBuilder) -> None:
        self.from_llama_cpp = False
        self._model = model
        self._builder = builder
        self._by_index: dict[int | None, PartialCall] = {}
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[Json] = []
        self._extra_content: Json = {}

    def read(self, event: Json) -> None:
        builder = self._builder
        self.from_llama_cpp |= "timings" in event
        if usage := event.get("usage"):
            builder.usage = usage_of(usage)
        for choice in (event.get("choices") or [])[:1]:
            whole = choice.get("delta") is None  # Some servers add the message so far to each delta.
            self._read_delta(choice.get("message" if whole else "delta") or {}, whole)
            if reason := choice.get("finish_reason"):
                if reason in ("content_filter", "sensitive"):
                    raise declined(self._model, reason)
                if reason == "model_context_window_exceeded":  # Z.ai
                    raise ContextOverflow(f"{self._model} ran out of room for its reply. Start anew.")
                if reason in ("error", "network_error", "insufficient_system_resource"):
                    raise Transient(f"{self._model} failed in the middle of its reply. Try again soon.")
                builder.ended = True
                builder.cut_off = reason in ("length", "model_length")

    def raw(self) -> Json:
        """The data to send back in later requests. Reasoning keeps the field name that the server used."""
        reasoning: Json = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        if self._details:
            reasoning = {"reasoning_details": self._details}
        return {"reasoning": reasoning, "extra_content": self._extra_content}

    def _read_delta(self, delta: Json, whole: bool) -> None:
        if name := next((name for name in ("reasoning_content", "reasoning") if delta.get(name)), None):
            self._builder.add_thought(delta[name])
            self._reasoning.setdefault(name, []).append(delta[name])
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail)
        content = delta.get("content") or delta.get("refusal")
        for part in content if isinstance(content, list) else [{"text": content}]:
            self._builder.add_text(part.get("text"))
        for piece in delta.get("tool_calls") or ():
            function = piece.get("function") or {}
            arguments = function.get("arguments")
            if not isinstance(arguments, str | None):
                arguments = json.dumps(arguments)
            call = self._builder.open_call() if whole else self._call_for(piece, function.get("name"))
            call.id = call.id or str(piece.get("id") or "")
            call.name = call.name or str(function.get("name") or "")
            self._builder.add_arguments(call, arguments)
            if extra := piece.get("extra_content"):
                position = next(n for n, other in enumerate(self._builder.calls) if other is call)
                self._extra_content[str(position)] = extra

    def _call_for(self, piece: Json, name: str | None) -> PartialCall:
        """Find or open the call that `piece` belongs to. Servers may omit its id or index, or use 0."""
        index, call_id = piece.get("index"), piece.get("id")
        call = self._by_index.get(index)
        if call and call_id and call.id and call_id != call.id:
            call = next((other for other in self._builder.calls if other.id == call_id), None)
        elif call and name and not (call_id and call.id) and _is_complete(call):
            call = None
        call = call or self._builder.open_call()
        self._by_index[index] = self._by_index[None] = call
        return call

    def _add_detail(self, detail: Json) -> None:
        """Join the streamed pieces of a reasoning block, since OpenRouter wants it back whole."""
        kind, last = detail.get("type"), self._details[-1] if self._details else {}
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(kind or "")
        if field and (last.get("type"), last.get("index")) == (kind, detail.get("index")):
            text = (last.get(field) or "") + (detail.get(field) or "")
            last.update({key: value for key, value in detail.items() if value}, **{field: text})
        else:
            self._details.append(detail)


async def within_credit(send: Callable[[Json], Awaitable[T]], body: Json) -> T:
    """OpenRouter wants credit for the longest reply that a request allows, so ask again for a shorter one."""
    try:
        return await send(body)
    except LowCredit as low:
        if low.affordable < SHORTEST_USEFUL_REPLY:
            raise
        return await send(body | {"max_tokens": low.affordable * 9 // 10})


def usage_of(usage: Json) -> Usage:
    details = usage.get("prompt_tokens_details")
    return Usage(
        count(usage, "prompt_tokens"),
        count(usage, "completion_tokens"),
        count(details, "cached_tokens") or count(usage, "prompt_cache_hit_tokens"),  # DeepSeek's name
        count(details, "cache_write_tokens"),
        billed=billed_in(usage),
    )


def _is_complete(call: PartialCall) -> bool:
    if not (call.fragments and call.fragments[-1].rstrip().endswith("}")):
        return False
    return make_call(call.id, call.name, "".join(call.fragments)).error is None
