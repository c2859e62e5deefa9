"""Making room: the older turns give way to a summary. A cut never parts a call from its result."""

from collections.abc import Sequence

from tabloop.loop.conversation import CHARS_PER_TOKEN, as_text, tokens_in
from tabloop.loop.run import Run
from tabloop.models.base import ContextOverflow, Message, Prompt, Reply, ToolResult, UserMessage

# As shares of the model's window.
FULL = 0.8
KEPT_VERBATIM = 0.15
WORTH_A_REQUEST = 0.1
TRANSCRIPT = 0.5

INSTRUCTIONS = (
    "You are given the transcript of an agent's work, which is about to be forgotten. Write the notes "
    "that it needs to go on: what the user wants, what was learned, which files were changed and how, "
    "what failed, and what is left. Keep exact names, paths and figures. Answer with the notes alone."
)


def context_is_filling(run: Run) -> bool:
    return run.conversation.tokens > run.options.model.context_window * FULL


async def compact(run: Run, *, overflowed: bool = False) -> bool:
    """False if there was nothing to gain."""
    model, history = run.options.model, run.conversation.history
    # An overflow proves that the window is smaller than the prompt, whatever the model was believed to take.
    window = min(model.context_window, run.conversation.tokens) if overflowed else model.context_window
    older = history[: _cut(history, int(window * KEPT_VERBATIM))]
    if not any(isinstance(message, Reply) for message in older):
        return False
    if not overflowed and sum(map(tokens_in, older)) < window * WORTH_A_REQUEST:
        return False
    transcript = _transcript(older, max(int(window * TRANSCRIPT), 500) * CHARS_PER_TOKEN)
    try:
        reply = await model.reply(Prompt(INSTRUCTIONS, [UserMessage(transcript)]), lambda kind, text: None)
    except ContextOverflow:
        reply = Reply(text=_transcript(older, len(transcript) // 8))
    await run.record(
        "compaction",
        summary=_summary(run, reply.text or reply.thought, int(window * WORTH_A_REQUEST) * CHARS_PER_TOKEN),
        replaces=len(older),
        usage=dict(vars(reply.usage)),
        cost=await model.cost(reply.usage),
    )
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
    """Long messages are shortened before any message is dropped."""
    texts = [as_text(message) for message in messages]
    each = limit
    while each > 200 and sum(min(len(text), each) for text in texts) > limit:
        each //= 2
    return _shortened("\n\n".join(_shortened(text, each) for text in texts), limit)


def _summary(run: Run, notes: str, limit: int) -> str:
    # The user's own words are carried over, so that they do not drift through summaries of summaries.
    said = [e.data["text"] for e in run.log.events if e.type == "user_message" and e.parent == run.parent]
    requests = _shortened("\n\n".join(said), max(limit, 2000))
    return f"Earlier turns were dropped to make room. I had asked:\n{requests}\n\nYour notes:\n{notes}"


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[…]\n{text[len(text) - limit // 2 :]}"
