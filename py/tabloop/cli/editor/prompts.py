"""An editor's prompt as a message: its text, its attachments, and the files that it links to."""

import base64
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from acp import schema

from tabloop.errors import TabloopError
from tabloop.text import well_formed
from tabloop.tools.mention_syntax import as_mention

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)

_LINES = re.compile(r"L?(\d+)(?:[:-]L?(\d+))?")  # Zed writes #L3:7, and others #L3-L7.


@dataclass
class EditorMessage:
    """What `AgentLoop.send` takes, and the paths that it mentions."""

    text: str = ""
    attachments: list[tuple[str, bytes]] = field(default_factory=list)
    linked: list[str] = field(default_factory=list)

    def say(self, words: str, gap: str = " ") -> None:
        touches = self.text[-1:].strip() and words[:1].strip()
        self.text += (gap if touches else "") + words

    def attach(self, name: str, data: bytes) -> None:
        if data and (name, data) not in self.attachments:
            self.attachments.append((name, data))


def read_prompt(blocks: Sequence[Block], cwd: Path) -> EditorMessage:
    message, follows_text = EditorMessage(), False
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                message.say(block.text, "\n" if follows_text else " ")
            case schema.ImageContentBlock():
                message.attach(_name(block.uri, cwd) if block.uri else "image", _decoded(block.data))
            case schema.ResourceContentBlock():
                if (path := _inside(block.uri, cwd)) is None:
                    message.say(f"[{block.name}]({block.uri})")
                else:
                    message.say(as_mention(path or "./") + _lines(block.uri))
                    message.linked.append(path)
            case schema.EmbeddedResourceContentBlock(resource=resource):
                name = _name(resource.uri, cwd)
                if isinstance(resource, schema.TextResourceContents):
                    message.attach(name, well_formed(resource.text).encode())
                else:
                    message.attach(name, _decoded(resource.blob))
                message.say(f"`{name}`")
            case _:
                raise TabloopError("tabloop cannot listen to audio. Send text or a picture.")
        follows_text = isinstance(block, schema.TextContentBlock)
    if message.attachments and not message.text.strip():
        message.text = "Look at what is attached."
    return message


def _inside(uri: str, cwd: Path) -> str | None:
    """The path from the folder's root, for the address of something in it."""
    if not uri.startswith("file:"):
        return None
    path = Path(os.path.normpath(url2pathname(urlsplit(uri).path)))
    root = next((root for root in (cwd, cwd.resolve()) if path.is_relative_to(root)), None)
    return "/".join(path.relative_to(root).parts) if root else None


def _lines(uri: str) -> str:
    found = _LINES.fullmatch(uri.partition("#")[2])
    return f":{found[1]}-{found[2] or found[1]}" if found else ""


def _name(uri: str, cwd: Path) -> str:
    path = _inside(uri, cwd)
    return path + _lines(uri) if path else uri[:200]


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError:
        raise TabloopError("An attachment is not valid base64. Attach it again.") from None
