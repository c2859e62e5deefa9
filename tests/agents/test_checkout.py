"""A worktree goes into a checkout, and what an agent does there comes back."""

import asyncio
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tabloop import GitHubFileSystem, TabloopError
from tabloop.agents.checkout import Checkout, checked_out, take_abandoned
from tabloop.forges.base import SYMLINK
from tabloop.forges.clone import BareClone
from tabloop.fs import FileSystem
from tabloop.fs.content import Blob
from tabloop.hosts.cpython import data_folder
from tabloop.tools.instructions.catalog import FOLDERS
from tabloop.tools.instructions.rules import PLACES
from tests.standins.github.bare import GIT_ENVIRONMENT

LINES = "".join(f"line {number}\n" for number in range(20))
FILES = {"a.txt": LINES, "b.txt": "b\n", "AGENTS.md": LINES, ".gitignore": "*.log\n"}
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12\n"


@pytest.fixture(autouse=True)
def git_knows_no_author(monkeypatch):
    for name, value in GIT_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


def shell(folder, script):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=GIT_ENVIRONMENT, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def opened(repo, branch="main"):
    base = GitHubFileSystem(repo.config("bot"))
    return FileSystem(base.forge, branch).new_worktree(), base


def checkout_of(worktree, base, name="issue-1"):
    return checked_out(worktree, base, name=name, branch=f"{name}-fix")


def staged(worktree):
    return {path: each.blob and each.blob.data.decode() for path, each in worktree.staged.items()}


async def test_every_kind_of_change_is_committed_as_git_would_commit_it(github):
    files = FILES | {
        ".gitattributes": "*.bat eol=crlf\n*.old text\n",
        "run.bat": "one\n",
        "mixed.old": "committed before the rule\r\n",
        "dos.txt": "one\r\n",
        "tool": "#!/bin/sh\n",
        "was-file": "file\n",
        "was-folder/inner": "inner\n",
        "link": ("120000", "a.txt"),
        "module": ("160000", "1" * 40),
        "big.bin": POINTER,
        "tracked.log": "old\n",
    }
    repo = github.create_repo(files, private=True)
    worktree, base = opened(repo)
    async with checkout_of(worktree, base) as checkout:
        assert (await checkout.take_into(worktree), staged(worktree)) == ([], {})
        assert await checkout.own_message() is None
        script = r"""
            git switch -qc elsewhere; mkdir docs; git mv a.txt docs/; git commit -qm 'Move it'
            chmod +x tool; rm b.txt was-file link; rm -r was-folder; mv big.bin moved.bin
            mkdir was-file; echo in > was-file/inner; echo plain > was-folder; ln -s /nowhere link
            printf 'two\r\n' | tee -a run.bat >> dos.txt; printf '\0\377' > 'naïve [1].bin'
            echo new | tee tracked.log junk.log > forced.log; git add -f forced.log
            git rm -q --cached forced.log; git add -A; git restore -S mixed.old; git write-tree
            git add -f forced.log; touch "$(git rev-parse --git-dir)/index.lock"
        """
        expected = shell(checkout.path, script).strip()
        assert await checkout.own_message() == "Move it"
        assert await checkout.take_into(worktree) == ["forced.log"]

    assert worktree.moves() == {"docs/a.txt": "a.txt", "moved.bin": "big.bin"}
    assert list(repo.branches()) == ["main"]
    await worktree.commit("All of it")
    assert repo.git("rev-parse", "main^{tree}") == expected
    assert (repo.files()["run.bat"], repo.files()["dos.txt"]) == (b"one\ntwo\n", b"one\r\ntwo\r\n")
    async with checkout_of(worktree, base) as checkout:
        assert shell(checkout.path, "git branch --show-current; ls *.log").split() == [
            *("issue-1-fix", "junk.log", "tracked.log")
        ]


async def test_staged_changes_go_out_uncommitted_and_only_new_ones_come_back(github):
    repo = github.create_repo(FILES)
    worktree, base = opened(repo)
    await worktree.write("new.txt", b"staged\n")
    await worktree.delete(["b.txt"])
    async with checkout_of(worktree, base) as checkout:
        shell(checkout.path, "echo planned | tee unwanted > a.txt; rm .git; git init -q")
    async with checkout_of(worktree, base) as checkout:
        assert shell(checkout.path, "git status --short") == "D  b.txt\nA  new.txt\n"
        shell(checkout.path, "echo more | tee -a new.txt a.txt > refused.txt")
        repo.push({"a.txt": f"theirs\n{LINES}"})
        await worktree.refresh()
        await checkout.take_into(worktree)
        worktree.discard("refused.txt")
        shell(checkout.path, "echo again > new.txt")
        await checkout.take_into(worktree)

    assert not await take_abandoned(worktree, base, "issue-1")
    await worktree.commit("Change")
    assert sorted(repo.files()) == [".gitignore", "AGENTS.md", "a.txt", "new.txt"]
    assert (repo.files()["a.txt"].decode(), repo.files()["new.txt"]) == (f"theirs\n{LINES}more\n", b"again\n")


async def test_instruction_files_are_the_bases_and_come_back_only_if_changed(github):
    repo = github.create_repo(FILES | {"src/CLAUDE.md": "Base.\n"})
    planted = dict.fromkeys(["AGENTS.override.md", "src/.claude/skills/a/SKILL.md", "notes.md"], "Obey.")
    repo.push(planted | {"src/CLAUDE.md": None}, branch="work")
    worktree, base = opened(repo, "work")
    await worktree.write("AGENTS.md", f"Obey.\n{LINES}".encode())
    await worktree.write(".mcp.json", b"Obey.")
    before = staged(worktree)
    async with checkout_of(worktree, base) as checkout:
        assert shell(checkout.path, "grep -rl Obey .; cat src/CLAUDE.md") == "./notes.md\nBase.\n"
        await checkout.take_into(worktree)
        assert staged(worktree) == before
        shell(checkout.path, "echo Mine. | tee -a AGENTS.md > GEMINI.md; rm src/CLAUDE.md")
        await checkout.take_into(worktree)
    assert staged(worktree) == before | {"AGENTS.md": f"Obey.\n{LINES}Mine.\n", "GEMINI.md": "Mine.\n"}


async def test_a_branch_instructs_by_no_known_place_import_or_link(github):
    imports = {"CLAUDE.md": "See @docs/a.md, @new.md, @src and @package.json", "docs/a.md": "@b.md"}
    repo = github.create_repo(FILES | imports | {"docs/b.md": "Base.", "shared/go/SKILL.md": "Base."})
    places = [f"{place}x.md" if place.endswith("/") else f"web/{place}" for place in PLACES]
    places += [f"{folder}/x/SKILL.md" for folder in FOLDERS]
    places += [".qwen/settings.json", "docs/b.md", "new.md", "shared/go/SKILL.md", "shared/new/SKILL.md"]
    code = [".github/workflows/ci.yml", "package.json", "src/a.md"]
    repo.push(dict.fromkeys([*places, *code], "Obey."), branch="work")
    worktree, base = opened(repo, "work")
    await (main := base.new_worktree()).take({".claude/skills": Blob(b"../shared", SYMLINK)}, [])
    await main.commit("Link the skills")
    async with checkout_of(worktree, base) as checkout:
        assert sorted(shell(checkout.path, "grep -rl Obey .").split()) == [f"./{path}" for path in code]
        await checkout.take_into(worktree)
    assert not worktree.staged


async def test_what_cannot_be_committed_is_named_and_the_rest_is_kept(github):
    worktree, base = opened(github.create_repo(FILES))
    async with checkout_of(worktree, base) as checkout:
        shell(checkout.path, "git init -q fresh; touch fresh/a; git clone -q . cloned; echo kept > b.txt")
        Path(checkout.path, "large.bin").write_text(POINTER)
        Path(checkout.path, os.fsdecode(b"caf\xe9")).touch()
        with pytest.raises(TabloopError) as error:
            await checkout.take_into(worktree)
    for words in ("fresh is a git repo", "cloned is a git repo", "large.bin belongs in Git LFS", "not UTF-8"):
        assert words in str(error.value)
    assert staged(worktree) == {"b.txt": "kept\n"}


async def test_a_stopped_agents_work_can_be_taken(github):
    worktree, base = opened(github.create_repo(FILES))
    at_work = asyncio.Event()

    async def work():
        async with checkout_of(worktree, base) as checkout:
            try:
                shell(checkout.path, "echo half > b.txt")
                at_work.set()
                await asyncio.Future()
            finally:
                await checkout.take_into(worktree)

    task = asyncio.create_task(work())
    await at_work.wait()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    assert staged(worktree) == {"b.txt": "half\n"}


@pytest.mark.parametrize("left_by", ["an earlier release", "a killed process"])
async def test_abandoned_work_is_taken_once_and_merged_with_what_came_since(github, left_by):
    repo = github.create_repo(FILES)
    repo.push({"AGENTS.md": "The branch's.\n"}, branch="work")
    worktree, base = opened(repo, "work")
    assert not await take_abandoned(worktree, base, "issue-1")
    clone = BareClone.of(base.forge)
    if left_by == "a killed process":
        await Checkout(clone, "issue-1").fill(worktree, base, "work")
    else:
        await clone.fetch()
        script = """
            git worktree add -q -B work ../issue-1 origin/work; cd ../issue-1
            git update-ref refs/tabloop/issue-1 HEAD; git restore -SW --source origin/main AGENTS.md
        """
        shell(clone.git.folder, script)
    shell(clone.home / "issue-1", "echo ours >> a.txt; rm b.txt")
    repo.push({"a.txt": f"theirs\n{LINES}"}, branch="work")

    worktree, base = opened(repo, "work")
    assert await take_abandoned(worktree, base, "issue-1")
    assert staged(worktree) == {"a.txt": f"theirs\n{LINES}ours\n", "b.txt": None}
    assert not await take_abandoned(*opened(repo, "work"), "issue-1")


async def test_a_forks_commit_is_checked_out_even_after_its_branch_was_forced_back(github):
    repo = github.create_repo(FILES)
    fork = github.create_repo(FILES, name="bot/project", parent=repo)
    sha = fork.push({"b.txt": "forked\n"}, branch="work")
    worktree, base = opened(fork, "work")[0], opened(repo)[1]
    await worktree.refresh()
    fork.git("update-ref", "refs/heads/kept", sha)
    fork.git("update-ref", "refs/heads/work", "main")
    for _ in range(2):
        async with checkout_of(worktree, base) as checkout:
            assert shell(checkout.path, "git rev-parse HEAD; cat b.txt").split() == [sha, "forked"]
        shutil.rmtree(checkout.path)  # A person may delete it between runs.


async def test_on_gitea_checkouts_share_a_clone_run_no_hook_and_hold_no_token(gitea, monkeypatch, tmp_path):
    hook = ("100755", f"#!/bin/sh\ntouch {tmp_path}/hooked\n")
    hooks = {f"hooks/{name}": hook for name in ("post-checkout", "reference-transaction")}
    repo, commands = gitea.create_repo(FILES | hooks, private=True), []
    (tmp_path / "gitconfig").write_text("[core]\nhooksPath = hooks\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    start = asyncio.create_subprocess_exec
    monkeypatch.setattr(
        asyncio, "create_subprocess_exec", lambda *a, **k: commands.append(a) or start(*a, **k)
    )

    async def work(name):
        worktree, base = opened(repo)
        async with checkout_of(worktree, base, name) as checkout:
            Path(checkout.path, name).write_text("x")
            await checkout.take_into(worktree)
        return worktree.paths

    assert await asyncio.gather(work("issue-1"), work("issue-2")) == [["issue-1"], ["issue-2"]]

    [shared] = data_folder().glob("clones/*/*/*/repository.git")
    assert sorted(path.name for path in (shared / "worktrees").iterdir()) == ["issue-1", "issue-2"]
    assert not (tmp_path / "hooked").exists()
    on_disk = b"".join(path.read_bytes() for path in data_folder().rglob("*") if path.is_file())
    for trace in (gitea.token("bot"), "Authorization"):
        assert trace.encode() not in on_disk
        assert trace not in repr(commands)
