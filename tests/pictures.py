"""Images for tests, and what one holds."""

import io
import random

from PIL import Image

# One red pixel.
DOT = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de0000000c49444154789c63f8cfc0000003010100"
    "c9fe92ef0000000049454e44ae426082"
)


def saved(image, format="PNG", **options):
    image.save(output := io.BytesIO(), format, **options)
    return output.getvalue()


def picture(width=30, height=20, format="PNG", colour="red", **options):
    return saved(Image.new("RGB", (width, height), colour), format, **options)


def noise(width, height, seed=0):
    """No format can make it small."""
    return Image.frombytes("RGB", (width, height), random.Random(seed).randbytes(width * height * 3))


def opened(data):
    return Image.open(io.BytesIO(data))


def widths(request):
    """Of the images that a stand-in model was sent. Tests tell images apart by it."""
    return [opened(data).width for _, data in request.images]
