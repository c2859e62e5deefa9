"""The task benchmark's harness, with a scripted server in place of a model."""

import pytest

from bench.tasks import held_out
from bench.tasks.__main__ import main
from bench.tasks.goals import read_tree
from bench.tasks.tuning import goals, project
from tests.standins.model import action, answer


@pytest.fixture(scope="module")
def tree():
    return read_tree(project())


@pytest.mark.parametrize(("source", "goals"), [(project, goals), (held_out.project, held_out.goals)])
def test_no_goal_is_met_by_doing_nothing_or_by_harming_another_file(source, goals):
    tree = read_tree(source())
    assert len(goals(tree)) == 20
    for goal in goals(tree):
        solved = {path: data for path, data in {**tree, **goal.changes}.items() if data is not None}
        assert goal.fault(goal.answer, tree, solved) is None
        assert goal.fault(goal.text, tree, tree)
        assert goal.fault(goal.answer, tree, {**solved, "README.rst": b""}) == "README.rst is wrong"
        assert not goal.answer or goal.fault("\n".join(tree), tree, tree)


def test_the_report_counts_what_the_server_saw(model_server, tree, capsys, monkeypatch):
    def respond(request):
        goal = next(goal for goal in goals(tree) if goal.text in request.text)
        if request.turn == 0 and goal.kind == "delete":
            return "".join(action("fs_delete", path=path) for path in goal.changes)
        return answer(goal.answer or "Done.")

    model_server.respond = respond
    settings = model_server.settings()
    monkeypatch.setenv("TABLOOP_API_KEY", settings["api_key"])
    model = ["--model", settings["model"], "--base-url", settings["base_url"]]
    main([*model, "--tuning", "--only", "1", "8", "delete"])
    report = capsys.readouterr().out
    assert "MISSED, setup.cfg is wrong" in report
    assert f"| 2 of 3 | 4 | {sum(request.tokens for request in model_server.requests):,} |" in report
