"""The providers, and how a name, the environment and the saved settings select a model."""

import re
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from tabloop.errors import TabloopError, did_you_mean
from tabloop.hosts import current_host
from tabloop.hosts.http import origin_of
from tabloop.models.base import Provider
from tabloop.models.prices import parse_price
from tabloop.models.protocols import NativeProtocol, TagProtocol
from tabloop.models.wrapper import ModelWrapper

if TYPE_CHECKING:
    from tabloop.models.remote import RemoteModel

DEFAULT_PROVIDER = "gemini"


_GEMINI = (
    "https://generativelanguage.googleapis.com/v1beta",
    "gemini-flash-latest",
    "GEMINI_API_KEY",
    "https://aistudio.google.com/apikey",
    ("GEMINI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"),
)

PROVIDERS = {
    provider.id: provider
    for provider in (
        Provider("gemini", "Gemini", "gemini.Gemini", *_GEMINI),
        Provider(
            "anthropic",
            "Anthropic",
            "anthropic.Anthropic",
            "https://api.anthropic.com/v1",
            "claude-sonnet-5-5",
            "ANTHROPIC_API_KEY",
            "https://platform.claude.com/settings/keys",
            ("ANTHROPIC_BASE_URL",),
        ),
        Provider(
            "openai",
            "OpenAI",
            "openai_responses.OpenAIResponses",
            "https://api.openai.com/v1",
            "gpt-6.2-sol",
            "OPENAI_API_KEY",
            "https://platform.openai.com/api-keys",
            ("OPENAI_BASE_URL",),
        ),
        Provider(
            "openrouter",
            "OpenRouter",
            "openrouter.OpenRouter",
            "https://openrouter.ai/api/v1",
            "openrouter/auto",
            "OPENROUTER_API_KEY",
            "https://openrouter.ai/settings/keys",
            ("OPENROUTER_BASE_URL",),
        ),
        Provider("ollama", "Ollama", "openai_chat.Ollama", "http://localhost:11434/v1"),
        Provider(
            "openai-chat",
            "OpenAI-compatible server",
            "openai_chat.OpenAIChat",
            "https://api.openai.com/v1",
            key_variable="OPENAI_API_KEY",
            url_variables=("OPENAI_BASE_URL",),
        ),
        Provider("gemini-sdk", "Gemini (google-generativeai)", "gemini_sdk.GeminiSdk", *_GEMINI),
    )
}


def get_model(
    name: str | None = None,
    *,
    base_url: str | None = None,
    api_key: str | None = None,
    protocol: str | None = None,
    price: Sequence[float] | str | None = None,
) -> ModelWrapper:
    """The model called `provider:name`. What is left out comes from the saved settings or the environment.

    `protocol` is "native" or "tags"; left out, it is native unless the server refuses tools.
    `price` is `(input, output)` in US dollars per million tokens, and replaces any list price.
    """
    host = current_host()
    saved = host.saved_model()
    provider, model_id = _split(name or saved.get("model") or DEFAULT_PROVIDER)
    # An address or key that was saved for one provider means nothing to another.
    saved_for = saved.get("model", provider.id).partition(":")[0].strip().lower()
    if saved_for != provider.id:
        saved = {}
    saved_url = _tidy(saved.get("base_url") or _url_in_variable(provider) or provider.base_url)
    base_url = _tidy(base_url or saved_url)
    if base_url == saved_url:
        api_key = api_key or saved.get("api_key", api_key)
        protocol = protocol or saved.get("protocol")
    if price is None and "price" in saved and _describes(saved, model_id, base_url):
        price = saved["price"]
    if api_key is None:
        api_key = saved_key(provider, base_url) or key_from_environment(provider, base_url)
    if protocol and protocol not in ("native", "tags"):
        raise TabloopError(f'There is no protocol {protocol!r}. Use "native" or "tags".')
    if provider.id == "gemini-sdk":
        if protocol == "native":
            raise TabloopError(
                f"gemini-sdk has only the tag protocol. For native calls use gemini:{model_id}."
            )
        protocol = "tags"
    module, _, class_name = provider.implementation.partition(".")
    implementation: type[RemoteModel] = getattr(import_module(f"tabloop.models.{module}"), class_name)
    stated = None if price is None else parse_price(price)
    model = implementation(provider, model_id, base_url, api_key, stated)
    return TagProtocol(model) if protocol == "tags" else NativeProtocol(model, strict=protocol == "native")


async def list_models(provider: str, base_url: str | None = None, api_key: str | None = None) -> list[str]:
    """The models that a server offers for chat, without the `provider:`. It spends no quota."""
    return list(await get_model(f"{provider}:any", base_url=base_url, api_key=api_key).offered_models())


def saved_key(provider: Provider, base_url: str) -> str | None:
    """The key that a tab has saved for just this provider at just this address."""
    host = current_host()
    for saved in (host.saved_model(), *host.saved_keys("model")):
        saved_for = saved.get("model", "").partition(":")[0].strip().lower()
        same_url = _tidy(saved.get("base_url", provider.base_url)) == _tidy(base_url)
        if saved_for == provider.id and same_url and "api_key" in saved:
            return saved["api_key"]
    return None


def key_from_environment(provider: Provider, base_url: str) -> str | None:
    """The key that may go to `base_url`.

    TABLOOP_API_KEY goes to any server. A provider's variable goes only to the provider's own host, or to
    the address in its own base URL variable.
    """
    environment, named = current_host().environment, _url_in_variable(provider)
    if key := environment.get("TABLOOP_API_KEY", "").strip():
        return key
    is_own = origin_of(base_url) == origin_of(provider.base_url) or base_url == named
    return environment.get(provider.key_variable) if provider.key_variable and is_own else None


def _url_in_variable(provider: Provider) -> str | None:
    values = (_tidy(current_host().environment.get(name, "")) for name in provider.url_variables)
    url = next(filter(None, values), None)
    # Anthropic's and Google's own clients add the version, so their variables usually lack it.
    if url and provider.id.startswith(("anthropic", "gemini")) and not re.search(r"/v\d\w*$", url):
        return f"{url}/{provider.base_url.rpartition('/')[2]}"
    return url


def _describes(saved: dict[str, str], model_id: str, base_url: str) -> bool:
    """Whether the saved settings name no other model and no other server."""
    same_model = "model" not in saved or _split(saved["model"])[1] == model_id
    return same_model and _tidy(saved.get("base_url", base_url)) == base_url


def _split(name: str) -> tuple[Provider, str]:
    prefix, _, model_id = (part.strip() for part in name.partition(":"))
    provider = PROVIDERS.get(prefix.lower())
    if provider is None:
        hint = did_you_mean(prefix.lower(), PROVIDERS, cutoff=0.7, suffix=f":{model_id or 'NAME'}")
        raise TabloopError(
            f"{name!r} names no provider.{hint} Write provider:name, with one of {', '.join(PROVIDERS)}."
        )
    if not (model_id or provider.default_model):
        raise TabloopError(f"{provider.id} has no default model. Name one, as in {provider.id}:NAME.")
    return provider, model_id or provider.default_model


def _tidy(base_url: str) -> str:
    """Strip the endpoint from an address: servers' docs often show it, and people paste that."""
    return base_url.strip().rstrip("/").removesuffix("/chat/completions")
