"""A repository can be named however people type it."""

import pytest

from tabloop.errors import TabloopError
from tabloop.forges.address import normalise_config, parse_repository, pull_address_in


@pytest.mark.parametrize(
    "text",
    [
        *("my-org/a.js", " my-org/a.js\r\n", "my-org/a.js/", "/my-org/a.js", "my-org/a.js.git"),
        *("https://github.com/my-org/a.js", "https://github.com/my-org/a.js.git/", "github.com/my-org/a.js"),
        *("HTTPS://www.GitHub.com/my-org/a.js?tab=readme#top", "https://github.com/my-org/a.js/pulls"),
        *("git@github.com:my-org/a.js.git", "ssh://git@github.com:22/my-org/a.js.git"),
        "https://name:secret@github.com/my-org/a.js",
    ],
)
def test_every_usual_form_names_the_same_repository(text):
    assert normalise_config({"repo": text}) == {"owner": "my-org", "repo": "a.js"}


def test_a_link_gives_its_branch_or_issue():
    assert normalise_config({"repo": "https://github.com/o/r/tree/fix/caf%C3%A9/"})["branch"] == "fix/café"
    assert normalise_config({"repo": "https://github.com/o/r/tree/a", "branch": "b"})["branch"] == "b"
    assert parse_repository("http://localhost:3000/o/r/src/branch/dev")[2:4] == (
        "http://localhost:3000",
        "dev",
    )
    assert parse_repository("https://github.com/o/r/issues/12#issuecomment-3").number == 12


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("https://github.com/o/r/pull/12", ""),
        (" <github.com/o/r/pull/12/files#diff-0aR3>.\n", ""),
        ("localhost:3000/git/o/r/pulls/12/files?style=split", ""),
        ("Is http://localhost/o/r/pulls/12/ safe?", "Is #12 safe?"),
        ("Is it safe (www.github.com/o/r/pull/12/commits/ab12)? Or not.", "Is it safe (#12)? Or not."),
        ("Can you finish https://github.com/o/r/pull/12?", "Can you finish #12?"),
        *((text, None) for text in ("Edit src/o/r/pull/12", "github.com/o/r/pulls", "x.test/o/r/pull/12a")),
        ("https://github.com/o/r/blob/main/pull/12", None),
    ],
)
def test_a_pull_requests_address_is_found_among_words(text, words):
    address, rest = pull_address_in(text) or (None, None)
    assert rest == words
    if address:
        assert (*parse_repository(address)[:2], parse_repository(address).pull) == ("o", "r", 12)


def test_stray_whitespace_and_empty_values_are_dropped():
    typed = {"owner": " o ", "repo": "r.git\n", "auth": "\ttoken\r\n", "branch": "", "email": None}
    assert normalise_config(typed | {"api_url": "https://git.test/api/v1/ ", "forge": "Gitea"}) == {
        "owner": "o",
        "repo": "r",
        "auth": "token",
        "api_url": "https://git.test/api/v1",
        "forge": "gitea",
    }


def test_a_link_to_another_site_works_only_with_that_sites_api():
    link = {"repo": "git@git.test:o/r.git"}
    assert normalise_config(link | {"api_url": "https://git.test:8443/api/v3"})["repo"] == "r"
    with pytest.raises(TabloopError, match=r"https://git\.test/api/v3"):
        normalise_config(link)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({}, "No repository"),
        ({"repo": "name"}, "owner/name"),
        ({"repo": "a/b/c"}, "owner/name"),
        ({"repo": "../x"}, "owner/name"),
        ({"repo": "a b/c"}, "owner/name"),
        ({"repo": "https://name:secret@github.com/only-owner"}, "'https://github.com/only-owner'"),
        ({"repo": "https://[/a/b"}, "owner/name"),
        ({"owner": "a", "repo": "b/c"}, "Give only one"),
        ({"repo": 5}, "must be text"),
        ("o/r", "must be a mapping"),
    ],
)
def test_what_is_ambiguous_names_its_cause(config, cause):
    with pytest.raises(TabloopError, match=cause):
        normalise_config(config)
