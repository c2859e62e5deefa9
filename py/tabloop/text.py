"""Bytes into text and back. A byte order mark decides the encoding; otherwise UTF-8, or else Windows-1252."""

import codecs
import re
from collections import Counter
from contextlib import suppress

from tabloop.errors import TabloopError

# UTF-32 comes first, since its mark starts with that of UTF-16.
_MARKS = {
    "\ufeff".encode(name): name for name in ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
}
# Python's codec leaves five bytes undefined. Windows and browsers give each the character of that number.
_WINDOWS_1252 = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))
_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")


def decode(data: bytes, charset: str | None = None) -> str:
    """The text, without its byte order mark. It never raises: what is damaged becomes U+FFFD.

    `charset` is the encoding that a server states. A mark outranks it, and an unknown one is passed over.
    """
    mark, encoding = _marked(data)
    if charset and not mark:
        with suppress(LookupError, ValueError):
            # Browsers read these two as Windows-1252, and pages count on it.
            is_western = codecs.lookup(charset).name in ("ascii", "iso8859-1")
            return well_formed(data.decode("cp1252" if is_western else charset, "replace"))
    try:
        return data[len(mark) :].decode(encoding)
    except UnicodeDecodeError:
        if not (mark or _is_mostly_utf8(data)):
            return codecs.charmap_decode(data, "strict", _WINDOWS_1252)[0]
        return data[len(mark) :].decode(encoding, "replace")


def encode_like(original: bytes, text: str, path: str, *, keep_line_ends: bool = True) -> bytes:
    """`text` in the encoding of `original`, with its byte order mark.

    Each line keeps the ending that it had, and a new line gets the most common one.
    """
    mark, encoding = _marked(original)
    old = decode(original)
    if mark and not old.startswith("\ufeff"):  # The text may repeat the mark, which must not double it.
        text = text.removeprefix("\ufeff")
    if text == old:
        return original
    if keep_line_ends:
        text = with_line_ends(old, text)
    is_intact = mark + old.encode(encoding) == original
    try:
        if is_intact:
            return mark + text.encode(encoding)
        if not (mark or _is_mostly_utf8(original)):
            return codecs.charmap_encode(text, "strict", codecs.charmap_build(_WINDOWS_1252))[0]
        return mark + _with_damaged_lines(original[len(mark) :], text, encoding, path)
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        if well_formed(character) != character:
            raise TabloopError(
                f"The text for {path} holds half a character, {character!a}. Remove it."
            ) from None
        raise TabloopError(
            f"{path} is not UTF-8 but Windows-1252, which cannot store {character} (U+{ord(character):04X}). "
            "Use an escape or another character, or convert the file to UTF-8 first."
        ) from None


def with_line_ends(old: str, new: str) -> str:
    """`new`, where each line ends as it did in `old`, and an added line as most do."""
    if "\r" not in old:
        return new.replace("\r\n", "\n") if "\n" in old else new
    old_lines, new_lines = _LINE.findall(old), _LINE.findall(new)
    counts = Counter(end for _, end in old_lines if end)
    # A carriage return alone may be data, so it is the usual ending only where there is no other.
    usual = max(counts, key=lambda end: (end != "\r", counts[end]))
    ends = [usual] * len(new_lines)
    if len(counts) > 1:
        from tabloop.alignment import origins

        found = origins([line for line, _ in old_lines], [line for line, _ in new_lines])
        ends = [usual if index is None else old_lines[index][1] or usual for index in found]
    return "".join(
        line + (end if "\n" in given else given) for (line, given), end in zip(new_lines, ends, strict=True)
    )


def text_lines(text: str) -> list[str]:
    """Each line with its end. Only a line feed ends one."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def stored_lines(data: bytes) -> tuple[bytes, list[bytes]]:
    """The byte order mark, and the bytes of each line of the text. Only a line feed ends one."""
    mark, encoding = _marked(data)
    feed = "\n".encode(encoding)
    line = rb"(?:.{%d})*?%s|.+" % (len(feed), re.escape(feed))
    return mark, re.findall(line, data[len(mark) :], re.DOTALL)


def is_binary(data: bytes) -> bool:
    """Whether a NUL character comes early. That is git's test, except that git calls UTF-16 binary."""
    start = data[:8000]
    return b"\0" in start and "\0" in decode(start)


def well_formed(text: str) -> str:
    """`text` with U+FFFD for each half of a surrogate pair that stands alone, which UTF-8 cannot hold."""
    return (
        text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    )


def _is_mostly_utf8(data: bytes) -> bool:
    """Whether the characters beyond ASCII outnumber the stray bytes, or tie with them."""
    valid = data.decode(errors="ignore")
    return len(valid) - len(valid.encode("ascii", "ignore")) >= len(data) - len(valid.encode())


def _marked(data: bytes) -> tuple[bytes, str]:
    return next(((mark, name) for mark, name in _MARKS.items() if data.startswith(mark)), (b"", "utf-8"))


def _with_damaged_lines(body: bytes, text: str, encoding: str, path: str) -> bytes:
    """Encode `text`, giving each line that `decode` showed with U+FFFD its old bytes back."""
    damaged: dict[str, list[bytes]] = {}
    if encoding == "utf-8":
        for raw in body.splitlines():
            damaged.setdefault(raw.decode(errors="replace"), []).append(raw)
    pieces = []
    for line, end in _LINE.findall(text):
        if "\ufffd" in line and not damaged.get(line):
            raise TabloopError(
                f"{path} has bytes that are not valid {encoding.upper()}, shown as \ufffd, and this would "
                "lose them. Replace each with the character that is meant."
            )
        pieces += [damaged[line].pop(0) if "\ufffd" in line else line.encode(encoding), end.encode(encoding)]
    return b"".join(pieces)


def paragraphs(*texts: str) -> str:
    """Join the texts that are not empty with blank lines."""
    return "\n\n".join(filter(None, texts))


def fenced(text: str, language: str = "") -> str:
    """`text` as a Markdown code block that no backticks inside it can end."""
    fence = "`" * max([2, *map(len, re.findall(r"`+", text))]) + "`"
    return f"{fence}{language}\n{text}\n{fence}"


def quoted(tag: str, text: str, **attributes: str) -> str:
    """Wrap untrusted text in `<tag>`, breaking any closing tag inside it so that it cannot escape."""
    opening = " ".join([tag, *(f"{name}={value!r}" for name, value in attributes.items())])
    inert = re.sub(rf"<(?=/{tag})", "< ", text.strip(), flags=re.IGNORECASE)
    return f"<{opening}>\n{inert}\n</{tag}>"
