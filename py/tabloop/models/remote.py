"""The one path to a model on a server: streaming, retries, errors, and adapting to refusals."""

import asyncio
import hashlib
import json
import math
import re
import time
from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

from tabloop.errors import Denied, MaybeBlocked, TabloopError, Unreachable
from tabloop.hosts.http import Http, Response, WholeResponse
from tabloop.hosts.retry import retrying
from tabloop.hosts.sse import server_events
from tabloop.hosts.untrusted import load_json
from tabloop.models.base import (
    IMAGE_TOKENS,
    MAX_BLANK_REPLIES,
    MAX_IMAGES,
    ContextOverflow,
    Findings,
    Model,
    OnDelta,
    Prompt,
    Provider,
    Reply,
    ToolResult,
    ToolsRefused,
    Usage,
    UserMessage,
)
from tabloop.models.failures import (
    TOOLS_REFUSED,
    RequestRejected,
    Unusable,
    failure,
    images_refused,
    key_advice,
    message_in,
    status_of,
)
from tabloop.models.fields import WRONG_SHAPE, Json, count, records
from tabloop.models.portable import portable_name, portable_prompt
from tabloop.models.prices import Price, cost_of, is_private
from tabloop.models.streaming import ReplyBuilder
from tabloop.models.window import (
    ASKING_SECONDS,
    chars_in,
    chars_of,
    image_count,
    listed_window,
    llama_cpp_properties,
    loaded_window,
    require_room,
)

FIRST_PATIENCE_SECONDS = 90.0
LONGEST_PATIENCE_SECONDS = 600.0
SMALL_MODEL_PARAMETERS = 3_500_000_000
MAX_STREAM_CHARS = 100_000_000
CHARS_PER_TOKEN = 4
MAX_SEARCHES = 3
"""For one query, where the provider takes a limit."""

SEARCH_INSTRUCTIONS = (
    "Search the web for the user's query, even if you know an answer. Report briefly what the pages say, "
    "with exact names, versions, dates and code. Say so if they do not answer it. Ask no questions."
)

# Who owns the models of llama.cpp, Ollama and LM Studio, wherever those run.
_LOCAL_OWNERS = ("llamacpp", "library", "organization_owner")
# Where llama.cpp and Ollama describe a model. One answer gives its window, its size and what it can do.
_DESCRIPTIONS = ("/props", "/api/show")


class RemoteModel(Model):
    """A model on a server. Each wire format implements `_stream` and sets the class attributes."""

    KEY_HEADER: ClassVar[tuple[str, str]] = ("Authorization", "Bearer ")
    HEADERS: ClassVar[Mapping[str, str]] = {}
    """As few as can be: in a browser, a header that the server does not expect fails the whole request."""
    OPTIONAL_FIELDS: ClassVar[Mapping[str, str]] = {}
    """Fields that a request can do without, each with a pattern for the error of a server that refuses it."""
    STALE_REASONING: ClassVar[str]
    """A pattern for the error about replayed reasoning that the server no longer accepts."""
    NO_IMAGES_IN_RESULTS: ClassVar[str | None] = None
    """Words in the error of a server that takes images only from the user."""
    SEARCHING_MODELS: ClassVar[str | None] = None
    """A pattern for the names of the provider's own models, if it searches the web for them."""
    MODELS_PATH = "/models"
    CORS_ADVICE = ""

    def __init__(
        self,
        provider: Provider,
        model_id: str,
        base_url: str,
        api_key: str | None,
        price: Price | None,
    ) -> None:
        self.name = f"{provider.id}:{model_id}"
        self._provider = provider
        self._model_id = model_id
        self._base_url = base_url
        self._api_key = (api_key or "").strip()
        self._price = price
        self._runs_locally = is_private(base_url)
        # On the user's own machine, reading a first prompt can take minutes.
        self._patience = LONGEST_PATIENCE_SECONDS if self._runs_locally else FIRST_PATIENCE_SECONDS
        self._refused_fields: set[str] = set()
        self._stale: list[Json] = []
        self._call_ids: set[str] = set()
        self._can_see: bool | None = None
        self._listed: Json | None = None
        self._described: Json = {}
        self._last_stated = 0
        self._asked_for_window = self._has_replied = False
        self._results_hold_images = True
        self._http()  # Refuses a malformed address or key now, before any run starts.

    @property
    def settings(self) -> dict[str, str]:
        price = {"price": str(self._price)} if self._price else {}
        return {"model": self.name, "base_url": self._base_url, **price}

    async def cost(self, usage: Usage) -> float | None:
        return await cost_of(usage, self._model_id.removeprefix("models/"), self._base_url, self._price)

    async def offered_models(self) -> list[str]:
        listing = await self._get(self.MODELS_PATH)
        return sorted(model["id"] for model in records(listing, "data", "id"))

    async def _entry(self) -> Json:
        """What the server's list says of this model. Empty if it is not there."""
        if self._listed is None:
            listing = await asyncio.wait_for(self._get(self.MODELS_PATH), ASKING_SECONDS)
            self._listed = self._entry_in(listing)
        return self._listed

    def _entry_in(self, listing: Any) -> Json:
        by_id = {model["id"]: model for model in records(listing, "data", "id")}
        # Anthropic lists an alias under its dated name, and OpenRouter a variant (`:nitro`) under its model.
        dated = (name for name in by_id if re.fullmatch(re.escape(self._model_id) + r"-\d{8}", name))
        names = (self._model_id, *dated, self._model_id.partition(":")[0])
        return next((by_id[name] for name in names if name in by_id), {})

    @property
    def _knows_window(self) -> bool:
        """Whether the server or the user has replaced the class's guess."""
        return "context_window" in vars(self)

    async def ask_for_window(self) -> None:
        if not (self._asked_for_window or self._knows_window):
            await self._take_stated_window()
            if self._runs_locally:
                with suppress(TabloopError, TimeoutError, *WRONG_SHAPE):
                    await asyncio.wait_for(self._take_local_facts(), ASKING_SECONDS)
            self._asked_for_window = True

    async def _take_stated_window(self) -> None:
        self._described.clear()
        if window := await self._stated_window():
            self.context_window = self._last_stated = window

    async def _require_room(self, prompt: Prompt) -> None:
        try:
            require_room(prompt, self.context_window, self.name)
        except TabloopError:
            if self.context_window == self._last_stated:  # The user may have raised it, as they were told to.
                self._listed = None
                await self._take_stated_window()
            require_room(prompt, self.context_window, self.name)

    async def _stated_window(self) -> int:
        entry: Json = {}
        with suppress(TabloopError, TimeoutError):
            entry = await self._entry()
        self._runs_locally |= entry.get("owned_by") in _LOCAL_OWNERS
        if (window := listed_window(entry)) or not self._runs_locally:
            return window
        return await loaded_window(self._about_server, self._model_id)

    async def _about_server(self, path: str, body: Json | None = None) -> Any:
        """Ask a local server's own API, which lies beside the one that it shares with others."""
        if path in self._described:
            return self._described[path]
        url = self._base_url.removesuffix("/v1") + path
        http = self._http(LONGEST_PATIENCE_SECONDS)  # It may have to load the model.
        answer = self._checked(await http.request("POST" if body else "GET", url, json=body)).json()
        if path.startswith(_DESCRIPTIONS):
            self._described[path] = answer
        return answer

    async def _take_local_facts(self) -> None:
        """What llama.cpp or Ollama says of the model's size and chat template."""
        entry = await self._entry()
        if entry.get("owned_by") == "llamacpp":
            self.is_small = 0 < count(entry.get("meta"), "n_params") < SMALL_MODEL_PARAMETERS
            about = await llama_cpp_properties(self._about_server, self._model_id)
            shows = about["chat_template_caps"]
            self.drops_tools = not (shows["supports_tools"] and shows["supports_tool_calls"])
        elif self._provider.id == "ollama" or entry.get("owned_by") == "library":
            about = await self._about_server("/api/show", {"model": self._model_id})
            self.is_small = 0 < count(about["model_info"], "general.parameter_count") < SMALL_MODEL_PARAMETERS

    async def max_images(self) -> int:
        if self._can_see is None:
            listed = True
            with suppress(TabloopError, TimeoutError, *WRONG_SHAPE):
                listed = await self._is_listed_as_seeing()
            self._can_see = listed
        return MAX_IMAGES if self._can_see else 0

    async def _is_listed_as_seeing(self) -> bool:
        """False only if the server says that the model takes no images."""
        return True

    async def reply(self, prompt: Prompt, on_delta: OnDelta) -> Reply:
        self.require_key()
        await self.ask_for_window()
        if self._runs_locally and self._knows_window:
            await self._require_room(prompt)
        unusable: list[Usage] = []

        async def attempt() -> Reply:
            builder = ReplyBuilder(on_delta)
            try:
                reply = await self._ask(prompt, builder)
            except RequestRejected as rejection:
                if prompt.tools and TOOLS_REFUSED.search(rejection.said):
                    raise ToolsRefused(str(rejection)) from None
                if self._adapt(rejection.said, prompt):
                    return await attempt()
                if image_count(prompt):
                    raise images_refused(rejection) from None
                raise
            except Unusable as error:
                unusable.append(builder.usage)
                if len(unusable) < MAX_BLANK_REPLIES:
                    raise
                raise TabloopError(
                    f"{error} That happened {len(unusable)} times. Reword the request, or use another model."
                ) from None
            except ContextOverflow as overflow:
                if overflow.window:
                    self.context_window = overflow.window
                raise
            return replace(reply, usage=sum(unusable, reply.usage))

        reply = await retrying(attempt)
        if not self._has_replied:  # A server that loads a model on demand knows its window only now.
            self._has_replied, self._asked_for_window = True, not self._runs_locally
        return reply

    @property
    def can_search(self) -> bool:
        """Other servers speak these formats too, with no search. A gateway is known by its model's name."""
        if self.SEARCHING_MODELS is None:
            return False
        return self._base_url == self._provider.base_url or bool(
            re.search(self.SEARCHING_MODELS, self._model_id)
        )

    async def search(self, query: str) -> Findings:
        if not self.can_search:
            return await super().search(query)
        self.require_key()
        try:
            return await self._search(query)
        except (RequestRejected, ContextOverflow) as refusal:
            reason = message_in(refusal.said) if isinstance(refusal, RequestRejected) else "too much to read"
            raise TabloopError(f"{self.name} could not search ({reason}). Go on without it.") from None
        except WRONG_SHAPE as error:
            raise TabloopError(f"{self.name} sent garbled results ({type(error).__name__}).") from error

    async def _search(self, query: str) -> Findings:
        """For a format that sets `SEARCHING_MODELS`."""
        raise NotImplementedError

    async def _whole_answer(self, path: str, body: Json) -> Json:
        """Post a request that does not stream, with retries. The server is silent until it has the answer."""

        async def attempt() -> Json:
            response = await self._http(LONGEST_PATIENCE_SECONDS).request(
                "POST", path, json=self._accepted(body)
            )
            self._require_search_quota(response)
            answers: list[Json] = []
            self._deliver(self._checked(response).body, answers.append)
            return answers[-1]

        return await retrying(attempt)

    def _require_search_quota(self, response: WholeResponse) -> None:
        """Raise if the answer looks like a passing rate limit, but means that the key may not search."""

    @abstractmethod
    async def _stream(self, prompt: Prompt, builder: ReplyBuilder) -> None:
        """Send `prompt`, which is already portable, and add the reply's pieces to `builder`."""

    async def _ask(self, prompt: Prompt, builder: ReplyBuilder) -> Reply:
        await self._stream(portable_prompt(prompt, self._is_own, self._holds_images), builder)
        if not builder.ended:
            raise Unreachable(f"The reply of {self.name} broke off before its end. Check the connection.")
        if not builder.usage.input:
            builder.usage = replace(_estimated_usage(prompt, builder.size), billed=builder.usage.billed)
        builder.raw["model"] = self.name
        self._call_ids.update(call.id for turn in _replies(prompt) for call in turn.calls)
        reply = builder.finish({portable_name(tool.name): tool.name for tool in prompt.tools}, self._call_ids)
        if reply.is_blank:
            cause = (
                "reached its output limit before it wrote anything"
                if builder.cut_off
                else "sent a blank reply"
            )
            raise Unusable(f"{self.name} {cause}.")
        return reply

    def _is_own(self, reply: Reply) -> bool:
        return reply.raw is not None and reply.raw.get("model") == self.name and reply.raw not in self._stale

    def _holds_images(self, result: ToolResult) -> bool:
        """Whether the format lets this result hold its images. If not, they follow it as the user's."""
        return self._results_hold_images

    def _adapt(self, said: str, prompt: Prompt) -> bool:
        """Change later requests to meet the server's complaint. False if there is nothing left to change."""
        if self._results_hold_images and self.NO_IMAGES_IN_RESULTS and self.NO_IMAGES_IN_RESULTS in said:
            self._results_hold_images = False
            return True
        replayed = [turn.raw for turn in _replies(prompt) if turn.raw and self._is_own(turn)]
        if replayed and re.search(self.STALE_REASONING, said, re.IGNORECASE):
            self._stale += replayed
            return True
        for name, complaint in self.OPTIONAL_FIELDS.items():
            if name not in self._refused_fields and re.search(complaint, said, re.IGNORECASE):
                self._refused_fields.add(name)
                return True
        return False

    def _accepted(self, fields: Json) -> Json:
        return {name: value for name, value in fields.items() if name not in self._refused_fields}

    async def _post(
        self, path: str, body: Json, read: Callable[[Json], None], headers: Mapping[str, str] | None = None
    ) -> bool:
        """Hand each event to `read`. True if the answer is plainly whole: one document, or up to `[DONE]`."""
        body = self._accepted(body)
        heard_at, size, answered = time.monotonic(), 0, False
        try:
            async with self._http().stream("POST", path, json=body, headers=headers) as response:
                answered = True
                if not _is_stream(response):  # An error, or a server that answers all at once.
                    self._deliver(self._checked(await response.read(MAX_STREAM_CHARS)).body, read)
                    return True
                async for event in server_events(response.chunks):
                    heard_at, size = time.monotonic(), size + len(event.data)
                    if size > MAX_STREAM_CHARS:
                        raise TabloopError(f"The reply of {self.name} has no end. Use another model.")
                    if event.data.strip() == "[DONE]":
                        return True
                    if event.data.strip():
                        self._deliver(event.data, read)
        except Unreachable as error:
            if time.monotonic() - heard_at > 0.9 * self._patience:
                # Silence may be a dead connection, or a slow model at work: the next try waits longer.
                self._patience = min(2 * self._patience, LONGEST_PATIENCE_SECONDS)
            elif not answered:
                raise self._explained(error) from None
            raise
        return False

    def _deliver(self, data: str | bytes, read: Callable[[Json], None]) -> None:
        try:
            value = load_json(data)
            for event in value if isinstance(value, list) else [value]:
                if event.get("error"):
                    raise self._stream_failure(event["error"])
                read(event)
        except WRONG_SHAPE as error:
            raise Unusable(f"{self.name} sent a garbled reply ({type(error).__name__}).") from error

    def _stream_failure(self, error: Any) -> TabloopError:
        return failure(self._provider, self.name, status_of(error), {}, json.dumps(error))

    async def _get(self, url: str) -> Any:
        """Fetch JSON without retrying, since a person is waiting for the connection test."""
        self.require_key()
        try:
            return self._checked(await self._http().request("GET", url)).json()
        except Unreachable as error:
            raise self._explained(error) from None

    def _checked(self, response: WholeResponse) -> WholeResponse:
        if not response.ok:
            raise failure(
                self._provider, self.name, response.status, response.headers, response.text[:20_000]
            )
        if "html" in response.headers.get("content-type", ""):
            raise TabloopError(
                f"{self._base_url} answered with a web page. Check that it is the API's address, "
                f"with the version, as in {self._provider.base_url}."
            )
        return response

    def _explained(self, error: Unreachable) -> Unreachable:
        """Add this provider's advice to a failure that CORS may have caused."""
        if isinstance(error, MaybeBlocked):
            return MaybeBlocked(f"{error} {self.CORS_ADVICE}".strip())
        return error

    def require_key(self) -> None:
        provider = self._provider
        if provider.key_variable and self._base_url == provider.base_url and not self._api_key:
            raise Denied(f"{provider.label} needs an API key. {key_advice(provider)}", "model")

    def _http(self, patience: float | None = None) -> Http:
        header, prefix = self.KEY_HEADER
        return Http(
            self._base_url,
            self._api_key,
            key_header=header,
            key_prefix=prefix,
            headers=self.HEADERS,
            stall_seconds=patience or self._patience,
        )


def cache_key(prompt: Prompt) -> str:
    """A name for the conversation, by which a provider keeps its requests on the machine that cached them.

    It is a hash of how the prompt begins, so it outlasts a reload and tells nothing that the prompt does not.
    """
    first = next((message.text for message in prompt.messages if isinstance(message, UserMessage)), "")
    return hashlib.sha256(json.dumps([prompt.system, first]).encode()).hexdigest()[:32]


def _replies(prompt: Prompt) -> list[Reply]:
    return [message for message in prompt.messages if isinstance(message, Reply)]


def _estimated_usage(prompt: Prompt, reply_chars: int) -> Usage:
    """Count by length, for a server that reports no usage, so that a spending limit still holds."""
    chars = len(prompt.system) + chars_of(prompt.tools) + chars_in(prompt.messages)
    read = math.ceil(chars / CHARS_PER_TOKEN) + image_count(prompt) * IMAGE_TOKENS
    return Usage(read, math.ceil(reply_chars / CHARS_PER_TOKEN))


def _is_stream(response: Response) -> bool:
    content_type = response.headers.get("content-type", "")
    return response.status == 200 and "json" not in content_type and "html" not in content_type
