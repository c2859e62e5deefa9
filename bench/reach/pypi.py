"""The test suites in the source packages of PyPI's most downloaded projects."""

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from bench.reach import RESULTS, Outcomes, junit_outcomes
from bench.shell import tab
from tests.sandbox import Box, files_of
from tests.support import conda_bin, source_package

TARGET = 0.98
NATIVE_CPU_SECONDS = 60
TAB_SECONDS = 1800

# The version, and what a developer would give to `pip install`. The tab is not told the latter.
PACKAGES = {
    "urllib3": ("2.8.0", "-e .[socks,h2] --group dev"),
    "certifi": ("2026.10.18", "-e ."),
    "idna": ("3.20", "-e .[all]"),
    "requests": ("2.34.2", "-e . --group test"),
    "typing-extensions": ("4.16.0", "-e ."),
    "charset-normalizer": ("3.5.2", "-e . --group dev"),
    "aiobotocore": ("3.10.0", "-e .[httpx] --group test"),
    "python-dateutil": ("4.0.0", "-e . -r requirements-dev.txt"),
    "six": ("1.17.0", "-e ."),
    "pygments": ("2.21.0", "-e . pytest~=8.2 pytest-cov pytest-randomly wcag-contrast-ratio"),
    "click": ("8.5.1", "-e . --group tests"),
    "pluggy": ("1.7.0", "-e . --group testing"),
    "pycparser": ("3.12", "-e ."),
    "s3transfer": ("0.19.3", "-e ."),
    "attrs": ("26.1.0", "-e . --group tests"),
    "h11": ("0.16.0", "-e ."),
    "annotated-types": ("0.8.0", "-e ."),
    "iniconfig": ("2.3.1", "-e . --group dev"),
    "typing-inspection": ("0.4.5", "-e . --group tests"),
    "platformdirs": ("4.14.5", "-e . --group test"),
    "python-dotenv": ("1.2.4", "-e . pytest-cov click ipython"),
    "pathspec": ("1.1.1", "-e . --group dev"),
    "pyjwt": ("2.15.1", "-e .[crypto] --group tests"),
    "jinja2": ("3.1.6", "-e . -r requirements/tests.txt"),
    "markdown-it-py": ("4.3.0", "-e .[linkify,testing]"),
}

PYTEST = "pytest -q --tb=short --continue-on-collection-errors --junitxml={report}"


def natively(name: str) -> Outcomes:
    """In a new virtual environment of the tab's Python version, with no network but loopback."""
    version, wanted = PACKAGES[name]
    python = conda_bin("python=3.14", "pip") / "python"
    with tempfile.TemporaryDirectory() as temporary:
        project, venv, report = (Path(temporary, each) for each in ("project", "venv", "report.xml"))
        shutil.copytree(source_package(name, version), project)
        subprocess.run([python, "-m", "venv", "--without-pip", venv], check=True)
        install = [python, "-m", "pip", "--python", venv, "install", "-q", "--no-compile", "pytest"]
        subprocess.run([*install, *shlex.split(wanted)], cwd=project, check=True)
        script = f"ip link set lo up && ulimit -t {NATIVE_CPU_SECONDS} && {PYTEST.format(report=report)}"
        subprocess.run(
            ["unshare", "--map-root-user", "--net", "timeout", "600", "sh", "-c", script],
            cwd=project,
            env={"PATH": f"{venv}/bin:{os.defpath}:/usr/sbin", "HOME": temporary, "LANG": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        return junit_outcomes(report.read_text()) if report.exists() else {}


def in_tab(name: str) -> Outcomes:
    """In a new sandbox, with that one command. What it printed is kept beside the results."""
    files, executable = files_of(source_package(name, PACKAGES[name][0]))
    with tab() as (page, _):
        box = Box(page, files, executable=executable)
        output = box.shell(PYTEST.format(report="/tmp/report.xml"), timeout=TAB_SECONDS).text
        (RESULTS / f"pypi-{name}-tab.txt").write_text(output)
        # A tool's result is cut short, and a staged file is not.
        if box.shell("cp /tmp/report.xml reach.report").failed:
            return {}
        return junit_outcomes(box.text("reach.report"))
