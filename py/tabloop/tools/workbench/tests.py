"""run_tests: the project's own tests."""

import shlex

from tabloop.errors import TabloopError
from tabloop.tools.base import Output, ToolContext
from tabloop.tools.workbench.workbench import Workbench


async def run_tests(context: ToolContext, args: str | list[str], seconds: float) -> Output:
    try:
        words = shlex.split(args) if isinstance(args, str) else args
    except ValueError as error:
        raise TabloopError(f"Cannot split args into words: {error}.") from None
    words = words[1:] if words[:1] == ["pytest"] else words
    pytest = ["python", "-m", "pytest", "-q", "--tb=short", "--color=no"]
    return await Workbench.of(context).call(context, [*pytest, *words], seconds)
