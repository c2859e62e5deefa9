"""`tabloop site`, and the lists that it and a bare clone rely on."""

import json
import shutil

import pytest

from tabloop.cli import app, main
from tabloop.cli.commands.site import RECORD
from tabloop.cli.third_party import (
    PINS,
    SANDBOX_PINS,
    FetchError,
    digest,
    fetch_missing,
    pinned_files,
    read_pins,
)
from tests.support import ROOT


def test_the_list_of_sources_that_a_bare_clone_loads_is_current():
    listed = json.loads((ROOT / app.SOURCES).read_text())
    assert listed == dict.fromkeys(app.python_files()), "Run `scripts/vendor sources`"
    listed = json.loads((ROOT / app.SANDBOX_SOURCES).read_text())
    assert listed == dict.fromkeys(app.sandbox_files()), "Run `scripts/vendor sources`"


def test_the_types_that_are_checked_are_those_of_the_pinned_versions():
    tools = json.loads((ROOT / "package.json").read_text())["devDependencies"]
    pinned = {pin["package"]: pin["version"] for pin in read_pins(ROOT)["npm"].values()}
    assert "pyodide" in tools
    del tools["typescript"]  # The checker itself. The sandbox's compiler is another, and lends it no types.
    assert all(tools[name] == pinned[name] for name in tools.keys() & pinned.keys())


def test_a_download_that_is_not_the_pinned_one_is_refused(tmp_path):
    pin = read_pins(ROOT)["wheels"]["iniconfig"] | {"sha256": "0" * 64}
    for file in (PINS, SANDBOX_PINS):
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).write_text(json.dumps({"npm": {}, "wheels": {"iniconfig": pin}}))
    with pytest.raises(FetchError, match="not the pinned one"):
        fetch_missing(tmp_path, tmp_path)
    assert not (tmp_path / "vendor").exists()


def test_a_site_carries_every_pinned_file_and_names_its_licence(tmp_path):
    assert main(["site", str(tmp_path / "new/site")]) == 0
    site = tmp_path / "new/site"
    assert {name: digest((site / name).read_bytes()) for name in pinned_files(ROOT)} == pinned_files(ROOT)
    assert all((site / name).is_file() for name in (".nojekyll", "index.html", "github-fs-demo.html"))
    licenses = (site / "licenses.txt").read_text()
    assert all(words in licenses for words in ("MIT License", "MPL-2.0", "pytest"))


def test_a_site_that_knows_its_address_publishes_a_client_document_there(tmp_path):
    assert main(["site", str(tmp_path), "--url", "https://Me.example/tabloop/index.html"]) == 0
    document = json.loads((tmp_path / "static/setup/client.json").read_text())
    assert document["client_id"] == "https://me.example/tabloop/static/setup/client.json"
    [return_page] = document["redirect_uris"]
    assert (tmp_path / return_page.removeprefix("https://me.example/tabloop/")).is_file()
    with pytest.raises(SystemExit):
        main(["site", str(tmp_path), "--url", "http://me.example/"])


def test_writing_again_removes_only_what_an_earlier_release_wrote(tmp_path):
    site = tmp_path / "site"
    main(["site", str(site)])
    record = json.loads((site / RECORD).read_text())
    for name in ("index.html", "static/old.js", "../outside.txt"):
        (site / name).write_bytes(b"earlier")
        record[name] = digest(b"earlier")
    (site / RECORD).write_text(json.dumps(record))
    (site / "CNAME").write_text("mine")

    assert main(["site", str(site)]) == 0
    assert (site / "index.html").read_bytes() == (ROOT / "index.html").read_bytes()
    kept = [(site / name).exists() for name in ("static/old.js", "CNAME", "../outside.txt")]
    assert kept == [False, True, True]


@pytest.mark.parametrize("name", ["index.html", "static"])
def test_someone_elses_file_stops_it_before_anything_is_written(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert main(["site", str(tmp_path)]) == 1
    assert "Nothing was written" in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_a_page_that_was_edited_since_is_not_overwritten(tmp_path):
    main(["site", str(tmp_path)])
    (tmp_path / "index.html").write_text("edited")
    assert main(["site", str(tmp_path)]) == 1
    assert (tmp_path / "index.html").read_text() == "edited"


def test_without_npm_it_says_that_the_site_will_need_a_cdn(tmp_path, monkeypatch, capsys):
    root = tmp_path / "package"
    for name in ("static", "vendor/wheels"):
        shutil.copytree(ROOT / name, root / name)
    shutil.copy(ROOT / "LICENSE", root)
    monkeypatch.setattr(app, "ROOT", root)
    monkeypatch.setenv("PATH", "")
    assert main(["site", str(tmp_path / "site")]) == 0
    assert "npm is not installed" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "site/vendor").iterdir()] == ["wheels"]
