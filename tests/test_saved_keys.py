"""Which of a tab's saved tokens and keys goes where. The tab's settings are played on CPython."""

import asyncio
import json

import pytest

from tabloop.errors import Denied, TabloopError
from tabloop.forges.address import linked_issue, with_saved_token
from tabloop.hosts import current_host
from tabloop.hosts.secrets import HIDDEN
from tabloop.models.providers import get_model
from tabloop.tools.mcp import keys
from tabloop.worker import repositories, setup, switcher
from tabloop.worker.dispatch import perform
from tests.standins.model import KEY
from tests.test_worker import Page

GITEA = {"forge": "gitea", "api_url": "https://git.example.test/api/v1"}


@pytest.fixture
def save(monkeypatch):
    def save(current=None, tokens=(), models=()):
        kept = {"forge": list(tokens), "model": list(models)}
        monkeypatch.setattr(current_host(), "saved_repository", lambda: current or {})
        monkeypatch.setattr(current_host(), "saved_keys", kept.__getitem__)

    return save


@pytest.mark.parametrize(
    ("place", "token"),
    [
        ({"repo": "ACME/other"}, "github_pat_acme"),
        ({"repo": "me/notes"}, "github_pat_me_new"),
        ({"repo": "friend/lib"}, "github_pat_acme"),
        ({"repo": "stranger/lib"}, "ghp_classic"),
        ({"repo": "removed/lib"}, None),
        ({"repo": "its-guest/lib"}, None),
        ({**GITEA, "repo": "me/notes"}, "gitea"),
        ({"api_url": "https://other.example.test/api/v3", "repo": "acme/rocket"}, None),
        ({**GITEA, "api_url": "http://git.example.test", "repo": "acme/rocket"}, None),
    ],
)
def test_a_repository_gets_its_owners_token_and_never_one_of_another_server(save, place, token):
    save(
        {"repo": "me/site", "auth": "github_pat_me_new"},
        [
            {"owner": "acme", "auth": "github_pat_acme", "also": "friend pal"},
            {"owner": "me", "auth": "github_pat_me_old"},
            {"owner": "zoo", "auth": "ghp_classic"},
            {**GITEA, "owner": "acme", "auth": "gitea"},
            {"owner": "removed", "also": "its-guest"},
            {"forge": "unheard of", "owner": "stranger", "auth": "damaged"},
        ],
    )
    assert with_saved_token(place).get("auth") == token


def test_a_link_is_followed_to_any_server_that_has_a_token(save):
    save({"repo": "me/site"}, [{**GITEA, "owner": "acme", "auth": "gitea"}])
    ref, _ = linked_issue("https://git.example.test/acme/rocket/issues/1")
    assert ref.location == GITEA | {"owner": "acme", "repo": "rocket"}


async def test_the_switcher_lists_what_each_token_reaches_and_finds_the_one_that_can_push(save, github):
    server = {"api_url": github.url}
    for name in ("acme/rocket", "owner/site", "friend/lib"):
        github.create_repo({"a": "a"}, name).collaborators["owner"] = "write"
    github.create_repo({"a": "a"}, "hidden/plans", private=True)
    tokens = {"acme": github.fine_grained_token(resource_owner="acme"), "old": "ghp_revoked"}
    tokens["owner"] = github.token()
    save(tokens=[server | {"owner": owner, "auth": auth} for owner, auth in tokens.items()])

    await asyncio.create_task(perform("switcher.repositories", {}, page := Page()))
    listed = {f"{place['owner']}/{place['repo']}" for news in page.news for place in news.get("places", ())}
    assert listed == {"acme/rocket", "owner/site", "friend/lib"}
    assert [news["problem"][:18] for news in page.news if "problem" in news] == ["The token for old:"]

    found = (await switcher.find(f"{github.url}/friend/lib/tree/main", {}))["config"]
    assert found == server | {"owner": "friend", "repo": "lib", "branch": "main", "auth": tokens["owner"]}
    assert (await switcher.find("acme/rocket", server))["config"]["auth"] == tokens["acme"]
    assert (await switcher.find("hidden/plans", server))["place"] == server | {"repo": "hidden/plans"}

    before, elsewhere = len(github.requests), "https://other.example.test/acme/rocket"
    refused = await switcher.find(elsewhere, server)
    assert "Set it up first" in refused["refusal"]
    assert refused["place"]["api_url"] == "https://other.example.test"
    form = {
        "site": "enterprise",
        "server": github.url,
        "auth": "its",
        "repo": elsewhere,
        "branch": "",
        "email": "",
    }
    with pytest.raises(TabloopError, match="That repository is on"):
        await repositories.names(form)
    assert len(github.requests) == before


async def test_a_trial_commit_that_cannot_be_made_says_what_the_wizard_can_do(save, github):
    repo = github.create_repo({"a": "a"})
    repo.push({"b": "b"}, branch="free")
    repo.protect()
    for config, words in [
        (None, "No repository is saved"),
        (repo.config(None), "read only"),
        (repo.config("stranger"), "pick a repository of your own"),
        (repo.config(), "pick another branch"),
    ]:
        save(config)
        assert words in await repositories.commit_obstacle()
    save(repo.config(branch="free"))
    assert await repositories.commit_obstacle() == ""


async def test_a_key_is_found_again_for_its_own_provider_and_address_alone(save, model_server):
    url = model_server.settings()["base_url"]
    save(models=[{"model": "anthropic:any", "api_key": "sk-ant-saved"}, model_server.settings()])
    checked = await setup.check_model("openai-chat", "test-model", f"{url}/", "", "", "")
    assert (checked["settings"]["api_key"], checked["problem"]) == (KEY, None)
    assert await get_model("openai-chat:test-model", base_url=url).offered_models()
    for provider in ("anthropic", "openai"):
        with pytest.raises(Denied):
            await get_model(f"{provider}:any", base_url=url).offered_models()


@pytest.mark.parametrize(
    ("listed", "name", "is_known"),
    [
        ("llama3:latest", "llama3", True),
        ("llama3:8b", "llama3:70b", False),
        ("claude-haiku-4-5-20251001", "claude-haiku-4-5", True),
        ("vendor/model", "vendor/model:online", True),
        ("test-model", "test-modle", False),
    ],
)
async def test_a_model_that_the_list_lacks_is_a_problem(monkeypatch, listed, name, is_known):
    async def list_models(*_):
        return [listed]

    monkeypatch.setattr(setup, "list_models", list_models)
    problem = (await setup.check_model("ollama", name, "", "", "", ""))["problem"]
    message = f"The server does not list {name}. Did you mean {listed}?"
    assert problem == (None if is_known else {"kind": "unlisted", "message": message})


def servers(**entries):
    return json.dumps({"mcpServers": entries})


def test_mcp_keys_are_masked_and_come_back_only_for_their_own_server():
    headers = {"Authorization": "Bearer first", "Cookie": "a=second; b=third", "X-Team": "blue"}
    search = {"url": "https://a.test/mcp?api_key=fourth&lang=en", "headers": headers}
    off = {"url": "https://a.test/off", "disabled": True, "headers": {"Authorization": "fifth"}}
    saved = servers(search=search, off=off)
    shown = keys.masked(saved)
    assert not [word for word in ("first", "second", "third", "fourth", "fifth") if word in shown]
    assert f"Bearer {HIDDEN}" in shown and "blue" in shown and "lang=en" in shown

    assert json.loads(keys.unmasked(shown, [saved])) == json.loads(saved)
    renamed = keys.unmasked(shown.replace('"off"', '"on"').replace("/mcp", "/v2"), ["", saved])
    assert json.loads(renamed) == json.loads(saved.replace('"off"', '"on"').replace("/mcp", "/v2"))
    with pytest.raises(TabloopError, match=r"No api_key is saved for search at https://b\.test"):
        keys.unmasked(shown.replace("a.test", "b.test"), [saved])
    assert [key.value for key in keys.keys_in(keys.without_keys(saved, "search"))] == ["fifth"]
    for as_typed in ("not JSON", "[]", servers(plain={"url": "https://a.test"})):
        assert keys.masked(as_typed) == as_typed


@pytest.mark.parametrize("operation", [repositories.names, repositories.branches, repositories.check])
async def test_a_github_token_is_not_sent_to_gitea(github, operation):
    form = {
        "site": "gitea",
        "server": github.url,
        "auth": "github_pat_x",
        "repo": "a/b",
        "branch": "",
        "email": "",
    }
    with pytest.raises(TabloopError, match="GitHub token"):
        await operation(form)
    assert not github.requests
