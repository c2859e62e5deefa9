"""Against @copilotkit/aimock, whose streams were written by people who never saw this code."""

import json
import subprocess

import pytest

from tabloop.models import get_model
from tests.models.talk import FORMATS, Talk
from tests.support import free_port, node24_env, npm_modules, running

ANSWER = "It holds é 日本 🙂, and then some more words."
CALLS = [{"name": "fs_read", "arguments": json.dumps({"path": path})} for path in ("docs/über 🙂.md", "b")]
FIXTURES = [
    {"match": {"toolResultContains": "text"}, "response": {"content": ANSWER}},
    {"match": {"toolName": "fs_read"}, "response": {"toolCalls": CALLS}},
    {"match": {"userMessage": "What"}, "response": {"content": f"<final_answer>{ANSWER}</final_answer>"}},
]


@pytest.fixture(scope="module")
def aimock(tmp_path_factory):
    fixtures, port = tmp_path_factory.mktemp("aimock") / "fixtures.json", free_port()
    fixtures.write_text(json.dumps({"fixtures": FIXTURES}))
    program = npm_modules("@copilotkit/aimock@1.44.0") / ".bin" / "llmock"
    command = [
        program,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--fixtures",
        fixtures,
        "--chunk-size",
        "3",
    ]
    with running(command, port, env=node24_env(), stdout=subprocess.DEVNULL):

        def model(provider, **options):
            base_url = f"http://127.0.0.1:{port}/{'v1beta' if provider.startswith('gemini') else 'v1'}"
            return get_model(f"{provider}:test-model", base_url=base_url, api_key="key", **options)

        yield model


@pytest.mark.parametrize("provider", FORMATS)
async def test_parallel_calls_and_an_answer(aimock, provider):
    talk = Talk(aimock(provider))
    assert [call.params["path"] for call in (await talk.step()).calls] == ["docs/über 🙂.md", "b"]
    assert (await talk.step()).text == ANSWER


@pytest.mark.parametrize("provider", [*FORMATS, "gemini-sdk"])
async def test_an_answer_in_tags(aimock, provider):
    assert (await Talk(aimock(provider, protocol="tags")).step()).text == ANSWER
