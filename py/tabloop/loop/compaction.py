"""Making room: the older turns give way to a summary. A cut never parts a call from its result."""

from collections.abc import Sequence

from tabloop.loop.actions import Agent
from tabloop.loop.conversation import CHARS_PER_TOKEN, Conversation, as_text, tokens_in
from tabloop.loop.events import Compaction
from tabloop.loop.planning import mode_notice
from tabloop.models.base import ContextOverflow, Message, Prompt, Reply, ToolResult, UserMessage
from tabloop.text import paragraphs

# As shares of the model's window.
FULL = 0.8
KEPT_VERBATIM = 0.15
WORTH_A_REQUEST = 0.1
TRANSCRIPT = 0.5
USERS_WORDS = 0.45

INSTRUCTIONS = (
    "You are given the transcript of an agent's work, which is about to be forgotten. Write the notes "
    "that it needs to go on: what the user wants, what was learned, which files were changed and how, "
    "what failed, and what is left. Keep exact names, paths and figures. Answer with the notes alone."
)


async def compact(agent: Agent, *, overflowed: bool = False, focus: str | None = None) -> bool:
    """False if there was nothing to gain. With a `focus`, even an empty one, the user has asked for it."""
    conversation, model = agent.conversation, agent.runner.config.open_model()
    history = conversation.history
    # An overflow proves that the window is smaller than the prompt, whatever the model was believed to take.
    window = min(model.context_window, conversation.tokens) if overflowed else model.context_window
    if focus is None:
        older = history[: _cut(history, int(window * KEPT_VERBATIM))]
    else:  # The last answer stays word for word, since it may be a plan.
        older = history[: -1 if conversation.answer is not None else None]
    if not any(isinstance(message, Reply) for message in older):
        return False
    carried = _carried_over(conversation, max(int(window * USERS_WORDS) * CHARS_PER_TOKEN, 2000))
    if agent.runner.is_planning and agent.parent is None:
        carried += f"\n\n{mode_notice('plan')['for_model']}"
    gain = sum(map(tokens_in, older)) - len(carried) // CHARS_PER_TOKEN
    if not overflowed and focus is None and gain < window * WORTH_A_REQUEST:
        return False
    transcript = _transcript(older, max(int(window * TRANSCRIPT), 500) * CHARS_PER_TOKEN)
    try:
        instructions = paragraphs(INSTRUCTIONS, f"The user adds: {focus}" if focus else "")
        reply = await model.reply(Prompt(instructions, [UserMessage(transcript)]), lambda kind, text: None)
    except ContextOverflow:
        reply = Reply(text=_transcript(older, len(transcript) // 8))
    notes = reply.text or reply.thought
    compaction: Compaction = {
        "summary": f"Earlier turns were dropped to make room. {carried}\n\nYour notes:\n{notes}",
        "replaces": len(older),
        "usage": reply.usage.tokens,
        "cost": await model.cost(reply.usage),
    }
    agent.runner.log.add("compaction", compaction, agent.parent)
    await agent.runner.checkpoint()
    return True


def _cut(history: Sequence[Message], tokens_to_keep: int) -> int:
    cut = len(history)
    for index in reversed(range(len(history))):
        tokens_to_keep -= tokens_in(history[index])
        if tokens_to_keep < 0:
            break
        if not isinstance(history[index], ToolResult):
            cut = index
    return cut


def _transcript(messages: Sequence[Message], limit: int) -> str:
    return _joined([as_text(message) for message in messages], limit)


def _carried_over(conversation: Conversation, limit: int) -> str:
    """What no summary may reword: the user's messages, the checklist, and which skills were loaded."""
    parts = [f"I had asked:\n{_joined(conversation.requests, limit)}"]
    if conversation.todos:
        parts.append(
            "Your checklist:\n" + "\n".join(f"- [{t['status']}] {t['text']}" for t in conversation.todos)
        )
    if conversation.skills:
        parts.append(f"Skills that you had loaded, and can load again: {', '.join(conversation.skills)}.")
    return "\n\n".join(parts)


def _joined(texts: Sequence[str], limit: int) -> str:
    """Within `limit` characters. Long texts are shortened before any is dropped."""
    each = limit
    while each > 200 and sum(min(len(text), each) for text in texts) > limit:
        each = each * 3 // 4
    return _shortened("\n\n".join(_shortened(text, each) for text in texts), limit)


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[…]\n{text[len(text) - limit // 2 :]}"
