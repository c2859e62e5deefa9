"""What a reply costs: the user's price, the provider's bill, nothing for a local model, or a list price.

List prices come from the data that ships inside genai-prices, which is never asked to update itself.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tabloop.errors import TabloopError
from tabloop.hosts import IN_BROWSER
from tabloop.models.base import Usage

# Models that cannot run locally. A local server that offers one is a proxy, so it is not free.
_CLOSED_MODEL = re.compile(r"(?:^|[/.])(?:gpt-\d|o\d|claude-|gemini-)")
# Names that a local server passes on to OpenRouter or to Ollama's cloud.
_FORWARDED_MODEL = re.compile(r"^openrouter/|[:-]cloud$")
_PRIVATE_DOMAINS = (".localhost", ".local", ".lan", ".internal", ".home.arpa")

USUAL_SEARCH_FEE = 0.01
"""In US dollars, for one search by a model whose own fee is not listed."""


class Price(NamedTuple):
    """US dollars per million tokens."""

    input: float
    output: float

    def __str__(self) -> str:
        return f"{self.input:.12g},{self.output:.12g}"


def parse_price(given: Sequence[float] | str) -> Price:
    """Takes two numbers, or the text "IN,OUT"."""
    with suppress(TypeError, ValueError):
        parts = given.replace("$", "").split(",") if isinstance(given, str) else given
        price = Price(*map(float, parts))
        if all(0 <= each < math.inf for each in price):
            return price
    raise TabloopError(
        f"{given!r} is not a price. Give US dollars per million tokens of input and of output, as in 3,15."
    )


async def cost_of(usage: Usage, model_id: str, base_url: str, stated: Price | None) -> float | None:
    """In US dollars, or None if no price is known. A stated price counts cached tokens as any others."""
    if stated:
        tokens: float | None = (usage.input * stated.input + usage.output * stated.output) / 1_000_000
    elif usage.billed is not None:
        return usage.billed
    elif is_private(base_url) and not (_CLOSED_MODEL.search(model_id) or _FORWARDED_MODEL.search(model_id)):
        tokens = 0.0
    elif usage.input:
        tokens = await _listed_cost(
            model_id,
            base_url,
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
        )
    else:
        return None
    if tokens is None or not usage.searches:
        return tokens
    return tokens + usage.searches * (
        await _listed_cost(model_id, base_url, web_searches=1) or USUAL_SEARCH_FEE
    )


def is_private(url: str) -> bool:
    """Whether it is on this machine or a private network, going by the address alone."""
    host = urlsplit(url).hostname or ""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_PRIVATE_DOMAINS)


async def _listed_cost(model_id: str, base_url: str, **used: Any) -> float | None:
    sellers: list[dict[str, Any]] = (
        [{"provider_api_url": base_url}] if base_url.startswith("https://") else []
    )
    if _CLOSED_MODEL.search(model_id):
        sellers.append({"provider_id": "openrouter" if "/" in model_id else None})
    if not (sellers and await _load_prices()):
        return None
    import genai_prices

    for seller in sellers:
        with suppress(LookupError, ValueError):
            return float(genai_prices.calc_price(genai_prices.Usage(**used), model_id, **seller).total_price)
    return None


async def _load_prices() -> bool:
    if IN_BROWSER:
        from tabloop.hosts.browser.packages import load_packages
        from tabloop.hosts.browser.placeholders import placeholders

        try:
            await load_packages("genai-prices", "typing-extensions")
        except TabloopError:
            return False  # The cost is then unknown. Raising would lose a reply that has been paid for.
        # These two, ten times its size, serve only to download new prices.
        with placeholders("pydantic", "httpx2"):
            import genai_prices  # noqa: F401
    return True
