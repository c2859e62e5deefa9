"""The HTTP client and `web_fetch` on CPython, against two servers on loopback."""

import asyncio
import re
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler

import pytest

from tabloop import AgentLoop
from tabloop.errors import TabloopError, Transient, Unreachable
from tabloop.hosts.http import Http, origin_of, retry_after
from tabloop.models import ScriptedModel
from tabloop.tools import web
from tests.core.scripts import action
from tests.core.workspace import workspace
from tests.core.worktrees import Author
from tests.standins.guide import MARKDOWN, Guide
from tests.support import free_port, serving

KEY = "planted-key-0123456789"


class Handler(BaseHTTPRequestHandler):
    """Answers each path from `server.pages`, as (status, headers, body), and keeps what it was sent."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.heard.append((self.command, self.headers, body))
        if self.path == "/silent":
            self.rfile.read()
            return
        status, headers, body = self.server.pages.get(self.path, (200, {}, b"fine"))
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


def _server():
    with serving(Handler) as server:
        server.pages, server.heard = {}, []
        yield server


home, other = pytest.fixture(_server, name="home"), pytest.fixture(_server, name="other")


def redirect(status, to):
    return status, {"Location": to}, b""


async def test_a_redirect_keeps_the_key_at_home_and_takes_no_header_abroad(home, other):
    home.pages = {"/a": redirect(301, "/b"), "/b": redirect(302, f"{other.url}/c")}
    reply = await Http(home.url, f" {KEY}\n", headers={"X-Other-Key": KEY}).request("GET", "/a")
    assert reply.text == "fine"
    assert [headers["Authorization"] for _, headers, _ in home.heard] == [f"Bearer {KEY}"] * 2
    assert KEY not in str(other.heard[0][1])


async def test_a_link_to_another_origin_gets_no_key_and_no_cookie(home, other):
    home.pages["/"] = (200, {"Set-Cookie": "session=secret"}, b"")
    http = Http(home.url, KEY, key_header="x-api-key")
    await http.request("GET", "/")
    await http.request("GET", f"{other.url}/next")
    assert {"x-api-key", "cookie"}.isdisjoint(name.lower() for name in other.heard[0][1])


async def test_a_write_is_repeated_only_at_home_and_never_becomes_a_read(home, other):
    home.pages = {
        "/here": redirect(308, "/new"),
        "/old": redirect(301, "/new"),
        "/away": redirect(307, other.url),
    }
    http = Http(home.url, KEY)
    assert (await http.request("POST", "/here", json=[1])).ok
    assert [(method, body) for method, _, body in home.heard] == [("POST", b"[1]")] * 2
    assert (await http.request("POST", "/old", json=[1])).status == 301
    with pytest.raises(TabloopError, match="redirects to"):
        await http.request("POST", "/away", json=[1])
    assert other.heard == []


@pytest.mark.parametrize(("to", "cause"), [("/", "in a circle"), ("about:blank", "not a web address")])
async def test_a_redirect_that_leads_nowhere_is_not_worth_retrying(home, to, cause):
    home.pages["/"] = redirect(302, to)
    with pytest.raises(TabloopError, match=cause) as raised:
        await Http(home.url).request("GET", "/")
    assert not isinstance(raised.value, Transient)


async def test_silence_a_cut_and_a_closed_port_are_unreachable(home):
    home.pages["/cut"] = (200, {"Content-Length": 100}, b"half")
    with pytest.raises(Unreachable, match="silent"):
        await Http(home.url, stall_seconds=0.2).request("GET", "/silent")
    for url in (f"{home.url}/cut", f"http://127.0.0.1:{free_port()}/"):
        with pytest.raises(Unreachable, match="failed"):
            await Http(url).request("GET", url)


async def test_a_reply_that_is_not_json_is_quoted_without_the_key(home):
    home.pages["/"] = (502, {}, f"No such key: {KEY}".encode())
    with pytest.raises(TabloopError, match=r"502.*No such key: \[hidden key\]"):
        (await Http(home.url, KEY).request("GET", "/")).json()


async def test_a_proxy_that_cannot_be_used_is_named(home, monkeypatch):
    monkeypatch.setenv("all_proxy", f"gopher://127.0.0.1:{home.server_port}")
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(TabloopError, match="ALL_PROXY"):
        await Http(home.url).request("GET", "/")


def test_one_client_serves_one_event_loop_after_another(home):
    http = Http(home.url)
    assert [asyncio.run(http.request("GET", "/")).text for _ in range(2)] == ["fine", "fine"]


def test_an_origin_is_its_scheme_host_and_unusual_port():
    assert origin_of("HTTPS://Example.test:443/a?b") == "https://example.test"
    assert origin_of("http://[::1]:8080/") == "http://[::1]:8080"
    for wrong in ("example.test", "http://example.test:port", "https://me:secret@example.test"):
        with pytest.raises(TabloopError):
            origin_of(wrong)


def test_retry_after_is_seconds_or_a_date():
    waits = (
        "7",
        "0.5",
        "soon",
        "-1",
        formatdate(0, usegmt=True),
        formatdate(time.time() + 9000, usegmt=True),
    )
    expected = [7, 0.5, None, None, 0, pytest.approx(9000, abs=600)]
    assert [retry_after({"retry-after": wait}) for wait in waits] == expected


async def fetched(url, **params):
    return (await Author(workspace({})).call("web_fetch", url=url, **params)).content


async def test_web_fetch_gives_what_a_reader_would_see(home):
    html = "<style>p {}</style><h1>Café</h1>Tea &amp; <b>cake</b><script>run()</script>"
    home.pages = {"/": redirect(301, "/menu"), "/menu": (200, {"Content-Type": "text/html"}, html.encode())}
    assert await fetched(f" {home.url} ") == "# Café\n\nTea & **cake**"


@pytest.mark.parametrize(
    ("kind", "body", "text"),
    [
        ("text/plain; charset=Shift_JIS", "日本".encode("shift_jis"), "日本"),
        ('text/plain; charset="ISO-8859-1"', b"\x80\xe9", "€é"),
        ("text/plain; charset=utf-16le", "aé".encode("utf-16-le"), "aé"),
        ("text/plain; charset=latin1", "é".encode("utf-8-sig"), "é"),
        ("text/plain; charset=base64", "é".encode(), "é"),
        ("text/html", '<meta charset="koi8-r"><p>мир'.encode("koi8-r"), "мир"),
        ("Text/HTML; charset=utf-8", '<meta charset="koi8-r"><p>мир'.encode(), "мир"),
        (
            "text/html",
            '<meta http-equiv=content-type content="text/html;charset=gb2312">镕'.encode("gbk"),
            "镕",
        ),
        ("text/html; charset=x-sjis", "<p>日本".encode("shift_jis"), "日本"),
        ("text/plain; charset=Windows-31J", "日本①".encode("cp932"), "日本①"),
        ("text/plain; charset=gb2312", "镕€𠀀".encode("gb18030"), "镕€𠀀"),
        ("text/html", "<meta charset=utf-16><p>é".encode(), "é"),
        ("text/html", "<!-- <meta charset=koi8-r> --><p>é".encode(), "é"),
        ("text/html", f"<style>{' ' * 5000}</style><meta charset=cp1251><p>мир".encode("cp1251"), "мир"),
        ("text/xml", '<?xml encoding="koi8-r"?>мир'.encode("koi8-r"), '<?xml encoding="koi8-r"?>мир'),
        ("text/html", b"<pre><div>a<br></div><div> b</div>c<br>d</pre>", "```\na\n b\nc\nd\n```"),
        ("text/html", "<p>é".encode(), "é"),
        ("text/html", b"<script>draw()</script>", "(The page has no text. Its scripts are not run.)"),
        ("application/json", b'{"a": "<b>x</b>"}', '{"a": "<b>x</b>"}'),
        ("text/markdown", b"<b>a_b</b>\n", "<b>a_b</b>\n"),
        ("", b"<!DOCTYPE html><b>a</b>", "**a**"),
    ],
)
async def test_web_fetch_reads_a_page_in_its_stated_charset(home, kind, body, text):
    home.pages["/"] = (200, {"Content-Type": kind}, body)
    assert await fetched(home.url) == text


@pytest.mark.parametrize("allowed", [True, False])
async def test_web_fetch_asks_again_before_it_is_sent_to_another_site(home, other, allowed):
    home.pages["/"] = redirect(302, f"{other.url}/inside")
    asked = []

    def approve(call):
        asked.append(call.params["url"])
        return allowed or call.params["url"] == home.url

    model = ScriptedModel([action("web_fetch", url=home.url), "Done."])
    await AgentLoop("Read it", [web.web_fetch], model=model, approve=approve).run()
    assert asked == [home.url, f"{other.url}/inside"]
    assert len(other.heard) == allowed
    assert (model.prompts[1].messages[-1].content == "fine") == allowed


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((404, {}, b""), "answered 404"),
        ((200, {"Content-Type": "image/png"}, b"\x89PNG\0"), "not text but image/png"),
        ((200, {"Content-Type": "application/pdf"}, b"%PDF-1.7"), "not text but application/pdf"),
        ((403, {"Content-Type": "application/json"}, b'"Slow down"'), "No key or cookie.*Slow down"),
        ((200, {}, b"x" * 2000), "over the limit of 1,000 bytes"),
    ],
)
async def test_web_fetch_says_why_there_is_no_text(home, monkeypatch, page, cause):
    monkeypatch.setattr(web, "MAX_PAGE_BYTES", 1000)
    home.pages["/"] = page
    with pytest.raises(TabloopError, match=cause):
        await fetched(home.url)


@pytest.mark.parametrize("line", ["a line\n", "no line end "])
async def test_web_fetch_gives_all_of_a_long_page_in_parts(home, line):
    home.pages["/"] = (200, {"Content-Type": "text/plain"}, line.encode() * 9000)
    parts, offset = [], 0
    while offset is not None:
        part, _, note = (await fetched(home.url, offset=offset)).rpartition("\n[")
        parts.append(part)
        offset = int(more[1]) if (more := re.search(r"offset (\d+)", note)) else None
    assert len(parts) > 2 and "".join(parts) == line * 9000
    with pytest.raises(TabloopError, match="offset below"):
        await fetched(home.url, offset=10**6)


async def test_web_fetch_gives_markdown_with_links_from_where_it_was_redirected():
    with serving(Guide) as site:
        assert await fetched(site.url) == MARKDOWN.format(site=site.url)
