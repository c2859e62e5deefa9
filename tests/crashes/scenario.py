"""One run that edits, commits and opens a pull request, and a tripwire that holds it at any of its points.

A point is the moment before or after a store write or a request. By default a few are tried: those around the
remote writes, and some drawn with a fixed seed. `LONG=1` tries them all.
"""

import itertools
import os
import random
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from tests.core.scripts import action, answer

BRANCH = "tidy"
FILES = {"a.txt": "one\ntwo\n", "old.txt": "old\n", "run.sh": ("100755", "echo\n")}
EXPECTED = {"a.txt": b"one more\ntwo too\n", "bin/run.sh": b"echo\n", "new.txt": b"new\n"}
ALWAYS_TRIED = ("effect", "after PATCH", "after POST pulls")


def replies(outside_effect):
    """Each edit would show if it ran twice."""
    return [
        action("fs_read", path="a.txt") + action("fs_search", query="old"),
        action("fs_edit", path="a.txt", old="one", new="one more") + action("fs_delete", path="old.txt"),
        outside_effect,
        action("fs_move", path="run.sh", to="bin/run.sh")
        + action("fs_write", path="new.txt", content="new\n"),
        action("fs_edit", path="a.txt", old="two", new="two too"),
        answer("Tidied."),
    ]


class Tripwire(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.scenario.reach(self.path[1:].replace("/", " "))
        with suppress(ConnectionError):
            self.send_response(204)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.end_headers()

    def log_message(self, *_):
        pass


class Scenario:
    def __init__(self, github, model_server, tripwire, outside_effect):
        self.github, self.model_server, self.replies = github, model_server, replies(outside_effect)
        self._names, self._lock = itertools.count(), threading.Lock()
        tripwire.scenario, model_server.respond = self, self._respond
        github.before.append(lambda request: self.reach(f"before {_describe(request)}"))
        github.after.append(lambda request: self.reach(f"after {_describe(request)}"))

    def begin(self, kill_at=None):
        """A fresh repository. The client is held at the point with this index, until `killed` is called."""
        self.repo = self.github.create_repo(FILES, f"owner/project{next(self._names)}")
        self.points, self.turns, self._kill_at = [], [], kill_at
        self.tripped, self._dead = threading.Event(), threading.Event()

    def reach(self, point):
        with self._lock:
            self.points.append(point)
            held = self._kill_at is not None and len(self.points) > self._kill_at and not self._dead.is_set()
        if held:
            self.tripped.set()
            self._dead.wait(60)

    def killed(self):
        self._stored_replies = self.points.count("after model_reply")
        self.turns.clear()
        self._dead.set()

    def chosen_points(self, drawn):
        """After a run that was not killed."""
        everything = range(len(self.points))
        if os.environ.get("LONG"):
            print(f"Killing at {len(everything)} points")
            return everything
        always = [next(i for i in everything if self.points[i].startswith(name)) for name in ALWAYS_TRIED]
        return [*always, *random.Random(1).sample([i for i in everything if i not in always], drawn)]

    def check(self, events):
        repo = self.repo
        where = (
            "no kill" if self._kill_at is None else f"killed at {self._kill_at}: {self.points[self._kill_at]}"
        )
        assert repo.files(BRANCH) == EXPECTED, where
        assert repo.git("ls-tree", BRANCH, "bin/run.sh").startswith("100755"), where
        assert [len(repo.messages(BRANCH)), len(repo.messages("main")), len(repo.pulls)] == [2, 1, 1], where
        assert [event["seq"] for event in events] == list(range(len(events))), where
        assert sum(event["type"] == "commit" for event in events) == 1, where
        first_asked = 0 if self._kill_at is None else self._stored_replies
        assert self.turns == list(range(first_asked, len(self.replies))), where

        results = [event["data"] for event in events if event["type"] == "tool_result"]
        failures = [result["content"] for result in results if result["is_error"]]
        assert len(results) == "".join(self.replies).count("<action>"), where
        assert self.points.count("effect") <= 1, where
        assert all("outcome unknown" in failure for failure in failures), where
        if self._kill_at is not None and self.points[self._kill_at] == "effect":
            assert len(failures) == 1, where
        if not failures:
            assert self.points.count("effect") == 1, where

    def _respond(self, request):
        self.turns.append(request.turn)
        self.reach("asking the model")
        return self.replies[request.turn]


def _describe(request):
    return f"{request.method} {request.path.rpartition('/')[2]}"
