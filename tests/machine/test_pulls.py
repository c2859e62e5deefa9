"""Whatever happens to a run's pull request, in any order, its work goes where it should, and only there."""

import asyncio
from unittest.mock import AsyncMock, Mock

import pytest

from tests.machine.page import Run, Tab
from tests.machine.person import Person
from tests.machine.walk import LONG, step, walk
from tests.machine.world import MEANWHILE, MISHAPS, PLACES, staged_in


class RunLife(Person):
    """An ordinary run that has made one change. With `pasted`, it goes on with a colleague's pull request."""

    def __init__(self, *arguments, pasted=False, **options):
        super().__init__(*arguments, **options)
        if pasted:
            self.push(self.repo, "theirs", PLACES[1])
            params = {"place": self.repo.config(None), "number": self.repo.add_pull("theirs"), "text": "Work"}
            self.run = Run(self.play, self.model, id=Tab(self.play).perform("pulls.go_on", params))
        else:
            self.run = Run(self.play, self.model, {**self.repo.config(), "auth": ""})
        self.call("run")

    @step(3, place=PLACES, meanwhile=MEANWHILE, mishap=MISHAPS)
    def follows_up_automatically(self, place=PLACES[0], meanwhile=None, mishap=None):
        """With Commit automatically, which also takes what was waiting."""
        self.cleared |= self.play(staged_in(self.log()))
        self.place, self.meanwhile, self.is_unasked = place, meanwhile, True
        self.run.handle["options"] = self.run.options | {"commit": "end"}
        self.call("send", "Go on", mishap=mishap, may_move_base=self.has_moved_on or not self.repo.pulls)
        self.run.handle["options"], self.is_unasked = self.run.options, False


@pytest.fixture
def new_life(github, model_server, quick_checks):
    with asyncio.Runner() as runner:
        yield lambda **options: RunLife(github, model_server, runner.run, **options)


@pytest.fixture
def life(new_life):
    """With its pull request open."""
    life = new_life()
    life.commits()
    return life


def live(new_life, seed):
    life = new_life(login="stranger" if seed % 4 == 3 else "bot", pasted=seed % 5 == 2)
    life.commits()
    walk(life, seed, 30)
    life.sees_it_through()


@pytest.mark.parametrize("seed", range(300) if LONG else (2, 3))
def test_any_life_of_a_pull_request(new_life, seed):
    live(new_life, seed)


@pytest.mark.parametrize(
    ("name", "fault", "complaint"),
    [
        ("run_branch.RunBranch._leave", AsyncMock(return_value=None), "after its pull request had ended"),
        ("base_merge.BaseMerge.settled_files", AsyncMock(return_value={}), "taken off|work is gone"),
        ("pull_request.PullRequestWork._require_nothing_else", Mock(), "waits for review was pushed"),
    ][: None if LONG else 1],
)
def test_it_finds_a_fault_that_is_put_in(new_life, monkeypatch, name, fault, complaint):
    monkeypatch.setattr(f"tabloop.loop.{name}", fault)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(40):
            live(new_life, seed)


def test_an_undo_is_refused_once_the_pull_request_has_ended(life):
    life.colleague_merges()
    refusal = life.call("revert", life.run.logged("commit")[0]["sha"])
    assert "pull request #1 was merged. Revert it on main" in str(refusal)


def test_waiting_changes_return_to_a_pull_request_that_is_reopened(life):
    life.colleague_closes()
    life.follows_up(place="b top")
    life.colleague_reopens()
    assert life.looks()["is_current"]
    life.sees_it_through()


def test_a_follow_up_to_a_fix_that_waits_is_not_committed_unseen(life):
    life.checks_end(fixes=1)
    life.fixes_until_green(meanwhile="pushes")
    life.follows_up(place="b top")
    life.checks_end(fixes=1)
    assert "Commit or discard them first" in str(life.call("fix_until_green"))


def test_a_commit_that_was_merged_before_it_was_recorded_is_not_offered_again(life):
    life.follows_up()
    life.commits(mishap=("death", 1))
    life.colleague_merges(delete=True)
    life.looks()
    assert life.changes() == (set(), set())


def test_a_pull_request_that_was_merged_before_it_was_recorded_is_not_opened_again(new_life):
    life = new_life()
    life.commits(mishap=("death", 3))
    life.colleague_merges()
    assert life.looks()["state"] == "merged"
    life.changes()
    assert len(life.repo.pulls) == 1
