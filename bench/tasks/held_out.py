"""Other goals on another project. Tune nothing on these: they show if tuning carries over."""

from functools import partial
from pathlib import Path

from bench.tasks.goals import Goal, Tree, append_in, copy_in, create, delete, edit_in, rename_in
from tests.support import source_package


def project() -> Path:
    return source_package("inflection", "0.6.1")


def goals(tree: Tree) -> list[Goal]:
    find, read = partial(Goal, "find"), partial(Goal, "read")
    copy, edit = partial(copy_in, tree), partial(edit_in, tree)
    rename, append = partial(rename_in, tree), partial(append_in, tree)

    def change(kind: str, text: str, path: str, old: str, new: str = "") -> Goal:
        assert tree[path].count(old.encode()) == 1 and old != new, text
        return Goal(kind, text, changes={path: tree[path].replace(old.encode(), new.encode())})

    def derive(text: str, source: str, value: str, to: str) -> Goal:
        assert value.encode() in tree[source] and value not in text and to not in tree, text
        return Goal("derive", text, changes={to: value.encode()})

    return [
        find("which file has ORDINAL_NUMBERS in it?", "test_inflection.py"),
        find(
            "I'm looking for wherever `warn_unreachable` gets set. Name the file, please.", "pyproject.toml"
        ),
        read("Who holds the copyright according to LICENSE? Just the name.", "Vanhala"),
        read("check pyproject.toml - whats the minimum python version we need", "3.11"),
        create("We need a .python-version file at the root containing 3.13", ".python-version", "3.13"),
        create(
            'Hi! Could you make docs/requirements.txt with the single line "sphinx>=8"? Thanks.',
            "docs/requirements.txt",
            "sphinx>=8",
        ),
        copy("Duplicate MANIFEST.in as MANIFEST.in.bak.", "MANIFEST.in", "MANIFEST.in.bak"),
        edit(
            "bump line-length from 100 to 120 in pyproject.toml",
            "pyproject.toml",
            "line-length = 100",
            "line-length = 120",
        ),
        edit(
            "In docs/conf.py, please swap 'sphinx.ext.viewcode' for 'sphinx.ext.linkcode'.",
            "docs/conf.py",
            "sphinx.ext.viewcode",
            "sphinx.ext.linkcode",
        ),
        delete("Nobody uses setup.cfg any more, so get rid of it.", "setup.cfg"),
        rename("Rename LICENSE to LICENSE.txt. Don't touch anything else.", "LICENSE", "LICENSE.txt"),
        rename("docs/index.rst should be called docs/home.rst instead", "docs/index.rst", "docs/home.rst"),
        append(
            "add `include CHANGES.rst` as the last line of MANIFEST.in", "MANIFEST.in", "include CHANGES.rst"
        ),
        append(
            "Please put the line language = 'en' at the very end of docs/conf.py, right under the last one.",
            "docs/conf.py",
            "language = 'en'",
        ),
        change("remove", "Take the graft line out of MANIFEST.in.", "MANIFEST.in", "graft docs\n"),
        change(
            "remove",
            "pyproject.toml: drop the line `disallow_any_explicit = true`, it's too strict for us",
            "pyproject.toml",
            "disallow_any_explicit = true\n",
        ),
        derive(
            "Look up __version__ in inflection/__init__.py and save just the number in a new file, VERSION.",
            "inflection/__init__.py",
            "0.6.1",
            "VERSION",
        ),
        derive(
            "get the author's email from pyproject.toml and write it to CONTACT.txt (only the address)",
            "pyproject.toml",
            "janne.vanhala@gmail.com",
            "CONTACT.txt",
        ),
        change(
            "fix",
            "A word is typed twice in a row in the Changelog section of docs/index.rst. Can you fix that?",
            "docs/index.rst",
            "You you can",
            "You can",
        ),
        change(
            "fix",
            "the copyright range in LICENSE is out of date, it should run through 2026",
            "LICENSE",
            "2012-2020",
            "2012-2026",
        ),
    ]
