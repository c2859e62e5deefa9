"""What a page brings to a run: tools in JavaScript or Python, and a person to ask."""

from collections.abc import Callable
from traceback import walk_tb
from typing import Any

from tabloop.errors import TabloopError
from tabloop.fs import FileSystem
from tabloop.loop.config import Approval
from tabloop.models.base import ToolCall
from tabloop.tools.base import Tool
from tabloop.worker.dispatch import call_page
from tabloop.worker.files import lend

_tools_by_source: dict[str, list[Tool]] = {}


def page_tool(run_files: Callable[[], FileSystem | None], /, name: str = "", **fields: Any) -> Tool:
    """A tool that runs on the page, which is lent the run's file system meanwhile."""

    async def execute(params: dict[str, Any]) -> Any:
        with lend(run_files()) as loan:
            return await call_page("tool", name, params, loan)

    return Tool(name, execute=execute, **fields)


async def python_tools(source: str) -> list[Tool]:
    """The tools at the top level of `source`, which runs once, so that they can keep state between runs."""
    from tabloop.hosts.browser.page_scripts import run_script

    if source not in _tools_by_source:
        namespace: dict[str, Any] = {"__name__": "page_tools"}
        try:
            await run_script(source, namespace, "tools.py")
        except Exception as error:
            raise TabloopError(_load_failure(error)) from error
        if not (tools := [value for value in namespace.values() if isinstance(value, Tool)]):
            raise TabloopError("The page's Python file defines no tool. Mark its functions with @tool.")
        _tools_by_source[source] = tools
    return _tools_by_source[source]


def _load_failure(error: Exception) -> str:
    lines = [line for frame, line in walk_tb(error.__traceback__) if frame.f_code.co_filename == "tools.py"]
    where = f" at line {lines[-1]}" if lines else ""
    cure = '. Install it first, with await micropip.install("NAME").'
    return (
        f"The page's Python tools did not load{where}. {type(error).__name__}: {error}"
        + cure * isinstance(error, ModuleNotFoundError)
    )


async def ask_page(call: ToolCall) -> Approval:
    return as_approval(await call_page("approve", call))


async def ask_user_on_page(question: str, options: list[str]) -> object:
    return await call_page("ask", question, options)


def as_approval(answer: object) -> Approval:
    """Only `true` or `{allowed: true}` allows. Any other answer denies, however truthy."""
    if not isinstance(answer, dict):
        return Approval.of(answer)
    allowed, always = answer.get("allowed") is True, answer.get("always") is True
    return Approval(allowed, always, str(answer.get("reason") or ""), answer.get("params"))


async def offered_by_page(tool: Tool) -> bool:
    names = ("name", "description", "schema", "read_only", "needs_approval", "replayable")
    return bool(await call_page("offer", {name: getattr(tool, name) for name in names}))
