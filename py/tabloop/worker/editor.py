"""Turns an editor's text back into the file's bytes. A text area knows no BOM, and no line end but LF."""

from codecs import BOM_UTF8
from collections import Counter
from difflib import SequenceMatcher


def encode(original: bytes, text: str) -> bytes:
    """Each line keeps the ending it had, and a new line gets the file's most common one."""
    bom = BOM_UTF8 if original.startswith(BOM_UTF8) else b""
    old_lines = original.removeprefix(bom).splitlines(keepends=True)
    old_endings = [line[len(line.rstrip(b"\r\n")) :] for line in old_lines]
    counts = Counter(filter(None, old_endings))
    usual = max(counts, key=counts.__getitem__, default=b"\n")

    lines = text.encode().split(b"\n")
    endings = [usual] * len(lines)
    if len(counts) > 1:
        matcher = SequenceMatcher(None, [line.rstrip(b"\r\n") for line in old_lines], lines)
        for _, old_start, old_end, start, end in matcher.get_opcodes():
            for index, ending in zip(range(start, end), old_endings[old_start:old_end], strict=False):
                endings[index] = ending or usual
    endings[-1] = b""
    return bom + b"".join(line + ending for line, ending in zip(lines, endings, strict=True))
