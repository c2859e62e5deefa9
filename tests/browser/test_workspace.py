"""The workspace in real IndexedDB, shared by two tabs."""

OPEN_AND_READ = """async () => {
  window.fs = new tabloop.GitHubFileSystem({forge: "workspace"});
  window.code = (await fs.readFile("tinystats.py")).content;
}"""

# Both tabs start at one message, so that their commits really compete.
WRITE_ON_SIGNAL = """([name, word]) => {
  window.channel = new BroadcastChannel("start");
  window.done = new Promise((start) => { channel.onmessage = start; }).then(async () => {
    for (const n of [1, 2, 3, 4, 5]) await fs.writeFile(`${name}/${n}`, name);
    await fs.writeFile("tinystats.py", code.replace(word, word.toUpperCase()));
  });
}"""


def test_two_tabs_writing_at_once_lose_nothing(app):
    tabs = {"left": app.console(), "right": app.console()}
    for (name, tab), word in zip(tabs.items(), ("helpers", "smallest"), strict=True):
        tab.evaluate(OPEN_AND_READ)
        tab.evaluate(WRITE_ON_SIGNAL, [name, word])
    tabs["left"].evaluate("new BroadcastChannel('start').postMessage('')")
    for tab in tabs.values():
        tab.evaluate("done")

    tabs["left"].evaluate(OPEN_AND_READ)
    counts = "Promise.all(['left', 'right'].map(async (name) => (await fs.listDirectory(name)).length))"
    assert tabs["left"].evaluate(counts) == [5, 5]
    code = tabs["left"].evaluate("code")
    assert "HELPERS" in code
    assert "SMALLEST" in code
