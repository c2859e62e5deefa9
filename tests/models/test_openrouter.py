"""OpenRouter's caching, stated costs and checks of the balance."""

import pytest

from tabloop import AgentLoop, MemoryStore
from tabloop.models.base import QuotaExhausted, UserMessage
from tests.models.talk import READ, Talk
from tests.standins.model import Events, Fail, action, answer
from tests.standins.model_formats.openai_chat import chunk

CALL = {"tool_calls": [{"index": 0, "function": {"name": "fs_read", "arguments": '{"path": "a"}'}}]}


def costing(delta=CALL, **usage):
    return Events([chunk(delta, "stop") | {"usage": {"prompt_tokens": 9, "completion_tokens": 1, **usage}}])


def afford(tokens):
    return Fail(402, f"You requested up to 65536 tokens, but can only afford {tokens}. To increase, visit…")


@pytest.mark.parametrize(
    ("provider", "field"), [("openrouter", "session_id"), ("openai", "prompt_cache_key")]
)
async def test_a_conversation_keeps_its_name_over_a_reload_and_shares_it_with_none(
    model_server, provider, field
):
    model_server.respond = lambda request: action("fs_read")
    talk = Talk(None)
    for _ in range(2):
        talk.model = model_server.model(provider)
        await talk.step()
    talk.messages = [UserMessage("Another goal")]
    await talk.step()
    first, second, other = (request.body[field] for request in model_server.requests)
    assert first == second != other


@pytest.mark.parametrize(
    "refusal",
    [
        Fail(400, "Unknown field: cache_control"),
        Fail(404, "No endpoints found that support Anthropic automatic caching (top-level cache_control)."),
        Fail(404, "No endpoints found that support cache control"),
    ],
)
async def test_caching_is_asked_for_unless_it_is_refused_and_of_no_other_server(model_server, refusal):
    model_server.script(refusal, answer(), answer())
    await Talk(model_server.model("openrouter")).step()
    await Talk(model_server.model("openai-chat")).step()
    asked, refused, other = (request.body for request in model_server.requests)
    assert (asked["cache_control"], "cache_control" in refused) == ({"type": "ephemeral"}, False)
    assert not other.keys() & {"cache_control", "session_id"}


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0.25, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.25}}, 0.25),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25),
        ({"cost": 0}, 0),
        ({"cost_in_usd_ticks": 2_500_000_000}, 0.25),
        ({"cost": {"total_cost": 0.25}}, 0.25),
        ({"cost": -1}, None),
        ({"cost": "much"}, None),
    ],
)
async def test_the_cost_that_the_provider_states_is_the_cost(model_server, usage, cost):
    model_server.script(costing(**usage))
    talk = Talk(model_server.model("openrouter", "openrouter/auto"))
    assert await talk.model.cost((await talk.step()).usage) == cost


async def test_it_is_preferred_to_the_list_price_but_not_to_the_users(model_server):
    model_server.respond = lambda request: costing(cost=7)
    for price, cost in [(None, 7), ((1_000_000, 0), 9)]:
        talk = Talk(model_server.model("openrouter", "anthropic/claude-sonnet-5.5", price=price))
        assert await talk.model.cost((await talk.step()).usage) == cost


@pytest.mark.parametrize("protocol", ["native", "tags"])
async def test_it_counts_toward_the_limit_with_blank_replies_and_outlasts_a_reload(model_server, protocol):
    model_server.script(costing({}, cost=0.25), costing(cost=0.25), costing(cost=0.5))
    model, store = model_server.model("openrouter", "openrouter/auto", protocol=protocol), MemoryStore()
    agent = AgentLoop("Read.", [READ], model=model, max_cost=1, store=store)
    assert await agent.run() == "Error: Spending limit reached"
    assert (await AgentLoop.resume(agent.id, store=store)).totals["cost"] == 1
    imported = await AgentLoop.import_run(agent.export(), store=store)
    assert (await AgentLoop.resume(imported, store=store)).totals["cost"] == 1


async def test_a_limit_stops_the_run_once_costs_turn_out_not_to_be_stated(model_server):
    model_server.script(costing())
    model = model_server.model("openrouter", "openrouter/auto")
    assert (
        "price is unknown"
        in await AgentLoop("Read.", [READ], model=model, max_cost=1, store=MemoryStore()).run()
    )


async def test_a_small_balance_buys_a_shorter_reply_until_it_buys_none_of_use(model_server):
    model_server.script(afford(30_000), action("fs_read"), afford(40))
    talk = Talk(model_server.model("openrouter"))
    await talk.step()
    with pytest.raises(QuotaExhausted, match="Add credit"):
        await talk.step()
    assert [request.body.get("max_tokens") for request in model_server.requests] == [None, 27_000, None]
