"""A file's content and versions, and what can be told about it from its name or its bytes."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from tabloop.errors import TabloopError
from tabloop.forges.base import Entry

MAX_FILE_BYTES = 100_000_000  # GitHub's own limit

LFS_POINTER_SIZES = range(126, 141)
"""Pointers differ only in the digits of a size, so a file of another length need not be read to tell."""

_LFS_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:.*\n){1,11}?size (\d{1,15})\s*\Z"
)
_BINARY_NAME = re.compile(
    r"\.(?:png|jpe?g|gif|webp|avif|ico|bmp|tiff?|psd|pdf|zip|gz|tgz|bz2|xz|zst|7z|jar|whl|woff2?|ttf|otf|eot"
    r"|mp[34]|mov|webm|ogg|wav|flac|wasm|exe|dll|so|dylib|pyc|class|docx|xlsx|pptx|parquet|npy|npz)\Z",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Blob:
    """A file's bytes, with git's mode for it."""

    data: bytes
    mode: str

    @cached_property
    def entry(self) -> Entry:
        return Entry.of(self.mode, self.data)


class Version(NamedTuple):
    """One state of a file."""

    commit: str | None
    """Where to look for it. Some forges can find a blob only by commit and path."""
    entry: Entry | None
    """None where the file did not exist."""

    @property
    def id(self) -> str:
        """As text, for a screen to hold and hand back."""
        return json.dumps(self)

    @classmethod
    def parse(cls, stored: Any) -> "Version":
        """From its `id`, or from the JSON value that a log holds."""
        commit, entry = json.loads(stored) if isinstance(stored, str) else stored
        return cls(commit, Entry(*entry) if entry else None)


def same(one: Entry | None, other: Entry | None) -> bool:
    """Compares mode and SHA. Forges disagree on the size of a submodule, and of a file in LFS."""
    return (one and one[:2]) == (other and other[:2])


def is_mergeable(data: bytes) -> bool:
    """Whether git would merge and patch it by lines. UTF-16 is text to a reader, and not to git."""
    return data.find(b"\0", 0, 8000) < 0


def has_binary_name(path: str) -> bool:
    """For deciding what is not worth downloading."""
    return _BINARY_NAME.search(path[-8:]) is not None


def to_bytes(path: str, content: str | bytes) -> bytes:
    if not isinstance(content, str | bytes | bytearray | memoryview):
        raise TabloopError(f"The content of {path} must be text or bytes, not {type(content).__name__}.")
    try:
        data = content.encode() if isinstance(content, str) else bytes(content)
    except UnicodeEncodeError as error:
        raise TabloopError(
            f"The text for {path} holds half a character at position {error.start}. Remove it, or give bytes."
        ) from None
    if len(data) > MAX_FILE_BYTES:
        raise too_large(path, len(data))
    return data


def too_large(path: str, size: int) -> TabloopError:
    return TabloopError(
        f"{path} has {size:,} bytes, over the limit of {MAX_FILE_BYTES:,}. Split it, or keep it in Git LFS."
    )


def refuse_lfs(path: str, data: bytes) -> None:
    if len(data) < 1024 and (pointer := _LFS_POINTER.match(data)):
        raise TabloopError(
            f"{path} is kept in Git LFS ({int(pointer[1]):,} bytes), and only a pointer to it is here. "
            "It can be moved or deleted here; use a clone to read or change it."
        )
