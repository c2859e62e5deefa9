"""What makes a notebook valid in nbformat 4.0 to 4.5."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from tabloop.forges.base import blob_sha

Json = dict[str, Any]

CELL_TYPES = ("code", "markdown", "raw")
CELL_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")

_Fields = dict[str, type | tuple[type, ...]]
_COUNT = (int, type(None))
_NOTEBOOK: _Fields = {"cells": list, "metadata": dict, "nbformat": int, "nbformat_minor": int}
_CELL: _Fields = {"cell_type": str, "metadata": dict, "source": (str, list)}
_OUTPUTS: dict[str, _Fields] = {
    "stream": {"name": str, "text": (str, list)},
    "display_data": {"data": dict, "metadata": dict},
    "execute_result": {"data": dict, "metadata": dict, "execution_count": _COUNT},
    "error": {"ename": str, "evalue": str, "traceback": list},
}
_METADATA: dict[str, _Fields] = {
    "kernelspec": {"name": str, "display_name": str},
    "language_info": {"name": str},
}


def parse(text: str) -> Json | None:
    """The notebook, if it is of format 4 and sound enough for its cells to be shown."""
    try:
        notebook = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not (isinstance(notebook, dict) and notebook.get("nbformat") == 4):
        return None
    cells = notebook.get("cells")
    return notebook if isinstance(cells, list) and all(map(_is_cell, cells)) else None


def joined(value: object) -> str:
    """A text, which a notebook may store as a list of lines."""
    return "".join(map(str, value)) if isinstance(value, list) else str(value)


def has_ids(notebook: Json) -> bool:
    """Whether its cells must have ids. Before 4.5 they must not."""
    return isinstance(minor := notebook.get("nbformat_minor"), int) and minor >= 5


def new_id(source: str, taken: set[str]) -> str:
    """An id that is then taken. The same call gives the same one, so a replayed edit does too."""
    id = blob_sha(ascii(source).encode())[:8]
    while id in taken:
        id = blob_sha(id.encode())[:8]
    taken.add(id)
    return id


def faults(notebook: Json) -> Iterator[tuple[str, str]]:
    """Where it breaks the format, and how. `notebook` comes from `parse`."""
    for fault in _closed(notebook, _NOTEBOOK, {}):
        yield "the notebook", fault
    metadata = notebook["metadata"] if isinstance(notebook.get("metadata"), dict) else {}
    for name in sorted(_METADATA.keys() & metadata.keys()):
        yield from ((name, fault) for fault in _required(metadata[name], _METADATA[name]))
    ids = Counter(str(cell["id"]) for cell in notebook["cells"] if "id" in cell)
    for number, cell in enumerate(notebook["cells"], 1):
        yield from ((f"cell {number}", fault) for fault in _cell_faults(cell, has_ids(notebook), ids))


def is_valid(text: str) -> bool:
    """Whether it is a notebook with no fault. A repeated key is one: it hides a value, or half a cell."""
    if not (notebook := parse(text)) or any(faults(notebook)):
        return False
    repeats: list[int] = []
    json.loads(text, object_pairs_hook=lambda pairs: repeats.append(len(pairs) - len(dict(pairs))))
    return not any(repeats)


def _is_cell(cell: object) -> bool:
    return isinstance(cell, dict) and cell.get("cell_type") in CELL_TYPES and _is_text(cell.get("source"))


def _is_text(value: object) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(x, str) for x in value))


def _cell_faults(cell: Json, needs_id: bool, ids: Counter[str]) -> Iterator[str]:
    is_code = cell["cell_type"] == "code"
    required = _CELL | ({"id": str} if needs_id else {})
    required |= {"outputs": list, "execution_count": _COUNT} if is_code else {}
    if found := list(_closed(cell, required, {} if is_code else {"attachments": dict})):
        yield from found
        return
    if needs_id and (ids[cell["id"]] > 1 or not CELL_ID.fullmatch(cell["id"])):
        yield "needs an id of its own, of up to 64 letters, digits, - and _"
    tags = cell["metadata"].get("tags", [])
    is_listed = isinstance(tags, list) and _is_text(tags)
    if not (is_listed and len(tags) == len({tag for tag in tags if tag and "," not in tag})):
        yield "needs tags that are a list of different strings without commas"
    for output in cell.get("outputs", ()):
        if fields := isinstance(output, dict) and _OUTPUTS.get(str(output.get("output_type"))):
            yield from (f"has an output that {x}" for x in _closed(output, fields, {"output_type": str}))
        else:
            yield "has an output of no known output_type"


def _required(value: object, fields: _Fields) -> Iterator[str]:
    for name, kind in fields.items():
        if not isinstance(value, dict) or name not in value:
            yield f"lacks {name}"
        elif not isinstance(value[name], kind) or isinstance(value[name], bool):
            yield f"has {name} of the wrong type"


def _closed(value: Json, required: _Fields, optional: _Fields) -> Iterator[str]:
    """Like `_required`, for an object that may have no other members."""
    known = required | {name: kind for name, kind in optional.items() if name in value}
    yield from _required(value, known)
    yield from (f"may not have {name}" for name in value if name not in known)
