"""What a model writes is what it meant, or is refused."""

import asyncio

import pytest

from tabloop import TabloopError, tool
from tabloop.hosts.secrets import register_secret
from tests.core.runs import LINES, Session, lines
from tests.core.scripts import action, logged

READ = action("fs_read", path="a")


def write(content, path="a", **more):
    return action("fs_write", path=path, content=content, **more)


async def test_a_file_is_replaced_only_once_all_of_it_has_been_read():
    run = Session({"a": "x\n" * 3000})
    unread, _, half_read = await run.play(write("y\n"), READ, write("y\n"))
    assert "you have not read all of it" in unread and unread == half_read
    assert await run.changes() == {}
    await run.reload()
    await run.play(action("fs_read", path="a", offset=2001), write("y\n"), write("z\n"))
    await run.agent.commit()
    assert await run.committed() == {"a": "z\n"}


async def test_a_page_fits_a_small_window_so_that_no_line_goes_unseen():
    run = Session({"a": LINES * 100})
    await run.play()
    run.agent.model = model = type(run.agent.model)([READ, write("y\n"), "done"])
    model.context_window = 12_000
    await run.agent.send("Rewrite it")
    page, refusal = logged(run.agent, "tool_result")
    assert "left out" not in page["content"] and "For more, use offset" in page["content"]
    assert refusal["is_error"]


async def test_what_a_sub_agent_or_the_user_read_is_not_what_the_model_read():
    run = Session({"a": LINES})
    await run.play(action("task", goal="Look"), READ, "Looked.")
    await run.agent.open_file("a")
    assert "not read" in (await run.play(write("y\n")))[0]


async def test_a_rewrite_cannot_erase_an_edit_by_hand():
    run = Session({"a": LINES})
    await run.play(READ, write(lines(_2="model")))
    async with run.agent.editing() as fs:
        await fs.write_file("a", lines(_2="model", _9="user"))
    assert "as it is now" in (await run.play(write(lines(_2="again"))))[0]


@pytest.mark.parametrize(
    ("encoding", "end"), [("latin-1", "\n"), ("utf-16", "\r\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\r\n")]
)
async def test_a_rewrite_keeps_the_encoding_and_the_line_ends(encoding, end):
    run = Session({"a": f"name=José{end}n=1{end}".encode(encoding)})
    shown, _ = await run.play(READ, write("name=José\nn=2\n"))
    [change] = await run.agent.changes()
    assert (shown, change.added, "José" in change.diff) == (f"1\tname=José{end}2\tn=1{end}", 1, True)
    await run.agent.commit()
    assert (await run.committed())["a"].encode("latin-1") == f"name=José{end}n=2{end}".encode(encoding)


async def test_project_memory_and_skills_in_utf_16_reach_the_model_as_text():
    skill = "---\ndescription: Für Releases\n---\nTag it.".encode("utf-16")
    run = Session({"AGENTS.md": "Use tabs.".encode("utf-16"), ".agents/skills/x/SKILL.md": skill})
    [loaded] = await run.play(action("skill", name="x"))
    system = run.agent.model.prompts[0].system
    assert "Use tabs." in system and "x: Für Releases" in system and loaded.startswith("Tag it.")


async def test_the_marker_for_a_hidden_key_never_reaches_a_file():
    register_secret(key := "planted-key-4444444444")
    run = Session({"a": f"key={key}\nn=1\n"})
    shown, *refusals, _ = await run.play(
        READ,
        write("key=[hidden key]\nn=2\n"),
        write("key=[hidden key]\n", path="copy"),
        action("fs_edit", path="a", old="n=1", new="n=[hidden key]"),
        action("fs_edit", path="a", old="n=1", new="n=2"),
    )
    assert shown == "1\tkey=[hidden key]\n2\tn=1\n"
    assert all("only stands for a key" in refusal for refusal in refusals)
    await run.agent.commit()
    assert await run.committed() == {"a": f"key={key}\nn=2\n"}


async def test_new_files_that_git_ignores_are_not_staged_and_tracked_ones_are():
    run = Session({".gitignore": "*.log\n.env\n", "old.log": "1"})
    refused, *_ = await run.play(
        write("x", path="new.log"), action("fs_edit", path="old.log", old="1", new="2")
    )
    dropped = {"d/.gitignore": "out/\n", "d/out/x": "", "d/.env": "", "d/kept": ""}
    assert "ignored by .gitignore" in refused
    assert await run.agent.add_files(dropped) == ["d/.env", "d/out/x"]
    assert list(await run.changes()) == ["d/.gitignore", "d/kept", "old.log"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("/src/a.py", "src/a.py"),
        ("src\\a.py", "src/a.py"),
        (" ./src/a.py\n", "src/a.py"),
        ("/repository/src/a.py", "src/a.py"),
        ("/tmp/tabloop-x1/repository/src/a.py", "src/a.py"),
        ("caf\u00e9/\u00e9.md", "cafe\u0301/e\u0301.md"),
    ],
)
async def test_a_path_in_any_form_means_the_file_that_it_plainly_names(typed, meant):
    run = Session({"src/a.py": "1", "cafe\u0301/e\u0301.md": "1"})
    await run.play(action("fs_read", path=typed), write("2", path=typed))
    assert await run.changes() == {meant: "modified"}


@pytest.mark.parametrize(
    "typed", ["/home/me/project/b.py", "C:\\project\\b.py", "~/b.py", "SRC/b.py", "src/A.py"]
)
async def test_a_path_that_would_make_a_stray_or_a_twin_is_refused(typed):
    run = Session({"src/a.py": "1"})
    assert (await run.play(write("2", path=typed)))[0].startswith("Error: ")
    assert await run.changes() == {}


async def test_a_write_after_a_discard_or_an_undo_is_made_again():
    run = Session({"b": ""})
    await run.play(write("1"))
    await run.agent.discard()
    await run.play(write("1"))
    await run.agent.revert((await run.agent.commit()).sha)
    await run.play(write("1"))
    await run.agent.commit()
    assert await run.committed() == {"a": "1", "b": ""}


@pytest.mark.parametrize(
    ("calls", "subject"),
    [
        ([action("fs_move", path="a", to="c")], "Move a to c"),
        ([action("fs_edit", path="b", old="1", new="2"), action("fs_move", path="a", to="c")], "Tidy up"),
        ([action("fs_edit", path="a", old="1", new="2"), action("fs_move", path="a", to="c")], "Tidy up"),
        ([action("fs_move", path="a", to="c"), action("fs_edit", path="c", old="1", new="2")], "Tidy up"),
    ],
)
async def test_a_message_that_covers_only_a_part_does_not_name_the_commit(calls, subject):
    run = Session({"a": "1", "b": "1"})
    await run.play(*calls)
    await run.reload()
    assert run.agent.commit_message().partition("\n")[0] == subject


async def test_a_result_is_a_failure_only_if_the_tool_failed():
    run = Session({"a": "Error: disk full\n"})
    await run.play(READ, action("fs_read", path="missing"))
    assert [result["is_error"] for result in logged(run.agent, "tool_result")] == [False, True]


async def test_a_read_does_not_cover_a_write_in_the_same_reply():
    run = Session({"a": LINES})
    _, blind, *written = await run.play(READ + write("blind"), write("1") + write("2"))
    assert "have not read" in blind and not any("Error" in result for result in written)


async def test_a_new_rule_in_gitignore_leaves_out_the_new_files_that_it_lists_until_it_goes():
    run = Session({"old.log": "1"})
    await run.play(
        write("kept", path="new.log"),
        write("x", path="new.tmp"),
        action("fs_edit", path="old.log", old="1", new="2"),
        write("*.log\n", path=".gitignore"),
    )
    assert logged(run.agent, "notice")[-1]["text"].endswith("lists them: new.log.")
    opened = await run.agent.open_file(".gitignore")
    await run.agent.save_file(".gitignore", "*\n", opened["version"])
    assert list(await run.changes()) == [".gitignore", "old.log"]
    await run.agent.commit()
    assert list(await run.committed()) == [".gitignore", "old.log"]
    run.agent = await run.agent.fork(len(run.agent.log))
    await run.reload()
    await run.play(action("fs_edit", path=".gitignore", old="*", new="*.tmp"))
    await run.agent.commit()
    assert await run.committed() == {".gitignore": "*.tmp\n", "old.log": "2", "new.log": "kept"}


async def test_ones_own_tool_can_write_neither_the_marker_for_a_key_nor_after_the_run():
    late, ended = [], asyncio.Event()

    @tool
    async def save(text: str):
        async def later():
            await ended.wait()
            await run.agent.fs.write_file("late", "x")

        late.append(asyncio.create_task(later()))
        await run.agent.fs.write_file("a", text)

    run = Session({"a": "1"}, tools=[save])
    [refusal] = await run.play(action("save", text="key=[hidden key]"))
    ended.set()
    with pytest.raises(TabloopError, match="run was over"):
        await late[0]
    assert "only stands for a key" in refusal
    assert (await run.changes(), await run.committed()) == ({}, {"a": "1"})


async def test_a_notebook_is_rewritten_once_all_its_cells_have_been_read():
    run = Session({"a": ""})
    await run.play(write("[code cell]\nx = 1\n[markdown cell]\nHi", path="n.ipynb"))
    await run.play(action("fs_edit", path="n.ipynb", old="x = 1", new="x = 2"))
    await run.agent.commit()
    run = Session(await run.committed())
    rewrite = write("[code cell]\nx = 3", path="n.ipynb")
    top, refused = await run.play(action("fs_read", path="n.ipynb", limit=2), rewrite)
    assert "2\tx = 2\n[Lines 1-2 of 5." in top and "not read all" in refused
    await run.reload()
    _, done = await run.play(action("fs_read", path="n.ipynb", offset=3), rewrite)
    assert done.startswith("Replaced all of n.ipynb.") and "Deleted 2 cells." in done
