"""Errors in the words that each service really uses."""

import json

import pytest

from tabloop import AgentLoop, MemoryStore, Tool
from tabloop.errors import TabloopError
from tabloop.models.failures import failure
from tabloop.models.providers import PROVIDERS
from tests.models.talk import Talk
from tests.standins.model import Events, Fail, action, answer
from tests.standins.model_formats import gemini, openai_chat


def failed(status, message, **fields):
    said = json.dumps({"error": {"message": message, **fields}})
    return failure(PROVIDERS["openai-chat"], "m", status, {}, said)


OVERFLOWS = {
    "Alibaba": ("Range of input length should be [1, 30720]", 30720),
    "Anthropic": ("input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000", 200_000),
    "Bedrock": ("Input is too long for requested model.", None),
    "Cerebras": ("Current length is 9000 while limit is 8192", 8192),
    "Cohere": ("too many tokens: size limit exceeded by 11 tokens. The limit for this model is 4081", 4081),
    "Copilot": ("prompt token count of 140000 exceeds the limit of 128000", 128_000),
    "Fireworks": ("The prompt is too long: 40000, model maximum context length: 32767", 32767),
    "Groq": ("Please reduce the length of the messages or completion.", None),
    "LiteLLM": ("litellm._pre_call_checks: Context Window exceeded for given call.", None),
    "llama.cpp": ("request (9123 tokens) exceeds the available context size (8192 tokens)", 8192),
    "llama.cpp, unsplit": ("input (9123 tokens) is larger than the max context size (8192 tokens).", 8192),
    "llama.cpp, midway": ("Context size has been exceeded.", None),
    "LM Studio": ("However, the model is loaded with context length of only 4096 tokens", 4096),
    "LM Studio, later": ("is greater than the context length (n_keep: 9000>= n_ctx: 4096).", 4096),
    "MiniMax": ("invalid params, context window exceeds limit (2013)", None),
    "Mistral": ("Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 32768),
    "Moonshot": ("Your request exceeded model token limit: 262144 (requested: 291351)", 262_144),
    "Ollama": ("prompt too long; exceeded max context length by 7232 tokens", None),
    "Ollama, later": ("the prompt is longer than the context length currently available to the model", None),
    "Ollama, MLX": ("input length (9000 tokens) exceeds the model's maximum context length (8192 tok", 8192),
    "OpenAI": ("Input tokens exceed the configured limit of 272000 tokens.", 272_000),
    "OpenRouter": (
        "Input length 140,000 exceeds the maximum allowed input length of 131,072 tokens",
        131_072,
    ),
    "SGLang": ("Input length (9000 tokens) exceeds the maximum allowed length (8186 tokens).", 8186),
    "TGI": ("`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000 `inputs` tokens", 4096),
    "Together": ("The input (40000 tokens) is longer than the model's context length (32768 tokens).", 32768),
    "vLLM": ("You passed 9000 input tokens. However, the model's context length is only 8192 tokens", 8192),
    "vLLM's engine": ("The prompt (length 9000) is longer than the maximum model length of 8192.", 8192),
    "xAI": ("This model's maximum prompt length is 131072 but the request contains 537812 tokens.", 131_072),
    "vLLM, by subtraction": ("max_tokens must be at least 1, got -186.", None),
    "Volcengine": ("Total tokens of image and text exceed max message tokens.", None),
    "Atlas": ("Prompt too long: 5152 tokens exceeds max_seq_len 2048 (leave room for output tokens)", 2048),
    "a gateway": ("tokens in request more than max tokens allowed", None),
    "Z.ai": ("Prompt exceeds max length", None),
}


@pytest.mark.parametrize("status", [400, 500])
@pytest.mark.parametrize(("message", "window"), OVERFLOWS.values(), ids=OVERFLOWS)
def test_an_overflow_gives_its_window_also_through_a_gateway(status, message, window):
    wrapped = {"raw": json.dumps({"error": {"message": message}})}
    for error in (failed(status, message), failed(status, "Provider returned error", metadata=wrapped)):
        assert (error.kind, error.window) == ("context_overflow", window)
        assert message.rstrip(".") in str(error)


@pytest.mark.parametrize(
    ("status", "message", "wait"),
    [
        (429, "Rate limit reached on tokens per min (TPM): Limit 30000. Please try again in 1.5s.", 1.5),
        (429, "Rate limit reached. Please try again in 1m26.5s. Upgrade at /settings/billing", 86.5),
        (429, "Rate limit reached. Please try again in 120ms.", 0.12),
        (
            429,
            "You exceeded your current quota, check your billing details. limit: 10. Please retry in 9s.",
            9,
        ),
        (429, "Requests have exceeded token rate limit of your tier. Please retry after 6 seconds.", 6),
        (429, "This would exceed 50,000 input tokens per minute. Reduce the prompt length.", None),
        (429, "Tokens per minute limit exceeded - too many tokens processed.", None),
        (400, "ThrottlingException: Too many tokens, please wait before trying again.", None),
        (500, "litellm.RateLimitError: token limit exceeded", None),
        (500, "Post to the runner: context deadline exceeded", None),
    ],
)
def test_a_limit_on_the_rate_of_tokens_is_waited_out_and_is_no_overflow(status, message, wait):
    error = failed(status, message)
    assert (error.kind, error.retry_after) == ("transient", wait)


@pytest.mark.parametrize("status", [413, 429])
def test_a_request_that_no_minute_has_room_for_is_made_smaller(status):
    error = failed(status, "Request too large for m on tokens per minute (TPM): Limit 6000, Requested 9000")
    assert (error.kind, error.window) == ("context_overflow", None)
    assert "in a minute" in str(error)


def test_credit_that_other_requests_hold_is_waited_for():
    metadata = {"reason": "in_flight_budget_exhausted", "headers": {"Retry-After": "120"}}
    error = failed(402, "This request would exceed your available credits.", metadata=metadata)
    assert (error.kind, error.retry_after) == ("transient", 120)


@pytest.mark.parametrize(
    ("status", "message", "code", "kind", "cure"),
    [
        (429, "Your prepayment credits are depleted.", 429, "quota", "Add credit"),
        (429, "Your project has exceeded its monthly spending cap.", 429, "quota", "raise the limit"),
        (429, "Quota exceeded for requests_per_day, limit: 0, model: pro", 429, "quota", "Turn on billing"),
        (429, "Limit reached.", "enforced_spend_limit_reached", "quota", "raise the limit"),
        (400, "You have reached your specified workspace API usage limits.", None, "quota", "raise the"),
        (429, "Limit reached.", "project_spend_limit_exceeded", "quota", "raise the limit"),
        (429, "Your account is not active.", "billing_not_active", "quota", "Add credit"),
        (403, "Your team has used all credits or reached its monthly spending limit.", None, "quota", "Add"),
        (403, "You have run out of credits or need a Grok subscription.", None, "quota", "Add credit"),
        (429, "you have reached your weekly usage limit, upgrade for higher limits", None, "quota", "raise"),
        (403, "Key limit exceeded (total limit).", 403, "quota", "raise the limit"),
        (429, "Your account is suspended due to insufficient balance", None, "quota", "Add credit"),
        (400, "Budget has been exceeded! Current cost: 11", "400", "quota", "raise the limit"),
        (400, "anthropic-workspace-id is required", None, "denied", "Make one for a workspace"),
        (400, "Incorrect API key provided: xa***", None, "denied", "refused the key"),
        (403, 'm requires moderation. Your input was flagged for "violence"', 403, "error", "Reword"),
        (400, "The response was filtered.", "content_filter", "error", "Reword"),
        (400, "Output blocked by content filtering policy", None, "error", "Reword"),
        (400, "Invalid 'user': string too long.", "string_above_max_length", "error", "Check its settings"),
    ],
)
def test_what_waiting_does_not_cure_names_what_does(status, message, code, kind, cure):
    error = failed(status, message, code=code)
    assert (error.kind, cure in str(error)) == (kind, True)


@pytest.mark.parametrize("words", ["the prompt is too long", "our spending limit", "mend the rate limit"])
def test_what_an_error_quotes_of_the_conversation_decides_nothing(words):
    invalid = failed(400, str([{"loc": ("body", "messages"), "msg": "Field required", "input": words}]))
    flagged = failed(403, "Your input was flagged", metadata={"flagged_input": words})
    assert (invalid.kind, flagged.kind) == ("error", "error")


async def test_a_call_that_groq_could_not_parse_is_asked_for_again(model_server):
    error = {"message": "Failed to call a function.", "code": "tool_use_failed", "failed_generation": "<fun"}
    model_server.script(Fail(400, body={"error": error}), answer("done"))
    assert (await Talk(model_server.model()).step()).text == "done"


def test_no_other_key_is_asked_for_where_browsers_are_barred():
    error = failed(401, "CORS requests are not allowed for this Organization because of its settings.")
    assert (error.service, "command line" in str(error)) == (None, True)


@pytest.mark.parametrize("code", ["cyber_policy", "credit_balance_exhausted", "invalid_image"])
async def test_a_final_error_inside_a_stream_is_sent_once(model_server, code):
    model_server.script(Events([{"type": "response.failed", "response": {"error": {"code": code}}}]))
    with pytest.raises(TabloopError, match=code):
        await Talk(model_server.model("openai")).step()
    assert len(model_server.requests) == 1


ERROR = {"code": 400, "message": "The cause: {this}."}


@pytest.mark.parametrize(
    ("provider", "begun", "written"),
    [
        ("gemini", gemini.chunk([{"text": "Hal"}]), json.dumps({"error": ERROR}, indent=2)),
        ("gemini", gemini.chunk([{"text": "Hal"}]), json.dumps({"error": ERROR}) + "\n"),
        ("openai-chat", openai_chat.chunk({"content": "Hal"}), f"error: {json.dumps(ERROR)}\n\n"),
        ("openai-chat", openai_chat.chunk({}), f"error: {json.dumps(ERROR)}\n\ndata: [DONE]\n\n"),
    ],
)
async def test_an_error_that_is_written_outside_any_event_is_read(model_server, provider, begun, written):
    model_server.script(Events([begun, written.encode()]))
    with pytest.raises(TabloopError, match=r"400: The cause: \{this\}"):
        await Talk(model_server.model(provider)).step()


async def test_a_run_compacts_and_keeps_to_the_window_that_the_error_named(model_server):
    read = action("read")
    model_server.script(read, read, Fail(400, OVERFLOWS["Cerebras"][0]), answer("Notes."), answer("done"))
    tools = [Tool("read", "Read.", {}, lambda params: "text " * 400)]
    agent = AgentLoop("Read.", tools, model=model_server.model(), store=MemoryStore())
    assert (await agent.run(), agent.model.context_window) == ("done", 8192)
