"""An edit changes what it names, and no other byte."""

import pytest

from tabloop.errors import TabloopError
from tabloop.fs.edit import replace_text

EDITS = {
    "one line of a CRLF file": (b"a\r\nb\r\n", "a", "x", b"x\r\nb\r\n"),
    "LF in old against CRLF": (b"a\r\nb\r\nc", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\nc"),
    "CRLF in old against LF": (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
    "a line added to a CRLF file": (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
    "old that starts with a line end": (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
    "mixed line ends": (b"a\nb\r\nc\n", "a\nb\nc", "A\nb\nC", b"A\nb\r\nC\n"),
    "a change of line end on purpose": (b"a\r\n", "a\r\n", "a\n", b"a\n"),
    "a byte order mark": (b"\xef\xbb\xbfa = 1\n", "a  =  1", "a = 2", b"\xef\xbb\xbfa = 2\n"),
    "Latin-1 elsewhere": (b"caf\xe9 = 1\n", "1", "2", b"caf\xe9 = 2\n"),
    "backslashes": (b"a.*\n", ".*", r"\1\n", b"a\\1\\n\n"),
    "exact before loose": (b"a  b\na b\n", "a b", "c", b"a  b\nc\n"),
    "spaces for a tab": (
        b"if a:\n\tb()\n",
        "    b()",
        "    if c:\n        d()",
        b"if a:\n\tif c:\n\t\td()\n",
    ),
    "a tab for spaces": (
        b"if a:\n    b()\n",
        "\tb()",
        "\tif c:\n\t\td()",
        b"if a:\n    if c:\n        d()\n",
    ),
    "no indentation at all": (
        b"class A:\n    def f():\n        pass\n",
        "def f():\n    pass\n",
        "def f():\n    if a:\n        b()\n",
        b"class A:\n    def f():\n        if a:\n            b()\n",
    ),
    "too much indentation": (b"a = 1\nb\n", "    a = 1\n", "    a = 2\n    c = 3\n", b"a = 2\nc = 3\nb\n"),
    "tabs and CRLF": (b"\ta\r\n\tb\r\nc", "    a\n    b\n", "    x\n", b"\tx\r\nc"),
    "trailing spaces": (b"a  \nb\n", "a\nb", "a\nc", b"a  \nc\n"),
    "a missing last line end": (b"a\nb", "b\n", "c\n", b"a\nc"),
    "spaces inside a line": (b"x = f(a,  b) + 1\n", "f(a, b)", "g(a)", b"x = g(a) + 1\n"),
    "deleting a whole line": (b"a\n\tb\nc\n", "    b\n", "", b"a\nc\n"),
    "a line without its end": (b"a\r\n  b \r\nc\r\n", "b", "", b"a\r\nc\r\n"),
    "a line without its indentation": (b"  a\n  b\n", "a\n", "", b"  b\n"),
    "a line with other spaces": (b"a\nb  c\nd", "b c", "", b"a\nd"),
    "a numbered line": (b"a\nb\nc\n", "2\tb", "", b"a\nc\n"),
    "a part of a line": (b"a b\nc\n", "b", "", b"a \nc\n"),
    "adding to the end": (b"a\r\n", "", "b\nc", b"a\r\nb\r\nc\r\n"),
    "adding after an open line": (b"a", "", "b", b"a\nb"),
    "adding with a line end first": (b"a", "", "\nb\n", b"a\nb\n"),
    "adding a numbered line": (b"a\n", "", "2\tb", b"a\nb\n"),
    "adding to an empty file": (b"", "", "b", b"b\n"),
    "blank lines around old": (b"a\n\tb\nc\n", "\n    b\n", "\n    x\n", b"a\n\tx\nc\n"),
}


@pytest.mark.parametrize(("before", "old", "new", "after"), EDITS.values(), ids=EDITS)
def test_an_edit_keeps_every_other_byte(before, old, new, after):
    assert replace_text("a", before, old, new, False).data == after


def test_replacing_all_matches_across_line_ends_and_keeps_each():
    edited = replace_text("a", b"a\r\nb a\nb", "a\nb", "x\ny", True)
    assert edited == (b"x\r\ny x\ny", "Edited a in 2 places.")


@pytest.mark.parametrize(
    ("before", "old", "new", "every", "cause"),
    [
        (b"a\nb\na\n", "a", "x", False, r"2 places in f \(lines 1, 3\):\n1\ta\n3\ta\n.*all.: true"),
        (b"a\r\nb\r\n", "", "b\n", False, "already ends with that"),
        (b"\ta b\n  a  b\n", "    a b", "x", True, "(?s)2 places.*exact whitespace"),
        (b"max = 10\n", " x = 1\n", "y", False, "not in f"),
        (b"ab\n", "a b", "x", False, "not in f"),
        (b"a\n", "", "a\nx", False, "only the lines to add"),
        (b"a\nb\n", "c", "x", False, "The file is:\n1\ta\n2\tb$"),
        (b"a\nb\n", r"a\nb", "x", False, "Escape it only once"),
        (b"a", "a", "a", False, "the same"),
        (b"", "a", "b", False, "file is empty"),
        (b"a\0", "a", "b", False, "binary"),
        (b"caf\xe9 b", "b", "→", False, "not UTF-8"),
    ],
)
def test_an_edit_that_would_be_a_guess_is_refused(before, old, new, every, cause):
    with pytest.raises(TabloopError, match=cause):
        replace_text("f", before, old, new, every)


def test_a_miss_shows_the_nearest_real_lines():
    filler = "".join(f"filler {n}\n" for n in range(50))
    text = f"{filler}def area(radius):\n\treturn 3.14 * radius ** 2\n{filler}"
    with pytest.raises(TabloopError) as raised:
        replace_text("f", text.encode(), "def area(r):\n    return 3.14 * r ** 2", "x", False)
    assert "lines 49-54:\n49\tfiller 48\n50\tfiller 49\n51\tdef area(radius):\n52\t\treturn" in str(
        raised.value
    )
