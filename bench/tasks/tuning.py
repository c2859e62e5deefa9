"""The goals to try prompts and tool descriptions on."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.tasks.goals import Goal, Tree, append_in, copy_in, create, delete, edit_in, rename_in
from tests.support import source_package


def project() -> Path:
    return source_package("toolz", "1.2.0")


def goals(tree: Tree) -> list[Goal]:
    copy, edit = partial(copy_in, tree), partial(edit_in, tree)
    rename, append = partial(rename_in, tree), partial(append_in, tree)
    manifest = "MANIFEST.in"

    def remove(text: str, path: str, line: str) -> Goal:
        return replace(edit(text, path, f"{line}\n", ""), kind="remove")

    def derive(text: str, path: str, content: str) -> Goal:
        return replace(create(text, path, content), kind="derive")

    def fix(text: str, path: str, old: str, new: str) -> Goal:
        return replace(edit(text, path, old, new), kind="fix")

    return [
        Goal("find", "Which file defines the function countby?", "recipes.py"),
        Goal("find", "Find the file in which the class TlzLoader is defined.", "_build_tlz.py"),
        Goal("read", "Which year is in the copyright line of the licence?", "2013"),
        Goal("read", "What is the name of the only function in toolz/utils.py?", "raises"),
        create("Create NOTES.md with the text: Release on Friday", "NOTES.md", "Release on Friday"),
        create("Make a module toolz/limits.py whose only line is DEPTH = 8", "toolz/limits.py", "DEPTH = 8"),
        copy("Copy MANIFEST.in to backup/MANIFEST.in.", manifest, "backup/MANIFEST.in"),
        edit("In setup.cfg, change tag_date from 0 to 1.", "setup.cfg", "tag_date = 0", "tag_date = 1"),
        edit(
            "In toolz/utils.py, rename the parameter lamda to func everywhere.",
            "toolz/utils.py",
            "lamda",
            "func",
        ),
        delete("Delete both setup.cfg and MANIFEST.in.", "setup.cfg", manifest),
        rename("Rename AUTHORS.md to CREDITS.md.", "AUTHORS.md", "CREDITS.md"),
        rename("toolz/utils.py should be called toolz/helpers.py", "toolz/utils.py", "toolz/helpers.py"),
        append('Add the line "include NEWS.md" at the end of MANIFEST.in.', manifest, "include NEWS.md"),
        append("append `DEBUG = False` to toolz/utils.py", "toolz/utils.py", "DEBUG = False"),
        remove('Remove the line "include AUTHORS.md" from MANIFEST.in.', manifest, "include AUTHORS.md"),
        remove(
            "Drop the import of fold from toolz/sandbox/__init__.py.",
            "toolz/sandbox/__init__.py",
            "from .parallel import fold",
        ),
        derive("Read the copyright year in LICENSE.txt and write just that to YEAR.txt.", "YEAR.txt", "2013"),
        derive(
            "Put the first line of MANIFEST.in in a new file, first.txt.",
            "first.txt",
            "recursive-include toolz *",
        ),
        fix(
            "raises() in toolz/utils.py returns False when nothing is raised. It should return None.",
            "toolz/utils.py",
            "return False",
            "return None",
        ),
        fix(
            "The alias comp in toolz/__init__.py is wrong: it must point at compose_left.",
            "toolz/__init__.py",
            "comp = compose",
            "comp = compose_left",
        ),
    ]
