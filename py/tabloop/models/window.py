"""Where servers state a model's window, and whether a prompt fits it."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from tabloop.errors import TabloopError
from tabloop.models.base import IMAGE_TOKENS, ContextOverflow, Message, Prompt, Reply, ToolResult, ToolSpec
from tabloop.models.fields import WRONG_SHAPE, Json, count, records

ASKING_SECONDS = 15.0
"""How long a run waits for an answer that it can do without."""
REPLY_TOKENS = 200
"""The least room in which a model can make a call."""
RAISE_IT = (
    "Raise it on the server: OLLAMA_CONTEXT_LENGTH, llama.cpp's --ctx-size, vLLM's --max-model-len "
    "or LM Studio's Context Length."
)

_LISTED_AS = (
    "inputTokenLimit",  # Gemini
    "max_input_tokens",  # Anthropic, LiteLLM
    "max_model_len",  # vLLM, SGLang
    "context_length",  # OpenRouter, Together, Fireworks
    "context_window",  # Groq
    "max_context_length",  # Mistral
)

AskServer = Callable[[str, Json | None], Awaitable[Any]]
"""Gives the JSON at a path from the server's root. With a body, it posts that."""


def listed_window(entry: Json) -> int:
    """The window in an entry of a list of models, or 0."""
    return next(filter(None, (count(entry, name) for name in _LISTED_AS)), 0)


async def loaded_window(ask: AskServer, model_id: str) -> int:
    """The window that a local server has loaded the model with, or 0. Often it is far below the model's."""
    for of_server in (_llama_cpp, _ollama, _lm_studio):
        with suppress(TabloopError, TimeoutError, *WRONG_SHAPE):
            if window := await of_server(ask, model_id):
                return window
    return 0


async def _briefly(ask: AskServer, path: str, body: Json | None = None) -> Any:
    return await asyncio.wait_for(ask(path, body), ASKING_SECONDS)


async def llama_cpp_properties(ask: AskServer, model_id: str) -> Any:
    return await _briefly(ask, f"/props?model={quote(model_id, safe='')}")  # A router needs the name.


async def _llama_cpp(ask: AskServer, model_id: str) -> int:
    return count((await llama_cpp_properties(ask, model_id))["default_generation_settings"], "n_ctx")


async def _ollama(ask: AskServer, model_id: str) -> int:
    if "models" not in await _briefly(ask, "/api/ps"):
        return 0
    about: Json = {}
    with suppress(TabloopError):
        about = await _briefly(ask, "/api/show", {"model": model_id})
    # Its cloud gives a model the whole window. It passes on the cloud's own answer, which names no host.
    if about.get("remote_host") or re.search(r":(?:[^/]*-)?cloud$", model_id):
        facts = about["model_info"]
        return count(facts, f"{facts['general.architecture']}.context_length")
    # Ollama chooses the window, by the memory that it has, as it loads a model. No prompt means only that.
    with suppress(TabloopError):
        await ask("/api/generate", {"model": model_id, "stream": False})
    names = (model_id.lower(), f"{model_id.lower()}:latest")
    for model in records(await _briefly(ask, "/api/ps"), "models", "name"):
        if model["name"].lower() in names and (window := count(model, "context_length")):
            return window
    configured = re.search(r"(?m)^num_ctx\s+(\d{1,9})", about.get("parameters", ""))
    return int(configured[1]) if configured else 0


async def _lm_studio(ask: AskServer, model_id: str) -> int:
    listed = records(await _briefly(ask, "/api/v0/models"), "data", "id")
    return next((count(model, "loaded_context_length") for model in listed if model["id"] == model_id), 0)


def require_room(prompt: Prompt, window: int, name: str) -> None:
    """Refuse a prompt that does not fit. Ollama and LM Studio would drop a part of it without a word."""
    fixed = fixed_tokens(prompt.system, prompt.tools)
    if fixed + REPLY_TOKENS > window:
        raise TabloopError(
            f"{name} has a window of {window:,} tokens, and the instructions and tools alone take about "
            f"{fixed:,}. {RAISE_IT} Or start a new run with fewer tools."
        )
    whole = fixed + _text_tokens(chars_in(prompt.messages)) + image_count(prompt) * IMAGE_TOKENS
    if whole + REPLY_TOKENS > window:
        raise ContextOverflow(
            f"{name} has a window of {window:,} tokens, and the conversation takes about {whole:,}. "
            f"{RAISE_IT} Or start anew with less."
        )


def fixed_tokens(system: str, tools: Sequence[ToolSpec]) -> int:
    """A guess at the part of a prompt that no compaction shortens. Schemas run denser than text."""
    return _text_tokens(len(system)) + chars_of(tools) // 3


def _text_tokens(chars: int) -> int:
    return int(chars / 3.5)


def chars_of(tools: Sequence[ToolSpec]) -> int:
    return sum(len(tool.name + tool.description + json.dumps(tool.schema)) for tool in tools)


def chars_in(messages: Sequence[Message]) -> int:
    calls = (call for message in messages if isinstance(message, Reply) for call in message.calls)
    texts = (message.content if isinstance(message, ToolResult) else message.text for message in messages)
    return sum(map(len, texts)) + sum(len(call.name + json.dumps(call.params)) for call in calls)


def image_count(prompt: Prompt) -> int:
    return sum(len(message.images) for message in prompt.messages if not isinstance(message, Reply))
