from urllib.parse import parse_qs, urlsplit

import pytest

from tabloop.errors import Denied, TabloopError
from tabloop.forges import open_collaboration
from tabloop.forges.records import LineComment
from tabloop.hosts import current_host

WISH = {"head": "fix", "base": "main", "title": "Fix & more", "body": "Closes #1"}


@pytest.fixture
def repo(github):
    repo = github.create_repo({"a": "1"})
    repo.push({"a": "2"}, branch="fix")
    return repo


@pytest.mark.parametrize("status", [502, None])
@pytest.mark.parametrize("applied", [True, False])
async def test_every_write_happens_once_whether_or_not_a_failed_request_took_effect(
    github, repo, applied, status
):
    for path in ("/issues$", "/comments", "/pulls", "/graphql"):
        github.fail("POST", path, status, applied=applied)
    collaboration = open_collaboration(repo.config())

    issue = await collaboration.create_issue("Title")
    await collaboration.post_comment(issue.number, "Text")
    await collaboration.mark_ready((await collaboration.open_pull_request(**WISH, draft=True)).number)

    assert (len(repo.issues), len(repo.comments[1])) == (2, 1)
    assert [pull["draft"] for pull in repo.pulls.values()] == [False]


async def test_a_token_that_may_not_open_pull_requests_gets_the_compare_page(github, repo):
    collaboration = open_collaboration(repo.config(auth=github.token(pull_requests="read")))
    pull = await collaboration.open_pull_request(**WISH)
    assert (pull.number, repo.pulls) == (None, {})
    assert "“Pull requests: write”" in pull.note
    assert pull.url.startswith(f"{repo.url}/compare/main...fix?")
    assert parse_qs(urlsplit(pull.url).query) == {
        "expand": ["1"],
        "title": ["Fix & more"],
        "body": ["Closes #1"],
    }
    assert len(await collaboration.compare_url("fix", "main", "Title", "日本" * 9000)) < 8000


async def test_where_there_are_no_drafts_an_ordinary_pull_request_is_opened(repo):
    repo.has_drafts = False
    pull = await open_collaboration(repo.config()).open_pull_request(**WISH, draft=True)
    assert (pull.number, pull.draft) == (1, False)


async def test_a_pull_request_without_commits_is_refused_in_github_s_words(repo):
    collaboration = open_collaboration(repo.config())
    repo.merge_pull((await collaboration.open_pull_request(**WISH)).number, "merge")
    assert (await collaboration.find_pull_request("fix")).state == "merged"
    with pytest.raises(TabloopError, match="No commits between main and fix"):
        await collaboration.open_pull_request(**WISH)


async def test_reviews_come_with_their_comments_and_without_unsent_ones(repo):
    collaboration = open_collaboration(repo.config("bot"))
    number = (await collaboration.open_pull_request(**WISH)).number
    repo.add_review(number, "Nearly", comments=[("a", 1, "Rename this")])
    repo.add_review(number, "Unsent", state="PENDING", comments=[("a", 1, "Draft")])
    repo.add_review(number, state="APPROVED")

    first, second = await collaboration.reviews(number)

    assert (first.author, first.verdict, first.body) == ("owner", "changes_requested", "Nearly")
    assert first.comments == (
        LineComment("a", 1, "Rename this", "@@ -1 +1 @@\n-1\n\\ No newline at end of file\n+2"),
    )
    assert (second.verdict, second.comments) == ("approved", ())


@pytest.mark.parametrize("permissions", [{}, {"checks": None}], ids=["by checks", "by actions"])
async def test_checks_and_statuses_are_listed_and_a_failing_job_has_its_log(github, repo, permissions):
    sha, collaboration = repo.head("fix"), open_collaboration(repo.config(auth=github.token(**permissions)))
    repo.add_check(sha, "tests", "failure", log="collected 1\n\x1b[31mFAILED\x1b[0m test_a")
    repo.add_check(sha, "lint", "skipped")
    repo.add_check(sha, "build", None)
    repo.add_status(sha, "outside", "error", "Out of memory")

    checks = await collaboration.checks(sha)

    assert [check.state for check in checks] == ["failed", "passed", "pending", "failed"]
    assert await collaboration.check_log(checks[0]) == "collected 1\nFAILED test_a\n"
    assert await collaboration.check_log(checks[3]) == "Out of memory"
    assert await collaboration.checks(repo.head()) == []


@pytest.mark.parametrize(
    ("after", "is_kept"),
    [
        ("Post job cleanup.\n[command]/usr/bin/git version\nCleaning up orphan processes\n", False),
        ("Print service container logs: db\n" + "LOG: checkpoint complete\n" * 10_000, False),
        ("Post job cleanup.\n##[error]Could not save the cache.\n", True),
    ],
    ids=["actions", "services", "failed"],
)
async def test_a_log_ends_before_the_runners_cleanup_unless_that_failed(repo, after, is_kept):
    steps = "FAILED test_a\n##[error]Process completed with exit code 1.\n##[group]Run cat server.log\n"
    repo.add_check(repo.head(), "tests", "failure", log=steps + after)
    collaboration = open_collaboration(repo.config())
    [check] = await collaboration.checks(repo.head())
    assert await collaboration.check_log(check) == steps + after * is_kept


@pytest.mark.parametrize("status", [403, 422])
async def test_an_update_that_brings_in_a_workflow_names_the_permission(github, repo, status):
    number = repo.add_pull("fix")
    repo.push({".github/workflows/ci.yml": "on: push"})
    said = "refusing to allow a GitHub App to create or update workflow `.github/workflows/ci.yml`"
    github.fail("PUT", "/update-branch", status, message=said)
    with pytest.raises(Denied, match=r"“Workflows: write”.*Update branch"):
        await open_collaboration(repo.config()).update_from_base(number)


async def test_annotations_stand_in_for_a_log_that_cannot_be_read(github, repo):
    repo.add_check(repo.head(), "tests", "failure", log="Unseen", annotations=[("a.py", 3, "Boom")])
    collaboration = open_collaboration(repo.config(auth=github.token(actions=None)))
    text = await collaboration.check_log((await collaboration.checks(repo.head()))[0])
    assert "a.py:3: failure: Boom" in text
    assert "“Actions: read”" in text


@pytest.mark.parametrize(
    ("permissions", "name"),
    [({"checks": None, "actions": None}, "Checks"), ({"statuses": None}, "Commit statuses")],
)
async def test_checks_that_cannot_be_read_name_the_permission(github, repo, permissions, name):
    with pytest.raises(Denied, match=f"“{name}: read”"):
        await open_collaboration(repo.config(auth=github.token(**permissions))).checks(repo.head())


async def test_the_token_of_github_actions_knows_itself_and_may_push(github, repo):
    collaboration = open_collaboration(repo.config(auth=github.token("github-actions[bot]", app=True)))
    number = repo.add_issue("Title")
    for _ in range(2):
        await collaboration.post_comment(number, "Text", marker="plan")
    assert (await collaboration.user()).login == "github-actions[bot]"
    assert (await collaboration.describe()).can_push
    assert len(repo.comments[number]) == 1


async def test_an_overlong_comment_is_cut_and_keeps_its_marker(repo):
    comment = await open_collaboration(repo.config()).post_comment(
        repo.add_issue("Title"), "x" * 99_000, marker="plan"
    )
    assert comment.marker == "plan"
    assert comment.body.endswith("too long to post.]")


@pytest.mark.parametrize("permissions", [{}, {"checks": None}], ids=["by checks", "by actions"])
async def test_only_the_checks_that_count_now_are_listed(github, repo, permissions, monkeypatch):
    sha, collaboration = repo.head("fix"), open_collaboration(repo.config(auth=github.token(**permissions)))

    def run(workflow, state=None, **jobs):
        run_id = repo.add_run(sha, workflow, state)
        for name, conclusion in jobs.items():
            repo.add_check(sha, name, conclusion, run=run_id)

    run("ci.yml", tests="cancelled", gate="failure")
    run("ci.yml", tests="success", lint="failure")
    run("ci.yml", lint="skipped")
    run("docs.yml", tests="failure")
    run("stopped.yml", build="cancelled")
    run("fresh.yml")
    run("staged.yml", "in_progress", first="success")
    run("fork.yml", "action_required")
    run("bot.yml", work=None)
    run("bot.yml")
    repo.add_status(sha, "cla", "success")
    own = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_WORKFLOW_REF": f"{repo.name}/.github/workflows/bot.yml@refs/heads/main",
    }
    monkeypatch.setattr(current_host(), "environment", own | repo.environment())

    checks = await collaboration.checks(sha)

    assert [(check.name, check.state) for check in checks] == [
        ("tests", "passed"),
        ("lint", "failed"),
        ("tests", "failed"),
        ("build", "cancelled"),
        ("first", "passed"),
        ("fork", "needs_approval"),
        ("staged", "pending"),
        ("fresh", "pending"),
        ("cla", "passed"),
    ]
    assert [check.name for check in checks if not check.from_workflow] == ["cla"]


async def test_a_token_without_actions_drops_a_cancelled_twin_and_its_own_run(github, repo, monkeypatch):
    sha = repo.head()
    for conclusion in ("failure", "success", "cancelled", None):
        repo.add_check(sha, "tests", conclusion, run=(last := repo.add_run(sha)))
    repo.add_check(sha, "preview", app="outside")
    own = {"GITHUB_ACTIONS": "true", "GITHUB_RUN_ID": str(last)}
    monkeypatch.setattr(current_host(), "environment", own | repo.environment())
    checks = await open_collaboration(repo.config(auth=github.token(actions=None))).checks(sha)
    assert [(c.state, c.from_workflow) for c in checks] == [
        ("failed", True),
        ("passed", True),
        ("passed", False),
    ]


async def test_a_report_by_actions_counts_for_every_token_among_a_thousand_forgeries(github, repo):
    number, collaboration = repo.add_issue("Title"), open_collaboration(repo.config())
    for author in ("github-actions[bot]", "other[bot]", *(f"user{index}" for index in range(998))):
        repo.add_comment(number, f"By {author}\n\n<!-- tabloop:plan -->", author=author)

    assert (await collaboration.find_comment(number, "plan")).author == "github-actions[bot]"
    assert github.count() == 12
    assert not await collaboration.is_trusted("github-actions[bot]")
    github.requests.clear()
    outsider = open_collaboration(repo.config("stranger"))
    assert (await outsider.find_comment(number, "plan")).author == "github-actions[bot]"
    assert github.count() == 13


async def test_three_thousand_issues_are_all_listed(repo):
    for _ in range(3000):
        repo.add_issue("Title", labels=["bot"])
    assert len(await open_collaboration(repo.config()).issues(labels=["bot"])) == 3000


async def test_what_github_leaves_out_of_a_diff_is_said(repo):
    sha = repo.push({"huge": "line\n" * 5000}, branch="fix")
    number, collaboration = repo.add_pull("fix"), open_collaboration(repo.config("bot"))
    assert [file.patch is None for file in await collaboration.pull_files(number)] == [False, True]
    for comment in (
        LineComment("a", 2, "Beyond"),
        LineComment("b", 1, "Unchanged"),
        LineComment("a", None, ""),
    ):
        with pytest.raises(TabloopError, match="to the summary"):
            await collaboration.submit_review(number, "commented", "", [comment], commit=sha, marker="r")
    assert repo.reviews[number] == []
