"""What the sandbox's installer reads from a project's files. This part of it runs on any Python."""

import importlib
from types import SimpleNamespace

import pytest

from tests.support import ROOT


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "static/sandbox/pip")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    names = ("project", "groups", "needs", "requirements")
    project, groups, needs, requirements = (importlib.import_module(f"sandbox_pip.{name}") for name in names)

    def read(files):
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        found = project.PythonProject.read(tmp_path)
        needed = requirements.applicable(needs.to_test(found, groups.read_groups(found)))
        return SimpleNamespace(project=found, needed=set(map(str, needed)), pins=groups.read_pins(found))

    return read


PROJECT = '[project]\nname = "own"\n'

DECLARATIONS = {
    "extras": (
        {
            "pyproject.toml": PROJECT
            + 'optional-dependencies = {test = ["own[x]", "a"], x = ["b"], y = ["c"]}'
        },
        {"a", "b"},
    ),
    "a group for tests beside one for development": (
        {"pyproject.toml": '[dependency-groups]\ntests = ["pytest"]\ndev = ["pytest-mock", "big"]'},
        {"pytest", "pytest-mock"},
    ),
    "a group for development alone": (
        {"pyproject.toml": '[dependency-groups]\ndoc = ["b"]\ndev = ["a", "ty", {include-group = "doc"}]'},
        {"a"},
    ),
    "what the tests import, and plugins in use": (
        {
            "pyproject.toml": PROJECT
            + 'optional-dependencies = {x = ["PyYAML", "b", "pytest-cov", "pytest-b"]}',
            "pytest.ini": "[pytest]\naddopts =\n  --cov",
            "tests/test_a.py": "import pytest\npytest.importorskip('yaml')",
        },
        {"pyyaml", "pytest-cov"},
    ),
    "poetry": (
        {
            "pyproject.toml": """
[tool.poetry.dependencies]
python = "^3.9"
a = "^0.2.3"
b = {version = "~1.2", extras = ["x"]}
c = [{version = "1.0", python = "<3.8"}, {version = "2.*", python = ">=3.8"}]
d = {version = "*", optional = true}
[tool.poetry.group.test.dependencies]
e = ">=1 <3"
"""
        },
        {"a<0.3,>=0.2.3", "b[x]<1.3,>=1.2", "c==2.*", "e<3,>=1"},
    ),
    "hatch": (
        {
            "pyproject.toml": PROJECT
            + """dynamic = ["dependencies"]
[tool.hatch.metadata.hooks.requirements_txt]
files = ["deps.txt"]
[tool.hatch.envs.hatch-test]
extra-dependencies = ["b"]
""",
            "deps.txt": "a",
        },
        {"a", "b"},
    ),
    "setup.cfg": (
        {"setup.cfg": "[options]\ninstall_requires =\n  a\n[options.extras_require]\ntesting =\n  b # why"},
        {"a", "b"},
    ),
    "setup.py": (
        {"setup.py": "A = ['a']\nsetup(install_requires=A, extras_require={':os_name==\"nt\"': ['b']})"},
        {"a"},
    ),
    "tox": (
        {"tox.ini": "[testenv]\ndeps =\n  a\n  old: b\n  -r{toxinidir}/more.txt", "more.txt": "c"},
        {"a", "c"},
    ),
    "requirements files": (
        {
            "requirements.txt": "--no-binary x\na \\\n  --hash=sha256:00\n-r requirements.txt",
            "requirements/tests.txt": "b==1\n    # via -r tests.in\nc==1\n    # via b\n",
            "requirements/docs.txt": "d",
        },
        {"a", "b==1"},
    ),
    "broken files": (
        {"pyproject.toml": "[", "setup.py": "(", "setup.cfg": "x", "requirements.txt": "a\n?"},
        {"a"},
    ),
}


@pytest.mark.parametrize(("files", "needed"), DECLARATIONS.values(), ids=DECLARATIONS)
def test_what_the_tests_need(read, files, needed):
    assert read(files).needed == needed


@pytest.mark.parametrize("file", ["poetry.lock", "uv.lock", "pdm.lock", "pylock.toml"])
def test_lock_files_give_versions(read, file):
    assert read({file: '[[package]]\nname = "a"\nversion = "1.2"\n'}).pins == ["a==1.2"]


def test_what_setup_py_computes_is_left_to_the_backend(read):
    setup = "needs = ['a']\nneeds.append('b')\nsetup(name='own', install_requires=needs)"

    assert not read({"setup.py": setup}).project.is_complete
