"""`tabloop serve`, as a process."""

import json
import subprocess
import sys
from http.client import HTTPConnection

import pytest

from tabloop.cli.app import without_prose
from tests.support import ROOT, free_port, running

SERVE = [sys.executable, "-m", "tabloop", "--no-open", "--port"]


@pytest.fixture(scope="module")
def port():
    port = free_port()
    with running([*SERVE, str(port)], port):
        yield port


def get(port, path, **headers):
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def test_it_serves_the_pages_and_says_when_one_has_not_changed(port):
    page = get(port, "/?from=link")
    assert page.body == (ROOT / "index.html").read_bytes()
    assert get(port, "/", **{"If-None-Match": page.headers["ETag"]}).status == 304
    assert get(port, "/static/tabloop.js").headers["Content-Type"] == "text/javascript"
    sources = json.loads(get(port, "/py/sources.json").body)
    assert sources["tabloop/errors.py"] == without_prose((ROOT / "py/tabloop/errors.py").read_text())


@pytest.mark.parametrize(
    "path",
    [
        "/pyproject.toml",
        "/.git/config",
        "/static/",
        "/static/../pyproject.toml",
        "/static/%2e%2e/pyproject.toml",
        "/static/..%5cpyproject.toml",
        "/static/tabloop.js%00",
        f"/{ROOT}/pyproject.toml",
    ],
)
def test_it_serves_nothing_but_the_app(port, path):
    assert get(port, path).status == 404


def test_it_answers_only_to_its_own_names(port):
    assert get(port, "/", Host=f"localhost:{port}").status == 200
    assert get(port, "/", Host=f"localhost.example:{port}").status == 403


def test_a_taken_port_is_explained_and_no_other_is_picked(port):
    result = subprocess.run([*SERVE, str(port)], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"Port {port} is taken" in result.stderr


def test_a_port_out_of_range_is_wrong_usage():
    result = subprocess.run([*SERVE, "70000"], capture_output=True, text=True, timeout=60)
    assert (result.returncode, "is not a port" in result.stderr) == (2, True)
