"""AgentLoop and AgentLoopGitHub from JavaScript."""

from playwright.sync_api import expect

from tests.browser.screen import Screen
from tests.chromium import long_timers_held
from tests.standins.model import Hold, action, answer


def console(app, model_server, **settings):
    return app.console(settings={"tabloop-model": model_server.settings(), **settings})


def test_a_plain_loop_works_on_the_workspace_and_goes_on_after_a_restart(model_server, app):
    page = console(app, model_server)
    model_server.script(
        action("fs_write", path="a.txt", content="A"), answer("Wrote."), answer("Still here.")
    )
    assert page.evaluate(
        """async () => {
            const agent = new tabloop.AgentLoop("Write a.txt");
            const seen = [agent.status, await agent.run(), agent.status];
            seen.push((await new tabloop.GitHubFileSystem({forge: "workspace"}).readFile("a.txt")).content);
            await bridge.restart();
            seen.push(await agent.send("Are you there?"), agent.totals.steps);
            return [...seen, agent.log.every((event, index) => event.seq === index)];
        }"""
    ) == ["new", "Wrote.", "done", "A", "Still here.", 3, True]

    model_server.script(action("fs_list"), action("fs_read", path="a.txt"), answer("Never asked for."))
    assert page.evaluate(
        """async () => {
            const agent = new tabloop.AgentLoop("Look", [], {maxIterations: 1});
            for await (const event of agent.events()) if (event.type === "tool_result") break;
            const left = agent.status;
            const resumed = await tabloop.AgentLoop.resume(agent.id);
            const types = [];
            for await (const event of resumed.events()) types.push(event.type);
            const mistaken = new tabloop.AgentLoop("Go", [], {maxSteps: 1});
            const mistake = await mistaken.run().catch((error) => error.message);
            return [left, types, resumed.status, mistake.split(".")[0]];
        }"""
    ) == [
        "stopped",
        ["run_start", "model_reply", "tool_start", "tool_result", "run_end"],
        "limit",
        "There is no option max_steps",
    ]


def test_javascript_tools_ask_first_fail_as_text_and_stage_their_writes(github, model_server, app):
    repo = github.create_repo({"README.md": "# Project\n"})
    page = console(app, model_server, **{"github-fs-config": repo.config()})
    calls = action("stamp", name="yes") + action("stamp", name="no") + action("broken")
    model_server.script(calls, answer("Stamped."))
    staged = page.evaluate(
        """async () => {
            const fs = new tabloop.GitHubFileSystem();
            const stamp = {
                name: "stamp",
                description: "Write a stamp.",
                schema: {type: "object", properties: {name: {type: "string"}}},
                needsApproval: true,
                execute: async ({name}) => (await fs.writeFile(`${name}.txt`, name), {stamped: name}),
            };
            const broken = {name: "broken", execute: () => JSON.parse("{")};
            const approve = ({params}) => params.name === "yes" || {allowed: false, reason: "One is enough."};
            const options = {fs, approve, commit: "review"};
            const agent = new tabloop.AgentLoopGitHub("Stamp", [stamp, broken], options);
            await agent.run();
            window.resumed = await tabloop.AgentLoop.resume(agent.id);
            return (await resumed.changes()).map((change) => [change.path, change.status]);
        }"""
    )
    stamped, denied, broken = (text for _, text in model_server.requests[1].messages[-3:])
    assert stamped == '{"stamped": "yes"}'
    assert denied.startswith("Error:") and "One is enough." in denied
    assert broken.startswith("Error:") and "JSON" in broken
    assert staged == [["yes.txt", "added"]]
    assert len(repo.messages()) == 1
    assert page.evaluate("resumed.commit('Stamp it')")["sha"] == repo.head()

    model_server.script(action("both"), answer("Wrote both."))
    staged = page.evaluate(
        """async () => {
            const execute = async (_, {fs}) => {
                await fs.writeFile("staged.txt", "1");
                await new tabloop.GitHubFileSystem().writeFile("direct.txt", "2");
            };
            const agent = await tabloop.AgentLoop.resume(resumed.id, {tools: [{name: "both", execute}]});
            await agent.send("Write through the run's file system, and through another");
            return (await agent.changes()).map((change) => change.path);
        }"""
    )
    assert (staged, sorted(repo.files())) == (["staged.txt"], ["README.md", "direct.txt", "yes.txt"])

    model_server.script(action("fs_write", path="b.txt", content="B"), answer("Wrote."), Hold(answer("Late")))
    assert page.evaluate("new tabloop.AgentLoopGitHub('Write b.txt').run()") == "Wrote."
    assert repo.files()["b.txt"] == b"B"
    stopped_at_once = (
        "() => { const a = new tabloop.AgentLoop('Go'), answer = a.run(); a.stop(); return answer }"
    )
    with long_timers_held(page):
        assert page.evaluate(stopped_at_once).startswith("Error: Stopped")


def test_stop_ends_a_python_tool_that_never_returns_and_the_run_goes_on(model_server, app):
    tools = 'from tabloop import tool\n\n@tool\ndef spin() -> str:\n    """Spin."""\n    while True: pass\n'
    app.context.route("**/tools.py", lambda route: route.fulfill(body=tools))
    model_server.script(
        action("fs_write", path="kept.txt", content="kept") + action("spin"), answer("Went on.")
    )
    tag = '<script type="module" src="static/components/tabloop-agent.js"></script>'
    tag += '<tabloop-agent tools="tools.py" goal="Spin"></tabloop-agent>'
    app.context.route("**/mine.html", lambda route: route.fulfill(body=tag, content_type="text/html"))
    page = app.open("mine.html", settings={"tabloop-model": model_server.settings()})
    screen = Screen(page)
    screen.press("Run")
    screen.wait_for("Running spin")
    screen.press("Stop")
    screen.press("Resume")

    screen.wait_for("Done")
    assert "outcome unknown" in model_server.requests[1].last
    expect(screen.changes).to_contain_text("kept.txt")
    page.reload()
    expect(screen.changes).to_contain_text("kept.txt")


def test_a_retry_before_the_run_has_begun_is_heard_and_costs_no_stored_event(github, model_server, app):
    repo = github.create_repo({"a.txt": "A"})
    page = console(app, model_server, **{"github-fs-config": repo.config()})
    github.fail("GET", "/git/ref/", 502)
    model_server.script(answer("Fine."))
    heard, logged = page.evaluate(
        """async () => {
            const agent = new tabloop.AgentLoopGitHub("Go"), heard = [];
            agent.watch(({type}) => type !== "delta" && heard.push(type));
            await agent.run();
            return [heard, agent.log.map(({type}) => type)];
        }"""
    )
    assert logged == ["run_start", "user_message", "model_reply", "run_end"]
    assert heard == ["notice", *logged]
