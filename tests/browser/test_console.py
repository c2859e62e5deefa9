"""The console's GitHubFileSystem, against the GitHub stand-in and its real git repository."""

import pytest

FAILURE = "(error) => [error.name, error.kind, error.message]"


@pytest.fixture
def repo(github):
    return github.create_repo({"README.md": "one\ntwo\nthree\n", "docs/guide.txt": "Hello\n"})


@pytest.fixture
def page(shared_page, repo):
    page = shared_page
    page.evaluate("(config) => tabloop.saveGitHubFSConfig(config)", repo.config())
    page.evaluate("void (window.fs = new tabloop.GitHubFileSystem(tabloop.loadGitHubFSConfig()))")
    return page


def test_the_module_exports_exactly_the_public_names(shared_page):
    assert shared_page.evaluate("Object.keys(tabloop)") == [
        "AgentLoop",
        "AgentLoopGitHub",
        "GitHubFileSystem",
        "loadGitHubFSConfig",
        "ready",
        "runPython",
        "saveGitHubFSConfig",
    ]


def test_each_method_gives_the_fields_that_python_gives(page, repo):
    page.evaluate(r"fs.writeFile('notes/é.txt', '\ufeffHello 🙂\r\n', {message: 'Greet', executable: true})")
    assert repo.messages("main")[0] == "Greet"
    mode, _, sha, _ = repo.git("ls-tree", "main", "notes/é.txt").split()
    assert mode == "100755"
    text = "\ufeffHello 🙂\r\n"
    file = page.evaluate("fs.readFile('notes/é.txt').then((file) => ({...file, data: [...file.data]}))")
    assert file == {"path": "notes/é.txt", "content": text, "data": [*text.encode()], "sha": sha, "size": 15}
    assert page.evaluate("[fs.branch, fs.head]") == ["main", repo.head("main")]

    listing = [(entry["name"], entry["type"]) for entry in page.evaluate("fs.listDirectory()")]
    assert sorted(listing) == [("README.md", "file"), ("docs", "dir"), ("notes", "dir")]
    found = page.evaluate("fs.searchCode('^t[w]o', {extension: 'md', regex: true})")
    assert found == [{"path": "README.md", "line": 2, "text": "two"}]

    page.evaluate("fs.writeFile('a.bin', new Blob([new Uint8Array([0, 255])]))")
    assert repo.files("main")["a.bin"] == b"\x00\xff"
    page.evaluate("fs.deleteFile('a.bin', 'Tidy')")
    assert page.evaluate("Promise.all([fs.exists('a.bin'), fs.exists('docs')])") == [False, True]
    assert page.evaluate(f"fs.readFile('a.bin').catch({FAILURE})")[:2] == ["TabloopError", "not_found"]


def test_a_transaction_is_one_commit_that_nested_ones_join_and_other_writes_do_not(page, repo):
    result = page.evaluate("""fs.transaction("Both", async (tx) => {
        await tx.writeFile("a", "1");
        await tx.transaction("Inner", (inner) => inner.writeFile("b", "2"));
        await fs.writeFile("unrelated", "3", "Alone");
        window.late = tx;
        return [await tx.exists("a"), await fs.exists("a")];
    })""")
    assert result == [True, False]
    assert repo.messages("main")[:2] == ["Both", "Alone"]
    assert repo.git("diff", "--name-only", "main~", "main").split() == ["a", "b"]
    assert "has ended" in page.evaluate(f"late.writeFile('c', '4').catch({FAILURE})")[2]


def test_a_transaction_that_throws_commits_nothing_and_rethrows_the_same_error(page, repo):
    head = repo.head("main")
    assert page.evaluate("""() => {
        const mine = new RangeError("Mine");
        const body = async (tx) => { await tx.writeFile("a", "1"); throw mine; };
        return fs.transaction("Never", body).catch((error) => error === mine);
    }""")
    assert (repo.head("main"), page.evaluate("fs.exists('a')")) == (head, False)


def test_a_conflict_carries_both_sides(page, repo):
    page.evaluate("fs.readFile('README.md')")
    repo.push({"README.md": "theirs\ntwo\nthree\n"}, "Outside")
    failure = page.evaluate(r"fs.writeFile('README.md', 'ours').catch((e) => [e.kind, e.details])")
    [file] = failure[1]["files"]
    assert (failure[0], file["ours"][:4], file["theirs"][:6]) == ("conflict", "ours", "theirs")


def test_a_handle_outlives_a_restart_but_its_open_transaction_commits_nothing(page, repo):
    failure = page.evaluate(f"""fs.transaction("Cut short", async (tx) => {{
        await tx.writeFile("a", "1");
        await bridge.restart();
        await tx.writeFile("b", "2");
    }}).catch({FAILURE})""")
    assert failure[0] == "TabloopError"
    page.evaluate("fs.writeFile('c', '3')")
    assert sorted(repo.files("main")) == ["README.md", "c", "docs/guide.txt"]


def test_a_write_after_a_restart_still_merges_with_what_was_pushed_since_the_read(page, repo):
    page.evaluate("fs.readFile('README.md')")
    repo.push({"README.md": "one\ntwo\ntheirs\n"}, "Outside")
    page.evaluate(r"bridge.restart().then(() => fs.writeFile('README.md', 'ours\ntwo\nthree\n'))")
    assert repo.files("main")["README.md"] == b"ours\ntwo\ntheirs\n"
