"""Two tabs, and a person with git, on one branch."""

LINES = [f"line {number}\n" for number in range(20)]

READ = """async () => {
    window.fs = new tabloop.GitHubFileSystem();
    await fs.readFile("contested.txt");
    window.text = (await fs.readFile("shared.txt")).content;
}"""

WRITE = """(name) => {
    const outcome = (work) => work.then(() => "committed", (error) => error.kind);
    window.outcomes = Promise.all([
        outcome(fs.writeFile("shared.txt", text.replace(name === "one" ? "line 0" : "line 9", name))),
        outcome(fs.writeFile("contested.txt", name)),
        outcome(fs.writeFile(`${name}.txt`, name)),
    ]);
}"""


def test_every_change_ends_in_the_history_or_in_a_reported_conflict(app, github):
    def push_at_the_last_moment(request):
        with github.lock:  # Both tabs can arrive at once.
            if request.method == "PATCH" and not pushes:
                changed = repo.files()["shared.txt"].replace(b"line 19", b"git")
                pushes.append(repo.push({"shared.txt": changed}))

    repo, pushes = github.create_repo({"shared.txt": "".join(LINES), "contested.txt": "nobody"}), []
    tabs = {"one": app.console(settings={"github-fs-config": repo.config()}), "two": app.console()}
    for tab in tabs.values():
        tab.evaluate(READ)
    github.before.append(push_at_the_last_moment)
    for name, tab in tabs.items():
        tab.evaluate(WRITE, name)
    outcomes = {name: tab.evaluate("outcomes") for name, tab in tabs.items()}

    files = {path: data.decode() for path, data in repo.files().items()}
    winner = files.pop("contested.txt")
    merged = ["one\n", *LINES[1:9], "two\n", *LINES[10:19], "git\n"]
    assert files == {"shared.txt": "".join(merged), "one.txt": "one", "two.txt": "two"}
    assert outcomes == {
        name: ["committed", "committed" if name == winner else "conflict", "committed"] for name in tabs
    }
    repo.git("merge-base", "--is-ancestor", pushes[0], "main")
