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
from tabloop.models.overflow import is_overflow, window_in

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
WRONG_ORDER = re.compile(r"after role 'tool'|roles must alternate")  # Mistral, and its chat templates
# OpenRouter answers with 404 where none of the hosts that the account allows can cache.
_NO_CACHING = re.compile(r"No endpoints found that support .{0,60}cache.control")
_BAD_KEY = re.compile(
    r"API_KEY_INVALID|API key (?:not valid|expired)|(?:invalid|incorrect).api.key|key was reported as leaked",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    r"insufficient.(?:quota|balance|credits?|funds)|credit.balance"  # OpenAI, DeepSeek, Moonshot, Anthropic
    r"|specified (?:workspace )?API usage limits|spend(?:ing)?.limit"  # Anthropic, OpenAI, xAI
    r"|usage_limit_(?:exceeded|reached)|billing_(?:not_active|hard_limit|error)"  # OpenAI, Anthropic
    r"|credits are depleted|spending cap"  # Gemini
    r"|key limit exceeded|budget.(?:has been )?exceeded"  # OpenRouter, LiteLLM
    r"|(?:doesn't|does not) have any credits|run out of credits|blocked_api_access"  # xAI, Groq
    r"|exceeded_current_quota_error|arrearage"  # Moonshot, Alibaba
    r"|reached your (?:session|weekly) usage limit",  # Ollama
    re.IGNORECASE,
)
# Where an error begins to quote the conversation, whose words must not be taken for the server's.
_ECHO = re.compile(r"""["'](?:input|flagged_input|failed_generation)\\*["']:""")
_AFFORDABLE = re.compile(r"can only afford (\d{1,9})")
_RATE_LIMIT = re.compile(
    r"rate.?limit|too many requests|throttl|please wait before|tokens per (?:min|hour|day)", re.IGNORECASE
)
# OpenAI and Groq, of a request that is larger than a whole minute's allowance. Waiting never lets it pass.
_OVER_ALLOWANCE = re.compile(r"Request too large(?!.{0,200}on output tokens)")
_NO_ALLOWANCE = re.compile(r"\blimit: 0\b(?!\.\d)")
_DAILY = re.compile(r"per.?day|\bdaily\b", re.IGNORECASE)
_POLICY = re.compile(
    r"(?:cyber|bio|content|misalignment)_policy|content_filter|ResponsibleAIPolicyViolation"  # OpenAI, Azure
    r"|usage (?:policy|guidelines)|safety system|content filtering policy"  # OpenAI, xAI, Anthropic
    r"|input was flagged|Content Exists Risk|data_inspection_failed",  # OpenRouter, DeepSeek, Alibaba
    re.IGNORECASE,
)
# A wait that the body names. A browser may not read Retry-After unless the server exposes it.
_WAIT = re.compile(
    r'(?:"retryDelay":\s?"|"Retry-After":\s?"?|(?:try again|retry) (?:in|after) )'
    r"(?=\d)(?:(\d{1,4})h)?(?:(\d{1,4})(?:m(?!s|il)| minutes?))?(?:(\d{1,9}(?:\.\d+)?)"
    r'(?: ?(ms|milli)| ?s|(?=["}]|,\s?")))?',
    re.IGNORECASE,
)

# An error in the middle of a stream has no status of its own, only a name.
_STATUS_OF_NAME = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "context_length_exceeded": 400,
    "invalid_request": 400,
    "bio_policy": 400,
    "cyber_policy": 400,
    "content_filter": 400,
    "content_policy_violation": 400,
    "misalignment_policy_violation": 400,
    "data_residency_mismatch": 400,
    "billing_error": 402,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "resource_not_found": 404,
    "model_not_found": 404,
    "request_too_large": 413,
    "too_many_requests": 429,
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


class LowCredit(QuotaExhausted):
    """The balance does not cover the longest reply that the model could write."""

    def __init__(self, message: str, affordable: int) -> None:
        super().__init__(message)
        self.affordable = affordable
        """How many tokens of output it does cover."""


def failure(
    provider: Provider, name: str, status: int, headers: Mapping[str, str], said: str
) -> TabloopError:
    said = redact(said)
    quoted = f"({status}: {message_in(said)})"
    own = _ECHO.split(said, maxsplit=1)[0]
    if refusal := _account_failure(provider, status, headers, own, quoted):
        return refusal
    if "tool_use_failed" in own:  # Groq, of a call that it could not parse. The next may be better.
        return Unusable(f"{name} could not form its call {quoted}.")
    if _OVER_ALLOWANCE.search(own) and _RATE_LIMIT.search(own):
        return ContextOverflow(
            f"One request is more than {name} takes in a minute on this account {quoted}. "
            "Raise the account's limit, or use another model."
        )
    if status == 429 or _RATE_LIMIT.search(message_in(own)):
        return _rate_limit(name, _wait(headers, said), said, quoted)
    if status == 413 or (is_overflow(own) and not _IMAGE_LIMIT.search(own)):
        return ContextOverflow(
            f"The conversation is too long for {name} {quoted}. Start anew, or use a larger model.",
            window=window_in(said),
        )
    if _POLICY.search(own):
        return RequestRejected(str(declined(name, quoted[1:-1])), said)
    if TOOLS_REFUSED.search(said):
        return RequestRejected(f'{name} does not take tools {quoted}. Use the protocol "tags".', said)
    if any(each.search(said) for each in (_CANNOT_SEE, _IMAGE_LIMIT, _BAD_IMAGE, WRONG_ORDER, _NO_CACHING)):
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
    return ImagesRefused(str(rejection), message_in(rejection.said), limit)


def status_of(error: Any) -> int:
    """The HTTP status that an error inside a stream stands for."""
    fields = error if isinstance(error, dict) else {}
    code = str(fields.get("code"))
    if re.fullmatch("[45][0-9][0-9]", code):
        return int(code)
    if "image" in code:  # OpenAI has a dozen codes for an image that it does not take.
        return 400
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


def _account_failure(
    provider: Provider, status: int, headers: Mapping[str, str], said: str, quoted: str
) -> TabloopError | None:
    """What is wrong with the key or the balance, if anything. Providers say that under many statuses."""
    if "CORS requests are not allowed" in said:
        return Denied(
            f"{provider.label} takes no requests from browsers for this organisation {quoted}, as with zero "
            "data retention. Use the command line, or a key of another organisation."
        )
    if "anthropic-workspace-id" in said:
        return Denied(
            f"The key belongs to no single workspace {quoted}. Make one for a workspace. "
            + key_advice(provider),
            "model",
        )
    if "in_flight_budget" in said:  # OpenRouter holds back credit for each request until it has ended.
        return Transient(
            f"Other requests hold the account's credit {quoted}. Try again soon, or add credit.",
            _wait(headers, said),
        )
    if status == 402 or _NO_CREDIT.search(said):
        message = (
            f"The account has no credit left, or is at its spending limit {quoted}. "
            "Add credit or raise the limit, or use another model."
        )
        affordable = _AFFORDABLE.search(said)
        return LowCredit(message, int(affordable[1])) if affordable else QuotaExhausted(message)
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(said)):
        return Denied(f"{provider.label} refused the key {quoted}. {key_advice(provider)}", "model")
    return None


def _rate_limit(name: str, wait: float | None, said: str, quoted: str) -> TabloopError:
    if _NO_ALLOWANCE.search(said):
        return QuotaExhausted(
            f"The key's plan has no quota at all for {name}. Turn on billing, or use another model."
        )
    # Check for a daily quota first: Gemini suggests a wait of seconds even then.
    if _DAILY.search(said):
        return QuotaExhausted(f"The daily quota of {name} is used up. Go on with another model, or tomorrow.")
    if wait is not None and wait > LONGEST_WAIT_SECONDS:
        return QuotaExhausted(
            f"{name} takes no more requests for {wait / 60:.0f} minutes. Go on with another model, or wait."
        )
    return Transient(f"{name} is at its rate limit {quoted}. Try again soon.", wait)


def _wait(headers: Mapping[str, str], said: str) -> float | None:
    if (milliseconds := headers.get("retry-after-ms", "")).isdecimal():
        return float(milliseconds) / 1000
    if (seconds := retry_after(headers)) is not None:
        return seconds
    hours, minutes, rest, is_milli = found.groups() if (found := _WAIT.search(said)) else (None,) * 4
    if not (hours or minutes or rest):
        return None
    return 3600 * int(hours or 0) + 60 * int(minutes or 0) + float(rest or 0) / (1000 if is_milli else 1)


def message_in(said: str) -> str:
    # Hide keys again: decoding the JSON may have revealed one that the server had escaped.
    return " ".join(redact(_innermost(said)).split())[:300].rstrip(".") or "no reason given"


def _innermost(value: Any) -> str:
    """The message of an error, which a gateway may have wrapped in its own, as JSON in a string."""
    while True:
        match value:
            case {"metadata": {"raw": inner}} if inner:  # OpenRouter's own is "Provider returned error".
                value = inner
            case dict() if key := next(filter(value.get, ("error", "message", "detail")), None):
                value = value[key]
            case [first, *_]:
                value = first
            case str():
                try:
                    value = load_json(value)
                except ValueError:
                    return str(value)
            case _:
                return str(value)
