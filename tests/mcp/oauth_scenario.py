"""The client for the conformance suite's authorization scenarios: a run whose user always signs in."""

import asyncio
import json
import os
import sys
from urllib.request import urlopen

from tabloop.tools.mcp.oauth.account import offer_sign_in
from tabloop.tools.mcp.oauth.loopback import sign_in_by_loopback
from tests.mcp.scenario import play

DOCUMENT = (
    "https://conformance-test.local/client-metadata.json"  # The suite expects it, and never fetches it.
)


async def visit(attempt):
    """As a browser: follow the redirects, which end at the loopback port."""
    await asyncio.to_thread(lambda: urlopen(attempt.url).close())


async def agree(server, challenge):
    await sign_in_by_loopback(server, challenge, visit)
    return True


async def main(url):
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    oauth = {"clientId": context.get("client_id", DOCUMENT), "clientSecret": context.get("client_secret")}
    offer_sign_in.set(agree)
    server = {"url": url, "oauth": {name: value for name, value in oauth.items() if value}}
    run = await play({"s": server}, [["mcp__s__test-tool", {}]])
    print(json.dumps({"results": run["results"], "notices": run["notices"]}))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
