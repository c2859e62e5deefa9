"""Keys, wherever a configuration has them."""

import json
import uuid

import pytest

from tabloop import TabloopError
from tabloop.hosts.secrets import HIDDEN, redact
from tabloop.tools.mcp import keys, parse_config

PLACES = [
    {"url": "https://a.test", "headers": {"Authorization": "Bearer KEY"}},
    {"serverUrl": "https://a.test/mcp?lang=en&token=KEY"},
    {"url": "https://a.test/s/KEY/mcp"},
    {"transport": {"url": "https://a.test", "headers": {"X-Anything": "KEY"}}},
    {"url": "https://a.test", "auth": {"CLIENT_ID": "me", "CLIENT_SECRET": "KEY"}},
    {"url": "https://a.test", "headersHelper": """echo '{"X-Api-Key": "KEY"}'"""},
    {"command": "a", "env": {"API_TOKEN": "KEY"}, "disabled": True},
    {"command": "a", "env": {"DATABASE_URL": "postgres://me:KEY@db/app"}},
    {"command": "a", "env": {"HEADERS": '{"Authorization": "Bearer KEY", "Version": "1"}'}},
    {"command": "a", "args": ["--api-key", "KEY", "--port", "1"]},
    {"command": "a", "args": ["--access-token=KEY"]},
    {"command": "docker", "args": ["-e", "SLACK_TOKEN=KEY"]},
    {"command": "a", "args": ["--header", "X-Api-Key: KEY"]},
    {"command": "a", "args": ["https://a.test/s/KEY/mcp"]},
    {"command": "npx a --token KEY --port 1"},
]


@pytest.mark.parametrize("entry", PLACES)
@pytest.mark.parametrize(
    "layout",
    [
        '{"s": ENTRY}',
        '{"mcp": {"servers": {"s": ENTRY,}}} // Ours',
        '{"projects": {"/a": {"mcpServers": {"s": ENTRY}}}}',
    ],
)
def test_a_key_is_hidden_masked_restored_and_removed(layout, entry):
    key = f"k1{uuid.uuid4().hex}"
    text = layout.replace("ENTRY", json.dumps(entry)).replace("KEY", key)
    parse_config(text)
    assert redact(key) == HIDDEN
    assert keys.masked(text) == text.replace(key, HIDDEN)
    assert keys.unmasked(keys.masked(text), [text]) == text
    assert key not in keys.without_keys(text, "s")


@pytest.mark.parametrize("entry", PLACES[:5] + PLACES[7:])
def test_a_key_that_comes_from_a_variable_is_hidden(monkeypatch, entry):
    monkeypatch.setenv("PLAIN", key := f"k1{uuid.uuid4().hex}")
    text = json.dumps({"s": entry}).replace("KEY", "${env:PLAIN}")
    assert keys.masked(text) == text
    parse_config(text)
    assert redact(key) == HIDDEN


def test_a_password_input_is_hidden(monkeypatch):
    monkeypatch.setenv("TABLOOP_INPUT_A", "typed-for-the-input")
    inputs = [{"id": "a", "password": True}, {"id": "b", "password": True, "default": "given-as-a-default"}]
    text = json.dumps({"inputs": inputs, "servers": {"s": {"command": "x", "args": ["${input:a}"]}}})
    parse_config(text)
    assert redact("typed-for-the-input given-as-a-default") == f"{HIDDEN} {HIDDEN}"
    assert "given" not in keys.masked(text) and keys.unmasked(keys.masked(text), [text]) == text


def test_what_is_no_key_is_left_alone():
    args = [
        "--no-auth",
        "@acme/some-long-package",
        "--key-file",
        "/etc/acme/a.pem",
        "https://a.test:8080/a@b",
    ]
    entry = {
        "command": "npx",
        "args": args,
        "env": {"PROJECT": "acme-frontend"},
        "description": "Its key: see the docs",
    }
    assert keys.keys_in(json.dumps({"mcpServers": {"token-counter": entry}})) == []


def test_several_keys_of_one_kind_each_come_back_to_their_place():
    text = json.dumps({"s": {"command": "a", "args": ["a://me:first@b", "a://me:second@c"]}})
    assert keys.unmasked(keys.masked(text), [text]) == text
    with pytest.raises(TabloopError, match="No password is saved for other"):
        keys.unmasked(keys.masked(text).replace('"s"', '"other"'), [text])


@pytest.mark.parametrize(
    "comment",
    [
        *(f'// "old": {json.dumps(entry)},' for entry in PLACES),
        "/* The old one, don't lose it:\n KEY */",
        '// "API_KEY": "WORDS"',
        '// "--token", "WORDS"',
    ],
)
def test_a_key_in_a_comment_is_hidden_masked_and_restored(comment):
    key = "open.sesame.now" if "WORDS" in comment else f"k1{uuid.uuid4().hex}"
    comment = comment.replace("WORDS", key) if "WORDS" in comment else comment.replace("KEY", key)
    text = f'{{"servers": {{ // See https://a.test/docs\n{comment}\n"s": {{"url": "https://b.test//x"}}}}}}'
    parse_config(text)
    assert redact(key) == HIDDEN
    assert keys.masked(text) == text.replace(key, HIDDEN)
    assert keys.unmasked(keys.masked(text).replace("b.test", "c.test"), [text]) == text.replace(
        "b.test", "c.test"
    )
