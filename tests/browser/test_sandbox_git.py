"""git in the tab's shell. What does not depend on the host is in tests/code/test_git.py."""

import pytest

from tests.code.git_cases import FILES, SCRIPTS, quiet, with_real_git


@pytest.mark.parametrize("name", ["diff", "moved", "removed", "restored"])
def test_it_prints_what_real_git_prints(sandbox, name, tmp_path):
    result = sandbox(FILES).shell(quiet(SCRIPTS[name])).text
    assert "".join(result.partition("\nend")[:2]) + "\n" == with_real_git(tmp_path / "real", SCRIPTS[name])


def test_its_changes_are_staged_and_a_withheld_file_is_not_missed(sandbox):
    box = sandbox({"a": "1\n", "b": "2\n", ".env": "KEY=hunter2\n"})
    box.call("fs_edit", path="a", old="1", new="3")
    assert box.shell("git mv b c && git status -s").text.startswith(" M a\nR  b -> c\nLeft out")
    assert "hunter2" not in box.shell("git restore a .env; git show HEAD:.env; git grep KEY; cat .env").text
    assert box.changes() == {"c": "moved"}
    assert "Only /repository is one" in box.shell("cd /tmp; git status").text
