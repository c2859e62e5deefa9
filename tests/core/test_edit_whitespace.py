"""An edit puts each line in the block that was meant, in any encoding, at a cost that grows with the file."""

import pytest

from tabloop.errors import TabloopError
from tabloop.fs import edit
from tabloop.fs.edit import replace_text

LOOP = "def f():\n    for x in xs: \n        work(x)\n"
OLD = "for x in xs:\n        work(x)"
EDITS = {
    "after a loop": (LOOP, OLD, OLD + "\n    finish()", LOOP + "    finish()\n"),
    "inside a loop": (LOOP, OLD, OLD + "\n        more(x)", LOOP + "        more(x)\n"),
    "after the function": (LOOP, OLD, OLD + "\nf()", LOOP + "f()\n"),
    "before a loop": (LOOP, OLD, "start()\n    " + OLD, LOOP.replace("    for", "    start()\n    for")),
    "after a loop, with tabs": (
        LOOP.replace("    ", "\t"),
        OLD,
        OLD + "\n    end()",
        (LOOP + "    end()\n").replace("    ", "\t"),
    ),
    "counted from the first line": (
        LOOP,
        "for x in xs:\n    work(x)",
        "for x in xs:\n    work(x)\nend()",
        LOOP + "    end()\n",
    ),
    "a YAML sibling": (
        "a:\n  b: \n    c: 1\n",
        "b:\n    c: 1",
        "b:\n    c: 1\n  d: 2",
        "a:\n  b: \n    c: 1\n  d: 2\n",
    ),
    "from the middle of a line": (
        "- a: 1 \n  b: 2\n",
        "a: 1\n  b: 2",
        "a: 1\n  b: 2\n- c",
        "- a: 1 \n  b: 2\n- c\n",
    ),
    "hard breaks": ("one  \ntwo  \nthree\n", "one\ntwo\nthree", "one\ntwo\n3", "one  \ntwo  \n3\n"),
    "a hard break on the last line": ("one  \ntwo  \n", "one\ntwo", "one\ntwo\n3", "one  \ntwo  \n3\n"),
    "aligned columns": (
        "a   = 1\n \nb\t= 2\n",
        "a = 1\n\nb = 2",
        "z\na = 1\n\nb = 3",
        "z\na   = 1\n \nb = 3\n",
    ),
    "mixed line ends": ("a\r\nb\nc\nd", "a\nb\nc\nd", "z\na\nb\nc\nd", "z\na\r\nb\nc\nd"),
}


@pytest.mark.parametrize(("before", "old", "new", "after"), EDITS.values(), ids=EDITS)
def test_lines_land_where_they_were_meant_and_shared_ones_keep_their_bytes(before, old, new, after):
    assert replace_text("f", before.encode(), old, new, False).data.decode() == after


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("for x in xs:\nwork(x)", "for x in xs:\nwork(x)\nfinish()"),
        ("for x  in xs:", "start()\n    for x in xs:"),
        ("            work(x)", "            work(x)\n        finish()"),
    ],
)
def test_indentation_with_two_readings_is_refused(old, new):
    with pytest.raises(TabloopError, match="unclear how to indent"):
        replace_text("f", LOOP.encode(), old, new, False)


@pytest.mark.parametrize(
    ("mark", "encoding"), [("", "cp1252"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")]
)
def test_other_encodings_are_edited_as_text(mark, encoding):
    edited = replace_text("f", f"{mark}Müller\r\n".encode(encoding), "Müller", "Mäller\n€", False)
    assert edited.data == f"{mark}Mäller\r\n€\r\n".encode(encoding)


@pytest.mark.parametrize("old", ["a b", "a  b"])
def test_many_matches_in_one_line_do_not_each_go_through_it(old, monkeypatch):
    searches = []

    class Counted(str):
        def find(self, *arguments):
            searches.append(arguments)
            return super().find(*arguments)

        def rfind(self, *arguments):
            searches.append(arguments)
            return super().rfind(*arguments)

    monkeypatch.setattr(edit, "decode", lambda data: Counted(data.decode()))
    for end in (b"", b"\n"):
        data = b"a b," * 1000 + end
        with pytest.raises(TabloopError, match="1000 places"):
            replace_text("f", data, old, "x\ny", False)
        assert replace_text("f", data, "a b", "x\ny", True).data == b"x\ny," * 1000 + end
    assert len(searches) < 10
