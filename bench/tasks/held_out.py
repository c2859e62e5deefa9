"""Goals of the same kinds on another project. Tune nothing on these: they show if tuning carries over."""

from functools import partial
from pathlib import Path

from bench.tasks.goals import Goal, Tree, copy_in, create, delete, edit_in
from tests.support import source_package


def project() -> Path:
    return source_package("inflection", "0.6.1")


def goals(tree: Tree) -> list[Goal]:
    copy, edit = partial(copy_in, tree), partial(edit_in, tree)
    module = "inflection/__init__.py"
    return [
        Goal("find", "In what file is transliterate implemented?", module),
        Goal("find", "Locate the test named test_uncountability.", "test_inflection.py"),
        Goal("read", "Which folder does MANIFEST.in prune?", "docs/_build"),
        Goal("read", "Look at pyproject.toml: under what licence is the project?", "MIT"),
        create("Write the line 'Drop old aliases' to a new file TODO.txt.", "TODO.txt", "Drop old aliases"),
        create("I need a .python-version file containing 3.12", ".python-version", "3.12"),
        copy("Duplicate LICENSE as COPYING.", "LICENSE", "COPYING"),
        copy("Put a copy of README.rst in the docs folder.", "README.rst", "docs/README.rst"),
        edit(f"Bump __version__ in {module} from 0.6.1 to 0.7.0.", module, "'0.6.1'", "'0.7.0'"),
        edit(
            "Replace graft with recursive-include in MANIFEST.in.",
            "MANIFEST.in",
            "graft",
            "recursive-include",
        ),
        delete("Get rid of the Makefile.", "docs/Makefile"),
        delete("inflection/py.typed is no longer needed; remove it.", "inflection/py.typed"),
    ]
