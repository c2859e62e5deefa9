"""The cache saves downloads, and nothing that happens to it changes a result."""

import pytest

from tabloop.errors import Conflict, StorageError
from tabloop.forges.workspace import WorkspaceForge
from tabloop.fs import FileSystem, cache
from tabloop.hosts.store import MemoryStore
from tests.core.workspace import contents
from tests.core.worktrees import restored, stored

FILES = {f"file{n}": b"%d" % n * 1000 for n in range(10)}


class Remote(WorkspaceForge):
    """Counts as far away, and notes each download."""

    cacheable = True

    def __init__(self):
        super().__init__(MemoryStore(), FILES)
        self.downloads = []

    async def tree(self, commit):
        self.downloads.append("tree")
        return await super().tree(commit)

    def blobs(self, commit, wanted):
        self.downloads += wanted
        return super().blobs(commit, wanted)


class FullStore(MemoryStore):
    async def write(self, writes, *, durable=True):
        raise StorageError("The store is full.")


class UnavailableStore(FullStore):
    async def get(self, keys):
        raise StorageError("The store is unavailable.")


async def test_a_second_tab_downloads_nothing_but_what_was_damaged():
    forge, store = Remote(), MemoryStore()
    await contents(FileSystem(forge, store=store))
    forge.downloads.clear()
    assert await contents(FileSystem(forge, store=store)) == FILES
    assert forge.downloads == []

    stored = await store.scan("")
    await store.write({key: value[:-1] + b"?" for key, value in stored.items() if value == FILES["file3"]})
    assert await contents(FileSystem(forge, store=store)) == FILES
    assert forge.downloads == ["file3"]


@pytest.mark.parametrize("damage", [lambda value: value[:-2], lambda value: b"", lambda value: value[::-1]])
async def test_a_cache_that_is_damaged_throughout_is_fetched_again(damage):
    forge, store = Remote(), MemoryStore()
    await contents(FileSystem(forge, store=store))
    await store.write({key: damage(value) for key, value in (await store.scan("")).items()})
    assert await contents(FileSystem(forge, store=store)) == FILES


@pytest.mark.parametrize("store", [FullStore, UnavailableStore])
async def test_reads_and_commits_go_on_without_a_store(store):
    fs = FileSystem(Remote(), store=store())
    await fs.write_file("new", "x")
    assert await contents(fs) == FILES | {"new": b"x"}


async def test_the_cache_stays_within_its_limits(monkeypatch):
    monkeypatch.setattr(cache, "MAX_MEMORY_BYTES", 3000)
    monkeypatch.setattr(cache, "MAX_STORED_BYTES", 4000)
    store = MemoryStore()
    await store.write({"run/1": b"not the cache's"})
    small = cache.Cache(store)
    for path, data in FILES.items():
        await small.save_blobs({path: data})
        assert data in small.memory.values()
        assert sum(map(len, small.memory.values())) <= 3000
        assert sum(map(len, (await store.scan("cache/")).values())) <= 4000
    assert await store.get(["run/1"]) == [b"not the cache's"]


async def test_search_is_whole_when_the_files_do_not_fit_in_memory(monkeypatch):
    monkeypatch.setattr(cache, "MAX_MEMORY_BYTES", 3000)
    fs = FileSystem(Remote(), store=MemoryStore())
    for _ in range(2):
        assert [match.path for match in await fs.search_code(r"\d", regex=True)] == list(FILES)


async def test_a_base_that_is_lost_makes_a_conflict_rather_than_an_overwrite():
    forge = Remote()
    ours, theirs = FileSystem(forge, store=MemoryStore()), FileSystem(forge, store=MemoryStore())
    await ours.write_file("a", "1\n2\n3\n4\n5\n")
    worktree = ours.new_worktree()
    with ours.using(worktree):
        await ours.read_file("a")
        await theirs.write_file("a", "1\n2\n3\n4\nfive\n")
        await ours.write_file("a", "one\n2\n3\n4\n5\n")
        await worktree.commit("Merged, so what was written is in no commit")
        await ours.write_file("a", "one\ntwo\n3\n4\n5\n")
    without_cache = await restored(FileSystem(forge, store=MemoryStore()), *stored(worktree))
    assert [change.status for change in await without_cache.changes()] == ["modified"]
    with pytest.raises(Conflict) as raised:
        await without_cache.commit("Again")
    assert raised.value.files[0].theirs == b"one\n2\n3\n4\nfive\n"
