"""The goals, and how each is checked: by the answer, and by every file of the resulting tree."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from tests.support import source_package

PROJECT = ("toolz", "1.2.0")

Tree = Mapping[str, bytes]


@dataclass(frozen=True)
class Goal:
    kind: str
    text: str
    answer: str = ""
    """What the answer must hold."""
    changes: Mapping[str, bytes | None] = field(default_factory=dict)
    """The files that must change; None deletes. All others must stay as they are."""

    def fault(self, answer: str, before: Tree, after: Tree) -> str | None:
        """Why the goal was missed, or None if it was met. Space at the end of a file is forgiven."""
        # An answer that pastes a whole listing or file has not found anything.
        if self.answer and (len(answer) > 250 or not re.search(rf"\b{re.escape(self.answer)}\b", answer)):
            return f"the answer is not {self.answer}: {answer[:80]!r}"
        wanted = {**before, **self.changes}
        for path in sorted({*wanted, *after}):
            expected, found = wanted.get(path), after.get(path)
            if path in self.changes and expected and found:
                expected, found = expected.rstrip(), found.rstrip()
            if expected != found:
                return f"{path} is {'missing' if found is None else 'there' if expected is None else 'wrong'}"
        return None


def project() -> Path:
    return source_package(*PROJECT)


def read_tree(folder: Path) -> Tree:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def create(text: str, path: str, content: str) -> Goal:
    return Goal("create", text, changes={path: content.encode()})


def delete(text: str, *paths: str) -> Goal:
    return Goal("delete", text, changes=dict.fromkeys(paths))


def copy_in(tree: Tree, text: str, path: str, to: str) -> Goal:
    return Goal("copy", text, changes={to: tree[path]})


def edit_in(tree: Tree, text: str, path: str, old: str, new: str) -> Goal:
    return Goal("edit", text, changes={path: tree[path].replace(old.encode(), new.encode())})


def goals(tree: Tree) -> list[Goal]:
    copy, edit = partial(copy_in, tree), partial(edit_in, tree)
    return [
        Goal("find", "Which file defines the function countby?", "recipes.py"),
        Goal("find", "Find the file in which the class TlzLoader is defined.", "_build_tlz.py"),
        Goal("find", "Which file contains the text __no__default__?", "utils.py"),
        Goal("find", "Where is the function dissoc defined? Give the path.", "toolz/dicttoolz.py"),
        Goal("read", "What is the lowest Python version that pyproject.toml allows?", "3.9"),
        Goal("read", "Which year is in the copyright line of the licence?", "2013"),
        Goal("read", "What is the name of the only function in toolz/utils.py?", "raises"),
        Goal("read", "Read setup.cfg and tell me the name of its section.", "egg_info"),
        create("Create NOTES.md with the text: Release on Friday", "NOTES.md", "Release on Friday"),
        create(
            "Add a file docs/owner.txt that holds just the word maintainers.", "docs/owner.txt", "maintainers"
        ),
        create("Make a module toolz/limits.py whose only line is DEPTH = 8", "toolz/limits.py", "DEPTH = 8"),
        copy("Copy setup.cfg to setup.cfg.bak.", "setup.cfg", "setup.cfg.bak"),
        copy(
            "Make an exact copy of toolz/utils.py called toolz/helpers.py.",
            "toolz/utils.py",
            "toolz/helpers.py",
        ),
        copy("Copy MANIFEST.in to backup/MANIFEST.in.", "MANIFEST.in", "backup/MANIFEST.in"),
        edit("In setup.cfg, change tag_date from 0 to 1.", "setup.cfg", "tag_date = 0", "tag_date = 1"),
        edit("Change the year 2013 to 2014 in LICENSE.txt.", "LICENSE.txt", "2013", "2014"),
        edit(
            "In toolz/utils.py, rename the parameter lamda to func everywhere.",
            "toolz/utils.py",
            "lamda",
            "func",
        ),
        delete("Delete AUTHORS.md.", "AUTHORS.md"),
        delete("Remove the test file test_tlz.py.", "toolz/tests/test_tlz.py"),
        delete("Delete both setup.cfg and MANIFEST.in.", "setup.cfg", "MANIFEST.in"),
    ]
