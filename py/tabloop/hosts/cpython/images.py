"""Decoding and scaling images with Pillow, off the event loop."""

import asyncio
import io
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from PIL import Image, ImageOps

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "AVIF")


@asynccontextmanager
async def decoded(data: bytes) -> AsyncIterator[Callable[[str, int], Awaitable[bytes]] | None]:
    """Gives `encode(mime, longest_side)` for the upright image, or None if it cannot be decoded."""
    image = await asyncio.to_thread(_decode, data)
    yield None if image is None else lambda mime, side: asyncio.to_thread(_encode, image, mime, side)


def _decode(data: bytes) -> Image.Image | None:
    try:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(data), formats=_FORMATS))
        if image.mode.startswith("I"):  # Converting would clip 16-bit greys to white.
            image = image.point(lambda grey: grey / 256)
        return image.convert("RGBA" if image.has_transparency_data else "RGB")
    except Exception:  # Pillow's decoders raise all kinds for damaged files.
        return None


def _encode(image: Image.Image, mime: str, longest_side: int) -> bytes:
    scale = min(1, longest_side / max(image.size))
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    scaled, output = image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3), io.BytesIO()
    scaled.info = {}
    if mime == "image/png":
        scaled.save(output, "PNG")
    else:
        paper = Image.new("RGB", size, "white")
        paper.paste(scaled, mask=scaled if scaled.mode == "RGBA" else None)
        paper.save(output, "JPEG", quality=85)
    return output.getvalue()
