"""The data file: one tracker at a time, read strictly, replaced atomically."""

import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import filelock

from tabloop.errors import Busy, StorageError
from tabloop.tracker.issue import TrackerIssue, flaw


class DataFile:
    """The JSON file of issues. Entering it as a context manager locks it against other trackers."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self._lock = filelock.FileLock(f"{self.path}.lock", blocking=False)
        self._other_fields: dict[str, Any] = {}

    def __enter__(self) -> Self:
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise Busy(
                f"Another tracker is using {self.path}. Use that one, or set another ISSUES_FILE."
            ) from None
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def read(self) -> list[TrackerIssue]:
        try:
            document = json.loads(self.path.read_bytes())
        except FileNotFoundError:
            return []
        except (ValueError, RecursionError) as error:
            raise self._damaged(f"it is not JSON ({error})") from None
        if not (isinstance(document, dict) and isinstance(document.get("issues"), list)):
            raise self._damaged('it is not of the form {"issues": [...]}')
        issues: list[TrackerIssue] = document.pop("issues")
        seen = set()
        for number, issue in enumerate(issues, 1):
            if problem := flaw(issue) or (issue["id"] in seen and "its id is used twice"):
                raise self._damaged(f"in issue number {number}, {problem}")
            seen.add(issue["id"])
        self._other_fields = document
        return issues

    def write(self, encoded_issues: Iterable[bytes]) -> None:
        """Replace the file atomically and sync it, so that a crash leaves the old or the new version."""
        draft = self.path.with_name(f"{self.path.name}.tmp")
        others = b"," + _encode(self._other_fields)[1:-2] if self._other_fields else b""
        with draft.open("wb") as file:
            if self.path.exists():
                shutil.copymode(self.path, draft)
            file.writelines([b'{\n  "issues": [\n', b",\n".join(encoded_issues), b"\n  ]", others, b"\n}\n"])
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)
        if os.name == "posix":  # The rename is durable only once its folder is.
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def _damaged(self, problem: str) -> StorageError:
        return StorageError(
            f"{self.path} is damaged: {problem}. It was left as it is. Mend it, or move it aside."
        )


def encode_issue(issue: TrackerIssue) -> bytes:
    """An issue's JSON as it appears in the file. The queue caches it, so a save encodes only changes."""
    return b"    " + _encode(issue).replace(b"\n", b"\n    ")


def _encode(value: Any) -> bytes:
    # Half of a surrogate pair, which JavaScript can write, comes out as the JSON escape that it went in as.
    return json.dumps(value, indent=2, ensure_ascii=False).encode(errors="backslashreplace")
