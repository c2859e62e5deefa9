"""What a person sends to a run: the text as they typed it, and the files that they attached."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from tabloop.errors import TabloopError
from tabloop.fs import Worktree
from tabloop.loop.events import TextPart, UserText
from tabloop.loop.log import RunLog
from tabloop.loop.state import split_command
from tabloop.text import decode, is_binary, well_formed

MAX_ATTACHMENTS = 20
MAX_ATTACHMENT_BYTES = 50_000_000
MAX_ATTACHED_CHARS = 200_000
"""In all the text files of one message."""

Attachment = str | PathLike[str] | tuple[str, bytes]
"""A file's path, or its name and content."""

_MAY_EXPAND = re.compile(r"\A\s*/|[@#]")


@dataclass
class TypedMessage:
    """A message on its way into the log."""

    text: str
    images: list[tuple[str, str, bytes]] = field(default_factory=list)
    """The name, media type and bytes of each."""
    texts: list[TextPart] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.command, self.argument = split_command(self.text)
        """The runner carries out such a command itself."""
        self.for_model = "" if self.command == "compact" else self.argument
        """Empty if the message is not for the model."""
        self.disallows: list[str] = []
        if (self.images or self.texts) and not self.for_model:
            raise TabloopError(f"/{self.command} takes no attachment. Send the files with a message.")

    @classmethod
    async def of(cls, text: str, files: Iterable[tuple[str, bytes]]) -> "TypedMessage":
        """Scale the images and decode the rest. A file that no model could read is refused."""
        images: list[tuple[str, str, bytes]] = []
        texts: list[TextPart] = []
        for name, data in files:
            from tabloop.images import fitted, media_type

            if media_type(data):
                try:
                    images.append((name, *await fitted(data)))
                except TabloopError as error:
                    raise TabloopError(f"{name} cannot be attached. {error}") from error
            elif is_binary(data) or data.startswith(b"%PDF-"):
                raise TabloopError(
                    f"{name} is neither text nor a picture, so it cannot be attached. Attach its text or a "
                    "screenshot, or add it to the repository."
                )
            else:
                texts.append({"name": name, "text": decode(data)})
                if sum(len(each["text"]) for each in texts) > MAX_ATTACHED_CHARS:
                    raise TabloopError(
                        f"{name} is too long to attach: a message takes {MAX_ATTACHED_CHARS:,} characters of "
                        "text files. Attach the part that matters, or add it to the repository."
                    )
        return cls(text, images, texts)

    async def expand(self, worktree: Worktree, memory: Worktree, tools: Collection[str], window: int) -> None:
        """Put in what its command and mentions stand for. If that fails, the model is told nothing."""
        if _MAY_EXPAND.search(text := self.for_model):
            from tabloop.loop.commands import disallowed_by, expand
            from tabloop.tools.mentions import MENTIONED_CHARS

            try:
                self.for_model = await expand(text, worktree, memory, tools, min(MENTIONED_CHARS, window))
                self.disallows = await disallowed_by(text, memory)
            except TabloopError:
                self.for_model = ""
                raise

    def add_to(self, log: RunLog) -> None:
        message: UserText = {"text": self.text}
        if self.for_model != self.text:
            message["for_model"] = self.for_model
        if self.images:
            message["images"] = [log.keep_image(*image) for image in self.images]
        if self.texts:
            message["texts"] = self.texts
        if self.disallows:
            message["disallows"] = self.disallows
        log.add("user_message", message)


def checked_text(text: str, what: str) -> str:
    if not (isinstance(text, str) and text.strip()):
        raise TabloopError(f"The {what} is empty. Say what the agent should do.")
    return well_formed(text)


def read_attachments(attachments: Iterable[Attachment]) -> list[tuple[str, bytes]]:
    if isinstance(attachments, str | bytes | PathLike):
        raise TabloopError("Attachments go in a list, as in attachments=[path].")
    if len(listed := list(attachments)) > MAX_ATTACHMENTS:
        raise TabloopError(f"A message takes {MAX_ATTACHMENTS} attachments, not {len(listed)}. Send fewer.")
    return [_read(attachment) for attachment in listed]


def _read(attachment: object) -> tuple[str, bytes]:
    match attachment:
        case str() | PathLike():
            try:
                with (path := Path(attachment).expanduser()).open("rb") as file:
                    name, data = path.name, file.read(MAX_ATTACHMENT_BYTES + 1)
            except OSError as error:
                raise TabloopError(
                    f"{attachment} cannot be attached: {error.strerror}. Name a file."
                ) from None
        case (str() as name, bytes() as data):
            pass
        case _:
            raise TabloopError("An attachment is a file's path, or a pair of its name and its bytes.")
    if not data:
        raise TabloopError(f"{name} is empty. Attach a file with something in it.")
    if len(data) > MAX_ATTACHMENT_BYTES:
        raise TabloopError(f"{name} is over {MAX_ATTACHMENT_BYTES // 10**6} MB. Attach a smaller file.")
    return well_formed(name), data
