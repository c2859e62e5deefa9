"""The agent on a repository: commit modes, review, the prompt, sub-agents."""

from dataclasses import replace
from datetime import date

import pytest

from tabloop import AgentLoop, AgentLoopGitHub, Conflict, MemoryStore, TabloopError, tool
from tabloop.fs import open_file_system
from tabloop.hosts import IN_BROWSER
from tabloop.hosts.secrets import register_secret
from tabloop.loop.catalog import list_runs
from tabloop.loop.prompt import repository_map
from tabloop.models import ScriptedModel
from tabloop.models.base import ContextOverflow
from tests.core.scripts import action, answer, logged, results
from tests.core.workspace import contents, workspace

FILES = {"VERSION": "1\n", "a.txt": "one\ntwo\n"}
TWO_WRITES = [action("fs_write", path="b.txt", content="b"), action("fs_delete", path="VERSION"), answer()]


@pytest.fixture
def store():
    return MemoryStore()


@pytest.fixture
def start(store):
    def start(replies, tools=(), files=FILES, **options):
        fs = workspace(files, store)
        return AgentLoopGitHub("Tidy up", tools, fs=fs, model=ScriptedModel(replies), store=store, **options)

    return start


async def committed(store):
    return await contents(open_file_system({"forge": "workspace"}, store=store))


@pytest.mark.parametrize(
    ("mode", "commits"), [("end", [["VERSION", "b.txt"]]), ("each", [["b.txt"], ["VERSION"]])]
)
async def test_commit_modes(start, store, mode, commits):
    agent = start(TWO_WRITES, commit=mode)
    await agent.run()
    assert [commit["paths"] for commit in logged(agent, "commit")] == commits
    assert sorted(await committed(store)) == ["a.txt", "b.txt"]


async def test_every_designed_tool_is_offered_and_extra_tools_stage_into_the_run(start):
    @tool
    async def stamp():
        await agent.fs.write_file("stamp", "x")

    agent = start([action("stamp"), action("fs_exists", path="stamp"), answer()], [stamp], commit="review")
    await agent.run()
    assert [change.path for change in await agent.changes()] == ["stamp"]
    assert not await agent.fs.exists("stamp")
    assert {spec.name for spec in agent.model.prompts[0].tools} == {
        *(f"fs_{verb}" for verb in ("read", "write", "delete", "list", "search", "exists", "create_dir")),
        *("fs_get_all", "fs_get_info", "fs_edit", "fs_copy", "fs_move"),
        *("run_python", "run_tests", "shell", "preview" if IN_BROWSER else "shell_output", "todo_write"),
        *("task", "skill", "web_fetch", "git", "git_log", "propose", "stamp"),
    }


async def test_the_model_is_told_what_happens_to_its_changes_and_whether_it_can_check_them(start):
    agent = start([answer(), answer()], commit="review")
    await agent.run()
    agent.commit_mode = "end"
    await agent.send("Again.")
    first, second = agent.model.prompts
    assert "only staged" in first.system and "what went untested" in first.system
    assert second.system == first.system
    assert "committed without review" in str(second.messages)

    blind = start([answer()], commit="each", offer=lambda tool: not tool.name.startswith(("run_", "shell")))
    await blind.run()
    assert "committed at once" in blind.model.prompts[0].system
    assert "cannot run code" in blind.model.prompts[0].system


async def test_shell_output_is_not_offered_without_the_shell(start):
    agent = start([answer()], offer=lambda tool: tool.name != "shell")
    await agent.run()
    assert not [spec for spec in agent.model.prompts[0].tools if spec.name.startswith("shell")]


async def test_review_keeps_changes_staged_through_a_reload_until_someone_commits(start, store):
    agent = start(TWO_WRITES, commit="review")
    await agent.run()
    assert sorted(await committed(store)) == ["VERSION", "a.txt"]
    assert [run["staged"] for run in await list_runs(store)] == [2]

    again = await AgentLoop.resume(agent.id, store=store)
    await again.discard("VERSION")
    async with again.editing() as fs:
        await fs.write_file("b.txt", "by hand")

    last = await AgentLoop.resume(agent.id, store=store, model=ScriptedModel([answer()]))
    assert (await last.commit()).message == "Tidy up"
    assert await (await AgentLoop.resume(agent.id, store=store)).changes() == []
    assert (await last.fs.read_file("b.txt")).content == "by hand"
    assert await last.fs.exists("VERSION")
    await last.send("next")
    assert [m.text for m in last.model.prompts[0].messages[-4:-1]] == [
        "The user discarded the changes to VERSION.",
        "The user edited b.txt.",
        f"The user committed the changes to main, as {last.commits[0]['sha'][:7]}.",
    ]


async def test_the_step_limit_keeps_changes_uncommitted(start, store):
    agent = start(TWO_WRITES, max_iterations=1)
    assert await agent.run() == "Error: Max iterations reached"
    assert [change.path for change in await agent.changes()] == ["b.txt"]
    assert "b.txt" not in await committed(store)


async def test_a_conflict_fails_the_run_with_both_sides_and_can_be_settled(start, store):
    agent = start([action("fs_edit", path="a.txt", old="one", new="ours"), answer()])
    with pytest.raises(Conflict):
        async for event in agent.events():
            if event.type == "tool_result":
                await open_file_system({"forge": "workspace"}, store=store).write_file(
                    "a.txt", "theirs\ntwo\n"
                )
    [file] = logged(agent, "run_end")[0]["error"]["details"]["files"]
    assert (file["ours"], file["theirs"]) == ("ours\ntwo\n", "theirs\ntwo\n")
    again = await AgentLoop.resume(agent.id, store=store, model=agent.model)
    await again.resolve("a.txt", "both\ntwo\n")
    assert await again.run() == "done"
    assert (await again.fs.read_file("a.txt")).content == "both\ntwo\n"


async def test_a_commit_is_undone_by_a_revert(start, store):
    agent = start(TWO_WRITES)
    await agent.run()
    await agent.revert(logged(agent, "commit")[0]["sha"])
    assert sorted(await committed(store)) == ["VERSION", "a.txt"]
    assert logged(agent, "commit")[1]["message"].startswith('Revert "Tidy up"')


async def test_a_missing_file_comes_back_with_a_suggestion(start):
    agent = start([action("fs_read", path="version.txt"), answer()])
    await agent.run()
    assert "VERSION?" in results(agent)[0]


async def test_the_prompt_holds_the_date_the_map_project_memory_and_skills(start):
    front = "name: release\r\ndescription: >\r\n  Cut a\r\n  release.\r\nlicense: MIT"
    skill = f"\ufeff---\r\n{front}\r\n---\r\nTag it."
    files = {
        "CLAUDE.md": "Use tabs.",
        "src/deep/mod.py": "",
        ".claude/skills/release/SKILL.md": skill,
        ".agents/skills/lint/SKILL.md": '---\ndescription: "Lint: all of it"\n---\nRun ruff.',
    }
    agent = start([action("skill", name="release"), action("skill", name="relase"), answer()], files=files)
    day_before = date.today()
    await agent.run()
    system = agent.model.prompts[0].system
    assert day_before.isoformat() in system or date.today().isoformat() in system
    for part in ("src/deep/mod.py", "Use tabs.", "search your notes first"):
        assert part in system
    assert "- lint: Lint: all of it\n- release: Cut a release.\n" in system
    assert "Tag it." not in system
    assert results(agent)[0].startswith("Tag it.")
    assert "Did you mean release?" in results(agent)[1]


def test_the_map_of_a_huge_repository_is_small_and_accounts_for_every_file():
    paths = ["README.md", "src/app.py", *(f"data/{n % 500}/{n}.txt" for n in range(50_000))]
    lines = repository_map(paths, 4000).splitlines()
    assert len("\n".join(lines)) <= 4000
    assert {"README.md", "src/app.py"} <= set(lines)
    assert sum(int(line.split("(")[1].split()[0]) if "…" in line else 1 for line in lines) == len(paths)


async def test_the_checklist_reaches_the_screen(start):
    agent = start([action("todo_write", items=[{"text": "Look", "status": "done"}, "Fix"]), answer()])
    await agent.run()
    assert logged(agent, "tool_result")[0]["details"]["todos"] == [
        {"text": "Look", "status": "done"},
        {"text": "Fix", "status": "pending"},
    ]


async def test_a_sub_agent_has_its_own_context_and_shares_the_changes_and_the_bill(start, store):
    class Priced(ScriptedModel):
        async def cost(self, usage):
            return 1.0

    agent = start([])
    agent.model = Priced([action("task", goal="Write b"), TWO_WRITES[0], answer("wrote b"), answer()])
    await agent.run()
    inner, outer = agent.model.prompts[1], agent.model.prompts[3]
    assert [message.text for message in inner.messages] == ["Write b"]
    assert "task" not in {spec.name for spec in inner.tools}
    assert [len(outer.messages), outer.messages[-1].content] == [3, "wrote b"]
    assert {event.parent for event in agent.log} == {None, outer.messages[-1].call_id}
    assert agent.totals["cost"] == 4
    assert "b.txt" in await committed(store)


async def test_a_sub_agent_whose_model_fails_goes_on_where_it_was(start):
    agent = start([action("task", goal="Write b"), TWO_WRITES[0]])
    with pytest.raises(TabloopError):
        await agent.run()
    agent.model = ScriptedModel([answer("wrote b"), answer()])
    await agent.run()
    assert len(agent.model.prompts[0].messages) == 3
    assert results(agent)[1:] == ["wrote b"]


async def test_a_call_id_that_comes_again_does_not_bring_back_an_old_sub_agent(start):
    class NumbersFromZero(ScriptedModel):
        async def reply(self, prompt, on_delta):
            reply = await super().reply(prompt, on_delta)
            return replace(reply, calls=[replace(call, id="call_0") for call in reply.calls])

    agent, ask = start([]), action("task", goal="Look")
    agent.model = NumbersFromZero([ask, answer("first"), ask, answer("second"), answer()])
    await agent.run()
    assert results(agent) == ["first", "second"]


async def test_a_job_too_big_for_a_sub_agent_does_not_end_its_parent(start):
    class Small(ScriptedModel):
        async def reply(self, prompt, on_delta):
            if prompt.messages[0].text == "Too much":
                raise ContextOverflow("Too long.")
            return await super().reply(prompt, on_delta)

    agent = start([])
    agent.model = Small([action("task", goal="Too much"), answer()])
    assert await agent.run() == "done"
    assert "smaller" in results(agent)[0]


async def test_the_list_of_runs_keeps_up_with_steps_and_remembers_changes_while_offline(start, store):
    agent = start(TWO_WRITES, commit="review")
    async for event in agent.events():
        if event.type == "model_reply":
            assert (await list_runs(store))[0]["totals"]["steps"] == event.data["step"]

    async def offline():
        raise TabloopError("No network.")

    again = await AgentLoop.resume(agent.id, store=store, model=agent.model)
    again.fs.refresh = offline
    with pytest.raises(TabloopError, match="No network"):
        await again.send("more")
    assert [(run["status"], run["staged"]) for run in await list_runs(store)] == [("failed", 2)]


async def test_a_key_in_a_commit_message_is_hidden(start):
    register_secret(key := "planted-key-0123456789")
    agent = start(TWO_WRITES, commit="review")
    await agent.run()
    assert (await agent.commit(f"Use {key}")).message == "Use [hidden key]"


async def test_a_plain_loop_on_a_file_system_gets_the_file_tools(store):
    await AgentLoop("g", fs=workspace(FILES, store), model=ScriptedModel(TWO_WRITES), store=store).run()
    assert sorted(await committed(store)) == ["a.txt", "b.txt"]


async def test_markdown_export_keeps_fences_in_results_from_closing_its_own(start):
    agent = start([action("fs_read", path="a.md"), answer("Read it.")], files={"a.md": "```\ncode\n```\n"})
    await agent.run()
    exported = agent.export("markdown")
    assert "## User\n\nTidy up" in exported
    assert "````\n1\t```\n2\tcode" in exported
    assert "Read it." in exported
