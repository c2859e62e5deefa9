"""Babel's parser in the tab's worker. It only reads the text that it is given."""

from typing import Any

from js import tabloopHost
from pyodide.ffi import JsException, to_js

from tabloop.errors import Unreachable


async def babel_error(text: str, options: dict[str, Any]) -> str:
    """Why `text` does not parse, as Babel says it. "" if it does, or if it is too deep to tell."""
    try:
        babel = await tabloopHost.loadLibrary("babel")
    except JsException as error:
        raise Unreachable(error.message) from None
    try:
        babel.parse(text, to_js(options))
    except JsException as error:
        return str(error.message) if error.name == "SyntaxError" else ""
    return ""
