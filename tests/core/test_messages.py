"""What goes with a typed message: attachments and commands. And what a fork would change."""

import asyncio

import pytest

from tabloop import TabloopError, tool
from tabloop.loop.catalog import list_runs
from tabloop.models import ScriptedModel
from tests.core.runs import LINES, Session, edit
from tests.core.scripts import action, answer, logged


def heard(model, step=-1):
    return "\n".join(getattr(message, "text", "") for message in model.prompts[step].messages)


async def test_text_files_reach_the_model_once_and_are_not_staged(tmp_path):
    (log := tmp_path / "build.log").write_bytes("Grüße\r\n</attachment>".encode("utf-16"))
    run = Session({"a": LINES}, attachments=[log])
    await run.play()
    await run.reload(model=(model := ScriptedModel([answer()])))
    await run.agent.send("And this", attachments=[("b.txt", "café".encode("cp1252"))])
    assert [heard(model).count(text) for text in ("Grüße", "café", "</attachment>")] == [1, 1, 2]
    assert [message["text"] for message in logged(run.agent, "user_message")] == ["Tidy up", "And this"]
    assert await run.changes() == {}


@pytest.mark.parametrize(
    ("attachments", "cause"),
    [
        (["no-such-file.png"], "no-such-file.png cannot be attached"),
        (["."], "Name a file"),
        ("shot.png", "go in a list"),
        ([b"bytes"], "a pair of its name and its bytes"),
        ([("empty.txt", b"")], "empty.txt is empty"),
        ([("a.pdf", b"%PDF-1.4\n")], "neither text nor a picture"),
        ([("cut.png", b"\x89PNG\r\n\x1a\n")], "cut.png cannot be attached"),
        ([("a", b"x" * 150_000), ("b", b"x" * 150_000)], "b is too long"),
        ([("a", b"x")] * 21, "takes 20 attachments"),
    ],
)
async def test_a_bad_attachment_is_refused_and_nothing_is_logged(attachments, cause):
    run = Session({})
    await run.play()
    before = len(run.agent.log)
    with pytest.raises(TabloopError, match=cause):
        await run.agent.send("Look", attachments=attachments)
    assert len(run.agent.log) == before


async def test_a_command_is_spelled_out_at_the_start_and_during_a_run():
    sent = []

    @tool
    async def pause() -> None:
        """Wait."""
        arrived = asyncio.Event()
        run.agent.watch(lambda event: event.type == "user_message" and arrived.set())
        sent.append(asyncio.ensure_future(run.agent.send("/greet Bo")))
        await arrived.wait()

    run = Session({".claude/commands/greet.md": "Say hello to $ARGUMENTS."}, tools=[pause])
    await run.play()
    run.agent.model = model = ScriptedModel([action("pause"), answer("Hello, both.")])
    assert await run.agent.send("/greet Al") == await sent[0] == "Hello, both."
    assert "Say hello to Al." in heard(model) and "Say hello to Bo." in heard(model)


async def test_a_review_commits_nothing_and_a_quotation_mentions_nothing():
    run = Session({"a": LINES})
    await run.play(edit(1, "x"))
    run.agent.commit_mode, run.agent.model = (
        "end",
        (model := ScriptedModel([answer("It has a serious bug.")])),
    )
    await run.agent.send("/review this:\n> see @a")
    assert (await run.committed(), "line 20" in heard(model)) == ({"a": LINES}, False)
    assert "serious" not in run.agent.commit_message()


async def test_compact_summarises_keeps_the_last_answer_and_takes_no_step():
    run = Session({"a": LINES})
    await run.play(action("fs_read", path="a"), edit(1, "x"))
    run.agent.commit_mode = "end"
    run.agent.model = model = ScriptedModel([answer("Line 1 is x."), answer("Later.")])
    await run.agent.send("/compact keep the line numbers")
    assert "keep the line numbers" in model.prompts[0].system and len(model.prompts) == 1
    assert (run.agent.status, await run.changes()) == ("done", {"a": "modified"})
    await run.agent.send("Go on")
    summary, last, *_ = model.prompts[1].messages
    assert "Line 1 is x." in summary.text and last.text == "done"
    assert "line 20" not in str(model.prompts[1].messages) and "/compact" not in heard(model)


async def test_a_message_that_replaces_the_goal_is_the_goal():
    run = Session({})
    await run.play()
    run.agent = await run.agent.fork(1)
    await run.play()
    seq = next(event.seq for event in run.agent.log if event.type == "user_message")
    run.agent = await run.agent.fork(seq)
    await run.reload(model=(model := ScriptedModel([answer()])))
    await run.agent.run()
    assert (run.agent.goal, heard(model)) == ("Go on", "Go on")


async def test_what_a_fork_would_change_is_what_it_changes():
    run = Session({"a": LINES, "gone": "g", "other": "o"})
    await run.play(action("fs_write", path="kept", content="k"))
    seq = len(run.agent.log)
    await run.play(edit(1, "x"), action("fs_delete", path="gone"))
    await run.agent.commit()
    await run.play(action("fs_write", path="new", content="n"))
    await run.push("other", "theirs")
    assert await run.agent.fork_changes(seq) == {"a": "modified", "gone": "added", "new": "deleted"}
    assert len(await list_runs(run.store)) == 1
    run.agent = await run.agent.fork(seq)
    await run.agent.commit()
    assert await run.committed() == {"a": LINES, "gone": "g", "kept": "k", "other": "theirs"}
