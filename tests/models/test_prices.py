"""What a reply costs, and whether that is known before any request."""

import asyncio

import pytest

from tabloop import AgentLoop
from tabloop.cli import main
from tabloop.errors import TabloopError
from tabloop.hosts import current_host
from tabloop.loop.catalog import list_runs
from tabloop.models import ScriptedModel, get_model
from tabloop.models.base import Usage
from tests.models.talk import Talk
from tests.standins.model import Fail, answer

HOSTED = "https://models.example.test/v1"


@pytest.mark.parametrize(
    "host", ["localhost:1", "127.0.0.1:1", "[::1]:1", "192.168.1.20", "10.0.0.2", "box.local", "gpu-box:8080"]
)
async def test_a_model_on_ones_own_network_costs_nothing(host):
    model = get_model("openai-chat:gpt-oss-20b", base_url=f"http://{host}/v1")
    assert (await model.is_priced(), await model.cost(Usage(1000, 10))) == (True, 0)


@pytest.mark.parametrize(
    ("name", "base_url", "priced"),
    [
        ("anthropic", None, True),
        ("anthropic:claude-unheard-of", None, False),
        ("openai-chat:qwen3", HOSTED, False),
        ("openai-chat:qwen3", "https://localhost.example.test/v1", False),
        ("openai-chat:claude-unheard-of", "http://localhost:1/v1", False),
        ("ollama:qwen3:480b-cloud", None, False),
    ],
)
async def test_a_hosted_model_is_priced_only_if_it_is_listed(name, base_url, priced):
    assert await get_model(name, base_url=base_url).is_priced() is priced


async def test_a_script_costs_nothing():
    assert await ScriptedModel([]).is_priced()


@pytest.mark.parametrize("price", [(3, 0.5), [3, 0.5], "3,0.5", " $3, $0.50 "])
async def test_a_stated_price_is_used_and_is_in_the_settings(price):
    model = get_model("openai-chat:qwen3", base_url=HOSTED, price=price)
    assert (await model.cost(Usage(1_000_000, 2_000_000)), model.settings["price"]) == (4, "3,0.5")


@pytest.mark.parametrize("price", ["3", "3,4,5", "a,b", (-1, 2), "nan,1", "1,inf", 3, (None, 1)])
def test_a_malformed_price_is_refused(price):
    with pytest.raises(TabloopError, match="per million tokens"):
        get_model("ollama:qwen3", price=price)


def test_a_saved_price_is_for_its_own_model_only(monkeypatch):
    monkeypatch.setenv("TABLOOP_PRICE", "1,2")
    assert get_model("openai-chat:any", base_url=HOSTED).settings["price"] == "1,2"
    monkeypatch.setenv("TABLOOP_MODEL", "ollama:small")
    assert get_model().settings["price"] == "1,2"
    assert "price" not in get_model("ollama:large").settings


async def test_a_reply_without_usage_is_counted_by_its_length(model_server):
    model_server.script(Fail(200, body={"choices": [{"message": {"content": "word " * 80}}]}))
    talk = Talk(model_server.model(price=(1, 1)))
    talk.system = "rule " * 800
    usage = (await talk.step()).usage
    assert (1000 < usage.input < 1100, usage.output) == (True, 100)
    assert await talk.model.cost(usage) > 0


def test_a_resumed_run_keeps_its_price_until_given_another(model_server, tmp_path):
    model_server.key, model_server.respond = None, lambda request: answer()
    model = ["--model", "openai-chat:small", "--base-url", f"{model_server.url}/v1"]
    assert main(["run", "Look", "--dir", str(tmp_path), *model, "--price", "1000000,0"]) == 0
    [run] = asyncio.run(list_runs(current_host().store))
    assert main(["resume", run["id"], "Again"]) == 0
    assert main(["resume", run["id"], "Once more", "--price", "0,0"]) == 0
    cost = asyncio.run(AgentLoop.resume(run["id"])).totals["cost"]
    assert cost == sum(request.tokens for request in model_server.requests[:2])
