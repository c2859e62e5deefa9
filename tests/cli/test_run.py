"""`tabloop run`, `resume` and `runs` as real processes, against the stand-ins."""

import json
import signal
import sqlite3
import sys

import pytest

from tabloop import AgentLoop, AgentLoopGitHub, GitHubFileSystem, TabloopError
from tabloop.cli import COMMANDS, main, progress
from tabloop.hosts.cpython import data_folder
from tabloop.models import ScriptedModel
from tests.cli.terminal import started, tabloop
from tests.core.scripts import action, answer
from tests.standins.model import DAILY_QUOTA, KEY, Fail, Hold

EDIT = action("fs_edit", path="a.txt", old="one", new="ours")


@pytest.fixture
def repo(github, model_server, monkeypatch):
    repo = github.create_repo({"a.txt": "one\n"})
    for name, value in (repo.environment() | model_server.environment("gemini")).items():
        monkeypatch.setenv(name, value)
    return repo


def only_run():
    return json.loads(tabloop("runs", "--json").stdout)


def test_it_shows_the_diff_and_commits_with_the_message_typed(repo, model_server):
    model_server.script(EDIT, answer("Edited."))
    result = tabloop("run", "Edit it", "--repo", repo.name, typed="m\nMy words\ny\n")
    assert result.stdout == "Edited.\n"
    assert "→ fs_edit" in result.stderr
    assert "-one\n+ours" in result.stderr
    assert (repo.files(), repo.messages()[0]) == ({"a.txt": b"ours\n"}, "My words")


def test_with_no_terminal_tools_are_denied_and_changes_wait_for_resume(repo, model_server, tmp_path):
    model_server.script(action("run_python", code=f"open({str(tmp_path / 'ran')!r}, 'w')") + EDIT, answer())
    result = tabloop("run", "Edit it", "--repo", repo.name, "--json")
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert "--allow run_python" in next(e for e in events if e["type"] == "tool_result")["data"]["content"]
    assert not (tmp_path / "ran").exists()
    assert (repo.files(), only_run()["staged"]) == ({"a.txt": b"one\n"}, 1)
    tabloop("resume", events[0]["run"], "--yes")
    assert repo.files() == {"a.txt": b"ours\n"}


def test_a_folder_is_written_and_a_question_cannot_be_disguised(repo, model_server, tmp_path):
    (tmp_path / "a.txt").write_text("one\n")
    model_server.script(action("run_python", code="harm()\r\x1b[2Kprint(1)") + EDIT, answer())
    result = tabloop("run", "Edit it", "--dir", tmp_path, "--yes", typed="Too risky\n")
    assert r"harm()\r\x1b[2Kprint(1)" in result.stderr
    assert "Too risky" in json.dumps(model_server.requests[1].body)
    assert (tmp_path / "a.txt").read_text() == "ours\n"


def test_a_conflict_shows_both_sides_and_is_settled_at_the_terminal(repo, model_server):
    model_server.script(EDIT, answer())
    tabloop("run", "Edit it", "--repo", repo.name)
    repo.push({"a.txt": "theirs\n"}, "Meanwhile")
    assert "+theirs" in tabloop("resume", only_run()["id"], "--yes", status=1).stderr
    assert repo.files() == {"a.txt": b"theirs\n"}
    tabloop("resume", only_run()["id"], "--yes", typed="o\n")
    assert (repo.files(), repo.messages()[1]) == ({"a.txt": b"ours\n"}, "Meanwhile")


def test_keeping_ours_settles_only_the_lines_in_dispute(repo, model_server):
    repo.push({"a.txt": "one\n2\n3\n4\n"})
    model_server.script(EDIT, answer())
    tabloop("run", "Edit it", "--repo", repo.name)
    repo.push({"a.txt": "theirs\n2\n3\nfour\n"})
    tabloop("resume", only_run()["id"], "--yes", typed="ours\n")
    assert repo.files() == {"a.txt": b"ours\n2\n3\nfour\n"}


def test_a_follow_up_after_a_pull_request_goes_to_its_branch_on_the_fork(repo, github, model_server):
    stranger = repo.environment("stranger")
    model_server.script(EDIT, answer(), action("fs_edit", path="a.txt", old="ours", new="better"), answer())
    tabloop("run", "Edit it", "--repo", repo.name, typed="p\nfix\n", env=stranger)
    tabloop("resume", only_run()["id"], "Improve it", "--yes", env=stranger)
    assert github.repos["stranger/project"].files("fix") == {"a.txt": b"better\n"}
    assert (repo.files(), len(repo.pulls)) == ({"a.txt": b"one\n"}, 1)


def test_ctrl_c_ends_the_request_and_the_run_goes_on_with_another_provider(repo, model_server):
    model_server.script(EDIT, hold := Hold(answer("never")), DAILY_QUOTA, Fail(503), answer("Finished."))
    with started("run", "Edit it", "--repo", repo.name, "--yes") as process:
        assert hold.reached.wait(60)
        process.send_signal(signal.SIGINT)
        assert "tabloop resume" in process.communicate(timeout=60)[1]
    assert model_server.requests[-1].hung_up.wait(60)
    run = only_run()
    assert (process.returncode, run["status"]) == (1, "stopped")
    assert "quota" in tabloop("resume", run["id"], status=1).stderr
    other = ("--model", "anthropic:test-model", "--base-url", f"{model_server.url}/v1")
    result = tabloop("resume", run["id"], *other, env={"TABLOOP_API_KEY": KEY})
    assert "Trying again" in result.stderr
    assert (result.stdout, repo.files()) == ("Finished.\n", {"a.txt": b"ours\n"})


def test_an_expired_token_stops_the_commit_with_the_changes_intact(repo, github, model_server):
    model_server.respond = lambda request: EDIT if request.turn == 0 else github.tokens.clear() or answer()
    assert "token" in tabloop("run", "Edit it", "--repo", repo.name, "--yes", status=1).stderr
    tabloop("resume", only_run()["id"], env=repo.environment())
    assert (repo.files(), len(model_server.requests)) == ({"a.txt": b"ours\n"}, 2)


def test_planted_keys_appear_nowhere_and_go_only_to_their_own_hosts(repo, github, model_server):
    token, unused = repo.environment()["GITHUB_TOKEN"], "unused-planted-key-0123456789"
    model_server.script(
        action("run_python", code="import os; print(dict(os.environ))")
        + action("web_fetch", url=f"{model_server.url}/v1/models")
        + EDIT,
        Fail(500, f"Bad luck for {KEY}"),
        answer(),
    )
    goal = f"Edit it, with {token}, {KEY} and {unused}"
    flags = ("--repo", repo.name, "--yes", "--allow", "*")
    result = tabloop("run", goal, *flags, env={"OPENAI_API_KEY": unused})
    run_id = only_run()["id"]
    places = [
        result.stdout + result.stderr,
        tabloop("runs", "--export", run_id).stdout + tabloop("runs", "--export", run_id, "--json").stdout,
        [path.read_bytes() for path in data_folder().rglob("*") if path.is_file()],
        repo.git("log", "--patch"),
        [(request.path, request.body) for request in model_server.requests],
        [(request.path, request.query, request.json) for request in github.requests],
    ]
    assert repo.files() == {"a.txt": b"ours\n"}
    assert [key for key in (token, KEY, unused) if key in repr(places)] == []
    assert KEY not in repr([request.headers for request in github.requests])
    assert token not in repr([request.headers for request in model_server.requests])


def test_an_unused_key_from_a_settings_file_is_hidden_too(repo, model_server, tmp_path):
    (tmp_path / "keys.env").write_text("OPENAI_API_KEY=key-from-a-file-0123456789\n")
    model_server.script(answer())
    goal = "Is key-from-a-file-0123456789 mine?"
    assert main(["run", goal, "--repo", repo.name, "--env-file", str(tmp_path / "keys.env")]) == 0
    assert "Is [hidden key] mine?" in json.dumps(model_server.requests[0].body)


def test_the_review_hides_a_key_that_a_file_holds(repo, model_server, tmp_path, capsys):
    (tmp_path / "a.txt").write_text(f"key = {KEY}\none\n")
    model_server.script(EDIT, answer())
    assert main(["run", "Edit it", "--dir", str(tmp_path)]) == 0
    shown = capsys.readouterr().err
    assert ("key = [hidden key]" in shown, KEY in shown) == (True, False)


def test_a_terminal_sees_the_answer_once_and_again_on_resume(repo, model_server, capsys, monkeypatch):
    monkeypatch.setattr(progress, "console", progress.Console(stderr=True, force_terminal=True))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    model_server.script(answer("Yes"))
    assert main(["run", "Well?", "--repo", repo.name]) == 0
    streamed = capsys.readouterr()
    assert (streamed.out, "Yes" in streamed.err) == ("", True)
    assert main(["resume", only_run()["id"]]) == 0
    assert capsys.readouterr().out == "Yes\n"


def test_another_model_of_the_same_provider_is_asked_on_the_same_server(model_server, tmp_path, monkeypatch):
    model_server.key = None
    model_server.script(answer(), answer())
    monkeypatch.setenv("TABLOOP_BASE_URL", f"{model_server.url}/not-this-one")
    flags = ["--model", "openai-chat:small", "--base-url", f"{model_server.url}/v1"]
    assert main(["run", "Look", "--dir", str(tmp_path), *flags]) == 0
    assert main(["resume", only_run()["id"], "--model", "openai-chat:large", "Look again"]) == 0
    assert [request.path for request in model_server.requests] == ["/v1/chat/completions"] * 2
    assert model_server.requests[1].model == "large"


def test_a_mistyped_folder_leaves_no_run_and_an_empty_claim_is_shown_up(model_server, tmp_path, capsys):
    model_server.script(answer("Fixed."))
    flags = ["--model", "openai-chat:small", "--base-url", f"{model_server.url}/v1"]
    model_server.key = None
    assert main(["run", "Fix it", "--dir", str(tmp_path / "typo"), *flags]) == 1
    assert main(["run", "Fix it", "--dir", str(tmp_path), *flags]) == 0
    assert "No file was changed." in capsys.readouterr().err
    assert only_run()["status"] == "done"


def test_a_reader_that_leaves_stops_the_run_quietly(repo, model_server):
    model_server.script(hold := Hold(EDIT), answer())
    with started("run", "Edit it", "--repo", repo.name, "--yes", "--json") as process:
        assert hold.reached.wait(60)
        process.stdout.close()
        hold.release.set()
        complaints = process.communicate(timeout=60)[1]
    assert "pipe" not in complaints.lower()
    assert (process.returncode, only_run()["status"]) == (1, "stopped")


def test_an_answer_that_the_console_cannot_encode_is_still_printed(repo, model_server):
    model_server.script(answer("Done ✓"))
    result = tabloop("run", "Look", "--repo", repo.name, env={"PYTHONIOENCODING": "ascii"})
    assert result.stdout == "Done \\u2713\n"


async def test_a_run_that_is_resumed_in_the_wrong_place_commits_nothing_there(repo, github):
    model, elsewhere = (
        ScriptedModel([EDIT, answer()]),
        github.create_repo({"a.txt": "one\n"}, name="owner/other"),
    )
    agent = AgentLoopGitHub("Edit it", model=model, commit="review")
    await agent.run()
    again = await AgentLoop.resume(agent.id, fs=GitHubFileSystem(elsewhere.config()))
    with pytest.raises(TabloopError, match=f"works on {repo.name}"):
        await again.commit()
    assert elsewhere.files() == {"a.txt": b"one\n"}


async def test_resume_sends_the_environments_keys_only_where_they_went_before(github, model_server):
    repo, elsewhere = github.create_repo({"a.txt": "one\n"}), "key-for-the-public-service"
    model_server.script(answer())
    agent = AgentLoopGitHub("Look", fs=GitHubFileSystem(repo.config()), model=model_server.model())
    await agent.run()
    tabloop(
        "resume", agent.id, "More", env={"GITHUB_TOKEN": elsewhere, "OPENAI_API_KEY": elsewhere}, status=1
    )
    assert len(model_server.requests) == 2
    assert elsewhere not in repr([request.headers for request in github.requests + model_server.requests])


def test_resume_finds_the_servers_that_flags_gave(github, model_server):
    repo = github.create_repo({"a.txt": "one\n"}, private=True)
    model_server.script(answer(), EDIT, answer())
    keys = {"GITHUB_TOKEN": github.token(), "TABLOOP_API_KEY": KEY}
    servers = ("--api-url", github.url, "--model", "openai-chat:x", "--base-url", f"{model_server.url}/v1")
    tabloop("run", "Look", "--repo", repo.name, *servers, env=keys)
    tabloop("resume", only_run()["id"], "Edit it", "--yes", env=keys)
    assert repo.files() == {"a.txt": b"ours\n"}


def test_a_store_from_a_newer_release_is_refused_and_left_alone(capsys):
    assert main(["runs"]) == 0
    with sqlite3.connect(data_folder() / "tabloop.sqlite3") as database:
        database.execute("INSERT INTO entries VALUES ('kept', x'00')")
        database.execute("PRAGMA user_version = 99")
    assert "newer tabloop" in tabloop("runs", status=1).stderr
    assert database.execute("SELECT key FROM entries").fetchall() == [("kept",)]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["rnu"], 2, "Did you mean `run`?"),
        (["Fix the typo"], 2, 'tabloop run "GOAL"'),
        (["implement", "--issue", "twelve"], 2, "neither a number"),
        (["implement", "1", "--label", "bug"], 2, "only one of"),
        (["plan", "https://github.com/a/b/issues/1", "--repo", "c/d"], 2, "two repositories"),
        (["run", "goal"], 2, "--repo"),
        (["run", " ", "--dir", "."], 2, "goal is empty"),
        (["run", "goal", "--dir", ".", "--max-steps", "0"], 2, "1 or more"),
        (["run", "goal", "--dir", "/no/such/folder"], 1, "/no/such/folder"),
        (["run", "goal", "--repo", "just-a-name"], 1, "owner/name"),
        (["run", "goal", "--repo", "owner/missing"], 1, "owner/missing"),
        (["run", "goal", "--repo", "owner/project", "--model", "nobody:x"], 1, "nobody"),
        (["resume", "nothing"], 1, "no run nothing"),
        (["runs", "--delete", "nothing"], 1, "no run nothing"),
    ],
)
def test_ordinary_mistakes_are_named(repo, capsys, arguments, status, cause):
    try:
        assert main(arguments) == status
    except SystemExit as exit:
        assert exit.code == status
    assert cause in (said := capsys.readouterr().err) and "usage:" not in said


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_explains_itself(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    usage, description, *_ = capsys.readouterr().out.split("\n\n")
    assert usage.startswith(f"usage: tabloop {command}")
    assert not description.startswith(("options", "positional"))


def test_undo_reverts_the_commits_of_a_run_one_by_one(repo, model_server):
    model_server.script(EDIT, action("fs_write", path="b.txt", content="b"), answer())
    tabloop("run", "Edit it", "--repo", repo.name, "--commit", "each")
    run = only_run()["id"]
    tabloop("undo", run)
    assert repo.files() == {"a.txt": b"ours\n"}
    repo.push({"a.txt": "theirs\n"})
    assert "same part of a.txt" in tabloop("undo", run, status=1).stderr
    tabloop("undo", run, typed="o\n")
    assert repo.files() == {"a.txt": b"one\n"}
    assert "no commit left" in tabloop("undo", run, status=1).stderr


def test_undo_moves_on_from_a_commit_that_someone_has_undone_already(repo, model_server):
    model_server.script(EDIT, action("fs_write", path="b.txt", content="b"), answer())
    tabloop("run", "Edit it", "--repo", repo.name, "--commit", "each")
    repo.push({"b.txt": None})
    assert "nothing to undo" in tabloop("undo", only_run()["id"], status=1).stderr
    tabloop("undo", only_run()["id"])
    assert repo.files() == {"a.txt": b"one\n"}


def test_resume_from_goes_on_from_an_earlier_point_as_a_new_run(repo, model_server, tmp_path):
    (tmp_path / "a.txt").write_text("one\n")
    again = action("fs_edit", path="a.txt", old="one", new="another way")
    model_server.script(EDIT, answer(), again, answer())
    tabloop("run", "Edit it", "--dir", tmp_path, "--yes")
    run = only_run()["id"]
    assert "Forked as run" in tabloop("resume", run, "Do it differently", "--from", "2").stderr
    assert (tmp_path / "a.txt").read_text() == "another way\n"
    assert len(tabloop("runs").stdout.splitlines()) == 2
