"""Jupyter notebooks, read and edited as the text of their cells. Import its modules on use."""

from tabloop.text import decode


def breaks_notebook(mixed: bytes, *versions: bytes) -> bool:
    """Whether the `versions` are valid notebooks, and what was `mixed` from their lines is not."""
    if not all(b'"nbformat"' in each for each in versions):
        return False
    from tabloop.fs.notebook.rules import is_valid

    return not is_valid(decode(mixed)) and all(is_valid(decode(each)) for each in versions)
