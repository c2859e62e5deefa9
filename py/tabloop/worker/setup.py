"""What the settings ask: which providers there are, whose key this is, and whether it works."""

import re
import secrets
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from tabloop.errors import Denied, TabloopError, did_you_mean
from tabloop.forges.address import with_saved_token
from tabloop.hosts import current_host
from tabloop.hosts.secrets import GITHUB_PREFIXES, restore_secret
from tabloop.models.providers import PROVIDERS, get_model, list_models, saved_key
from tabloop.worker.dispatch import emit

_TRAINING = "Google may train on what a free key sends. For private code, use a key with billing switched on."
_ADVICE = {
    "gemini": _TRAINING,
    "gemini-sdk": f"Downloads 23 MB. {_TRAINING}",
    "ollama": "Ollama must allow this page: add its address to OLLAMA_ORIGINS.",
    "openai-chat": "Any server that speaks Chat Completions and allows this page's origin (CORS).",
}

_KEY_PREFIXES = {
    "gemini": ("AIza", "AQ."),
    "anthropic": ("sk-ant-",),
    "openrouter": ("sk-or-",),
    "openai": ("sk-proj-", "sk-svcacct-"),
}


def providers() -> list[dict[str, Any]]:
    """The default comes first."""
    return [
        {**asdict(provider), "advice": _ADVICE.get(provider.id, ""), "signs_in": provider.id == "openrouter"}
        for provider in PROVIDERS.values()
    ]


def provider_for(api_key: str, provider: str, base_url: str) -> str:
    """The provider whose key this is, so that one pasted key is enough and goes to no other company."""
    key, chosen = api_key.strip(), PROVIDERS[provider]
    if key.startswith(GITHUB_PREFIXES):
        raise TabloopError("That is a GitHub token. It belongs under Repository; a model's key goes here.")
    if not chosen.key_page or base_url not in ("", chosen.base_url):
        return provider  # A server of the user's own may pass anyone's key on.
    for owner, prefixes in _KEY_PREFIXES.items():
        if key.startswith(prefixes) and PROVIDERS[owner].base_url != chosen.base_url:
            return owner
    if key.startswith("sk-") and provider.startswith("gemini"):
        raise TabloopError(
            "That is not a Gemini key, and several providers' keys look like it. Choose yours."
        )
    return provider


async def check_model(
    provider: str, name: str, base_url: str, api_key: str, protocol: str, price: str
) -> dict[str, Any]:
    """Test the connection by listing the models, which spends no quota, and work out what to save."""
    chosen = PROVIDERS[provider]
    if provider == "openai-chat" and not base_url:  # or else another company's key would go to OpenAI
        raise TabloopError("Give the server's base URL, with the version, as in http://localhost:1234/v1.")
    base_url = base_url or chosen.base_url
    restore_secret(api_key.strip())
    api_key = api_key.strip() or saved_key(chosen, base_url) or ""
    if chosen.key_page and base_url == chosen.base_url and not api_key:
        raise Denied("Paste a key first.", "model")

    name = name.removeprefix(f"{provider}:") or chosen.default_model
    models, problem = [], None
    try:
        models = await list_models(provider, base_url, api_key)
    except TabloopError as error:
        if not name:
            raise
        problem = {"kind": error.kind, "message": str(error)}
    if not (name or models):
        raise TabloopError("The server lists no models. Load one there, or type its name here.")

    model = get_model(
        f"{provider}:{name or models[0]}", base_url=base_url, api_key=api_key, price=price or None
    )
    settings = {"model": model.name, "api_key": api_key}
    if provider == "openai-chat" or model.settings["base_url"] != chosen.base_url:
        settings["base_url"] = model.settings["base_url"]
    if protocol:
        settings["protocol"] = protocol
    if price:
        settings["price"] = model.settings["price"]
    return {
        "settings": settings,
        "models": models,
        "problem": problem or _unlisted(name or models[0], models),
    }


def _unlisted(name: str, models: list[str]) -> dict[str, str] | None:
    """A problem, if the server lists models and `name` is none of them. It may still know the name."""
    # Ollama lists NAME:latest, Anthropic NAME-DATE, and OpenRouter takes NAME:VARIANT.
    short_names = {re.sub(r":latest$|-\d{8}$", "", model) for model in models}
    is_variant = "/" in name and name.rpartition(":")[0] in models
    if not models or is_variant or name.removeprefix("models/") in {*models, *short_names}:
        return None
    hint = did_you_mean(name, models) or " Pick one under Model."
    return {"kind": "unlisted", "message": f"The server does not list {name}.{hint}"}


async def examine() -> dict[str, str]:
    """Try the saved repository and model, and emit each finding."""
    from tabloop import doctor

    saved = current_host().saved_repository()
    with suppress(TabloopError):  # The doctor says what is wrong with it.
        saved = with_saved_token(saved)
    examination = await doctor.examine(saved, get_model, emit)
    return {"grade": examination.grade, "summary": examination.summary, "report": examination.report}


def begin_sign_in(return_page: str) -> dict[str, str]:
    from tabloop.models.openrouter import start_sign_in

    # OpenRouter also hands out codes that need no verifier, so it takes `state` to keep out a stranger's.
    state = secrets.token_urlsafe()
    return {**asdict(start_sign_in(f"{return_page}?state={state}")), "state": state}


async def end_sign_in(code: str | None, verifier: str) -> str:
    from tabloop.models.openrouter import finish_sign_in

    if not code:
        raise Denied("The sign-in was not completed. Try again, or paste a key.", "model")
    return await finish_sign_in(code, verifier)


async def forget_package_consents() -> None:
    from tabloop.tools.workbench.consent import CONSENTS

    await current_host().store.drop(CONSENTS)
