"""Pictures: telling one by its content, and fitting it to what every model provider takes."""

import re
import struct
import zlib
from collections.abc import Sequence
from contextlib import suppress

from tabloop.errors import TabloopError
from tabloop.hosts import IN_BROWSER

MAX_SIDE = 2000
"""Anthropic's limit once a request holds more than 20 images. The others allow more, and scale it down."""
MAX_BYTES = 1_000_000
"""Well under every limit on one image, because each is sent again with every step."""
MAX_SOURCE_PIXELS = 64_000_000
MAX_SOURCE_BYTES = 50_000_000

MAX_TOGETHER = 8
"""How many one call of a tool, or one issue, may show."""

PNG, JPEG, HEIC, SVG = "image/png", "image/jpeg", "image/heic", "image/svg+xml"
IMAGE_NAME = re.compile(r"\.(?:png|jpe?g|gif|webp)\Z", re.IGNORECASE)
"""For a file that has not been read yet."""

NamedImage = tuple[str, str, bytes]
"""A name, a media type and the bytes."""

_SIGNATURES = {
    PNG: rb"\x89PNG\r\n\x1a\n",
    JPEG: rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a.{0,800}?\0",  # With a zero, since text may begin so too.
    "image/webp": rb"RIFF....WEBPVP8",
    "image/bmp": rb"BM....\0\0\0\0....[\x28\x34\x38\x6c\x7c]\0\0\0",
    "image/avif": rb"\0\0..ftyp(?:.{4}){0,6}avi[fs]",
    HEIC: rb"\0\0..ftyp(?:hei[cxms]|hev[cx]|m[is]f1)",
}
_MAX_CHUNKS = 1000
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def media_type(data: bytes) -> str | None:
    """The type of a raster image, by its first bytes. None for anything else, as for SVG, which is text."""
    return next((mime for mime, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)


def dimensions(data: bytes) -> tuple[int, int] | None:
    """The width and height that an image's header claims, or None if it cannot be read."""
    with suppress(struct.error, LookupError, ValueError):
        match media_type(data):
            case "image/png":
                return struct.unpack_from(">II", data, 16)
            case "image/jpeg":
                return _jpeg_dimensions(data)
            case "image/gif":
                return struct.unpack_from("<HH", data, 6)
            case "image/webp":
                return _webp_dimensions(data)
            case "image/bmp":
                width, height = struct.unpack_from("<ii", data, 18)
                return width, abs(height)
            case "image/avif" | "image/heic":  # Each tile and thumbnail has a size too.
                boxes = re.finditer(rb"ispe\0\0\0\0", data[:100_000])
                return max(struct.unpack_from(">II", data, box.end()) for box in boxes)
    return None


def is_sendable(data: bytes) -> bool:
    """Whether every provider takes an image of this type and size."""
    size = dimensions(data) if media_type(data) in (PNG, JPEG) else None
    return size is not None and max(size) <= MAX_SIDE and len(data) <= MAX_BYTES


async def fitted(data: bytes) -> tuple[str, bytes]:
    """The media type and bytes to keep and to send: an upright PNG or JPEG within the limits above.

    Other types are converted, because Gemini takes no GIF, and llama.cpp and xAI take no WebP.
    """
    mime, size = media_type(data), dimensions(data)
    if mime is None:
        raise TabloopError("It is not a PNG, JPEG, GIF, WebP, AVIF or BMP image. Convert it to PNG or JPEG.")
    if size is None:
        raise _unreadable(mime)
    if len(data) > MAX_SOURCE_BYTES or size[0] * size[1] > MAX_SOURCE_PIXELS:
        raise TabloopError(
            f"The image is too large to open: {size[0]}×{size[1]} pixels in {len(data):,} bytes. Crop it, or "
            f"scale it to under {MAX_SOURCE_PIXELS // 10**6} megapixels and {MAX_SOURCE_BYTES // 10**6} MB."
        )
    if mime == PNG:
        data = _without_broken_extras(data)
    if IN_BROWSER:
        from tabloop.hosts.browser.images import decoded
    else:
        from tabloop.hosts.cpython.images import decoded

    async with decoded(data) as encode:
        if encode is None:
            raise _unreadable(mime)
        # Drawing it again applies EXIF's rotation, which providers ignore, and drops where it was taken.
        has_exif = (b"Exif\0\0" if mime == JPEG else b"eXIf") in data
        if is_sendable(data) and not has_exif:
            return mime, data
        side = min(max(size), MAX_SIDE)
        # PNG keeps small text sharp, so it is tried first for all but photographs.
        if mime not in (JPEG, HEIC) and len(lossless := await encode(PNG, side)) <= MAX_BYTES:
            return PNG, lossless
        while len(lossy := await encode(JPEG, side)) > MAX_BYTES:
            side = side * 3 // 4
        return JPEG, lossy


async def all_fitted(images: Sequence[NamedImage]) -> tuple[list[NamedImage], list[str]]:
    """Those that can be shown, and notes for the model on the others. An SVG is kept for the screen."""
    kept, notes = [], []
    for name, mime, data in images[:MAX_TOGETHER]:
        try:
            kept.append((name, mime, data) if mime == SVG else (name, *await fitted(data)))
        except TabloopError as error:
            notes.append(f"[{name} cannot be shown. {error}]")
    if others := len(images[MAX_TOGETHER:]):
        notes.append(f"[Only the first {MAX_TOGETHER} images are shown, and {others} more are not.]")
    return kept, notes


def _unreadable(mime: str) -> TabloopError:
    if mime == HEIC:
        return TabloopError("The image is in HEIC, which cannot be opened here. Export it as JPEG or PNG.")
    return TabloopError("The image is damaged or cut short. Save it again, as PNG or JPEG.")


def _without_broken_extras(png: bytes) -> bytes:
    """Drop the optional chunks before the pixels that fail their checksum. Browsers do; Pillow gives up."""
    kept, at = [png[:8]], 8
    while (kind := png[at + 4 : at + 8]) not in (b"IDAT", b"") and len(kept) < _MAX_CHUNKS:
        chunk = png[at : at + 12 + int.from_bytes(png[at : at + 4])]
        is_broken = kind[:1].islower() and zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:])
        kept.append(b"" if is_broken else chunk)
        at += len(chunk)
    return b"".join([*kept, png[at:]])


def _jpeg_dimensions(data: bytes) -> tuple[int, int]:
    at = 2
    while True:
        at = data.index(0xFF, at)
        if data[at + 1] in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", data, at + 5)
            return width, height
        at += 1 if data[at + 1] == 0xFF else 2 + struct.unpack_from(">H", data, at + 2)[0]


def _webp_dimensions(data: bytes) -> tuple[int, int]:
    if data[12:16] == b"VP8X":
        return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    if data[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<HH", data, 26)
    return width & 0x3FFF, height & 0x3FFF
