"""Decoding and scaling images with the browser's own codecs."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from js import Blob, OffscreenCanvas, createImageBitmap
from pyodide.ffi import JsException, to_js

from tabloop.errors import TabloopError


@asynccontextmanager
async def decoded(data: bytes) -> AsyncIterator[Callable[[str, int], Awaitable[bytes]] | None]:
    """Gives `encode(mime, longest_side)` for the upright image, or None if it cannot be decoded."""
    try:
        bitmap = await createImageBitmap(Blob.new(to_js([data])))
    except JsException:
        yield None
        return
    try:
        yield partial(_encode, bitmap)
    finally:
        bitmap.close()


async def _encode(bitmap: Any, mime: str, longest_side: int) -> bytes:
    scale = min(1, longest_side / max(bitmap.width, bitmap.height))
    size = max(1, round(bitmap.width * scale)), max(1, round(bitmap.height * scale))
    try:
        canvas = OffscreenCanvas.new(*size)
        context = canvas.getContext("2d")
        if mime == "image/jpeg":  # What is transparent would turn black.
            context.fillStyle = "white"
            context.fillRect(0, 0, *size)
        context.imageSmoothingQuality = "high"
        context.drawImage(bitmap, 0, 0, *size)
        blob = await canvas.convertToBlob(type=mime, quality=0.85)
        return bytes((await blob.arrayBuffer()).to_bytes())
    except JsException as error:
        raise TabloopError(
            f"The browser could not scale the image ({error.message}). Use a smaller one."
        ) from None
