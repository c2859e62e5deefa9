"""The text that a model is shown for a file."""

from tabloop.text import decode

NOTEBOOK_KEY = (
    "[A notebook, shown as cells. Edit it as shown. A line [code cell] or [markdown cell] starts a new cell; "
    "[out] lines are outputs.]\n"
)
"""Goes before a notebook's cells, and is not one of their lines."""


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def notebook_text(path: str, data: bytes) -> str | None:
    """A notebook's cells. None for any other file, and for a notebook that is broken or of format 3."""
    if not is_notebook(path):
        return None
    from tabloop.fs.notebook.rules import parse
    from tabloop.fs.notebook.text import as_text, shown_cells

    return as_text(shown_cells(notebook)) if (notebook := parse(decode(data))) else None


def shown_text(path: str, data: bytes) -> str:
    """What `fs_read` numbers and `fs_edit` matches: a notebook's cells, or else the file's own text."""
    cells = notebook_text(path, data)
    return decode(data) if cells is None else cells
