"""What a person does to a run's files: editing, dropping, discarding, settling, undoing and forking."""

import pytest

from tabloop import AgentLoop, Conflict, TabloopError
from tabloop.errors import WouldReplace
from tabloop.fs.merge import describe
from tabloop.loop.catalog import delete_run
from tabloop.models import ScriptedModel
from tests.core.runs import LINES, Session, edit, in_conflict, lines
from tests.core.scripts import action, answer, logged


@pytest.mark.parametrize("side", ["ours", "theirs"])
async def test_a_choice_settles_only_the_lines_in_dispute_as_the_file_is_now(side):
    run = await in_conflict(edit(2, "ours"))
    await run.play(edit(10, "later"))
    await run.reload()
    await run.agent.settle("a", side)
    assert await run.agent.conflicts() == []
    await run.agent.commit()
    assert await run.committed() == {"a": lines(_2=side, _10="later", _19="theirs too")}


async def test_a_combination_by_hand_is_refused_with_markers_or_once_a_side_has_changed():
    run = await in_conflict(edit(2, "ours"))
    [card] = map(describe, await run.agent.conflicts())
    with pytest.raises(TabloopError, match="conflict markers"):
        await run.agent.resolve("a", card["combined"], card["id"])
    await run.play(edit(10, "later"))
    with pytest.raises(TabloopError, match="changed meanwhile"):
        await run.agent.resolve("a", lines(_2="both"), card["id"])


async def test_an_open_editor_merges_with_what_the_agent_did_meanwhile_or_asks():
    run = Session({"a": LINES})
    await run.play(edit(2, "first"))
    version = (await run.agent.open_file("a"))["version"]
    await run.play(edit(10, "agent"))
    await run.reload()
    with pytest.raises(Conflict):
        await run.agent.save_file("a", lines(_2="first", _10="user"), version)
    await run.agent.save_file("a", lines(_2="first", _18="user"), version)
    await run.agent.commit()
    assert await run.committed() == {"a": lines(_2="first", _10="agent", _18="user")}


@pytest.mark.parametrize("again", [lines(_2="x"), lines(_2="x", _18="y")])
async def test_a_drop_is_the_dropped_bytes_also_after_an_undo(again):
    run = Session({"a": LINES})
    await run.agent.add_files({"a": lines(_2="x")})
    await run.agent.revert((await run.agent.commit()).sha)
    await run.agent.add_files({"a": again})
    await run.agent.commit()
    assert await run.committed() == {"a": again}


async def test_a_drop_over_the_agents_work_asks_first():
    run = Session({"a": LINES})
    await run.play(edit(2, "agent"))
    with pytest.raises(WouldReplace) as asked:
        await run.agent.add_files({"a": "mine", "b": "new"})
    assert (asked.value.paths, await run.changes()) == (["a"], {"a": "modified"})
    await run.agent.add_files({"a": "mine"}, replace=True)
    await run.agent.commit()
    assert await run.committed() == {"a": "mine"}


async def test_a_run_that_began_with_a_drop_takes_a_message():
    run = Session({"a": LINES})
    await run.agent.add_files({"b": "dropped"})
    await run.reload()
    assert await run.play(action("fs_read", path="b")) == ["1\tdropped"]
    assert "Files:\na\nb" in run.agent.model.prompts[0].system


async def test_an_undo_that_conflicts_can_be_settled_and_leaves_staged_changes_alone():
    run = Session({"a": LINES, "b": LINES})
    await run.play(edit(2, "ours"), edit(10, "ours"))
    commit = await run.agent.commit()
    await run.play(edit(1, "staged", path="b"))
    await run.push("a", lines(_2="theirs", _10="ours"))
    with pytest.raises(Conflict):
        await run.agent.revert(commit.sha)
    assert (run.agent.undoing, [file.path for file in await run.agent.conflicts()]) == (commit.sha, ["a"])
    await run.agent.settle("a", "theirs")
    await run.agent.revert(commit.sha)
    assert await run.committed() == {"a": lines(_2="theirs"), "b": LINES}
    assert (run.agent.undoing, await run.changes()) == (None, {"b": "modified"})


async def test_a_fork_has_the_conversation_and_the_files_as_they_were_and_outlives_its_origin():
    run = Session({"a": LINES})
    await run.play(edit(2, "first"))
    seq = len(run.agent.log)
    await run.play(edit(2, "second", old="first"), action("fs_write", path="b", content="new"))
    fork = await run.agent.fork(seq)
    assert await run.changes() == {"a": "modified", "b": "added"}
    await delete_run(run.store, run.agent.id)
    assert not [key for key in await run.store.scan("") if run.agent.id in key]

    fork = await AgentLoop.resume(fork.id, store=run.store, model=ScriptedModel([answer()]))
    await fork.send("Another way")
    assert "second" not in str(fork.model.prompts[0].messages)
    await fork.commit()
    assert await run.committed() == {"a": lines(_2="first")}


async def test_a_fork_from_before_a_commit_has_the_old_files_with_what_others_pushed_and_the_commit_stays():
    run = Session({"a": LINES})
    await run.play(edit(2, "first"))
    seq = len(run.agent.log)
    await run.play(edit(10, "second"), action("fs_write", path="b", content="new"))
    await run.agent.commit()
    await run.push("a", lines(_2="first", _10="second", _19="theirs"))
    fork = await run.agent.fork(seq)
    assert sorted(await run.committed()) == ["a", "b"]
    await fork.commit()
    assert await run.committed() == {"a": lines(_2="first", _19="theirs")}


async def test_a_fork_at_any_event_goes_on_to_the_same_files():
    calls = [edit(2, "x"), action("fs_move", path="a", to="b"), edit(9, "y", path="b"), answer()]
    run = Session({"a": LINES})
    await run.play(*calls[:-1])
    for seq in range(1, len(run.agent.log) + 1):
        fork = await run.agent.fork(seq)
        fork.model = ScriptedModel(calls[fork.totals["steps"] :])
        assert await fork.run() == "done"
        assert await fork.patch() == await run.agent.patch()
    for seq in (0, len(run.agent.log) + 1, "3"):
        with pytest.raises(TabloopError, match="has no event"):
            await run.agent.fork(seq)


async def test_a_fork_never_takes_back_a_colleagues_lines_unasked():
    run = Session({"a": LINES}, commit="end")
    await run.play(edit(2, "one"))
    await run.push("a", theirs := lines(_2="one", _3="theirs", _19="theirs too"))
    await run.play(edit(10, "two"))
    fork = await run.agent.fork(2)
    with pytest.raises(Conflict):
        await fork.commit()
    assert await run.committed() == {"a": theirs.replace("line 10", "two")}


async def test_a_fork_of_a_fork_is_without_the_first_runs_commits_too():
    run = Session({"a": LINES}, commit="end")
    await run.play(edit(2, "one"))
    fork = await (await run.agent.fork(3)).fork(2)
    assert (await fork.open_file("a"))["data"] == LINES.encode()


async def test_a_run_that_is_open_twice_shows_what_the_other_committed():
    run = Session({"a": LINES})
    await run.play(edit(2, "one"))
    other = await AgentLoop.resume(run.agent.id, store=run.store)
    await other.changes()
    await run.agent.commit()
    assert (await other.open_file("a"))["data"] == lines(_2="one").encode()


async def test_a_drop_of_what_a_staged_change_was_based_on_is_still_the_dropped_bytes():
    run = Session({"a": LINES})
    await run.play(edit(2, "ours"))
    await run.push("a", lines(_19="theirs"))
    await run.agent.add_files({"a": LINES}, replace=True)
    assert (await run.agent.open_file("a"))["data"] == LINES.encode()


async def test_a_request_whose_changes_were_all_discarded_does_not_name_the_commit():
    run = Session({"a": LINES})
    await run.play(edit(2, "unwanted"))
    await run.agent.discard()
    await run.play(edit(3, "wanted"))
    assert run.agent.commit_message() == "Go on"


async def test_a_conflict_ends_once_they_have_taken_their_change_back():
    run = await in_conflict(edit(2, "ours"))
    await run.push("a", LINES)
    await run.play()
    assert await run.agent.conflicts() == []


async def test_an_undo_that_is_not_finished_says_so_and_only_a_real_commit_cancels_it():
    run = Session({"a": LINES}, commit="end")
    await run.play(edit(2, "ours"))
    sha = run.agent.commits[0]["sha"]
    await run.push("a", lines(_2="theirs"))
    with pytest.raises(Conflict):
        await run.agent.revert(sha)
    await run.play()
    assert run.agent.undoing == sha
    await run.play(edit(10, "more"))
    said = " ".join(notice["text"] for notice in logged(run.agent, "notice"))
    assert f"{sha[:7]} is not undone" in said and f"undo of {sha[:7]} was cancelled" in said


async def test_an_undo_that_waits_outlasts_a_reload_until_it_is_cancelled_or_finished():
    run = Session({"a": LINES})
    await run.play(edit(2, "ours"))
    sha = (await run.agent.commit()).sha
    await run.push("a", lines(_2="theirs"))
    for cancels in (True, False):
        with pytest.raises(Conflict):
            await run.agent.revert(sha)
        await run.reload()
        assert (run.agent.undoing, [file.path for file in await run.agent.conflicts()]) == (sha, ["a"])
        assert (await run.agent.fork(len(run.agent.log))).undoing is None
        if cancels:
            await run.agent.cancel_undo()
        else:
            await run.agent.settle("a", "ours")
            await run.agent.revert(sha)
        await run.reload()
        assert (run.agent.undoing, await run.agent.conflicts()) == (None, [])
        assert await run.committed() == {"a": lines(_2="theirs") if cancels else LINES}


async def test_a_commit_of_what_was_reviewed_is_refused_once_more_is_staged():
    run = Session({"a": LINES})
    await run.play(edit(2, "seen"))
    reviewed = await run.agent.review_id()
    await run.play(edit(10, "unseen"))
    with pytest.raises(TabloopError, match="no longer those that you saw"):
        await run.agent.commit(reviewed=reviewed)
    assert await run.committed() == {"a": LINES}
