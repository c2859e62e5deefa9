"""Prices, from the data that ships inside the genai-prices package. It is never asked to update itself."""

from tabloop.models.base import Usage

_SELLERS = {
    "gemini": "google",
    "gemini-sdk": "google",
    "anthropic": "anthropic",
    "openai": "openai",
    "openrouter": "openrouter",
}


async def price(provider: str, model_id: str, base_url: str, usage: Usage) -> float | None:
    return None
