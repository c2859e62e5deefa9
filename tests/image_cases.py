"""What `fitted` must do with each kind of image, with Pillow and in a tab alike."""

import struct
import zlib

from PIL import Image

from tabloop.images import MAX_BYTES
from tests.pictures import noise, opened, picture, saved


def _sideways():
    """As a phone stores a portrait: red is at the top once it is turned."""
    image, exif = Image.new("RGB", (40, 20), "blue"), Image.Exif()
    image.paste("red", (0, 0, 20, 20))
    exif[0x0112], exif[0x010F] = 6, "Some phone"
    return saved(image, "JPEG", exif=exif)


def _cut_out():
    image = noise(1200, 1200).convert("RGBA")
    image.paste((0, 0, 0, 0), (0, 0, 100, 100))
    return saved(image, compress_level=0)


def _claiming(width, height):
    data, header = picture(), b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def cases():
    """By name: the bytes, and either the format, size and top left colour to get, or words of the error."""
    red, frames = (255, 0, 0), {"save_all": True, "append_images": [Image.new("RGB", (30, 20), "blue")]}
    return {
        "small png": (picture(), ("PNG", (30, 20), red)),
        "small jpeg": (picture(format="JPEG", progressive=True), ("JPEG", (30, 20), red)),
        "animation": (picture(format="GIF", **frames), ("PNG", (30, 20), red)),
        "webp": (picture(format="WEBP"), ("PNG", (30, 20), red)),
        "lossless webp": (picture(format="WEBP", lossless=True), ("PNG", (30, 20), red)),
        "animated webp": (picture(format="WEBP", **frames), ("PNG", (30, 20), red)),
        "bmp": (picture(format="BMP"), ("PNG", (30, 20), red)),
        "avif": (picture(format="AVIF"), ("PNG", (30, 20), red)),
        "screenshot": (picture(3840, 2160), ("PNG", (2000, 1125), red)),
        "photograph": (picture(3000, 4000, "JPEG"), ("JPEG", (1500, 2000), red)),
        "hairline": (picture(9000, 1), ("PNG", (2000, 1), red)),
        "16 bits": (saved(Image.new("I;16", (4000, 20), 0x8000)), ("PNG", (2000, 10), (128, 128, 128))),
        "sideways": (_sideways(), ("JPEG", (20, 40), red)),
        "heavy cut-out": (_cut_out(), ("JPEG", None, (255, 255, 255))),
        "broken extra": (picture(dpi=(72, 72)).replace(b"pHYs\0", b"pHYs\1"), ("PNG", (30, 20), red)),
        "cut short": (saved(noise(100, 100))[:5000], "damaged"),
        "only a signature": (picture()[:12], "damaged"),
        "huge": (_claiming(60_000, 60_000), "too large to open: 60000×60000"),
        "heic": (
            b"\0\0\0\x18ftypheic\0\0\0\0mif1heic\0\0\0\x14ispe\0\0\0\0\0\0\1\0\0\0\1\0",
            "Export it as JPEG",
        ),
        "svg": (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "Convert it"),
    }


def check(name, data, wanted, outcome):
    """`outcome` is what `fitted` returned, or its error's message."""
    if isinstance(wanted, str):
        assert isinstance(outcome, str) and wanted in outcome, name
        return
    assert not isinstance(outcome, str), f"{name}: {outcome}"
    (mime, fitted), (format, size, colour) = outcome, wanted
    image = opened(fitted)
    assert (mime, image.format, image.size) == (Image.MIME[format], format, size or image.size), name
    assert (fitted == data) == name.startswith("small"), name
    assert len(fitted) <= MAX_BYTES and b"Some phone" not in fitted, name
    corner = image.convert("RGB").getpixel((0, 0))
    assert all(abs(got - part) < 12 for got, part in zip(corner, colour, strict=True)), (name, corner)
