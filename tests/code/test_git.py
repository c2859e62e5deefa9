"""git in CPython's shell. tests/browser/test_sandbox_git.py has the tab's side."""

import pytest

from tabloop.tools.workbench.git.request import answer_git
from tests.code.git_cases import FILES, SCRIPTS, quiet, with_real_git
from tests.code.scenario import play


def shell(command):
    return ["shell", {"command": command}]


@pytest.mark.parametrize("name", SCRIPTS)
async def test_it_prints_what_real_git_prints(name, tmp_path):
    [result] = (await play(FILES, [shell(quiet(SCRIPTS[name]))]))["results"]
    assert "".join(result.partition("\nend")[:2]) + "\n" == with_real_git(tmp_path / "real", SCRIPTS[name])


async def test_it_sees_earlier_calls_and_its_changes_are_staged():
    edit = ["fs_edit", {"path": "README.md", "old": "Title", "new": "Name"}]
    calls = [edit, shell("git diff -U0 && git restore . && git mv src/other.py a.py && git rm -q logo.png")]
    run = await play(FILES, calls)
    assert "@@ -1 +1 @@\n-# Title\n+# Name\n" in run["results"][1]
    assert run["changes"] == {"a.py": "moved", "logo.png": "deleted"}


async def test_a_secret_that_the_model_has_not_read_stays_out_of_reach():
    files = {".env": "KEY=hunter2\n", "old/.npmrc": "KEY=hunter2\n", "a": "KEY\n"}
    looks = "git diff; git diff --stat; git grep KEY; git show HEAD:.env; git show HEAD:old/.npmrc"
    takes = "git restore .; git checkout -- old; git reset --hard; git mv .env b; git rm .env"
    takes += "; cat .env old/.npmrc b"
    calls = [
        shell("git status -s; echo clean"),
        ["fs_delete", {"path": "old/.npmrc"}],
        shell(f"{looks}; {takes}"),
        ["fs_write", {"path": "old/.npmrc", "content": "KEY=mine\n"}],
        shell(f"{looks}; {takes}"),
    ]
    run = await play(files, calls)
    assert run["results"][0].startswith("clean")
    assert "hunter2" not in "".join(run["results"])
    assert "old/.npmrc may hold secrets, so it cannot be restored" in run["results"][2]
    assert run["changes"] == {"old/.npmrc": "modified"}


async def test_what_it_cannot_do_it_explains():
    told = {
        "add -A": "no index",
        "commit -m x": "never commits or pushes. Leave your changes in the files",
        "stash": "run_tests tells",
        "log -L 1,2:a": "git blame -L",
        "diff HEAD~1": "unknown revision",
        "log --since=whenever": "2 weeks ago",
        "checkout -b x": "stays on one branch",
        "diff --word-diff": "own in the sandbox",
        "show HEAD:../x": "outside repository",
        "grep -E '('": "regular expression is invalid",
        "init": "git init is not available",
    }
    run = await play({"a": ""}, [shell(f"git {args}") for args in told])
    for result, words in zip(run["results"], told.values(), strict=True):
        assert words in result
    assert run["failed"] == [False] + [True] * (len(told) - 1)


async def test_a_repository_that_a_command_makes_gets_the_real_git():
    use = "git init -q && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m mine"
    use += " && git log --format=%s"
    run = await play({"a": ""}, [shell(f"cd $(mktemp -d) && {use}"), shell(f"mkdir in && cd in && {use}")])
    assert run["results"] == ["mine", "mine"]


@pytest.mark.parametrize(
    "params",
    [{}, {"args": "status"}, {"args": [1]}, {"args": ["x" * 6_000_000]}, {"cwd": "/tmp"}, {"root": ""}],
    ids=lambda params: repr(params)[:20],
)
async def test_a_malformed_request_is_refused_before_any_file_is_looked_at(params):
    request = params and {"args": ["status"], "cwd": "/repository", "root": "/repository"} | params
    answer = await answer_git(pytest.fail, pytest.fail, None, request)
    assert (answer["status"], answer["stdout"], answer["written"]) == (128, b"", [])
