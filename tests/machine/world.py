"""All that surrounds a run with a pull request: the model, colleagues, CI and mishaps. And the judge.

Each write adds a line with a token that was never used before, and a conflict is settled by keeping both
sides. So a token may vanish only when a person discards it, undoes it or deletes its branch.
"""

import json
import re
from contextlib import contextmanager
from itertools import count

from tabloop.errors import TabloopError
from tabloop.hosts import current_host
from tabloop.loop.catalog import list_runs
from tabloop.loop.log import RunLog
from tests.core.scripts import action, answer
from tests.machine.judge import tokens
from tests.machine.page import Died, MortalStore
from tests.machine.walk import step
from tests.standins.github import merging
from tests.standins.model import Fail

PLACES = ("a top", "a end", "b top")
FILE = "top:\n\nThe two places merge apart.\n\nend:\n"
MISHAPS = (
    *[None] * 24,
    *(("death", writes) for writes in range(9)),
    *(("outage", writes) for writes in range(6)),
    *(("lost reply", writes) for writes in range(4)),
)
MEANWHILE = (*[None] * 8, "merges", "closes", "comments", "pushes")
repositories = count()


def state_of(pull):
    return "merged" if pull["merged_at"] else pull["state"]


def is_query(request):
    return request.path == "/graphql" and not request.json["query"].lstrip().startswith("mutation")


def remarks(text):
    return set(re.findall(r"remark\d+", text))


class World:
    """`login` is whose token tabloop has. A stranger's work goes to a fork."""

    def __init__(self, github, model_server, play, login="bot"):
        self.github, self.model, self.play = github, model_server.settings(), play
        self.repo = github.create_repo({"a": FILE, "b": FILE}, f"owner/project{next(repositories)}")
        self.repo.ci, self.login, self.may_propose = self.run_ci, login, True
        self.stores = [MortalStore()]
        current_host().store = self.stores[0]
        current_host().environment = self.repo.environment(login) | model_server.environment()
        model_server.respond = self.reply
        self.numbers, self.place, self.meanwhile, self.failures_due = count(), PLACES[0], None, 0
        self.owed = set()
        """The agent's tokens that nobody has given up."""
        self.cleared = set()
        """Those that may be pushed: a person agreed to them, or nobody was to be asked."""
        self.undone = set()
        """Those that may be taken off a branch."""
        self.is_unasked = False
        self.has_moved_on = False
        """The person chose the base, or a new branch, so an earlier pull request is no longer the run's."""
        self.heard = set()
        """The remarks that the model has been sent."""
        self.moves, self.states, self.known = [], set(), self.heads()
        self.dead = set()
        """The branches whose pull request has ended."""
        self.judged = {}
        """How many events of each run."""

    # The forge's own records.

    @property
    def pull(self):
        """The open pull request, or else the newest."""
        pulls = sorted(self.repo.pulls.values(), key=lambda pull: pull["state"] == "open")
        return pulls[-1] if pulls else None

    @property
    def is_open(self):
        return bool(self.pull) and self.pull["state"] == "open"

    def heads(self):
        family = [each for each in self.github.repos.values() if self.repo in (each, each.parent)]
        return {
            f"{repo.owner}:{name}": sha
            for repo in family
            for name, sha in repo.branches().items()
            if not (name.startswith("tabloop-claim") or (repo.parent and name == "main"))
        }

    def content(self, sha):
        store = self.repo.store
        return {each.path.decode(): store[each.sha].data for each in store[store[sha.encode()].tree].items()}

    def tokens_at(self, *shas):
        return tokens(*(data for sha in shas if sha for data in self.content(sha).values()))

    def has(self, sha, ancestor):
        return not self.repo.git("rev-list", "-1", f"{sha}..{ancestor}")

    def ci_of(self, sha):
        [check] = self.repo.checks[sha].values()
        return {"success": "passed", "failure": "failed"}[check["conclusion"]]

    def run_ci(self, sha):
        self.repo.add_check(sha, conclusion="failure" if self.failures_due else "success", log="It broke.")
        self.failures_due = max(self.failures_due - 1, 0)

    # The model. Whatever it is asked, it reads a file, adds a token at `place` and answers.

    def reply(self, request):
        messages = request.body["messages"]
        self.heard |= remarks(json.dumps(messages))
        if "fs_edit" not in json.dumps(request.body["tools"]):
            return answer("Add a line.")
        path, _, label = self.place.partition(" ")
        if messages[-1]["role"] != "tool":
            return action("fs_read", path=path)
        call = messages[-2]["tool_calls"][0]["function"]
        if call["name"] == "fs_read":
            token = f"token{next(self.numbers)}"
            self.cleared |= {token.encode()} if self.is_unasked else set()
            return action("fs_edit", path=path, old=f"{label}:\n", new=f"{label}:\n{token}\n")
        if not messages[-1]["content"].startswith("Error"):
            self.owed |= tokens(call["arguments"].encode())
        if self.meanwhile == "model fails":
            return Fail(400)
        self.interfere(self.meanwhile)
        return answer(f"Added line {next(self.numbers)} to the list.")

    # Colleagues.

    def interfere(self, meanwhile):
        self.meanwhile = None
        if meanwhile and self.is_open:
            getattr(self, f"colleague_{meanwhile}")()

    @contextmanager
    def colleague(self):
        self.note_moves()
        yield
        self.known = self.heads()
        self.note_moves()

    @step(4, place=PLACES)
    def colleague_pushes_to_the_base(self, place=PLACES[0]):
        self.push(self.repo, "main", place)

    @step(2, lambda self: self.is_open, place=PLACES)
    def colleague_pushes(self, place=PLACES[0]):
        self.push(*self.repo.source_of(self.pull["head"]["label"]), place)

    def push(self, repo, branch, place):
        (path, _, label), token = place.partition(" "), f"token{next(self.numbers)}"
        self.cleared.add(token.encode())
        text = (
            self.content(repo.head(branch) or repo.head())[path]
            .decode()
            .replace(f"{label}:\n", f"{label}:\n{token}\n")
        )
        with self.colleague():
            repo.push({path: text}, branch=branch)

    @step(4, lambda self: self.is_open, review=(False, True))
    def colleague_comments(self, review=False):
        add = self.repo.add_review if review else self.repo.add_comment
        add(self.pull["number"], f"remark{next(self.numbers)}")

    @step(5, lambda self: self.is_open, fixes=(0, 1, 1, 1, 2, 5))
    def checks_end(self, fixes=0):
        """They pass after so many more commits."""
        self.failures_due = fixes
        self.run_ci(self.pull["head"]["sha"])

    @step(3, lambda self: self.is_open, ordinary=(False, True), delete=(False, True))
    def colleague_merges(self, ordinary=False, delete=False):
        pull = self.pull
        if merging.merged_tree(self.repo, self.repo.head(), pull["head"]["sha"]):
            with self.colleague():
                pull["draft"] = False
                self.repo.merge_pull(pull["number"], "merge" if ordinary else "squash", delete)

    @step(2, lambda self: self.is_open)
    def colleague_closes(self):
        with self.colleague():
            self.repo.close_pull(self.pull["number"])

    @step(
        4,
        lambda self: not self.is_open and bool(self.closed()) and not self.unproposed(),
        oldest=(False, False, True),
    )
    def colleague_reopens(self, oldest=False):
        with self.colleague():
            self.repo.reopen_pull(self.closed()[0 if oldest else -1])
        is_for_an_issue = len(self.repo.issues) > len(self.repo.pulls)  # An ordinary run follows its latest.
        self.has_moved_on |= self.pull["number"] != max(self.repo.pulls) and not is_for_an_issue

    def closed(self):
        return list(filter(self.repo.can_reopen, self.repo.pulls))

    def unproposed(self):
        proposed = {pull["head"]["label"] for pull in self.repo.pulls.values()}
        ahead = {label for label, sha in self.heads().items() if not self.has(self.repo.head(), sha)}
        return sorted(ahead - proposed)

    @step(3, lambda self: not self.is_open and bool(self.unproposed()))
    def colleague_opens_it_by_hand(self):
        with self.colleague():
            self.repo.add_pull(self.unproposed()[0])

    @step(1, lambda self: 1 if self.may_propose else 4)
    def token_gains_or_loses_pull_requests(self):
        self.may_propose = not self.may_propose
        permissions = {} if self.may_propose else {"pull_requests": "read"}
        current_host().environment["GITHUB_TOKEN"] = self.github.token(self.login, **permissions)

    @step(1, lambda self: len(self.heads()) > 1)
    def colleague_deletes_the_branch(self):
        heads = self.heads()
        ended = {pull["head"]["label"] for pull in self.repo.pulls.values() if pull["state"] != "open"}
        label = max(heads.keys() - {"owner:main"}, key=lambda label: (label not in ended, label))
        repo, branch = self.repo.source_of(label)
        with self.colleague():
            repo.delete_branch(branch)
        self.owed -= self.tokens_at(heads[label])

    # What tabloop does is judged here.

    def attempt(self, call, mishap=None, *, may_move_base=False):
        """The call's result or its error, or None if the process died.

        A mishap comes after so many writes: to the store for a death, and to the forge for the others.
        """
        kind, writes = mishap or (None, None)
        store, sent, was_open = current_host().store, count(), self.is_open
        self.states, pulls = set(), set(self.repo.pulls)
        self.note_moves()

        def spoil(request):
            if request.method != "GET" and not is_query(request) and next(sent) == writes:
                self.github.fail(request.method, re.escape(request.path), applied=True)
                for method in ("GET", "POST", "PUT", "PATCH", "DELETE") if kind == "outage" else ():
                    self.github.fail(method, "", 503, times=1000)

        store.writes_left = writes if kind == "death" else None
        self.github.before[:] = [spoil] if kind in ("lost reply", "outage") else []
        try:
            result = call()
        except TabloopError as error:
            result = error
        except Died:
            result = None
        finally:
            store.writes_left, self.meanwhile = None, None
            self.github.before.clear()
            self.github.mend()
        print(f"    # {result!r}"[:300])
        if kind == "death":
            self.reload()
        if was_open and set(self.repo.pulls) != pulls and not self.has_moved_on:
            still_open = [pull for pull in self.repo.pulls.values() if pull["state"] == "open"]
            assert len(still_open) == 1, "A second pull request was opened."
        self.judge(may_move_base)
        return result

    def reload(self):
        raise NotImplementedError

    def note_moves(self):
        """Keep what has happened since the last call, for `judge`. This may be the model's thread."""
        with self.github.lock:
            for number in list(self.repo.updates):  # GitHub would not wait to be asked.
                self.repo.finish_update(number)
            self.repo.follow_branches()
            heads, pulls = self.heads(), self.repo.pulls.values()
        self.states |= {(pull["number"], state_of(pull)) for pull in pulls}
        for label in heads.keys() | self.known.keys():
            if (old := self.known.get(label)) != (new := heads.get(label)):
                self.moves.append((label, old, new, label in self.dead))
        ended, live = ({p["head"]["label"] for p in pulls if p["state"] == s} for s in ("closed", "open"))
        self.known, self.dead = heads, ended - live

    def judge(self, may_move_base):
        self.note_moves()
        moves, self.moves, logs = self.moves, [], self.play(self.logs())
        staged = set().union(*(self.play(staged_in(log)) for log in logs))
        for label, old, new, is_dead in moves:
            assert new and (not old or self.has(new, old)), f"{label} was deleted or forced."
            assert label != "owner:main" or may_move_base, "The base moved unasked."
            self.has_moved_on |= label == "owner:main"
            assert not is_dead, f"{label} was pushed to after its pull request had ended."
            assert self.tokens_at(new) <= self.cleared, "Work that waits for review was pushed."
            lines = b"".join(self.content(new).values()).split()
            assert all(lines.count(token) == 1 for token in self.tokens_at(new)), "Work landed twice."
            theirs = self.tokens_at(old) - self.undone
            assert theirs <= self.tokens_at(new) | staged, f"Work was taken off {label}."
        assert self.owed <= staged | self.tokens_at(*self.known.values()), "Accepted work is gone."
        for log in logs:
            for event in log.events[self.judged.get(log.id, 0) :]:
                self.judge_event(event)
            self.judged[log.id] = len(log.events)

    async def logs(self):
        logs = [RunLog(store, run["id"]) for store in self.stores for run in await list_runs(store)]
        for log in logs:
            await log.load()
        return logs

    def judge_event(self, event):
        text = event.data["text"] if event.type == "notice" else ""
        if found := re.match(r"Pull request #(\d+) was (\w+)", text):
            assert (int(found[1]), found[2]) in self.states, text
        elif found := re.match(r"(?:Opened|This is) pull request #(\d+)", text):
            assert self.repo.pulls[int(found[1])]["html_url"] == event.data["url"], text
        elif found := re.match(r"The branch (\S+) is gone", text):
            assert not any(label.endswith(f":{found[1]}") for label in self.known), text
        elif text.startswith("Checks pass"):
            assert self.ci_of(self.pull["head"]["sha"]) == "passed", text
            assert "ready for review" not in text or not self.pull["draft"], text


async def staged_in(log):
    records = log.state.files.get("staged", {}).values()
    return tokens(*(await log.content([record["entry"][1] for record in records])).values())
