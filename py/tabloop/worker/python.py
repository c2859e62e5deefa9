"""The console's `runPython`."""

from typing import Any

import __main__
from tabloop.hosts.browser.page_scripts import run_script


async def run(source: str) -> Any:
    return await run_script(source, vars(__main__))
