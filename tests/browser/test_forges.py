"""The forges from a real tab, where CORS and the browser's cache have a say."""

import pytest

WORK = """async (config) => {
  const fs = new tabloop.GitHubFileSystem(config);
  const before = (await fs.readFile('docs/über #1.md')).content;
  await fs.writeFile('a.txt', 'one');
  await fs.writeFile('run.sh', 'two', {executable: true});
  await fs.refresh();
  return [before, (await fs.searchCode('needle')).map((match) => match.path)];
}"""
READ = """async (config) => {
  const fs = new tabloop.GitHubFileSystem(config);
  await fs.refresh();
  return (await fs.readFile('a.txt')).content;
}"""


@pytest.mark.parametrize("name", ["github", "gitea"])
def test_a_tab_commits_twice_and_sees_a_push_at_once(app, request, name):
    repo = request.getfixturevalue(name).create_repo(
        {"docs/über #1.md": "é 日本 🙂", "b": "needle", "c": "hay"}
    )
    page = app.console()

    assert page.evaluate(WORK, repo.config()) == ["é 日本 🙂", ["b"]]
    assert len(repo.messages()) == 3
    assert repo.git("ls-tree", "main", "run.sh").startswith("100755")
    repo.push({"a.txt": "pushed"})
    assert page.evaluate(READ, repo.config()) == "pushed"
