"""Discarding one hunk gives the bytes that `git apply -R` of that hunk does."""

import itertools
import random
import re
import subprocess

import pytest

from tabloop.fs.comparison import FileComparison
from tabloop.fs.content import Blob

# U+0A0A and U+0100 U+0A00 put the bytes of a line feed into UTF-16 where no line ends.
ENCODINGS = {
    "utf-8": ("", "é\u2028\r"),
    "utf-8 with a mark": ("\ufeff", "é"),
    "cp1252": ("", "é€"),
    "utf-16-le": ("\ufeff", "\u0a0a\u0a00\u0100"),
    "utf-16-be": ("\ufeff", "\u0100\u0a00"),
    "utf-32-le": ("\ufeff", "\u0a00😀"),
}


def versions(rng, odd):
    """Two texts with mixed line ends, each with or without the last one."""
    numbers = itertools.count()

    def fresh():
        return f"{odd} line {next(numbers)}" + rng.choice(["\n", "\r\n"])

    old = [fresh() for _ in range(50)]
    new = list(old)
    for start in sorted(rng.sample([0, *range(1, 50, 4), 50], 4), reverse=True):
        new[start : start + rng.randint(0, 2)] = [fresh() for _ in range(rng.randint(0, 2))]
    return ["".join(lines).removesuffix(rng.choice(["", "\n"])) for lines in (old, new)]


def without_each_hunk(folder, old, new):
    for name, text in ("old", old), ("new", new):
        (folder / name).write_bytes(text.encode())
    git = ["git", "-c", "core.autocrlf=false"]
    diff = subprocess.run([*git, "diff", "--no-index", "-U3", "old", "new"], cwd=folder, capture_output=True)
    for hunk in re.split(rb"(?m)^(?=@@ )", diff.stdout)[1:]:
        (folder / "file").write_bytes(new.encode())
        patch = b"--- a/file\n+++ b/file\n" + hunk
        subprocess.run([*git, "apply", "-R", "--whitespace=nowarn"], cwd=folder, input=patch, check=True)
        yield (folder / "file").read_bytes().decode()


@pytest.mark.parametrize("name", ENCODINGS)
def test_each_hunk_goes_back_as_git_takes_it_back(name, tmp_path):
    (mark, odd), rng, checked = ENCODINGS[name], random.Random(name), 0

    def stored(text):
        return (mark + text).encode(name.split()[0])

    for _ in range(15):
        old, new = versions(rng, odd)
        file = FileComparison("file", Blob(stored(old), "100644"), Blob(stored(new), "100644"))
        ours = [file.without_hunk(hunk["line"]) for hunk in file.hunks()]
        assert ours == [stored(text) for text in without_each_hunk(tmp_path, old, new)]
        checked += len(ours) > 1
    assert checked > 10
