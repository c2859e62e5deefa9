"""Agents that are programs: a real ACP peer, and shell scripts that print what the JSON programs do.

real_programs.py runs the real ones.
"""

import asyncio
import json
import shlex
import sys

import psutil
import pytest

from tabloop import Approval
from tabloop.agents import AgentEventType, get_registry
from tabloop.cli import questions
from tests.clock import HELD_SECONDS, held_limit
from tests.support import HANG_SECONDS, ROOT

ACP_AGENT = (
    f'exec {shlex.quote(sys.executable)} {shlex.quote(str(ROOT / "tests/standins/acp_agent.py"))} "$@"'
)


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Puts a script on a PATH that holds no real agent."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "sleep").symlink_to("/bin/sleep")
    monkeypatch.setenv("PATH", str(folder))

    def install(name, script=ACP_AGENT, play=()):
        monkeypatch.setenv("PLAY", json.dumps(play))
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return install


def prints(*messages):
    return "\n".join(f"echo {shlex.quote(json.dumps(message))}" for message in messages)


def implementing(name, folder, **config):
    return get_registry().get(name, config).implement("Do it.", "", str(folder), 1, "issue-1-x")


async def implement(name, folder, **config):
    return [event async for event in implementing(name, folder, **config)]


async def assert_all_ended(pid_file):
    def alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    async with asyncio.timeout(HANG_SECONDS):
        while any(map(alive, json.loads(pid_file.read_text()))):
            await asyncio.sleep(0.02)


async def test_edits_stay_in_the_folder_and_commands_need_approval(program, tmp_path, monkeypatch):
    asks = [
        ("edit", "a"),
        ("edit", "../a"),
        ("edit", ".git/config"),
        ("execute", "a"),
        ("fetch", "a"),
        ("other", "a"),
    ]
    program("gemini", play=asks)
    for name in ("GITHUB_TOKEN", "COPY"):
        monkeypatch.setenv(name, "a-planted-forge-token")
    monkeypatch.setenv("GEMINI_API_KEY", "its-own")
    monkeypatch.setenv("TABLOOP_API_KEY", "tabloops-own")
    asked = []

    def approve(call):
        asked.append(call.name)
        return len(asked) == 1

    events = await implement("gemini", tmp_path, model="flash", allow=["web_*"], approve=approve)

    told = json.loads(events[-2].content)
    assert [answer == "allow_once" for answer in told["answers"]] == [True, False, False, True, True, False]
    assert asked == ["shell", "shell"]
    assert told["arguments"][-2:] == ["--model", "flash"]
    assert told["environment"].keys() & {"GITHUB_TOKEN", "COPY", "GEMINI_API_KEY"} == {"GEMINI_API_KEY"}
    assert "TABLOOP_API_KEY" not in told["environment"]
    assert sum(event.metadata.get("cost", 0) for event in events) == 0.25


@pytest.mark.parametrize("told", ["at the start", "in an update", "in a diff"])
async def test_an_edit_is_judged_by_its_path_wherever_that_was_told(program, tmp_path, told):
    program("gemini", play=[("edit", path, told) for path in ("a", "../a", ".git/config")])
    events = await implement("gemini", tmp_path)
    assert json.loads(events[-2].content)["answers"] == ["allow_once", "reject_once", "reject_once"]


async def test_an_edit_that_names_no_file_needs_approval_as_a_command_does(program, tmp_path):
    program("gemini", play=[("edit", "a", "never"), ("think", "a", "never")])
    for allow, answer in ([], "reject_once"), (["shell"], "allow_once"):
        events = await implement("gemini", tmp_path, allow=allow)
        assert json.loads(events[-2].content)["answers"] == [answer, "allow_once"]


async def test_the_terminal_is_asked_about_a_programs_commands(program, tmp_path, monkeypatch):
    typed = ["n", "a"]

    async def ask(question):
        return typed.pop(0)

    monkeypatch.setattr(questions, "interactive", lambda: True)
    monkeypatch.setattr(questions, "ask", ask)
    program("gemini", play=[("execute", "a")] * 3)
    events = await implement("gemini", tmp_path, approve=questions.approve)
    assert json.loads(events[-2].content)["answers"] == ["reject_once", "allow_once", "allow_once"]


@pytest.mark.parametrize("answer", ["no", Approval(False, always=True)])
async def test_only_a_yes_lets_a_program_run_a_command(program, tmp_path, answer):
    program("gemini", play=[("execute", "a")] * 2)
    events = await implement("gemini", tmp_path, approve=lambda call: answer)
    assert json.loads(events[-2].content)["answers"] == ["reject_once"] * 2


async def test_cursor_is_found_as_agent_signs_in_and_only_reads_when_it_plans(program, tmp_path, monkeypatch):
    program("agent", play=[("read", "a"), ("edit", "a"), ("execute", "a")])
    monkeypatch.setenv("NEEDS_SIGN_IN", "1")

    result = await get_registry().get("cursor-agent", {"allow": ["*"]}).plan("Do it.", str(tmp_path))

    assert json.loads(result.output)["answers"] == ["allow_once", "reject_once", "reject_once"]
    replayed = [event async for event in get_registry().get("mock").monitor(result.session_id)]
    assert (replayed[-2].content, replayed[-1].type) == (result.output, AgentEventType.COMPLETION)


async def test_a_turn_that_is_cut_short_is_a_failure(program, tmp_path, monkeypatch):
    program("opencode")
    monkeypatch.setenv("STOP_REASON", "max_tokens")
    last = (await implement("opencode", tmp_path))[-1]
    assert (last.type, "max_tokens" in last.content) == (AgentEventType.FAILURE, True)


async def test_leaving_early_ends_the_whole_process_tree(program, tmp_path):
    program("opencode", play=[("hang", str(tmp_path / "pids"))])
    events = implementing("opencode", tmp_path)
    while (await anext(events)).content != "Hanging.":
        pass
    await events.aclose()
    await assert_all_ended(tmp_path / "pids")


async def test_a_timeout_ends_the_whole_process_tree(program, tmp_path):
    program("claude", 'read -r prompt; sleep 600 & echo "[$$, $!]" > pids; : > begun; wait')
    with held_limit() as expire:
        work = asyncio.create_task(implement("claude-code", tmp_path, timeout=HELD_SECONDS))
        while not ((tmp_path / "begun").exists() or work.done()):
            await asyncio.sleep(0.01)
        expire()
        last = (await work)[-1]
    assert last.type == AgentEventType.FAILURE
    assert f"timed out after {HELD_SECONDS} seconds" in last.content
    await assert_all_ended(tmp_path / "pids")


@pytest.mark.parametrize(
    ("name", "command"), [("gemini", "gemini"), ("claude-code", "claude"), ("codex", "codex")]
)
async def test_a_program_that_is_missing_or_dies_is_explained(program, tmp_path, name, command):
    ready, problem = await get_registry().get(name).validate_environment()
    assert (ready, f"{command} is not on PATH. Install it" in problem) == (False, True)

    program(command, "echo 'Please sign in' >&2; exit 1")
    result = await get_registry().get(name).plan("Do it.", str(tmp_path))
    assert "Please sign in" in result.error


async def test_claude_codes_stream_gives_tools_cost_and_answer(program, tmp_path):
    call = {"type": "tool_use", "name": "Edit", "input": {"file_path": "a.py"}}
    result = {"type": "result", "subtype": "success", "result": "Done.", "total_cost_usd": 0.5}
    stream = prints({"type": "assistant", "message": {"content": [call]}}, result)
    program("claude", f'echo "$@" > arguments; echo A banner\n{stream}')

    events = await implement("claude-code", tmp_path)

    assert [event.content for event in events[1:-1]] == ["Edit a.py", "", "Done."]
    assert events[2].metadata["cost"] == 0.5
    assert "--tools Read,Glob,Grep,Edit,Write " in (tmp_path / "arguments").read_text()


async def test_unattended_codex_gets_the_openai_key_under_the_name_that_it_reads(
    program, tmp_path, monkeypatch
):
    async def key(**config):
        await implement("codex", tmp_path, allow=["shell"], **config)
        return (tmp_path / "key").read_text().strip()

    program("codex", 'echo "$CODEX_API_KEY" > key')
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv("CODEX_API_KEY", "")
    assert (await key(), await key(unattended=True)) == ("", "for-openai")
    monkeypatch.setenv("CODEX_API_KEY", "for-codex")
    assert await key(unattended=True) == "for-codex"


async def test_codex_works_unattended_only_if_commands_are_allowed(program, tmp_path):
    said = {"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}}
    program("codex", prints(said, {"type": "turn.completed"}))
    assert "--allow shell" in (await implement("codex", tmp_path, unattended=True))[-1].content
    assert (await implement("codex", tmp_path, unattended=True, allow=["shell"]))[-2].content == "Done."
