"""The same use of the file system on each place."""

import asyncio

import pytest

from tabloop.errors import Conflict
from tests.fs.places import KINDS, new_place

ODD_NAMES = ["docs/über.md", "my notes.md", "src/#old/a?b%20c.txt"]


@pytest.fixture(params=KINDS)
def place(request):
    return new_place(request.param, request)


async def test_files_are_written_found_read_and_reverted(place):
    fs = place.open()
    files = dict.fromkeys(ODD_NAMES, "é 日本 🙂\r\n".encode()) | {"data.bin": bytes(range(256))}
    async with fs.transaction("Add files"):
        for path, data in files.items():
            await fs.write_file(path, data)
    before, deletion = await place.tree(), await fs.delete_file("my notes.md")
    assert not await place.open().exists("my notes.md")
    await fs.revert(deletion.sha)
    assert await place.tree() == before

    fresh = place.open()
    assert {path: (await fresh.read_file(path)).data for path in files} == files
    assert [entry.name for entry in await fresh.list_directory("src/#old")] == ["a?b%20c.txt"]
    assert [match.path for match in await place.open().search_code("日本")] == ODD_NAMES


async def test_an_outside_change_merges_or_conflicts(place):
    await place.push({"a": "1\n2\n3\n4\n5\n"})
    fs = place.open()
    await fs.read_file("a")
    await place.push({"a": "1\n2\n3\n4\nfive\n"})
    await fs.write_file("a", "one\n2\n3\n4\n5\n")
    assert (await fs.read_file("a")).content == "one\n2\n3\n4\nfive\n"
    await place.push({"a": "uno\n2\n3\n4\nfive\n"})
    with pytest.raises(Conflict) as raised:
        await fs.write_file("a", "eins\n2\n3\n4\nfive\n")
    assert raised.value.files[0].theirs == (await place.open().read_file("a")).data == b"uno\n2\n3\n4\nfive\n"


async def test_two_clients_writing_at_once_lose_nothing(place):
    await place.push({"a": "1\n2\n3\n"})
    one, other = place.open(), place.open()
    await asyncio.gather(one.read_file("a"), other.read_file("a"))
    await asyncio.gather(one.write_file("a", "one\n2\n3\n"), other.write_file("a", "1\n2\nthree\n"))
    assert (await place.open().read_file("a")).content == "one\n2\nthree\n"
