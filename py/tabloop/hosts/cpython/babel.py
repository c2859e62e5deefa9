"""Babel's parser on CPython: the file that the tab loads, in QuickJS. It only reads the text."""

import asyncio
import json
from functools import cache
from pathlib import Path
from typing import Any

import quickjs

PARSE_SECONDS = 10

_PACKAGE = Path(__file__).parents[2]
_SITE = _PACKAGE / "web" if (_PACKAGE / "web").is_dir() else _PACKAGE.parents[1]
_ENTRY = """
function babelError(text, options) {
  try {
    parse(text, options);
  } catch (error) {
    if (error instanceof SyntaxError) return error.message.toWellFormed();
  }
  return "";
}
"""


async def babel_error(text: str, options: dict[str, Any]) -> str:
    """Why `text` does not parse, as Babel says it. "" if it does, or if it is too deep or slow to tell."""
    try:
        return str(await asyncio.to_thread(lambda: _parser()(text, options)))
    except quickjs.JSException:
        return ""


@cache
def _parser() -> Any:
    pin = json.loads((_SITE / "static/runtime/pins.json").read_bytes())["npm"]["babel"]
    module = (_SITE / f"vendor/npm/{pin['package']}@{pin['version']}/{pin['module']}").read_text("utf-8")
    script = module.rpartition("\nexport {")[0]  # QuickJS's wrapper takes a script, which has no exports.
    parser = quickjs.Function("babelError", f'"use strict";{script}{_ENTRY}')
    parser.set_time_limit(PARSE_SECONDS)
    return parser
