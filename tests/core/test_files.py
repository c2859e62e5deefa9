"""Reading, writing and searching, as one user sees it."""

import pytest

from tabloop.errors import Denied, NotFound, TabloopError
from tabloop.forges.base import EXECUTABLE, FILE, blob_sha
from tabloop.fs import content, search
from tabloop.hosts.store import MemoryStore
from tests.core.workspace import commit_links, contents, workspace

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345678\n"


async def with_links(files, links):
    fs = workspace(files)
    await commit_links(fs, links)
    return fs


async def test_a_written_file_reads_back_with_its_git_hash():
    fs = workspace({})
    commit = await fs.write_file("/notes//./a.md", "é 日本 🙂")
    file = await fs.read_file("notes/x/../a.md")
    assert (file.path, file.content, file.data, file.size) == (
        "notes/a.md",
        "é 日本 🙂",
        "é 日本 🙂".encode(),
        14,
    )
    assert file.sha == blob_sha(file.data)
    assert (commit.message, commit.sha) == ("Create notes/a.md", fs.head)


async def test_writing_what_is_there_makes_no_commit():
    fs = workspace({"a": "1"})
    await fs.initialize()
    head = fs.head
    assert await fs.write_file("a", "1") is None
    assert fs.head == head


async def test_a_byte_order_mark_survives_a_round_trip_through_content():
    fs = workspace({"a": b"\xef\xbb\xbfa\r\n"})
    await fs.write_file("b", (await fs.read_file("a")).content)
    assert (await fs.read_file("b")).data == b"\xef\xbb\xbfa\r\n"


async def test_a_folder_lists_only_its_own_entries():
    fs = workspace({"a/b/c": "", "a/d": "12", "a.txt": "", "a0": "", "ab/e": ""})
    entries = await fs.list_directory("a/")
    assert [(e.name, e.path, e.type, e.size) for e in entries] == [
        ("b", "a/b", "dir", 0),
        ("d", "a/d", "file", 2),
    ]
    assert [await fs.exists(path) for path in ("", "a", "a/b/c", "a/c")] == [True, True, True, False]


@pytest.mark.parametrize(
    ("asked", "cure"),
    [
        ("version.txt", "Did you mean VERSION?"),
        ("main.py", "Did you mean src/main.py?"),
        ("src/mian.py", "Did you mean src/main.py?"),
        ("src", "It holds: main.py"),
        ("zzz", "List the files"),
    ],
)
async def test_a_missing_file_comes_with_the_cure(asked, cure):
    with pytest.raises(NotFound) as raised:
        await workspace({"VERSION": "1", "src/main.py": ""}).read_file(asked)
    assert cure in str(raised.value)


@pytest.mark.parametrize(
    "path",
    [
        *("..", "../a", "a/../../b", "/../a", "..\\a", "a\\..\\..\\b"),
        *(".git", ".git/config", "a/.git/hooks/x", ".GIT/config", "a/../.git/x", ".git./x", ".git /x"),
        *("GIT~1/config", ".git::$INDEX_ALLOCATION/x", ".g\u200cit/config", "a\\.git\\config"),
    ],
)
async def test_a_path_that_leaves_the_repository_or_enters_git_is_refused(path):
    fs = workspace({"a": "1"})
    for attempt in (fs.read_file, fs.delete_file, fs.list_directory, lambda path: fs.write_file(path, "x")):
        with pytest.raises(Denied):
            await attempt(path)
    with pytest.raises(Denied):
        await fs.move("a", path)
    assert await contents(fs) == {"a": b"1"}


async def test_names_that_only_resemble_forbidden_ones_are_fine():
    names = [".github/a", ".gitignore", "a.git/b", "..a", "a..", "...", "back\\slash", " spaced "]
    fs = workspace({})
    for name in names:
        await fs.write_file(name, "x")
    assert await fs.paths() == sorted(names)


@pytest.mark.parametrize(
    ("path", "data", "cause"),
    [
        ("", "x", "is a folder"),
        ("dir", "x", "is a folder"),
        ("dir/a/b", "x", "dir/a is a file"),
        ("a\0b", "x", "no path can"),
        ("n" * 256, "x", "too long"),
        (None, "x", "A path is text"),
        ("b", None, "text or bytes"),
        ("b", "\ud83d", "half a character"),
        ("b", "x" * 101, "over the limit"),
    ],
)
async def test_an_impossible_write_names_its_cause(path, data, cause, monkeypatch):
    monkeypatch.setattr(content, "MAX_FILE_BYTES", 100)
    with pytest.raises(TabloopError, match=cause):
        await workspace({"dir/a": ""}).write_file(path, data)


async def test_a_file_can_become_a_folder_and_back():
    fs = workspace({"a": "file"})
    async with fs.transaction("To a folder"):
        await fs.delete_file("a")
        await fs.write_file("a/b", "inside")
    assert await contents(fs) == {"a/b": b"inside"}
    async with fs.transaction("To a file"):
        await fs.delete_file("a/b")
        await fs.write_file("a", "again")
    assert await contents(fs) == {"a": b"again"}


async def test_the_executable_bit_is_set_kept_moved_and_cleared():
    fs = workspace({})
    await fs.write_file("bin/run.sh", "1", executable=True)
    await fs.write_file("bin/run.sh", "2")
    await fs.move("bin", "scripts")
    assert (await fs.entries())["scripts/run.sh"].mode == EXECUTABLE
    await fs.write_file("scripts/run.sh", "2", executable=False)
    assert (await fs.entries())["scripts/run.sh"].mode == FILE


@pytest.mark.parametrize(
    ("path", "to"), [("a", "b"), ("a", "a"), ("d", "d/e"), ("", "x"), ("a", "b/c"), ("z", "y")]
)
async def test_a_move_never_overwrites(path, to):
    fs = workspace({"a": "1", "b": "2", "d/c": "3"})
    with pytest.raises(TabloopError):
        await fs.move(path, to)
    assert await contents(fs) == {"a": b"1", "b": b"2", "d/c": b"3"}


async def test_a_read_follows_a_link_and_a_write_names_its_target():
    fs = await with_links(
        {"docs/AGENTS.md": "rules"}, {"a/CLAUDE.md": "../manual/AGENTS.md", "manual": "docs"}
    )
    assert (await fs.read_file("a/CLAUDE.md")).content == "rules"
    assert [entry.name for entry in await fs.list_directory("manual")] == ["AGENTS.md"]
    for path in ("a/CLAUDE.md", "manual/AGENTS.md"):
        with pytest.raises(TabloopError, match=r"Write to docs/AGENTS\.md"):
            await fs.write_file(path, "x")
    await fs.delete_file("a/CLAUDE.md")
    assert await fs.paths() == ["docs/AGENTS.md", "manual"]


@pytest.mark.parametrize(
    ("target", "cause"),
    [("/a", "outside"), ("../a", "outside"), (".git/config", "outside"), ("link", "circle")],
)
async def test_a_link_that_leads_nowhere_useful_is_not_followed(target, cause):
    fs = await with_links({"a": "1"}, {"link": target})
    assert await fs.exists("link")
    with pytest.raises(TabloopError, match=cause):
        await fs.read_file("link")


async def test_a_file_in_lfs_gives_its_real_size_and_refuses_writes():
    fs = workspace({"a.png": POINTER})
    with pytest.raises(TabloopError, match=r"Git LFS \(12,345,678 bytes\)"):
        await fs.read_file("a.png")
    with pytest.raises(TabloopError, match="Git LFS"):
        await fs.write_file("a.png", "text")
    await fs.move("a.png", "b.png")
    assert await contents(fs) == {"b.png": POINTER.encode()}


async def test_search_gives_each_matching_line_once_in_path_order():
    same = "no\r\nTODO TODO é\r\n\r\nlast TODO"
    fs = workspace({"b.py": same, "a.PY": same, "c.md": "\ufeffTODO", "d.py": "todo"})
    expected = [(path, *line) for path in ("a.PY", "b.py") for line in ((2, "TODO TODO é"), (4, "last TODO"))]
    for query, extension, regex in (
        ("TODO", "py", False),
        ("TODO", "*.py", False),
        (r"T\w+( é)?$", ".py", True),
    ):
        assert [(m.path, m.line, m.text) for m in await fs.search_code(query, extension, regex)] == expected
    assert [(m.path, m.text) for m in await fs.search_code("^TODO$", regex=True)] == [("c.md", "TODO")]
    assert await fs.search_code("T.DO") == []


async def test_search_sees_staged_changes():
    fs = workspace({"kept": "x", "deleted": "x", "changed": "x"})
    await fs.search_code("x")
    with fs.using(fs.new_worktree()):
        await fs.delete_file("deleted")
        await fs.write_file("changed", "y")
        await fs.write_file("new", "x")
        assert [match.path for match in await fs.search_code("x")] == ["kept", "new"]


async def test_search_says_what_it_skipped_every_time(monkeypatch):
    monkeypatch.setattr(search, "MAX_SEARCHED_BYTES", 200)
    fs = workspace({"a": "x", "big": "x" * 201, "logo.png": "x", "raw": b"\0", "model": POINTER})
    for _ in range(2):
        matches = await fs.search_code("x")
        assert [match.path for match in matches] == ["a"]
        reasons = {"big": "over 200 bytes", "logo.png": "binary", "raw": "binary", "model": "kept in Git LFS"}
        assert matches.skipped == reasons


@pytest.mark.parametrize(("query", "cause"), [("", "empty"), ("(", "invalid"), ("(a+)+$", "stopped after")])
async def test_a_search_that_cannot_work_ends_with_its_cause(query, cause, monkeypatch):
    monkeypatch.setattr(search, "REGEX_SECONDS", 0.05)
    fs = workspace({"a": "a" * 80 + "b"})
    with pytest.raises(TabloopError, match=cause):
        await fs.search_code(query, regex=True)


async def test_the_workspace_starts_with_the_sample_once_and_keeps_its_history():
    store = MemoryStore()
    first = workspace(store=store)
    await first.delete_file("VERSION")
    second = workspace(store=store)
    assert "tinystats.py" in await second.paths()
    assert not await second.exists("VERSION")
    history = await second.forge.log(second.head, "VERSION", 10)
    assert [commit.message for commit in history] == ["Delete VERSION", "Start the workspace"]
    assert "VERSION" in await second.forge.tree(history[1].sha)


async def test_a_path_that_ends_in_a_slash_does_not_become_a_file():
    with pytest.raises(TabloopError, match="names a folder"):
        await workspace({"a": "1"}).write_file("new/", "")
