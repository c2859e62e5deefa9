"""The manual's examples run, and what it points to exists."""

import argparse
import ast
import inspect
import re
import shlex
from importlib import import_module

import pytest

from tabloop.cli import COMMANDS
from tests.core.scripts import answer
from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(language):
    return [
        pytest.param(code, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, code in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S), 1
        )
    ]


@pytest.mark.parametrize("code", blocks("python"))
async def test_a_python_example_runs(code, github, model_server, monkeypatch, tmp_path):
    repo = github.create_repo({"README.md": "# Project\n"})
    repo.add_issue("Add a note")
    repo.ci, model_server.respond = repo.add_check, lambda request: answer("Hello.")
    for name, value in (repo.environment() | model_server.environment("gemini")).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    outcome = eval(compile(code, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {"__name__": "example"})
    if inspect.isawaitable(outcome):
        await outcome


@pytest.mark.parametrize("script", blocks("sh"))
def test_every_command_in_an_example_parses(script):
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.split(line.partition(" > ")[0], comments=True)
        words = [word for word in words if not re.match(r"[A-Z_]+=", word)]
        if words[:1] == ["tabloop"]:
            assert words[1] in COMMANDS
            import_module(f"tabloop.cli.commands.{words[1]}").configure(parser := argparse.ArgumentParser())
            parser.parse_args(words[2:])
        elif words and words[0].startswith("scripts/"):
            assert (ROOT / words[0]).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_tests_exist(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    for name in re.findall(r"`(?:tests/)?((?:\w+/)?test_\w+\.py)`", text):
        assert (ROOT / "tests" / name).exists(), name


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}
