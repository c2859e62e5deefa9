from functools import partial

import pytest

from tests.editors.editor import git, opened


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "my project").mkdir()
    (folder / "a.txt").write_text("one\ntwo\nthree\nfour\nfive\n")
    (folder / "b.txt").write_text("bee\n")
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Begin")
    return folder


@pytest.fixture
def start(folder, model_server):
    return partial(opened, folder, model_server.environment())
