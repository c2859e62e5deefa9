"""A file's bytes into an editor's text and back. A text area knows no encoding, and no line end but LF."""

from tabloop.text import decode, encode_like, is_binary

MAX_BYTES = 2_000_000


def view(data: bytes) -> dict[str, str]:
    """The `text` to edit, or else the `refusal`: "large" or "binary"."""
    if len(data) > MAX_BYTES:
        return {"refusal": "large"}
    if is_binary(data) or "\0" in (text := decode(data)):
        return {"refusal": "binary"}
    return {"text": text}


def encode(path: str, original: bytes, text: str) -> bytes:
    return encode_like(original, text, path)
