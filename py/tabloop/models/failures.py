"""Turning a provider's error reply into a `TabloopError`. Formats differ, so this matches on the text."""

import re
from collections.abc import Mapping
from typing import Any

from tabloop.errors import Denied, NotFound, TabloopError, Transient
from tabloop.hosts import IN_BROWSER
from tabloop.hosts.http import origin_of, retry_after
from tabloop.hosts.retry import LONGEST_WAIT_SECONDS
from tabloop.hosts.secrets import redact
from tabloop.hosts.untrusted import load_json
from tabloop.models.base import ContextOverflow, ImagesRefused, Provider, QuotaExhausted

TOOLS_REFUSED = re.compile(
    r"(?:not|n't|that) support (?:\w+ )?(?:tool|function)|tools param requires|enable-auto-tool-choice"
    r"|(?:tools?|tool[ _](?:use|calling|calls|choice)|function[ _]calling)\W{0,3}(?: (?:is|are))? "
    r"(?:not (?:currently )?(?:supported|enabled|available|allowed)|unsupported)"
    r"|(?:unsupported|unknown|unrecognized)[\w :]{0,30}\W{1,4}tools\b",
    re.IGNORECASE,
)
_CANNOT_SEE = re.compile(
    r"(?:not|n't|that) support (?:images|image input|vision|multimodal)"  # OpenRouter, Ollama, LM Studio
    r"|image(?:s| inputs?)(?: modality)? (?:is|are) not (?:supported|enabled)"  # llama.cpp, Mistral, Gemini
    r"|image_url is only supported by certain models"  # OpenAI
    r"|unknown variant `image_url`"  # DeepSeek
    r"|content must be a string"  # Groq
    r"|is not a multimodal model"  # vLLM
    r"|missing data required for image input",  # Ollama
    re.IGNORECASE,
)
_IMAGE_LIMIT = re.compile(
    r"(?:at most|up to|maximum of) (\d{1,4}) image|images exceeds the maximum allowed of (\d{1,4})",
    re.IGNORECASE,
)
# Local servers answer these with 500, though no retry can help.
_BAD_IMAGE = re.compile(r"(?:failed|unable) to \w+ (?:\w+ )?image|image: unknown format", re.IGNORECASE)
_OVERFLOW = re.compile(
    r"context_length_exceeded|maximum context length|exceeds? (?:the )?(?:available |model's )?context"
    r"|(?:prompt|input) is too long|maximum number of tokens allowed|maximum prompt length"
    r"|request too large|greater than the context length",
    re.IGNORECASE,
)
_WINDOW = re.compile(r'(?:"n_ctx":\s?|(?:context|prompt) length is |tokens allowed \(?|tokens > )(\d{4,8})')
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (?:not valid|expired)|invalid.api.key", re.IGNORECASE)
_DAILY = re.compile(r"per.?day|\bdaily\b", re.IGNORECASE)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|specified API usage limits", re.IGNORECASE)
_RETRY_DELAY = re.compile(r'"retryDelay":\s?"(\d{1,9}(?:\.\d+)?)s"')

# An error in the middle of a stream has no status of its own, only a name.
_STATUS_OF_NAME = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "context_length_exceeded": 400,
    "bio_policy": 400,
    "misalignment_policy_violation": 400,
    "data_residency_mismatch": 400,
    "billing_error": 402,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}


class RequestRejected(TabloopError):
    """The server refused the request. `said` is its whole reply, used to adapt the next request."""

    def __init__(self, message: str, said: str) -> None:
        super().__init__(message)
        self.said = said


class Unusable(Transient):
    """The reply was blank or garbled."""


def failure(
    provider: Provider, name: str, status: int, headers: Mapping[str, str], said: str
) -> TabloopError:
    said = redact(said)
    quoted = f"({status}: {_message_in(said)})"
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(said)):
        return Denied(f"{provider.label} refused the key {quoted}. {key_advice(provider)}", "model")
    if status == 402 or _NO_CREDIT.search(said):
        return QuotaExhausted(f"The account has no credit left {quoted}. Add some, or use another model.")
    # OpenAI answers 429 to a request that is larger than a whole minute's allowance, and so never passes.
    if status == 429 and "Request too large" not in said:
        return _rate_limit(name, _wait(headers, said), said, quoted)
    if status == 413 or _OVERFLOW.search(said):
        window = _WINDOW.search(said)
        return ContextOverflow(
            f"The conversation is too long for {name} {quoted}. Start anew, or use a larger model.",
            window=int(window[1]) if window else None,
        )
    if TOOLS_REFUSED.search(said):
        return RequestRejected(f'{name} does not take tools {quoted}. Use the protocol "tags".', said)
    if any(pattern.search(said) for pattern in (_CANNOT_SEE, _IMAGE_LIMIT, _BAD_IMAGE)):
        return RequestRejected(f"{name} refused the request {quoted}. Use another model.", said)
    if status == 403:
        return Denied(
            f"{provider.label} denied access {quoted}. Check that the key may use this model. "
            + key_advice(provider),
            "model",
        )
    if status in (404, 405):
        return NotFound(
            f"{provider.label} does not know the model or the address {quoted}. "
            f"Check the name, and that the base URL ends with the version, as in {provider.base_url}."
        )
    if (status in (408, 409) or status >= 500) and headers.get("x-should-retry") != "false":
        return Transient(f"{provider.label} failed {quoted}. Try again soon.", _wait(headers, said))
    return RequestRejected(
        f"{name} refused the request {quoted}. Check its settings, or use another model.", said
    )


def images_refused(rejection: RequestRejected) -> ImagesRefused:
    """The same refusal, of a request that held images."""
    stated = _IMAGE_LIMIT.search(rejection.said)
    limit = int(stated[1] or stated[2]) if stated else 0 if _CANNOT_SEE.search(rejection.said) else None
    return ImagesRefused(str(rejection), _message_in(rejection.said), limit)


def status_of(error: Any) -> int:
    """The HTTP status that an error inside a stream stands for."""
    fields = error if isinstance(error, dict) else {}
    code = str(fields.get("code"))
    if re.fullmatch("[45][0-9][0-9]", code):
        return int(code)
    return _STATUS_OF_NAME.get(code) or _STATUS_OF_NAME.get(str(fields.get("type")), 500)


def declined(name: str, reason: str) -> TabloopError:
    return TabloopError(f"{name} declined to answer ({reason}). Reword the request, or use another model.")


def key_advice(provider: Provider) -> str:
    where = f" from {provider.key_page}" if provider.key_page else ""
    if IN_BROWSER:
        return f"Put a key{where} in the settings."
    if not provider.key_variable:
        return f"Put a key{where} in TABLOOP_API_KEY."
    return (
        f"Put a key{where} in {provider.key_variable}, which goes only to {origin_of(provider.base_url)} or "
        f"to the address in {provider.url_variables[0]}; or in TABLOOP_API_KEY, which goes to any server "
        "and is used first."
    )


def _rate_limit(name: str, wait: float | None, said: str, quoted: str) -> TabloopError:
    # Check for a daily quota first: Gemini suggests a wait of seconds even then.
    if _DAILY.search(said):
        return QuotaExhausted(f"The daily quota of {name} is used up. Go on with another model, or tomorrow.")
    if wait is not None and wait > LONGEST_WAIT_SECONDS:
        return QuotaExhausted(
            f"{name} takes no more requests for {wait / 60:.0f} minutes. Go on with another model, or wait."
        )
    return Transient(f"{name} is at its rate limit {quoted}. Try again soon.", wait)


def _wait(headers: Mapping[str, str], said: str) -> float | None:
    if delay := _RETRY_DELAY.search(said):
        return float(delay[1])
    if (milliseconds := headers.get("retry-after-ms", "")).isdecimal():
        return float(milliseconds) / 1000
    return retry_after(headers)


def _message_in(said: str) -> str:
    try:
        value = load_json(said)
    except ValueError:
        value = said
    while isinstance(value, dict | list) and value:
        if isinstance(value, list):
            value = value[0]
        elif inner := next((value[key] for key in ("error", "message", "detail") if value.get(key)), None):
            value = inner
        else:
            break
    # Hide keys again: decoding the JSON may have revealed one that the server had escaped.
    return " ".join(redact(str(value)).split())[:300].rstrip(".") or "no reason given"
