"""A moved file stays one file, through pushes, conflicts, discards, editors, code and undo."""

import pytest

from tabloop import Conflict, TabloopError
from tabloop.fs.merge import describe
from tabloop.fs.moves import detect_moves
from tabloop.loop.catalog import list_runs
from tests.core.runs import LINES, Session, edit, in_conflict, lines
from tests.core.scripts import action

OTHER = "other\n"


def move(path, to):
    return action("fs_move", path=path, to=to)


SWAP = [move("a", "t"), move("b", "a"), move("t", "b")]
CHAIN = [move("b", "c"), move("a", "b")]


async def test_a_move_is_followed_and_each_choice_says_what_it_loses():
    run = await in_conflict(action("fs_move", path="a", to="b"), edit(2, "ours", path="b"))
    [card] = map(describe, await run.agent.conflicts())
    assert (card["path"], card["ours"]["loses"], card["theirs"]["loses"]) == ("b", "theirs\n", "ours\n")
    await run.agent.settle("b", "ours")
    await run.agent.commit()
    assert await run.committed() == {"b": lines(_2="ours", _19="theirs too")}


async def test_a_move_carries_a_change_that_someone_pushed_to_the_old_path():
    run = Session({"a": LINES})
    await run.play(action("fs_move", path="a", to="b"), action("fs_move", path="b", to="c"))
    await run.push("a", lines(_5="theirs"))
    await run.agent.commit()
    assert await run.committed() == {"c": lines(_5="theirs")}


@pytest.mark.parametrize("path", ["a", "b"])
async def test_a_move_is_one_change(path):
    run = Session({"a": LINES})
    await run.play(action("fs_move", path="a", to="b"), edit(2, "x", path="b"))
    await run.reload()
    [change] = await run.agent.changes()
    assert (change.status, change.moved_from, change.added, change.removed) == ("moved", "a", 1, 1)
    assert [each["staged"] for each in await list_runs(run.store)] == [1]
    await run.agent.discard(path)
    assert await run.changes() == {}


@pytest.mark.parametrize(("calls", "other"), [(SWAP, "a"), (CHAIN, "c")])
async def test_a_pushed_change_follows_its_file_when_another_takes_its_path(calls, other):
    run = Session({"a": LINES, "b": OTHER})
    await run.play(*calls)
    assert await run.changes() == {"b": "moved", other: "moved"}
    assert [each["staged"] for each in await list_runs(run.store)] == [2]
    await run.push("a", lines(_5="theirs"))
    await run.agent.commit()
    assert await run.committed() == {"b": lines(_5="theirs"), other: OTHER}


@pytest.mark.parametrize("calls", [SWAP, [action("fs_delete", path="b"), move("a", "b")]])
@pytest.mark.parametrize("path", ["a", "b"])
async def test_a_discard_never_leaves_a_moved_file_in_neither_place(calls, path):
    run = Session({"a": LINES, "b": OTHER})
    await run.play(*calls)
    await run.agent.discard(path)
    assert await run.changes() == {}


async def test_moves_that_wait_on_each_other_are_discarded_in_order():
    run = Session({"a": LINES, "b": OTHER})
    await run.play(*CHAIN)
    with pytest.raises(TabloopError, match="the move of a to b is staged"):
        await run.agent.discard("c")
    await run.agent.discard("b")
    await run.agent.commit()
    assert await run.committed() == {"a": LINES, "c": OTHER}


async def test_a_file_cannot_come_back_where_a_folder_is_staged():
    run = Session({"a": LINES})
    await run.play(action("fs_delete", path="a"), action("fs_write", path="a/b", content="x"))
    with pytest.raises(TabloopError, match="a/b is staged"):
        await run.agent.discard("a")


async def test_a_conflict_follows_a_later_move():
    run = await in_conflict(edit(2, "ours"))
    await run.play(move("a", "b"))
    await run.reload()
    assert [file.path for file in await run.agent.conflicts()] == ["b"]
    await run.agent.settle("b", "ours")
    await run.agent.commit()
    assert await run.committed() == {"b": lines(_2="ours", _19="theirs too")}


async def test_a_conflict_can_be_settled_when_they_made_the_target_too():
    run = Session({"a": LINES})
    await run.play(move("a", "b"))
    await run.push("b", LINES)
    await run.push("a", lines(_5="theirs"))
    with pytest.raises(Conflict):
        await run.agent.commit()
    assert [file.path for file in await run.agent.conflicts()] == ["a"]
    await run.agent.settle("a", "theirs")
    await run.agent.commit()
    assert await run.committed() == {"a": lines(_5="theirs"), "b": LINES}


async def test_an_open_editor_saves_to_where_its_file_has_gone():
    run = Session({"a": LINES})
    await run.play()
    opened = await run.agent.open_file("a")
    await run.play(move("a", "b"))
    await run.agent.save_file("a", lines(_5="mine"), opened["version"])
    await run.agent.commit()
    assert await run.committed() == {"b": lines(_5="mine")}


@pytest.mark.parametrize("to", ["b", "a.log"])
async def test_code_that_moves_a_file_and_changes_it_has_made_a_move(to):
    run = Session({"a": LINES, ".gitignore": "*.log\n"}, allow=["run_python"])
    code = f"import os; os.rename('a', {to!r}); open({to!r}, 'a').write('x')"
    await run.play(action("run_python", code=code))
    assert await run.changes() == {to: "moved"}


async def test_an_undo_takes_back_a_move_with_an_edit_and_keeps_what_came_after():
    run = Session({"a": LINES})
    await run.play(move("a", "b"), edit(2, "ours", path="b"))
    commit = await run.agent.commit()
    await run.push("b", lines(_2="ours", _19="theirs"))
    await run.agent.revert(commit.sha)
    assert await run.committed() == {"a": lines(_19="theirs")}


def test_each_file_is_paired_with_the_most_alike_and_only_if_half_is_shared():
    gone = {"one": lines(_1="1"), "two": lines(_1="2", _2="2"), "far": OTHER, "empty": ""}
    new = {"2": lines(_1="2", _2="2", _9="x"), "1": lines(_1="1", _9="x"), "new": "new\n", "void": ""}
    found = detect_moves(*({path: text.encode() for path, text in side.items()} for side in (gone, new)))
    assert found == {"1": "one", "2": "two"}
