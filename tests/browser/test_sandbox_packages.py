"""Python packages in the tab's sandbox: pip, and what is installed on the project's behalf."""

import hashlib
import threading
from contextlib import ExitStack

import pytest

from tests.chromium import python
from tests.code.wheels import package_index, source_archive, wheel
from tests.sandbox import use_mirror
from tests.standins.registries import registries
from tests.support import HANG_SECONDS

NEEDS_RUST = {"pyproject.toml": '[build-system]\nrequires = ["maturin"]\nbuild-backend = "maturin"\n'}

# A build backend that works out the package's dependencies.
COMPUTING = {
    "pyproject.toml": """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
name = "computed"
dynamic = ["version", "dependencies"]
""",
    "backend.py": """
import zipfile
def get_requires_for_build_wheel(): return ["voice"]
def build_wheel(folder):
    from voice import loud
    with zipfile.ZipFile(f"{folder}/computed-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("computed.py", f"built = {loud('here')!r}")
        metadata = "Name: computed\\nVersion: 1.0\\nRequires-Dist: odd-name"
        wheel.writestr("computed-1.0.dist-info/METADATA", metadata)
""",
}

PLUGIN = "import pytest\n@pytest.fixture\ndef answer(): return 42"
PACKAGES = {
    **wheel("voice", {"voice.py": "loud = str.upper; version = 1"}),
    **wheel("voice", {"voice.py": "loud = str.upper; version = 2"}, version="2.0"),
    **wheel(
        "python-shout",
        {"shout/__init__.py": "from voice import loud\ndef main(): print(loud('hey'))"},
        ["voice", "odd-name; extra == 'quiet'", "absent; sys_platform == 'win32'"],
        entry_points="[console_scripts]\nshout = shout:main",
    ),
    **wheel("odd-name", {"whisper.py": ""}),
    **wheel("pytest-answer", {"answer.py": PLUGIN}, ["pytest"], entry_points="[pytest11]\nanswer = answer"),
    **wheel("wrapper", {"wrapper.py": ""}, ["native"]),
    **wheel("native", {}, tag="cp314-cp314-manylinux_2_28_x86_64"),
    **source_archive("native", NEEDS_RUST),
    **wheel("rewritten", {"rewritten.py": ""}, version="1.0"),
    **wheel("rewritten", {"rewritten.py": ""}, ["native"], version="1.1"),
    **wheel("user", {}, ["rewritten"]),
    **wheel("changed", {"changed.py": ""}),
    **source_archive("computed", COMPUTING),
}


@pytest.fixture
def project(sandbox, shared_page):
    """Makes a box whose index has `PACKAGES`. The box's `asked` lists the requests to that."""

    def make(files, html=False, **options):
        tampered = ["changed-1.0-py3-none-any.whl"]
        index = stack.enter_context(package_index(PACKAGES, tampered=tampered, html=html))
        use_mirror(shared_page, {"pypi": index.url})
        box = sandbox(files, **options)
        box.asked = index.asked
        return box

    with ExitStack() as stack:
        yield make


def test_pip_installs_lists_and_removes(project, shared_page):
    box = project(
        {"more.txt": "-c limits.txt\npython-shout[quiet]  # why\n", "limits.txt": "voice<2"}, html=True
    )

    result = box.shell("pip install -r more.txt && shout && python -m pip freeze && uv pip show voice")
    assert result.text.startswith("Successfully installed odd-name-1.0 python-shout-1.0 voice-1.0\nHEY\n")
    assert "voice==1.0\n" in result.text and "Required-by: python-shout" in result.text

    result = box.shell("pip install -U voice && pip uninstall -y python-shout && pip list; shout")
    assert "installed voice-2.0" in result.text and "shout: command not found" in result.text
    assert (box.changes(), len(box.questions)) == ({}, 1)
    assert not python(shared_page, "import importlib.util\nbool(importlib.util.find_spec('voice'))")


def test_a_later_run_gets_the_same_packages_with_the_registries_silent_or_gone(sandbox, shared_page):
    files = {"requirements.txt": "six", "package.json": '{"dependencies": {"ms": "^2.1.0"}}'}
    use = """python -c 'import six; print(six.PY3)'; node -p 'require("ms")(1000)'"""
    is_over = threading.Event()
    with registries() as mirror:
        use_mirror(shared_page, mirror.setting)
        assert sandbox(files).shell(use).text.split()[-2:] == ["True", "1s"]
        mirror.RequestHandlerClass = lambda *_: is_over.wait(HANG_SECONDS)
        try:
            assert sandbox(files).shell(use).text.split()[-2:] == ["True", "1s"]
        finally:
            is_over.set()
    box = sandbox(files)
    assert box.shell(use).text.split()[-2:] == ["True", "1s"]
    assert "The registry did not give idna" in box.shell("pip install idna").text


def test_what_cannot_be_had_is_named_and_stops_nothing_else(project):
    wanted = "wrapper\r\nchanged\r\nabsent>=1\r\nx @ http://127.0.0.1:1/x.whl\r\nrewritten\r\ncomputed\r\n"
    box = project({"wanted.txt": wanted})

    result = box.shell("pip install -r wanted.txt || python -c 'import computed; print(computed.built)'")

    for part in (
        "Successfully installed computed-1.0 odd-name-1.0 rewritten-1.0\n",
        "Not installed: wrapper. native-1.0 needs a compiler, and there is none in the sandbox.",
        "changed-1.0-py3-none-any.whl: it does not have the expected hash",
        "The registry did not give absent",
        "http://127.0.0.1:1/x.whl cannot be reached in the sandbox",
        "HERE",
    ):
        assert part in result.text

    ruled_out = box.shell("pip uninstall -y rewritten; pip install 'rewritten>1.0' user").text
    assert "Not installed: rewritten>1.0, user." in ruled_out and "Successfully installed" not in ruled_out


def test_tests_get_what_the_project_declares_until_that_changes(project):
    pyproject = """
[project]
name = "voice-over"
dynamic = ["version"]
dependencies = ["python-shout"]
scripts = { greet = "over:main" }
optional-dependencies = { docs = ["sphinx"], unused = ["changed"] }
[dependency-groups]
dev = ["pytest-answer", "mypy", "wrapper"]
[tool.hatch.build.hooks.vcs]
version-file = "src/over/_version.py"
"""
    test = """
import importlib.metadata, over, voice
def test_it(answer):
    assert (voice.version, over.version) == (1, importlib.metadata.version("voice-over"))
"""
    box = project(
        {
            "pyproject.toml": pyproject,
            "uv.lock": '[[package]]\nname = "voice"\nversion = "1.0"\n',
            ".gitignore": "_version.py\n",
            "src/over/__init__.py": "from ._version import version\ndef main(): print('hello')",
            "tests/test_it.py": test,
        }
    )
    assert box.call("run_python", code="import over\nover.main()").text.startswith("hello")
    assert box.questions == []

    result = box.shell("pytest -q && greet")
    assert "1 passed" in result.text and "hello" in result.text and "Not installed: wrapper." in result.text
    assert {"sphinx", "mypy", "changed", "pytest"}.isdisjoint(box.asked)
    assert (box.changes(), len(box.questions)) == ({}, 1)

    box.asked.clear()
    assert "Not installed: wrapper." in box.shell("pytest -q").text and box.asked == []
    assert "assert (2," in box.shell("sed -i s/1.0/2.0/ uv.lock && pytest -q").text


def test_a_project_with_no_dependencies_asks_nothing(project):
    setup = "from setuptools import setup\nsetup(name='calc', version='1.2', tests_require=['pytest'])"
    test = "import calc, importlib.metadata as m\ndef test_it(): assert m.version('calc') == '1.2'"
    box = project({"setup.py": setup, "calc.py": "", "tests/test_it.py": test})

    assert "1 passed" in box.shell("pytest -q").text
    assert (box.questions, box.asked, box.changes()) == ([], [], {})


def test_a_workspaces_members_come_from_the_repository_unless_they_are_compiled(project):
    def member(name, *needs):
        return f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {list(needs)}\n'

    box = project(
        {
            "pyproject.toml": 'tool.uv = {workspace.members=["libs/*"], dev-dependencies=["pytest-answer"]}',
            "libs/app/pyproject.toml": member("app", "changed"),
            "libs/app/tests/test_it.py": "import changed, voice\ndef test_it(answer): assert voice.loud",
            "libs/changed/pyproject.toml": member("changed", "voice"),
            "libs/changed/src/changed.py": "",
            "libs/voice/pyproject.toml": member("voice") + NEEDS_RUST["pyproject.toml"],
            "libs/voice/voice.py": "",
        }
    )

    assert "1 passed" in box.shell("pytest -q libs/app/tests").text
    assert "changed" not in box.asked


def test_dependencies_that_only_the_build_backend_knows(project):
    box = project({**COMPUTING, "test_it.py": "import whisper\ndef test_it(): ..."})

    assert "1 passed" in box.shell("uv run pytest -q").text
    assert box.changes() == {}


def test_a_missing_module_is_installed_and_the_code_runs_again(project):
    test = "import rewritten\ndef test_it(): ..."
    box = project({"requirements.txt": "odd-name\n", "tools/changed.py": "", "log": "", "test_it.py": test})
    code = (
        "print('once')\nwith open('log', 'a') as log: log.write('once')\nimport whisper, voice\nvoice.version"
    )

    assert box.call("run_python", code=code).text.startswith("once\n2\n") and box.text("log") == "once"
    assert "1 passed" in box.shell("pytest -q").text
    assert (
        "ours" in box.shell("mkdir src; echo 'print(\"ours\")' > src/voice.py; python -c 'import voice'").text
    )
    assert "No module named 'changed'" in box.call("run_python", code="import changed").text
    assert "changed" not in box.asked


def test_without_consent_nothing_is_requested_and_nobody_is_asked_twice(project):
    box = project({"a": ""}, refuse=["install_packages"])

    results = [box.call("run_python", code="import voice").text for _ in range(2)]

    assert all("Not installed: voice." in result for result in results)
    assert (box.asked, len(box.questions)) == ([], 1)


def test_pyodides_own_builds_are_found_by_module_name(project, shared_page):
    [(file, data)] = wheel(
        "pillow", {"PIL.py": "by = 'Pyodide'"}, tag="cp314-cp314-pyemscripten_2026_0_wasm32"
    ).items()
    headers = {"Access-Control-Allow-Origin": "*"}
    shared_page.context.route(f"**/full/{file}", lambda route: route.fulfill(body=data, headers=headers))
    build = {"file_name": file, "sha256": hashlib.sha256(data).hexdigest()}
    change = f"for item in {build}.items(): setattr(pypi.lockfile.packages.pillow, *item)"
    python(shared_page, f"from tabloop.hosts.browser import pypi\n{change}")

    assert project({"a": ""}).call("run_python", code="import PIL\nPIL.by").text == "'Pyodide'"
    shared_page.context.unroute(f"**/full/{file}")


def test_real_packages_compiled_for_webassembly_or_with_a_pure_fallback(sandbox):
    test = """
import markupsafe, numpy
def test_it(mocker):
    assert markupsafe.escape("<") == "&lt;" and numpy.linalg.det([[2, 0], [0, 2]]) == 4
"""
    wanted = "numpy==2.6.0rc1\nmarkupsafe==3.0.4\npytest-mock==3.15.1\n"

    result = sandbox({"requirements-dev.txt": wanted, "test_it.py": test}).shell("pytest -q")

    assert "1 passed" in result.text


def test_a_tool_has_the_projects_version_and_its_own_libraries(sandbox):
    hooks = "repos:\n- repo: https://example.com/psf/black\n  rev: 25.1.0\n"
    files = {".pre-commit-config.yaml": hooks, "click/__init__.py": "raise SystemExit( 'ours' )\n"}
    box = sandbox(files)

    assert "25.1.0" in box.shell("black --version && python -m black -q .").text
    assert box.text("click/__init__.py") == 'raise SystemExit("ours")\n'
    assert "24.10.0" in box.shell("pip install -q black==24.10.0 && black --version").text
