"""Whatever people do to a run, in any order, the right content is committed to the right place.

Each write puts a token that was never used before into one line of a file. So the judge can tell that

- every token that was accepted is in Changes, or was committed, until someone who saw it replaces it;
- a commit is what Changes last showed, merged by real git with what others pushed;
- only the branch that the page named has moved.
"""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tabloop import Conflict, NotFound
from tabloop.errors import TabloopError, WouldReplace
from tabloop.fs import Worktree
from tabloop.fs.content import Version
from tabloop.hosts import current_host
from tests.core.scripts import action, answer
from tests.machine import judge
from tests.machine.judge import CONFLICT, tokens
from tests.machine.page import Died, MortalStore, Run

LONG = bool(os.environ.get("LONG"))
NAMES = ("a", "b", "c")
paths, slots = st.sampled_from(NAMES), st.sampled_from([0, 2])
sides, picks = st.sampled_from(["ours", "theirs"]), st.integers(0, 200)
deaths = st.one_of(st.none(), st.none(), st.integers(0, 4))
numbers = count()

CODE = """
lines = open({path!r}).readlines()
print(lines[{slot}])
lines[{slot}] = {line!r}
open({path!r}, "w").writelines(lines)
"""


def new_line():
    return f"token{next(numbers)}\n"


def new_file():
    """Two lines that can change, and merge apart. The long one between lets git see a move."""
    return f"{new_line()}{f'file {next(numbers)} ' * 12}\n{new_line()}".encode()


def with_new_line(content, slot):
    lines = content.splitlines(keepends=True)
    lines[slot] = new_line().encode()
    return b"".join(lines)


@dataclass
class Work:
    """A run, and what the judge knows of it."""

    run: Run
    repo: object
    branch: str = "main"
    owed: set = field(default_factory=set)
    """Tokens that were accepted, and are neither committed nor given up."""
    shown_to_model: dict = field(default_factory=dict)
    dialog: tuple | None = None
    dropped: tuple | None = None
    disputed: dict = field(default_factory=dict)
    """Their side of each conflict that a commit reported."""
    points: list = field(default_factory=list)
    """Where it can be forked: an event's number, and the branch, the owed tokens and the files then."""


class Machine(RuleBasedStateMachine):
    def __init__(self, github, model_server, play):
        super().__init__()
        self.github, self.model, self.play = github, model_server.settings(), play
        self.store = current_host().store = MortalStore()
        self.repos = [
            github.create_repo({"a": new_file(), "b": new_file()}, f"owner/project{next(numbers)}")
            for _ in "12"
        ]
        self.next_call, self.works, self.shown = None, {}, []
        self.given_up = set()
        """Tokens that someone has seen and then replaced or deleted. Changes may remove no other."""
        self.removed_by_colleague = set()
        model_server.respond = lambda request: self.reply(request)

    def reply(self, request):
        return answer() if request.body["messages"][-1]["role"] == "tool" else self.next_call or answer()

    @initialize()
    def start(self):
        self.switch_repository(0, keep_run=False)

    # What the page shows.

    def changes(self):
        """Each change's path, its old path, and its content before and after."""
        found = []
        for change in self.work.run("changes"):
            before, after = judge.sides(change)
            if change.status == "moved" and not after:
                before = after = self.view(change.path)
            found.append((change.path, change.moved_from or change.path, before, after))
        return found

    def view(self, path):
        try:
            return self.work.run("open_file", path)["data"]
        except NotFound:
            return None

    def heads(self):
        return {(repo.name, name): sha for repo in self.repos for name, sha in repo.branches().items()}

    def replaced(self, old, new):
        """Someone who saw `old` made `new` of it, and the run accepted that."""
        gone = tokens(old) - tokens(new)
        self.given_up |= gone
        self.work.owed = self.work.owed - gone | tokens(new) - tokens(old)

    def dying(self, writes, method, *args):
        """Call a method, in a process that dies after so many writes. Then reload."""
        self.store.writes_left = writes
        try:
            with suppress(Died):
                return self.work.run(method, *args)
        finally:
            self.store.writes_left = None
            if writes is not None:
                self.work.run.reload()

    # The agent.

    def agent(self, name, death=None, **params):
        """The result of one call, or None if it failed or was never made."""
        run, self.next_call = self.work.run, action(name, **params)
        before = len(run.logged("tool_result"))
        self.dying(death, "send", "Go on")
        if death is not None:
            run("run")
        results = run.logged("tool_result")[before:]
        return results[0]["content"] if results and not results[0]["is_error"] else None

    @rule(path=paths)
    def agent_reads(self, path):
        lines = (self.agent("fs_read", path=path) or "").splitlines(True)
        self.work.shown_to_model[path] = "".join(line.partition("\t")[2] for line in lines).encode()

    @rule(path=paths, slot=slots, whole=st.booleans(), read_first=st.booleans(), death=deaths)
    def agent_writes(self, path, slot, whole, read_first, death):
        if read_first or path not in self.work.shown_to_model:
            self.agent_reads(path)
        old = self.work.shown_to_model[path]
        new = with_new_line(old, slot) if old else new_file()
        if whole or not old:
            done = self.agent("fs_write", death, path=path, content=new.decode())
        else:
            line, new_line = (text.decode().splitlines(True)[slot] for text in (old, new))
            done = self.agent("fs_edit", death, path=path, old=line, new=new_line)
        if done:
            self.replaced(old, new)
            self.work.shown_to_model[path] = new

    @rule(path=paths, to=paths, by_code=st.booleans())
    def agent_moves(self, path, to, by_code):
        code = f"import os\nassert not os.path.exists({to!r})\nos.rename({path!r}, {to!r})"
        moved = self.agent("run_python", code=code) if by_code else self.agent("fs_move", path=path, to=to)
        if moved:
            self.work.shown_to_model.pop(to, None)
            self.work.shown_to_model.pop(path, None)

    @rule(path=paths)
    def agent_deletes(self, path):
        self.agent_reads(path)
        if self.agent("fs_delete", path=path):
            self.replaced(self.work.shown_to_model.pop(path), None)

    @rule(path=paths, slot=slots)
    def agent_runs_code(self, path, slot):
        line = new_line()
        if printed := self.agent("run_python", code=CODE.format(path=path, slot=slot, line=line)):
            self.replaced(printed.encode(), line.encode())

    @rule(path=paths, slot=slots, by_code=st.booleans(), death=deaths)
    def agent_tries_to_write_while_it_plans(self, path, slot, by_code, death):
        run, shown, heads = self.work.run, self.changes(), self.heads()
        run("send", "/plan")
        if by_code:
            self.agent("run_python", death, code=CODE.format(path=path, slot=slot, line=new_line()))
        else:
            self.agent("fs_delete", death, path=path)
        assert (self.changes(), self.heads()) == (shown, heads), "Plan mode let something change."
        self.next_call = None
        run.send_in_mode("Go ahead", "edit")

    # The user.

    @rule(path=paths)
    def user_opens_the_editor(self, path):
        with suppress(NotFound):
            self.work.dialog = path, self.work.run("open_file", path)

    @rule(path=paths, slot=slots)
    def user_saves_the_editor(self, path, slot):
        if self.work.dialog is None:
            self.user_opens_the_editor(path)
        if self.work.dialog:
            (path, file), self.work.dialog = self.work.dialog, None
            with suppress(Conflict):
                self.work.run("save_file", path, new := with_new_line(file["data"], slot), file["version"])
                self.replaced(file["data"], new)

    @rule(path=paths, slot=slots, again=st.booleans())
    def user_drops(self, path, slot, again):
        work = self.work
        if not (again and work.dropped):
            work.dropped = path, with_new_line(self.view(path) or new_file(), slot)
        path, content = work.dropped
        staged = {change[0]: change[3] for change in self.changes()}.get(path)
        try:
            work.run("add_files", {path: content}, False)
            assert staged in (None, content), "It replaced staged work without asking."
        except WouldReplace:
            work.run("add_files", {path: content}, True)
        assert self.view(path) == content, "The file is not what was dropped."
        for changed, _, before, _ in self.changes():
            self.given_up |= tokens(before) if changed == path else set()
        self.replaced(staged or work.repo.files(work.branch).get(path), content)

    @precondition(lambda self: self.shown)
    @rule(pick=picks)
    def user_discards(self, pick):
        if changes := self.changes():
            path, _, _, after = changes.pop(pick % len(changes))
            try:
                self.work.run("discard", path)
            except TabloopError as error:
                assert "Discard that first" in str(error) and len(self.changes()) > len(changes)
                return
            left = self.changes()
            assert path not in [change[0] for change in left if change[3]]
            # Files that traded places go back together.
            traded = [new for each, old, _, new in changes if old != each and not self.is_staged(each)]
            after = b"".join(filter(None, [after, *traded]))
            self.work.owed -= tokens(after)
            # It may have been moved there from a path that holds something else now. A move is undone whole.
            self.given_up |= tokens(after) - tokens(*(old for _, _, old, new in left if new is None))

    @precondition(lambda self: self.shown)
    @rule(pick=picks)
    def user_discards_a_hunk(self, pick):
        """These files are so short that they have only one."""
        run, edited = (
            self.work.run,
            [each for each in self.changes() if each[2] and each[3] not in (None, each[2])],
        )
        if not edited:
            return
        path, _, before, after = edited[pick % len(edited)]
        id = next(each.id for each in run("changes") if each.path == path)
        handle = run.handle | {"seen": len(run.log)}
        [hunk] = run.perform("review.outline", {"handle": handle, "path": path, "id": id})["hunks"]
        run("discard_hunk", path, hunk["line"], id)
        assert self.view(path) == before or self.view(path) == self.work.repo.files(self.work.branch).get(
            path
        )
        self.work.owed -= tokens(after) - tokens(before)
        self.given_up |= tokens(after) - tokens(before)

    @precondition(lambda self: self.shown)
    @rule(death=deaths, new_branch=st.sampled_from([False, False, False, True]))
    def user_commits(self, death, new_branch):
        work, shown, heads = self.work, self.changes(), self.heads()
        if not shown:
            return
        target = work.run("commit_target")
        assert (target["repository"], target["branch"]) == (work.repo.name, work.branch)
        message = f"Work {next(numbers)}"  # So that no two commits have one SHA.
        branch = f"proposal{next(numbers)}" if new_branch else work.branch
        try:
            self.dying(
                death, *(("open_pull_request", message, branch) if new_branch else ("commit", message))
            )
            reported = {}
        except Conflict as conflict:
            reported = {file.path: file.theirs for file in conflict.files}
        except TabloopError as error:
            files = work.repo.files(work.branch)
            assert "has these changes already" in str(error) and merged(shown, files) == files, error
            assert self.heads() == heads and not self.changes()
            work.owed, work.disputed = set(), {}
            return
        left, place = self.changes(), (work.repo.name, branch)
        now = self.heads()
        assert {key: sha for key, sha in now.items() if key != place} == {
            key: sha for key, sha in heads.items() if key != place
        }
        assert not (new_branch and reported and place in now), "A conflict left a branch behind."
        if place not in now and not reported:
            assert death is not None and left == shown
            return
        place = place if place in now else (work.repo.name, work.branch)
        landed = bool(work.run.logged("commit")) and work.run.logged("commit")[-1]["sha"] == now[place]
        landed &= now[place] not in heads.values() and not left
        start = work.repo.git("rev-parse", f"{branch}^") if landed else now[place]
        assert new_branch or start == heads[place], "The branch moved by something other than one commit."
        expected = merged(shown, work.repo.files(start))
        clashes = {path for path, content in expected.items() if content is CONFLICT}
        if left:
            assert left == shown or reported, "A commit that did not land changed the changes."
            assert reported.keys() == clashes or (death is not None and not reported)
            work.disputed = reported or work.disputed
            return
        assert work.repo.files(branch) == expected
        work.owed, work.disputed, work.branch = set(), {}, branch if landed else work.branch

    @precondition(lambda self: self.work.disputed)
    @rule(side=sides, pick=picks)
    def user_settles(self, side, pick):
        if not (cards := self.work.run("conflicts")):
            return
        path = cards[pick % len(cards)]["path"]
        [(_, _, base, ours)] = [change for change in self.changes() if change[0] == path]
        theirs = self.work.disputed.get(path, CONFLICT)
        self.work.run("settle", path, side)
        result = self.view(path)
        if theirs is not CONFLICT and base and ours and theirs:
            kept = tokens(judge.merge(base, ours, theirs, f"--{side}"))
            # If nothing of ours is left, the file shows whatever the branch has come to hold.
            assert tokens(result) == kept or not self.is_staged(path), (
                "A choice settled more than the dispute."
            )
            lost = tokens(ours, theirs) - kept
        else:  # The whole file is in dispute, or the process died before it could say what theirs is.
            lost = tokens(ours) - tokens(result) | {t for _, _, old, _ in self.changes() for t in tokens(old)}
        self.given_up |= lost
        self.work.owed -= lost

    def is_staged(self, path):
        return path in [change[0] for change in self.changes()]

    @precondition(lambda self: self.work.run.logged("commit"))
    @rule(side=sides, pick=picks)
    def user_undoes(self, side, pick):
        work = self.work
        commits = work.run.logged("commit")
        commit, heads, shown = commits[-1 - pick % len(commits)], self.heads(), self.changes()
        before, expected = (
            work.repo.files(commit["branch"]),
            judge.revert(work.repo, commit["branch"], commit["sha"]),
        )
        with suppress(NotFound):  # Nothing of it is left.
            try:
                work.run("revert", commit["sha"])
            except Conflict:
                assert self.heads() == heads
                for card in work.run("conflicts"):
                    work.run("settle", card["path"], side)
                expected = CONFLICT
                work.run("revert", commit["sha"])
        after = work.repo.files(commit["branch"])
        assert expected is CONFLICT or after == expected
        assert {key for key, sha in self.heads().items() if heads[key] != sha} == (
            {(work.repo.name, commit["branch"])} if after != before else set()
        )
        assert self.changes() == shown, "An undo changed the changes."

    @rule(pick=picks)
    def user_forks(self, pick):
        work = self.work
        seq, branch, owed, staged = work.points[pick % len(work.points)]
        later = [event.data for event in work.run.log[seq:] if event.type == "commit"]
        later += [commit for event in work.run.log[seq:] for commit in event.data.get("rewound", ())]
        foretold, files = work.run("fork_changes", seq), {path: self.view(path) for path in NAMES}
        ours = {path for change in self.changes() + staged for path in change[:2]}
        fork = Run(self.play, self.model, id=work.run("fork", seq))
        fork("refresh")
        self.work = self.works[work.repo.name] = Work(fork, work.repo, branch)
        self.work.points = [point for point in work.points if point[0] <= seq]
        if not later:
            then = {change[0]: change[3] for change in staged}
            changed = {path for path in then.keys() & NAMES if then[path] != files[path]}
            assert changed <= foretold.keys() <= ours, "A fork changed other files than were shown."
            assert self.changes() == staged, "A fork has other changes than the run had then."
            self.work.owed = set(owed)
            return
        for commit in later:  # What they did is taken back, along with whatever was built on it.
            self.given_up |= tokens(*work.repo.files(commit["sha"]).values())
        self.given_up |= tokens(*(change[2] for change in staged))
        present = tokens(*map(self.view, NAMES), *work.repo.files(branch).values())
        assert owed <= present | self.removed_by_colleague

    @rule(index=st.integers(0, 1), keep_run=st.booleans())
    def switch_repository(self, index, keep_run):
        """Save another repository in the settings. The open run must stay where it is."""
        repo = self.repos[index]
        current_host().environment = repo.environment()
        if keep_run:
            return
        if repo.name not in self.works:
            self.next_call, config = None, {**repo.config(), "auth": ""}
            self.works[repo.name] = Work(Run(self.play, self.model, config), repo)
            self.works[repo.name].run("run")
        self.work = self.works[repo.name]

    @rule()
    def reload(self):
        self.work.run.reload()

    # Everyone else.

    @rule(path=paths, slot=slots, kind=st.sampled_from(["edit", "edit", "delete", "main"]))
    def colleague_pushes(self, path, slot, kind):
        repo, branch = self.work.repo, "main" if kind == "main" else self.work.branch
        files = repo.files(branch)
        if path in files and kind == "delete":
            repo.push({path: None, "keep": new_file()}, branch=branch)
        else:
            repo.push(
                {path: with_new_line(files[path], slot) if path in files else new_file()}, branch=branch
            )
        self.removed_by_colleague |= tokens(files.get(path)) - tokens(repo.files(branch).get(path))

    @precondition(lambda self: any(before and after for _, _, before, after in self.shown))
    @rule(then_edit=st.booleans(), side=st.none() | sides)
    def colleague_pushes_to_a_staged_line_before_a_commit(self, then_edit, side):
        """Steps that chance would seldom put in a row."""
        path, old, before, after = next(change for change in self.shown if change[2] and change[3])
        slot = 0 if before.split(b"\n")[0] != after.split(b"\n")[0] else 2
        self.colleague_pushes(old, slot, "edit")
        self.user_commits(death=None, new_branch=False)
        if then_edit:
            self.user_saves_the_editor(path, 2 - slot)
        if side:
            self.user_settles(side, 0)

    @rule(path=paths, slot=slots, side=sides)
    def user_drops_the_same_after_an_undo(self, path, slot, side):
        """More such steps."""
        self.user_drops(path, slot, again=False)
        self.user_commits(death=None, new_branch=False)
        if not self.changes() and self.work.run.logged("commit"):
            self.user_undoes(side, 0)
            self.user_drops(path, slot, again=True)

    @invariant()
    def nothing_is_lost(self):
        work = self.work
        self.shown = changes = self.changes()
        before, after = (tokens(*(change[side] for change in changes)) for side in (2, 3))
        on_branch = tokens(*work.repo.files(work.branch).values()) if work.owed - after else set()
        assert work.owed <= after | on_branch, "An accepted change is gone."
        assert before - after <= self.given_up, "Changes removes what nobody chose to remove."
        if not work.points or work.points[-1][0] != len(work.run.log):
            work.points.append((len(work.run.log), work.branch, set(work.owed), changes))


def merged(changes, files):
    """`files` with the changes merged in by git."""
    sources = {old for path, old, _, _ in changes if old != path}
    result = {path: content for path, content in files.items() if path not in sources}
    # A move whose target they made too is a deletion and an addition, and so is one that waits on it.
    bases, blocked = {old: before for _, old, before, _ in changes}, set()
    for _ in changes:
        blocked |= {
            old
            for path, old, _, _ in changes
            if old != path and files.get(path) != bases.get(path) and (path not in sources or path in blocked)
        }
    for path, old, before, after in sorted(changes, key=lambda change: change[0] in blocked):
        if old in blocked:
            result[old] = judge.merge(before, None, files.get(old))
            result[path] = judge.merge(bases.get(path), after, files.get(path))
        elif path in blocked and files.get(path) != bases[path]:
            result[path] = judge.merge(bases[path], after, files.get(path))
        else:
            is_gone = old != path and old not in files
            result[path] = CONFLICT if is_gone else judge.merge(before, after, files.get(old))
    return {path: content for path, content in result.items() if content is not None}


def explore(github, model_server, examples, steps, **more):
    effort = settings(
        max_examples=examples,
        stateful_step_count=steps,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        **more,
    )
    with asyncio.Runner() as runner:
        run_state_machine_as_test(lambda: Machine(github, model_server, runner.run), settings=effort)


@pytest.mark.timeout(7200)
def test_any_order_of_actions_commits_the_right_content_to_the_right_place(github, model_server):
    examples, steps = (300, 50) if LONG else (20, 30)
    explore(github, model_server, examples, steps, derandomize=not LONG, phases=[Phase.generate])


def settle_from_the_card_as_it_was_first_shown(monkeypatch):
    cards, note = {}, Worktree._note_conflict

    def note_and_keep(worktree, conflict, *more):
        cards.update({file.path: file for file in conflict.files})
        note(worktree, conflict, *more)

    async def card(worktree, path):
        return cards[path]

    monkeypatch.setattr(Worktree, "_note_conflict", note_and_keep)
    monkeypatch.setattr(Worktree, "_conflict", card)


def base_a_drop_on_the_drop_before(monkeypatch):
    dropped, take = {}, Worktree.take

    async def take_on_earlier(worktree, written, deleted=(), moved=None, given=None):
        if given is None:
            earlier = dropped.setdefault(worktree.branch.forge.location["repo"], {})
            given = {
                path: (path not in worktree.staged and earlier.get(path)) or worktree.version(path)
                for path in written
            }
            earlier |= {path: Version(given[path].commit, blob.entry) for path, blob in written.items()}
        return await take(worktree, written, deleted, moved, given)

    monkeypatch.setattr(Worktree, "take", take_on_earlier)


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (settle_from_the_card_as_it_was_first_shown, "more than the dispute|accepted change is gone"),
        (base_a_drop_on_the_drop_before, "not what was dropped|accepted change is gone"),
    ],
)
def test_it_finds_a_fault_that_is_put_in(github, model_server, monkeypatch, fault, complaint):
    fault(monkeypatch)
    with pytest.raises(AssertionError, match=complaint):
        explore(github, model_server, 200, 30, derandomize=True, phases=[Phase.generate])
