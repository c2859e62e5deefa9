"""What an ordinary run's commit, branch and pull request are called."""

import pytest

from tabloop import AgentLoopGitHub, GitHubFileSystem
from tabloop.models import ScriptedModel
from tests.core.scripts import action, answer

WRITE = action("fs_edit", path="a.txt", old="old", new="new")


async def finished(repo, *replies):
    model = ScriptedModel(list(replies))
    run = AgentLoopGitHub("can u fix a pls", fs=GitHubFileSystem(repo.config()), model=model, commit="review")
    await run.run()
    return run


async def test_the_agents_proposal_words_all_three_and_the_model_hears_of_the_pull_request(github):
    repo = github.create_repo({"a.txt": "old\n", "pull_request_template.md": "## Testing\n<!-- How? -->\n"})
    proposal = action(
        "propose", title="fix(a): say new", body="## Testing\n<!-- How? -->\nNone.\n\nCloses #7"
    )
    run = await finished(repo, WRITE + proposal, answer("It is fixed, as you asked."), answer())

    pull = await run.open_pull_request()
    await run.send("Thanks")

    shown = repo.pulls[pull.number]
    assert (shown["title"], shown["body"]) == ("fix(a): say new", "## Testing\nNone.\n\nCloses #7")
    assert repo.messages("tabloop/fix-a-say-new")[0].startswith("fix(a): say new")
    assert "## Testing" in run.model.prompts[0].system
    heard = str(run.model.prompts[-1].messages)
    assert "The user committed" in heard
    assert pull.url in heard


@pytest.mark.parametrize(
    ("said", "title"),
    [
        ("I replaced the old word in a.txt. No test covers it.", "Replaced the old word in a.txt"),
        ("Done!", "can u fix a pls"),
        ("Here is what I changed:\n- a.txt", "can u fix a pls"),
    ],
)
async def test_without_a_proposal_the_answer_is_used(github, said, title):
    repo = github.create_repo({"a.txt": "old\n"})
    pull = await (await finished(repo, WRITE, answer(said))).open_pull_request()
    assert (pull.title, repo.pulls[pull.number]["body"] or "") == (title, "" if said == "Done!" else said)


async def test_two_runs_with_one_title_get_two_branches(github):
    repo, said = github.create_repo({"a.txt": "old\n"}), answer("Replaced the old word.")
    heads = [(await (await finished(repo, WRITE, said)).open_pull_request()).head for _ in range(2)]
    assert heads == ["tabloop/replaced-the-old-word", "tabloop/replaced-the-old-word-2"]


async def test_a_template_that_links_to_a_file_of_secrets_is_not_read(github):
    repo = github.create_repo({".env": "KEY=hunter2", "pull_request_template.md": ("120000", ".env")})
    assert "hunter2" not in (await finished(repo, answer())).model.prompts[0].system
