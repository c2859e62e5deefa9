"""<github-explorer>, alone on a page."""

from playwright.sync_api import expect

from tests.browser.screen import PHONE, TABLET, Screen

PAGE = """<!doctype html><html lang="en"><title>Notes</title><link rel="icon" href="data:,">
<meta name="viewport" content="width=device-width">
<script type="module" src="static/components/github-explorer.js"></script>
<main><h1>Notes</h1><github-explorer></github-explorer></main>"""

MARKUP = '<img src=x onerror="document.title=1">'


class Explorer(Screen):
    def __init__(self, app, settings, **look):
        page = app.open("blank.html", settings=settings, **look)
        page.route("**/notes.html", lambda route: route.fulfill(content_type="text/html", body=PAGE))
        page.goto(app.app_url + "notes.html")
        super().__init__(page)
        self.rows = page.get_by_role("treeitem")

    def row(self, name):
        return self.page.get_by_role("treeitem", name=name, exact=True)

    def editor(self, path):
        return self.page.get_by_role("textbox", name=path, exact=True)

    def open(self, path):
        self.row(path).click()
        expect(self.editor(path)).to_be_visible()
        return self.editor(path)

    def save(self, button="Save"):
        self.press(button)
        expect(self.page.get_by_text("Committed as")).to_be_visible()


def test_files_are_browsed_edited_created_and_deleted_by_keyboard(app, github):
    code = f"def greet(name):\n    # Say hello\n    return f'{MARKUP} {{name}}' * 2\n"
    repo = github.create_repo({"src/app.py": code, "src/#old/é.txt": "", MARKUP: "", "README.md": "Hi\n"})
    fallback = github.create_repo({"fallback.txt": ""}, name="owner/other").config(None)
    explorer = Explorer(app, {"github-explorer-config": repo.config(), "github-fs-config": fallback})
    page = explorer.page
    page.evaluate("addEventListener('file-selected', (event) => { window.selected = event.detail.id })")
    expect(explorer.rows).to_have_text(["src", MARKUP, "README.md"])

    page.get_by_label("Go to file").press("Tab")
    page.keyboard.press("ArrowRight")
    expect(explorer.row("#old")).to_be_visible()
    for key, name in [("End", "README.md"), ("a", "app.py"), ("ArrowLeft", "src"), ("ArrowRight", "#old")]:
        page.keyboard.press(key)
        expect(explorer.row(name)).to_be_focused()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("code-editor .keyword")).to_have_text(["def", "return"])
    assert page.evaluate("selected") == "src/app.py"
    assert page.locator("img").count() == 0
    assert explorer.violations() == []

    explorer.editor("src/app.py").press("Control+End")
    page.keyboard.type("greet('you')")
    page.keyboard.press("Control+s")
    expect(page.get_by_text("Committed as")).to_be_visible()
    assert repo.files()["src/app.py"].decode() == code + "greet('you')"
    expect(explorer.editor("src/app.py")).to_be_focused()

    explorer.button("New file").press("Enter")
    for path, refusal in [
        ("README.md", "exists already"),
        ("README.md/x", "cannot be inside"),
        ("../x", "repository"),
    ]:
        page.get_by_label("Path").fill(path)
        page.keyboard.press("Enter")
        expect(explorer.dialog.get_by_role("alert")).to_contain_text(refusal)
    assert explorer.violations() == []
    page.get_by_label("Path").fill("/my notes.md")
    page.keyboard.press("Enter")
    expect(explorer.editor("my notes.md")).to_be_focused()
    page.keyboard.type("# New")
    page.get_by_label("Commit message").fill("Start the notes")
    explorer.save()
    assert (repo.messages()[0], repo.files()["my notes.md"]) == ("Start the notes", b"# New")
    expect(explorer.row("my notes.md")).to_have_attribute("aria-selected", "true")

    explorer.press("Delete file")
    explorer.press("Delete", explorer.dialog)
    expect(explorer.row("my notes.md")).to_be_hidden()
    assert "my notes.md" not in repo.files()

    page.evaluate("localStorage.removeItem('github-explorer-config')")
    page.reload()
    expect(explorer.rows).to_have_text(["fallback.txt"])
    expect(page.get_by_text("read only")).to_be_visible()
    expect(explorer.button("New file")).to_be_hidden()


def test_saving_keeps_every_byte_that_was_not_edited(app, github):
    edits = {
        "windows.txt": (
            b"\xef\xbb\xbfone\r\ntwo\r\n",
            "ONE\ntwo\né\n",
            b"\xef\xbb\xbfONE\r\ntwo\r\n\xc3\xa9\r\n",
        ),
        "mixed.txt": (b"a\r\nb\nc\r\n\nd\re\nf", "A\nb\nnew\nc\n\nd\ne\nF", b"A\r\nb\nnew\nc\r\n\nd\re\nF"),
        "marks.txt": (
            b"\xef\xbb\xbf\xef\xbb\xbfa\x0c\xe2\x80\xa8\n",
            "\ufeffa\x0c\u2028\nb",
            "\ufeff\ufeffa\x0c\u2028\nb".encode(),
        ),
        "western.txt": (b"caf\xe9\r\n\x81\r\n", "café €\n\x81\n", b"caf\xe9 \x80\r\n\x81\r\n"),
        "utf16.txt": ("\ufeffé\r\n".encode("utf-16-be"), "é\n🙂\n", "\ufeffé\r\n🙂\r\n".encode("utf-16-be")),
        "damaged.txt": (b"\xc3\xa9\xff\nb\n", "é\ufffd\nB\n", b"\xc3\xa9\xff\nB\n"),
    }
    untouchable = {"a.bin": b"a\0b", "large.txt": b"a\n" * 1_000_001}
    repo = github.create_repo({path: data for path, (data, _, _) in edits.items()} | untouchable)
    explorer = Explorer(app, {"github-fs-config": repo.config()}, size=TABLET, dark=True)
    for path, (_, text, expected) in edits.items():
        explorer.open(path).fill(text)
        explorer.save()
        assert repo.files()[path] == expected

    for path, data in untouchable.items():
        explorer.row(path).click()
        assert explorer.download(f"Download ({len(data):,} bytes)").read_bytes() == data
        expect(explorer.button("Save")).to_be_hidden()
    assert explorer.violations() == []


def test_unsaved_edits_outlast_other_files_a_refused_commit_and_a_conflict(app, github):
    lines = "one\n\ntwo\n\nthree\n"
    repo = github.create_repo({"a.txt": lines, "b.txt": "b\n"})
    expiring = repo.config(auth=github.token(contents="read"))
    explorer = Explorer(app, {"github-fs-config": expiring}, size=PHONE)
    page = explorer.page
    mine = lines.replace("one", "mine")
    explorer.open("a.txt").fill(mine)
    explorer.press("Save")
    expect(page.get_by_role("alert")).to_contain_text("Contents: write")
    explorer.press("Back to the files")
    explorer.open("b.txt")
    explorer.press("Back to the files")
    assert not page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    assert explorer.violations() == []

    # A new token reloads the tree, and must not make the push look like something the editor has seen.
    repo.push({"a.txt": "theirs\n\ntwo\n\nTHREE\n", "c.txt": ""})
    save = "async (config) => (await import('./static/tabloop.js')).saveGitHubFSConfig(config)"
    page.evaluate(save, repo.config())
    expect(explorer.row("c.txt")).to_be_visible()
    explorer.press("Unsaved: a.txt")
    explorer.press("Save")
    conflict = page.get_by_role("group", name="Conflict in a.txt")
    expect(conflict).to_contain_text("+theirs")
    expect(explorer.editor("a.txt")).to_have_value(mine)
    assert explorer.violations() == []

    repo.push({"a.txt": "theirs again\n\ntwo\n\nTHREE\n"})
    explorer.press("Keep mine")
    expect(conflict).to_contain_text("+theirs again")
    explorer.press("Combine by hand")
    assert "mine\n=======\ntheirs again\n" in explorer.editor("a.txt").input_value()
    explorer.editor("a.txt").fill("both\n\ntwo\n\nTHREE\n")
    explorer.save()
    assert repo.files()["a.txt"] == b"both\n\ntwo\n\nTHREE\n"
    assert page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")


def test_a_folder_of_fifty_thousand_files_is_drawn_a_page_at_a_time(app, github):
    repo = github.create_repo({f"data/{number:05}.txt": "" for number in range(50_000)})
    explorer = Explorer(app, {"github-fs-config": repo.config()})
    explorer.row("data").click()
    explorer.row("49,800 more…").click()
    expect(explorer.row("00200.txt")).to_be_focused()
    assert explorer.rows.count() == 402

    explorer.page.get_by_label("Go to file").fill("DATA 49999")
    expect(explorer.rows).to_have_text(["data/49999.txt"])
    explorer.open("data/49999.txt")


def test_notes_are_wrapped_on_screen_only_and_code_is_not(app, github):
    paragraph = "The boiler was serviced in March. " * 20 + "\n"
    repo = github.create_repo({"note.md": paragraph * 30, "note.py": f"# {paragraph}"})
    explorer = Explorer(app, {"github-fs-config": repo.config()}, size=TABLET)
    overflows = "area => area.scrollWidth > area.clientWidth"
    assert explorer.open("note.py").evaluate(overflows)
    editor = explorer.open("note.md")
    assert not editor.evaluate(overflows)

    explorer.page.locator("code-editor").evaluate("editor => editor.select(16, 16)")
    assert 0.4 < editor.evaluate("area => area.scrollTop / area.scrollHeight") < 0.5
    explorer.page.keyboard.type("New.\n")
    explorer.save()
    assert repo.files()["note.md"].decode() == paragraph * 15 + "New.\n" + paragraph * 14
