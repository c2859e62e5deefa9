"""What pauses a run: its steps, its spending, and going in circles. History and edits are kept."""

from collections.abc import Sequence

from tabloop.loop.run import Run

LIMIT_ANSWERS = {
    "steps": "Error: Max iterations reached",
    "cost": "Error: Spending limit reached",
    "repetition": "Error: The agent kept repeating the same actions",
}

LONGEST_CYCLE = 4
WARN_AT_REPEATS = 3
PAUSE_AT_REPEATS = 6


def limit_reached(run: Run, step: int) -> str | None:
    options = run.options
    if step > options.max_iterations:
        return "steps"
    if options.max_cost is not None and run.log.state.totals.spent >= options.max_cost:
        return "cost"
    if _repeats(run.conversation.recent_turns) >= PAUSE_AT_REPEATS:
        return "repetition"
    return None


async def warn_of_trouble(run: Run) -> None:
    if run.conversation.answer is None and _repeats(run.conversation.recent_turns) == WARN_AT_REPEATS:
        await _warn_once(
            run,
            "The agent is repeating itself and has been told so.",
            for_model="You keep repeating the same actions and getting the same results. "
            "Do something different, or give your final answer.",
        )
    if run.options.max_cost is not None and run.log.state.totals.unpriced:
        await _warn_once(
            run, f"The spending limit cannot count {run.options.model.name}: its price is unknown."
        )


async def _warn_once(run: Run, text: str, for_model: str | None = None) -> None:
    if text not in run.conversation.warnings:
        await run.record("notice", kind="warning", text=text, for_model=for_model)


def _repeats(turns: Sequence[int]) -> int:
    """How many times in a row the latest cycle has come: 3 for A A A, and for A B A B A B."""
    most = 1
    for cycle in range(1, LONGEST_CYCLE + 1):
        length = cycle
        while length < len(turns) and turns[-1 - length] == turns[-1 - length + cycle]:
            length += 1
        most = max(most, length // cycle)
    return most
