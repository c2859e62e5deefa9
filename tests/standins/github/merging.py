"""A pull request's diff and its merge, by real git."""

import re
import subprocess

from tests.standins.github.bare import GIT_ENVIRONMENT

LONGEST_PATCH_LINES = 3000
STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}


def merged_tree(repo, ours, theirs):
    """None on a conflict."""
    command = ["git", "--git-dir", repo.path, "merge-tree", "--write-tree", ours, theirs]
    result = subprocess.run(command, capture_output=True, env=GIT_ENVIRONMENT)
    assert result.returncode in (0, 1), result.stderr
    return None if result.returncode else result.stdout.decode().strip()


def merge_commit(repo, ours, theirs, message, *, squash=False):
    """None on a conflict."""
    tree, parents = merged_tree(repo, ours, theirs), ["-p", ours] + ([] if squash else ["-p", theirs])
    author = ("-c", "user.name=GitHub", "-c", "user.email=noreply@example.test")
    return tree and repo.git(*author, "commit-tree", tree, *parents, "-m", message)


def changed_files(repo, base, head):
    """As GitHub lists them: a binary file has no patch, and a huge one has no counts either."""
    compare = ("diff", "-M", f"{base}...{head}")
    words = iter(repo.git_bytes(*compare, "--name-status", "-z").decode(errors="replace").split("\0")[:-1])
    diff = repo.git_bytes(*compare).decode(errors="replace")
    sections, files = iter(re.split(r"^diff --git ", diff, flags=re.M)[1:]), []
    for code in words:
        file = {"status": STATUSES[code[0]]} | ({"previous_filename": next(words)} if code[0] == "R" else {})
        texts = [next(sections) for _ in range(2 if code == "T" else 1)]
        patch = "".join(text[text.index("\n@@") + 1 :] for text in texts if "\n@@" in text).removesuffix("\n")
        if patch.count("\n") > LONGEST_PATCH_LINES:
            patch = ""
        file |= {"filename": next(words), "additions": patch.count("\n+"), "deletions": patch.count("\n-")}
        files.append(file | ({"patch": patch} if patch else {}))
    return files


def shows_line(patch, line, side):
    sign = "-" if side == "LEFT" else r"\+"
    hunks = re.findall(rf"^@@[^@]*? {sign}(\d+)(?:,(\d+))? ", patch, re.M)
    return any(int(start) <= line < int(start) + int(count or 1) for start, count in hunks)


def hunk_to(patch, line, side):
    """The hunk that shows a line, from its header down to that line."""
    sign, other = ("-", "+") if side == "LEFT" else (r"\+", "-")
    for hunk in re.split(r"^(?=@@)", patch, flags=re.M):
        if shows_line(hunk, line, side):
            header, *rows = hunk.splitlines()
            ends = [index for index, row in enumerate(rows, 1) if row[:1] not in (other, "\\")]
            return "\n".join([header, *rows[: ends[line - int(re.search(rf" {sign}(\d+)", header)[1])]]])
    return ""
