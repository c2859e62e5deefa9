"""`web_search`, through each provider's own search."""

import json
from contextlib import suppress

import pytest

from tabloop import AgentLoop, AgentLoopGitHub, MemoryStore
from tabloop.cli import main
from tabloop.errors import TabloopError
from tabloop.models import get_model
from tabloop.models.base import Usage
from tests.core.workspace import workspace
from tests.models.test_every_format import damaged
from tests.standins import model as standin
from tests.standins.model import KEY, Fail, Found, action, answer

NAMES = {
    "gemini": "gemini-flash-latest",
    "anthropic": "claude-sonnet-5-5",
    "openai": "gpt-6.2-sol",
    "openrouter": "openrouter/auto",
}
FEES = {"gemini": 0.014, "anthropic": 0.01, "openai": 0.01, "openrouter": 0.007}
SEARCH = action("web_search", query="newest release")

every_provider = pytest.mark.parametrize("provider", NAMES)


def start(server, provider="anthropic", protocol=None, **options):
    model = server.model(provider, NAMES[provider], protocol=protocol)
    options = {"allow": ["web_search"], "store": MemoryStore(), **options}
    return AgentLoopGitHub("A private goal", fs=workspace({"a": ""}), model=model, **options)


def results(agent):
    return [event.data for event in agent.log if event.type == "tool_result"]


@every_provider
@pytest.mark.parametrize("protocol", ["native", "tags"])
async def test_only_the_query_is_sent_and_the_sources_and_cost_come_back(model_server, provider, protocol):
    model_server.script(SEARCH, Fail(503), Found(queries=("one", "two")), answer("done"))
    agent = start(model_server, provider, protocol)
    assert await agent.run() == "done"

    _, _, search, last = model_server.requests
    assert (search.searches, search.messages) == (True, [("user", "newest release")])
    assert "private" not in json.dumps(search.body)
    assert last.results[0].startswith("The newest release is 4.2.\n\nSources:\n- Release 4.2 https://docs.")
    [result] = results(agent)
    urls = [source["url"] for source in result["details"]["sources"]]
    assert urls == ["https://docs.example/4.2", "https://blog.example/old"]
    tokens = await agent.model.cost(Usage(1000, 100)) or 0
    assert result["charge"]["cost"] == pytest.approx(tokens + 2 * FEES[provider])


async def test_its_cost_ends_a_run_at_the_limit_and_outlasts_a_reload_and_an_import(model_server):
    model_server.script(SEARCH + action("web_search", query="more"), Found(queries=tuple("abcdefghij")))
    agent = start(model_server, max_cost=0.1, store=(store := MemoryStore()))
    assert await agent.run() == "Error: Spending limit reached"
    assert "spending limit" in results(agent)[1]["content"]
    assert (agent.totals["steps"], agent.totals["input"]) == (1, model_server.requests[0].tokens + 1000)
    for run in (agent.id, await AgentLoop.import_run(agent.export(), store=store)):
        assert (await AgentLoop.resume(run, store=store)).totals["cost"] == agent.totals["cost"] > 0.1


@pytest.mark.parametrize(
    ("name", "price", "cost"), [("gemini-2.5-flash", (0, 0), 0.035), ("gemini-unheard-of", (0, 0), 0.02)]
)
async def test_the_fee_is_added_to_a_price_that_the_user_states(model_server, name, price, cost):
    model_server.script(Found(queries=("one", "two")))
    model = model_server.model("gemini", name, price=price)
    assert await model.cost((await model.search("x")).usage) == pytest.approx(cost)


async def test_it_asks_first_and_works_in_plan_mode_and_in_a_sub_agent(model_server):
    asked = []

    def approve(call):
        asked.append(call.params)
        return len(asked) > 1

    model_server.script(
        SEARCH, action("task", goal="Look it up"), SEARCH, Found(), answer("4.2"), answer("A plan")
    )
    agent = start(model_server, allow=[], approve=approve, mode="plan")
    assert await agent.run() == "A plan"
    assert asked == [{"query": "newest release"}] * 2
    assert [request.searches for request in model_server.requests].count(True) == 1
    assert agent.totals["cost"] > FEES["anthropic"]


@pytest.mark.parametrize(
    ("name", "base_url", "can_search"),
    [
        *((provider, None, True) for provider in (*NAMES, "gemini-sdk")),
        ("gemini:gemma-3-27b-it", None, False),
        ("anthropic:claude-sonnet-5-5", "https://gateway.test/v1", True),
        ("anthropic:deepseek-chat", "https://other.test/anthropic/v1", False),
        ("openai:gpt-oss-20b", "http://localhost:1/v1", False),
        ("openai-chat:gpt-6.2-sol", None, False),
        ("ollama:qwen3", None, False),
    ],
)
def test_a_server_that_only_speaks_the_format_has_none(name, base_url, can_search):
    assert get_model(name, base_url=base_url).can_search is can_search


async def test_it_comes_and_goes_with_the_model_in_the_middle_of_a_run(model_server):
    def approve(call):
        agent.model = model_server.model("ollama")
        return True

    def on_event(event):
        if event.type == "tool_result" and len(results(agent)) == 2:
            agent.model = model_server.model("gemini")

    model_server.script(SEARCH, SEARCH, answer("done"))
    agent = start(model_server, allow=[], approve=approve)
    agent.watch(on_event)
    assert await agent.run() == "done"
    assert ["web_search" in request.tools for request in model_server.requests] == [True, False, True]
    assert ["no web search" in result["content"] for result in results(agent)] == [True, True]


def from_anthropic(*blocks, reason):
    usage = {"input_tokens": 1000, "output_tokens": 100, "server_tool_use": {"web_search_requests": 1}}
    return Fail(200, body={"content": list(blocks), "stop_reason": reason, "usage": usage})


USE = {"type": "server_tool_use", "id": "srvtoolu_9", "name": "web_search", "input": {"query": "x"}}


async def test_a_turn_that_anthropic_pauses_is_sent_back_and_all_of_it_is_paid_for(model_server):
    model_server.script(from_anthropic(USE, reason="pause_turn"), Found())
    found = await model_server.model("anthropic", "claude-x").search("x")
    assert model_server.requests[1].body["messages"][1] == {"role": "assistant", "content": [USE]}
    assert (found.text.strip(), found.usage) == (Found.text, Usage(2000, 200, searches=2))


@pytest.mark.parametrize("ending", ["an error block", "a refused request", "pauses without end"])
async def test_a_search_that_fails_late_is_an_error_that_is_paid_for(model_server, ending):
    error = {"type": "web_search_tool_result_error", "error_code": "too_many_requests"}
    block = {"type": "web_search_tool_result", "tool_use_id": USE["id"], "content": error}
    paused = from_anthropic(USE, reason="pause_turn")
    replies, said = {
        "an error block": ([from_anthropic(USE, block, reason="end_turn")], "too_many_requests"),
        "a refused request": ([paused, Fail(402)], "no credit"),
        "pauses without end": ([paused] * 4, "did not come to an end"),
    }[ending]
    model_server.script(SEARCH, *replies, answer("done"))
    agent = start(model_server)
    assert await agent.run() == "done"
    [result] = results(agent)
    assert (result["is_error"], said in result["content"], result["charge"]["cost"] > 0) == (True, True, True)


@every_provider
@pytest.mark.parametrize(
    "refusal", [Fail(400, "This model does not support tools"), Fail(429, "Over the daily limit")]
)
async def test_a_refused_search_leaves_the_run_and_its_protocol_as_they_were(model_server, provider, refusal):
    model_server.script(SEARCH, refusal, answer("done"))
    agent = start(model_server, provider)
    assert await agent.run() == "done"
    assert results(agent)[0]["is_error"]
    assert "web_search" in model_server.requests[-1].tools


@every_provider
async def test_an_answer_from_memory_is_marked_as_one(model_server, provider):
    model_server.script(SEARCH, Found(pages=(), queries=()), answer("done"))
    await (agent := start(model_server, provider)).run()
    assert results(agent)[0]["content"].startswith("The search gave no sources")


async def test_a_key_is_not_searched_for_and_sources_are_web_pages_listed_once(model_server):
    pages = [
        ("javascript:alert(1)", "Run"),
        ("https://a.example/\x1b[2J", "Clear"),
        ("https://a.example", "A\nB"),
    ]
    many = [(f"https://a.example/{number}", "") for number in range(30)]
    searches = action("web_search", query=" ") + action("web_search", query=f"who owns {KEY}")
    model_server.script(searches, Found(pages=(*pages, *many, pages[-1])), answer("done"))
    await (agent := start(model_server)).run()
    blank, result = results(agent)
    first, *rest = result["details"]["sources"]
    assert (first, [each["url"] for each in rest]) == (
        {"url": "https://a.example", "title": "A B"},
        [url for url, _ in many[:9]],
    )
    assert blank["is_error"]
    assert KEY not in json.dumps(model_server.requests[1].body)


@every_provider
async def test_no_damage_to_an_answer_is_a_crash(model_server, provider, monkeypatch):
    model_server.script(Found())
    model = model_server.model(provider, NAMES[provider])
    await model.search("x")
    [request] = model_server.requests
    wire = next(wire for wire in standin.FORMATS if wire.PATH.fullmatch(request.path))
    survived = 0
    for body in damaged(wire.found(request, Found())):

        async def whole_answer(path, sent, body=body):
            return body

        monkeypatch.setattr(model.model, "_whole_answer", whole_answer)
        with suppress(TabloopError):
            found = await model.search("x")
            survived += 1
            assert all(isinstance(text, str) for text in (found.text, *(each.url for each in found.sources)))
    assert survived > 20


def test_the_terminal_shows_the_sources_and_the_cost(model_server, tmp_path, monkeypatch, capsys):
    for name, value in model_server.environment("openrouter").items():
        monkeypatch.setenv(name, value)
    model_server.script(SEARCH, Found(pages=[("https://a.example", "[red]A\x1b[2J")]), answer("done"))
    assert main(["run", "Look", "--dir", str(tmp_path), "--allow", "web_search"]) == 0
    shown = capsys.readouterr().err
    assert "[red]A\\x1b[2J https://a.example" in shown
    assert "1,000 tokens in, 100 out, $0.0070" in shown


async def test_a_gemini_key_with_no_quota_for_search_is_told_so_at_once(model_server):
    said = "You exceeded your current quota, please check your plan and billing details."
    no_quota = Fail(429, said, details=[{"@type": "type.googleapis.com/google.rpc.Help", "links": []}])
    busy = standin.quota_failure("GenerateRequestsPerMinutePerProjectPerModel", "0s")
    model_server.script(SEARCH, busy, no_quota, answer("done"))
    agent = start(model_server, "gemini")
    assert await agent.run() == "done"
    assert [request.searches for request in model_server.requests] == [False, True, True, False]
    assert "needs billing" in results(agent)[0]["content"]
