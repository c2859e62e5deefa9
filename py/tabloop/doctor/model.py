"""Tries the model: it must call a tool in a streamed reply, and then answer from the tool's result."""

import random
from collections.abc import Callable

from tabloop.doctor.examination import Examination, Graded
from tabloop.hosts import IN_BROWSER
from tabloop.models.base import Message, Model, Prompt, Reply, ToolResult, UserMessage
from tabloop.models.providers import PROVIDERS
from tabloop.models.window import RAISE_IT
from tabloop.tools.base import Tool

SMALLEST_WINDOW = 8000
"""In tokens. Below it, a run's instructions and tools leave little room for files."""

MOST_REPLIES = 2
"""For each of the two steps, so that a model can put right a slip, as it can in a run."""

_FILE = "code.txt"
_SYSTEM = "You work in a repository. Use the tools to look at its files, and never guess what they hold."
_GOAL = f"Read the file {_FILE} and tell me the number in it."
_PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
_READ = Tool("fs_read", "Read a file.", _PATH, str, read_only=True)
_CHOOSE_TAGS = "set Tool calls to “Tags in the text”" if IN_BROWSER else "give --protocol tags"


async def examine_model(examination: Examination, choose_model: Callable[[], Model]) -> None:
    trials = _ModelTrials(examination, choose_model)
    if await examination.attempt("Tool call", trials.call):
        await examination.attempt("Tool result", trials.result)
    else:
        examination.note("Tool result", "untried", "That needs a call first.")


class _ModelTrials:
    """One short conversation. It holds nothing of the user's, and no tool really runs."""

    def __init__(self, examination: Examination, choose_model: Callable[[], Model]) -> None:
        self._mask = examination.mask
        self._choose_model = choose_model
        self._number = str(random.randrange(100, 1000))
        self._messages: list[Message] = [UserMessage(_GOAL)]
        self._pieces = 0

    async def call(self) -> Graded:
        self._model = model = self._choose_model()
        self._mask.hide_server(model.settings.get("base_url", ""))
        if _may_be_private(model):
            self._mask.hide({model.name.partition(":")[2]: "MODEL"})
        name = self._mask.over(model.name)
        for _ in range(MOST_REPLIES):
            reply = await self._step()
            in_tags = model.settings.get("protocol") == "tags"
            if any(not call.error and _is_right(call.name, call.params) for call in reply.calls):
                return "passed", f"{name} made one, {'in tags' if in_tags else 'natively'}."
            if not (reply.calls or reply.correction):
                break
        if in_tags or reply.calls:
            return "failed", f"{name} did not make the call that it was asked for. Use a stronger model."
        return "failed", f"{name} made none. Its server may drop tools: {_CHOOSE_TAGS}."

    async def result(self) -> Graded:
        for _ in range(MOST_REPLIES):
            reply = await self._step()
            if not (reply.calls or reply.correction):
                break
        if reply.calls or self._number not in reply.text:
            return "failed", "The model did not answer from the result. Use a stronger one."
        if (window := self._model.context_window) < SMALLEST_WINDOW:
            return (
                "limited",
                f"The model answered from it, but its context is only {window} tokens. {RAISE_IT}",
            )
        arrival = f"streamed in {self._pieces} pieces" if self._pieces > 1 else "in one piece"
        return "passed", f"The model answered from it, {arrival}."

    async def _step(self) -> Reply:
        """Ask once, and answer each call."""
        pieces: list[str] = []
        prompt = Prompt(_SYSTEM, list(self._messages), [_READ])
        reply = await self._model.reply(prompt, lambda kind, text: pieces.append(text))
        self._pieces = len(pieces)
        self._messages.append(reply)
        for call in reply.calls:
            wrong = call.error or ("" if _is_right(call.name, call.params) else f"Use fs_read on {_FILE}.")
            content = wrong or f"The number is {self._number}."
            self._messages.append(ToolResult(call.id, call.name, content, is_error=bool(wrong)))
        if reply.correction:
            self._messages.append(UserMessage(reply.correction))
        return reply


def _may_be_private(model: Model) -> bool:
    """Whether its user may have named it: it is fine-tuned, or not on a hosted provider's own server."""
    provider_id, _, name = model.name.partition(":")
    provider = PROVIDERS.get(provider_id)
    hosted = provider and provider.key_variable and model.settings.get("base_url") == provider.base_url
    return not hosted or name.startswith(("ft:", "tunedModels/", "@preset/"))


def _is_right(tool: str, params: dict[str, object]) -> bool:
    return tool == _READ.name and str(params.get("path")).endswith(_FILE)
