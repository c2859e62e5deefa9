"""The files of the browser app: what `serve` serves, `site` writes and the wheel carries.

The wheel's build hook runs this file before tabloop is installed, so it imports only the standard library.
"""

import hashlib
import json
import re
from functools import lru_cache
from pathlib import Path

PACKAGE = Path(__file__).parent.parent
ROOT = PACKAGE / "web" if (PACKAGE / "web").is_dir() else PACKAGE.parent.parent
"""Where the pages are: inside an installed package, else at the top of the checkout."""

SOURCES = "py/sources.json"
"""The tab's Python, as `{path: text}`. In a clone each text is null, and the tab fetches the file.

In place of a text, `{"part": name}` names the file of the site that holds it.
"""

SANDBOX_SOURCES = "static/sandbox/sources.json"
"""Our code for the sandbox's frame, in the same form, with no parts."""

_OWN_FILES = ("*.html", "static/**/*", "examples/**/*")
_CPYTHON_ONLY = (
    "__main__.py",
    "cli/",
    "hosts/cpython/",
    "tracker/",
    "web/",
    "agents/checkout.py",
    "agents/instruction_files.py",
    "agents/workflow/foreign.py",
    "forges/clone.py",
    "forges/disk.py",
    "forges/folder.py",
    "forges/folder_history.py",
    "forges/gogs/forge.py",
    "tools/instructions/checkout.py",
    "tools/mcp/headers_helper.py",
    "tools/mcp/oauth/loopback.py",
)
_PARTS = {
    "issues": ("agents/", "worker/issues.py"),
    "pulls": (
        "loop/pull_request.py",
        "loop/base_merge.py",
        "loop/ci.py",
        "loop/feedback.py",
        "loop/policy.py",
    ),
    "mcp": ("tools/mcp/", "worker/mcp.py"),
    "workbench": (
        "tools/workbench/",
        "hosts/guest.py",
        "hosts/sandbox.py",
        "hosts/browser/channel.py",
        "hosts/browser/libraries.py",
        "hosts/browser/npm.py",
        "hosts/browser/pypi.py",
        "hosts/browser/sandbox.py",
    ),
    "preview": (
        "tools/preview/capture.py",
        "tools/preview/hosts.py",
        "tools/preview/site.py",
        "tools/preview/vite.py",
        "hosts/browser/preview.py",
        "worker/preview.py",
    ),
    "commands": ("loop/commands.py", "tools/mentions.py", "worker/suggestions.py"),
    "doctor": ("doctor/", "forges/github/probes.py"),
    "reviews": ("tools/pulls/", "worker/pulls.py"),
    "gitea": ("forges/gitea/", "forges/gogs/"),
    "history": ("forges/history.py", "forges/rest_history.py", "forges/github/history.py"),
    "anthropic": ("models/anthropic.py",),
    "openai": ("models/openai_", "models/openrouter.py"),
    "gemini-sdk": ("models/gemini_sdk.py", "hosts/browser/placeholders.py"),
    "images": ("images.py", "models/images.py", "hosts/browser/images.py", "tools/linked_images.py"),
    "notebooks": (
        "fs/notebook/change.py",
        "fs/notebook/rules.py",
        "fs/notebook/text.py",
        "fs/json_layout.py",
    ),
    "patterns": ("tools/globs.py", "tools/patterns.py"),
    "markdown": ("tools/charsets.py", "tools/html_markdown.py"),
    "past": ("loop/export.py", "loop/importing.py", "loop/run_search.py", "loop/shapes.py"),
    "settings": ("worker/demo.py", "worker/repositories.py", "worker/setup.py", "worker/switcher.py"),
    "github": (
        "forges/api.py",
        "forges/blobs.py",
        "forges/claims.py",
        "forges/collaboration.py",
        "forges/github/",
        "forges/refusals.py",
        "forges/rest/",
        "forges/rest_forge.py",
        "tools/forge.py",
        "tools/writers.py",
    ),
    # What follows a first reply: reading it, and making, showing and committing changes.
    "work": (
        "alignment.py",
        "forges/ignore.py",
        "forges/patch.py",
        "fs/commit.py",
        "fs/comparison.py",
        "fs/diff.py",
        "fs/edit.py",
        "fs/lines.py",
        "fs/merge.py",
        "fs/moves.py",
        "fs/words.py",
        "hosts/browser/babel.py",
        "models/written/forms.py",
        "models/written/intent.py",
        "models/written/outline.py",
        "models/written/reading.py",
        "models/written/values.py",
        "tools/listings.py",
        "tools/syntax.py",
        "worker/review",
    ),
}
"""What a first goal may not need, by how its paths start. A file is in the first part that names it.

The tab downloads a part at its first import. That blocks for a round trip, so what is used together
belongs in one part.
"""

_DOCUMENTED = ("tabloop/fs/filesystem.py", "tabloop/loop/agent.py")
"""These keep their docstrings, since a program may make a tool of a public method."""

_TOKEN = re.compile(
    r"""(?P<comment>[ ]*\#.*)
    | (?P<tool>@tool\b)
    | (?P<open>[(\[{]) | (?P<close>[)\]}])
    | (?P<alone>(?<![^\n])[ ]*)? (?P<long>"{3}(?:[^"\\]|\\[\s\S]|"(?!""))*"{3}) (?P<last>(?=[ ]*(?:\#.*)?\n))?
    | '{3}(?:[^\\]|\\[\s\S])*?'{3} | "(?:[^"\\]|\\[\s\S])*" | '(?:[^'\\]|\\[\s\S])*'
    | (?P<indent>(?<![^\n])[ ]+)""",
    re.VERBOSE,
)


def own_files() -> dict[str, Path]:
    """Pages, scripts and styles, by their path in a site."""
    return _files(ROOT, *_OWN_FILES)


def python_files() -> dict[str, Path]:
    files = _files(PACKAGE, "**/*")
    return {f"tabloop/{name}": path for name, path in files.items() if not name.startswith(_CPYTHON_ONLY)}


def sandbox_files() -> dict[str, Path]:
    files = _files(ROOT / "static/sandbox", "**/*.js", "**/*.py")
    return {name: path for name, path in files.items() if name != "open.js"}


def sandbox_bundle() -> bytes:
    sources = {name: path.read_bytes().decode() for name, path in sandbox_files().items()}
    return json.dumps(sources, ensure_ascii=False).encode()


def python_bundles() -> dict[str, bytes]:
    """`SOURCES` and its parts. A part's name has its hash, so that an open tab never mixes two releases."""
    return dict(_bundles(tuple((name, path.read_bytes()) for name, path in python_files().items())))


def without_prose(source: str, *, keep_docstrings: bool = False) -> str:
    """The same code on the same lines, less its comments and the docstrings that are not a tool's.

    It scans with a pattern, since `tokenize` and `ast` would add seconds to the first request of a server.
    """
    depth, in_tool = 0, False

    def shorten(token: re.Match[str]) -> str:
        nonlocal depth, in_tool
        depth += bool(token["open"]) - bool(token["close"])
        in_tool |= bool(token["tool"])
        if token["comment"]:
            return ""
        indent = token["indent"] or token["alone"] or ""
        text = token[0].removeprefix(indent)
        if token["alone"] is not None and token["last"] is not None and not depth:
            if not (keep_docstrings or in_tool):
                # Not empty, or `dataclass` would work out a docstring of its own at every start.
                text = '"-"' + "\n" * text.count("\n")
            in_tool = False
        return "\t" * (len(indent) // 4) + text

    return _TOKEN.sub(shorten, source.replace("\r\n", "\n"))


@lru_cache(maxsize=1)
def _bundles(files: tuple[tuple[str, bytes], ...]) -> dict[str, bytes]:
    sources: dict[str, object] = {name: data.decode() for name, data in files}
    for name, data in files:
        if name.endswith(".py"):
            sources[name] = without_prose(data.decode(), keep_docstrings=name in _DOCUMENTED)
    bundles = {}
    for label, starts in _PARTS.items():
        texts = {
            name: text
            for name, text in sources.items()
            if isinstance(text, str) and name.removeprefix("tabloop/").startswith(starts)
        }
        data = json.dumps(texts, ensure_ascii=False).encode()
        part = f"py/{label}-{hashlib.sha256(data).hexdigest()[:12]}.json"
        bundles[part] = data
        sources |= {name: {"part": part} for name in texts}
    return bundles | {SOURCES: json.dumps(sources, ensure_ascii=False).encode()}


def _files(folder: Path, *patterns: str) -> dict[str, Path]:
    found = sorted(path.relative_to(folder) for pattern in patterns for path in folder.glob(pattern))
    return {
        path.as_posix(): folder / path
        for path in found
        if not any(part.startswith((".", "__pycache__")) for part in path.parts) and (folder / path).is_file()
    }
