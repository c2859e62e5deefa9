"""The npm half of the benchmark of reach. Each side runs `npm test --ignore-scripts` in a published package.

The option leaves out `pretest` and `posttest`, which lint and audit. A test is one line of TAP or of
Mocha's report.
"""

import json
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

from bench.reach import RESULTS, Outcomes
from bench.shell import tab
from tests.sandbox import Box, files_of
from tests.support import installed, node24_env

TARGET = 0.95

PACKAGES = {
    "json-schema-traverse": "1.0.0",
    "qs": "6.17.1",
    "get-intrinsic": "1.3.1",
    "minimist": "1.2.8",
    "has-symbols": "1.1.0",
    "function-bind": "1.1.2",
    "gopd": "1.2.0",
    "es-object-atoms": "1.1.2",
    "concat-map": "0.0.2",
    "es-define-property": "1.0.1",
    "es-errors": "1.3.0",
    "call-bind-apply-helpers": "1.0.2",
    "dunder-proto": "1.0.1",
    "math-intrinsics": "1.1.0",
    "get-proto": "1.0.1",
}

FURTHER = {
    "safer-buffer": "2.1.2",
    "fastq": "1.20.3",
    "fast-json-stable-stringify": "2.1.0",
    "reusify": "1.1.0",
    "deep-is": "0.1.4",
    "json-buffer": "3.0.1",
    "json-stable-stringify-without-jsonify": "1.0.1",
    "bl": "7.0.13",
    "fast-uri": "4.2.3",
    "xtend": "4.0.2",
    "split2": "4.2.0",
    "through": "2.3.8",
    "process": "0.11.10",
    "text-table": "0.2.0",
}
"""The next ones by other authors, since one person keeps most of the first fifteen. Name them to run them."""

COMMAND = "npm test --ignore-scripts"

_RELEASE_TOOLS = re.compile(
    r"^(@arethetypeswrong/|(aud|eclint|evalmd|npmignore)$)|/(eslint-|ts)config$|changelog|publish"
)
_TAP = re.compile(
    r" *(?P<failed>not )?ok (?=\S)\d* ?(?:- )?(?P<name>.*?)(?P<skipped> ?# (?i:skip|todo).*)?(?: # time=.*)?"
)
_MOCHA = re.compile(r"(?: *[✓✔]| +(?P<failed>\d+\))| +(?P<skipped>-)) (?P<name>.*?)(?: \(\d+ ?ms\))?")


def natively(name: str) -> Outcomes:
    """On Node.js 24, with no network but loopback."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(source(name), Path(scratch, "repository"), symlinks=True)
        _drop_release_tools(folder / "package.json")
        install = [
            "npm",
            "install",
            "--ignore-scripts",
            "--legacy-peer-deps",
            "--prefer-offline",
            "--no-audit",
        ]
        subprocess.run(install, cwd=folder, env=node24_env(), capture_output=True, check=True)
        offline = ["unshare", "-n", "sh", "-c", f"ip link set lo up && {COMMAND} 2>&1"]
        run = subprocess.run(offline, cwd=folder, env=node24_env(), capture_output=True, timeout=600)
    return _outcomes(f"{name}-native", run.stdout.decode(errors="replace"))


def in_tab(name: str) -> Outcomes:
    """In a new sandbox, with nothing installed. The report goes to a file, since a call's output is cut."""
    files, executable = files_of(source(name))
    with tab() as (page, _):
        box = Box(page, files, executable=executable)
        box.shell(f"{COMMAND} > /tmp/report 2>&1; cp /tmp/report reach-report", timeout=600)
        return _outcomes(f"{name}-tab", box.text("reach-report"))


def source(name: str) -> Path:
    """The package as it is published."""
    spec = f"{name}@{(PACKAGES | FURTHER)[name]}"
    script = f'mkdir "$0" && cd "$0" && npm pack --silent {spec}'
    folder = installed(f"npm-source-{spec}", "sh", "-c", script, "{folder}")
    if not (folder / "package").exists():
        with tarfile.open(next(folder.glob("*.tgz"))) as archive:
            archive.extractall(folder, filter="data")
    return folder / "package"


def _outcomes(run: str, report: str) -> Outcomes:
    """Keeps the report. Tests of one name are told apart by the heading above them, then by their order."""
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"npm-{run}.txt").write_text(report)
    found: Outcomes = {}
    counts: Counter[str] = Counter()
    heading = ""
    lines = re.split(r"[\r\n]+|\x1b\[\d*[A-K]", re.sub(r"\x1b\[[\d;]*m", "", report))
    form = _TAP if any(map(_TAP.fullmatch, lines)) else _MOCHA
    for at, line in enumerate(lines):
        if line.lstrip().startswith("# "):
            heading = line.strip()
        elif test := form.fullmatch(line):
            key = f"{heading}: {test['name']}"
            counts[key] += 1
            result = "skipped" if test["skipped"] else "failed" if test["failed"] else "passed"
            reason = "" if result == "passed" else " ".join(" ".join(lines[at : at + 5]).split()[3:])
            found[f"{key} ({counts[key]})"] = (result, reason)
    return found


def _drop_release_tools(manifest: Path) -> None:
    """They are most of a native install and no part of a suite, and a mirror may lack their versions."""
    about = json.loads(manifest.read_text())
    about["devDependencies"] = {
        name: spec
        for name, spec in about.get("devDependencies", {}).items()
        if spec != "next" and not _RELEASE_TOOLS.search(name)
    }
    manifest.write_text(json.dumps(about, indent=2))
