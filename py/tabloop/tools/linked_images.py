"""The images that issues and comments show, fetched for a model."""

import asyncio
import html
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from tabloop.errors import TabloopError
from tabloop.forges.collaboration import Collaboration
from tabloop.images import MAX_TOGETHER, NamedImage, fitted
from tabloop.tools.base import Output

MAX_TRIED = 20
FETCH_SECONDS = 60.0

# Code, comments such as a template's, and the hunks that are quoted with a review's comments.
# What is left open ends with the post that is quoted.
_END = r"^</(?:issue|comment|review)>$|\Z"
_UNDRAWN = re.compile(
    rf"^ {{0,3}}```.*?(?:^ {{0,3}}```|{_END})|`[^`\n]+`"
    rf"|<!--.*?(?:-->|{_END})|^<diff>$.*?(?:^</diff>$|{_END})",
    re.MULTILINE | re.DOTALL,
)
_IMAGE = re.compile(
    r"!\[[^\[\]\n]{0,300}\]"
    r"(?:\(\s*(?:<(?P<spaced>[^<>\n]{1,2000})>|(?P<bare>(?:[^\s()]|\([^\s()]{0,50}\)){1,2000}))"
    r"|\[(?P<label>[^\[\]\n]{1,100})\])"
    r"""|<img\s(?:[^<>]{0,1000}?\s)?src\s*=\s*(?P<src>"[^"<>]{1,2000}"|'[^'<>]{1,2000}'|[^\s"'<>]{1,2000})""",
    re.IGNORECASE,
)
_DEFINITION = re.compile(r"^ {0,3}\[([^\[\]\n]{1,100})\]: *<?([^\s<>]+)", re.MULTILINE)


class LinkedImages(NamedTuple):
    """What came of the images in some texts."""

    images: list[NamedImage]
    missing: str
    """Names those that could not be had, with the causes. Empty if there are none."""


async def linked_images(collaboration: Collaboration, texts: Iterable[str]) -> LinkedImages:
    links = list(dict.fromkeys(link for text in texts for link in image_links(text)))
    images: list[NamedImage] = []
    missing = []
    try:
        async with asyncio.timeout(FETCH_SECONDS):
            for link in links[:MAX_TRIED]:
                try:
                    images.append((_name(link), *await fitted(await collaboration.linked_image(link))))
                except TabloopError as error:
                    missing.append(f"The image {_name(link)} is not shown. {error}")
                if len(images) == MAX_TOGETHER:
                    break
        cause = f"at most {MAX_TOGETHER} are fetched at a time"
    except TimeoutError:
        cause = f"fetching took over {FETCH_SECONDS:g} seconds"
    if rest := links[len(images) + len(missing) :]:
        names = ", ".join(map(_name, rest[:MAX_TOGETHER])) + (", …" if rest[MAX_TOGETHER:] else "")
        missing.append(f"Not shown, since {cause}: {names}.")
    return LinkedImages(images, "\n".join(missing))


async def with_linked_images(output: Output, collaboration: Collaboration, texts: Iterable[str]) -> Output:
    """A tool's result, with the images of the `texts` that it quotes."""
    images, missing = await linked_images(collaboration, texts)
    if missing:
        details = output.details | {"missing_images": missing}
        output = replace(output, content=f"{output.content}\n\n[{missing}]", details=details)
    return replace(output, images=images)


def image_links(text: str) -> list[str]:
    """The addresses of the images that Markdown draws, in order."""
    text = _UNDRAWN.sub(" ", text)
    defined = {label.lower(): link for label, link in _DEFINITION.findall(text)}
    links = (
        defined.get(found["label"].lower(), "")
        if found["label"]
        else found["spaced"] or found["bare"] or found["src"].strip("\"'")
        for found in _IMAGE.finditer(text)
    )
    return [html.unescape(link).strip() for link in links if link]


def _name(link: str) -> str:
    """The end of its address, by which a reader finds it in the text. Kept plain, as it is not quoted."""
    end = re.split("[?#]", link)[0].rstrip("/").rpartition("/")[2]
    return re.sub(r"[^\w.%-]", "_", end)[-60:] or "image"
