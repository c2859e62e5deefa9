"""What real git makes of the changes that the page shows."""

import re
import subprocess
import tempfile
from pathlib import Path

from tests.standins.github.bare import GIT_ENVIRONMENT

CONFLICT = object()


def git(folder, *arguments, input=None):
    command = ["git", "-c", "user.name=judge", "-c", "user.email=judge@example.test", *arguments]
    return subprocess.run(command, cwd=folder, input=input, capture_output=True, env=GIT_ENVIRONMENT)


def sides(change):
    """The file before and after, from the diff alone. Files are short enough for it to show every line."""
    rows = change.diff.splitlines(keepends=True)[3:]
    before, after = ("".join(row[1:] for row in rows if row[0] in f" {mark}").encode() for mark in "-+")
    return before or None, after or None


def tokens(*contents):
    return {token for content in contents for token in re.findall(rb"token\d+", content or b"")}


def merge(base, ours, theirs, *options):
    """A file's content, None if it is deleted, or `CONFLICT`."""
    if theirs in (base, ours):
        return ours
    if ours is None or theirs is None or base is None:
        return {(): CONFLICT, ("--ours",): ours, ("--theirs",): theirs}[options]
    with tempfile.TemporaryDirectory() as folder:
        for name, content in {"ours": ours, "base": base, "theirs": theirs}.items():
            Path(folder, name).write_bytes(content)
        done = git(folder, "merge-file", "-p", *options, "ours", "base", "theirs")
    return CONFLICT if done.returncode else done.stdout


def revert(repo, branch, sha):
    """The branch's files after `git revert`, or `CONFLICT`."""
    with tempfile.TemporaryDirectory() as folder:
        assert git(folder, "clone", "--branch", branch, str(repo.path), ".").returncode == 0
        if git(folder, "revert", "--no-commit", sha).returncode:
            return CONFLICT
        return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}
