"""A goal, and how it is checked: by the answer, and by every file of the resulting tree."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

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


def rename_in(tree: Tree, text: str, path: str, to: str) -> Goal:
    return Goal("rename", text, changes={path: None, to: tree[path]})


def append_in(tree: Tree, text: str, path: str, line: str) -> Goal:
    assert tree[path].endswith(b"\n") and not tree[path].endswith(b"\n\n"), path
    return Goal("append", text, changes={path: tree[path] + line.encode() + b"\n"})
