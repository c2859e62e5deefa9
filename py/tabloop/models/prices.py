"""Prices, from the data that ships inside the genai-prices package. It is never asked to update itself."""

import re
from contextlib import suppress
from typing import Any

from tabloop.errors import TabloopError
from tabloop.hosts import IN_BROWSER
from tabloop.models.base import Usage

# Whatever the address, only their makers can run these. Any other model may be running for free.
_CLOSED_MODEL = re.compile(r"(?:^|/)(?:gpt-\d|o\d|claude-|gemini-)")


async def price(model_id: str, base_url: str, usage: Usage) -> float | None:
    """None where the model is unknown, or the server did not say what was used."""
    sellers: list[dict[str, Any]] = (
        [{"provider_api_url": base_url}] if base_url.startswith("https://") else []
    )
    if _CLOSED_MODEL.search(model_id):
        sellers.append({"provider_id": "openrouter" if "/" in model_id else None})
    if not (sellers and usage.input and await _load_prices()):
        return None
    import genai_prices

    for seller in sellers:
        with suppress(LookupError, ValueError):
            tokens = genai_prices.Usage(
                input_tokens=usage.input,
                output_tokens=usage.output,
                cache_read_tokens=usage.cache_read,
                cache_write_tokens=usage.cache_write,
            )
            return float(genai_prices.calc_price(tokens, model_id, **seller).total_price)
    return None


async def _load_prices() -> bool:
    if IN_BROWSER:
        from tabloop.hosts.browser.packages import load_packages
        from tabloop.hosts.browser.placeholders import placeholders

        try:
            await load_packages("genai-prices", "typing-extensions")
        except TabloopError:
            return False  # A reply that has been paid for is worth more than its price.
        # These two, ten times its size, serve only to download new prices.
        with placeholders("pydantic", "httpx2"):
            import genai_prices  # noqa: F401
    return True
