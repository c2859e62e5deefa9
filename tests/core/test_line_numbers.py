"""Line numbers that a model copies never reach a file, and numbers that are content stay."""

import pytest

from tabloop.errors import TabloopError
from tabloop.fs.edit import edit_text
from tests.core.workspace import workspace
from tests.core.worktrees import Author

CODE = "def f():\n    a = 1\n\n    return a\n"
STYLES = ["{}\t", "{:6}\t", "{:6}→", "{}: ", "{}:", "{} | ", "{:4}|", "src/f.py:{}: ", "src/f.py:{}:"]
TABLE = "id\tname\n2\tAda\n3\tBo\n9\tCy\n"


def listed(text, first, style="{}\t"):
    return "".join(style.format(n) + line for n, line in enumerate(text.splitlines(True), first))


def edited(text, old, new, path="src/f.py", every=False):
    return edit_text(path, text, old, new, every)[0]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("where", ["old", "new", "old new"])
def test_numbers_in_old_or_new_are_left_out(where, style, end):
    texts = {"old": "    a = 1\n\n    return a", "new": "    a = 2\n    b = 3\n\n    return a"}
    texts |= {name: listed(texts[name], 2, style) for name in where.split()}
    after = "def f():\n    a = 2\n    b = 3\n\n    return a\n"
    assert edited(CODE.replace("\n", end), **texts) == after.replace("\n", end)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a = 1\n3\t\n4\t    return a", "a = 2\n3\t\n4\t    return a"),
        ("2\t    a = 1\n3\n4\t    return a", "2\t    a = 2\n3\n4\t    return a"),
        ("2\ta = 1", "2\ta = 2"),
        ("2     a = 1", "2     a = 2"),
        ("7\t    a = 1\n", "7\t    a = 2\n"),
        ("a = 1", "2\t    a = 2"),
        ("a = 1", "4\t    a = 2"),
        ("2\t    a = 1", "2:     a = 2"),
        ("a = 1\n\n    return a", "a = 2\n3\t\n4\t    return a"),
        ("src/f.py-1- def f():\nsrc/f.py:2:     a = 1", "src/f.py-1- def f():\nsrc/f.py:2:     a = 2"),
    ],
)
def test_a_careless_copy_still_means_its_lines(old, new):
    assert edited(CODE, old, new) == CODE.replace("1", "2")


def test_numbers_that_are_the_whole_change_are_kept_with_a_remark():
    text, summary = edit_text("f", "a\nb\n", "a\nb", "1\ta\n2\tb", False)
    assert text == "1\ta\n2\tb\n" and "only added numbers" in summary


def test_a_number_chooses_between_equal_lines_unless_all_are_asked_for():
    assert edited("x\nx\nx\n", "2\tx", "2\ty\nz") == "x\ny\nz\nx\n"
    assert edited("x\nx\nx\n", "2\tx", "2\ty", every=True) == "y\ny\ny\n"
    with pytest.raises(TabloopError, match="3 places"):
        edited("x\nx\nx\n", "9\tx", "y")


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (TABLE, "2\tAda", "2\tAdo", TABLE.replace("Ada", "Ado")),
        (TABLE, "2\t2\tAda", "2\t2\tAdo", TABLE.replace("Ada", "Ado")),
        (TABLE, "2\t2\tAda", "2\tAdo", TABLE.replace("Ada", "Ado")),
        (TABLE, "1\tid\tname", "1\tid\twho", TABLE.replace("name", "who")),
        (TABLE, "", "5\tDi", TABLE + "5\tDi\n"),
        ("id\tname\n", "id\tname", "id\tname\n2\tAda", "id\tname\n2\tAda\n"),
        ("1: up\n2: down\n", "2: down", "2: left\n3: right", "1: up\n2: left\n3: right\n"),
        ("1: up\n2: down\n", "2\t2: down", "2\t2: left", "1: up\n2: left\n"),
        ("rows = `\n`\n", "1\trows = `", "rows = `\n1\tAda", "rows = `\n1\tAda\n`\n"),
        ("rows = `\n`\n", "rows = `", "rows = `\n2\tAda", "rows = `\n2\tAda\n`\n"),
        (
            "m = {\n    'a',\n}\n",
            "    'a',",
            "    2: 'a',\n    3: 'b',",
            "m = {\n    2: 'a',\n    3: 'b',\n}\n",
        ),
        ("# levels\nTODO\n", "TODO", "2: warn\n3: fail", "# levels\n2: warn\n3: fail\n"),
        ("# levels\n", "", "2: warn", "# levels\n2: warn\n"),
        ("--\n" * 30 + "ROWS\n", "ROWS", "1\tAda\n2\tBo", "--\n" * 30 + "1\tAda\n2\tBo\n"),
        ("lunch\n", "lunch", "1:30 dinner", "1:30 dinner\n"),
        ("codes = {\n}\n", "1: codes = {", "1: codes = {\n    404: 1,", "codes = {\n    404: 1,\n}\n"),
    ],
)
def test_numbers_that_are_content_stay(before, old, new, after):
    assert edited(before, old, new) == after


@pytest.mark.parametrize(
    ("old", "new", "cause"), [("4\tCy", "4\tCe", "not in"), ("2\t2\tAda", "2\tAda\tx", "unclear")]
)
def test_a_table_is_not_edited_on_a_guess(old, new, cause):
    with pytest.raises(TabloopError, match=cause):
        edited(TABLE, old, new)


@pytest.mark.parametrize(
    ("path", "content", "written", "remark"),
    [
        ("f.py", listed(CODE.replace("1", "2"), 1), CODE.replace("1", "2"), "were left out"),
        ("f.py", listed(CODE, 1, "{:6}→") + "f()\n", CODE + "f()\n", "were left out"),
        ("f.py", "1\tpass\n", "pass\n", "were left out"),
        ("f.py", "a\nb\nc\n4\t    return a\n1\tdef f():\n", "a\nb\nc\n    return a\ndef f():\n", "left out"),
        ("copy.py", listed(CODE, 1), CODE, "were left out"),
        ("f.py", listed(CODE, 1, "{}: "), None, "Warning: its lines begin"),
        ("lines.tsv", listed(CODE, 1), None, "Warning: its lines begin"),
        ("new.txt", "1\tone\n2\ttwo\n", None, "Warning: its lines begin"),
        ("new.tsv", "1\tone\n2\ttwo\n", None, ""),
        ("table", "1\tAda\n2\tBo\n", None, ""),
    ],
)
async def test_a_listing_is_not_written_in_silence(path, content, written, remark):
    author = Author(workspace({"f.py": CODE, "table": TABLE}))
    for each in ("f.py", "table"):
        await author.call("fs_read", path=each)
    result = (await author.call("fs_write", path=path, content=content)).content
    assert await author.worktree.content(path) == (written or content).encode()
    assert remark in result if remark else "numbers" not in result


async def test_a_listing_of_a_table_is_refused():
    author = Author(workspace({"table": TABLE}))
    shown = (await author.call("fs_read", path="table")).content
    for content in (shown.replace("Bo", "Bob"), shown.upper()):
        with pytest.raises(TabloopError, match="line number before each line"):
            await author.call("fs_write", path="table", content=content)
