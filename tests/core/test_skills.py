"""Skills: where they are found, who may use them, and what loading one gives."""

import re

import pytest

from tabloop import TabloopError
from tabloop.loop.commands import expand, repository_commands
from tabloop.models.scripted import ScriptedModel
from tabloop.tools.instructions.disallowed import covers, disallowed_tools
from tabloop.tools.instructions.front_matter import FrontMatter
from tests.core.runs import Session
from tests.core.scripts import action, answer, logged
from tests.core.test_memory import Small, notices, read, started
from tests.core.workspace import workspace

GO = ".claude/skills/go/SKILL.md"


def skill(body="BODY", *fields):
    return "\n".join(["---", "description: ABOUT", *fields, "---", body])


def load(name="go", **more):
    return action("skill", name=name, **more)


def results(run):
    return [result["content"] for result in logged(run.agent, "tool_result")]


@pytest.mark.parametrize(
    "path",
    [
        *(f".{agent}/skills/go/SKILL.md" for agent in ("agents", "claude", "github", "cursor", "codex")),
        *(".agents/skills/tools/build/go/SKILL.md", ".claude/skills/go/skill.md", ".claude/commands/go.md"),
    ],
)
async def test_a_skill_is_found_in_every_usual_folder(path):
    run, told = await started({path: skill()}, load())
    assert "- go: ABOUT" in told[0] and "BODY" not in told[0]
    assert results(run) == ["BODY"]


@pytest.mark.parametrize(
    "links",
    [
        {".claude/skills": "../shared"},
        {".claude/skills/go": "../../shared/go/", ".agents/skills/go": "../../.claude/skills/go"},
        {GO: "../../../shared/go/SKILL.md"},
        {".claude": "config", "config/skills": "../shared", "shared/go/loop": ".."},
    ],
)
async def test_a_linked_skill_is_listed_once_and_its_other_files_are_named_and_readable(links):
    files = {
        "shared/go/SKILL.md": skill("Run ${CLAUDE_SKILL_DIR}/bin/go.sh"),
        "shared/go/bin/go.sh": "SCRIPT",
    }
    run, told = await started(files, load(), load(file="bin/go.sh"), load(file="../../x"), links=links)
    assert told[0].count("ABOUT") == 1
    loaded, script, missing = results(run)
    assert loaded.startswith(
        "Run shared/go/bin/go.sh\n\nThis skill's other files are in shared/go/: bin/go.sh"
    )
    assert script == "SCRIPT"
    assert "has no file ../../x. Its other files are:\nbin/go.sh" in missing


async def test_a_skill_that_cannot_be_used_is_reported_and_a_secret_stays_one():
    links = {".claude/skills/out": "/opt/skill", ".claude/skills/go/notes.md": "../../../.env"}
    files = {GO: skill(), ".env": "hunter", ".agents/skills/empty/SKILL.md": skill("")}
    run, _ = await started(files, load(file="notes.md"), load("out"), load("nothing"), links=links)
    secret, outside, unknown = results(run)
    assert "may hold secrets" in secret and "outside the repository" in outside and '""' in unknown
    assert ".claude/skills/out" in notices(run, "warning") and "holds no instr" in notices(run, "warning")


async def test_a_neighbours_files_can_be_read_but_not_a_skill_that_is_only_for_people():
    ship = skill("SHIP", "disable-model-invocation: true")
    run = Session({GO: skill(), ".claude/skills/ship/SKILL.md": ship, ".claude/skills/common/a.md": "SHARED"})
    shared, closed = await run.play(load(file="../common/a.md"), load(file="../ship/SKILL.md"))
    assert shared == "SHARED" and "only for the user to start, with /ship" in closed


async def test_nothing_of_a_long_skill_is_lost():
    body = "".join(f"Step {number} is to be taken.\n" for number in range(3000)) + "x" * 40_000
    run, offset, pages = Session({GO: skill(body)}), 0, []
    while True:
        [page] = await run.play(load(offset=offset))
        text, *rest = re.split(r"\n\[[\d,]+ characters remain.* offset (\d+)\.\]", page)
        pages.append(text)
        if not rest:
            break
        offset = int(rest[0])
    assert "".join(pages) == body


@pytest.mark.parametrize(
    ("files", "for_model", "for_people"),
    [
        ({GO: skill("BODY", "allowed-tools: Bash(*)")}, True, True),
        ({GO: skill("BODY", "disable-model-invocation: true # ours")}, False, True),
        ({GO: skill("BODY", "disable_model_invocation: '1'")}, False, True),
        ({GO: skill("BODY", "metadata:\n  disable-model-invocation: true")}, True, True),
        ({GO: skill("BODY", "user-invocable: No")}, True, False),
        (
            {
                GO: skill(),
                ".claude/skills/go/agents/openai.yaml": "policy:\n  allow_implicit_invocation: false",
            },
            False,
            True,
        ),
        (
            {GO: skill(), ".claude/skills/go/agents/openai.yaml": "# allow_implicit_invocation: false"},
            True,
            True,
        ),
        (
            {GO: skill("BODY", "disable-model-invocation: yes"), ".agents/skills/go/SKILL.md": skill()},
            False,
            True,
        ),
        ({GO: skill(), ".claude/settings.json": '{"skillOverrides": {"go": "off"}}'}, False, False),
        (
            {GO: skill(), ".claude/settings.json": '{"skillOverrides": {"go": "user-invocable-only"}}'},
            False,
            True,
        ),
        ({GO: skill(), ".claude/settings.json": "[1"}, True, True),
        ({".claude/commands/go.md": "BODY"}, False, True),
    ],
)
async def test_who_may_use_a_skill(files, for_model, for_people):
    run, told = await started(files, load(), load(""), load("goo"))
    loaded, listed, near = results(run)
    assert ["- go" in told[0], "BODY" in loaded, "- go" in listed, "mean go" in near] == [for_model] * 4
    assert not run.agent.state.always_allowed
    worktree = workspace(files).new_worktree()
    assert bool(await repository_commands(worktree)) == for_people
    if for_people:
        assert (await expand("/go", worktree, worktree)).startswith("BODY")
    else:
        with pytest.raises(TabloopError, match=r"only the model|turned off"):
            await expand("/go", worktree, worktree)


async def test_nested_skills_and_those_with_paths_are_listed_when_they_first_apply():
    files = {GO: skill("TOP"), f"web/{GO}": skill("NESTED"), "web/a.js": "", "b.py": ""}
    files[".agents/skills/py/SKILL.md"] = skill("BODY", "paths: '**/*.py'", "when_to_use: WHEN")
    run, told = await started(files, read("web/a.js"), read("b.py"), load("web:go"), load())
    assert [each.count("- web:go (for web/): ABOUT") for each in told[:3]] == [0, 1, 1]
    assert [each.count("- py (for **/*.py): ABOUT WHEN") for each in told[:3]] == [0, 0, 1]
    assert results(run)[2:] == ["NESTED", "TOP"]


async def test_the_folder_and_the_name_field_both_call_a_skill_with_arguments():
    files = {GO: skill("From $source to $1, !`date`", "name: travel", "arguments:\n  - source")}
    run, told = await started(files, load("travel", arguments='here "over there"'))
    assert "- go (or travel): ABOUT" in told[0]
    assert results(run)[0].startswith("From here to over there, [Run this with your tools")
    worktree = workspace(files).new_worktree()
    assert await expand('/travel here "over there"', worktree, worktree) == results(run)[0]


async def test_a_long_list_keeps_every_name_and_says_that_it_is_shortened():
    about = "description: " + "word " * 100
    run = Session(
        {f".claude/skills/s{n}/SKILL.md": skill("BODY", about) for n in range(150)}, model=Small([answer()])
    )
    await run.agent.run()
    system = run.agent.model.prompts[0].system
    assert all(f"- s{n}\n" in system for n in range(150)) and 'skill(name="")' in system


@pytest.mark.parametrize(
    "written",
    [
        'description: Use when: "a" or é',
        'description: >-\n  Use when:\n\n  "a" or é\n# a comment\nother: x',
        'description: "Use when: \\"a\\"\n  or \\u00e9" # a comment',
        'description: "Use wh\\\n  en:\\\n  \\ \\"a\\"\\nor é"',
        "  name: x\n  Description : 'Use when: \"a\" or é'",
        'description:\n  Use when: "a"\n  or é\nmetadata:\n  description: other',
    ],
)
def test_a_description_is_read_however_it_is_written(written):
    front = FrontMatter(f"---\n{written}\n--- \nBODY\n---\nMORE")
    assert (front.text("description"), front.body) == ('Use when: "a" or é', "BODY\n---\nMORE")


def test_text_between_horizontal_rules_is_no_front_matter():
    text = "---\n# Title\n\nSome words.\n---\nMore."
    assert FrontMatter(text).body == text


@pytest.mark.parametrize("is_typed", [False, True])
async def test_disallowed_tools_are_refused_until_the_next_message(is_typed):
    write = action("fs_write", path="a.txt", content="A")
    files = {GO: skill("BODY", "disallowed-tools: Write WebFetch")}
    script = [action("task", goal="Write it"), write, answer(), write]
    run, _ = await started(files)
    run.agent.model = ScriptedModel([*([] if is_typed else [load()]), *script, answer()])
    await run.agent.send("/go" if is_typed else "Go")
    assert sum("disallows Write" in result for result in results(run)) == 2
    assert not run.agent.state.files.get("staged")

    assert await run.play(write) == ["Created a.txt."]


@pytest.mark.parametrize(
    ("rule", "tool", "refused", "allowed"),
    [
        ("Bash(rm *)", "shell", {"command": "ls && rm  -r a"}, {"command": "rmdir a"}),
        ("Bash(git log:*)", "git", {"args": "log"}, {"args": "diff"}),
        ("Edit(/src/**/*.py)", "fs_move", {"path": "a", "to": "./src/a.py"}, {"path": "a", "to": "a.py"}),
        ("WebFetch(domain:a.test)", "web_fetch", {"url": "https://A.test/x"}, {"url": "https://b.test"}),
    ],
)
def test_a_rule_may_cover_only_some_calls(rule, tool, refused, allowed):
    assert disallowed_tools(FrontMatter(skill("", f"disallowed-tools: [{rule}, Grep]"))) == [rule, "Grep"]
    assert covers(rule, tool, refused) and not covers(rule, tool, allowed)
    assert covers("mcp__a", "mcp__a__b", {}) and not covers("mcp__a", "mcp__ab__c", {})
