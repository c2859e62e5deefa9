"""How changes reach the folder, and how the user's own are kept."""

import asyncio

import acp

from tests.cli.terminal import tabloop
from tests.editors.editor import BUFFERS, diffs, git, output
from tests.standins.model import action, answer

A = "one\ntwo\nthree\nfour\nfive\n"


def edit(old, new, path="a.txt"):
    return action("fs_edit", path=path, old=old, new=new)


async def test_an_edit_is_shown_then_written_and_never_committed(start, folder, model_server):
    model_server.script(edit("two", "2"), action("fs_write", path="new/c.txt", content="sea\n"), answer())
    async with start() as editor:
        status = []
        editor.choose = lambda _: status.append(git(folder, "status", "--porcelain")) or "allow_once"
        await editor.new()
        assert await editor.say("Change things") == "end_turn"

    assert status == ["", " M a.txt\n"]
    changes = [{"a.txt": (A, A.replace("two", "2"))}, {"c.txt": (None, "sea\n")}]
    assert list(map(diffs, editor.questions)) == list(map(diffs, editor.cards)) == changes
    card = editor.cards[0]
    assert (card["kind"], card["title"], card["status"]) == ("edit", "Edit a.txt", "completed")
    assert card["locations"] == [{"path": str(folder / "a.txt"), "line": 2}]
    assert git(folder, "status", "--porcelain") == " M a.txt\n?? new/\n"
    assert git(folder, "log", "--format=%s") == "Begin\n"

    assert editor.session in tabloop("runs").stdout
    tabloop("undo", editor.session)
    assert git(folder, "status", "--porcelain") == " M a.txt\n"


async def test_the_model_is_told_where_its_changes_go_in_the_editor_and_the_terminal(start, model_server):
    model_server.script(*[answer()] * 4)
    async with start() as editor:
        await editor.new()
        await editor.say("One")
        await editor.say("Two")
        await asyncio.to_thread(tabloop, "resume", editor.session, "Three", env=model_server.environment())
        await editor.say("Four")

    first, second, terminal, back = model_server.requests
    assert "staged" not in str(second.body) and "Nothing is committed" in first.system
    assert "Nothing is committed" not in str(second.messages)
    assert "only staged" in str(terminal.messages[-2:]) and "Nothing is committed" in str(back.messages[-2:])


async def test_a_rejected_change_is_gone_and_always_is_a_mode(start, folder, model_server):
    model_server.script(
        edit("two", "2"),
        action("fs_read", path="a.txt"),
        edit("one", "1"),
        action("fs_delete", path="b.txt"),
        answer(),
        edit("five", "5"),
        answer(),
    )
    async with start() as editor:
        choices = ["reject_once", "allow_always", "reject_once"]
        editor.choose = lambda _: choices.pop(0)
        await editor.new()
        await editor.say("Change things")
        assert [each["currentModeId"] for each in editor.updates("current_mode_update")] == ["accept_edits"]
        await editor.set_mode("ask")
        await editor.say("More")

    rejected, read = model_server.requests[2].results
    assert "rejected" in rejected and "Edited" not in rejected and "two" in read
    assert [card["status"] for card in editor.cards] == ["failed", *["completed"] * 3, "failed"]
    assert diffs(editor.cards[0]) == {} and diffs(editor.cards[3]) == {"b.txt": ("bee\n", "")}
    assert (folder / "a.txt").read_text() == A.replace("one", "1")
    assert git(folder, "status", "--porcelain") == " M a.txt\n D b.txt\n" and not choices


async def test_a_command_is_approved_and_then_its_changes_are(start, folder, model_server):
    command = action("shell", command="echo hello; sed -i s/two/2/ a.txt; mv b.txt c.txt; printf '\\0' > bin")
    model_server.script(command, command, answer())
    async with start() as editor:
        choices = ["allow_always", "reject_once", "allow_once"]
        editor.choose = lambda _: choices.pop(0)
        await editor.new()
        await editor.say("Run it")

    assert editor.questions[0]["kind"] == "execute" and "mv b.txt" in output(editor.questions[0])
    assert "hello" in model_server.requests[1].last and "rejected" in model_server.requests[1].last
    expected = {"a.txt": (A, A.replace("two", "2")), "b.txt": ("bee\n", ""), "c.txt": (None, "bee\n")}
    assert diffs(editor.questions[2]) == diffs(editor.cards[1]) == expected
    assert "Create bin" in output(editor.cards[1])
    assert git(folder, "status", "--porcelain") == " M a.txt\n D b.txt\n?? bin\n?? c.txt\n"


async def test_what_the_user_saves_is_seen_merged_or_left_alone(start, folder, model_server):
    file = folder / "a.txt"

    def saving(old, new):
        return lambda _: file.write_text(file.read_text().replace(old, new)) and "allow_once"

    async with start() as editor:
        await editor.new()
        model_server.script(action("fs_read", path="a.txt"), edit("one", "1"), answer())
        editor.choose = saving("five", "mine")
        await editor.say("During the question")
        assert file.read_text() == "1\ntwo\nthree\nfour\nmine\n"
        assert diffs(editor.cards[-1]) == {"a.txt": (A.replace("five", "mine"), file.read_text())}

        model_server.script(edit("three", "3"), answer())
        editor.choose = saving("three", "also mine")
        await editor.say("The same line")
        assert "Read it again" in model_server.requests[-1].last
        assert file.read_text() == "1\ntwo\nalso mine\nfour\nmine\n"

        (folder / "later.txt").write_text("between turns\n")
        (folder / "b.txt").write_text("bee\n\n\nsaved\n")
        model_server.script(action("fs_search", query="between"), edit("bee", "B", "b.txt"), answer())
        await editor.set_mode("accept_edits")
        await editor.say("Between turns")
        assert "later.txt" in model_server.requests[-2].last
        assert (folder / "b.txt").read_text() == "B\n\n\nsaved\n"


async def test_an_unsaved_buffer_is_read_and_changed_through_the_editor(start, folder, model_server):
    model_server.script(
        action("fs_read", path="a.txt"), edit("three", "3"), edit("bee", "B", "b.txt"), answer()
    )
    async with start(can=BUFFERS) as editor:
        editor.buffers["a.txt"] = A.replace("one", "typed")

        def typing(_):
            if "a.txt" in editor.buffers:
                editor.buffers["a.txt"] += "typed during the question\n"
            return "allow_once"

        editor.choose = typing
        await editor.new()
        await editor.say("Change things")

    assert "typed" in model_server.requests[1].last
    assert (folder / "a.txt").read_text() == "typed\ntwo\n3\nfour\nfive\ntyped during the question\n"
    assert editor.written == ["a.txt"] and (folder / "b.txt").read_text() == "B\n"


async def test_typing_is_safe_from_commands_rewrites_and_deletions(start, folder, model_server):
    async with start("--allow", "shell", can=BUFFERS) as editor:
        await editor.new()
        await editor.set_mode("accept_edits")
        editor.buffers |= {"a.txt": A + "typed\n", "b.txt": "typed\n"}
        model_server.script(
            action("shell", command="sed -i s/one/1/ a.txt"),
            action("shell", command="echo other > b.txt"),
            action("fs_delete", path="b.txt"),
            answer(),
        )
        await editor.say("Change things")

    _, clash, deletion = model_server.requests[-1].results
    assert "changed the same part of b.txt" in clash and "unsaved changes" in deletion
    assert (folder / "a.txt").read_text() == A.replace("one", "1") + "typed\n"
    assert editor.buffers == {"b.txt": "typed\n"} and (folder / "b.txt").read_text() == "bee\n"


async def test_a_buffer_that_is_only_old_or_normalised_is_not_taken_for_typing(start, folder, model_server):
    (folder / "a.txt").write_bytes(b"\xef\xbb\xbf" + A.replace("\n", "\r\n").encode())
    model_server.script(edit("one", "1") + edit("five", "5"), answer())
    async with start(can=BUFFERS) as editor:
        editor.buffers["a.txt"] = A  # It is never reloaded.
        await editor.new()
        await editor.say("Change things")

    assert (folder / "a.txt").read_bytes() == b"\xef\xbb\xbf1\r\ntwo\r\nthree\r\nfour\r\n5\r\n"
    assert editor.written == []


async def test_a_change_that_was_never_approved_is_not_written_after_a_kill(start, folder, model_server):
    model_server.script(edit("two", "2"), answer("Carrying on"))
    async with start() as editor:
        editor.choose = lambda _: asyncio.Event().wait()
        session = await editor.new()
        turn = asyncio.ensure_future(editor.say("Change it"))
        await editor.until(lambda: editor.questions)
        editor.process.kill()
        await asyncio.gather(turn, editor.process.wait(), return_exceptions=True)

    async with start() as editor:
        await editor.load(session)
        assert await editor.say("Never mind") == "end_turn"

    assert [card["status"] for card in editor.cards] == ["failed"] and editor.questions == []
    assert git(folder, "status", "--porcelain") == ""


async def test_changes_that_a_terminal_left_staged_are_asked_about(start, folder, model_server):
    model_server.script(edit("two", "2"), answer(), answer())
    tabloop("run", "Change it", "--dir", folder, env=model_server.environment())
    async with start() as editor:
        [listed] = (await editor.agent.list_sessions(str(folder))).sessions
        await editor.load(listed.session_id)
        await editor.set_mode("accept_edits")
        assert git(folder, "status", "--porcelain") == ""
        await editor.say("Thanks")

    assert diffs(editor.cards[0]) == diffs(editor.questions[0]) == {"a.txt": (A, A.replace("two", "2"))}
    assert git(folder, "status", "--porcelain") == " M a.txt\n"


async def test_a_plan_changes_nothing_until_it_is_accepted(start, folder, model_server):
    model_server.script(
        edit("two", "2"), answer("First plan"), answer("Second plan"), edit("one", "1"), answer()
    )
    async with start() as editor:
        editor.choose = lambda _: "reject_once"
        session = await editor.new()
        await editor.say("/plan Change it")
        assert [each["currentModeId"] for each in editor.updates("current_mode_update")] == ["plan"]
    assert [each["kind"] for each in editor.questions] == ["switch_mode"]
    assert git(folder, "status", "--porcelain") == ""

    async with start() as editor:
        editor.choose = lambda _: "allow_always"
        assert (await editor.load(session)).modes.current_mode_id == "plan"
        assert await editor.say("Do less") == "end_turn"

    assert [each["currentModeId"] for each in editor.updates("current_mode_update")] == ["accept_edits"]
    assert len(editor.questions) == 1 and (folder / "a.txt").read_text() == A.replace("one", "1")


async def test_plan_mode_set_by_the_editor_counts_at_once(start, folder, model_server):
    model_server.script(answer("A plan"), edit("two", "2"), answer("Another plan"))
    async with start() as editor:

        async def choose(question):
            if question["kind"] == "edit":
                await editor.set_mode("plan")
            return "allow_once" if len(editor.questions) < 3 else "reject_once"

        editor.choose = choose
        await editor.new()
        reply = await editor.agent.set_config_option("mode", editor.session, "plan")
        await editor.say("Change it")

    assert reply.config_options[0].current_value == "plan" and "fs_edit" not in model_server.requests[0].tools
    assert [each["kind"] for each in editor.questions] == ["switch_mode", "edit", "switch_mode"]
    assert git(folder, "status", "--porcelain") == ""


async def test_a_rewrite_keeps_what_was_typed_since_the_read_in_an_editor_that_does_not_save(
    start, folder, model_server
):
    async with start("--allow", "write_files", can=BUFFERS) as editor:
        editor.saves = False
        await editor.new()
        editor.buffers["a.txt"] = (A + "first\n").replace("\n", "\r\n")
        model_server.script(action("fs_read", path="a.txt"), answer())
        await editor.say("Read")
        editor.buffers["a.txt"] += "second\r\n"
        rewrite = action("fs_write", path="a.txt", content=A.replace("one", "1") + "first\n")
        model_server.script(rewrite, edit("three", "3"), answer())
        await editor.say("Write")

    assert editor.buffers["a.txt"] == "1\r\ntwo\r\n3\r\nfour\r\nfive\r\nfirst\r\nsecond\r\n"
    assert git(folder, "status", "--porcelain") == ""


async def test_an_editor_that_fails_loses_nothing_and_allows_nothing(start, folder, model_server):
    def fail(_):
        raise acp.RequestError(-32603, "No dialog")

    model_server.script(edit("bee", "B", "b.txt"), answer(), edit("two", "2"), answer())
    async with start(can=BUFFERS) as editor:
        await editor.new()
        editor.choose = fail
        await editor.say("It cannot ask")
        await editor.set_mode("accept_edits")
        editor.buffers["a.txt"], editor.is_read_only = A + "typed\n", True
        await editor.say("It cannot write")

    assert "The editor did not take the change" in model_server.requests[-1].last
    assert [card["status"] for card in editor.cards] == ["failed"] * 2
    assert git(folder, "status", "--porcelain") == ""
