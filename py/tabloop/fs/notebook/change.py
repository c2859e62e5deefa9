"""Changing a notebook through the text of its cells, or as JSON. Either way it stays valid."""

import json
import re
from collections import Counter
from collections.abc import Callable
from functools import cache, partial

from tabloop.errors import TabloopError
from tabloop.fs.content import to_bytes
from tabloop.fs.edit import Edited, OldNotFound, edit_text, replace_text
from tabloop.fs.json_layout import JsonLayout, Verbatim, parts
from tabloop.fs.notebook.rules import CELL_ID, Json, faults, has_ids, joined, new_id, parse
from tabloop.fs.notebook.text import (
    CellText,
    as_text,
    blank_end,
    has_cells,
    is_editable,
    read_cells,
    shown_cells,
    with_data,
)
from tabloop.text import decode, encode_like, text_lines, with_line_ends

_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
_NEW = {"cells": [], "metadata": {"kernelspec": _KERNEL}, "nbformat": 4, "nbformat_minor": 5}
_EMPTY = json.dumps(_NEW, indent=1) + "\n"
_NOT_RUN: Json = {"execution_count": None, "outputs": []}
_RUN_ON = re.compile(r"\[(?:out\] |attached\] |\w+ cell (?:id=[\w-]+|\d+)\]$)", re.MULTILINE)


def edit_notebook(path: str, data: bytes, old: str, new: str, every: bool) -> Edited:
    """`replace_text` on a notebook's cells, or on the plain text of one that cannot be shown as cells."""
    stored = decode(data)
    if not stored.strip() and new and not old:
        written, summary = write_notebook(path, stored, new)[0], f"Edited {path}."
    elif notebook := parse(stored):
        written, summary = _edit(path, stored, notebook, old, new, every)
    else:
        return replace_text(path, data, old, new, every)
    return Edited(to_bytes(path, encode_like(data, written, path, keep_line_ends=False)), summary)


def write_notebook(path: str, stored: str, content: str) -> tuple[str, list[str]]:
    """The JSON to replace `stored` with, from cells as text or from JSON; and what that did."""
    notebook, content = parse(stored), content.removeprefix("\ufeff")
    if not has_cells(content):
        if stored.strip() and not notebook and not parse(content):
            return content, []  # It was plain text to the model, and still is.
        if content.lstrip().startswith("{"):
            return _checked(path, notebook, content), []
    cells = read_cells(path, content)
    if notebook:
        return _with_cells(stored, notebook, cells, clears=False)
    return _with_cells(_EMPTY, _NEW, cells, clears=False)[0], []


def _edit(path: str, stored: str, notebook: Json, old: str, new: str, every: bool) -> tuple[str, str]:
    shown = shown_cells(notebook)
    text = as_text(shown)
    try:
        edited, summary = edit_text(path, text, old, new, every, partial(is_editable, text))
    except OldNotFound:
        if old in text:
            raise TabloopError(
                f"old is in no cell's source in {path}. Outputs cannot be edited. "
                "To change a cell's type, give all of its first line."
            ) from None
        if not (old in stored and re.search(r'"\s*:|\\n"', old)):
            raise
        edited = edit_text(path, stored, old, new, every)[0]
        return _checked(path, notebook, edited), f"Edited the JSON of {path}."
    cells = read_cells(path, edited)
    if _run_ons(cells) > _run_ons(shown) + len(_RUN_ON.findall(new)):
        raise TabloopError("That would join a line of source to the line after it. End new with a line end.")
    # Outputs that are gone from the text were removed on purpose only if nothing else has moved.
    clears = [(cell.type, cell.source) for cell in cells] == [(cell.type, cell.source) for cell in shown]
    written, notes = _with_cells(stored, notebook, cells, clears)
    if written == stored:
        raise TabloopError(
            f"That changes no cell of {path}. Ids, outputs and blank lines at a cell's end cannot be edited; "
            "remove all of a cell's [out] lines to clear them."
        )
    return written, " ".join([summary, *notes])


def _run_ons(cells: list[CellText]) -> int:
    return sum(len(_RUN_ON.findall(cell.source)) for cell in cells)


def _with_cells(stored: str, notebook: Json, cells: list[CellText], clears: bool) -> tuple[str, list[str]]:
    """`stored` with these cells, and what became of which."""
    layout, shown = JsonLayout(stored), shown_cells(notebook)
    old = parts([part for part in layout.members if part.key == "cells"][-1].text)[0]
    origins, taken = _origins(shown, cells), {str(cell.get("id")) for cell in notebook["cells"]}
    written, done = [], dict[str, list[str]]()
    for index, cell in enumerate(cells):
        if (origin := origins.get(index)) is None:
            value = _new_cell(cell, notebook, taken)
            written.append(layout.write(value, 2))
            done.setdefault("Added", []).append(f"id={value['id']}" if "id" in value else str(index + 1))
            continue
        was, part = shown[origin], old[origin]
        value = _changed_cell(part.value, was, cell, notebook)
        if clears and cell.type == "code" and was.outputs and not cell.outputs:
            value |= _NOT_RUN
        written.append(layout.update(part.text, part.value, value, 2))
        if part.value.get("outputs") and not value.get("outputs"):
            done.setdefault("Cleared the outputs of", []).append(was.label)
    if deleted := sorted(set(range(len(shown))) - set(origins.values())):
        done["Deleted"] = [shown[index].label for index in deleted]
    notes = [
        f"{verb} cell {labels[0]}." if len(labels) == 1 else f"{verb} {len(labels)} cells."
        for verb, labels in done.items()
    ]
    if any(origin != index and shown[origin].label.isdigit() for index, origin in origins.items()):
        notes.append("The cells have new numbers.")
    return layout.document(notebook | {"cells": list(map(Verbatim, written))}), notes


def _origins(old: list[CellText], new: list[CellText]) -> dict[int, int]:
    """Which old cell each new one is. Labels alone will not do: models drop, repeat and renumber them."""

    words = cache(lambda source: set(re.findall(r"\w+", source)))

    def is_alike(a: CellText, b: CellText) -> bool:
        ours, theirs = words(a.source), words(b.source)
        return 2 * len(ours & theirs) >= len(ours | theirs) > 0

    tests: list[Callable[[CellText, CellText], bool]] = [
        lambda a, b: a.label == b.label and a.source == b.source,
        lambda a, b: a.label == b.label and a.label.startswith("id=") and is_alike(a, b),
        lambda a, b: a.label == b.label and a.label.startswith("id="),
        lambda a, b: a.source == b.source,
        lambda a, b: a.label == b.label and is_alike(a, b),
        lambda a, b: a.type == b.type and is_alike(a, b),
        lambda a, b: a.label == b.label,
    ]
    found, left = dict[int, int](), dict(enumerate(old))
    for test in tests:
        for index, cell in enumerate(new):
            candidates = (origin for origin, was in left.items() if test(was, cell))
            if index not in found and (origin := next(candidates, None)) is not None:
                found[index] = origin
                del left[origin]
    return found


def _new_cell(cell: CellText, notebook: Json, taken: set[str]) -> Json:
    """Its keys are in the order of a cell like it."""
    like: Json = max(notebook["cells"], key=lambda each: each["cell_type"] == cell.type, default={})
    source = with_data(cell.source, notebook)
    value: Json = {"cell_type": cell.type, "metadata": {}, **(_NOT_RUN if cell.type == "code" else {})}
    value["source"] = source if like.get("source") and isinstance(like["source"], str) else text_lines(source)
    if has_ids(notebook):
        id = cell.label.removeprefix("id=")
        is_free = id != cell.label and CELL_ID.fullmatch(id) and id not in taken
        value["id"] = id if is_free else new_id(source, taken)
        taken.add(value["id"])
    order = sorted(value) if list(like) == sorted(like) else [*like, *value]
    return {key: value[key] for key in order if key in value}


def _changed_cell(stored: Json, was: CellText, cell: CellText, notebook: Json) -> Json:
    value = stored | {"cell_type": cell.type}
    if cell.source != was.source:
        value["source"] = _source_like(stored["source"], with_data(cell.source, notebook))
    if cell.type == "code" and (was.type, was.source) != (cell.type, cell.source):
        if value.pop("attachments", None) and "attachment:" in cell.source:
            raise TabloopError(
                f"Cell {was.label} has attachments, which a code cell cannot hold. "
                "Add a new code cell, or take the links to them out of its source."
            )
        value |= _NOT_RUN
    elif cell.type != was.type:
        value = {key: each for key, each in value.items() if key not in _NOT_RUN}
    return value


def _source_like(stored: str | list[str], source: str) -> str | list[str]:
    """`source` in the form of `stored`, with its line ends and the blank lines at its end."""
    old = joined(stored)
    source = with_line_ends(old, source) if "\n" in old else source
    source += blank_end(old) if source and old.strip() else ""
    return source if isinstance(stored, str) else text_lines(source)


def _checked(path: str, before: Json | None, text: str) -> str:
    """JSON from a model, with what it left out filled in. Refused if it has a fault that `before` lacks."""
    try:
        json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _invalid(path, f"it is not JSON ({error})") from None
    if not (given := parse(text)):
        raise _invalid(path, "it needs nbformat 4, and cells with a source and a known cell_type")
    notebook = _completed(given, before)
    known = Counter(fault for _, fault in faults(before)) if before else Counter()
    found = list(faults(notebook))
    added = Counter(fault for _, fault in found) - known
    if listed := [f"{where} {fault}" for where, fault in found if fault in added]:
        raise _invalid(path, "; ".join(listed[:3]))
    return JsonLayout(text).document(notebook)


def _completed(given: Json, before: Json | None) -> Json:
    """With the required fields that can have only one value, and without outputs that are now stale."""
    earlier = before["cells"] if before else []
    notebook = {"metadata": {}, "nbformat_minor": 5} | given
    if not before and not has_ids(notebook) and any("id" in cell for cell in given["cells"]):
        notebook["nbformat_minor"] = 5
    taken, cells = {str(cell.get("id")) for cell in given["cells"]}, []
    for cell in given["cells"]:
        filled = {"metadata": {}, **(_NOT_RUN if cell["cell_type"] == "code" else {}), **cell}
        if has_ids(notebook) and "id" not in cell:
            filled["id"] = new_id(joined(cell["source"]), taken)
        ran = [joined(each["source"]) for each in earlier if each.get("outputs") == cell.get("outputs")]
        is_stale = cell.get("outputs") and ran and joined(cell["source"]) not in ran
        cells.append(filled | _NOT_RUN if is_stale else filled)
    return notebook | {"cells": cells}


def _invalid(path: str, cause: str) -> TabloopError:
    return TabloopError(
        f"{path} would not be a valid notebook: {cause}. Nothing was written. Mend that, or give cells as "
        "text, each after a line that is [code cell] or [markdown cell]."
    )
