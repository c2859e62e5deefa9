"""`ignored` agrees with `git check-ignore`."""

import os
import random
import subprocess

import pytest

from tabloop.forges.ignore import ignored
from tabloop.fs import open_file_system
from tests.fs.places import put

PATTERNS = [
    *(
        "*",
        "*/",
        "**",
        "**/",
        "/*",
        "/",
        "*.go",
        "*.log",
        "a",
        "a/",
        "/a",
        "a/*",
        "a/**",
        "a/**/",
        "a/b",
        "**/b",
    ),
    *(
        "a/**/x.go",
        "*/b",
        "b/",
        "b/*/",
        "x.*",
        "?",
        "??",
        "[ab]",
        "[!a]",
        "[a-c]/",
        "[",
        "[z-a]",
        "x.go  ",
        " x",
    ),
    *(
        "y\\ ",
        "\\#n",
        "#n",
        "\\!n",
        "é",
        "a//",
        "\\",
        "",
        "x**",
        "**.go",
        "[[:digit:]]",
        "./a",
        "***",
        "a/***",
    ),
]
NAMES = ["x.go", "x.log", "c", " x", "y ", "#n", "!n", "é", "1", "["]
FOLDERS = ["", "a/", "b/", "a/b/", "a/a/", "b/a/", "a/b/a/", "d.go/"]


async def test_random_rules_ignore_what_git_ignores(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    paths = [folder + name for folder in FOLDERS for name in NAMES]
    for folder in FOLDERS:
        (tmp_path / folder).mkdir(exist_ok=True)
    chance = random.Random(1)
    for _ in range(300):
        rules = {}
        for folder in ("", "a/", "a/b/"):
            lines = [
                chance.choice(["", "", "!"]) + each for each in chance.sample(PATTERNS, chance.randrange(5))
            ]
            text = chance.choice(["", "\ufeff"]) + chance.choice(["\n", "\r\n"]).join(lines)
            rules[folder + ".gitignore"] = text.encode()
            (tmp_path / folder / ".gitignore").write_bytes(text.encode())
        command = ["git", "-c", f"core.excludesFile={os.devnull}", "check-ignore", "-z", "--stdin"]
        said = subprocess.run(command, cwd=tmp_path, input="\0".join(paths).encode(), capture_output=True)
        assert await ignored(paths, rules) == set(said.stdout.decode().split("\0")) - {""}, rules


@pytest.mark.parametrize(
    "rules", ["*\n!*.go\n!*/\n", "/*\n!/a\n/a/*\n!/a/b\n", "a/**\n!a/**/\n!*.log\n", "*/\n!b/\n"]
)
async def test_a_folder_that_is_no_checkout_shows_what_git_would(tmp_path, rules):
    root = tmp_path / "plain"
    put(root, {folder + name: "" for folder in FOLDERS for name in NAMES} | {".gitignore": rules})
    ours = await open_file_system({"forge": "folder", "path": str(root)}).paths()
    subprocess.run(["git", "init", "-q", root], check=True)
    command = ["git", "ls-files", "-z", "--others", "--exclude-per-directory=.gitignore"]
    assert ours and set(ours) == set(subprocess.check_output(command, cwd=root).decode().split("\0")) - {""}
