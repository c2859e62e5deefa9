"""Whoever works on an issue, in the page or a terminal and on any machine, it is done once and told truly."""

import asyncio
import re

import pytest

from tabloop.agents.workflow import Workflow, WorkflowOptions
from tabloop.errors import TabloopError
from tabloop.hosts import current_host
from tests.agents.issues import agree, not_now
from tests.machine.page import MortalStore, Run, Tab
from tests.machine.person import Person
from tests.machine.walk import LONG, step, walk
from tests.machine.world import MEANWHILE, MISHAPS, PLACES, remarks, staged_in, state_of


class IssueLife(Person):
    """Issue 1, and two machines. `run` is the one that the issue's row leads to."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.repo.add_issue("Add lines")
        self.stores.append(MortalStore())
        self.where = {"place": self.repo.config(None), "number": 1}

    def ask(self, operation, mishap=None, **params):
        return self.attempt(lambda: Tab(self.play).perform(operation, self.where | params), mishap)

    def show(self, id):
        if not (self.run and self.run.id == id):
            self.run = id and Run(self.play, self.model, id=id)
        if self.run:
            self.run("refresh")

    @step(7)
    def changes_machine(self):
        """A while later, so a claim that an outage left behind no longer holds."""
        self.repo.delete_branch("tabloop-claim-1")
        self.stores.reverse()
        current_host().store, self.run = self.stores[0], None
        self.looks_at_the_issue()

    @step(5)
    def colleague_comments_on_the_issue(self):
        self.repo.add_comment(1, f"remark{next(self.numbers)}")

    @step(12, lambda self: self.repo.issues[1]["state"] == "closed")
    def colleague_reopens_the_issue(self):
        self.repo.issues[1]["state"] = "open"

    @step(1, mishap=MISHAPS)
    def edits_the_plan(self, mishap=None):
        before = self.ask("issues.current_plan") or ""
        text = f"{before}\nStep {next(self.numbers)}.".strip()
        if self.ask("issues.save_plan", mishap, text=text, before=before) == text:
            assert self.ask("issues.current_plan") == text

    @step(8, plan=(*[False] * 5, True), place=PLACES, meanwhile=(*MEANWHILE, "model fails"), mishap=MISHAPS)
    def works_in_the_page(self, plan=False, place=PLACES[0], meanwhile=None, mishap=None):
        for _ in "12":
            given = self.ask("issues.next_run", mishap, step="plan" if plan else "implement")
            if not (isinstance(given, dict) and given["run"]):
                break
            self.show(given["run"])
            self.place, self.meanwhile = place, meanwhile
            if not (given["drive"] and isinstance(self.call("run", mishap=mishap), str) and given["more"]):
                break
        self.looks_at_the_issue()

    @step(
        8,
        how=("agree", "not now", "yes", "alone", "unattended"),
        place=PLACES,
        meanwhile=(*MEANWHILE, "model fails"),
        mishap=MISHAPS,
    )
    def implements(self, how="alone", place=PLACES[0], meanwhile=None, mishap=None):
        """As a terminal does."""

        async def review(run):
            if how == "agree":
                self.cleared |= await staged_in(run._log)
                self.is_unasked = True  # What follows is a fix.
            await (agree if how == "agree" else not_now)(run)

        if how == "yes":
            for log in self.play(self.logs()):
                self.cleared |= self.play(staged_in(log)) if log.store is self.stores[0] else set()
        options = WorkflowOptions(
            review=review if how in ("agree", "not now") else None,
            yes=how == "yes",
            unattended=how == "unattended",
        )
        flow = Workflow(current_host().saved_repository(), options)
        self.place, self.meanwhile, self.is_unasked = place, meanwhile, not options.review
        due = remarks(str(self.posts(self.pull) if self.is_open else self.repo.comments[1]))
        result = self.attempt(lambda: self.play(flow.implement(1)), mishap)
        self.is_unasked = False
        if result and not isinstance(result, TabloopError):
            status = result.metadata["status"]
            if "Nothing was pushed. Run the agent again" in (result.error or ""):
                self.owed &= self.tokens_at(*self.known.values())
            if status == "pull_request" and self.may_propose and not mishap:
                assert self.is_open and result.pr_url == self.pull["html_url"]
                assert not self.pull["draft"] and self.ci_of(self.pull["head"]["sha"]) == "passed"
            if status == "already_done" and self.repo.issues[1]["state"] == "open":
                assert due <= self.heard, "A comment counts as dealt with, and no model has seen it."
        self.looks_at_the_issue()

    def reply(self, request):
        """A fix for failing checks is never reviewed."""
        asked = [message for message in request.body["messages"] if message["role"] == "user"][-1]
        before, self.is_unasked = self.is_unasked, self.is_unasked or "checks fail" in str(asked)
        try:
            return super().reply(request)
        finally:
            self.is_unasked = before

    @step(2)
    def looks_at_the_issue(self):
        row = self.ask("issues.status")
        self.show(row.run)
        logs = [log for log in self.play(self.logs()) if log.store is self.stores[0]]
        pushed = self.tokens_at(*self.known.values())
        for log in logs:
            if waiting := self.play(staged_in(log)) & self.owed - pushed:
                assert (row.run, row.status) in [(log.id, "review"), (log.id, "unfinished")], waiting
        pull = next((each for each in self.repo.pulls.values() if each["html_url"] == row.pr_url), None)
        if row.status in ("pull_request", "merged", "closed"):
            assert state_of(pull) == row.status.replace("pull_request", "open")
        if row.status == "pull_request":
            assert (row.draft, row.ci) == (pull["draft"], self.ci_of(pull["head"]["sha"]))
        if row.status == "pushed" and self.login == "bot":
            assert f"owner:{row.pr_url.partition('...')[2].partition('?')[0]}" in self.known
        if row.status in ("merged", "closed", "pushed"):
            assert not self.is_open or "Pull request: " + self.pull["html_url"] not in str(self.repo.comments)
        if self.run and self.log().start["target"]["purpose"] == "plan":
            self.run = None

    def posts(self, pull):
        return super().posts(pull) + self.repo.comments[1]

    def judge(self, may_move_base):
        super().judge(may_move_base)
        bodies = [comment["body"] for comment in self.repo.comments[1]]
        markers = re.findall(r"<!-- tabloop:(?!resolved)(\S+) -->", "".join(bodies))
        assert len(markers) == len(set(markers)), "A report was posted twice."
        for body in bodies:
            if found := re.match(r"Pull request: \S+/(\d+)", body):
                pull = self.repo.pulls[int(found[1])]
                assert body.endswith(f"{pull['head']['ref']} -->"), body
                if checked := re.search(r"At (\w+): Checks pass", body):
                    assert self.has(pull["head"]["sha"], checked[1]), body


@pytest.fixture
def new_life(github, model_server, quick_checks):
    with asyncio.Runner() as runner:
        yield lambda **options: IssueLife(github, model_server, runner.run, **options)


@pytest.mark.parametrize("seed", range(300) if LONG else (2, 3))
def test_any_life_of_an_issue(new_life, seed):
    life = new_life(login="stranger" if seed % 4 == 3 else "bot")
    walk(life, seed, 25)
    if life.run:
        life.sees_it_through()


@pytest.mark.parametrize("login", ["bot", "stranger"])
def test_waiting_changes_avoid_a_branch_that_another_machine_got_merged(new_life, login):
    life = new_life(login=login)
    life.works_in_the_page()
    life.changes_machine()
    life.implements(place="b top")
    life.colleague_merges()
    life.changes_machine()
    life.sees_it_through()
    assert life.pull["head"]["ref"] == "issue-1-add-lines-2"


def test_waiting_changes_join_the_pull_request_that_another_machine_opened_next(new_life):
    life = new_life()
    life.implements()
    life.follows_up(place="b top")
    life.colleague_closes()
    life.looks()
    life.changes_machine()
    life.colleague_comments_on_the_issue()
    life.implements()
    life.changes_machine()
    life.sees_it_through()
    assert len(life.repo.pulls) == 2


def test_an_older_pull_request_that_is_reopened_gets_the_next_work(new_life):
    life = new_life()
    for _ in "12":
        life.implements()
        life.colleague_closes()
        life.colleague_comments_on_the_issue()
    life.colleague_reopens(oldest=True)
    life.implements()
    assert life.pull["number"] == 2 and len(life.repo.messages(life.pull["head"]["ref"])) == 3


def test_waiting_changes_go_to_the_pull_request_that_was_reopened_meanwhile(new_life):
    life = new_life()
    life.implements()
    life.colleague_closes()
    life.colleague_comments_on_the_issue()
    life.works_in_the_page(place="b top")
    life.colleague_reopens()
    life.sees_it_through()
    assert len(life.repo.pulls) == 1


def test_a_branch_without_a_pull_request_is_shown_on_any_machine_until_it_is_deleted(new_life):
    life = new_life()
    life.token_gains_or_loses_pull_requests()
    life.implements()
    life.changes_machine()
    life.implements()
    assert "/compare/" in life.looks()["url"]
    life.colleague_deletes_the_branch()
    assert life.looks() is None
    assert life.ask("issues.status").status == "planned"


def test_a_fix_for_a_pull_request_that_was_closed_meanwhile_opens_no_other(new_life):
    life = new_life()
    life.failures_due = 5
    life.implements()
    life.implements(place="b top", meanwhile="closes")
    life.implements()
    assert len(life.repo.pulls) == 1
    assert "Pull request #2 was closed" in life.repo.comments[1][-1]["body"]
