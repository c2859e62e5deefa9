"""A notebook is read and edited as cells, stays valid by nbformat, and keeps the bytes of all the rest."""

import json
from itertools import product

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabloop.errors import ConflictedFile, TabloopError
from tabloop.forges.base import FILE
from tabloop.fs.content import Blob
from tabloop.fs.merge import describe, merge_blobs, settled
from tabloop.fs.notebook.change import edit_notebook, write_notebook
from tabloop.fs.shown import NOTEBOOK_KEY, shown_text
from tabloop.hosts.store import MemoryStore
from tabloop.tools.mentions import mentioned_files
from tests.core.workspace import workspace
from tests.core.worktrees import Author

PATH = "n.ipynb"
PNG = "iVBORw0KGgo" * 40
SHOWN = """\
[markdown cell id=intro]
# Café
![](attachment:a.png)
[attached] a.png

[code cell id=load]
x = 1
print("hello")
[out] hello

[code cell id=plot]
plot(x)
[out] (image/png) <Figure>
[out] ValueError: bad
"""


def notebook(minor=5):
    figure = {"data": {"image/png": PNG, "text/plain": ["<Figure>"]}, "metadata": {}}
    error = {"ename": "ValueError", "evalue": "bad", "output_type": "error", "traceback": ["\x1b[31m…"]}
    cells = [
        {
            "attachments": {"a.png": {"image/png": PNG}},
            "cell_type": "markdown",
            "id": "intro",
            "metadata": {},
            "source": ["# Café\n", "![](attachment:a.png)"],
        },
        {
            "cell_type": "code",
            "execution_count": 1,
            "id": "load",
            "metadata": {"tags": ["parameters"]},
            "outputs": [{"name": "stdout", "output_type": "stream", "text": ["10%\rhello\n"]}],
            "source": ["x = 1\n", 'print("hello")\n'],
        },
        {
            "cell_type": "code",
            "execution_count": 2,
            "id": "plot",
            "metadata": {"scrolled": True},
            "outputs": [figure | {"output_type": "display_data"}, error],
            "source": "plot(x)",
        },
    ]
    cells = [{key: each for key, each in cell.items() if key != "id" or minor >= 5} for cell in cells]
    return {"cells": cells, "metadata": {"scale": 1e-07}, "nbformat": 4, "nbformat_minor": minor}


def jupyter(value):
    return (json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False) + "\n").encode()


WRITERS = {
    "Jupyter": jupyter,
    "Windows": lambda value: b"\xef\xbb\xbf" + jupyter(value).replace(b"\n", b"\r\n"),
    "escaped, with two spaces": lambda value: json.dumps(value, indent=2, sort_keys=True).encode(),
    "tabs": lambda value: json.dumps(value, indent="\t", sort_keys=True).encode(),
    "one line": lambda value: json.dumps(value, sort_keys=True).encode(),
    "no spaces": lambda value: json.dumps(value, separators=(",", ":"), sort_keys=True).encode(),
}


def valid(data):
    value = json.loads(data)
    assert not list(nbformat.validator.iter_validate(value))
    ids = [cell["id"] for cell in value["cells"] if "id" in cell]
    assert len(ids) == len(set(ids))
    return value


def edited(old, new, value=None, every=False):
    return valid(edit_notebook(PATH, jupyter(value or notebook()), old, new, every).data)


def sources(value):
    return ["".join(cell["source"]) for cell in value["cells"]]


async def test_a_read_and_a_mention_show_cells_and_no_base64():
    author = Author(workspace({PATH: jupyter(notebook())}))
    lines = "".join(f"{n}\t{line}" for n, line in enumerate(SHOWN.splitlines(True), 1))
    assert (await author.call("fs_read", path=PATH)).content == NOTEBOOK_KEY + lines
    assert SHOWN in await mentioned_files(f"@{PATH}", author.worktree)


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("minor", [1, 4, 5])
def test_edits_give_the_bytes_that_the_notebooks_own_writer_would(minor, write):
    expected = notebook(minor)
    data, cells = write(expected), expected["cells"]

    def check(old, new):
        nonlocal data
        data = edit_notebook(PATH, data, old, new, False).data
        if minor == 5:
            cells[-1]["id"] = valid(data)["cells"][-1]["id"]
        assert data == write(expected) and valid(data)

    cells[1] |= {
        "source": ["x = 'é'\n", "y = 2\n", 'print("hello")\n'],
        "outputs": [],
        "execution_count": None,
    }
    check("x = 1", "x = 'é'\ny = 2")
    cells.append({"cell_type": "markdown", "metadata": {}, "source": ["The\n", "end"]})
    check("", "[markdown cell]\nThe\nend")
    cells[2] = {key: each for key, each in cells[2].items() if key not in ("outputs", "execution_count")}
    cells[2]["cell_type"] = "raw"
    label = "id=plot" if minor == 5 else 3
    check(f"[code cell {label}]", f"[raw cell {label}]")
    cells[3] |= {"cell_type": "code", "outputs": [], "execution_count": None}
    label = f"id={cells[3]['id']}" if minor == 5 else 4
    check(f"[markdown cell {label}]", f"[code cell {label}]")
    del cells[0]
    check(shown_text(PATH, data).partition("\n\n")[0], "")


def test_odd_escapes_and_key_order_stay():
    cell = '{"source": ["a \\u003c b\\/c\\n", "old"], "metadata": {"n": 1.50}, "cell_type": "markdown"}'
    stored = f'{{"nbformat": 4, "nbformat_minor": 0, "metadata": {{}}, "cells": [{cell}]}}'
    data = edit_notebook(PATH, stored.encode(), "old", "new\n[markdown cell]\nmore", False).data
    added = '{"source": ["more"], "metadata": {}, "cell_type": "markdown"}'
    assert data.decode() == stored.replace(cell, f"{cell.replace('old', 'new')}, {added}")


def test_outputs_and_first_lines_do_not_count_as_matches():
    assert sources(edited("hello", "bye"))[1] == 'x = 1\nprint("bye")\n'
    renamed = edited("plot", "draw", every=True)["cells"][2]
    assert (renamed["id"], renamed["source"]) == ("plot", "draw(x)")


def test_a_cell_put_between_a_source_and_its_outputs_leaves_them_there():
    cells = edited("plot(x)", "plot(x)\n[code cell id=plot]\nsave()")["cells"]
    assert cells[:3] == notebook()["cells"] and cells[3]["outputs"] == []


def test_removing_the_outputs_of_a_cell_clears_them():
    expected = notebook()
    expected["cells"][1] |= {"outputs": [], "execution_count": None}
    assert edited("[out] hello", "") == expected


def test_what_the_cells_do_not_show_is_edited_as_json():
    assert edited('"scrolled": true', '"scrolled": false')["cells"][2]["metadata"] == {"scrolled": False}
    assert edited('"x = 1\\n"', '"x = 2\\n"')["cells"][1]["outputs"] == []


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[code cell id=load]", "[python cell id=load]", "no type of cell"),
        ("[markdown cell id=intro]", "", "must be in cells"),
        ("[markdown cell id=intro]", "[code cell id=intro]", "has attachments"),
        ("ValueError", "Fine", "Outputs cannot be edited"),
        ("[out] hello", "[out] bye", "changes no cell"),
        ("plot(x)\n", "plot(y)", "End new with a line end"),
        ('"id": "plot"', '"id": "load"', "cell 2 needs an id of its own"),
        ('"nbformat_minor": 5', '"nbformat_minor": 4', "cell 1 may not have id"),
        ('"scrolled": true', '"scrolled": ', "not JSON"),
        ("iVBOR", "", "old is not in"),
    ],
)
def test_an_edit_that_would_do_harm_or_nothing_is_refused(old, new, cause):
    with pytest.raises(TabloopError, match=cause):
        edited(old, new)


def test_a_picture_inside_a_source_is_shown_short_and_kept():
    value = notebook()
    value["cells"][0]["source"] = [f"See ![](data:image/png;base64,{PNG})"]
    assert PNG[:20] not in shown_text(PATH, jupyter(value))
    assert sources(edited("See", "Look", value))[0] == f"Look ![](data:image/png;base64,{PNG})"


def test_long_outputs_lose_their_middle():
    value = notebook()
    value["cells"][1]["outputs"][0]["text"] = [f"{n}\n" for n in range(999)] + ["x" * 999]
    shown = shown_text(PATH, jupyter(value))
    assert "[out] 9\n[out] (980 more lines)\n[out] 990\n" in shown and len(shown) < 800


PIECES = ["[code cell]", "[raw cell 2]", "[stem cell]", "[out]", "[attached] a", "\\", "\n", "\r\n", "\r"]


@settings(deadline=None)
@given(st.lists(st.sampled_from([*PIECES, " ", "\u2028", "\f", "é", "1\t"])).map("".join))
def test_any_source_survives_being_shown_and_written_back(source):
    value = notebook()
    value["cells"][1]["source"] = f"first\n{source}".splitlines(True)
    stored = jupyter(value)
    assert write_notebook(PATH, stored.decode(), shown_text(PATH, stored))[0] == stored.decode()
    assert sources(edited("first", "second", value))[1:] == [f"second\n{source}", "plot(x)"]


@pytest.mark.parametrize(
    "text",
    [
        "[code cell 1]\nx = 1\nprint('hello')\n[code cell 2]\nplot(x)\n",
        "[code cell]\nx = 1\nprint('hello')\n\n[code cell]\nplot(x)\n",
    ],
)
def test_a_rewrite_finds_its_cells_though_it_renumbers_them(text):
    load, plot = valid(write_notebook(PATH, jupyter(notebook(4)).decode(), text)[0])["cells"]
    assert (load["metadata"], load["outputs"]) == ({"tags": ["parameters"]}, [])
    assert plot == notebook(4)["cells"][2]


async def test_a_notebook_is_rewritten_from_what_was_read_and_the_screen_gets_a_diff_of_cells():
    author = Author(workspace({PATH: jupyter(notebook())}))
    with pytest.raises(TabloopError, match="not read all"):
        await author.call("fs_write", path=PATH, content=SHOWN)
    shown = (await author.call("fs_read", path=PATH)).content
    result = await author.call("fs_write", path=PATH, content=shown.replace("plot(x)", "plot(y)"))
    expected = notebook()
    expected["cells"][2] |= {"source": "plot(y)", "outputs": [], "execution_count": None}
    assert await author.worktree.content(PATH) == jupyter(expected)
    assert "Cleared the outputs of cell id=plot." in result.content and "Warning" not in result.content
    assert "\n+plot(y)\n" in result.details["diff"] and PNG not in result.details["diff"]


async def test_a_notebook_that_changed_since_the_read_is_not_rewritten():
    store = MemoryStore()
    ours, theirs = (workspace({PATH: jupyter(notebook())}, store) for _ in range(2))
    await (author := Author(ours)).call("fs_read", path=PATH)
    await theirs.write_file(PATH, jupyter(notebook(4)))
    await ours.refresh()
    with pytest.raises(TabloopError, match="Read it again"):
        await author.call("fs_write", path=PATH, content=SHOWN)


@pytest.mark.parametrize(
    "content",
    [
        "[markdown cell]\nHi\n\n[code cell]\n1\n[code cell]\n1\n",
        json.dumps(
            {
                "nbformat": 4,
                "cells": [
                    {"cell_type": "markdown", "source": "Hi"},
                    *[{"cell_type": "code", "source": "1"}] * 2,
                ],
            }
        ),
    ],
)
@pytest.mark.parametrize("files", [{}, {PATH: ""}])
async def test_a_new_notebook_comes_from_cells_or_from_json(files, content):
    author = Author(workspace(files))
    await author.call("fs_write", path=PATH, content=content)
    assert sources(valid(await author.worktree.content(PATH))) == ["Hi", "1", "1"]


@pytest.mark.parametrize(
    "content", ["print(1)", "{", '{"cells": []}', '{"nbformat": 4, "cells": [], "x": 1}']
)
async def test_an_invalid_notebook_is_not_created(content):
    with pytest.raises(TabloopError, match=r"\[code cell\]"):
        await Author(workspace({})).call("fs_write", path=PATH, content=content)


@pytest.mark.parametrize("stored", ['{"nbformat": 3, "worksheets": ["a"]}', '<<<<<<< a\n{"nbformat": 4'])
async def test_a_broken_or_older_notebook_is_plain_text(stored):
    author = Author(workspace({PATH: stored}))
    assert (await author.call("fs_read", path=PATH)).content.startswith(f"1\t{stored[:9]}")
    await author.call("fs_edit", path=PATH, old="nbformat", new="format")
    assert await author.worktree.content(PATH) == stored.replace("nbformat", "format").encode()


def variants():
    """The notebook after each of the things that people do to its cells."""
    intro, load, plot = notebook()["cells"]
    note = {"cell_type": "markdown", "id": "load", "metadata": {}, "source": load["source"]}
    cleared = plot | {"execution_count": None, "outputs": [], "source": "plot(y)"}
    ran = plot | {"execution_count": 9, "outputs": load["outputs"]}
    for cells in (
        [intro, load, cleared],
        [intro, load, ran],
        [intro, note, plot],
        [intro, load | {"outputs": []}, plot],
        [intro, plot],
        [intro, load],
        [load, plot, intro],
        [load, intro, plot],
        [plot, intro, load],
        [intro, load, plot, note | {"id": "new"}],
    ):
        yield jupyter(notebook() | {"cells": cells})


def test_no_merge_and_no_choice_of_a_side_breaks_a_notebook():
    base, whole_files = jupyter(notebook()), 0
    for ours, theirs in product(variants(), repeat=2):
        if merged := merge_blobs(*(Blob(each, FILE) for each in (base, ours, theirs))):
            assert jupyter(valid(merged.data)) == merged.data
            continue
        file = ConflictedFile(PATH, base, ours, theirs)
        for side, own in (("ours", ours), ("theirs", theirs)):
            data = settled(file, side)
            assert jupyter(valid(data)) == data
            if describe(file)[side]["loses"] is None:
                assert data == own
                whole_files += 1
    assert 0 < whole_files < 50


async def test_half_of_a_cells_move_cannot_be_discarded():
    intro, *others = notebook()["cells"]
    worktree = Author(workspace({PATH: jupyter(notebook())})).worktree
    await worktree.branch.open()
    await worktree.write(PATH, moved := jupyter(notebook() | {"cells": [*others, intro]}))
    file = (await worktree.comparisons())[PATH]
    with pytest.raises(TabloopError, match="would not be a valid notebook"):
        await worktree.discard_hunk(PATH, file.differences[0].new_start + 1, file.id)
    assert await worktree.content(PATH) == moved
