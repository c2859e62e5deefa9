"""Anthropic's Messages API: https://platform.claude.com/docs/en/api/messages"""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import ClassVar

from tabloop.errors import TabloopError
from tabloop.models.base import ContextOverflow, Findings, Image, Message, Prompt, Reply, ToolResult, Usage
from tabloop.models.failures import Unusable, declined
from tabloop.models.fields import Json, count, sources_in
from tabloop.models.remote import MAX_SEARCHES, SEARCH_INSTRUCTIONS, RemoteModel
from tabloop.models.streaming import PartialCall, ReplyBuilder

MAX_OUTPUT_TOKENS = 32_000
SEARCH_OUTPUT_TOKENS = 8000
MAX_SEARCH_TURNS = 4

_OUTPUT_LIMIT = re.compile(r"max_tokens: \d+ (?:>|\\u003e) (\d{1,9})")

# A thinking block is bound to all that came before it. After compaction, or a change of tools, the request
# is refused unless it lets the server drop the blocks that no longer fit.
_DROP_UNBOUND = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
_DROP_UNBOUND_HEADERS = {"anthropic-beta": "thinking-binding-controls-2026-08-01"}


class Anthropic(RemoteModel):
    """A model behind Anthropic's Messages API."""

    KEY_HEADER = ("x-api-key", "")
    HEADERS: ClassVar[Mapping[str, str]] = {
        "anthropic-version": "2026-10-21",
        "anthropic-dangerous-direct-browser-access": "true",
    }
    OPTIONAL_FIELDS: ClassVar[Mapping[str, str]] = {
        "cache_control": "cache_control",
        "eager_input_streaming": "eager_input_streaming",
    }
    STALE_REASONING = "thinking|signature"
    CORS_ADVICE = "Anthropic takes no requests from browsers for organisations with zero data retention."
    SEARCHING_MODELS = "claude"
    MODELS_PATH = "/models?limit=1000"
    context_window = 200_000
    _output_limit = MAX_OUTPUT_TOKENS

    @property
    def _max_tokens(self) -> int:
        """The server counts all of it against the window, so a small window gets a small one."""
        listed = count(self._listed, "max_tokens") or MAX_OUTPUT_TOKENS
        return min(self._output_limit, listed, self.context_window // 4)

    def _adapt(self, said: str, prompt: Prompt) -> bool:
        if (limit := _OUTPUT_LIMIT.search(said)) and 0 < int(limit[1]) < self._max_tokens:
            self._output_limit = int(limit[1])
            return True
        return super()._adapt(said, prompt)

    def _holds_images(self, result: ToolResult) -> bool:
        return not result.is_error  # An error may hold only text.

    async def _stream(self, prompt: Prompt, builder: ReplyBuilder) -> None:
        body: Json = {
            "model": self._model_id,
            "max_tokens": self._max_tokens,
            "stream": True,
            "cache_control": {"type": "ephemeral"},
        }
        if prompt.system:
            body["system"] = prompt.system
        if prompt.tools:
            # Otherwise a long argument is held back until it is whole, and the connection looks dead.
            eager = self._accepted({"eager_input_streaming": True})
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema, **eager}
                for tool in prompt.tools
            ]
        turns: list[Json] = []
        body["messages"] = turns
        prefix = hashlib.sha256(json.dumps([prompt.system, body.get("tools")]).encode())
        for message in prompt.messages:
            role, blocks = "assistant" if isinstance(message, Reply) else "user", _blocks(message, prompt)
            if isinstance(message, Reply) and _is_bound_elsewhere(message, prefix.hexdigest()):
                body["thinking"] = _DROP_UNBOUND
            if not turns or turns[-1]["role"] != role:
                turns.append({"role": role, "content": []})
            turns[-1]["content"] += blocks
            prefix.update(json.dumps(blocks).encode())
        reader = _MessagesReader(self.name, builder)
        await self._post(
            "/messages", body, reader.read, _DROP_UNBOUND_HEADERS if "thinking" in body else None
        )
        builder.raw = {"prefix": prefix.hexdigest(), "blocks": reader.blocks()}

    async def _search(self, query: str) -> Findings:
        body: Json = {
            "model": self._model_id,
            "max_tokens": min(self._max_tokens, SEARCH_OUTPUT_TOKENS),
            "system": SEARCH_INSTRUCTIONS,
            # Later versions of this tool run code to filter the results, which not every model can.
            "tools": [{"type": "web_search_20250305", "name": "web_search", "max_uses": MAX_SEARCHES}],
        }
        blocks: list[Json] = []
        usage = Usage()
        for _ in range(MAX_SEARCH_TURNS):
            # The server pauses a long turn, and goes on when it is sent what it has so far.
            so_far = [{"role": "assistant", "content": blocks}] if blocks else []
            messages = [{"role": "user", "content": query}, *so_far]
            try:
                answer = await self._whole_answer("/messages", body | {"messages": messages})
            except TabloopError as error:
                if not blocks:
                    raise
                return _findings(blocks, usage, str(error))
            blocks += answer["content"]
            usage += _usage_of(answer.get("usage") or {})
            if (reason := answer.get("stop_reason")) != "pause_turn":
                return _findings(
                    blocks, usage, str(declined(self.name, reason)) if reason == "refusal" else ""
                )
        return _findings(blocks, usage, "It did not come to an end.")


def _findings(blocks: list[Json], usage: Usage, failure: str) -> Findings:
    text, cited, found = "", list[Json](), list[Json]()
    for block in blocks:
        if block["type"] == "text":  # A sentence is split wherever a citation begins or ends.
            text += block["text"]
            cited += block.get("citations") or ()
        elif block["type"] == "web_search_tool_result" and isinstance(block["content"], list):
            text += "\n\n"
            found += block["content"]
        elif block["type"] == "web_search_tool_result":
            failure = failure or f"Anthropic says: {block['content']['error_code']}."
    return Findings(text, sources_in([*cited, *found]), usage, failure)


def _is_bound_elsewhere(reply: Reply, prefix: str) -> bool:
    if not reply.raw or reply.raw["prefix"] == prefix:
        return False
    return any(block["type"] in ("thinking", "redacted_thinking") for block in reply.raw["blocks"])


def _blocks(message: Message, prompt: Prompt) -> list[Json]:
    if isinstance(message, ToolResult):
        images = [_image(image, prompt) for image in message.images]
        content = [{"type": "text", "text": message.content}, *images] if images else message.content
        result = {"type": "tool_result", "tool_use_id": message.call_id, "content": content}
        return [{**result, "is_error": True} if message.is_error else result]
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    if not isinstance(message, Reply):
        return [*text, *(_image(image, prompt) for image in message.images)]
    uses = ({"type": "tool_use", "id": c.id, "name": c.name, "input": c.params} for c in message.calls)
    if not message.raw:
        return [*text, *uses]
    return [next(uses) if block["type"] == "tool_use" else block for block in message.raw["blocks"]]


def _image(image: Image, prompt: Prompt) -> Json:
    source = {"type": "base64", "media_type": image.mime, "data": prompt.base64(image)}
    return {"type": "image", "source": source}


class _MessagesReader:
    def __init__(self, model: str, builder: ReplyBuilder) -> None:
        self._model = model
        self._builder = builder
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}
        self._calls: dict[int, PartialCall] = {}
        self._usage: Json = {}

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self._read_usage(event["message"].get("usage"))
            case "content_block_start":
                self._start_block(event["index"], event["content_block"])
            case "content_block_delta":
                self._extend_block(event["index"], event["delta"])
            case "message_delta":
                self._read_usage(event.get("usage"))
                self._stop(event["delta"].get("stop_reason"))
            case "message_stop":
                self._builder.ended = True
            case "message":  # from a server that does not stream
                for index, block in enumerate(event["content"]):
                    self._start_block(index, block)
                self._read_usage(event.get("usage"))
                self._stop(event.get("stop_reason") or "end_turn")

    def blocks(self) -> list[Json]:
        """The blocks to send back in later requests. A tool call is only a placeholder here."""
        for (index, field), pieces in self._pieces.items():
            self._blocks[index][field] = "".join(pieces)
        return [block for block in self._blocks.values() if _can_be_replayed(block)]

    def _start_block(self, index: int, block: Json) -> None:
        if index in self._blocks:
            raise ValueError("a block started twice")
        if block["type"] == "tool_use":
            self._blocks[index] = {"type": "tool_use"}
            self._calls[index] = self._builder.open_call(block.get("id"), block.get("name"))
            self._extend_block(
                index, {"partial_json": json.dumps(block["input"]) if block.get("input") else ""}
            )
        else:
            self._blocks[index] = {name: value for name, value in block.items() if value is not None}
            self._extend_block(index, block)

    def _extend_block(self, index: int, delta: Json) -> None:
        if self._blocks[index]["type"] == "tool_use":
            self._builder.add_arguments(self._calls[index], delta.get("partial_json"))
            return
        self._builder.add_text(delta.get("text"))
        self._builder.add_thought(delta.get("thinking"))
        for field in ("text", "thinking", "signature"):
            if isinstance(delta.get(field), str):
                self._pieces.setdefault((index, field), []).append(delta[field])

    def _read_usage(self, usage: Json | None) -> None:
        self._usage |= {name: value for name, value in (usage or {}).items() if value is not None}
        self._builder.usage = _usage_of(self._usage)

    def _stop(self, reason: str | None) -> None:
        if reason == "refusal":
            raise declined(self._model, reason)
        if reason == "schema_enforcement_failed":
            raise Unusable(f"{self._model} could not form its reply ({reason}).")
        if reason == "model_context_window_exceeded":
            raise ContextOverflow(f"{self._model} ran out of room for its reply. Start anew.")
        self._builder.ended |= reason is not None
        self._builder.cut_off |= reason in ("max_tokens", "pause_turn")


def _usage_of(usage: Json) -> Usage:
    read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    searches = count(usage.get("server_tool_use"), "web_search_requests")
    return Usage(
        count(usage, "input_tokens") + read + written, count(usage, "output_tokens"), read, written, searches
    )


def _can_be_replayed(block: Json) -> bool:
    if block["type"] == "text":
        return bool(str(block.get("text", "")).strip())
    return block["type"] != "thinking" or bool(block.get("signature"))
