"""Using the tab's sandbox as a model does: one tool call at a time, in a real run."""

import base64
import itertools
import marshal
from typing import NamedTuple

from tests.chromium import python
from tests.support import ROOT

_LIVE_RUN = (ROOT / "tests/code/live_run.py").read_text()
_numbers = itertools.count()


class Result(NamedTuple):
    text: str
    failed: bool
    seconds: float


class Box:
    """A run in `page`, on these files. Every question gets a yes, unless its name is in `refuse`."""

    def __init__(self, page, files, *, executable=(), refuse=(), store="None"):
        self.page, self.name = page, f"live_run_{next(_numbers)}"
        plain = {path: data.encode() if isinstance(data, str) else data for path, data in files.items()}
        packed = base64.b64encode(marshal.dumps(plain)).decode()
        given = (
            f"marshal.loads(base64.b64decode({packed!r})), {list(executable)!r}, {list(refuse)!r}, {store}"
        )
        python(
            page, f"import base64, marshal\n{_LIVE_RUN}\n{self.name} = await LiveRun().start({given})\nNone"
        )

    def call(self, tool, **params):
        return Result(*self.evaluate(f"await run.call({tool!r}, {params!r})"))

    def shell(self, command, **params):
        return self.call("shell", command=command, **params)

    def changes(self):
        """The status of each staged file, by path."""
        return self.evaluate("await run.changes()")

    def text(self, path):
        """What the worktree holds."""
        return self.evaluate(f"await run.text({path!r})")

    @property
    def questions(self):
        return self.evaluate("run.questions")

    def evaluate(self, source):
        """Python, in which `run` is the LiveRun of tests/code/live_run.py."""
        return python(self.page, f"run = {self.name}\n{source}")

    def close(self):
        self.evaluate(f"await run.stop()\ndel run, {self.name}")


def use_mirror(page, setting):
    page.evaluate(
        """async (value) => {
            const { writeSetting } = await import(new URL("static/runtime/settings.js", location.href));
            writeSetting("tabloop-registries", value);
        }""",
        setting,
    )


def files_of(folder):
    """A folder's files, less what git and package managers keep there, and which of them are executable."""
    left_out = {".git", "node_modules", ".venv", "__pycache__"}
    paths = {
        path.relative_to(folder).as_posix(): path
        for path in folder.rglob("*")
        if path.is_file() and not left_out & set(path.relative_to(folder).parts)
    }
    executable = [name for name, path in paths.items() if path.stat().st_mode & 0o100]
    return {name: path.read_bytes() for name, path in paths.items()}, executable
