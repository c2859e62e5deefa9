"""Merges and patches, checked by real git."""

import os
import random
import subprocess

from tabloop.fs import GitHubFileSystem
from tabloop.fs.lines import hunks, merge_lines
from tests.fs.places import git, put
from tests.support import ROOT

ROUNDS = 5000 if os.environ.get("LONG") else 200


def changed(lines, rng, fresh):
    lines = list(lines)
    for _ in range(rng.randint(1, 3)):
        start = rng.randint(0, len(lines))
        lines[start : start + rng.randint(0, 3)] = [fresh() for _ in range(rng.randint(0, 3))]
    return lines


def git_merge(folder, base, ours, theirs):
    put(folder, {"base": base, "ours": ours, "theirs": theirs})
    done = subprocess.run(
        ["git", "merge-file", "-p", "ours", "base", "theirs"], cwd=folder, capture_output=True
    )
    return None if done.returncode else done.stdout


def test_merges_and_conflicts_are_those_of_git(tmp_path):
    rng, outcomes = random.Random(1), set()

    def fresh():
        return b"%f%s" % (rng.random(), rng.choice([b"\n", b"\r\n", b"\xe9\r\r\n"]))

    for _ in range(ROUNDS):
        base = [fresh() for _ in range(rng.randint(0, 30))]
        sides = [b"".join(lines) for lines in (base, changed(base, rng, fresh), changed(base, rng, fresh))]
        if rng.random() < 0.2:
            sides = [side.rstrip() for side in sides]
        merged = merge_lines(*sides)
        assert merged == git_merge(tmp_path, *sides), sides
        outcomes.add(merged is None)
    assert outcomes == {True, False}


def test_where_lines_repeat_nearly_every_outcome_is_still_that_of_git(tmp_path):
    """Repeated lines can be aligned in more than one way, and git does not always choose as we do."""
    rng, both, different = random.Random(2), 0, 0
    source = (ROOT / "LICENSE").read_bytes().splitlines(True) + b"\n    return x\n\n\n}\n".splitlines(
        True
    ) * 4
    for _ in range(ROUNDS):
        base = rng.sample(source, 40)
        edits = [changed(base, rng, lambda: b"%f\n" % rng.random()) for _ in range(2)]
        sides = [b"".join(lines) for lines in (base, *edits)]
        ours, gits = merge_lines(*sides), git_merge(tmp_path, *sides)
        both += ours is not None and ours == gits
        different += ours != gits
    assert both > ROUNDS / 3
    assert different < ROUNDS / 20


def test_edits_far_apart_in_a_repetitive_file_merge_as_in_git(tmp_path):
    for period in (1, 3, 50):
        base = [b"%d\n" % (n % period) for n in range(2100)]
        ours, theirs = list(base), list(base)
        ours[1] = ours[-2] = b"ours\n"
        theirs[1000] = b"theirs\n"
        sides = [b"".join(lines) for lines in (base, ours, theirs)]
        assert merge_lines(*sides) == git_merge(tmp_path, *sides) is not None


def test_hunks_rebuild_the_new_lines_however_repetitive_or_long():
    rng = random.Random(3)
    pairs = [[rng.choices([b"a", b"b", b"c", b"d"], k=rng.randint(0, 12)) for _ in "ab"] for _ in range(2000)]
    numbers = [b"%d" % n for n in range(100_000)]
    pairs.append([numbers, [line if n % 2 else b"x" for n, line in enumerate(numbers)]])
    pairs.append([[b"a", b"b"] * 50_000, [b"b", b"b", b"a"] * 50_000])
    for old, new in pairs:
        rebuilt, position = [], 0
        for start, end, lines in hunks(old, new):
            rebuilt += old[position:start] + lines
            position = end
        assert rebuilt + old[position:] == new


async def test_git_apply_takes_the_patch_and_gives_the_tree_of_the_commit(github, tmp_path):
    numbered = "".join(f"{n}\n" for n in range(40))
    repo = github.create_repo(
        {
            "far apart.txt": numbered,
            "crlf": b"a\r\nb\r\n",
            "latin": b"caf\xe9\nend",
            "image": bytes(range(256)) * 9,
            "gone/binary": b"\0gone",
            "gone/empty": "",
            "mode only": "x",
            "link": ("120000", "crlf"),
            "moved link": ("120000", "crlf"),
            "becomes": "a file",
            "module": ("160000", "1" * 40),
        }
    )
    git(tmp_path, "clone", "-q", repo.path, "clone")
    fs = GitHubFileSystem(repo.config())
    worktree = fs.new_worktree()
    with fs.using(worktree):
        for path in ("gone/binary", "gone/empty", "link", "becomes", "module"):
            await fs.delete_file(path)
        await fs.move("moved link", "d/link")
        await fs.write_file("mode only", "x", executable=True)
        written = {
            "far apart.txt": "first\n"
            + numbered.replace("\n20\n", "\n").replace("\n24\n", "\nx\ny\n")
            + "no end",
            "crlf": b"a\r\nB\r\n",
            "latin": b"caf\xe9\nend\n",
            "image": bytes(range(255)) * 9,
            "link": "now a file",
            "becomes/folder": "-- a\n++ b\n",
            "empty new": "",
            'é "quoted"\\\ttab\nline ': b"\0",
            'é "text"\t': "x\n",
        }
        for path, content in written.items():
            await fs.write_file(path, content)
    git(tmp_path / "clone", "apply", "--index", input=await worktree.patch())
    await worktree.commit("All of it")
    assert git(tmp_path / "clone", "write-tree") == repo.git("rev-parse", "main^{tree}")
