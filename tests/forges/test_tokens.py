"""Where a forge's token may go. Nothing here sends a request."""

import pytest

from tabloop.errors import TabloopError
from tabloop.forges.address import RepoRef, linked_issue, on_saved_server, token_may_go, with_saved_token

API = "https://git.example.test/api/v3"


@pytest.fixture
def saved(monkeypatch):
    monkeypatch.setenv("GITHUB_API_URL", API)
    monkeypatch.setenv("GITHUB_TOKEN", "token")


@pytest.mark.parametrize(
    ("api", "url", "may"),
    [
        ("https://api.github.com", "https://github.com/o/r.git", True),
        ("https://git.example.test", "https://git.example.test/o/r.git", True),
        (API, "https://GIT.example.test:443/api/v3/", True),
        ("http://git.example.test:3000/api/v1", "https://git.example.test/o/r.git", True),
        ("https://example.test/a/api/v1", "https://example.test/a/o/r.git", True),
        ("https://example.test/a/api/v1", "https://example.test/ab/api/v1", False),
        (API, "http://git.example.test/o/r.git", False),
        (API, "https://git.example.test:8443/o/r.git", False),
        (API, "https://other.example.test/o/r.git", False),
        (API, "https://api.git.example.test", False),
        (API, "https://git.example.test@other.example.test", False),
        (API, "git@git.example.test:o/r.git", False),
    ],
)
def test_a_token_goes_only_to_its_own_forge(api, url, may):
    assert token_may_go(api, url) is may


def test_a_config_gets_the_saved_token_only_for_the_saved_server(saved):
    assert on_saved_server("o/r") == {"api_url": API, "repo": "o/r", "auth": "token"}
    assert with_saved_token({"api_url": f"{API}/", "auth": "its own"})["auth"] == "its own"
    assert "auth" not in with_saved_token({"repo": "o/r"})
    assert with_saved_token({"repo": "o/r"}, also_for=["https://api.github.com"])["auth"] == "token"


def test_an_issue_link_never_sends_the_token_to_another_server(saved):
    ref, number = linked_issue(" https://git.example.test/o/r/issues/12#issuecomment-3 ")
    assert (with_saved_token(ref.location)["auth"], ref.name, number) == ("token", "o/r", 12)
    ref, _ = linked_issue("https://github.com/o/r/issues/1")
    assert (ref, "auth" in with_saved_token(ref.location)) == (RepoRef.of({"repo": "o/r"}), False)
    with pytest.raises(TabloopError, match="the saved token is for"):
        linked_issue("https://other.example.test/o/r/issues/1")


@pytest.mark.parametrize(
    "text", ["git.example.test/o/r/issues/7", "https://git.example.test/at/o/r/issues/7/"]
)
def test_an_issue_link_may_lack_its_scheme_or_be_under_a_path(saved, text):
    assert linked_issue(text) == (RepoRef("github", API, "o", "r"), 7)


@pytest.mark.parametrize(
    "text",
    [
        "Look at https://github.com/o/r/issues/1",
        "https://github.com/o/r/issues/1#top is wrong",
        "https://github.com/o/r/tree/fix/issues/1",
        "https://github.com/o/r",
        "",
    ],
)
def test_other_text_is_no_issue_link(text):
    assert linked_issue(text) is None


def test_a_ref_holds_no_key_and_ignores_case_and_branch_in_comparing():
    ref = RepoRef.of({"repo": "O/R", "auth": "token", "forge": "gitea", "api_url": "https://a.test/"})
    assert ref.location == {"forge": "gitea", "api_url": "https://a.test/api/v1", "owner": "O", "repo": "R"}
    assert ref.same_repository(RepoRef("gitea", ref.api_url, "o", "r", "dev"))
