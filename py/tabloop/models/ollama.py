"""Ollama: Chat Completions, with a small window that it overruns in silence."""

from contextlib import suppress

from tabloop.errors import TabloopError
from tabloop.models.base import OnDelta, Prompt, Reply
from tabloop.models.fields import count, records
from tabloop.models.openai_chat import OpenAIChat


class Ollama(OpenAIChat):
    CORS_ADVICE = "If Ollama is running, add this page's origin to OLLAMA_ORIGINS and restart it."
    _asked_for_window = False

    async def reply(self, prompt: Prompt, on_delta: OnDelta) -> Reply:
        reply = await super().reply(prompt, on_delta)
        if not self._asked_for_window:
            self._asked_for_window = True
            with suppress(TabloopError):
                await self._learn_window()
        return reply

    async def _learn_window(self) -> None:
        """Ollama drops old messages rather than refuse them, and tells its window only for a loaded model."""
        loaded = await self._request("GET", self._base_url.removesuffix("/v1") + "/api/ps")
        for model in records(loaded, "models", "name"):
            if model["name"] in (self._model_id, f"{self._model_id}:latest"):
                self.context_window = count(model, "context_length") or self.context_window
