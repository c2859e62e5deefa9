"""OpenAI's Responses API, used without server-side state: https://platform.openai.com/docs/api-reference/responses"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from tabloop.errors import TabloopError
from tabloop.models.base import Findings, Image, Message, Prompt, Reply, ToolResult, Usage
from tabloop.models.failures import declined
from tabloop.models.fields import Json, billed_in, count, sources_in
from tabloop.models.remote import MAX_SEARCHES, SEARCH_INSTRUCTIONS, RemoteModel, cache_key
from tabloop.models.streaming import ReplyBuilder

# The list of models does not say what each one is for.
_NOT_FOR_CHAT = re.compile("audio|dall-e|embedding|image|moderation|realtime|sora|transcribe|tts|whisper")


class OpenAIResponses(RemoteModel):
    """A model behind OpenAI's Responses API."""

    OPTIONAL_FIELDS: ClassVar[Mapping[str, str]] = {
        "reasoning": r"reasoning.summar|parameter\W+reasoning\b",
        "include": r"encrypted content is not supported|\"include\"",
        "prompt_cache_key": "prompt_cache_key",
    }
    STALE_REASONING = (
        r"invalid_encrypted_content|could not be verified|\bitem\b.{0,100}(?:not found|required)"
    )
    NO_IMAGES_IN_RESULTS = "Output of tool call should be"  # llama.cpp
    SEARCHING_MODELS = r"(?:^|/)(?:gpt-\d|o\d)"
    CORS_ADVICE = "OpenAI's refusal of a key can look the same from a browser, so check the key too."
    context_window = 272_000

    async def offered_models(self) -> list[str]:
        return [name for name in await super().offered_models() if not _NOT_FOR_CHAT.search(name)]

    async def _stated_window(self) -> int:
        """OpenAI's own list has none."""
        return 0 if self._base_url == self._provider.base_url else await super()._stated_window()

    async def _stream(self, prompt: Prompt, builder: ReplyBuilder) -> None:
        body: Json = {
            "model": self._model_id,
            "input": [item for message in prompt.messages for item in _items(message, prompt)],
            "stream": True,
            "store": False,
            "prompt_cache_key": cache_key(prompt),
            "reasoning": {"summary": "auto"},
            "include": ["reasoning.encrypted_content"],
        }
        if prompt.system:
            body["instructions"] = prompt.system
        if prompt.tools:
            # Strict, the default, would make every optional parameter required.
            plain = {"type": "function", "strict": False}
            body["tools"] = [
                {**plain, "name": tool.name, "description": tool.description, "parameters": tool.schema}
                for tool in prompt.tools
            ]
        await self._post("/responses", body, _ResponsesReader(self.name, builder, self._stream_failure).read)

    async def _search(self, query: str) -> Findings:
        body = {
            "model": self._model_id,
            "instructions": SEARCH_INSTRUCTIONS,
            "input": query,
            "store": False,
            # With no location at all, it searches as from the United States.
            "tools": [{"type": "web_search", "user_location": {"type": "approximate"}}],
            "tool_choice": "required",
            "max_tool_calls": MAX_SEARCHES,
            "include": ["web_search_call.action.sources"],
        }
        answer = await self._whole_answer("/responses", body)
        calls = [item for item in answer["output"] if item["type"] == "web_search_call"]
        # It may also open a page or look through one, which is free.
        actions = [call.get("action") or {} for call in calls if call.get("status") != "failed"]
        searches = [action for action in actions if action.get("type", "search") == "search"]
        parts = [part for item in answer["output"] if item["type"] == "message" for part in item["content"]]
        cited = [note for part in parts for note in part.get("annotations") or ()]
        found = [page for action in searches for page in action.get("sources") or ()]
        reason = (answer.get("incomplete_details") or {}).get("reason")
        reason = reason or ("failed" if len(actions) < len(calls) else None)
        return Findings(
            "\n\n".join(part.get("text") or part.get("refusal") or "" for part in parts),
            sources_in([*cited, *found]),
            replace(_usage_of(answer), searches=len(searches)),
            f"OpenAI says: {reason}." if reason else "",
        )


def _items(message: Message, prompt: Prompt) -> list[Json]:
    if isinstance(message, ToolResult):
        output = _content(message.content, message.images, prompt)
        return [{"type": "function_call_output", "call_id": message.call_id, "output": output}]
    if not isinstance(message, Reply):
        return [{"role": "user", "content": _content(message.text, message.images, prompt)}]
    calls = (
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": json.dumps(call.params, ensure_ascii=False),
        }
        for call in message.calls
    )
    if message.raw and message.raw.get("items"):
        return [
            item | next(calls) if item["type"] == "function_call" else item for item in message.raw["items"]
        ]
    # `type` is optional for OpenAI, but llama.cpp refuses an assistant's message without it.
    text = {"type": "message", "role": "assistant", "content": message.text}
    return [text, *calls] if message.text.strip() else [*calls]


def _content(text: str, images: Sequence[Image], prompt: Prompt) -> str | list[Json]:
    parts = [{"type": "input_image", "image_url": prompt.data_url(each), "detail": "auto"} for each in images]
    return [{"type": "input_text", "text": text}, *parts] if parts else text


class _ResponsesReader:
    def __init__(self, model: str, builder: ReplyBuilder, failure: Callable[[Any], TabloopError]) -> None:
        self._model = model
        self._builder = builder
        self._failure = failure
        self._items: dict[int, Json] = {}

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._builder.add_text(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self._builder.add_thought(event["delta"])
            case "response.reasoning_summary_part.done":
                self._builder.add_thought("\n\n")
            case "response.output_item.done":
                self._items[event.get("output_index", len(self._items))] = event["item"]
            case "response.completed" | "response.incomplete" if not self._builder.ended:
                self._finish(event["response"])
            case "response.failed":
                raise self._failure(event["response"].get("error"))
            case "error":
                raise self._failure(event)
            case None if "output" in event and not self._builder.ended:  # from a server that does not stream
                self._finish(event)

    def _finish(self, response: Json) -> None:
        builder = self._builder
        builder.usage = _usage_of(response)
        reason = (response.get("incomplete_details") or {}).get("reason")
        if reason == "content_filter":
            raise declined(self._model, reason)
        builder.ended, builder.cut_off = True, bool(reason) or response.get("status") == "incomplete"
        output = response.get("output") or self._items.values()
        items = [item for item in output if item["type"] in ("reasoning", "message", "function_call")]
        for item in items:
            if item["type"] == "function_call":
                builder.add_arguments(
                    builder.open_call(item.get("call_id"), item.get("name")), item.get("arguments")
                )
        if not builder.has_text:
            for part in (part for item in items if item["type"] == "message" for part in item["content"]):
                builder.add_text(part.get("text"))
        # Nothing is stored, so reasoning can go back only in encrypted form, and with the item it led to.
        reasoning = [item for item in items if item["type"] == "reasoning"]
        if all(item.get("encrypted_content") for item in reasoning) and not builder.cut_off:
            builder.raw = {"items": [_replayed(item) for item in items]}


def _usage_of(response: Json) -> Usage:
    usage = response.get("usage") or {}
    details = usage.get("input_tokens_details")
    return Usage(
        count(usage, "input_tokens"),
        count(usage, "output_tokens"),
        count(details, "cached_tokens"),
        count(details, "cache_write_tokens"),
        billed=billed_in(usage),
    )


def _replayed(item: Json) -> Json:
    """An item to send back in later requests. A call is a placeholder, filled from the reply's calls."""
    kept = ("type", "id") if item["type"] == "function_call" else item.keys()
    return {name: item[name] for name in kept if item.get(name) is not None}
