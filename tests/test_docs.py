"""The manual's examples do what it says, and what it points to exists. tests/manual.py has the convention."""

import argparse
import ast
import asyncio
import inspect
import json
import re
import shlex
import tomllib
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, redirect_stdout
from importlib import import_module
from io import StringIO

import pytest

from tabloop.cli import COMMANDS
from tests.manual import FENCE, PAGES, examples, examples_in
from tests.mcp.oauth_server import agree, oauth_server
from tests.support import ROOT

RUN = {"python", "js", "html"}
PARSED = {"sh", "json", "toml"}
ONLY_SHOWN = {"output", "text", "diff", "css", "markdown", "ini", "yaml", "mermaid"}
MAY_NAME_TESTS = {"tested-against.md", "live-tests.md", "architecture.md", "performance.md"}
CODE_SPAN = r"(`+)((?:[^`\n]|\n(?!\n))+)\1"
MCP_ADDRESS = "https://mcp.example.com/mcp"

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture
def run_example(github, model_server, monkeypatch, tmp_path):
    async def run(example):
        repo = example.set_up(github, model_server)
        for name, value in (repo.environment() | model_server.environment("gemini")).items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(tmp_path)
        with ExitStack() as stack:
            code = example.code
            if MCP_ADDRESS in code:  # Start that server, and agree to its sign-in.
                code = code.replace(MCP_ADDRESS, stack.enter_context(oauth_server()).url)
                user = stack.enter_context(ThreadPoolExecutor())
                monkeypatch.setenv("BROWSER", "true")
                monkeypatch.setattr(webbrowser, "open", lambda url: user.submit(agree, url))
            printed = stack.enter_context(redirect_stdout(StringIO()))
            program = compile(code, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if program.co_flags & inspect.CO_COROUTINE:
                await eval(program, {"__name__": "__main__"})
            else:  # A script may start an event loop of its own.
                await asyncio.to_thread(exec, program, {"__name__": "__main__"})
        example.check(printed.getvalue())

    return run


@pytest.mark.parametrize("example", [each for each in examples("python") if not each.values[0].needs_a_tab])
async def test_a_python_example_does_what_its_page_says(example, run_example):
    await run_example(example)


SAMPLE = """```python
from tabloop import GitHubFileSystem

await GitHubFileSystem().write_file("a.txt", "one", message="Add a")
print("Wrote 1 file")
```

It prints:

```output
Wrote … file
```

<!-- git
main: Add a
  a.txt "one"
-->
"""


async def test_the_sample_passes(run_example):
    await run_example(next(examples_in(SAMPLE)))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("```output", "```text", "add an `output` block"),
        ("1 file", "1 folder", "It printed"),
        ("1 file", r"1\n file", "It printed"),
        ('"one", message', '"two", message', "It did"),
        ('message="Add a"', 'message="Add b"', "It did"),
        ("await GitHub", "# GitHub", "It did"),
        ("<!-- git", "<!--", "It did"),
    ],
)
async def test_an_example_with_no_check_or_another_result_fails(old, new, complaint, run_example):
    with pytest.raises(AssertionError, match=complaint):
        await run_example(next(examples_in(SAMPLE.replace(old, new))))


@every_page
def test_no_example_escapes_its_check(page):
    blocks = list(examples_in(page.read_text()))
    assert {block.language for block in blocks} <= RUN | PARSED | ONLY_SHOWN
    assert "```" not in re.findall(r"^ *(```)", prose(page), re.M), "A fence is not closed."
    checked = [block for block in blocks if block.language in RUN and block.output]
    assert len(checked) == sum(block.language == "output" for block in blocks), "An output has no example."


@pytest.mark.parametrize("example", examples("json") + examples("toml"))
def test_a_settings_example_parses(example):
    {"json": json.loads, "toml": tomllib.loads}[example.language](example.code)


def parser_of(command):
    assert command in COMMANDS
    import_module(f"tabloop.cli.commands.{command}").configure(parser := argparse.ArgumentParser())
    return parser


@pytest.mark.parametrize("example", examples("sh"))
def test_every_command_in_a_shell_example_parses(example):
    for line in example.code.replace("\\\n", " ").splitlines():
        for command in re.split(r" (?:&&|\|\|?|;) ", line.partition(" > ")[0]):
            words = [word for word in shlex.split(command, comments=True) if not re.match(r"[A-Z_]+=", word)]
            if words[1:] and words[0].rpartition("/")[2] == "tabloop":
                if words[1] not in ("--help", "--version"):
                    parser_of(words[1]).parse_intermixed_args(words[2:])
            elif words and words[0].startswith("scripts/"):
                assert (ROOT / words[0]).exists()


@every_page
def test_the_commands_and_flags_in_a_sentence_exist(page):
    if page.name != "CHANGELOG.md":  # It also names what is gone.
        spans = "\n".join(span.replace("\n", " ") for _, span in re.findall(CODE_SPAN, prose(page)))
        for command, rest in re.findall(r"^(?:\w+=\S+ )*tabloop ([a-z]+)(.*)", spans, re.M):
            flags = re.findall(r"--[\w-]+", parser_of(command).format_help())
            assert set(re.findall(r"(?<= )--[\w-]+", rest)) <= set(flags), f"tabloop {command}{rest}"


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    found = []
    for heading in re.findall(r"^#+ (.*)", prose(page), re.M):
        name = re.sub(r"[^\w -]", "", re.sub(r"\]\(.*?\)", "", heading).lower()).replace(" ", "-")
        found.append(name)
        yield name if found.count(name) == 1 else f"{name}-{found.count(name) - 1}"


@every_page
def test_every_relative_link_resolves(page):
    text = re.sub(CODE_SPAN, "", prose(page))
    for link in re.findall(r'(?:\]\(|^\[[^\]\n]+\]: |(?:src|href)=")(?!\w+:)([^)"\s]+)', text, re.M):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in [*anchors(target)], link


def test_the_pages_that_the_source_names_exist():
    sources = [*ROOT.glob("py/**/*.py"), *ROOT.glob("static/**/*.js")]
    for source in sources:
        for path, anchor in re.findall(r"See (docs/[\w-]+\.md)(?:#([\w-]+))?", source.read_text()):
            assert (ROOT / path).exists(), f"{source}: {path}"
            assert not anchor or anchor in anchors(ROOT / path), f"{source}: {path}#{anchor}"


@every_page
def test_only_pages_for_developers_name_tests_and_those_exist(page):
    names = re.findall(r"(?:`(?!tests/)|tests/)((?:\w+/)?test_\w+\.py)", prose(page))
    if page.parent == ROOT or page.name in MAY_NAME_TESTS:
        assert [name for name in names if not (ROOT / "tests" / name).exists()] == []
    else:  # A name that is not ours belongs to an example project.
        assert [name for name in names if (ROOT / "tests" / name).exists()] == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}
