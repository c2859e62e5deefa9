"""Nobody's work is overwritten: a write merges with the version that was read, or is a Conflict."""

import asyncio
from contextlib import suppress

import pytest

from tabloop.errors import Conflict, ConflictedFile, Denied, NotFound
from tabloop.hosts.store import MemoryStore
from tests.core.workspace import commit_links, contents, workspace
from tests.core.worktrees import restored, stored

TEXT = "one\ntwo\nthree\nfour\nfive\n"


def two_tabs(files=None):
    store = MemoryStore()
    return [workspace(files or {"a": TEXT}, store) for _ in range(2)]


def shout(*words):
    return "".join(line.upper() if line.strip() in words else line for line in TEXT.splitlines(True))


@pytest.mark.parametrize("refresh", [False, True])
async def test_changes_to_different_lines_merge(refresh):
    ours, theirs = two_tabs()
    await ours.read_file("a")
    await theirs.write_file("a", shout("five"), executable=True)
    if refresh:
        await ours.refresh()
    await ours.write_file("a", shout("one"))
    await ours.write_file("a", shout("one", "two"))  # an editor saving again, without reloading
    assert await contents(ours) == {"a": shout("one", "two", "five").encode()}
    assert (await ours.entries())["a"].mode == "100755"


@pytest.mark.parametrize("target", ["b", "missing", "../outside"])
async def test_a_file_that_became_a_link_can_be_deleted_once_it_is_read_again(target):
    ours, theirs = two_tabs({"a": "1", "b": "2"})
    await ours.read_file("a")
    await commit_links(theirs, {"a": target})
    with pytest.raises(Conflict):
        await ours.delete_file("a")
    with suppress(NotFound, Denied):
        await ours.read_file("a")
    await ours.delete_file("a")
    assert await contents(ours) == {"b": b"2"}


@pytest.mark.parametrize("read_first", [False, True])
async def test_changes_to_one_line_conflict_until_the_file_is_read_again(read_first):
    ours, theirs = two_tabs({"a": "base"})
    await (ours.read_file("a") if read_first else ours.initialize())
    await theirs.write_file("a", "theirs")
    for _ in range(2):
        with pytest.raises(Conflict) as raised:
            await ours.write_file("a", "ours")
        assert raised.value.files == [ConflictedFile("a", b"base", b"ours", b"theirs")]
    await ours.write_file("a", (await ours.read_file("a")).content + " and ours")
    assert await contents(ours) == {"a": b"theirs and ours"}


@pytest.mark.parametrize(
    ("base", "mine", "other"),
    [("x", None, "y"), ("x", "y", None), (None, "x", "y"), (b"\0\na\nb\nc", b"\0\nA\nb\nc", b"\0\na\nb\nC")],
)
async def test_deletions_additions_and_binary_files_conflict_whole(base, mine, other):
    ours, theirs = two_tabs({"a": base} if base else {"b": ""})
    await (ours.read_file("a") if base else ours.exists("a"))
    await (theirs.write_file("a", other) if other else theirs.delete_file("a"))
    await ours.refresh()
    before = await contents(ours)
    with pytest.raises(Conflict):
        await (ours.write_file("a", mine) if mine else ours.delete_file("a"))
    assert await contents(ours) == before


async def test_the_same_change_on_both_sides_is_no_conflict_and_no_commit():
    ours, theirs = two_tabs()
    await ours.read_file("a")
    await theirs.write_file("a", "same")
    assert await ours.write_file("a", "same") is None


async def test_a_file_that_was_only_written_merges_until_a_refresh_accepts_the_head():
    ours, theirs = two_tabs()
    await ours.write_file("b", "ours")
    await theirs.write_file("b", "theirs")
    await ours.write_file("c", "moves the snapshot")
    with pytest.raises(Conflict):
        await ours.write_file("b", "ours again")
    await ours.refresh()
    await ours.write_file("b", "ours again")
    assert (await ours.read_file("b")).content == "ours again"


async def test_what_was_read_can_be_carried_over_a_restart():
    ours, theirs = two_tabs({"a": "base"})
    await ours.read_file("a")
    await theirs.write_file("a", "theirs")
    theirs.own_reads.merge_bases.update(ours.own_reads.merge_bases.take_changed())
    assert ours.own_reads.merge_bases.take_changed() == {}
    with pytest.raises(Conflict):
        await theirs.write_file("a", "ours")


async def test_a_transaction_merges_against_what_was_read_before_it():
    ours, theirs = two_tabs()
    await ours.read_file("a")
    await theirs.write_file("a", shout("five"))
    await ours.refresh()
    async with ours.transaction("Edit"):
        await ours.write_file("a", shout("one"))
    assert await contents(ours) == {"a": shout("one", "five").encode()}


async def test_two_transactions_cannot_both_increment_one_counter():
    fs, both_read = workspace({"count": "0"}), asyncio.Barrier(2)

    async def add(amount):
        async with fs.transaction("Count"):
            count = int((await fs.read_file("count")).content)
            await both_read.wait()
            await fs.write_file("count", str(count + amount))

    outcomes = await asyncio.gather(add(1), add(2), return_exceptions=True)
    assert sorted(type(outcome).__name__ for outcome in outcomes) == ["Conflict", "NoneType"]


async def test_two_runs_on_one_file_system_each_merge_against_their_own_read_even_after_a_reload():
    fs = workspace({"a": TEXT})
    slow, quick = fs.new_worktree(), fs.new_worktree()
    with fs.using(slow):
        await fs.read_file("a")
    with fs.using(quick):
        await fs.write_file("a", shout("five"))
    await quick.commit("Quick")
    slow = await restored(fs, *stored(slow))
    with fs.using(slow):
        await fs.write_file("a", shout("one"))
    await slow.commit("Slow")
    assert await contents(fs) == {"a": shout("one", "five").encode()}


async def test_a_resolution_survives_a_reload_and_merges_with_what_came_after_the_side_shown():
    ours, theirs = two_tabs()
    worktree = ours.new_worktree()
    with ours.using(worktree):
        await ours.write_file("a", TEXT.replace("one", "1"))
        await ours.write_file("b", "kept")
    await theirs.write_file("a", TEXT.replace("one", "uno"))
    with pytest.raises(NotFound, match="No conflict"):
        await worktree.resolve("a", "too early")
    with pytest.raises(Conflict):
        await worktree.commit("Ours")
    assert worktree.paths == ["a", "b"]
    await theirs.write_file("a", shout("five").replace("one", "uno"))
    await ours.refresh()
    worktree = await restored(ours, *stored(worktree))
    await worktree.resolve("a", shout("one"))
    await worktree.commit("Ours")
    assert await contents(ours) == {"a": shout("one", "five").encode(), "b": b"kept"}


@pytest.mark.parametrize(("mine", "other"), [("x", "x/y"), ("x/y", "x")])
@pytest.mark.parametrize("keep_mine", [True, False])
async def test_a_file_against_a_folder_is_a_conflict_that_either_side_can_win(mine, other, keep_mine):
    ours, theirs = two_tabs()
    worktree = ours.new_worktree()
    with ours.using(worktree):
        await ours.write_file(mine, "ours")
    await theirs.write_file(other, "theirs")
    with pytest.raises(Conflict) as raised:
        await worktree.commit("Ours")
    assert raised.value.paths == ["x", "x/y"]
    await worktree.resolve(other if keep_mine else mine, None)
    await worktree.commit("Ours")
    assert await ours.paths() == ["a", mine if keep_mine else other]


async def test_a_push_between_the_merge_and_the_commit_is_merged_too():
    ours, theirs = two_tabs()
    pushes = [shout("three", "five"), shout("five")]

    async def push(_):
        if pushes:
            await theirs.write_file("a", pushes.pop())

    worktree = ours.new_worktree()
    with ours.using(worktree):
        await ours.write_file("a", shout("one"))
    await worktree.commit("Ours", on_intent=push)
    assert await contents(ours) == {"a": shout("one", "three", "five").encode()}


async def test_a_revert_undoes_one_commit_and_keeps_later_ones():
    fs = workspace({"a": TEXT, "deleted": "x"})
    async with fs.transaction("Mistake"):
        await fs.write_file("a", shout("one"))
        await fs.write_file("added", "x")
        await fs.delete_file("deleted")
    mistake = fs.head
    await fs.write_file("a", shout("one", "five"))
    assert (await fs.revert(mistake[:8])).message.startswith('Revert "Mistake"')
    assert await contents(fs) == {"a": shout("five").encode(), "deleted": b"x"}
    with pytest.raises(NotFound, match="nothing to undo"):
        await fs.revert(mistake)


async def test_a_revert_conflicts_with_later_work_on_the_same_lines():
    fs = workspace({"a": "0"})
    first = await fs.write_file("a", "1")
    await fs.write_file("a", "2")
    with pytest.raises(Conflict):
        await fs.revert(first.sha)
    assert await contents(fs) == {"a": b"2"}


async def test_a_conflict_tells_a_program_that_repeating_the_write_will_not_do():
    store = MemoryStore()
    ours, theirs = workspace({"a": "1"}, store), workspace({"a": "1"}, store)
    await ours.read_file("a")
    await theirs.write_file("a", "2")
    with pytest.raises(Conflict, match="read each of those files again"):
        await ours.write_file("a", "3")
