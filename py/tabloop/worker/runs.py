"""Driving, following and listing runs. The JavaScript half is static/api/agent.js."""

from contextlib import aclosing
from typing import Any, Literal

from tabloop.errors import TabloopError
from tabloop.hosts import current_host
from tabloop.loop import log
from tabloop.models import get_model
from tabloop.models.base import Model
from tabloop.worker.dispatch import call_page, operation
from tabloop.worker.handles import Handle, Opened, opened_by_key, using


@operation
async def drive(handle: Handle, message: str | None = None) -> str:
    async with using(handle) as opened:
        _apply_options(opened, handle["options"])
        return await (opened.agent.run() if message is None else opened.agent.send(message))


@operation
async def events(handle: Handle, message: str | None = None) -> None:
    """Drive the run no faster than the page reads it."""
    async with using(handle) as opened:
        _apply_options(opened, handle["options"])
        async with aclosing(opened.agent.events(message)) as stream:
            async for event in stream:
                await call_page("read", event)


@operation
def stop(key: str) -> bool:
    """False if the run is still being opened, so that the page must cancel its call instead."""
    opened = opened_by_key.get(key)
    if opened is None or opened.agent.status not in ("running", "waiting"):
        return False
    opened.agent.stop()
    return True


@operation
async def configure(handle: Handle) -> None:
    async with using(handle) as opened:
        _apply_options(opened, handle["options"])


@operation
async def look(handle: Handle) -> bool:
    """Send the events that the page lacks, and say whether anyone is working on the run."""
    async with using(handle) as opened:
        held = await log.is_held(current_host().store, handle["id"])
        await opened.agent._log.catch_up()
        return held


@operation
async def export(handle: Handle, format: Literal["json", "markdown"]) -> str:
    async with using(handle) as opened:
        return opened.agent.export(format)


@operation
async def past() -> list[dict[str, Any]]:
    return await log.list_runs(current_host().store)


@operation
async def delete(id: str) -> None:
    await log.delete_run(current_host().store, id)


@operation
async def spare_model(spent: list[str]) -> str | None:
    """Another model for the saved key, none of `spent`. Only Gemini gives each model a quota of its own."""
    model = get_model()
    provider = model.name.partition(":")[0]
    if not provider.startswith("gemini"):
        return None
    offered = [
        name for name in await model.offered_models() if f"{provider}:{name}" not in (*spent, model.name)
    ]
    # Flash is in the free tier, where Lite has by far the most requests a day.
    best = max(
        offered,
        key=lambda name: (name.endswith(("flash", "lite", "latest")), "lite" in name, "flash" in name, name),
        default=None,
    )
    return best and f"{provider}:{best}"


def _apply_options(opened: Opened, options: dict[str, Any]) -> None:
    agent, choice = opened.agent, [options.get("model"), current_host().saved_model()]
    # A model spends requests on learning what its server takes, so it is kept until the choice changes.
    if choice != opened.model_choice and options.get("model") is not None:
        agent.model, opened.model_choice = _model(options["model"]), choice
    agent.max_iterations = options.get("max_iterations", agent.max_iterations)
    agent.max_cost = options.get("max_cost", agent.max_cost)


def _model(choice: Any) -> Model:
    if isinstance(choice, str):
        return get_model(choice)
    if not isinstance(choice, dict):
        raise TabloopError('A model is a name, as "provider:name", or {model, api_key, base_url, protocol}.')
    if "script" in choice:
        from tabloop.worker.scripts import PreparedModel

        return PreparedModel(choice["script"])
    return get_model(
        choice.get("model"),
        **{name: choice.get(name) for name in ("base_url", "api_key", "protocol", "price")},
    )
