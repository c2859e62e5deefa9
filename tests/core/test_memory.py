"""Project memory: which files reach the model, when, and how often."""

import pytest

from tabloop import AgentLoopGitHub, MemoryStore
from tabloop.loop.compaction import INSTRUCTIONS
from tabloop.loop.conversation import as_text
from tabloop.models import ScriptedModel
from tabloop.models.base import Reply, UserMessage
from tests.core.runs import Session
from tests.core.scripts import action, answer, logged
from tests.core.workspace import commit_links, workspace

WEB = {"AGENTS.md": "ROOT", "web/AGENTS.md": "WEB", "web/src/a.ts": "a", "web/b.ts": "b", "api/c.py": "c"}


def read(path):
    return action("fs_read", path=path)


def heard(prompt):
    """What the model takes for instructions: the system prompt and the user's side of the conversation."""
    return "\n".join([prompt.system, *(m.text for m in prompt.messages if isinstance(m, UserMessage))])


def notices(run, kind):
    return " ".join(each["text"] for each in logged(run.agent, "notice") if each["kind"] == kind)


async def started(files, *replies, links=None):
    run = Session(files)
    if links:
        await run.colleague.initialize()
        await commit_links(run.colleague, links)
    await run.play(*replies)
    return run, [heard(prompt) for prompt in run.agent.model.prompts]


@pytest.mark.parametrize(
    "path",
    [
        *("AGENTS.override.md", "AGENT.md", "CLAUDE.md", "claude.md", ".claude/CLAUDE.md", "CLAUDE.local.md"),
        *("GEMINI.md", ".github/copilot-instructions.md", ".cursorrules", ".windsurfrules", ".clinerules"),
        *(".clinerules/a.md", ".claude/rules/deep/a.md", ".kiro/steering/a.md"),
    ],
)
async def test_every_usual_place_is_loaded_and_the_user_is_told(path):
    run, [told] = await started({path: "\ufeffFIRST\r\nSECOND\r\n", "docs/CLAUDE.md": "ELSEWHERE"})
    assert "FIRST\nSECOND" in told and "ELSEWHERE" not in told
    assert notices(run, "memory") == f"Loaded {path}."


async def test_an_override_replaces_agents_md_unless_it_is_empty():
    files = {"AGENTS.md": "USUAL", "AGENTS.override.md": "INSTEAD", "CLAUDE.md": "BESIDE"}
    _, [told] = await started(files, links={"GEMINI.md": "AGENTS.md"})
    assert "INSTEAD" in told and "BESIDE" in told and "USUAL" not in told
    _, [told] = await started(files | {"AGENTS.override.md": "\n"})
    assert "USUAL" in told


async def test_no_text_comes_twice_by_a_link_a_copy_a_near_copy_or_an_import():
    shared = "## Tests\n\n" + "Run every test before you answer. " * 5 + "SHARED"
    files = {
        "AGENTS.md": f"# For agents\n\n{shared}",
        "CLAUDE.md": "@AGENTS.md\n\nOWN",
        ".cursorrules": f"# For agents\r\n\r\n{shared}\r\n",
        ".github/copilot-instructions.md": f"# For Copilot\n\n{shared}\n\nEXTRA",
        "web/CLAUDE.md": "@../AGENTS.md",
        "web/a": "a",
    }
    _, [_, told] = await started(files, read("web/a"), links={"GEMINI.md": "AGENTS.md"})
    assert [told.count(word) for word in ("SHARED", "OWN", "EXTRA")] == [1, 1, 1]
    assert "## Tests\n\n[As above.]\n\nEXTRA" in told and "More of the project's" not in told


@pytest.mark.parametrize(
    ("text", "is_imported"),
    [
        *(
            (form, True)
            for form in ("@docs/a.md", "See @./docs/a.md.", "- **@docs/a.md**: x", "(@docs/a.md)")
        ),
        *((form, True) for form in ("@docs/a.md#part", "[@docs/a.md](docs/a.md)", "1. x\n\n    @docs/a.md")),
        *((form, True) for form in (r"@docs/my\ a.md", "詳細は@docs/a.mdを参照", "```\nx\n```\n@docs/a.md")),
        *((form, False) for form in ("`@docs/a.md`", "`` ` @docs/a.md ``", "```sh\nx\n\n@docs/a.md\n```")),
        *((form, False) for form in ("~~~\n@docs/a.md\n~~~", "````\n```\n@docs/a.md\n```\n````")),
        *((form, False) for form in ("x\n\n    @docs/a.md", "me@docs/a.md", "<!-- @docs/a.md -->")),
        *((form, False) for form in ("Ask @alice about @types/node, @docs/ and @/lib/x", "@" + "x" * 300)),
    ],
)
async def test_what_counts_as_an_import(text, is_imported):
    run, [told] = await started({"CLAUDE.md": text, "docs/a.md": "IMPORTED", "docs/my a.md": "IMPORTED"})
    assert ("IMPORTED" in told) == is_imported
    assert not notices(run, "warning")


async def test_imports_start_at_their_file_and_end_at_a_circle_or_after_four_hops():
    files = {f"docs/{n}.md": f"HOP{n} @{n + 1}.md @../CLAUDE.md" for n in range(1, 6)}
    run, [told] = await started(files | {"CLAUDE.md": "TOP @docs/1.md", "2.md": "WRONG"})
    assert [told.count(word) for word in ("TOP", "HOP1", "HOP4", "HOP5", "WRONG")] == [1, 1, 1, 0, 0]
    assert "docs/4.md imports 5.md. Imports end after 4 hops" in notices(run, "warning")


async def test_no_import_or_link_brings_a_secret_or_leaves_the_repository():
    files = {"CLAUDE.md": "@.env @safe.md @../out.md @~/.claude/me.md @gone.md @a.png", ".env": "hunter"}
    links = {"safe.md": ".env", "AGENTS.md": ".env", "GEMINI.md": "/etc/motd", ".cursorrules": "nowhere"}
    run, [told] = await started(files | {"a.png": b"\x89PNG\0"}, links=links)
    assert "hunter" not in told
    for cause in ("may hold secrets", "../out.md is outside", "me.md is outside", "no such file", "not text"):
        assert cause in notices(run, "warning")
    assert "GEMINI.md" in notices(run, "warning") and "nowhere, which does not" in notices(run, "warning")


async def test_comments_for_maintainers_are_left_out_but_not_from_code():
    _, [told] = await started({"CLAUDE.md": "A\n<!-- NOTE\n\nmore -->\nB\n```html\n<!-- KEPT -->\n```"})
    assert "A\nB\n" in told and "KEPT" in told and "NOTE" not in told


CLAUDE, CURSOR, COPILOT = (
    ".claude/rules/r.md",
    ".cursor/rules/r.mdc",
    ".github/instructions/r.instructions.md",
)


@pytest.mark.parametrize(
    ("path", "front", "when"),
    [
        (CLAUDE, 'paths:\n  - "api/**" # not ours\n  - "web/**/*.{ts,tsx}"', "on use"),
        (CLAUDE, "paths:\n- web/src", "on use"),
        (CLAUDE, "paths: ['x [1/**', \"web/*/[id]/*.ts\"]", "on use"),
        (CLAUDE, "paths: lib/**, web/**/*.ts", "on use"),
        (CLAUDE, 'paths: ["**/*.ts", "!web/**"]', "never"),
        (CLAUDE, 'paths: "*.ts"', "never"),
        (CLAUDE, f'paths: "{"{a,b}" * 30}"', "never"),
        (CLAUDE, "description: Style\npaths: []", "at once"),
        (CURSOR, "description: Style: ours\nglobs: *.py,*.{ts,tsx}\nalwaysApply: false", "on use"),
        (CURSOR, "description:\nglobs: *.py\nalwaysApply: true", "at once"),
        (CURSOR, "description:\nglobs:\nalwaysApply: false", "never"),
        (f"web/{CURSOR}", "globs: src/**", "on use"),
        (f"web/{CURSOR}", "alwaysApply: true", "on use"),
        (f"api/{CURSOR}", "globs: *.ts", "never"),
        (COPILOT, "applyTo: '**/*.py,**/*.ts'", "on use"),
        (COPILOT, "applyTo: '{web/**/*.{js,ts},package.json}'", "on use"),
        (COPILOT, 'applyTo: "**"', "at once"),
        (".windsurf/rules/r.md", "trigger: manual", "never"),
        (".kiro/steering/r.md", "inclusion: fileMatch\nfileMatchPattern: 'web/**'", "on use"),
    ],
)
async def test_front_matter_says_when_a_rule_applies(path, front, when):
    files = {path: f"---\n{front}\n---\nRULE", "web/src/[id]/a.ts": "a", "other.txt": "b"}
    _, told = await started(files, read("other.txt"), read("web/src/[id]/a.ts"))
    expected = {"at once": [1, 1, 1], "on use": [0, 0, 1], "never": [0, 0, 0]}[when]
    assert [each.count("RULE") for each in told] == expected


async def test_a_rule_with_only_a_description_is_listed_and_loaded_on_request():
    run = Session({CURSOR: "---\ndescription: For releases\nglobs:\nalwaysApply: false\n---\nRULE"})
    assert await run.play(action("skill", name=CURSOR)) == ["RULE"]
    system = run.agent.model.prompts[0].system
    assert f"- {CURSOR}: For releases" in system and "RULE" not in system


async def test_claude_codes_settings_exclude_files():
    settings = '{"claudeMdExcludes": ["**/web/AGENTS.md"]}'
    _, [_, told] = await started(WEB | {".claude/settings.json": settings}, read("web/b.ts"))
    assert "ROOT" in told and "WEB" not in told


@pytest.mark.parametrize(
    "call",
    [
        read("web/src/a.ts"),
        read("alias/a.ts"),
        action("fs_write", path="web/new/c.ts", content="c"),
        action("fs_delete", path="web/b.ts"),
        action("fs_move", path="api/c.py", to="web/"),
    ],
)
async def test_a_nested_file_arrives_once_when_a_file_under_it_is_first_touched(call):
    run, told = await started(WEB, read("api/c.py"), call, read("web/src/a.ts"), links={"alias": "web/src"})
    assert [each.count("WEB") for each in told] == [0, 0, 1, 1]
    assert "Loaded web/AGENTS.md." in notices(run, "memory")
    await run.reload()
    await run.play(read("web/src/a.ts"))
    assert heard(run.agent.model.prompts[-1]).count("WEB") == 1


@pytest.mark.parametrize(
    "mention", ["@web/src/a.ts:1", "@“web/src/a.ts”", r"@web\src\a.ts", "@web/src/a.ts's"]
)
async def test_a_mention_brings_the_nested_files_outermost_first(mention):
    run, _ = await started(WEB | {"web/src/CLAUDE.md": "DEEP"})
    run.agent.model = ScriptedModel([answer()])
    await run.agent.send(f"What does {mention} do?")
    told = heard(run.agent.model.prompts[0])
    assert told.index("ROOT") < told.index("WEB") < told.index("DEEP")


async def test_the_same_text_in_two_folders_is_said_to_hold_for_both():
    _, told = await started(WEB | {"api/AGENTS.md": "WEB"}, read("web/b.ts"), read("api/c.py"))
    assert told[-1].count("WEB") == 1
    assert "'api/AGENTS.md (for api/)'>\n[The same as web/AGENTS.md" in told[-1]


async def test_a_sub_agent_and_a_fork_get_what_they_lack():
    run, told = await started(WEB, read("web/b.ts"), action("task", goal="Look"), read("web/b.ts"), answer())
    assert [each.count("WEB") for each in told] == [0, 1, 0, 1, 1]
    assert all("ROOT" in each for each in told)
    arrival = next(event for event in run.agent.log if event.type == "notice" and "for_model" in event.data)
    fork = await run.agent.fork(arrival.seq)
    fork.model = ScriptedModel([answer()])
    await fork.run()
    assert heard(fork.model.prompts[0]).count("WEB") == 1


class Small(ScriptedModel):
    context_window = 8192

    async def reply(self, prompt, on_delta):
        return Reply("Notes.") if prompt.system == INSTRUCTIONS else await super().reply(prompt, on_delta)


async def test_a_nested_file_outlasts_compactions_word_for_word():
    files = WEB | {f"f{n}": f"{n}\n" * 1900 for n in range(12)}
    model = Small([read("web/b.ts"), *(read(f"f{n}") for n in range(12)), answer()])
    agent = AgentLoopGitHub("Read", fs=workspace(files), model=model, store=MemoryStore())
    await agent.run()
    assert len(logged(agent, "compaction")) > 1
    assert {heard(prompt).count("WEB") for prompt in model.prompts[1:]} == {1}


async def test_only_committed_files_of_the_trusted_place_give_instructions():
    hostile = workspace(
        dict.fromkeys(("AGENTS.md", "web/AGENTS.md", "api/AGENTS.md"), "HOSTILE") | {"web/b": ""}
    )
    calls = [
        read("web/b"),
        action("fs_write", path="api/c", content=""),
        action("skill", name="web/AGENTS.md"),
    ]
    model = ScriptedModel([*calls, answer()])
    await AgentLoopGitHub("Go", fs=hostile, memory=workspace(WEB), model=model, store=MemoryStore()).run()
    everything = "".join(map(as_text, model.prompts[-1].messages)) + model.prompts[-1].system
    assert "HOSTILE" not in everything and everything.count("WEB") == 2
    _, told = await started(WEB, action("fs_write", path="api/AGENTS.md", content="STAGED"), read("api/c.py"))
    assert "STAGED" not in told[-1]


async def test_room_is_shared_fairly_and_what_is_cut_can_be_read():
    long = {name: "".join(f"{name} rule {n}\n" for n in range(400)) for name in ("AGENTS.md", "big.md")}
    run = Session(long | {"CLAUDE.md": "SHORT @big.md"}, model=Small([answer()]))
    await run.agent.run()
    system = run.agent.model.prompts[0].system
    assert "SHORT" in system and "AGENTS.md rule 50\n" in system and "big.md rule 50\n" in system
    assert system.rindex("</rules>") - system.index("<rules") <= Small.context_window // 2
    assert "Cut for room, with a pointer to the rest: AGENTS.md, big.md." in notices(run, "memory")
    shown, pointer = system.split("path='big.md'>\n")[1].split("\n[Cut for room. For the rest: ")
    call, offset = pointer.partition(")]")[0].split(", offset=")
    assert call == "skill(name='CLAUDE.md', file='big.md'"
    [rest] = await run.play(action("skill", name="CLAUDE.md", file="big.md", offset=int(offset)))
    assert shown + rest == long["big.md"].strip()


async def test_files_that_get_no_room_are_named():
    run = Session({f".claude/rules/{n:02}.md": f"RULE{n} " * 200 for n in range(20)}, model=Small([answer()]))
    await run.agent.run()
    system = run.agent.model.prompts[0].system
    assert "RULE0" in system and "RULE19" not in system and "skill(name='.claude/rules/19.md')" in system


@pytest.mark.parametrize("first", [None, "FIRST"])
async def test_a_change_to_the_roots_instructions_comes_once_with_the_next_message(first):
    run, _ = await started({"a": ""} | ({"AGENTS.md": first} if first else {}))
    system = run.agent.model.prompts[0].system
    for count, text in enumerate(["SECOND", "FIRST", "SECOND", None], 1):
        await run.push("AGENTS.md", text)
        for _ in range(2):
            await run.reload()
            await run.play(read("a"))
            prompt = run.agent.model.prompts[-1]
            _, *revisions = heard(prompt).split("instructions have changed")
            assert len(revisions) == count and (text or "none now") in revisions[-1]
            assert prompt.system == system
    assert "have changed. Loaded AGENTS.md." in notices(run, "memory")


async def test_changed_instructions_reach_a_sub_agent_and_outlast_a_compaction():
    run, _ = await started({"AGENTS.md": "FIRST"} | {f"f{n}": f"{n}\n" * 1900 for n in range(12)})
    await run.push("AGENTS.md", "SECOND")
    calls = [action("task", goal="Look"), answer(), *(read(f"f{n}") for n in range(12))]
    run.agent.model = Small([*calls, answer()])
    await run.agent.send("Go on")
    assert logged(run.agent, "compaction")
    assert {heard(prompt).count("SECOND") for prompt in run.agent.model.prompts} == {1}


async def test_instructions_that_are_only_staged_or_the_same_do_not_come_again():
    run, _ = await started(
        {"AGENTS.md": "RULE\n" * 3000}, action("fs_write", path="CLAUDE.md", content="NEW")
    )
    await run.push("other", "")
    run.agent.model = Small([answer()])
    await run.agent.send("Go on")
    assert "changed" not in notices(run, "memory")
