"""Gemini's generateContent: https://ai.google.dev/api/generate-content"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar
from urllib.parse import quote, quote_plus

from tabloop.hosts.http import WholeResponse
from tabloop.models.base import Findings, Image, Prompt, QuotaExhausted, Reply, Source, ToolResult, Usage
from tabloop.models.failures import Unusable, declined
from tabloop.models.fields import Json, count, records, sources_in
from tabloop.models.remote import SEARCH_INSTRUCTIONS, RemoteModel
from tabloop.models.streaming import ReplyBuilder

MAX_CONTINUATIONS = 20

# Google's stand-in for the signature of a call that another model made.
_UNSIGNED = "skip_thought_signature_validator"
_BLOCKED = {
    "BLOCKLIST",
    "ESCALATION",
    "LANGUAGE",
    "MODEL_ARMOR",
    "PROHIBITED_CONTENT",
    "PUP_LIMITED_DISABLED",
    "RECITATION",
    "SAFETY",
    "SPII",
}
_GARBLED = {
    "MALFORMED_FUNCTION_CALL",
    "MALFORMED_RESPONSE",
    "UNEXPECTED_TOOL_CALL",
    "MISSING_THOUGHT_SIGNATURE",
}


class Gemini(RemoteModel):
    """A model behind Google's generateContent API."""

    KEY_HEADER = ("x-goog-api-key", "")
    OPTIONAL_FIELDS: ClassVar[Mapping[str, str]] = {"store": r"\bstore\b", "generationConfig": "thinking"}
    STALE_REASONING = "thought.?signature"
    NO_IMAGES_IN_RESULTS = "Multimodal function responses are not supported"  # before Gemini 3
    MODELS_PATH = "/models?pageSize=1000"
    context_window = 1_000_000

    @property
    def can_search(self) -> bool:
        return "gemma" not in self._model_id

    @property
    def _resource(self) -> str:
        return "models/" + quote(self._model_id.removeprefix("models/"), safe="")

    async def offered_models(self) -> list[str]:
        listing = await self._get(self.MODELS_PATH)
        return sorted(
            model["name"].removeprefix("models/")
            for model in records(listing, "models", "name")
            if "generateContent" in (model.get("supportedGenerationMethods") or ["generateContent"])
        )

    def _entry_in(self, listing: Any) -> Json:
        return next(
            (each for each in records(listing, "models", "name") if each["name"] == self._resource), {}
        )

    async def _stream(self, prompt: Prompt, builder: ReplyBuilder) -> None:
        body: Json = {
            "contents": contents(prompt),
            "generationConfig": {"thinkingConfig": {"includeThoughts": True}},
            "store": False,
        }
        if prompt.system:
            body["systemInstruction"] = {"parts": [{"text": prompt.system}]}
        if prompt.tools:
            declarations = [
                {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.schema}
                for tool in prompt.tools
            ]
            body["tools"] = [{"functionDeclarations": declarations}]
        for _ in range(MAX_CONTINUATIONS):
            reader = GeminiReader(self.name, builder)
            if await self._post(f"/{self._resource}:streamGenerateContent?alt=sse", body, reader.read):
                builder.ended = True
            if not (reader.wants_to_continue and reader.token):
                return
            body["continuationToken"] = reader.token
            builder.ended = False
        builder.ended = True

    async def _search(self, query: str) -> Findings:
        body = {
            "systemInstruction": {"parts": [{"text": SEARCH_INSTRUCTIONS}]},
            "contents": [{"role": "user", "parts": [{"text": query}]}],
            "tools": [{"googleSearch": {}}],
            "store": False,
        }
        answer = await self._whole_answer(f"/{self._resource}:generateContent", body)
        [candidate, *_] = answer.get("candidates") or [{}]
        parts = (candidate.get("content") or {}).get("parts") or ()
        grounding = candidate.get("groundingMetadata") or {}
        queries = [each for each in dict.fromkeys(grounding.get("webSearchQueries") or ()) if each.strip()]
        # Before Gemini 3 there is one fee for a request, however many searches it makes.
        searches = min(len(queries), 1) if re.search(r"gemini-[12]\.", self._model_id) else len(queries)
        reason = (answer.get("promptFeedback") or {}).get("blockReason") or candidate.get("finishReason")
        return Findings(
            "".join(part.get("text") or "" for part in parts if not part.get("thought")),
            sources_in((chunk.get("web") for chunk in grounding.get("groundingChunks") or ()), "uri"),
            replace(_usage_of(answer.get("usageMetadata")), searches=searches),
            "" if reason in (None, "STOP", "MAX_TOKENS") else str(declined(self.name, reason)),
            [Source(f"https://www.google.com/search?q={quote_plus(each)}", each) for each in queries],
        )

    def _require_search_quota(self, response: WholeResponse) -> None:
        # A limit on the model names its quota. That on searches, which is nil for a free key, names none.
        said = response.text
        if response.status == 429 and "exceeded your current quota" in said and "QuotaFailure" not in said:
            raise QuotaExhausted(
                "The key has no quota for Google Search, which needs billing, or has used it up. "
                "Do not search again. Use web_fetch on a page that you know."
            )


def _usage_of(usage: Json | None) -> Usage:
    output = count(usage, "candidatesTokenCount") + count(usage, "thoughtsTokenCount")
    return Usage(count(usage, "promptTokenCount"), output, count(usage, "cachedContentTokenCount"))


class GeminiReader:
    """Reads the chunks of one request. A long reply takes several."""

    def __init__(self, model: str, builder: ReplyBuilder) -> None:
        self.wants_to_continue = False
        self.token: str | None = None
        self._model = model
        self._builder = builder
        self._earlier_usage = builder.usage
        self._parts: list[Json] = builder.raw.setdefault("parts", [])

    def read(self, chunk: Json) -> None:
        if usage := chunk.get("usageMetadata"):
            self._builder.usage = self._earlier_usage + _usage_of(usage)
        if reason := (chunk.get("promptFeedback") or {}).get("blockReason"):
            raise declined(self._model, reason)
        for candidate in (chunk.get("candidates") or [])[:1]:
            for part in (candidate.get("content") or {}).get("parts") or ():
                self._read_part({name: value for name, value in part.items() if value is not None})
            self.token = candidate.get("continuationToken") or self.token
            if reason := candidate.get("finishReason"):
                self._finish(reason)

    def _read_part(self, part: Json) -> None:
        if (function := part.get("functionCall")) is not None:
            call = self._builder.open_call(function.get("id"), function.get("name"))
            self._builder.add_arguments(call, json.dumps(function.get("args")))
            # The name and arguments are in the reply's calls; only their place is kept here.
            self._parts.append({**part, "functionCall": {"id": function["id"]} if function.get("id") else {}})
            return
        add = self._builder.add_thought if part.get("thought") else self._builder.add_text
        add(part.get("text"))
        last = self._parts[-1] if self._parts else {}
        if "thoughtSignature" in part:
            self._parts.append(part)
        elif part.get("text") and last.keys() == part.keys() and last.get("thought") == part.get("thought"):
            last["text"] += part["text"]
        elif part.get("text"):
            self._parts.append(part)

    def _finish(self, reason: str) -> None:
        if reason in _BLOCKED:
            raise declined(self._model, reason)
        if reason in _GARBLED:
            raise Unusable(f"{self._model} could not form its reply ({reason}).")
        self._builder.ended = True
        self.wants_to_continue = reason == "CONTINUATION"
        self._builder.cut_off = reason in ("MAX_TOKENS", "CONTINUATION")


def contents(prompt: Prompt) -> list[Json]:
    turns: list[Json] = []
    call_ids: dict[str, Json] = {}
    for message in prompt.messages:
        if isinstance(message, Reply):
            parts = _model_parts(message)
            turns.append({"role": "model", "parts": parts})
            functions = (part["functionCall"] for part in parts if "functionCall" in part)
            call_ids = {
                call.id: {"id": function["id"]} if "id" in function else {}
                for call, function in zip(message.calls, functions, strict=True)
            }
        elif isinstance(message, ToolResult):
            if turns[-1]["role"] == "model":  # All the results of a reply go in one turn.
                turns.append({"role": "user", "parts": []})
            outcome = {"error" if message.is_error else "output": message.content}
            response = {**call_ids[message.call_id], "name": message.name, "response": outcome}
            if message.images:
                response["parts"] = _image_parts(message.images, prompt)
            turns[-1]["parts"].append({"functionResponse": response})
        else:
            parts = [{"text": message.text}, *_image_parts(message.images, prompt)]
            turns.append({"role": "user", "parts": parts})
    return turns


def _image_parts(images: Sequence[Image], prompt: Prompt) -> list[Json]:
    return [{"inlineData": {"mimeType": image.mime, "data": prompt.base64(image)}} for image in images]


def _model_parts(reply: Reply) -> list[Json]:
    functions = [{"name": call.name, "args": call.params} for call in reply.calls]
    if reply.raw:
        waiting = iter(functions)
        return [
            {**part, "functionCall": part["functionCall"] | next(waiting)} if "functionCall" in part else part
            for part in reply.raw["parts"]
        ]
    calls: list[Json] = [{"functionCall": function} for function in functions]
    if calls:
        calls[0]["thoughtSignature"] = _UNSIGNED
    return [{"text": reply.text}, *calls] if reply.text.strip() else calls
