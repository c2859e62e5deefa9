"""`fs_search` finds what ripgrep does, and a glob names the files that bash does."""

# ruff: noqa: SIM905

import random
import re
import subprocess
from pathlib import Path

import pytest

import tabloop
from tests.core.workspace import workspace
from tests.core.worktrees import Author
from tests.fs.places import put
from tests.support import conda_bin

WORDS = [
    *"foo Foo FOO bar foobar a_b x1 42 é É straße Ωμέγα Привет 漢字 f(x) a.b [i] - | {} $".split(),
    "\t",
    "",
]
ATOMS = r"""
    foo Foo bar o é É ω . \. \w \W \d \s \S \( \| \$ \[ \{ [a-f] [A-F] [^a-z] [\w.] []i] [-o] [\d\s]
    [[:alpha:]] [[:upper:]] [[:digit:][:punct:]] [^[:space:]] [[:^alpha:]] [[:word:]] [^[:ascii:]] [[:blank:]]
    \pL \p{L} \p{Lu} \P{L} \p{Greek} \p{Cyrillic} \p{Han} [\p{N}_] [^\p{L}\s] \x{e9} [\x{400}-\x{4ff}] \x6f
    (foo|bar) (?:o|É) (?i:FOO) (?-i:foo) ((?i)F|B)
""".split()
ANCHORS = r"^ $ \b \< \> \b{start} \b{end} (?i) (?<Name>o) (?P<Other>a) |x1".split()
SEGMENTS = """
    * * ** ** src lib app ? ??? [a-l]* [!s]* [[:upper:]]* {src,lib} {src/app,lib} {a,{s,l}{rc,ib}}
    .* *b @(src|app)
""".split()
NAMES = """
    * *.py *.{ts,tsx} test_*.py {a,b}.{py,ts{,x}} ?.* [ab].* [^a]* *.[jt]s *_* .* f{1..3}.txt
    *.ts?(x) **.py a.py
""".split()


async def found_by_us(author, query, **params):
    """The path and line of every match, through all the pages."""
    found, offset = [], 0
    while offset is not None:
        text = (await author.call("fs_search", query=query, offset=offset, **params)).content
        if "\n[These match only" in text:  # A second reading, where the first found nothing.
            return []
        found += [(path, int(line)) for path, line in re.findall(r"^(\S+?):(\d+): ", text, re.MULTILINE)]
        offset = int(more[1]) if (more := re.search(r"use offset (\d+), .*\]\Z", text)) else None
    return found


def ripgrep(root, *arguments):
    command = [
        conda_bin("ripgrep") / "rg",
        "--no-config",
        "-uu",
        "--crlf",
        "-S",
        "-n",
        "--sort=path",
        *arguments,
    ]
    done = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode < 2, done.stderr
    return done.stdout.decode().replace("\r\n", "\n")


def found_by_ripgrep(root, *arguments):
    rows = re.findall(r"^(\S+?):(\d+):", ripgrep(root, *arguments), re.MULTILINE)
    return sorted((path, int(line)) for path, line in rows)


@pytest.fixture
def texts(tmp_path):
    chance = random.Random(1)
    lines = [[" ".join(chance.choices(WORDS, k=chance.randrange(4))) for _ in range(50)] for _ in range(3)]
    files = {
        "a": "\n".join(lines[0]) + "\n",
        "b": "\n".join(lines[1]) + "x",
        "c": "\r\n".join(lines[2]) + "x",
    }
    put(tmp_path / "r", {path: text.encode() for path, text in files.items()})
    return tmp_path / "r", Author(workspace(files))


async def test_generated_expressions(texts):
    root, author = texts
    chance, with_matches = random.Random(2), 0
    for _ in range(400):
        atoms = chance.choices(ATOMS, k=chance.randint(1, 3))
        parts = [atom + chance.choice(["", "", "", "+", "{1,2}", "+?"]) for atom in atoms]
        for anchor in chance.sample(ANCHORS, chance.randrange(3)):
            parts.insert(
                0 if anchor == "^" else len(parts) if anchor == "$" else chance.randint(1, 3), anchor
            )
        query = "".join(parts)
        expected = found_by_ripgrep(root, "-e", query)
        assert await found_by_us(author, query, regex=True) == expected, query
        with_matches += bool(expected)
    assert with_matches > 150


async def test_text_and_line_breaks(texts):
    root, author = texts
    for word in filter(None, WORDS):
        assert await found_by_us(author, word) == found_by_ripgrep(root, "-F", "-e", word), word
    for query in (r"foo\n", r"\n\n", r"o\n\S", r"^\n.*r", r"(?s)42.*?bar", r"é[\s\S]{1,9}?o", r"\w[\n ]+f"):
        expected = found_by_ripgrep(root, "-U", "-g", "[ab]", "-e", query)
        assert expected and await found_by_us(author, query, regex=True, path="[ab]") == expected, query


@pytest.mark.parametrize("around", [1, 3])
async def test_context(texts, around):
    root, author = texts
    ours = (await author.call("fs_search", query="bar", context=around)).content
    assert re.sub(r"(?m)^(\w[:-]\d+[:-]) ", r"\1", ours) + "\n" == ripgrep(root, f"-C{around}", "bar")


async def test_a_real_project():
    root = Path(tabloop.__file__).parent
    author = Author(
        workspace({path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*.py")})
    )
    for query, glob in [
        (r"\<worktree\>", "{fs,tools}/**/*.py"),
        (r"^class [[:upper:]]\w+\(.*Error\):$", "*.py"),
        (r"raise (?<kind>Denied|NotFound)\(", "**/[a-m]*.py"),
        (r"[^\p{ASCII}]", "tools/*.py"),
        (r"@tool.*\nasync def \w+", "*.py"),
    ]:
        expected = found_by_ripgrep(root, *["-U"] * (r"\n" in query), "-g", glob, "-e", query)
        assert expected and await found_by_us(author, query, regex=True, path=glob) == expected, query


async def test_generated_globs(tmp_path):
    folders = ["", "src/", "lib/", "src/app/", "src/app/lib/", ".hub/", "Docs/", "a/"]
    names = "a.py b.ts a.tsx c.js test_x.py contest_x.py .rc f2.txt f4.txt B.PY".split()
    files = {folder + name: b"" for folder in folders for name in names}
    put(tmp_path / "r", files)
    author, chance, with_matches = Author(workspace(files)), random.Random(3), 0
    for _ in range(400):
        glob = "/".join([*chance.choices(SEGMENTS, k=chance.randint(1, 3)), chance.choice(NAMES)])
        script = f'for path in {glob}; do [ -f "$path" ] && echo "$path"; done'
        command = ["bash", "-O", "globstar", "-O", "dotglob", "-O", "extglob", "-c", script]
        said = subprocess.run(
            command, cwd=tmp_path / "r", env={"LC_ALL": "C"}, capture_output=True, text=True
        )
        expected = sorted({path for path in said.stdout.split() if path in files})
        ours = (await author.call("fs_get_all", glob=glob)).content
        is_empty = ours.startswith("No path") or ours.endswith("ignored.]")
        assert ([] if is_empty else ours.split()) == expected, glob
        with_matches += bool(expected)
    assert with_matches > 150
