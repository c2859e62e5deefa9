"""Git's binary patch format, which carries any bytes exactly."""

import base64
import re
import zlib
from collections.abc import Iterator

_LENGTHS = b" ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


def quoted(path: str) -> bytes:
    escaped, count = re.subn(rb'[\0-\x1f\x7f"\\]', lambda odd: b"\\%03o" % ord(odd[0]), path.encode())
    return b'"%s"' % escaped if count else escaped


def literal(data: bytes) -> Iterator[bytes]:
    """Deflated, in base85 lines that each start with a letter for their length."""
    packed = zlib.compress(data)
    yield b"literal %d\n" % len(data)
    for start in range(0, len(packed), 52):
        chunk = packed[start : start + 52]
        yield b"%c%s\n" % (_LENGTHS[len(chunk)], base64.b85encode(chunk, pad=True))
    yield b"\n"
