"""Running a page author's own Python."""

from typing import Any

from pyodide.code import eval_code_async, find_imports

from tabloop.hosts.browser.packages import PINS, load_packages


async def run_script(source: str, namespace: dict[str, Any], filename: str = "<page>") -> Any:
    """Run `source`, which may await, and give the value of its last expression."""
    imports = set(find_imports(source))
    await load_packages(*(name for name, pin in PINS.items() if imports.intersection(pin["imports"])))
    if imports & {"requests", "urllib.request"} or ("urllib" in imports and "urlopen" in source):
        # There are no sockets here. This sends those libraries' requests through the browser.
        await load_packages("pyodide-http")
        import pyodide_http

        pyodide_http.patch_all()
    return await eval_code_async(source, namespace, filename=filename, dont_inherit=True)
