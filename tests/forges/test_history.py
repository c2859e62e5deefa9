"""The git tool on every kind of place, judged by real git. tests/code/test_git.py has git in a shell."""

import re

import pytest

from tabloop import AgentLoopGitHub, GitHubFileSystem, MemoryStore
from tabloop.errors import TabloopError
from tabloop.forges import open_forge
from tabloop.forges.folder import FolderForge
from tabloop.forges.workspace import WorkspaceForge
from tabloop.fs import FileSystem
from tabloop.models import ScriptedModel
from tabloop.tools.workbench.git import blame, revisions, walk
from tests.core.scripts import action, answer, results
from tests.core.worktrees import Author
from tests.forges.helpers import commit
from tests.forges.history_cases import COMMANDS, hosted, make_past, real_git


class GitUser(Author):
    def __init__(self, forge, branch="", home=None):
        super().__init__(FileSystem(forge, branch, store=MemoryStore()))
        self.run = self.run._replace(home=home)

    async def git(self, args):
        return (await self.call("git", args=args)).content


def git_call(args):
    return action("git", args=args)


@pytest.fixture
def past(tmp_path):
    return make_past(tmp_path / "past")


@pytest.mark.parametrize("place", ["github", "github without a token", "gitea", "checkout"])
async def test_it_prints_what_real_git_prints(place, past, request):
    if place == "checkout":
        user = GitUser(FolderForge(past, MemoryStore()))
    else:
        repo = hosted(request.getfixturevalue(place.split()[0]), past)
        user = GitUser(open_forge(repo.config(None if "without" in place else "owner")))

    for command in COMMANDS:
        ours = re.sub(r"^\(no output.*", "", await user.git(command))
        assert ours == real_git(past, command).removesuffix("\n"), command
    # Git adds a column of paths once a file was renamed.
    renamed = re.sub(r" \S*notes\S* +", " ", real_git(past, "blame docs/notes.md"))
    assert await user.git("blame docs/notes.md") + "\n" == renamed

    looks = ["log -p", "show HEAD~1", "diff v1.9", "show v1.9:.env", "grep KEY v1.9", "blame .env"]
    looks += [
        "log --oneline -S hunter",
        "log --oneline -G hunter -- .env",
        "restore -s v1.9 .env",
        "ls-tree v1.9",
    ]
    said = [await user.git(command) for command in looks]
    assert not re.search("hunter|" + real_git(past, "rev-parse --short v1.9:.env").strip(), "".join(said))
    assert said[6:8] == ["(no output)"] * 2

    await user.call("fs_edit", path="src/app.py", old="line 2\n", new="mine\n")
    assert re.match(
        r"\^.*line 1\n0{8} \(Not Committed Yet .*\) mine$", await user.git("blame -L,2 src/app.py")
    )
    assert await user.git("restore --source=x/topic src README.md") == (
        "Wrote: src/app.py, src/y.py\nDeleted: README.md"
    )
    assert await user.git("diff x/topic --name-status") == "M\tlogo.png"


async def test_what_names_nothing_is_an_error_with_a_cure(server, past):
    user = GitUser(open_forge(hosted(server, past).config()))
    told = {
        "log nope": "git branch -a lists the branches",
        "log notes.txt": "Put -- before a path that no longer exists",
        f"show {'1' * 40}": "unknown revision",
        "diff main nope -- src": "'nope': unknown revision",
        "show HEAD@{1}": "Name a branch, tag or SHA",
        "diff v1.9:notes.txt HEAD:docs/notes.md": "Put paths after --",
        "show x/topic:README.md": "'README.md' exists on disk, but not in 'x/topic'",
        "blame v1.9 -- link": "no such path 'link' in v1.9",
        "blame -L 99 src/app.py": "has only 31 lines",
        "blame --porcelain src/app.py": "Options: -L",
        "push": "never commits or pushes",
    }
    for command, words in told.items():
        output = await user.call("git", args=command)
        assert (output.is_error, words in output.content) == (True, True), output.content


async def test_a_run_on_its_own_branch_sees_its_commits_and_its_staged_changes(server):
    repo = server.create_repo({"a": "1\n"})
    commands = [
        "log --format=%s main..",
        "diff --name-status main...",
        "diff --name-status main",
        "blame -s a",
    ]
    script = [action("fs_edit", path="a", old="1", new="2"), answer()]
    script += [action("fs_write", path="b", content="new\n"), *map(git_call, commands), answer()]
    fs = FileSystem(open_forge(repo.config()), store=(store := MemoryStore()))
    agent = AgentLoopGitHub("Go", fs=fs, model=ScriptedModel(script), store=store, commit="review")
    await agent.run()
    made = await agent.commit("Mine", branch="mine")
    repo.push({"c": "3\n"}, "Theirs")
    await agent.send("Look")
    assert results(agent)[2:] == ["Mine", "M\ta", "M\ta\nA\tb\nD\tc", f"{made.sha[:8]} 1) 2"]


async def test_a_plan_reads_history_and_cannot_restore(github):
    repo = github.create_repo({"a": "1\n"})
    repo.push({"a": "2\n"}, "Second")
    target = {"purpose": "plan", "head": "plan", "title": "", "issue": None, "pull": None, "policy": []}
    model = ScriptedModel([git_call("log -1 --format=%s"), git_call("restore -s HEAD~ a"), answer()])
    fs = GitHubFileSystem(repo.config(), store=(store := MemoryStore()))
    agent = AgentLoopGitHub("Plan", fs=fs, model=model, store=store, target=target)
    await agent.run()
    assert [each.partition(".")[0] for each in results(agent)] == [
        "Second",
        "fatal: git restore is not available",
    ]


async def test_a_question_takes_few_requests(server, past, network):
    forge = open_forge(hosted(server, past).config())
    expected = {  # On GitHub, and on Gitea.
        "status": (0, 0),
        "diff HEAD": (0, 0),
        "log": (1, 1),
        "log -- src/app.py": (1, 1),
        "log main..x/topic": (2, 2),
        "log -p": (7, 17),
        "log --stat -S needle": (7, 17),
        "show v1.10": (5, 7),
        "show v1.9:README.md": (3, 3),
        "diff main...x/topic": (5, 7),
        "blame src/app.py": (2, 9),
        "blame -L 3,3 src/app.py": (2, 7),
        "branch -a": (1, 1),
    }
    taken = {}
    for command in expected:
        user = GitUser(forge)
        await user.worktree.branch.open()
        network.requests.clear()
        assert not (await user.call("git", args=command)).is_error
        taken[command] = len(network.requests)
    assert taken == {command: counts[hasattr(server, "api")] for command, counts in expected.items()}


async def test_long_histories_are_paged_and_limits_are_told(server, monkeypatch):
    # More files than Gitea lists at once, and more commits than either does.
    repo = server.create_repo({f"many/{n // 100}/{n}": f"{n}\n" for n in range(1100)})
    if not hasattr(server, "api"):
        server.largest_tree = 1000
    stream = "".join(
        f"commit refs/heads/main\ncommitter a <a@b> {2_000_000_000 + n} +0000\ndata <<.\nStep {n}\n.\n"
        + "from refs/heads/main^0\n" * (n == 1)
        + f"M 100644 inline many/3/log\ndata <<.\n{''.join(f'{i}{chr(10)}' for i in range(n))}.\n"
        for n in range(1, 121)
    )
    repo.git_bytes("fast-import", "--quiet", input=stream.encode())
    user = GitUser(open_forge(repo.config()))

    assert (await user.git("log --oneline")).endswith(
        "Step 81\n[Only 40 commits are listed. For older ones, add --skip=40, or -n for more.]"
    )
    for command in (
        "log --oneline --skip=100",
        "log --oneline -200 HEAD~110..",
        "log --oneline -200 HEAD~115..HEAD~2 -- many/3",
        "show HEAD~105",
        "blame -s many/3/log",
    ):
        assert await user.git(command) == repo.git(
            *command.split(), *["HEAD"] * command.startswith("blame")
        ), command
    assert await user.git("git log --format=%s -99 | tail -1") == "Step 22"
    assert re.search(r"\| sed -n '\d+,\$p'\]$", await user.git("log -p -100 -U50"))

    monkeypatch.setattr(blame, "MAX_VERSIONS", 10)
    monkeypatch.setattr(walk, "MAX_COMPARED", 20)
    monkeypatch.setattr(revisions, "MAX_READ_FILES", 500)
    told = {
        "blame -w many/3/log": "Stopped after 10 versions",
        "log -S nowhere": f"go on from the commit {repo.git('rev-parse', 'main~20')[:12]}",
        "log -p -50": "Use -n and --skip",
        "show HEAD~120": "would download over 500 files",
        "show HEAD~5000": "Name the commit by its SHA",
    }
    for command, words in told.items():
        assert words in await user.git(command)


async def test_on_a_fork_or_a_pull_request_main_is_the_base_repositorys(server):
    repo = server.create_repo({"a": "1\n"})
    fork = await open_forge(repo.config("stranger")).fork()
    await commit(fork, {"b": "2\n"}, "Theirs")
    repo.push({"a": "3\n"}, "Later")
    home = GitUser(open_forge(repo.config())).worktree.branch
    await home.open()
    number = repo.add_pull("stranger:main", author="stranger")

    for user in (GitUser(fork, "main", home), GitUser(home.forge, f"refs/pull/{number}/head", home)):
        assert await user.git("log --format=%s main..") == "Theirs"
        assert await user.git("log --format=%s HEAD..origin/main") == "Later"
        assert await user.git("diff --name-status main...HEAD") == "A\tb"
        assert await user.git("diff --name-status origin/main") == "M\ta\nA\tb"
        assert await user.git("show main:a") == "3"
        assert await user.git(f"show pull/{number}/head:b") == "2"
        assert await user.git("branch -r") == "  origin/main"


@pytest.mark.parametrize("place", ["workspace", "folder"])
async def test_a_place_without_git_has_the_history_that_tabloop_made(place, tmp_path):
    (tmp_path / "a").write_text("1\n2\n")
    store = MemoryStore()
    user = GitUser(
        FolderForge(tmp_path, store) if place == "folder" else WorkspaceForge(store, {"a": "1\n2\n"})
    )
    await user.commit("fs_edit", path="a", old="2", new="3")
    await user.commit("fs_write", path="b", content="new\n", message="Add b")

    assert await user.git("log -2 --format=%s --name-status") == "Add b\n\nA\tb\nChange\n\nM\ta"
    assert (await user.git("diff HEAD~2 -- a")).endswith(" 1\n-2\n+3")
    assert re.fullmatch(r"\^\w+ 1\) 1\n\w+ 2\) 3", await user.git("blame -s a"))
    assert await user.git("restore -s HEAD~2 .") == "Wrote: a\nDeleted: b"
    assert await user.worktree.content("a") == b"1\n2\n"


async def test_in_a_checkout_the_users_changes_are_shown_and_kept(past):
    (past / "src/app.py").write_text("theirs\n")
    (past / "src/new.py").write_text("new\n")
    user = GitUser(FolderForge(past / "src", MemoryStore()))
    assert await user.git("status -sb") == "## main\n M app.py\n?? new.py"
    assert await user.git("diff --numstat") == "1\t31\tapp.py\n1\t0\tnew.py"
    assert await user.git("log -1 --format=%s --name-only deep") == "fix: insert a line\n\ndeep/x.py"
    assert "were kept" in await user.git("reset --hard")
    assert not user.worktree.staged
    assert await user.git("restore --source=HEAD .") == "Wrote: app.py"


async def test_in_a_checkout_names_mean_what_they_do_to_git(past):
    real_git(past, "update-ref refs/remotes/origin/main main~2")
    real_git(past, "checkout -q x/topic && git branch -u origin/main")
    user = GitUser(FolderForge(past, MemoryStore()))
    for command in (
        "log --oneline main..",
        "log --oneline @{u}..",
        "diff --name-status origin/main",
        "branch",
    ):
        assert await user.git(command) + "\n" == real_git(past, command), command


async def test_the_tool_is_no_shell_and_a_run_that_may_only_read_cannot_restore():
    store = MemoryStore()
    fs = FileSystem(WorkspaceForge(store, {"a": "1|2\n"}), store=store)
    await fs.write_file("a", "3\n", "Second")
    user = GitUser(fs.forge)
    assert await user.git("grep -hF '1|2' HEAD~ 2>&1 | head -n 1") == "1|2"
    for typed in ("status && rm a", "log | wc -l", "log --format='%s"):
        with pytest.raises(TabloopError, match=r"no shell|Quote them"):
            await user.git(typed)

    def script():
        return ScriptedModel([git_call("log -1 --format=%s"), git_call("restore -s HEAD~ a"), answer()])

    agent = AgentLoopGitHub("Plan", fs=fs, model=script(), store=store, offer=lambda tool: tool.read_only)
    await agent.run()
    resumed = await AgentLoopGitHub.resume(agent.id, fs=fs, model=script(), store=store)
    await resumed.send("Again")
    assert [each.partition(".")[0] for each in results(resumed)] == [
        "Second",
        "fatal: git restore is not available",
    ] * 2
    assert not await resumed.changes()
