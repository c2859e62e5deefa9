"""Goals of the same kinds on another project. Tune nothing on these: they show if tuning carries over."""

from functools import partial
from pathlib import Path

from bench.tasks.goals import Goal, Tree, copy_in, create, delete, edit_in
from tests.support import source_package


def project() -> Path:
    return source_package("more-itertools", "11.2.1")


def goals(tree: Tree) -> list[Goal]:
    find, read = partial(Goal, "find"), partial(Goal, "read")
    copy, edit = partial(copy_in, tree), partial(edit_in, tree)
    return [
        find("Tell me which file SieveTests lives in.", "test_recipes.py"),
        find("Something here sets `COVERAGE_CORE`. Do you know which file?", "python-app.yml"),
        find("locate the css file", "theme_overrides.css"),
        find('Search the project for "disallow_untyped_calls" and name the file that has it.', "setup.cfg"),
        read("Open requirements/typechecks.txt. What package does it list?", "mypy"),
        read("How long can a line be under the ruff settings in `pyproject.toml`?", "79"),
        read("I need the value of __version__ from more_itertools/__init__.py", "11.2.1"),
        read("what os does the readthedocs config build on", "ubuntu-22.04"),
        create(
            "Start a file named requirements/lint.txt and put flake8 in it.",
            "requirements/lint.txt",
            "flake8",
        ),
        create(
            'Would you mind adding a top-level SECURITY.md? It should read "Report problems by email".',
            "SECURITY.md",
            "Report problems by email",
        ),
        create("put `SEED = 42` in a new file, tests/settings.py", "tests/settings.py", "SEED = 42"),
        copy(
            "Clone the file docs/testing.rst to docs/contributing.rst.",
            "docs/testing.rst",
            "docs/contributing.rst",
        ),
        copy(
            "Before I touch setup.cfg, keep a copy of it as `setup.cfg.orig`, please.",
            "setup.cfg",
            "setup.cfg.orig",
        ),
        copy(
            "take packaging.txt and copy it next to itself as release.txt",
            "requirements/packaging.txt",
            "requirements/release.txt",
        ),
        edit(
            "Update `.readthedocs.yaml` so that it uses Python 3.14 rather than 3.13.",
            ".readthedocs.yaml",
            "3.13",
            "3.14",
        ),
        edit("monokai -> dracula in docs/conf.py", "docs/conf.py", "monokai", "dracula"),
        edit(
            "Could you lower --fail-under=99 to --fail-under=95 in the top-level Makefile?",
            "Makefile",
            "--fail-under=99",
            "--fail-under=95",
        ),
        delete("docs/make.bat is unused. Delete it.", "docs/make.bat"),
        delete("Erase the 'MANIFEST.in' file for me, please", "MANIFEST.in"),
        delete("the pull request template can go, remove that file", ".github/PULL_REQUEST_TEMPLATE.md"),
    ]
