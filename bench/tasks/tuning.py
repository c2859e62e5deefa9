"""The goals to try prompts and tool descriptions on."""

from functools import partial
from pathlib import Path

from bench.tasks.goals import Goal, Tree, copy_in, create, delete, edit_in
from tests.support import source_package


def project() -> Path:
    return source_package("toolz", "1.2.0")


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
