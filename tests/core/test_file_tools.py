"""What a model is told by the file tools."""

import asyncio
import re

import pytest

from tabloop.errors import TabloopError
from tabloop.hosts.store import MemoryStore
from tabloop.tools.base import MAX_RESULT_CHARS
from tabloop.tools.files import FILE_TOOLS
from tests.core.workspace import contents, workspace
from tests.core.worktrees import Author


async def use(fs, name, **params):
    return (await Author(fs).commit(name, **params)).content


def test_the_tools_take_the_documented_parameters():
    signatures = {
        tool.name: " ".join(
            name + "?" * (name not in tool.schema["required"]) for name in tool.schema["properties"]
        )
        for tool in FILE_TOOLS
    }
    assert signatures == {
        "fs_read": "path offset? limit?",
        "fs_write": "path content message?",
        "fs_delete": "path",
        "fs_list": "path?",
        "fs_search": "query extension? regex? path? context? offset?",
        "fs_exists": "path",
        "fs_create_dir": "path",
        "fs_get_all": "glob?",
        "fs_get_info": "path?",
        "fs_edit": "path old new all?",
        "fs_copy": "path to",
        "fs_move": "path to",
        "git_log": "path?",
    }


@pytest.mark.parametrize("width", [1, 500])
async def test_following_the_page_notes_gives_the_whole_file(width):
    text = "".join(f"{n:0{width}}\n" for n in range(2500 if width == 1 else 200))
    fs, offset, pages = workspace({"a": text}), 1, []
    while offset:
        result = await use(fs, "fs_read", path="a", offset=offset)
        assert len(result) < MAX_RESULT_CHARS
        page, _, note = result.rpartition("[")
        pages.append(page)
        offset = (more := re.search(r"offset (\d+)", note)) and int(more[1])
    assert len(pages) > 1
    assert "".join(pages) == "".join(f"{n}\t{line}" for n, line in enumerate(text.splitlines(True), 1))


async def test_a_read_is_numbered_lines_and_explains_what_it_cannot_show():
    fs = workspace({"a": "1\n2\n3\n", "empty": "", "image": b"\0", "wide": "x" * 50_000})
    assert await use(fs, "fs_read", path="a") == "1\t1\n2\t2\n3\t3\n"
    assert await use(fs, "fs_read", path="a", offset=-1) == "3\t3\n[Lines 3-3 of 3.]"
    assert (
        await use(fs, "fs_read", path="a", offset=2, limit=1)
        == "2\t2\n[Lines 2-2 of 3. For more, use offset 3.]"
    )
    assert await use(fs, "fs_read", path="empty") == "(empty file)"
    assert "cut at 24,000 of 50,000 characters" in await use(fs, "fs_read", path="wide")
    with pytest.raises(TabloopError, match="from 1 to 3"):
        await use(fs, "fs_read", path="a", offset=4)
    with pytest.raises(TabloopError, match="binary"):
        await use(fs, "fs_read", path="image")


async def test_capped_results_say_what_was_left_out_and_how_to_get_it():
    fs = workspace({f"d/{n}": "x" for n in range(1200)})
    assert (await use(fs, "fs_list", path="d")).endswith("[200 more left out. Use fs_get_all with a glob.]")
    assert (await use(fs, "fs_get_all")).endswith("[200 more left out. Use a narrower glob.]")
    assert (await use(fs, "fs_search", query="x")).endswith(
        "[Matches 1-100 of 1,200. For more, use offset 100, or narrow it with path.]"
    )


@pytest.mark.parametrize(
    ("glob", "found"),
    [
        ("*.py", "a.py src/deep/b.py"),
        ("**/*.py", "a.py src/deep/b.py"),
        ("src/**/*.py", "src/deep/b.py"),
        ("./src/", "src/c.md src/deep/b.py"),
        ("src/*.{md,py}", "src/c.md"),
        (".", "a.py src/c.md src/deep/b.py"),
        ("b.*", "src/deep/b.py"),
    ],
)
async def test_a_glob_means_what_people_take_it_to(glob, found):
    fs = workspace({"a.py": "", "src/deep/b.py": "", "src/c.md": ""})
    assert (await use(fs, "fs_get_all", glob=glob)).split() == found.split()


async def test_a_search_falls_back_to_any_case_and_mentions_names_and_skipped_files():
    fs = workspace({"notes.md": "My Colour is blue", "colour.png": "x"})
    assert (await use(fs, "fs_search", query="COLOUR")).splitlines() == [
        "notes.md:1: My Colour is blue",
        "[These match only when case is ignored.]",
        "[Paths that match: colour.png]",
        "[Not searched: colour.png (binary)]",
    ]
    assert (await use(fs, "fs_search", query="red")).startswith("No matches.")


async def test_a_search_for_a_name_says_which_file_defines_it():
    fs = workspace({"a.py": "from b import go\ndef go_on(): ...\n", "b.py": "async def go(): ...\n"})
    assert (await use(fs, "fs_search", query="go")).endswith("\n[go is defined in b.py]")


async def test_a_copy_is_exact_keeps_the_original_and_never_overwrites():
    fs = workspace({"other": "1"})
    await fs.write_file("bin/run", b"\0\xff\r\n", executable=True)
    assert await use(fs, "fs_copy", path="bin/run", to="old/") == "Copied bin/run to old/run."
    await use(fs, "fs_copy", path="bin", to="new")
    for path in ("bin/run", "old/run", "new/run"):
        assert (await fs.read_file(path)).data == b"\0\xff\r\n"
        assert "executable: yes" in await use(fs, "fs_get_info", path=path)
    with pytest.raises(TabloopError, match="other already exists"):
        await use(fs, "fs_copy", path="bin/run", to="other")


async def test_folders_are_created_moved_into_and_deleted_only_on_purpose():
    fs = workspace({"a": "1"})
    await use(fs, "fs_create_dir", path="d/")
    assert "already exists" in await use(fs, "fs_create_dir", path="d")
    await use(fs, "fs_move", path="a", to="d")
    assert await use(fs, "fs_list", path="d") == "d/.gitkeep\nd/a"
    with pytest.raises(TabloopError, match=r"all 2 files in it, give d/\*\*"):
        await use(fs, "fs_delete", path="d")
    with pytest.raises(TabloopError, match="takes no glob"):
        await use(fs, "fs_delete", path="d/*")
    await use(fs, "fs_delete", path="d/**")
    assert await use(fs, "fs_exists", path="d") == "false"


async def test_info_and_history_describe_a_file_or_the_repository():
    fs = workspace({"a": "1\n2\n", "b": ""})
    await use(fs, "fs_write", path="b", content="x", message="Fill b\n\nWhy.")
    assert {"type: file", "bytes: 4", "lines: 2"} <= set(
        (await use(fs, "fs_get_info", path="a")).splitlines()
    )
    assert {"branch: main", "files: 2", f"commit: {fs.head}"} <= set(
        (await use(fs, "fs_get_info")).splitlines()
    )
    assert re.fullmatch(rf"{fs.head[:7]} \S+ Fill b\n.* Start the workspace", await use(fs, "git_log"))
    assert "Fill b" not in await use(fs, "git_log", path="a")
    with pytest.raises(TabloopError, match="Did you mean a"):
        await use(fs, "git_log", path="a.txt")


@pytest.mark.parametrize(
    ("path", "before", "after", "warning"),
    [
        ("a.py", "x = 1\n", "x = (\n", "a.py does not parse: '(' was never closed at line 1."),
        ("a.py", "x = (\n", "y = (\n", "did not parse before either"),
        ("a.json", "{}", '{\n"a": }', "a.json does not parse: Expecting value at line 2."),
        ("a.py", "x = 1\n" * 300, "x = 1\n" * 10, "shrank from 300 lines"),
        ("a.js", "a()\nb()\n", "c()\n// ... rest of the code as before\n", "stand in for code"),
        ("a.py", "x = 1\n", "x = '\\d'\n", None),
        ("a.json", "{}", "\ufeff[]", None),
    ],
)
async def test_a_suspicious_write_is_made_and_flagged(path, before, after, warning):
    fs = workspace({path: before})
    author = Author(fs)
    await author.call("fs_read", path=path)
    result = (await author.commit("fs_write", path=path, content=after)).content
    assert warning in result if warning else "Warning" not in result
    assert await contents(fs) == {path: after.encode()}


async def test_an_edit_keeps_the_mode_reports_broken_syntax_and_gives_the_screen_a_diff():
    fs = workspace({})
    await fs.write_file("run.py", "a = 1\n", executable=True)
    result = await Author(fs).commit("fs_edit", path="run.py", old="1", new="=")
    assert result.content.startswith("Edited run.py at line 1.\nWarning: run.py does not parse")
    assert result.details["diff"].endswith("-a = 1\n+a = =\n")
    assert (await fs.entries())["run.py"].mode == "100755"


async def test_edits_made_at_once_to_one_file_all_apply():
    author = Author(workspace({"a": "abc"}))
    await asyncio.gather(*(author.call("fs_edit", path="a", old=each, new=each.upper()) for each in "abc"))
    assert await author.worktree.content("a") == b"ABC"


async def test_neither_a_search_nor_an_edit_counts_as_having_read_the_newer_version():
    store = MemoryStore()
    ours, theirs = (workspace({"a": "1\n2\n3\n4\n5\n"}, store) for _ in range(2))
    author = Author(ours)
    await author.call("fs_read", path="a")
    await theirs.write_file("a", "1\n2\n3\n4\nfive\n")
    await ours.refresh()
    with pytest.raises(TabloopError, match="Read it again"):
        await author.call("fs_write", path="a", content="1\n2\n3\n4\n5\n")
    await author.call("fs_search", query="1")
    assert (
        "merged on commit" in (await author.commit("fs_write", path="a", content="1\ntwo\n3\n4\n5\n")).content
    )
    await author.call("fs_edit", path="a", old="1", new="one")
    with pytest.raises(TabloopError, match="not read all of it as it is now"):
        await author.call("fs_write", path="a", content="one\ntwo\nthree\n4\n5\n")
    await author.worktree.commit("Ours")
    assert await contents(ours) == {"a": b"one\ntwo\n3\n4\nfive\n"}


async def test_a_refused_write_or_append_names_the_tool_that_would_do_it():
    fs = workspace({"log": "1\n", "image": b"\0"})
    with pytest.raises(TabloopError, match=r"fs_edit; with an empty old.*use fs_read first"):
        await use(fs, "fs_write", path="log", content="2\n")
    assert await use(fs, "fs_edit", path="log", old="", new="2") == "Added to the end of log, at line 2."
    with pytest.raises(TabloopError, match="delete it first"):
        await use(fs, "fs_write", path="image", content="text")
    with pytest.raises(TabloopError, match="To create it, use fs_write"):
        await use(fs, "fs_edit", path="new", old="", new="2")
    with pytest.raises(TabloopError, match="To rename it, use fs_move"):
        await use(fs, "fs_edit", path="log", old="log", new="diary")
    assert await contents(fs) == {"log": b"1\n2\n", "image": b"\0"}
