"""Names, settings, prices and the meaning of errors. Nothing here sends a request."""

import json

import pytest

from tabloop.errors import Denied, TabloopError
from tabloop.hosts import current_host
from tabloop.models import get_model
from tabloop.models.base import Usage
from tabloop.models.failures import TOOLS_REFUSED, failure
from tabloop.models.providers import PROVIDERS
from tests.models.talk import Talk
from tests.standins.model import KEY, answer

LOCAL = "http://127.0.0.1:9/v1"


def test_the_default_is_gemini_on_the_version_that_has_its_alias():
    assert get_model().settings == {
        "model": "gemini:gemini-flash-latest",
        "base_url": "https://generativelanguage.googleapis.com/v1beta",
    }


def test_names_and_addresses_work_as_people_type_them():
    model = get_model(" Ollama: qwen3:8b ", base_url=f" {LOCAL}/chat/completions/ ")
    assert model.settings == {"model": "ollama:qwen3:8b", "base_url": LOCAL}


@pytest.mark.parametrize(
    ("name", "options", "complaint"),
    [
        ("antropic:x", {}, "Did you mean anthropic:x"),
        ("gpt-5", {}, "Write provider:name"),
        ("ollama", {}, "no default model"),
        ("gemini", {"protocol": "xml"}, '"native" or "tags"'),
        ("gemini", {"base_url": "localhost:8080"}, "not a web address"),
        ("gemini-sdk", {"protocol": "native"}, "only the tag protocol"),
    ],
)
def test_a_mistake_is_named_at_once(name, options, complaint):
    with pytest.raises(TabloopError, match=complaint):
        get_model(name, **options)


async def test_a_missing_key_is_named_before_anything_is_sent():
    current_host().transport = object()
    with pytest.raises(Denied, match=r"needs an API key.*GEMINI_API_KEY"):
        await Talk(get_model()).step()


async def test_a_saved_key_goes_only_to_the_provider_and_address_it_was_saved_with(model_server, monkeypatch):
    saved = model_server.settings("openai-chat")
    monkeypatch.setattr(current_host(), "saved_model", lambda: saved)
    model_server.key, model_server.respond = None, lambda request: answer("Hi")
    elsewhere = saved["base_url"].replace("127.0.0.1", "localhost")
    for model in [
        get_model(),
        get_model("openai-chat:other-model"),
        get_model(base_url=elsewhere),
        get_model("openrouter:x", base_url=saved["base_url"]),
    ]:
        await Talk(model).step()
    assert [KEY in str(request.headers) for request in model_server.requests] == [True, True, False, False]


async def test_each_provider_reads_its_own_variable_only(model_server, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    for variable in ("OPENROUTER_BASE_URL", "OPENAI_BASE_URL"):
        monkeypatch.setenv(variable, f"{model_server.url}/v1")
    model_server.key, model_server.respond = None, lambda request: answer("Hi")
    for provider in ("openrouter", "openai-chat", "ollama"):
        await Talk(model_server.model(provider, api_key=None)).step()
    assert [KEY in str(request.headers) for request in model_server.requests] == [True, False, False]


@pytest.mark.parametrize("provider", ["gemini", "anthropic", "openai", "openrouter", "openai-chat"])
async def test_a_providers_variable_stays_away_from_other_servers(model_server, monkeypatch, provider):
    variable = PROVIDERS[provider].key_variable
    monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv(variable.replace("API_KEY", "BASE_URL"), f"{model_server.url}/another/v1")
    model_server.respond = lambda request: answer("Hi")
    with pytest.raises(Denied, match=rf"{variable}.*_BASE_URL.*TABLOOP_API_KEY"):
        await Talk(model_server.model(provider, api_key=None)).step()
    assert KEY not in repr([request.headers for request in model_server.requests])
    monkeypatch.setenv("TABLOOP_API_KEY", KEY)
    assert (await Talk(model_server.model(provider, api_key=None)).step()).text == "Hi"


@pytest.mark.parametrize(
    ("provider", "variable", "path"),
    [
        ("openai", "OPENAI_BASE_URL", "/v1/"),
        ("anthropic", "ANTHROPIC_BASE_URL", ""),
        ("anthropic", "ANTHROPIC_BASE_URL", "/v1"),
        ("gemini", "GEMINI_BASE_URL", "/v1beta"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", ""),
    ],
)
async def test_a_providers_base_url_variable_gives_the_server_and_lets_its_key_go_there(
    model_server, monkeypatch, provider, variable, path
):
    monkeypatch.setenv(PROVIDERS[provider].key_variable, KEY)
    monkeypatch.setenv(variable, model_server.url + path)
    model_server.script(answer("Hi"))
    model = get_model(f"{provider}:test-model")
    assert model.settings["base_url"] == model_server.settings(provider)["base_url"]
    assert (await Talk(model).step()).text == "Hi"


def test_a_providers_variable_is_used_for_its_own_host(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    get_model("openai").require_key()
    get_model("openai-chat:any").require_key()


@pytest.mark.parametrize("name", ["gemini", "anthropic", "openai", "openrouter:anthropic/claude-sonnet-5.5"])
async def test_the_default_models_have_prices_and_cached_tokens_cost_less(name):
    model = get_model(name)
    assert 0 < await model.cost(Usage(1000, 10, cache_read=900)) < await model.cost(Usage(1000, 10)) < 0.01


async def test_a_price_is_unknown_rather_than_guessed():
    assert await get_model("openai-chat:gpt-4o", base_url=LOCAL).cost(Usage(1000, 10)) > 0
    assert (
        await get_model("openai-chat:gpt-oss-20b", base_url="https://a.test/v1").cost(Usage(1000, 10)) is None
    )
    assert await get_model("anthropic:claude-unheard-of").cost(Usage(1000, 10)) is None
    assert await get_model("anthropic").cost(Usage()) is None


def failed(status, error):
    return failure(PROVIDERS["openai-chat"], "m", status, {}, json.dumps({"error": error}))


@pytest.mark.parametrize(
    ("error", "window"),
    [
        ({"message": "Too much.", "code": "context_length_exceeded"}, None),
        ({"message": "This model's maximum context length is 32768 tokens."}, 32768),
        ({"message": "the request exceeds the available context size", "n_ctx": 8192}, 8192),
        ({"message": "prompt is too long: 215000 tokens > 200000 maximum"}, 200_000),
        ({"message": "The input token count (9) exceeds the maximum number of tokens allowed (4096)."}, 4096),
    ],
)
def test_an_overflow_is_recognised_in_each_providers_words(error, window):
    overflow = failed(400, error)
    assert (overflow.kind, overflow.window) == ("context_overflow", window)


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (429, {"message": "Rate limit reached on tokens per min (TPM)."}, "transient"),
        (429, {"message": "Rate limit exceeded: free-models-per-day"}, "quota"),
        (429, {"message": "You exceeded your current quota.", "code": "insufficient_quota"}, "quota"),
        (400, {"message": "Your credit balance is too low."}, "quota"),
        (429, {"message": "Request too large for gpt on tokens per min (TPM)."}, "context_overflow"),
        (402, "Insufficient credits", "quota"),
        (403, {"message": "Country not supported"}, "denied"),
        (404, {"message": "model 'x' not found"}, "not_found"),
        (400, [], "error"),
    ],
)
def test_errors_that_waiting_cures_are_told_from_those_it_does_not(status, error, kind):
    assert failed(status, error).kind == kind


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "registry.ollama.ai/library/gemma:2b does not support tools"),
        (404, "No endpoints found that support tool use."),
        (500, "tools param requires --jinja flag"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice'),
        (400, "Function calling is not enabled for models/gemma-3-27b-it"),
        (400, "Unsupported parameter: 'tools'"),
        (400, "`tools` is not supported with this model"),
    ],
)
def test_a_refusal_of_tools_is_recognised_under_any_status(status, message):
    assert TOOLS_REFUSED.search(failed(status, {"message": message}).said)


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_says_that_it_was_the_models_whatever_its_words(status):
    assert failed(status, {"message": "Invalid bearer token"}).details() == {"service": "model"}
