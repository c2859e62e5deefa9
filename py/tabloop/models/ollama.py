"""Ollama: Chat Completions, with a small window that it overruns in silence."""

from tabloop.models.fields import count, records
from tabloop.models.openai_chat import OpenAIChat


class Ollama(OpenAIChat):
    CORS_ADVICE = "If Ollama is running, add this page's origin to OLLAMA_ORIGINS and restart it."

    async def _real_window(self, from_llama_cpp: bool) -> int:
        """It tells only for a model that is loaded, which this one now is."""
        loaded = records(await self._about_server("/api/ps"), "models", "name")
        names = (self._model_id, f"{self._model_id}:latest")
        return next((count(model, "context_length") for model in loaded if model["name"] in names), 0)
