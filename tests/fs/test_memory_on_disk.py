"""Project memory and skills in a folder: above it, ignored by git, and behind links."""

import subprocess

import pytest

from tabloop import AgentLoopGitHub, MemoryStore
from tabloop.fs import open_file_system
from tabloop.models import ScriptedModel
from tests.core.scripts import action, answer, logged, results
from tests.core.test_memory import heard, read


@pytest.fixture
def repo(tmp_path):
    files = {
        "CLAUDE.md": "OUTSIDE",
        "repo/.gitignore": "CLAUDE.local.md\n.claude/\nlocal.json\n",
        "repo/AGENTS.md": "TOP @package.json @local.json @../CLAUDE.md @.git/config",
        "repo/package.json": '"TRACKED"',
        "repo/local.json": '"PRIVATE"',
        "repo/.claude/rules/web.md": "---\npaths: web/src/**\n---\nSCOPED",
        "repo/.claude/skills/go/SKILL.md": "Go by ${CLAUDE_SKILL_DIR}",
        "repo/.claude/skills/go/go.py": "SCRIPT",
        "repo/api/AGENTS.md": "SIBLING",
        "repo/web/CLAUDE.md": "HERE",
        "repo/web/CLAUDE.local.md": f"MINE @{tmp_path.resolve()}/repo/notes.md",
        "repo/notes.md": "ABSOLUTE",
        "repo/web/src/AGENTS.md": "BELOW",
        "repo/web/src/a.js": "a",
    }
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    (tmp_path / "repo/GEMINI.md").symlink_to(tmp_path / "CLAUDE.md")
    (tmp_path / "repo/.cursorrules").symlink_to(".cursorrules")
    for command in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *command], cwd=tmp_path / "repo", check=True)
    return tmp_path / "repo"


async def run_in(folder, *replies):
    store, model = MemoryStore(), ScriptedModel([*replies, answer()])
    fs = open_file_system({"forge": "folder", "path": str(folder)}, store=store)
    agent = AgentLoopGitHub("Go", fs=fs, model=model, store=store, commit="review", allow=["shell"])
    await agent.run()
    return agent, [heard(prompt) for prompt in model.prompts]


async def test_a_subfolder_gets_its_parents_memory_up_to_the_checkouts_root(repo):
    agent, [first, last] = await run_in(repo / "web", read("src/a.js"))
    places = [first.index(word) for word in ("TOP", "TRACKED", "HERE", "MINE", "ABSOLUTE")]
    assert places == sorted(places)
    assert not any(word in last for word in ("OUTSIDE", "PRIVATE", "SIBLING", "[core]"))
    assert all(word in last and word not in first for word in ("SCOPED", "BELOW"))
    loaded, warning = (notice["text"] for notice in logged(agent, "notice")[:2])
    assert loaded.startswith("Loaded ../AGENTS.md, ../package.json, CLAUDE.md, CLAUDE.local.md")
    assert "../local.json is neither Markdown nor tracked" in warning and "../GEMINI.md is a link" in warning


async def test_an_ignored_skill_above_the_folder_and_a_staged_one_can_be_loaded(repo):
    calls = [action("skill", name="go"), action("skill", name="go", file="go.py")]
    calls += [
        action("fs_write", path=".agents/skills/new/SKILL.md", content="NEW"),
        action("skill", name="new"),
    ]
    agent, _ = await run_in(repo / "web", *calls)
    loaded, script, _, new = results(agent)
    assert loaded.startswith("Go by ../.claude/skills/go\n") and (script, new) == ("SCRIPT", "NEW")


@pytest.mark.parametrize("command", ["cat web/src/a.js", "cd web/src && head -1 './a.js'", "touch web/src/b"])
async def test_a_command_that_reads_or_changes_a_file_brings_its_rules(repo, command):
    _, told = await run_in(
        repo, action("shell", command="echo web/src/none"), action("shell", command=command)
    )
    assert [each.count("BELOW") for each in told] == [0, 0, 1]
