"""JavaScript has what the docs give Python, and it does the same."""

import re

from tabloop.worker.exposed import AGENT_METHODS, FILE_METHODS, REVIEW_METHODS
from tests.standins.model import action, answer
from tests.support import ROOT


def documented_methods(page):
    """The names in the first column of the page's tables of methods."""
    tables = [
        rest.split("\n\n")[0] for rest in (ROOT / "docs" / page).read_text("utf-8").split("| Method |")[1:]
    ]
    cells = " ".join(row.split("|")[1] for table in tables for row in table.splitlines()[2:])
    return set(re.findall(r"(?<![\w.])(\w+)\(", cells))


def camel_case(names):
    return sorted(re.sub("_(.)", lambda found: found[1].upper(), name) for name in names)


def test_a_file_system_and_an_agent_have_every_documented_method(app, github):
    repo = github.create_repo({"a.txt": "A", "b.txt": "B"})
    page = app.console(settings={"github-fs-config": repo.config()})
    on_files, on_agents = documented_methods("files-and-tools.md"), documented_methods("python.md")
    assert {"move", "read_many"} < on_files and {"editing", "commit_message"} < on_agents
    for kind, names in {
        "GitHubFileSystem": on_files | {*FILE_METHODS},
        "AgentLoopGitHub": on_agents | {*AGENT_METHODS, *REVIEW_METHODS},
    }.items():
        lacks = f"(names) => names.filter((name) => typeof tabloop.{kind}.prototype[name] !== 'function')"
        assert page.evaluate(lacks, camel_case(names)) == []

    paths, size, read, missing, intents, location = page.evaluate("""async () => {
        const fs = new tabloop.GitHubFileSystem(), intents = [];
        await fs.move("a.txt", "c.txt", "Move it");
        const deletion = await fs.deleteFile("b.txt");
        await fs.revert(deletion.sha, {onIntent: (record) => intents.push(record)});
        const read = await fs.readMany(["c.txt", "a.txt"]);
        const {size} = (await fs.entries())["c.txt"];
        return [await fs.paths(), size, [...read["c.txt"]], read["a.txt"].kind, intents.length, fs.location];
    }""")
    assert (paths, size, read, missing, intents) == (["b.txt", "c.txt"], 1, [65], "not_found", 1)
    assert location["branch"] == "main" and "auth" not in location
    assert (repo.files(), repo.messages()[2]) == ({"b.txt": b"B", "c.txt": b"A"}, "Move it")


def test_a_hunk_is_discarded_by_the_id_of_its_change(app, github, model_server):
    lines = [f"line {n}\n" for n in range(1, 21)]
    repo = github.create_repo({"a.txt": "".join(lines)})
    model_server.script(answer("Over to you."))
    page = app.console(settings={"github-fs-config": repo.config(), "tabloop-model": model_server.settings()})
    page.evaluate(
        """async (content) => {
        const agent = new tabloop.AgentLoopGitHub("Edit", [], {commit: "review"});
        await agent.run();
        await agent.editing((fs) => fs.writeFile("a.txt", content));
        const [{path, id}] = await agent.changes();
        await agent.discardHunk(path, 20, id);
        await agent.commit("Edit the top");
    }""",
        "".join(["top\n", *lines[1:-1], "bottom\n"]),
    )
    assert repo.files() == {"a.txt": "".join(["top\n", *lines[1:]]).encode()}


def test_an_agent_takes_every_option_and_commits_where_it_is_told(app, github, model_server):
    repo = github.create_repo({"a.txt": "A"})
    page = app.console(settings={"github-fs-config": repo.config(), "tabloop-model": model_server.settings()})
    stamps = "".join(action("stamp", n=n) for n in range(6))
    model_server.script(stamps + action("fs_delete", path="a.txt"), answer("Stamped."), answer("Again."))
    seen = page.evaluate(
        """async (model) => {
        const memory = new tabloop.GitHubFileSystem({forge: "workspace"});
        await memory.writeFile("AGENTS.md", "Stamp with care.");
        const answers = ["deny", {allowed: "false"}, 1, [], true, {allowed: true}];
        const execute = ({n}, {fs}) => fs.writeFile(`${n}.txt`, "stamp");
        const tools = [{name: "stamp", needsApproval: true, replayable: true, execute}];
        const agent = new tabloop.AgentLoopGitHub("Stamp", tools, {
            memory,
            commit: "review",
            maxCost: 0,
            approve: ({params}) => answers[params.n],
            offer: (tool) => tool.readOnly || (tool.name === "stamp" && tool.replayable),
        });
        await agent.run();
        const seen = [agent.status];
        agent.maxCost = null;
        seen.push(await agent.run(), await agent.commitMessage());
        await agent.commit("To one", "one");
        await agent.editing((fs) => fs.writeFile("hand.txt", "1"));
        await agent.commit("To two", {branch: "two"});
        await agent.editing((fs) => fs.writeFile("hand.txt", "2"));
        Object.assign(agent, {model, commitMode: "end"});
        await agent.send("Once more");
        const fork = await agent.fork(agent.log.findIndex(({type}) => type === "run_end") + 1);
        return [...seen, agent.fs.location.branch, fork.id !== agent.id, fork.totals.steps];
    }""",
        model_server.settings() | {"model": "openai-chat:other-model"},
    )
    assert seen == ["limit", "Stamped.", "Stamp", "two", True, 0]
    assert "Stamp with care." in model_server.requests[0].system
    assert model_server.requests[-1].model == "other-model"
    stamped = {"a.txt": b"A", "4.txt": b"stamp", "5.txt": b"stamp"}
    assert (repo.files(), repo.files("one")) == ({"a.txt": b"A"}, stamped)
    assert repo.files("two") == stamped | {"hand.txt": b"2"}
