"""A commit as a patch. Gitea has no git database to write to, and only its patch request keeps modes."""

from collections.abc import Iterator, Sequence

from tabloop.forges.base import SUBMODULE, Edit, Entry, blob_sha
from tabloop.forges.patch import literal, quoted

NO_SHA = "0" * 40


def patch_for(edits: Sequence[Edit]) -> str:
    """Binary even for text, because Gitea lets git tidy the whitespace of a text patch."""
    removals: list[bytes] = []
    writes: list[bytes] = []
    for edit in edits:
        old = edit.replaces
        # A change between a file and a link is a removal and a new file.
        if old and (edit.data is None or old.mode[:2] != edit.mode[:2]):
            removals += _removal(edit.path, old)
            old = None
        if edit.data is not None:
            writes += _write(edit.path, old, edit.mode, edit.data)
    return b"".join(removals + writes).decode()


def _removal(path: str, old: Entry) -> Iterator[bytes]:
    yield _heading(path) + f"deleted file mode {old.mode}\nindex {old.sha}..{NO_SHA}\n".encode()
    if old.mode == SUBMODULE:
        yield b"--- %s\n+++ /dev/null\n" % quoted(f"a/{path}")
        yield f"@@ -1 +0,0 @@\n-Subproject commit {old.sha}\n".encode()
    else:
        yield from (b"GIT binary patch\n", *literal(b""))


def _write(path: str, old: Entry | None, mode: str, data: bytes) -> Iterator[bytes]:
    modes = f"old mode {old.mode}\nnew mode {mode}" if old else f"new file mode {mode}"
    yield _heading(path) + f"{modes}\nindex {old.sha if old else NO_SHA}..{blob_sha(data)}\n".encode()
    yield from (b"GIT binary patch\n", *literal(data))


def _heading(path: str) -> bytes:
    return b"diff --git %s %s\n" % (quoted(f"a/{path}"), quoted(f"b/{path}"))
