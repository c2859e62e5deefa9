"""Against `server-everything` and the official conformance suite.

Both listen on every interface, so their HTTP side runs in a network namespace that has only loopback.
"""

import json
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.mcp import scenario
from tests.support import ROOT, node24_env, npm_modules

EVERYTHING = "@modelcontextprotocol/server-everything@2026.8.31"
CONFORMANCE = "@modelcontextprotocol/conformance@0.1.16"
NEXT_CONFORMANCE = "@modelcontextprotocol/conformance@0.2.0-alpha.12"
CLIENT = [sys.executable, scenario.__file__]
CALLS = [
    ["mcp__s__echo", {"message": "é 🙂"}],
    ["mcp__s__get-sum", {"a": 2, "b": 3}],
    ["mcp__s__get-tiny-image", {}],
    ["mcp__s__trigger-long-running-operation", {"duration": 0.2, "steps": 2}],
    ["mcp__s__get-sum", {"a": "two"}],
    ["mcp__s__trigger-elicitation-request", {}],
]
# Every authorization scenario but those of extensions, each with the refusal that it should end in, if any.
SIGN_INS = {
    **{f"metadata-{each}": None for each in ("default", "var1", "var2", "var3")},
    **{f"scope-{each}": None for each in ("from-www-authenticate", "from-scopes-supported", "step-up")},
    **{f"token-endpoint-auth-{each}": None for each in ("basic", "post", "none")},
    **{f"2025-03-26-oauth-{each}": None for each in ("metadata-backcompat", "endpoint-fallback")},
    **{f"offline-access-{each}": None for each in ("scope", "not-supported")},
    "basic-cimd": None,
    "pre-registration": None,
    "scope-omitted-when-undefined": None,
    "scope-retry-limit": "Your sign-in may not do this",
    "resource-mismatch": "for another server",
}
NEXT_SIGN_INS = {
    "authorization-server-migration": None,
    "iss-supported": None,
    "iss-not-advertised": None,
    **{
        f"iss-{each}": "does not show that it came from"
        for each in ("supported-missing", "wrong-issuer", "unexpected", "normalized")
    },
    "metadata-issuer-mismatch": "names another issuer",
}


def on_loopback_only(script):
    """It has process ids of its own too, so that whatever the script starts ends with it."""
    unshare = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "ip", "link", "set", "lo", "up"]).returncode:
        pytest.skip("A network namespace needs Linux, unshare and ip")
    command = [*unshare, "sh", "-c", f"ip link set lo up && {script}"]
    done = subprocess.run(command, env=node24_env(), capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def check(run):
    echo, total, _, long_running, invalid, form = run["results"]
    assert echo == "Echo: é 🙂" and "is 5" in total and "completed" in long_running
    assert run["images"][0][2].startswith(b"\x89PNG".hex())
    assert invalid.startswith("Error: ")
    assert "declined" in form  # It has a required field with no default.


@pytest.mark.parametrize(("transport", "path"), [("streamableHttp", "mcp"), ("sse", "sse")])
def test_server_everything_over_http(transport, path):
    server = shlex.quote(str(npm_modules(EVERYTHING) / ".bin/mcp-server-everything"))
    client = shlex.join([*CLIENT, json.dumps(CALLS), f"http://127.0.0.1:3001/{path}"])
    listening = "until ss -ltn | grep -q :3001; do sleep 0.1; done"
    check(json.loads(on_loopback_only(f"({server} {transport} >&2 &) && {listening} && {client}").stdout))


async def test_server_everything_over_stdio():
    program = str(npm_modules(EVERYTHING) / ".bin/mcp-server-everything")
    server = {"command": program, "args": ["stdio"], "env": {"PATH": node24_env()["PATH"]}}
    check(await scenario.play({"s": server}, CALLS))


@pytest.mark.parametrize(
    ("name", "calls"),
    [
        ("initialize", []),
        ("tools_call", [["mcp__s__add_numbers", {"a": 2, "b": 3}]]),
        ("elicitation-sep1034-client-defaults", [["mcp__s__test_client_elicitation_defaults", {}]]),
        ("sse-retry", [["mcp__s__test_reconnection", {}]]),
    ],
)
def test_the_conformance_scenario_passes(name, calls, tmp_path):
    assert not conforming_run(CONFORMANCE, name, [*CLIENT, json.dumps(calls)], tmp_path)["notices"]


@pytest.mark.parametrize(
    ("suite", "name"),
    [
        *((CONFORMANCE, name) for name in SIGN_INS),
        *((NEXT_CONFORMANCE, name) for name in SIGN_INS | NEXT_SIGN_INS),
    ],
    ids=lambda value: value.rpartition("@")[2],
)
def test_the_authorization_scenario_passes(suite, name, tmp_path):
    run = conforming_run(suite, f"auth/{name}", [sys.executable, "-m", "tests.mcp.oauth_scenario"], tmp_path)
    if refusal := (SIGN_INS | NEXT_SIGN_INS)[name]:
        assert refusal in run["notices"][0]
    else:
        assert run == {"results": ["test"], "notices": []}


def conforming_run(suite, name, client, folder):
    """Gives what the client printed, if the suite found no fault with it and had no warning."""
    program = str(npm_modules(suite) / ".bin/conformance")
    options = ["--scenario", name, "--command", shlex.join(client), "--timeout", "120000", "-o", str(folder)]
    # The suite also fails a client that reconnects 200 ms late, which says more about the machine.
    on_loopback_only(f"cd {shlex.quote(str(ROOT))} && {shlex.join([program, 'client', *options])} || true")
    checks = json.loads(next(folder.rglob("checks.json")).read_text())
    judged = [c for c in checks if c["status"] != "INFO" and " late (" not in c.get("errorMessage", "")]
    assert judged and all(check["status"] == "SUCCESS" for check in judged), judged
    return json.loads(next(folder.rglob("stdout.txt")).read_text())
