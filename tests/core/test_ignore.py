"""Ignore rules work on either host. tests/fs/test_ignore_against_git.py has the fine points."""

from tabloop.forges.ignore import ignored


async def test_the_nearest_file_decides_but_cannot_reopen_an_ignored_folder():
    rules = {".gitignore": b"*.log\nbuild/\n", "a/.gitignore": b"!keep.log\n", "build/.gitignore": b"!x\n"}
    paths = ["x.log", "a/keep.log", "a/x.log", "build/x", "a/build", "b/build/"]
    assert await ignored(paths, rules) == {"x.log", "a/x.log", "build/x", "b/build/"}
    assert await ignored(paths, {}) == set()
