"""Plans, questions, attachments and commands, with the real command on a real terminal."""

import json
import os
import pty
import select
import signal
import subprocess
from contextlib import contextmanager

import pytest
from PIL import Image

from tests.cli.terminal import TABLOOP, tabloop
from tests.core.scripts import action, answer
from tests.support import HANG_SECONDS

EDIT = action("fs_edit", path="a.txt", old="one", new="two")
COMMANDS = {".claude/commands/fix.md": "Mend $0, as @a.txt says.", ".claude/commands/empty.md": ""}


@pytest.fixture
def repo(github, model_server, monkeypatch):
    repo = github.create_repo({"a.txt": "one\n"} | COMMANDS)
    for name, value in (repo.environment() | model_server.environment()).items():
        monkeypatch.setenv(name, value)
    return repo


class Person:
    """Types only once the question is on the screen."""

    def __init__(self, process, screen):
        self.process, self.screen, self.seen = process, screen, b""

    def reads(self, text):
        start = len(self.seen)
        while text.encode() not in self.seen[start:]:
            assert select.select([self.screen], [], [], HANG_SECONDS)[0], self.seen.decode()
            self.seen += os.read(self.screen, 1)
        return self.seen[start:].decode()

    def answers(self, question, typed):
        """Gives what was shown since the last question."""
        shown = self.reads(question)
        os.write(self.screen, typed.encode() + b"\n")
        return shown


@contextmanager
def at_a_terminal(*arguments, stdout=None, status=0):
    screen, terminal = pty.openpty()
    command = [*TABLOOP, *map(str, arguments)]
    with subprocess.Popen(command, stdin=terminal, stdout=stdout or terminal, stderr=terminal) as process:
        os.close(terminal)
        try:
            yield Person(process, screen)
            assert process.wait(HANG_SECONDS) == status
        finally:
            process.kill()
            os.close(screen)


def run_id():
    return json.loads(tabloop("runs", "--json").stdout)["id"]


def test_a_plan_is_asked_about_changed_accepted_and_committed(repo, model_server):
    model_server.script(
        action("ask_user", question="Which word?\x1b[2K", options=["one", "two"]),
        action("ask_user", question="How many?", options=["2", "4"]),
        action("ask_user", question="Anything else?"),
        EDIT,
        answer("Plan A"),
        answer("Plan B"),
        EDIT,
        answer("Edited."),
    )
    with at_a_terminal("run", "Edit it", "--repo", repo.name, "--plan") as person:
        shown = person.answers("Type a number or your own answer", "2")
        assert (r"Which word?\x1b[2K" in shown, "2. two" in shown) == (True, True)
        assert "b. 4" in person.answers("Type a letter", "2")
        person.answers("Your answer", "")
        assert person.answers("Carry out this plan?", "Mind @a.txt").count("Plan A") == 1
        assert "Plan B" in person.answers("Carry out this plan?", "y")
        assert repo.files()["a.txt"] == b"one\n"
        assert "+two" in person.answers("Commit to main", "y")
        person.reads("Committed")
    told = model_server.requests[-1].text
    for part in (
        "answered: two",
        "answered: 2",
        "gave no answer",
        "fs_edit did not run",
        "<file path='a.txt'>",
    ):
        assert part in told
    assert (repo.files()["a.txt"], repo.messages()[0].splitlines()[0]) == (b"two\n", "Edit it")


@pytest.mark.parametrize("start", [("Edit it", "--plan"), ("/plan Edit it",)])
def test_with_no_terminal_a_plan_is_printed_and_waits_even_under_yes(repo, model_server, tmp_path, start):
    def changed():
        return subprocess.check_output(["git", "-C", folder, "status", "--porcelain"], text=True)

    subprocess.run(["git", "clone", "-q", repo.path, folder := tmp_path / "clone"], check=True)
    model_server.script(EDIT, answer("Plan A"), answer("Plan B"), EDIT, answer("Edited."))
    result = tabloop("run", *start, "--dir", folder, "--yes")
    id = run_id()
    assert (result.stdout, f"tabloop resume {id} --accept" in result.stderr) == (
        "Plan A\n",
        True,
    )
    assert "ask_user" not in json.dumps(model_server.requests[0].body)
    assert (
        tabloop("resume", id, "Shorter", "--yes").stdout
        == tabloop("resume", id, "--yes").stdout
        == "Plan B\n"
    )
    assert changed() == ""
    assert tabloop("resume", id, "--accept").stdout == "Edited.\n"
    assert changed() == " M a.txt\n"
    assert "No plan waits" in tabloop("resume", id, "--accept", status=1).stderr


def test_under_json_the_person_still_sees_questions_and_the_plan_and_may_leave(repo, model_server, tmp_path):
    model_server.script(action("ask_user", question="Which?", options=["A"]), answer("The plan"))
    flags = ("--repo", repo.name, "--plan", "--json")
    with (tmp_path / "out").open("w") as out, at_a_terminal("run", "Go", *flags, stdout=out) as person:
        person.answers("Type a number", "Neither, café")
        assert "The plan" in person.answers("Carry out this plan?", "")
        person.reads("--accept")
    events = [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]
    asked, answered = (event["data"] for event in events if event["type"] == "approval")
    assert (asked["params"], answered["reason"]) == (
        {"question": "Which?", "options": ["A"]},
        "Neither, café",
    )


def test_a_question_outlasts_ctrl_c_and_a_follow_up_answers_it(repo, model_server):
    model_server.script(action("ask_user", question="Which?"), answer("Done."))
    for arguments in (lambda: ("run", "Go", "--repo", repo.name), lambda: ("resume", run_id())):
        with at_a_terminal(*arguments(), status=1) as person:
            person.reads("Your answer")
            person.process.send_signal(signal.SIGINT)
            person.reads("tabloop resume")
    assert tabloop("resume", run_id(), "The blue one").stdout == "Done.\n"
    assert "The blue one" in model_server.requests[-1].text


def test_a_run_that_began_with_no_terminal_can_ask_at_one(repo, model_server):
    model_server.script(answer(), action("ask_user", question="Which?"), answer("Done."))
    tabloop("run", "Go", "--repo", repo.name)
    with at_a_terminal("resume", run_id(), "More") as person:
        person.answers("Your answer", "This")
        person.reads("No file was changed")


def test_attachments_reach_the_model_and_are_not_committed(repo, model_server, tmp_path):
    Image.new("RGB", (8, 8)).save(shot := tmp_path / "a shot.png")
    (log := tmp_path / "log.txt").write_text("It broke at café\r\n", "utf-16")
    place = ("--repo", repo.name, "--yes")
    assert "gone.png cannot be" in tabloop("run", "Go", *place, "--attach", "gone.png", status=1).stderr
    model_server.script(EDIT, answer(), answer())
    assert "Attached a shot.png." in tabloop("run", "Go", *place, "--attach", shot).stderr
    assert "data:image/png" in json.dumps(model_server.requests[0].body)
    assert "needs a message" in tabloop("resume", run_id(), "--attach", log, status=2).stderr
    tabloop("resume", run_id(), "--attach", log, "And this")
    assert "It broke at caf" in model_server.requests[-1].text
    assert repo.files().keys() == {"a.txt", *COMMANDS}


def test_commands_work_as_a_goal_and_as_a_follow_up(repo, model_server):
    model_server.script(EDIT, answer(), answer("No defects."), answer("The summary"))
    tabloop("run", "/fix 'the word'", "--repo", repo.name)
    assert "Mend the word, as @a.txt says." in model_server.requests[0].text
    id = run_id()
    assert "holds no instructions" in tabloop("resume", id, "/empty", status=1).stderr
    assert tabloop("resume", id, "/review").stdout == "No defects.\n"
    assert "Review the staged changes" in model_server.requests[-1].text
    result = tabloop("resume", id, "/compact the word", "--yes")
    assert (result.stdout, "Summarised" in result.stderr) == ("", True)
    assert "Plan mode" in tabloop("resume", id, "/plan").stderr
    assert "Say what to plan" in tabloop("resume", id, "--yes").stderr
    assert repo.files()["a.txt"] == b"one\n"
