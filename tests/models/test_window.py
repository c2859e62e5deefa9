"""The window is asked for before the first prompt is written, and no prompt overruns it in silence."""

import json

import pytest

from tabloop import AgentLoop, AgentLoopGitHub, GitHubFileSystem, MemoryStore
from tabloop.errors import TabloopError
from tabloop.models.base import ContextOverflow
from tests.core.workspace import workspace
from tests.models.talk import Talk
from tests.standins.model import MODEL, Fail, action, answer

FILES = {"AGENTS.md": "Keep every line short.\n" * 800, "long.txt": "some words in a line\n" * 2000}


def listed(**fields):
    return {"/v1/models": {"data": [{"id": "other", **dict.fromkeys(fields, 1)}, {"id": MODEL, **fields}]}}


def ollama(window, **about):
    """It knows a model's window only once it has loaded it."""
    loaded = {"models": []}

    def load(body):
        assert "prompt" not in body
        loaded["models"] = [{"name": f"{body['model']}:latest", "context_length": window}]
        return {"done": True, "done_reason": "load"}

    trained = {"general.architecture": "llama", "llama.context_length": 131_072}
    return {"/api/ps": loaded, "/api/generate": load, "/api/show": {"model_info": trained, **about}}


LLAMA_CPP = {"/props": {"default_generation_settings": {"n_ctx": 9000}}}
LM_STUDIO = {"id": MODEL, "max_context_length": 131_072}
SERVERS = {
    "Anthropic": (
        "anthropic",
        {"/v1/models": {"data": [{"id": f"{MODEL}-20260101", "max_input_tokens": 9000}]}},
    ),
    "Gemini": (
        "gemini",
        {"/v1beta/models": {"models": [{"name": f"models/{MODEL}", "inputTokenLimit": 9000}]}},
    ),
    "Groq": ("openai-chat", listed(context_window=9000)),
    "llama.cpp": ("openai-chat", LLAMA_CPP),
    "llama.cpp, over Messages": ("anthropic", LLAMA_CPP),
    "llama.cpp, over Responses": ("openai", LLAMA_CPP),
    "LM Studio": ("openai-chat", {"/api/v0/models": {"data": [LM_STUDIO | {"loaded_context_length": 9000}]}}),
    "Mistral": ("openai-chat", listed(max_context_length=9000)),
    "Ollama": ("ollama", ollama(9000)),
    "Ollama, as any server": ("openai-chat", ollama(9000)),
    "Ollama, older": ("ollama", ollama(None, parameters='stop "x"\nnum_ctx      9000')),
    "OpenRouter": ("openrouter", listed(context_length=9000)),
    "Together": ("openai-chat", {"/v1/models": [{"id": MODEL, "context_length": 9000}]}),
    "vLLM": ("openai-chat", listed(max_model_len=9000)),
}


@pytest.mark.parametrize(("provider", "pages"), SERVERS.values(), ids=SERVERS)
async def test_each_server_is_asked_where_it_states_its_window(model_server, provider, pages):
    model_server.pages = pages
    await (model := model_server.model(provider)).ask_for_window()
    assert (model.context_window, model_server.requests) == (9000, [])


@pytest.mark.parametrize(
    ("name", "about"), [(MODEL, {"remote_host": "https://cloud.test"}), ("a:cloud", {}), ("a:9b-cloud", {})]
)
async def test_a_model_in_ollamas_cloud_has_its_whole_window(model_server, name, about):
    model_server.pages = ollama(4096, **about)
    await (model := model_server.model("ollama", name)).ask_for_window()
    assert model.context_window == 131_072


@pytest.mark.parametrize(
    "junk", [None, 7, "x", [7], {"error": "Unexpected endpoint"}, {"models": 7, "data": 7}]
)
async def test_a_server_that_states_none_is_used_all_the_same(model_server, junk):
    model_server.pages = dict.fromkeys(
        ["/v1/models", "/props", "/api/ps", "/api/show", "/api/v0/models"], junk
    )
    model_server.script(answer("done"))
    talk = Talk(model_server.model())
    assert ((await talk.step()).text, talk.model.context_window) == ("done", 128_000)


async def test_a_window_that_a_program_has_set_stays(model_server):
    model_server.pages, model = LLAMA_CPP, model_server.model()
    model.context_window = 5000
    await model.ask_for_window()
    assert model.context_window == 5000


async def test_a_server_that_loads_on_demand_is_asked_again_and_then_no_more(model_server):
    asked = []

    def models(body):
        asked.append(len(model_server.requests))
        return {"data": [LM_STUDIO | ({"loaded_context_length": 9000} if model_server.requests else {})]}

    model_server.pages["/api/v0/models"], model_server.respond = models, lambda request: action("fs_read")
    talk = Talk(model_server.model())
    for _ in range(3):
        await talk.step()
    assert (asked, talk.model.context_window) == ([0, 1], 9000)


@pytest.mark.parametrize("protocol", ["native", "tags"])
async def test_every_prompt_fits_ollamas_smallest_window(model_server, github, protocol):
    repo = github.create_repo(FILES | {f"module_{number}.py": "" for number in range(200)})
    model_server.pages = ollama(4096)
    model_server.script(action("fs_read", path="long.txt"), answer("done"))
    model = model_server.model("ollama", protocol=protocol)
    agent = AgentLoopGitHub(
        "Read long.txt", fs=GitHubFileSystem(repo.config()), model=model, store=MemoryStore()
    )
    assert await agent.run() == "done"
    first, second = model_server.requests
    assert "Keep every line short." in first.system
    assert "some words" in second.results[0]
    assert len(json.dumps(second.body)) / 4 < 4096


async def test_a_window_that_the_tools_alone_fill_is_named_with_the_cure(model_server):
    model_server.pages = ollama(1024)
    agent = AgentLoopGitHub(
        "Look", fs=workspace(FILES), model=model_server.model("ollama"), store=MemoryStore()
    )
    with pytest.raises(TabloopError, match=r"1,024 tokens.*tools alone.*OLLAMA_CONTEXT_LENGTH"):
        await agent.run()
    assert model_server.requests == []

    model_server.pages = ollama(8192)
    model_server.script(answer("done"))
    assert await agent.run() == "done"


async def test_a_goal_that_ollama_would_cut_is_not_sent(model_server):
    model_server.pages = ollama(4096)
    agent = AgentLoop("word " * 5000, [], model=model_server.model("ollama"), store=MemoryStore())
    with pytest.raises(ContextOverflow, match="OLLAMA_CONTEXT_LENGTH"):
        await agent.run()
    assert model_server.requests == []


async def test_claude_is_asked_for_no_more_output_than_it_has(model_server):
    model_server.pages = listed(max_tokens=16_000)
    model_server.script(Fail(400, "max_tokens: 16000 > 8192, which is the maximum allowed"), answer("done"))
    await Talk(model_server.model("anthropic")).step()
    assert [request.body["max_tokens"] for request in model_server.requests] == [16_000, 8192]


@pytest.mark.parametrize(("owner", "path"), [("llamacpp", "/props"), ("library", "/api/show")])
async def test_a_local_server_describes_its_model_once(model_server, owner, path):
    pages, asked = LLAMA_CPP if owner == "llamacpp" else ollama(9000), []
    model_server.pages = listed(owned_by=owner) | pages | {path: lambda body: asked.append(1) or pages[path]}
    model = model_server.model("openai-chat" if owner == "llamacpp" else "ollama")
    await model.ask_for_window()
    await model.max_images()
    assert (model.context_window, len(asked)) == (9000, 1)
