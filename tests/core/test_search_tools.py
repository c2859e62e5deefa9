"""What a model is told by `fs_search` and `fs_get_all`. Others compare them with ripgrep and bash."""

import json
import re

import pytest

from tabloop.errors import TabloopError
from tests.core.workspace import workspace
from tests.core.worktrees import Author


async def search(files, query, **params):
    return (await Author(workspace(files)).call("fs_search", query=query, **params)).content.splitlines()


async def test_lower_case_matches_any_case_and_a_capital_only_itself():
    files = {"a": "postgres", "b": "Postgres", "c": "ÉCOLE"}
    assert await search(files, "postgres") == ["a:1: postgres", "b:1: Postgres"]
    assert await search(files, "Postgres") == ["b:1: Postgres"]
    assert await search(files, "école") == ["c:1: ÉCOLE"]
    assert (await search(files, "POSTGRES"))[2:] == ["[These match only when case is ignored.]"]


@pytest.mark.parametrize("around", [0, 2])
async def test_many_matches_are_counted_by_file_and_the_pages_reach_them_all(around):
    files = {"CHANGES.md": f"hit {'x' * 300}\n\n" * 600, "src/a.py": "hit\n" * 30}
    page = await search(files, "hit", context=around)
    assert page[-2] == "[Matches by file: CHANGES.md (600), src/a.py (30)]"
    rows = list(page)
    while more := re.search(r"offset (\d+)", page[-1]):
        rows += (page := await search(files, "hit", context=around, offset=int(more[1])))
    places = [row.partition(" ")[0] for row in rows if re.match(r"\S+:\d+: ", row)]
    assert len(places) == len(set(places)) == 630
    with pytest.raises(TabloopError, match="end at 630"):
        await search(files, "hit", offset=630)


@pytest.mark.parametrize("extension", ["ts,tsx", ".ts, .tsx", "*.ts *.tsx", "**/*.{ts,tsx}", "TS|TSX"])
async def test_extensions_in_any_spelling(extension):
    files = {"a.ts": "q", "b.tsx": "q", "c.mts": "q"}
    assert await search(files, "q", extension=extension) == ["a.ts:1: q", "b.tsx:1: q"]


@pytest.mark.parametrize(
    ("query", "regex", "lines", "note"),
    [
        ("one|two", False, [1, 2], "as a regular expression"),
        (r"def \w+", False, [1], "as a regular expression"),
        (r"one(\|two", True, [1, 2], "in grep's syntax"),
        (r"one\|two", False, [1, 2], "in grep's syntax"),
        ("one(", True, [1], "as plain text"),
        ("two[0]", True, [2], "as plain text"),
        (r"one():\n  two", False, [1, 2], r"with \n as a line break"),
        ("one():\n  two", False, [1, 2], ""),
        (r":$\n\s+two", True, [1, 2], ""),
        (r"\|\|", True, [3], ""),
        (r"b$", True, [3], ""),
        (r"\|[[:space:]][^\r\n]+$", True, [3], ""),
        (r":\r?\n.*\]$", True, [1, 2], ""),
        (r"\r$", True, [1, 2, 3], ""),
    ],
)
async def test_a_query_is_read_as_asked_and_else_as_it_was_plainly_meant(query, regex, lines, note):
    text = ["def one():", "  two[0]", "a || b"]
    notes = [f"[These match only {note}.]"] if note else []
    found = await search({"f": "\r\n".join([*text, ""])}, query, regex=regex)
    assert found == [f"f:{line}: {text[line - 1]}" for line in lines] + notes


@pytest.mark.parametrize("query", ["str | None", "x||y", "s.r", "f(x)*", "(?"])
async def test_code_that_is_nowhere_is_not_found_by_a_guess(query):
    assert (await search({"f": "str = None\n"}, query))[0] == "No matches."


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ("x in a.py", "a.py, use fs_read"),
        ("colou?r", "set regex"),
        ("gr[ae]y", "set regex"),
        ("**/*.py", "fs_get_all"),
    ],
)
async def test_no_matches_comes_with_the_likely_cause(query, advice):
    assert advice in (await search({"a.py": "color grey"}, query))[-1]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("(a", "missing \\)"),
        (r"\p{Klingon}", "not known"),
        ("[[:word:][:nope:]]", "no class"),
        ("[a-z&&[^b]]", "lookahead"),
        ("[[a-c][x-z]]", "cannot hold another"),
        ("(?U)a+", "invalid"),
    ],
)
async def test_syntax_that_is_not_understood_is_an_error(query, cause):
    with pytest.raises(TabloopError, match=cause):
        await search({"f": "abc"}, query, regex=True)


@pytest.mark.parametrize(("query", "regex"), [("needle", False), ("ne+dle", True)])
async def test_a_long_line_is_cut_around_its_match(query, regex):
    [row] = await search({"f": "é" * 600 + "Needle" + "x" * 300}, query, regex=regex)
    assert row == f"f:1: …{'é' * 100}Needle{'x' * 134}…"


async def test_a_search_of_no_files_says_so():
    files = {"src/app.py": "q"}
    with pytest.raises(TabloopError, match=r"src/app\.py.*leave path out"):
        await search(files, "q", path="lib/app.py")
    with pytest.raises(TabloopError, match=r"No path matches \*\.js"):
        await search(files, "q", path="*.js")
    assert "No file has the extension python" in (await search(files, "q", extension="python"))[1]


@pytest.mark.parametrize("path", [".env", "*", ".e{n,m}v"])
async def test_naming_a_file_of_secrets_does_not_open_it(path):
    found = await search({".env": "KEY=1\nhunter2"}, "KEY", path=path, context=1)
    assert found[:2] == ["No matches.", "[Not searched: .env (may hold secrets)]"]


async def test_a_notebook_is_searched_as_it_is_read():
    plot = {"output_type": "display_data", "data": {"image/png": "iVBOR" * 99}, "metadata": {}}
    cell = {"cell_type": "code", "metadata": {}, "source": ["x = 1\n", 'say("é")'], "outputs": [plot]}
    fs = workspace(
        {"a.ipynb": json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4})}
    )
    assert len(await fs.search_code("iVBOR")) == 1  # A program gets the file as it is stored.

    async def told(name, **params):
        return (await Author(fs).call(name, **params)).content

    assert (await told("fs_search", query="iVBOR")).startswith("No matches.")
    found = (await told("fs_search", query='say("é")', context=1)).splitlines()
    assert found[:2] == ["a.ipynb-2- x = 1", 'a.ipynb:3: say("é")']
    assert re.search(r'^\s*3\W+say\("é"\)$', await told("fs_read", path="a.ipynb"), re.MULTILINE)


ROUTES = ["app/(shop)/[id]/page.tsx", "app/(shop)/d/page.tsx", "app/[[...all]]/page.tsx"]
OTHERS = ["a.py", "my notes/a, b.md", "src/a.py", "src/tests/b.py"]


@pytest.mark.parametrize(
    ("glob", "found"),
    [
        ("app/(shop)/[id]", ROUTES[:1]),
        ("app/(shop)/[id]/*.tsx", ROUTES[:1]),
        ("**/[id]/**", ROUTES[:1]),
        (r"app/\(shop\)/\[id\]/*", ROUTES[:1]),
        ("app/*/[a-f]/*", ROUTES[1:2]),
        ("app/[[...all]]/*.{ts,tsx}", ROUTES[2:]),
        ("*.py", ["a.py", "src/a.py", "src/tests/b.py"]),
        ("./*.py", ["a.py"]),
        ("src/*", ["src/a.py"]),
        (r"src\*.py", ["src/a.py"]),
        ("/repository/src/*.py", ["src/a.py"]),
        ("*/tests", ["src/tests/b.py"]),
        ("{a.py,src/tests}", ["a.py", "src/a.py", "src/tests/b.py"]),
        ("!*.{py,tsx}", ["my notes/a, b.md"]),
        ("!app !my*", ["a.py", "src/a.py", "src/tests/b.py"]),
        ("*.py, !tests", ["a.py", "src/a.py"]),
        ("src/*.py !{.git,node_modules}/**", ["src/a.py"]),
        ("src/{" + "a," * 150 + "b}.py", ["src/a.py"]),
        ("my notes/a, *", ["my notes/a, b.md"]),
    ],
)
async def test_both_tools_take_the_same_globs(glob, found):
    files = dict.fromkeys(ROUTES + OTHERS, "q")
    assert (await Author(workspace(files)).call("fs_get_all", glob=glob)).content.splitlines() == found
    assert await search(files, "q", path=glob) == [f"{path}:1: q" for path in found]


@pytest.mark.parametrize(
    "glob", ["**/*.{ts, tsx}", "src/*.(ts|tsx)", "*.{ts} *.{tsx}", "*.ts|*.tsx", "src/**/", "{ src }/*"]
)
async def test_choices_that_bash_would_not_take(glob):
    author = Author(workspace(dict.fromkeys(["src/a.ts", "src/b.tsx", "c.md"], "")))
    assert (await author.call("fs_get_all", glob=glob)).content.split() == ["src/a.ts", "src/b.tsx"]


@pytest.mark.parametrize(("glob", "cause"), [("{1..999}", "over 200"), ("../*", "leads out")])
async def test_a_glob_that_cannot_work_says_why(glob, cause):
    with pytest.raises(TabloopError, match=cause):
        await Author(workspace({"a": ""})).call("fs_get_all", glob=glob)
