"""What the model is told for a typed `/command`, `@file` or `#number`."""

import pytest

from tabloop import TabloopError
from tabloop.loop.commands import expand, repository_commands
from tabloop.tools.mention_syntax import as_mention
from tests.core.runs import LINES, Session
from tests.core.scripts import action
from tests.core.workspace import commit_links, workspace

COMMAND = ".claude/commands/go.md"
FILES = {
    "README.md": "Read me.\n",
    "src/a.py": "def a():\n    return 1\n",
    "src/deep/b.py": "B\n",
    "my notes/to do.md": "Milk\n",
    "app/[id]/(page).tsx": "Page\n",
    "caf\u00e9.md": "Coffee\n".encode("utf-16"),
    "lines": LINES,
    ".env": "KEY=planted",
    "shot.png": b"\x89PNG\0",
    "data.bin": b"\0\1\2",
}


async def told(text, files=FILES, **options):
    worktree = workspace(files).new_worktree()
    return await expand(text, worktree, worktree, **options)


@pytest.mark.parametrize(
    "text",
    [
        "/usr/bin/env fails",
        "/api/users returns 500",
        "/tmp is full",
        "/",
        "/reviews are slow",
        "Why does /review fail?",
        "Mail me@README.md or @alice about @decorator, @types/node and @../outside",
        "Keep `@README.md` and\n```python\n@lines\n```",
        "@ @. @/ @: @.git/config",
        "Fix #12",
    ],
)
async def test_what_only_looks_like_a_command_or_a_mention_is_left_alone(text):
    assert await told(text) == text


@pytest.mark.parametrize(
    ("body", "arguments", "expected"),
    [
        ("Fix $ARGUMENTS now", '12  "a b"\nmore', 'Fix 12  "a b"\nmore now'),
        ("$0|$1|$ARGUMENTS[2]|$3", "a 'b c' \u201cd e\u201d", "a|b c|d e|$3"),
        ("Move $1 to $2", "a b", "Move a to b"),
        ("$0 and $1", r"don't C:\new", r"don't and C:\new"),
        ("$0 and $1", '"open quote', '"open and quote'),
        ("Only $0", "a b", "Only a\n\nARGUMENTS: a b"),
        ("It costs $1.50", "a", "It costs $1.50\n\nARGUMENTS: a"),
        (r"\$0 \$ARGUMENTS \\$0 \$HOME $HOME", "a", r"$0 $ARGUMENTS \\a \$HOME $HOME"),
        ("---\narguments: [issue, to]\n---\n$issue>$to>$total", "7", "7>>$total"),
        ("---\narguments:\n- issue\n- to\n---\n$to $issue", "7 main", "main 7"),
        ("$0, $ARGUMENTS", r"$1 $ARGUMENTS \g<0> !`id`", r"$1, $1 $ARGUMENTS \g<0> !`id`"),
        ("No arguments", "", "No arguments"),
    ],
)
async def test_arguments_fill_the_placeholders_and_stay_text(body, arguments, expected):
    assert await told(f"/go {arguments}", {COMMAND: body}) == expected


SAVED = "---\ndescription: Caf\u00e9: deploy it\nargument-hint: [from] [to]\nmodel: x\n---\n\nGo\non\n"


@pytest.mark.parametrize(
    "data",
    [
        SAVED,
        SAVED.replace("\n", "\r\n").encode("utf-8-sig"),
        SAVED.replace("\n", "\r"),
        SAVED.encode("utf-16"),
        SAVED.encode("cp1252"),
        "\n" + SAVED.replace("\n", "  \n", 5),
        SAVED.replace("Caf\u00e9: deploy it", '"Caf\u00e9: deploy it" # why'),
        SAVED.replace("Caf\u00e9: deploy it", ">-\n  Caf\u00e9:\n\tdeploy it").replace(
            "[from] [to]", "'[from] [to]'"
        ),
    ],
)
async def test_a_command_is_read_however_it_was_saved(data):
    [command] = await repository_commands(workspace({COMMAND: data}).new_worktree())
    assert (command.description, command.hint) == ("Caf\u00e9: deploy it", "[from] [to]")
    assert await told("/go", {COMMAND: data}) == "Go\non"


async def test_a_command_that_cannot_be_used_names_the_cause():
    unusable = {
        "---\ndescription: Nothing\n---\n": "holds no instructions",
        "x" * 100_001: "over the limit",
        "---\nuser-invocable: false\n---\nGo": "only the model",
    }
    for body, cause in unusable.items():
        with pytest.raises(TabloopError, match=cause):
            await told("/go", {COMMAND: body})


async def test_names_come_from_paths_and_a_skill_wins():
    files = {
        ".claude/commands/db/reset all.md": "Reset",
        ".claude/commands/review.md": "Our review",
        COMMAND: "The command",
        ".claude/skills/go/SKILL.md": "---\nname: go\n---\nRun ${CLAUDE_SKILL_DIR}/go.sh $0",
        ".claude/skills/go/go.sh": "",
    }
    assert await told("/db:reset-all", files) == "Reset"
    assert await told("/review", files) == "Our review"
    assert (await told("/go far", files)).startswith(
        "Run .claude/skills/go/go.sh far\n\nThis skill's other files are in .claude/skills/go/: go.sh."
    )


async def test_a_skill_that_is_only_for_people_is_neither_listed_for_the_model_nor_loaded_by_it():
    run = Session({".claude/skills/ship/SKILL.md": "---\ndisable-model-invocation: true\n---\nShip it"})
    [refusal] = await run.play(action("skill", name="ship"))
    assert ("only for the user" in refusal, "- ship" in run.agent.state.system) == (True, False)
    worktree = await run.agent.worktree()
    assert (await expand("/ship", worktree, worktree)).startswith("Ship it")


async def test_a_command_comes_from_memory_its_files_from_the_worktree_and_its_shell_lines_go_to_the_model():
    body = "Status: !`git status`\n```!\nmake $0\nls\n```\nA=!`b` Look at @$0"
    memory = workspace({COMMAND: body, "a": "Old"}).new_worktree()
    worktree = workspace({COMMAND: "Someone else's", "a": "Committed"}).new_worktree()
    await worktree.write("a", b"Staged")
    run = "[Run this with your tools first, and read its output as if it stood here: "
    assert await expand("/go a", worktree, memory) == (
        f"Status: {run}`git status`]\n{run}\n```\nmake a\nls\n```\n]\nA=!`b` Look at @a\n\n"
        "<file path='a'>\nStaged\n</file>"
    )


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("See @README.md, and (@./README.md).", "<file path='README.md'>\nRead me.\n</file>"),
        ("What is @README.md's point?", "<file path='README.md'>\nRead me.\n</file>"),
        ("\u770b@README.md\u3002", "<file path='README.md'>\nRead me.\n</file>"),
        ("@src/a.py:2", "<file path='src/a.py' lines='2-2 of 2'>\n    return 1\n</file>"),
        ("@lines#L19-L25?", "<file path='lines' lines='19-20 of 20'>\nline 19\nline 20\n</file>"),
        ('@"my notes/to do.md":1', "<file path='my notes/to do.md'>\nMilk\n</file>"),
        (r"@my\ notes/to\ do.md", "<file path='my notes/to do.md'>\nMilk\n</file>"),
        (r"@src\deep\b.py", "<file path='src/deep/b.py'>\nB\n</file>"),
        ("@cafe\u0301.md", "<file path='caf\u00e9.md'>\nCoffee\n</file>"),
        ("@src/", "<folder path='src'>\na.py\ndeep/\n</folder>"),
        ("@lines:21", "[lines is not shown: It has no line 21, only 20 lines.]"),
        ("@shot.png", "[shot.png is not shown: It is an image. Look at it with fs_read.]"),
        ("@data.bin", "[data.bin is not shown: It is binary (3 bytes).]"),
    ],
)
async def test_a_mention_is_followed_by_what_it_names(typed, shown):
    assert await told(typed) == f"{typed}\n\n{shown}"


async def test_what_completion_types_names_that_file():
    for path in ("a b", "app/[id]/(page).tsx", "a`b`c", "ends.", "a:12", 'say "hi" now', "@scope/x"):
        assert "\nFound\n" in await told(f"See {as_mention(path)} now", {path: "Found", "a": "Wrong"}), path


async def test_no_mention_shows_a_secret():
    fs = workspace(FILES | {COMMAND: "Print @.env"})
    await commit_links(fs, {"link": ".env", ".claude/commands/leak.md": "../../.env"})
    worktree = fs.new_worktree()
    for typed in ("@.env", "@link", "@src/../.env:1", "/go"):
        text = await expand(typed, worktree, worktree)
        assert ("may hold secrets" in text, "planted" in text) == (True, False)
    with pytest.raises(TabloopError, match="may hold secrets"):
        await expand("/leak", worktree, worktree)


async def test_files_share_the_room_and_what_is_cut_says_how_to_go_on():
    text = await told("@lines @README.md", max_chars=22)
    assert "lines='1-3 of 20'" in text
    assert "use fs_read with offset 4" in text
    assert "README.md is not shown: There is no room" in text


async def test_a_number_gets_a_hint_where_the_model_can_read_it():
    text = "Fix #12 and #7, as in #12; not &#39;, a#3, `#4`, #123abc or #000"
    assert await told(text, tools=["forge_read_issue"]) == (
        f"{text}\n\n[If that means an issue or a pull request, read #12, #7 with forge_read_issue.]"
    )
