"""What a person does in the page to a run that has, or gets, a pull request."""

import re

from tabloop import Conflict
from tabloop.errors import TabloopError
from tabloop.loop.log import RunLog
from tests.machine.judge import tokens
from tests.machine.page import Run
from tests.machine.walk import step
from tests.machine.world import MEANWHILE, MISHAPS, PLACES, World, merging, remarks, state_of


def has_run(person):
    return person.run is not None


def has_pull(person):
    """An ended one is mostly refused, which is tried less often."""
    return person.run and person.pull and (1 if person.is_open else 0.2)


def has_changes(person):
    return person.run and bool(person.log().state.files.get("staged"))


class Person(World):
    """`run` is the tab in front, and `other_tab` has the same run open."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.run = self.other_tab = None

    def call(self, method, *args, mishap=None, may_move_base=False, **options):
        return self.attempt(lambda: self.run(method, *args, **options), mishap, may_move_base=may_move_base)

    def log(self):
        log = RunLog(self.stores[0], self.run.id)
        self.play(log.load())
        return log

    @step(2, has_run)
    def reload(self):
        if self.run:
            self.run.reload()

    @step(2, has_run)
    def switches_tab(self):
        if not (self.other_tab and self.other_tab.id == self.run.id):
            self.other_tab = Run(self.play, self.model, id=self.run.id)
        self.run, self.other_tab = self.other_tab, self.run
        self.run("refresh")

    @step(
        10,
        lambda self: self.run and (0.3 if has_changes(self) else 1),
        place=PLACES,
        meanwhile=(*MEANWHILE, "model fails"),
        mishap=MISHAPS,
    )
    def follows_up(self, place=PLACES[0], meanwhile=None, mishap=None):
        self.place, self.meanwhile = place, meanwhile
        self.call("send", "Go on", mishap=mishap)

    @step(2, has_run, place=PLACES)
    def edits_by_hand(self, place=PLACES[0]):
        path, _, label = place.partition(" ")
        file, token = self.call("open_file", path), f"token{next(self.numbers)}".encode()
        heading = f"{label}:\n".encode()
        text = file["data"].replace(heading, heading + token + b"\n")
        assert self.call("save_file", path, text, file["version"]) is None
        self.owed.add(token)

    def changes(self):
        """The tokens that Changes adds, and those that it removes."""
        changes = self.call("changes")
        rows = [row.encode() for change in changes for row in change.diff.splitlines()]
        added, removed = (tokens(*(row for row in rows if row.startswith(sign))) for sign in (b"+", b"-"))
        return added - removed, removed - added

    @step(12, has_changes, to_base=(*[False] * 7, True), meanwhile=MEANWHILE, mishap=MISHAPS)
    def commits(self, to_base=False, meanwhile=None, mishap=None):
        """As the form offers it. `meanwhile` comes between reading the form and pressing its button."""
        (added, removed), form = self.changes(), self.call("commit_target")
        if not (added or removed):
            return
        self.cleared |= added
        self.interfere(meanwhile)
        is_home = form["branch"] == "main"
        to_base = to_base and is_home and form["can_push"] and not form["target"]
        is_direct = to_base or form["target"] or (form["can_push"] and not is_home)
        self.has_moved_on |= not (is_direct or is_home)
        result = self.call(
            "commit" if is_direct else "open_pull_request",
            form["message"],
            reviewed=form["review_id"],
            mishap=mishap,
            may_move_base=to_base,
        )
        if isinstance(result, Conflict):
            self.settles()
        elif result and not isinstance(result, TabloopError):
            if is_direct:
                assert added <= self.tokens_at(result.sha)
            if form["target"] and not meanwhile:
                assert result.branch == form["target"]["branch"], "It went elsewhere than the form said."
            if not to_base and self.may_propose and not mishap and (is_home or form["pull"]):
                assert added <= self.tokens_at(self.repo.pulls[self.looks()["number"]]["head"]["sha"])
            assert self.changes() == (set(), set()), "What was committed is offered again."

    @step(4, lambda self: self.run and not self.is_open and bool(self.log().state.proposal), mishap=MISHAPS)
    def tries_again_to_open_it(self, mishap=None):
        if (status := self.looks()) and not status["number"] and not has_changes(self):
            self.call("open_pull_request", mishap=mishap)

    def settles(self, without=frozenset()):
        """Keep both sides of every conflict."""
        for card in self.call("conflicts"):
            lines = card["combined"].splitlines(keepends=True)
            kept = [
                line
                for index, line in enumerate(lines)
                if not re.match(rb"[<=>]{7}", line) and not tokens(line) & (tokens(*lines[:index]) | without)
            ]
            assert self.call("resolve", card["path"], b"".join(kept), card["id"]) is None

    @step(2, has_changes)
    def discards(self):
        added, _ = self.changes()
        self.owed -= added
        self.call("discard")

    @step(2, lambda self: self.run and bool(self.run.logged("commit")), back=(0, 0, 1), mishap=MISHAPS)
    def undoes(self, back=0, mishap=None):
        commits = self.run.logged("commit")
        commit = commits[-1 - back % len(commits)]
        added = self.tokens_at(commit["sha"]) - self.tokens_at(
            self.repo.git("rev-parse", f"{commit['sha']}^")
        )
        self.undone |= added
        self.owed -= added
        where = {"may_move_base": commit["branch"] == "main"}
        if isinstance(self.call("revert", commit["sha"], mishap=mishap, **where), Conflict):
            self.settles(without=added)
            self.call("revert", commit["sha"], **where)

    @step(4, has_run)
    def looks(self):
        """At the pull request's bar."""
        status = self.call("pull_request")
        assert not isinstance(status, TabloopError)
        if not (status and status["number"]):
            noted = self.log().state.pull_request
            assert not status or any(label.endswith(status["head"]) for label in self.known), "It is gone."
            assert status or not (
                noted and noted["number"] and self.repo.pulls[noted["number"]]["state"] == "open"
            )
            return status
        pull = self.repo.pulls[status["number"]]
        head, is_open = pull["head"]["sha"], pull["state"] == "open"
        shown = [status[name] for name in ("url", "state", "draft", "head_sha", "ci")]
        assert shown == [pull["html_url"], state_of(pull), pull["draft"], head, self.ci_of(head)]
        if is_open:
            assert status["behind"] == (not self.has(head, self.repo.head()))
            assert status["mergeable"] == bool(merging.merged_tree(self.repo, self.repo.head(), head))
            assert status["is_current"] == (self.call("commit_target")["pull"] == pull["number"])
            unread = self.unread(pull)  # Another run of the issue may have dealt with some.
            assert len(unread - self.heard) <= status["unread"] <= len(unread)
        return status

    def posts(self, pull):
        return self.repo.comments[pull["number"]] + self.repo.reviews[pull["number"]]

    def unread(self, pull):
        """Not given to the run, or given and then dropped with the changes that answered them."""
        kept, latest = [], []
        for event in self.log().events:
            if event.type == "user_message":
                latest.append(event.data["text"])
            elif event.type == "commit" and "reverts" not in event.data:
                kept, latest = kept + latest, []
            elif event.data.get("action", "").startswith("discarded"):
                latest = []
        return remarks(str(self.posts(pull))) - remarks(str(kept + latest))

    @step(4, has_pull, place=PLACES, meanwhile=MEANWHILE, mishap=MISHAPS)
    def takes_up_comments(self, place=PLACES[0], meanwhile=None, mishap=None):
        self.place, self.meanwhile, due = place, meanwhile, self.unread(self.pull)
        if isinstance(self.call("take_up_comments", mishap=mishap), str):
            assert due <= self.heard, "The model was not given a comment."

    @step(6, has_pull, place=PLACES, meanwhile=MEANWHILE, early=(False, True), mishap=MISHAPS)
    def fixes_until_green(self, place=PLACES[0], meanwhile=None, early=False, mishap=None):
        """`meanwhile` comes while the agent works or, if `early`, while the checks are waited for."""

        def on_checks(request):
            if request.path.endswith("/check-runs"):
                self.interfere(self.meanwhile)

        self.place, self.meanwhile, self.is_unasked = place, meanwhile, True
        self.github.after[:] = [on_checks] if early else []
        result = self.call("fix_until_green", mishap=mishap)
        self.is_unasked, self.github.after[:] = False, []
        if isinstance(result, Conflict):
            self.settles()

    @step(6, has_pull, meanwhile=MEANWHILE, mishap=MISHAPS)
    def updates_from_the_base(self, meanwhile=None, mishap=None):
        """`meanwhile` comes while its conflicts are being settled."""
        result = self.call("update_from_base", mishap=mishap)
        if isinstance(result, Conflict):
            self.settles()
            self.interfere(meanwhile)
            result = self.call("update_from_base", mishap=mishap)
        if isinstance(result, str):
            head, base = self.pull["head"]["sha"], self.repo.head()
            assert self.has(head, base), result

    def sees_it_through(self):
        """From wherever the walk has ended, the page's own actions lead to a merge of all that is at hand."""
        if self.log().state.status == "running":
            self.call("run")
        self.failures_due, at_hand = 0, self.changes()[0] & self.owed
        if not self.may_propose:
            self.token_gains_or_loses_pull_requests()
        if self.log().state.is_merging:
            self.call("update_from_base")
        for _ in range(3):
            if has_changes(self):
                self.commits()
        assert not has_changes(self), "The changes cannot be committed."
        self.tries_again_to_open_it()
        if (status := self.looks()) and status["is_current"]:
            at_hand |= self.tokens_at(status["head_sha"]) & self.owed
            self.updates_from_the_base()
            self.checks_end()
            self.fixes_until_green()
            assert not self.pull["draft"]
            self.colleague_merges()
        assert at_hand <= self.tokens_at(self.repo.head())
