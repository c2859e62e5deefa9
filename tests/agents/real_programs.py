"""The real agent programs, against the model stand-in. Run them with scripts/real-agents."""

import json
import re
import subprocess
from functools import partial

import pytest

from tabloop.agents import AgentEventType, get_registry
from tests.core.scripts import action, answer
from tests.standins import model
from tests.standins.model_formats import anthropic, openai_responses
from tests.support import npm_modules

PACKAGES = {
    "claude-code": ("@anthropic-ai/claude-code@2.1.358", "claude"),
    "codex": ("@openai/codex@0.177.3", "codex"),
    "gemini": ("@google/gemini-cli@0.72.0", "gemini"),
    "opencode": ("opencode-ai@1.19.5", "opencode"),
}
MODELS = {
    "claude-code": "claude-sonnet-5-5",
    "codex": "test",
    "gemini": "gemini-test",
    "opencode": "local/test",
}

pytestmark = pytest.mark.usefixtures("no_network")


def downloads():
    return {name: npm_modules(package) / ".bin" / program for name, (package, program) in PACKAGES.items()}


def write(name, folder):
    path = str(folder / "made.txt")
    return {
        "claude-code": action("Write", file_path=path, content="made\n"),
        "codex": action("exec_command", cmd="echo made > made.txt"),
        "gemini": action("write_file", file_path=path, content="made\n"),
        "opencode": action("write", filePath=path, content="made\n"),
    }[name]


def command(name):
    line = "python3 -c \"open('ran.txt', 'w')\""
    return {
        "claude-code": action("Bash", command=line),
        "codex": action("exec_command", cmd=line),
        "gemini": action("run_shell_command", command=line, description="Run"),
        "opencode": action("bash", command=line, description="Run"),
    }[name]


def read_leniently(request):
    """The stand-in holds tabloop to the published types. The vendors' own programs send more than those."""
    body = request.body
    request.model, request.tools = body["model"], [tool.get("name") for tool in body.get("tools", ())]
    for item in body.get("messages") or body["input"]:
        called = item.get("role") == "assistant" or item.get("type") == "function_call"
        request.messages.append(("assistant" if called else "tool", json.dumps(item)))


def in_full(events, request, turn):
    """Adds the fields that tabloop has no use for, and these programs need."""
    for event in events(request, turn):
        if "message" in event:
            event["message"] |= {"id": f"msg_{request.turn}", "model": request.model}
        if "response" in event:
            event["response"]["id"] = f"resp_{request.turn}"
            if usage := event["response"].get("usage"):
                usage["total_tokens"] = usage["input_tokens"] + usage["output_tokens"]
        yield event


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(anthropic, "PATH", re.compile(r"/v1/messages\?beta=true"))
    for wire in (anthropic, openai_responses):
        monkeypatch.setattr(wire, "read", read_leniently)
        monkeypatch.setattr(wire, "events", partial(in_full, wire.events))
    with model.model_server() as server:
        server.key = None
        yield server
        print(*server.refusals, sep="\n")


@pytest.fixture
def folder(tmp_path, server, monkeypatch):
    """A repository, and a home in which each program is pointed at the stand-in."""
    home, folder = tmp_path / "home", tmp_path / "repository"
    subprocess.run(["git", "init", "-q", folder], check=True)
    local = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{server.url}/v1"},
        "models": {"test": {}},
    }
    files = {
        ".gemini/settings.json": json.dumps({"security": {"auth": {"selectedType": "gemini-api-key"}}}),
        ".codex/config.toml": 'model_provider = "local"\n[model_providers.local]\nname = "local"\n'
        f'base_url = "{server.url}/v1"\n',
        "opencode.json": json.dumps({"provider": {"local": local}}),
    }
    for path, text in files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text)
    variables = {"HOME": str(home), "OPENCODE_CONFIG": str(home / "opencode.json")}
    variables |= {"ANTHROPIC_BASE_URL": server.url, "GOOGLE_GEMINI_BASE_URL": server.url}
    variables |= {"ANTHROPIC_API_KEY": model.KEY, "GEMINI_API_KEY": model.KEY}
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    return folder


def agent(name, server, *steps, **config):
    # Requests that offer no tools are the program's own, for a title or a summary.
    replies = [*steps, answer("All done.")]
    server.respond = lambda request: (
        replies[min(request.turn, len(steps))] if request.tools else answer("Title")
    )
    return get_registry().get(
        name, {"path": str(downloads()[name]), "model": MODELS[name], "timeout": 100, **config}
    )


async def implement(agent, folder):
    events = [event async for event in agent.implement("Make a file.", "", str(folder), 1, "issue-1-x")]
    assert events[-1].type is AgentEventType.COMPLETION, [event.content for event in events]
    assert (events[-2].type, events[-2].content) == (AgentEventType.RESULT, "All done.")
    return events


@pytest.mark.parametrize("name", PACKAGES)
async def test_it_changes_files_and_runs_the_commands_it_is_allowed(name, server, folder):
    events = await implement(agent(name, server, write(name, folder), command(name), allow=["shell"]), folder)
    assert (folder / "made.txt").read_text() == "made\n", server.requests[-1].last
    assert (folder / "ran.txt").exists(), server.requests[-1].last
    assert sum(event.type is AgentEventType.TOOL_USE for event in events) == 2


@pytest.mark.parametrize("name", PACKAGES)
async def test_it_plans_without_changing_anything(name, server, folder):
    result = await agent(name, server, write(name, folder)).plan("Make a file.", str(folder))
    assert (result.error, result.output) == (None, "All done.")
    assert not (folder / "made.txt").exists()


@pytest.mark.parametrize("name", ["claude-code", "gemini", "opencode"])
async def test_it_runs_no_command_unless_allowed(name, server, folder):
    await implement(agent(name, server, command(name), write(name, folder)), folder)
    assert (folder / "made.txt").exists(), server.requests[-1].last
    assert not (folder / "ran.txt").exists()
