"""Asking the person at the editor: for permission, and the agent's own questions."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn, TypeVar

import acp
from acp import schema

from tabloop.cli.editor import cards
from tabloop.loop.config import Approval, Question

MAX_LABEL_CHARS = 50

T = TypeVar("T")

Choices = Mapping[schema.PermissionOptionKind, str]
"""The label of each button, by its kind."""


@dataclass
class EditorQuestions:
    """The questions of one session. An editor that fails to ask has answered no."""

    client: acp.Client
    session: str
    flush: Callable[[], Awaitable[None]]
    """Waits until the editor has every update, and so knows the call that a question is about."""
    cancel_turn: Callable[[], None]

    async def choose(
        self, card: schema.ToolCallUpdate, choices: Choices
    ) -> schema.PermissionOptionKind | None:
        options = [schema.PermissionOption(option_id=k, name=name, kind=k) for k, name in choices.items()]
        reply = await self._reply(lambda: self.client.request_permission(self.session, card, options))
        if reply is None:
            return None
        if not isinstance(outcome := reply.outcome, schema.AllowedOutcome):
            await self._cancelled()
        return next((kind for kind in choices if kind == outcome.option_id), None)

    async def approve(self, question: Question) -> Approval:
        card = schema.ToolCallUpdate(
            tool_call_id=question.id,
            title=cards.title_of(question.name, question.params),
            kind=cards.kind_of(question.name),
            content=cards.arguments(question.params),
            raw_input=question.params,
        )
        covered = cards.one_line(", ".join(question.scope)) or question.name
        covered = covered if len(covered) <= MAX_LABEL_CHARS else "the same again"
        chosen = await self.choose(
            card,
            {
                "allow_once": "Allow",
                "allow_always": f"Allow {covered} in this session",
                "reject_once": "Reject",
            },
        )
        return Approval(chosen in ("allow_once", "allow_always"), always=chosen == "allow_always")

    async def answer(self, question: str, options: Sequence[str]) -> str | None:
        """For `ask_user`: a form with the options, and a field for the user's own words."""
        words = schema.ElicitationStringPropertySchema(title="Your own answer" if options else "Your answer")
        choice = schema.ElicitationStringPropertySchema(title="Choose one", enum=list(options))
        fields = {"choice": choice, "answer": words} if options else {"answer": words}
        form = schema.ElicitationFormSessionMode(
            session_id=self.session,
            requested_schema=schema.ElicitationSchema(type="object", properties={**fields}),
        )
        reply = await self._reply(lambda: self.client.create_elicitation(question, form))
        given = reply.content or {} if isinstance(reply, schema.AcceptElicitationResponse) else {}
        return "\n".join(dict.fromkeys(str(given[name]) for name in fields if given.get(name))) or None

    async def _reply(self, ask: Callable[[], Awaitable[T]]) -> T | None:
        await self.flush()
        try:
            return await ask()
        except (acp.RequestError, ValueError):
            return None
        except ConnectionError:
            await self._cancelled()

    async def _cancelled(self) -> NoReturn:
        """End the turn, and leave the question unanswered."""
        self.cancel_turn()
        while True:
            await asyncio.Event().wait()
