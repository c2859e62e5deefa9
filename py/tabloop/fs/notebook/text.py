"""A notebook's cells as text, and that text as cells again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tabloop.errors import TabloopError
from tabloop.forges.base import blob_sha
from tabloop.fs.notebook.rules import CELL_ID, CELL_TYPES, Json, joined
from tabloop.text import well_formed

OUTPUT_LINES = 20
OUTPUT_LINE_CHARS = 200

_MARKER = (
    rf"\[(?P<type>{'|'.join(CELL_TYPES)}|\w+(?= cell(?: id=[\w-]+| \d+)?\])) cell\b(?P<label>[^\[\]\n]*)\]"
)
_OUTPUT = r"\[(?:out|attached)\]"
_OURS = re.compile(rf"[ \t]*(?:{_MARKER}[ \t]*$|{_OUTPUT}.*)", re.MULTILINE)
"""A line that is not source. A source line that looks like one is shown with a backslash before it."""
_TO_ESCAPE = re.compile(rf"^(?=\\*{_OURS.pattern})", re.MULTILINE)
_ESCAPE = re.compile(rf"^\\(?=\\*{_OURS.pattern})", re.MULTILINE)
_BASE64 = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]{200,}")
_STAND_IN = re.compile(r"(?<=;base64,)\[data [0-9a-f]{8}\]")
_CRLF = re.compile(r"(?<!\r)\r\n")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclass
class CellText:
    """A cell as it is shown."""

    type: str
    label: str
    """`id=…`, or the number of a cell that has no id. A new cell needs neither."""
    source: str
    outputs: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        source = [_TO_ESCAPE.sub(r"\\", self.source)] if self.source else []
        return "".join(f"{line}\n" for line in [f"[{self.type} cell {self.label}]", *source, *self.outputs])


def shown_cells(notebook: Json) -> list[CellText]:
    shown, labels = [], set()
    for number, cell in enumerate(notebook["cells"], 1):
        id = cell.get("id")
        is_usable = isinstance(id, str) and CELL_ID.fullmatch(id) and f"id={id}" not in labels
        labels.add(label := f"id={id}" if is_usable else str(number))
        source = _BASE64.sub(lambda data: _stand_in(data[0]), well_formed(joined(cell["source"])))
        shown.append(CellText(cell["cell_type"], label, _trimmed(source), list(_extras(cell))))
    return shown


def as_text(cells: list[CellText]) -> str:
    return "\n".join(map(str, cells))


def read_cells(path: str, text: str) -> list[CellText]:
    """The cells that `text` spells out."""
    blocks: list[tuple[CellText, list[str]]] = []
    for line in _CRLF.sub("\n", text).split("\n"):
        ours = _OURS.fullmatch(line)
        if ours and ours["type"]:
            if ours["type"] not in CELL_TYPES:
                raise TabloopError(
                    f"{line.strip()} names no type of cell. Use code, markdown or raw; "
                    "or, if that line is part of a cell, put a backslash before it."
                )
            blocks.append((CellText(ours["type"], ours["label"].strip(), ""), []))
        elif blocks:
            (blocks[-1][0].outputs if ours else blocks[-1][1]).append(line)
        elif line.strip() and not ours:
            raise TabloopError(
                f"{path} is a notebook, so all its text must be in cells. "
                "Start each with a line that is [code cell] or [markdown cell]."
            )
    for cell, lines in blocks:
        cell.source = _trimmed(_ESCAPE.sub("", "\n".join(lines)))
    return [cell for cell, _ in blocks]


def has_cells(text: str) -> bool:
    return any(ours["type"] for line in text.splitlines() if (ours := _OURS.fullmatch(line)))


def is_editable(text: str, start: int, end: int) -> bool:
    """False for a match that merely lies in an output or in a cell's first line, such as `1` or `code`."""
    ours = _OURS.match(text, text.rfind("\n", 0, start) + 1)
    return not ours or end > ours.end() or bool(re.search(rf"\w cell|{_OUTPUT}", text[start:end]))


def with_data(source: str, notebook: Json) -> str:
    """`source` with the embedded data that `shown_cells` left out."""
    if not _STAND_IN.search(source):
        return source
    found = (data for cell in notebook["cells"] for data in _BASE64.findall(joined(cell["source"])))
    known = {_stand_in(data): data for data in found}
    if unknown := [each for each in _STAND_IN.findall(source) if each not in known]:
        raise TabloopError(f"{unknown[0]} stands for data that this notebook does not have. Leave it out.")
    return _STAND_IN.sub(lambda each: known[each[0]], source)


def blank_end(source: str) -> str:
    """The blank lines at its end. They are not shown, since they would pass for the gap between cells."""
    return re.sub(r"\A[^\r\n]*", "", source[len(source.rstrip()) :]) if source.strip() else source


def _stand_in(data: str) -> str:
    return f"[data {blob_sha(data.encode())[:8]}]"


def _trimmed(source: str) -> str:
    return _CRLF.sub("\n", source.removesuffix(blank_end(source)))


def _extras(cell: Json) -> Iterator[str]:
    attachments, outputs = cell.get("attachments"), cell.get("outputs")
    for name in attachments if isinstance(attachments, dict) else ():
        yield "[attached] " + " ".join(well_formed(name).split())
    texts = [_output(each) for each in outputs if isinstance(each, dict)] if isinstance(outputs, list) else []
    # A progress bar redraws its line after each carriage return.
    drawn = (line.rstrip().rpartition("\r")[2] for text in texts for line in text.split("\n"))
    lines = [line for each in drawn if (line := _COLOUR.sub("", each)).strip()]
    if (extra := len(lines) - OUTPUT_LINES) > 1:
        lines[OUTPUT_LINES // 2 : -OUTPUT_LINES // 2] = [f"({extra:,} more lines)"]
    for line in lines:
        short = _BASE64.sub("…", well_formed(line))
        yield f"[out] {short[:OUTPUT_LINE_CHARS]}{'…' if short[OUTPUT_LINE_CHARS:] else ''}"


def _output(output: dict[str, Any]) -> str:
    if output.get("output_type") == "error":
        return f"{output.get('ename')}: {output.get('evalue')}"
    if not isinstance(data := output.get("data"), dict):
        return joined(output.get("text", ""))
    text = joined(data.get("text/plain") or data.get("text/markdown") or "")
    named = [kind for kind in data if kind.startswith("image/") or not (text or kind == "text/plain")]
    return f"({', '.join(named)}) {text}" if named else text
