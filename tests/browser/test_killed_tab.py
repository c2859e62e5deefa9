import json

import pytest

from tests.chromium import python
from tests.core.scripts import action
from tests.crashes.scenario import BRANCH, Scenario, Tripwire
from tests.support import ROOT, serving

# What a person does, and again after a crash: go on with the run if there is one, and propose what it made.
FINISH = """async ({ effect, branch }) => {
    const tools = [{ name: "notify", execute: async () => void (await fetch(effect)) }];
    const [stored] = await bridge.call("past.listed");
    const agent = stored
        ? await tabloop.AgentLoop.resume(stored.id, { tools })
        : new tabloop.AgentLoopGitHub("Tidy up", tools, { commit: "review" });
    await agent.run();
    if ((await agent.changes()).length) await agent.openPullRequest("Tidy up", branch);
    return agent.export();
}"""


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("victim", ["tab", "worker"])
def test_a_run_killed_at_any_point_resumes_to_the_same_result(victim, app, github, model_server):
    def attempt(kill_at):
        app.reset()
        scenario.begin(kill_at)
        settings = {
            "github-fs-config": scenario.repo.config(),
            "tabloop-model": model_server.settings("gemini"),
        }
        page = app.console(settings=settings)
        python(page, (ROOT / "tests/crashes/victim.py").read_text().partition("if __name__")[0])
        python(page, f"report_writes({tripwire.url!r})")
        arguments = {"effect": f"{tripwire.url}/effect", "branch": BRANCH}
        if kill_at is not None:
            page.evaluate(f"(given) => void ({FINISH})(given).catch(() => {{}})", arguments)
            assert scenario.tripped.wait(60)
            if victim == "tab":
                page.close()
                page = app.console()
            else:
                page.evaluate("bridge.restart()")
            scenario.killed()
        scenario.check(json.loads(page.evaluate(FINISH, arguments))["events"])

    with serving(Tripwire) as tripwire:
        scenario = Scenario(github, model_server, tripwire, action("notify"))
        attempt(None)
        for point in scenario.chosen_points(drawn=1):
            attempt(point)
