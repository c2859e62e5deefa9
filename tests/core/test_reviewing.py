"""What the Changes panel is told: rows, moves, where comments are, and whether the tests have run."""

import pytest

from tabloop import TabloopError
from tabloop.fs.comparison import FileComparison
from tabloop.fs.content import Blob, Version
from tabloop.tools.base import Output, ToolContext, tool
from tabloop.worker import review_comments
from tabloop.worker.review_tests import last_tests
from tests.core.runs import LINES, Session, edit, lines
from tests.core.scripts import action, logged


def compared(old, new):
    return FileComparison("a", Blob(old, "100644"), Blob(new, "100644"))


async def shown(run):
    return await (await run.agent.worktree()).comparisons()


async def content(run, path="a"):
    return (await run.agent.open_file(path))["data"].decode()


@pytest.mark.parametrize(
    ("old", "new", "parts"),
    [
        ("a = f(1, b)\n", "a = f(22, b)\n", [["a = f(", "1", ", b)"], ["a = f(", "22", ", b)"]]),
        ("😀 one two end\n", "😀 1 2 end\n", [["😀 ", "one two", " end"], ["😀 ", "1 2", " end"]]),
        ("nothing alike\n", "return 5\n", [["nothing alike"], ["return 5"]]),
        ("same\r\n", "same\n", [["same", "␍", ""], ["same", "", ""]]),
        ("x = old(y)\n", "# why\nx = new(y)\n", [["x = ", "old", "(y)"], ["# why"], ["x = ", "new", "(y)"]]),
    ],
)
def test_changed_words_are_marked_only_between_lines_that_are_alike(old, new, parts):
    file = compared(old.encode(), new.encode())
    assert [row["parts"] for row in file.rows(range(len(file.order)))] == parts


def test_hunks_are_ranges_of_the_rows_of_both_sides():
    file = compared(LINES.encode(), lines(_2="two\nmore", _20="last").encode()[:-1])
    assert file.hunks() == [{"start": 0, "end": 7, "line": 2}, {"start": 18, "end": 23, "line": 21}]
    numbers = [(row["old"], row["new"], row["unended"]) for row in file.rows([1, 3, 10, 22])]
    assert numbers == [(2, None, False), (None, 3, False), (9, 10, False), (None, 21, True)]


def test_a_hunk_is_not_mixed_into_another_encoding():
    old, new = lines(_2="café", _19="thé"), lines(_2="café!", _19="thé!")
    with pytest.raises(TabloopError, match="encoding of a has changed too"):
        compared(old.encode("cp1252"), new.encode()).without_hunk(2)


async def test_a_discarded_hunk_is_stored_told_and_not_brought_back_by_the_next_write():
    run = Session({"a": LINES})
    await run.play(action("fs_read", path="a"), edit(2, "two"), edit(19, "nineteen"))
    seen = (await shown(run))["a"].id
    await run.agent.discard_hunk("a", 2, seen)
    assert logged(run.agent, "notice")[-1]["for_model"] == "The user discarded the change at line 2 of a."
    with pytest.raises(TabloopError, match="no longer as you saw it"):
        await run.agent.discard_hunk("a", 19, seen)

    await run.reload()
    [refusal] = await run.play(action("fs_write", path="a", content=lines(_2="two", _10="ten")))
    assert "not read all of it as it is now" in refusal
    assert await content(run) == lines(_19="nineteen")
    await run.agent.discard_hunk("a", 19, (await shown(run))["a"].id)
    assert await shown(run) == {}


@pytest.mark.parametrize(
    "calls",
    [
        [action("fs_move", path="a", to="b"), edit(2, "two", "b")],
        [action("fs_delete", path="a"), action("fs_write", path="b", content=lines(_2="two"))],
        [action("fs_copy", path="a", to="b"), edit(2, "two", "b"), action("fs_delete", path="a")],
    ],
)
async def test_a_move_shows_as_one_however_it_was_made_and_outlasts_its_hunks(calls):
    run = Session({"a": LINES, "unlike": "other\n"})
    await run.play(
        *calls, action("fs_delete", path="unlike"), action("fs_write", path="new", content="new\n")
    )
    files = await shown(run)
    assert {path: (file.status, file.moved_from) for path, file in files.items()} == {
        "b": ("moved", "a"),
        "new": ("added", None),
        "unlike": ("deleted", None),
    }
    run.agent.mode = "plan"  # It binds the agent, and not the person.
    await run.agent.discard_hunk("b", 2, files["b"].id)
    await run.agent.commit()
    assert await run.committed() == {"b": LINES, "new": "new\n"}


async def commented(run, side, first, last, path="a"):
    """A function that gives where that comment is by then."""
    entry = getattr((await shown(run))[path], side).entry
    version = Version((await run.agent.worktree()).base(path).commit, entry).id
    comment = {"path": path, "origin": path, "side": side, "version": version, "first": first, "last": last}

    async def where():
        found = await review_comments.place(await run.agent.worktree(), await shown(run), comment)
        return found and (found["path"], found["first"], found["last"], bool(found["rows"]))

    return where


async def test_a_comment_follows_its_own_line_among_equal_ones_through_a_reload_a_move_and_a_commit():
    run = Session({"a": LINES})
    await run.play(edit(5, "same"), edit(10, "same"))
    where = await commented(run, "new", 10, 10)
    await run.play(edit(1, "1\n2\n3\n4\n5\n6"), edit(11, "added\nline 11"))
    await run.reload()
    assert await where() == ("a", 15, 15, True)
    await run.play(action("fs_move", path="a", to="b"))
    assert await where() == ("b", 15, 15, True)

    run = Session({"a": LINES})
    await run.play(edit(10, "ten"))
    where = await commented(run, "new", 10, 10)
    await run.agent.commit()
    assert await where() == ("a", 10, 10, False)


async def test_a_comment_is_outdated_while_its_lines_are_changed_or_parted():
    run = Session({"a": LINES})
    await run.play(edit(2, "two"), edit(15, "fifteen"))
    added, span, removed = [
        await commented(run, *each) for each in (("new", 2, 2), ("new", 14, 15), ("old", 15, 15))
    ]
    await run.play(edit(2, "deux", old="two"), edit(14, "line 14\nbetween"))
    assert [await added(), await span(), await removed()] == [None, None, ("a", 15, 15, True)]
    await run.play(edit(2, "two", old="deux"))
    await run.agent.discard_hunk("a", 15, (await shown(run))["a"].id)
    assert [await added(), await removed()] == [("a", 2, 2, True), None]
    await run.agent.discard()
    assert [await added(), await removed()] == [None, None]


def with_runners(statuses, meanwhile=None):
    """A run whose commands end with these statuses, where None is a time limit."""

    async def ended(context):
        if meanwhile:
            await meanwhile(run, context)
        if (status := statuses.pop(0)) is None:
            raise TabloopError("Stopped at the time limit.")
        return Output("5 passed", {"status": status}, is_error=status != 0)

    @tool
    async def run_tests(context: ToolContext, args: str = "") -> Output:
        """Stands in."""
        return await ended(context)

    @tool
    async def shell(context: ToolContext, command: str) -> Output:
        """Stands in."""
        return await ended(context)

    run = Session({"a": LINES}, tools=[run_tests, shell])
    return run


def standing(run):
    return (tests := last_tests(run.agent.log)) and tuple(tests.values())


async def test_tests_count_until_anyone_changes_a_file():
    run = with_runners([1, 0, 0, None, 0])
    await run.play(edit(2, "two"), edit(19, "nineteen"))
    assert standing(run) is None
    await run.play(action("run_tests"), action("run_tests", args="-k one"))
    assert standing(run) == ("failed", "", True)
    await run.play(action("run_tests"), action("fs_read", path="a"), action("run_tests"))
    assert standing(run) == ("passed", "", True)

    file = await run.agent.open_file("a")
    await run.agent.add_files({"b": "by hand"})
    assert standing(run) == ("passed", "", False)
    await run.agent.discard("b")
    assert standing(run) == ("passed", "", True)
    await run.agent.save_file("a", file["data"] + b"more\n", file["version"])
    assert standing(run) == ("passed", "", False)
    await run.play(action("run_tests"))
    await run.agent.discard_hunk("a", 2, (await shown(run))["a"].id)
    assert standing(run) == ("passed", "", False)


async def test_what_tests_write_is_no_later_change_but_an_edit_by_hand_during_them_is():
    async def snapshot(run, context):
        await context.worktree.write("snapshot", b"new")

    async def by_hand(run, context):
        await run.agent.add_files({"b": "by hand"})

    for meanwhile, is_current in (snapshot, True), (by_hand, False):
        run = with_runners([0], meanwhile)
        await run.play(action("run_tests"))
        assert standing(run) == ("passed", "", is_current)


@pytest.mark.parametrize(
    ("command", "status", "outcome"),
    [
        ("pytest", 1, "failed"),
        ("cd web && CI=1 npm run test -- -t 'a | b' 2>&1", 0, "passed"),
        ("python -m pytest -q", None, "unfinished"),
        ("pytest -q 2>&1 | tail -5", 0, "unknown"),
        ("pytest || true", 0, None),
        ("pytest; echo done", 0, None),
        ("pytest\nrm a", 0, None),
        ("pytest && sed -i s/a/b/ a", 0, None),
        ("pytest --collect-only", 0, None),
        ("pip install pytest", 0, None),
        ("jestful", 0, None),
    ],
)
async def test_a_shell_command_counts_only_if_its_status_is_that_of_the_tests(command, status, outcome):
    run = with_runners([status])
    await run.play(action("shell", command=command))
    assert standing(run) == (outcome and (outcome, command, True))
