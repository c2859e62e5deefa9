"""OpenRouter: Chat Completions, and a sign-in that gives a static page a key (OAuth with PKCE)."""

import base64
import hashlib
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar
from urllib.parse import urlencode

from tabloop.errors import Denied, NotFound
from tabloop.hosts.http import Http, origin_of
from tabloop.hosts.secrets import register_secret
from tabloop.models.base import Findings, Prompt
from tabloop.models.fields import Json, count, sources_in
from tabloop.models.openai_chat import OpenAIChat, usage_of, within_credit
from tabloop.models.providers import PROVIDERS
from tabloop.models.remote import MAX_SEARCHES, SEARCH_INSTRUCTIONS, cache_key
from tabloop.models.streaming import ReplyBuilder


class OpenRouter(OpenAIChat):
    """Chat Completions with caching and stated costs, and a connection test that also checks the key."""

    OPTIONAL_FIELDS: ClassVar[Mapping[str, str]] = {
        **OpenAIChat.OPTIONAL_FIELDS,
        "cache_control": "cache.control",
        "session_id": "session_id",
    }
    SEARCHING_MODELS = ".+"
    _states_costs = True

    async def is_priced(self) -> bool:
        return self._states_costs or await super().is_priced()

    async def _stream(self, prompt: Prompt, builder: ReplyBuilder) -> None:
        await super()._stream(prompt, builder)
        if builder.ended:  # A proxy in front of it may drop the cost.
            self._states_costs = builder.usage.billed is not None

    def _body(self, prompt: Prompt) -> Json:
        # Claude caches only when asked, and each of a model's hosts has a cache of its own.
        return super()._body(prompt) | {
            "cache_control": {"type": "ephemeral"},
            "session_id": cache_key(prompt),
        }

    async def _search(self, query: str) -> Findings:
        body = {
            "model": self._model_id,
            "messages": [
                {"role": "system", "content": SEARCH_INSTRUCTIONS},
                {"role": "user", "content": query},
            ],
            "tools": [{"type": "openrouter:web_search", "parameters": {"max_uses": MAX_SEARCHES}}],
        }
        answer = await within_credit(partial(self._whole_answer, "/chat/completions"), body)
        choice, usage = answer["choices"][0], answer.get("usage") or {}
        message, reason = choice["message"], choice.get("finish_reason")
        tool_use = usage.get("server_tool_use_details") or usage.get("server_tool_use")
        return Findings(
            str(message.get("content") or ""),
            sources_in(note.get("url_citation") for note in message.get("annotations") or ()),
            replace(usage_of(usage), searches=count(tool_use, "web_search_requests")),
            f"OpenRouter says: {reason}." if reason in ("error", "content_filter") else "",
        )

    async def offered_models(self) -> list[str]:
        with suppress(NotFound):
            await self._get("/key")  # The list is public, so it says nothing about the key.
        return await super().offered_models()


@dataclass(frozen=True)
class SignIn:
    """A sign-in that has begun."""

    url: str
    """Where to send the user. They come back to the callback with `?code=`."""
    verifier: str = field(repr=False)
    """To keep until then. Without it the code is worthless, so a link from someone else signs nobody in."""


def start_sign_in(callback_url: str, base_url: str | None = None) -> SignIn:
    verifier = secrets.token_urlsafe(48)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()
    query = {"callback_url": callback_url, "code_challenge": challenge, "code_challenge_method": "S256"}
    return SignIn(
        f"{origin_of(base_url or PROVIDERS['openrouter'].base_url)}/auth?{urlencode(query)}", verifier
    )


async def finish_sign_in(code: str, verifier: str, base_url: str | None = None) -> str:
    """The user's new API key."""
    body = {"code": code, "code_verifier": verifier, "code_challenge_method": "S256"}
    response = await Http(base_url or PROVIDERS["openrouter"].base_url).request(
        "POST", "/auth/keys", json=body
    )
    answer = response.json() if response.ok else None
    if not (isinstance(answer, dict) and isinstance(key := answer.get("key"), str)):
        raise Denied(f"OpenRouter did not accept the sign-in ({response.status}). Sign in again.", "model")
    register_secret(key)
    return key
