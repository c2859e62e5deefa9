"""What a page brings to a run: tools in JavaScript or Python, and a person to ask."""

from typing import Any

from tabloop.errors import TabloopError
from tabloop.hosts.browser.scripts import run_script
from tabloop.loop.approvals import Approval
from tabloop.models.base import ToolCall
from tabloop.tools.base import Tool
from tabloop.worker.dispatch import call_page, shared_scope

_tools_by_source: dict[str, list[Tool]] = {}


def page_tool(name: str = "", **fields: Any) -> Tool:
    async def execute(params: dict[str, Any]) -> Any:
        with shared_scope() as scope:
            return await call_page("tool", name, params, scope)

    return Tool(name, execute=execute, **fields)


async def python_tools(source: str) -> list[Tool]:
    """The tools at the top level of `source`, which runs once, so that they can keep state between runs."""
    if source not in _tools_by_source:
        namespace: dict[str, Any] = {"__name__": "page_tools"}
        try:
            await run_script(source, namespace, "tools.py")
        except Exception as error:
            raise TabloopError(
                f"The page's Python tools did not load. {type(error).__name__}: {error}"
            ) from error
        if not (tools := [value for value in namespace.values() if isinstance(value, Tool)]):
            raise TabloopError("The page's Python file defines no tool. Mark its functions with @tool.")
        _tools_by_source[source] = tools
    return _tools_by_source[source]


async def ask_page(call: ToolCall) -> Approval:
    answer = await call_page("approve", call)
    if not isinstance(answer, dict):
        return Approval(bool(answer))
    return Approval(bool(answer.get("allowed")), bool(answer.get("always")), str(answer.get("reason") or ""))
