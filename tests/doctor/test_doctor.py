"""`tabloop doctor`: it says what works, claims nothing that it did not try, and leaves and tells nothing."""

import re
from pathlib import Path

import pytest

from tabloop.doctor import examine
from tabloop.forges import open_collaboration
from tests.cli.terminal import tabloop
from tests.doctor.patient import reads_and_tells
from tests.models.talk import FORMATS
from tests.standins.model import KEY, Fail, action, answer
from tests.support import free_port


@pytest.fixture(params=["github", "gitea"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def doubts(model_server):
    """Gives each finding that did not pass, as "grade: text" by name."""
    model_server.respond = reads_and_tells

    async def examined(config=None, model=model_server.model):
        findings = (await examine(config or {}, model, lambda finding: None)).findings
        return {each.name: f"{each.grade}: {each.text}" for each in findings if each.grade != "passed"}

    return examined


def grades(doubts):
    return {name: text.partition(":")[0] for name, text in doubts.items()}


async def test_all_passes_and_nothing_is_left_behind(server, doubts):
    repo = server.create_repo({"a": "1", "b": "2"}, private=True)
    collaboration = open_collaboration(repo.config())
    before = repo.git("for-each-ref"), repo.git("cat-file", "--batch-all-objects", "--batch-check")

    assert await doubts(repo.config("bot")) == {}

    assert (repo.git("for-each-ref"), repo.git("cat-file", "--batch-all-objects", "--batch-check")) == before
    assert await collaboration.issues(state="all") == await collaboration.pull_requests("all") == []
    assert repo.add_issue("No number was used up") == 1


async def test_what_could_not_be_tried_has_not_passed(server, doubts):
    def untried(*names):
        return dict.fromkeys(names, "untried")

    repo = server.create_repo()
    assert grades(await doubts()) == grades(await doubts({"forge": "workspace"})) == untried("Repository")
    assert grades(await doubts(repo.config())) == untried("Reading", "Writing", "Pull requests", "Checks")
    assert repo.branches() == {}
    repo.push({"a": "1"})
    anonymous = grades(await doubts(repo.config(None)))
    assert anonymous.pop("GraphQL", "untried") == "untried"
    assert anonymous == untried("Account", "Writing", "Pull requests", "Issues")
    assert grades(await doubts(repo.config("stranger"))) == untried("Writing")
    forks = await open_collaboration(repo.config("stranger")).repositories()
    assert repo.name.replace("owner/", "stranger/") not in [fork.name for fork in forks]
    for config in (repo.config(branch="missing"), repo.config(auth="a-revoked-token")):
        assert grades(await doubts(config)) == {"Repository": "failed", "Access": "untried"}
    repo.protect()
    assert grades(await doubts(repo.config())) == {"Writing": "limited"}


async def test_each_missing_right_on_github_is_named_with_its_cure(github, doubts):
    repo = github.create_repo({"token": "A name that cures use too"}, "acme/rocket")
    assert await doubts(repo.config(auth=github.fine_grained_token("acme"))) == {}
    for permission, level, name, cure in [
        ("contents", "read", "Writing", "“Contents: write”"),
        ("pull_requests", "read", "Pull requests", "“Pull requests: write”"),
        ("issues", "read", "Issues", "“Issues: write”"),
        ("actions", None, "Checks", "“Actions: read”"),
        ("statuses", None, "Checks", "“Commit statuses: read”"),
    ]:
        found = await doubts(repo.config(auth=github.fine_grained_token("acme", **{permission: level})))
        assert (grades(found), cure in found[name]) == ({name: "failed"}, True)
    for token in (github.fine_grained_token("bot"), github.classic_token("bot", scopes=())):
        found = await doubts(repo.config(auth=token))
        assert list(found) == ["Writing", "Pull requests", "Issues"]
        assert all(re.match("failed.*classic token.*repo scope", text) for text in found.values())

    github.has_graphql = False
    github.fail("POST", "/issues", 410, message="Issues are disabled for this repo")
    github.fail("GET", "/pulls", 200, message="Not the list that it should be")
    expected = {"GraphQL": "limited", "Pull requests": "failed", "Issues": "limited"}
    assert grades(await doubts(repo.config("acme"))) == expected


async def test_gitea_s_scopes_and_switches_are_found(gitea, doubts):
    repo = gitea.create_repo({"a": "1"})
    found = await doubts(repo.config(auth=gitea.scoped_token("bot", "read:repository", "read:issue")))
    assert grades(found) == dict.fromkeys(["Account", "Writing", "Pull requests", "Issues"], "failed")
    assert "read:user" in found["Account"] and "write:repository" in found["Writing"]
    repo.api("PATCH", "", {"has_issues": False, "has_pull_requests": False})
    assert grades(await doubts(repo.config())) == {"Pull requests": "limited", "Issues": "limited"}


@pytest.mark.parametrize("provider", FORMATS)
async def test_a_call_and_its_result_go_round_in_every_format(model_server, doubts, provider):
    for protocol in ("native", "tags"):
        found = await doubts(model=lambda: model_server.model(provider, protocol=protocol))  # noqa: B023
        assert list(found) == ["Repository"]
    assert len(model_server.requests) == 4


async def test_a_model_that_does_not_use_the_tool_or_its_result_fails(model_server, doubts):
    read = action("fs_read", path="code.txt")
    for script, name, cure in [
        ([answer("It is 7.")], "Tool call", "--protocol tags"),
        ([action("fs_read", path="other")] * 2, "Tool call", "stronger model"),
        ([read, answer("It is 7.")], "Tool result", "stronger"),
        ([read] * 3, "Tool result", "stronger"),
        ([Fail(503, "Overloaded")], "Tool call", "Try again soon"),
    ]:
        model_server.script(*script)
        found = await doubts()
        assert re.match(f"failed.*{cure}", found[name]) and "Tool result" in found


def test_the_command_s_status_follows_the_findings_and_its_report_is_safe_to_paste(github, model_server):
    repo = github.create_repo({"launch-plan.md": "Go at dawn"}, "Acme/rocket", private=True, branch="moon")
    env = repo.environment("Acme") | model_server.environment()
    env["TABLOOP_MODEL"] = "openai-chat:tuned-for-payroll"
    model_server.respond = reads_and_tells
    passed = tabloop("doctor", env=env).stdout
    assert passed.endswith("\n10 passed.\n")

    private = ["acme", "rocket", "moon", "ann@example.test", "https://git.corp.test/x", str(Path.home())]
    private += [env["GITHUB_TOKEN"], KEY, "sk-proj-****wxyz", "org-Ab3dEf6hIj9kLm"]
    github.fail("POST", "/git/refs", 403, message=" ".join(private))
    github.fail("GET", "/git/blobs", 200, message="Damaged")
    model_server.script(Fail(400, " ".join(private)))
    failed = tabloop("doctor", "--repo", repo.url, env=env, status=1).stdout
    assert re.findall(r"^FAILED +(\w+)", failed, re.M) == ["Reading", "Writing", "Tool"]

    down = f"http://127.0.0.1:{free_port()}"
    unreachable = tabloop("doctor", "--api-url", down, "--model", "gemni", env=env, status=1).stdout
    assert "Did you mean gemini" in unreachable
    for word in (*private, "corp", "wxyz", "launch-plan", "dawn", "payroll"):
        assert word.lower() not in (passed + failed + unreachable).lower()
