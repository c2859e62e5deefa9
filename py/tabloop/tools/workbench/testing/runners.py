"""Which command runs a project's tests, going by its files and by the paths in the arguments."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from posixpath import normpath, relpath
from typing import Any

from tabloop.errors import TabloopError
from tabloop.forges.base import parents
from tabloop.fs import Worktree
from tabloop.hosts.untrusted import load_json
from tabloop.tools.workbench.testing.scripts import plan_script

PYTEST = ("python", "-m", "pytest", "-q", "--tb=short", "--color=no")

_TEST_FILES = {
    "python": re.compile(r"(?:^|/)(?:tests?(?:_[^/]*)?|[^/]*_test|conftest)\.py\Z"),
    "node": re.compile(r"(?:[._-](?:test|spec)|(?:^|/)(?:tests?|__tests__|spec)(?:/.*)?)\.[cm]?[jt]sx?\Z"),
    "go": re.compile(r"_test\.go\Z"),
    "cargo": re.compile(r"\.rs\Z"),
}
_SUFFIXES = {
    "python": r"\.(?:py|rst|txt)\Z",
    "node": r"\.[cm]?[jt]sx?\Z",
    "go": r"\.go\Z",
    "cargo": r"\.rs\Z",
}
_MANIFESTS = {
    "python": ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "requirements.txt"),
    "node": ("package.json",),
    "go": ("go.mod",),
    "cargo": ("Cargo.toml",),
}
_NAMES = {
    "python": r"(?:python3? -m )?pytest",
    "node": r"(?:npm|pnpm|yarn)(?: run)? test(?: --)?|(?:npx )?(?:vitest(?: run)?|jest|mocha)|node --test",
    "go": "go test",
    "cargo": "cargo test",
}
"""What a model may type before the arguments."""
_ONLY_PYTEST = re.compile(r"-k|-m|--lf|--ff|--tb=.*|--co|--deselect|--doctest-modules")
_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "pnpm-workspace.yaml": "pnpm", "yarn.lock": "yarn"}
_PLAIN_RUNNERS = {"vitest": "vitest run", "jest": "jest", "mocha": "mocha", "ava": "ava"}


@dataclass(frozen=True)
class SuiteCommand:
    """A command that runs tests."""

    words: Sequence[str]
    folder: str = ""
    note: str = ""
    """What the model should know of the choice."""

    @property
    def is_pytest(self) -> bool:
        return self.words[0] == "python"

    @property
    def argv(self) -> Sequence[str]:
        return ("bash", "-c", str(self)) if self.folder else tuple(self.words)

    def __str__(self) -> str:
        return f"cd {shlex.quote(self.folder)} && " * bool(self.folder) + shlex.join(self.words)


def path_in(worktree: Worktree, word: str) -> str | None:
    """The file or folder that an argument names, as `a.py::test` and `a.ts:12` do too."""
    path = normpath(re.sub(r"::.*|:\d+\Z|/\.\.\.\Z|(?:^|/)[^/]*\*.*", "", word).removeprefix("/repository/"))
    return path if worktree.entry(path) or worktree.is_folder(path) else None


async def choose_command(worktree: Worktree, args: Sequence[str]) -> SuiteCommand:
    kind, args = _named_kind(args)
    paths = [path for word in args if (path := path_in(worktree, word))]
    kinds = [kind] if kind else _kinds(worktree, paths, args)
    match kinds[:1]:
        case ["node"]:
            words, folder, note = await _node_command(worktree, args, paths)
        case ["go"]:
            folder, note = _project_folder(worktree, "go", paths), ""
            packages = [path.rpartition("/")[0] if worktree.entry(path) else f"{path}/..." for path in paths]
            words = [
                "go",
                "test",
                *(word for word in args if not path_in(worktree, word) and word != "./..."),
            ]
            words += [f"./{relpath(f'/{each}', f'/{folder}')}" for each in packages] or ["./..."]
        case ["cargo"]:
            folder, note = _project_folder(worktree, "cargo", paths), ""
            words = [
                "cargo",
                "test",
                "--no-fail-fast",
                *(word for word in args if not _is_rust_path(worktree, word)),
            ]
        case [] if await _has_make_target(worktree):
            words, folder, note = ["make", "test", *args], "", ""
        case _:
            words, folder, note = [*PYTEST, *args], "", ""
    if kinds[1:] and not paths:
        note += f" There are also tests for {' and '.join(kinds[1:])}. To run those, give their path in args."
    return SuiteCommand(words, folder, note.strip())


def _named_kind(args: Sequence[str]) -> tuple[str | None, Sequence[str]]:
    """The kind of runner whose name the arguments start with, and the rest of them."""
    for kind, names in _NAMES.items():
        for count in range(min(len(args), 4), 0, -1):
            if re.fullmatch(names, " ".join(args[:count])):
                return kind, args[count:]
    return None, args


def _kinds(worktree: Worktree, paths: Sequence[str], args: Sequence[str]) -> list[str]:
    """The kinds of tests that the arguments may mean, the likeliest first."""
    for path in filter(worktree.entry, paths):
        if kinds := [kind for kind, suffix in _SUFFIXES.items() if re.search(suffix, path)]:
            return kinds
    everything = list(worktree.files())
    names = {path.rpartition("/")[2] for path in everything}
    possible = [kind for kind in _TEST_FILES if kind == "python" or names.intersection(_MANIFESTS[kind])]
    inside = [file for path in paths for file in worktree.files(path)]
    for files in (inside, everything):
        if counts := Counter(kind for kind in possible for file in files if _TEST_FILES[kind].search(file)):
            break
    if "python" in counts and any(map(_ONLY_PYTEST.fullmatch, args)):
        return ["python"]
    at_root = [kind for kind in _MANIFESTS if any(map(worktree.entry, _MANIFESTS[kind]))]
    # Tests may lie in a package's own source files, so with no test file the manifest decides.
    return sorted(counts, key=lambda kind: (not inside and kind not in at_root, -counts[kind])) or at_root[:1]


def _project_folder(worktree: Worktree, kind: str, paths: Sequence[str]) -> str:
    return next(iter(_project_folders(worktree, kind, paths)), "")


def _project_folders(worktree: Worktree, kind: str, paths: Sequence[str]) -> list[str]:
    """The folders with a manifest that hold all the paths, innermost first. With no paths, the outermost."""
    [manifest] = _MANIFESTS[kind]
    found = [path.rpartition("/")[0] for path in worktree.files() if f"/{path}".endswith(f"/{manifest}")]
    around = [folder for folder in found if all(folder in ("", path, *parents(path)) for path in paths)]
    if not paths or not around:
        return sorted(found, key=lambda folder: (folder.count("/"), bool(folder)))[:1]
    return sorted(around, key=len, reverse=True)


def _is_rust_path(worktree: Worktree, word: str) -> bool:
    """cargo takes names, so a path only chooses the package."""
    path = path_in(worktree, word)
    return bool(path and ("/" in word or word.endswith(".rs") or worktree.entry(f"{path}/Cargo.toml")))


async def _has_make_target(worktree: Worktree) -> bool:
    return bool(
        worktree.entry("Makefile") and re.search(rb"^test:", await worktree.content("Makefile"), re.M)
    )


async def _node_command(
    worktree: Worktree, args: Sequence[str], paths: Sequence[str]
) -> tuple[list[str], str, str]:
    """The words, the folder and a note, for the nearest package that says how it is tested."""
    folders = _project_folders(worktree, "node", paths)
    manifests = {folder: await _manifest(worktree, folder) for folder in folders}
    folder, scripts = next(
        ((folder, scripts) for folder, each in manifests.items() if (scripts := _test_scripts(each))),
        ("".join(folders[:1]), {}),
    )
    manager, manifest = await _package_manager(worktree, folder), manifests.get(folder, {})
    from_root = (word.removeprefix("/repository/") for word in args)
    own = [relpath(f"/{word}", f"/{folder}") if path_in(worktree, word) else word for word in from_root]
    own = [word for word in own if word != "."]
    if not scripts and not paths and (manifest.get("workspaces") or manager == "pnpm"):
        each = (
            ["pnpm", "-r", "--no-bail", "test"]
            if manager == "pnpm"
            else ["npm", "test", "--workspaces", "--if-present", "--"]
        )
        return [*each, *own], folder, ""
    if not scripts:
        return ["node", "--test", *own], folder, ""

    def is_path(word: str) -> bool:
        return "*" in word or bool(path_in(worktree, f"{folder or '.'}/{word}") not in (None, folder))

    plan = plan_script(scripts, own, is_path)
    if plan.is_whole_script and scripts == _table(manifest, "scripts"):
        return [manager, "test", *["--"] * (manager == "npm" and bool(own)), *own], folder, ""
    note = f"Left out of the test script: `{'`, `'.join(plan.left_out)}`." if plan.left_out else ""
    return ["npm", "exec", "-c", plan.line], folder, note


def _test_scripts(manifest: dict[str, Any]) -> dict[str, str]:
    """A package's scripts, with a `test` made up if it lacks one and depends on a runner. Else none."""
    scripts = {name: text for name, text in _table(manifest, "scripts").items() if isinstance(text, str)}
    if "no test specified" not in scripts.get("test", "no test specified"):
        return scripts
    needs = _table(manifest, "devDependencies") | _table(manifest, "dependencies")
    guesses = [f"npm run {name}" for name in ("test:unit", "test:run", "unit") if name in scripts]
    guesses += [line for name, line in _PLAIN_RUNNERS.items() if name in needs]
    return scripts | {"test": guesses[0]} if guesses else {}


async def _package_manager(worktree: Worktree, folder: str) -> str:
    for above in [folder, *parents(folder), ""]:
        if declared := re.match(
            "npm|pnpm|yarn", str((await _manifest(worktree, above)).get("packageManager"))
        ):
            return declared[0]
        for name, manager in _LOCK_FILES.items():
            if worktree.entry(f"{above}/{name}".lstrip("/")):
                return manager
    return "npm"


async def _manifest(worktree: Worktree, folder: str) -> dict[str, Any]:
    path = f"{folder}/package.json".lstrip("/")
    try:
        manifest = load_json(await worktree.content(path)) if worktree.entry(path) else {}
    except ValueError as error:
        raise TabloopError(f"{path} does not parse, so the tests cannot be found: {error}.") from None
    return manifest if isinstance(manifest, dict) else {}


def _table(manifest: dict[str, Any], name: str) -> dict[str, Any]:
    return table if isinstance(table := manifest.get(name), dict) else {}
