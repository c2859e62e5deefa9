"""Each refusal gives one plain message with the cure, and keys stay where they belong."""

import time

import pytest

from tabloop.errors import Denied, NotFound, TabloopError, Transient
from tabloop.forges import open_collaboration, open_forge
from tabloop.hosts.retry import on_retry
from tests.forges.helpers import commit, read_all
from tests.standins.github import GitHub


@pytest.fixture
def repo(github):
    return github.create_repo({"a": "1", "b": "2"})


async def test_a_wrong_token_a_private_repository_and_a_protected_branch(server):
    repo = server.create_repo({"a": "1"}, private=True)
    with pytest.raises(Denied, match=r"wrong, expired or revoked\. Make a new one"):
        await open_forge(repo.config(auth="not-a-token")).describe()
    with pytest.raises(NotFound, match=f"{repo.name}.*add a token as GITHUB_TOKEN if it is private"):
        await open_forge(repo.config(None)).describe()
    with pytest.raises(NotFound, match="that the token has access"):
        await open_forge(repo.config("stranger")).describe()
    repo.protect()
    with pytest.raises(Denied, match=r"is protected.*open a pull request"):
        await commit(open_forge(repo.config()), {"a": "2"})


async def test_a_token_that_expires_during_a_read_stops_it(github, repo):
    github.after.append(lambda request: "/trees/" in request.path and github.tokens.clear())
    with pytest.raises(Denied, match="expired"):
        await read_all(open_forge(repo.config()))


async def test_the_missing_permission_is_named(github, repo):
    config = repo.config(auth=github.token(contents="read", issues="read"))
    with pytest.raises(Denied, match="“Contents: write”"):
        await commit(open_forge(config), {"a": "2"})
    with pytest.raises(Denied, match="“Issues: write”"):
        await open_collaboration(config).post_comment(repo.add_issue("Title"), "Text")


async def test_a_token_that_does_not_reach_the_repository_is_told_every_likely_cause(github, repo):
    private = github.create_repo({"a": "1"}, "owner/private", private=True)
    causes = "resource owner.*approve.*collaborator.*classic token with the repo scope"
    # A collaborator's own, and one that an organisation has yet to approve.
    for token in (github.fine_grained_token("bot"), github.fine_grained_token(approved=False)):
        with pytest.raises(NotFound, match=causes):
            await open_forge(private.config(auth=token)).describe()
        with pytest.raises(Denied, match=f"“Contents: write”.*{causes}"):
            await commit(open_forge(repo.config(auth=token)), {"a": "2"})
    with pytest.raises(NotFound, match="classic token needs the repo scope"):
        await open_collaboration(repo.config(auth=github.classic_token(scopes=()))).create_issue("Title")

    await commit(open_forge(private.config(auth=github.classic_token("bot"))), {"a": "2"})
    await commit(open_forge(private.config(auth=github.fine_grained_token())), {"a": "3"})


async def test_a_bare_404_for_a_workflow_file_is_explained(github, repo):
    forge = open_forge(repo.config(auth=github.token(workflows=None)))
    with pytest.raises(Denied, match=r"workflows/ci\.yml.*“Workflows: write”"):
        await commit(forge, {".github/workflows/ci.yml": "on: push"})


async def test_a_token_that_cannot_fork_is_told_where_to_do_it_and_then_finds_the_fork(github, repo):
    forge = open_forge(repo.config(auth=github.token("stranger", administration=None)))
    with pytest.raises(Denied, match=f"Fork it at {repo.url}/fork"):
        await forge.fork()
    await open_forge(repo.config("stranger")).fork()
    assert (await forge.fork()).location["owner"] == "stranger"


@pytest.mark.parametrize(
    ("message", "headers", "cure"),
    [
        (
            "Resource protected by organization SAML enforcement",
            {"X-GitHub-SSO": "required"},
            "single sign-on",
        ),
        ("`acme` forbids access via a personal access token (classic).", {}, "Make a fine-grained one"),
        ("Repository was archived so is read-only.", {}, "Unarchive"),
        ("GitHub Actions is not permitted to create or approve pull requests.", {}, "Settings, Actions"),
    ],
)
async def test_a_refusal_that_no_permission_cures_has_a_cure_of_its_own(github, repo, message, headers, cure):
    github.fail("GET", "/repos/", 403, message=message, headers=headers)
    with pytest.raises(Denied, match=cure):
        await open_forge(repo.config()).describe()


@pytest.mark.parametrize("requests_left", [0, 2], ids=["rest", "graphql"])
async def test_a_spent_rate_limit_says_when_it_ends_and_is_not_tried_again(github, repo, requests_left):
    github.rate_limit(after=requests_left, seconds=1800)
    end = time.strftime("%H:%M", time.gmtime(github.reset))
    with pytest.raises(Transient, match=f"rate limit.*ends at {end} UTC, in 30 minutes"):
        await read_all(open_forge(repo.config()))
    assert len(github.requests) == requests_left + 1


@pytest.mark.parametrize("status", [403, 429])
async def test_a_secondary_limit_is_waited_out_for_as_long_as_it_says(github, repo, status):
    github.fail("POST", "/git/trees", status, message="secondary rate limit", headers={"Retry-After": "0.01"})
    waits = []

    async def note(error, seconds):
        waits.append(seconds)

    on_retry.set(note)
    await commit(open_forge(repo.config()), {"a": "2"})
    assert (waits, repo.files()["a"]) == ([0.01], b"2")


async def test_a_secondary_limit_that_names_no_time_means_a_minute(github, repo):
    github.fail("GET", "/repos/", 403, message="You have exceeded a secondary rate limit")
    with pytest.raises(Transient) as caught:
        await open_forge(repo.config()).api.send("GET", "/repos/owner/project")
    assert caught.value.retry_after == 60


@pytest.mark.parametrize("branch", ["../../../user", "two words", "a//b", "x.lock", ""])
async def test_a_name_that_no_branch_can_have_is_refused_before_any_request(github, repo, branch):
    with pytest.raises(TabloopError, match="no branch called"):
        await open_forge(repo.config()).head(branch)
    assert not github.requests


@pytest.mark.parametrize(
    ("config", "cure"),
    [
        ({"forge": "gitlab"}, "github, gitea, gogs"),
        ({"forge": "gitea", "api_url": ""}, "--api-url"),
    ],
)
def test_a_config_that_cannot_work_says_what_would(repo, config, cure):
    with pytest.raises(TabloopError, match=cure):
        open_forge(repo.config(**config))


async def test_a_next_page_link_to_another_host_is_not_followed_there(github, repo):
    numbers = [repo.add_issue("Title") for _ in range(5)]
    with GitHub() as other:
        github.largest_page, github.link_origin = 2, other.url
        assert [issue.number for issue in await open_collaboration(repo.config()).issues()] == numbers[::-1]
        assert not other.requests


async def test_a_redirect_takes_the_token_only_within_its_origin(github, repo):
    forge = open_forge(repo.config(repo="old-name"))
    github.fail("GET", "/old-name", 301, headers={"Location": f"{github.url}/repos/owner/project"})
    assert (await forge.describe()).can_push
    assert (await commit(forge, {"a": "2"})).repository == "owner/project"
    with GitHub() as other:
        other.create_repo()
        github.fail("GET", "/old-name", 301, headers={"Location": f"{other.url}/repos/owner/project"})
        await open_forge(repo.config(repo="old-name")).describe()
        assert ["authorization" in request.headers for request in other.requests] == [False]


async def test_the_token_is_in_no_error_location_comment_or_link(github, repo):
    config = repo.config()
    token, collaboration, number = config["auth"], open_collaboration(config), repo.add_issue("Title")
    github.fail("GET", "/repos/", 403, message=f"No entry for {token}")
    with pytest.raises(Denied) as caught:
        await collaboration.describe()
    await collaboration.post_comment(number, f"It is {token}")
    link = await collaboration.compare_url("topic", "main", token, token)
    assert token not in str([caught.value, open_forge(config).location, repo.comments, link])
