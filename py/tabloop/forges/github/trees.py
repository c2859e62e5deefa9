"""Reads and writes whole trees through GitHub's git database."""

import asyncio
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress

from tabloop.errors import NotFound, TabloopError
from tabloop.forges.address import GITHUB_API
from tabloop.forges.api import Api, Json
from tabloop.forges.base import SUBMODULE, Edit, Tree, blob_sha, parents
from tabloop.forges.batches import batches
from tabloop.forges.blobs import CONCURRENT_REQUESTS
from tabloop.forges.refusals import Rejected
from tabloop.forges.remote import tree_from

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
# Requests with more content than this have been seen to time out.
INLINE_BYTES = 2_000_000
ENTRIES_PER_REQUEST = 1000
# github.com allows 80 writes a minute, and asks that a long run of them be a second apart.
UNPACED_UPLOADS = 15
UPLOAD_PAUSE_SECONDS = 1.0


async def read_tree(api: Api, root: str) -> Tree:
    turns = asyncio.Semaphore(CONCURRENT_REQUESTS)

    async def listing(sha: str, recursive: int) -> Json:
        async with turns:
            reply: Json = await api.get(f"{api.repo}/git/trees/{sha}", recursive=recursive)
            return reply

    async def walk(sha: str, prefix: str) -> Tree:
        whole = await listing(sha, recursive=1)
        if not whole.get("truncated"):
            return tree_from(whole["tree"], prefix)
        level = await listing(sha, recursive=0)
        if level.get("truncated"):
            raise TabloopError(
                f"The folder /{prefix} has more entries than GitHub will list. Work in a clone, with --dir."
            )
        tree = tree_from(level["tree"], prefix)
        folders = [item for item in level["tree"] if item["type"] == "tree"]
        for part in await asyncio.gather(
            *(walk(item["sha"], f"{prefix}{item['path']}/") for item in folders)
        ):
            tree |= part
        return tree

    try:
        return await walk(root, "")
    except NotFound:
        # GitHub has no listing for a commit without files, and some servers list only by a tree's own SHA.
        tree = root if root == EMPTY_TREE else await tree_of(api, root)
        return {} if tree == EMPTY_TREE else await walk(tree, "")


async def tree_of(api: Api, commit: str) -> str:
    return str((await api.get(f"{api.repo}/git/commits/{commit}"))["tree"]["sha"])


async def write_tree(api: Api, base: str, edits: Sequence[Edit]) -> str:
    """The SHA of the tree `base` with these edits. Nothing shows yet, so every request can be repeated."""
    entries = [_entry(edit) for edit in edits]
    await _upload(api, edits, {entry.get("sha") for entry in entries})
    removals = [entry for entry in entries if _is_removal(entry)]
    additions = [entry for entry in entries if not _is_removal(entry)]
    # One request cannot name a path both as a file and as a folder.
    paths = {edit.path for edit in edits}
    reshapes = any(folder in paths for path in paths for folder in parents(path))
    for group in (removals, additions) if reshapes else (additions + removals,):
        for batch in batches(group, _inline_bytes, INLINE_BYTES, ENTRIES_PER_REQUEST):
            base = await _apply(api, base, batch)
    return base


async def _apply(api: Api, base: str, entries: list[Json]) -> str:
    fields = {"tree": entries} if base == EMPTY_TREE else {"tree": entries, "base_tree": base}
    try:
        return str((await api.call("POST", f"{api.repo}/git/trees", fields))["sha"])
    except (NotFound, Rejected):
        # Nor will it make a tree without files, though it takes that tree's well-known SHA.
        removed = {entry["path"] for entry in entries if _is_removal(entry)}
        if len(removed) == len(entries) and removed == (await read_tree(api, base)).keys():
            return EMPTY_TREE
        raise


async def _upload(api: Api, edits: Sequence[Edit], named: set[str | None]) -> None:
    """Create the blobs that entries name by SHA, except those that are only moving."""
    needed = named - {edit.replaces.sha for edit in edits if edit.replaces}
    contents = {edit.data: None for edit in edits if edit.data is not None and blob_sha(edit.data) in needed}
    for count, data in enumerate(contents):
        if count >= UNPACED_UPLOADS and api.http.base_url == GITHUB_API:
            await asyncio.sleep(UPLOAD_PAUSE_SECONDS)
        await api.call(
            "POST", f"{api.repo}/git/blobs", {"content": b64encode(data).decode(), "encoding": "base64"}
        )


def _is_removal(entry: Json) -> bool:
    return "sha" in entry and entry["sha"] is None


def _entry(edit: Edit) -> Json:
    mode = edit.replaces.mode if edit.data is None and edit.replaces else edit.mode
    entry: Json = {"path": edit.path, "mode": mode, "type": "commit" if mode == SUBMODULE else "blob"}
    if edit.data is None:
        return entry | {"sha": None}
    if len(edit.data) <= INLINE_BYTES // 2 and b"\0" not in edit.data:
        with suppress(UnicodeDecodeError):
            return entry | {"content": edit.data.decode()}
    return entry | {"sha": blob_sha(edit.data)}


def _inline_bytes(entry: Json) -> int:
    return len(entry.get("content", "").encode())
