"""The registry, `tabloop config`, `tabloop agents` and the layers of settings."""

import json
import sys

import pytest

from tabloop.agents import config, get_registry
from tabloop.agents.mock import MockAgent
from tabloop.agents.registry import Registry
from tabloop.cli import main
from tabloop.cli.settings import load_settings
from tabloop.errors import StorageError, TabloopError
from tabloop.hosts import current_host
from tabloop.hosts.cpython import config_folder
from tests.support import ROOT

SAMPLE = (ROOT / "tests/samples/config-1.json").read_text("utf-8")


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def test_the_built_in_agents():
    agents = ["tabloop", "mock", "claude-code", "cursor-agent", "gemini", "opencode", "codex"]
    assert [get_registry().get(name).name for name in agents] == agents == get_registry().list_agents()


def test_a_registered_agent_can_become_the_default():
    registry = Registry()
    assert registry.get().name == "tabloop"
    registry.register("mine", MockAgent, default=True)
    assert (registry.is_registered("mine"), registry.get(config={"a": 1}).config) == (True, {"a": 1})
    with pytest.raises(TabloopError, match="Did you mean claude-code"):
        registry.get("claude")
    with pytest.raises(TabloopError, match="subclass of BaseAgent"):
        registry.register("bad", dict)


def test_other_packages_add_agents_and_a_broken_one_harms_nobody(tmp_path, monkeypatch):
    write(tmp_path / "plugin-1.dist-info/METADATA", "Name: plugin\nVersion: 1\n")
    entries = "[tabloop.agents]\nextra = tabloop.agents.mock:MockAgent\nbroken = no_such_module:Agent\n"
    write(tmp_path / "plugin-1.dist-info/entry_points.txt", entries)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    registry = Registry()
    assert isinstance(registry.get("extra"), MockAgent)
    with pytest.raises(TabloopError, match="broken does not load"):
        registry.get("broken")


def test_saved_settings_reach_the_agents(capsys, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for setting in (
        ["agent.default", "mock"],
        ["agent.mock.fail_plan", "Yes"],
        ["agent.codex.path", sys.executable],
    ):
        assert main(["config", *setting]) == 0
    assert get_registry().get().config == {"fail_plan": True}
    main(["config", "agent.mock.fail_plan", "--unset"])
    capsys.readouterr()

    main(["config", "agent.mock.fail_plan"])
    main(["agents"])

    value, *rows = (" ".join(line.split()) for line in capsys.readouterr().out.splitlines())
    assert value == "false"
    assert {"mock (default) ready", "codex ready"} == {row for row in rows if "not ready" not in row}
    assert "needs an API key" in rows[0]


def test_the_environments_model_comes_before_the_saved_one(monkeypatch):
    config.save("agent.tabloop.model", "anthropic:saved")
    assert get_registry().get().config == {"model": "anthropic:saved"}
    monkeypatch.setenv("TABLOOP_MODEL", "openai:from-the-environment")
    assert get_registry().get().config == {}


def test_a_setting_is_shown_as_it_was_typed(capsys):
    for key, typed in (("agent.gemini.model", "Gemini-2.0"), ("agent.gemini.timeout", "60")):
        main(["config", key, typed])
        main(["config", key])
        assert capsys.readouterr().out == f"{key} = {typed}\n{typed}\n"


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["agent.defualt", "mock"], "Did you mean agent.default?"),
        (["agent.default", "mok"], "Did you mean mock?"),
        (["agent.mock.fail_plan", "perhaps"], "true or false"),
        (["agent.gemini.timeout", "nan"], "must be a number"),
        (["ci.fixes", "1.5"], "whole number"),
    ],
)
def test_a_bad_setting_is_refused_with_the_cure(arguments, cure, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["config", *arguments])
    assert cure in capsys.readouterr().err
    assert not config.file().exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_first_format_is_read_as_windows_saves_it(encoding):
    write(config.file(), SAMPLE.replace("\n", "\r\n"), encoding)
    assert get_registry().get().config == {"fail_plan": True, "plan_delay": 0.5}
    assert get_registry().get("claude-code").config == {"path": "C:\\Program Files\\Zoë\\claude.exe"}


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [(json.dumps({"version": 3}), StorageError, "newer tabloop"), (SAMPLE[:40], TabloopError, "damaged")],
)
def test_a_newer_or_damaged_file_is_refused_and_kept(text, error, words):
    write(config.file(), text)
    with pytest.raises(error, match=words):
        config.save("agent.default", "mock")
    assert config.file().read_text() == text


async def test_settings_are_layered_and_a_repositorys_own_env_file_is_not_read(tmp_path, monkeypatch):
    write(config_folder() / ".env", "A=user\r\nB=user\r\nC=user\r\nD=user \r\n", "utf-8-sig")
    write(config_folder() / "repos/Owner/my.project.env", "A=repo\nB=repo\nexport C='repo'\n")
    given = write(tmp_path / "given.env", "A=given\nB=given\n")
    write(tmp_path / ".env", "GITHUB_API_URL=http://127.0.0.1:1\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("A", "process")
    monkeypatch.setenv("B", "")

    load_settings("https://github.com/owner/my.project.git", given)

    assert [current_host().environment[name] for name in "ABCD"] == ["process", "given", "repo", "user"]
    assert "GITHUB_API_URL" not in current_host().environment


def test_a_missing_env_file_is_named_and_one_in_utf16_is_read(tmp_path):
    with pytest.raises(TabloopError, match="no file"):
        load_settings(None, tmp_path / "missing.env")
    load_settings(None, write(tmp_path / "wide.env", "A=é\r\nB=2", "utf-16"))
    assert (current_host().environment["A"], current_host().environment["B"]) == ("é", "2")
