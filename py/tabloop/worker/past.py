"""What the list of runs does with those in the store."""

from contextlib import suppress
from typing import Any

from tabloop.errors import TabloopError
from tabloop.hosts import current_host
from tabloop.loop import catalog, log
from tabloop.loop.agent import AgentLoop
from tabloop.worker.dispatch import emit


async def listed() -> list[dict[str, Any]]:
    """Newest first. A goal may quote a whole issue, so only its start is given."""
    runs = await catalog.list_runs(current_host().store)
    return [run | {"goal": run["goal"][: catalog.MAX_NAME_CHARS], "totals": None} for run in runs]


async def search(query: str) -> None:
    """Emit each match as it is found: the first search has to read every run."""
    from tabloop.loop.run_search import search_runs

    async for match in search_runs(current_host().store, query):
        emit(match)


async def name(id: str) -> str | None:
    return await catalog.run_name(current_host().store, id)


async def rename(id: str, name: str) -> None:
    await catalog.rename_run(current_host().store, id, name)


async def import_run(source: str | bytes) -> str:
    return await AgentLoop.import_run(source)


async def export(agent: AgentLoop) -> str:
    """With the files' earlier versions, unless the store lacks some of the run, as when it is full."""
    from tabloop.loop.export import with_history

    stored = log.RunLog(current_host().store, agent.id)
    with suppress(TabloopError):
        await stored.load()
        if len(stored.events) >= len(agent.log):
            return await with_history(stored)
    return agent.export()
