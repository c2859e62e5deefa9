"""Which worktree a write joins, and what a worktree keeps."""

import asyncio

import pytest

from tabloop.errors import StorageError, TabloopError
from tests.core.workspace import contents, workspace
from tests.core.worktrees import restored, stored


async def messages(fs):
    """Of the commits since the first, oldest first."""
    return [commit.message for commit in await fs.forge.log(fs.head, "", 100)][-2::-1]


async def test_a_transaction_is_one_commit_with_its_nested_blocks_and_child_tasks():
    fs = workspace({"old": ""})
    async with fs.transaction("Outer"):
        await asyncio.gather(fs.write_file("a", "1"), fs.delete_file("old"))
        async with fs.transaction("Inner"):
            await fs.write_file("b", (await fs.read_file("a")).content)
    assert await contents(fs) == {"a": b"1", "b": b"1"}
    assert await messages(fs) == ["Outer"]


async def test_a_failed_transaction_writes_nothing_even_from_a_task_that_outlives_it():
    fs, go = workspace({}), asyncio.Event()

    async def late():
        await go.wait()
        await fs.write_file("late", "x")

    with pytest.raises(KeyError):
        async with fs.transaction("Never"):
            await fs.write_file("a", "1")
            task = asyncio.create_task(late())
            raise KeyError
    go.set()
    with pytest.raises(TabloopError, match="after its transaction"):
        await task
    assert await contents(fs) == {}


async def test_a_task_that_outlives_a_committed_transaction_commits_by_itself():
    fs, go = workspace({}), asyncio.Event()

    async def late():
        await go.wait()
        await fs.write_file("late", "x")

    async with fs.transaction("First"):
        await fs.write_file("a", "1")
        task = asyncio.create_task(late())
    go.set()
    await task
    assert await messages(fs) == ["First", "Create late"]


async def test_a_failed_inner_transaction_undoes_only_its_own_writes():
    fs = workspace({})
    async with fs.transaction("Outer"):
        await fs.write_file("a", "outer")
        with pytest.raises(KeyError):
            async with fs.transaction("Inner"):
                await fs.write_file("a", "inner")
                await fs.write_file("b", "inner")
                raise KeyError
    assert await contents(fs) == {"a": b"outer"}


async def test_an_unrelated_task_or_file_system_joins_nothing():
    fs, other, inside = workspace({}), workspace({}), asyncio.Event()

    async def unrelated():
        await inside.wait()
        assert not await fs.exists("staged")
        await fs.write_file("own", "x")

    task = asyncio.create_task(unrelated())
    worktree = fs.new_worktree()
    with fs.using(worktree):
        await fs.write_file("staged", "x")
        assert await other.write_file("elsewhere", "x")
        inside.set()
        await task
    assert (worktree.paths, await fs.paths()) == (["staged"], ["own"])


async def test_a_transaction_inside_a_run_stages_into_the_run():
    fs = workspace({})
    worktree = fs.new_worktree()
    with fs.using(worktree):
        async with fs.transaction("Ignored"):
            await fs.write_file("a", "1", "Add a")
    assert (worktree.paths, worktree.messages, await messages(fs)) == (["a"], ["Add a"], [])


async def test_writes_made_at_once_queue_up():
    fs = workspace({})
    await asyncio.gather(*(fs.write_file(f"file{n % 5}", str(n)) for n in range(10)))
    assert await contents(fs) == {f"file{n}": b"%d" % (n + 5) for n in range(5)}
    assert len(await messages(fs)) == 10


async def test_changes_have_counts_and_diffs_and_can_be_discarded():
    fs = workspace({"edited": "a\nb\n", "deleted": "x\n", "restored": "same"})
    worktree = fs.new_worktree()
    with fs.using(worktree):
        await fs.write_file("edited", "a\n+c\nd\n")
        await fs.delete_file("deleted")
        await fs.write_file("image", b"\0")
        await fs.write_file("restored", "other")
        await fs.write_file("restored", "same")
        await fs.write_file("passing", "x")
        await fs.delete_file("passing")
    deleted, edited, image = await worktree.changes()
    assert [(c.status, c.added, c.removed, c.binary) for c in (deleted, edited, image)] == [
        ("deleted", 0, 1, False),
        ("modified", 2, 1, False),
        ("added", 0, 0, True),
    ]
    assert edited.diff == "--- a/edited\n+++ b/edited\n@@ -1,2 +1,3 @@\n a\n-b\n++c\n+d\n"
    worktree.discard("edited")
    assert worktree.paths == ["deleted", "image"]
    worktree.discard()
    assert await worktree.commit("Nothing") is None


async def test_a_worktree_is_restored_from_its_records_and_saves_only_what_changed():
    fs = workspace({"old": "x"})
    worktree = fs.new_worktree()
    with fs.using(worktree):
        await fs.write_file("a", b"\n\0\xff", executable=True)
        await fs.delete_file("old")
        records = stored(worktree)
        await fs.write_file("a", "written while the records were being stored")
    assert list(stored(worktree)[0]["staged"]) == ["a"]
    reloaded = await restored(fs, *records)
    assert stored(reloaded) == ({}, {})
    await reloaded.commit("Restored")
    assert await contents(fs) == {"a": b"\n\0\xff"}
    assert (await fs.entries())["a"].mode == "100755"


async def test_a_damaged_record_is_never_committed():
    fs = workspace({})
    worktree = fs.new_worktree()
    with fs.using(worktree):
        await fs.write_file("a", "whole")
    records, content = stored(worktree)
    with pytest.raises(StorageError, match="a is damaged"):
        await restored(fs, records, {sha: data[:-1] for sha, data in content.items()})


async def test_a_write_made_during_a_commit_stays_staged():
    fs = workspace({"a": "0"})
    worktree = fs.new_worktree()
    with fs.using(worktree):
        await fs.write_file("a", "1")
        await worktree.commit("First", on_intent=lambda _: fs.write_file("a", "2"))
    assert await contents(fs) == {"a": b"1"}
    await worktree.commit("Second")
    assert await contents(fs) == {"a": b"2"}


@pytest.mark.parametrize("landed", [True, False])
async def test_after_a_crash_the_intent_tells_whether_the_commit_landed(landed):
    fs, intents = workspace({}), []

    async def note(intent):
        intents.append(intent)
        if not landed:
            raise KeyError

    worktree = fs.new_worktree()
    with fs.using(worktree):
        await fs.write_file("a", "1")
    records = stored(worktree)
    await asyncio.gather(worktree.commit("Once", on_intent=note), return_exceptions=True)
    reloaded = await restored(fs, *records)
    assert bool(await reloaded.recover(intents[0])) == landed
    assert reloaded.paths == ([] if landed else ["a"])
    await reloaded.commit("Once")
    assert await messages(fs) == ["Once"]


async def test_a_transaction_without_a_message_is_refused_before_its_block_runs():
    with pytest.raises(TabloopError, match="needs a message"):
        async with workspace({"a": "1"}).transaction(" "):
            pytest.fail("The block ran.")
