"""Turns an editor's text back into the file's bytes. A text area knows no BOM, and no line end but LF."""

from tabloop.text import encode_like


def encode(original: bytes, text: str) -> bytes:
    return encode_like(original, text, "The file")
