"""action.yml and the example workflow. real_action.py runs them."""

import os
import re
import shutil
import subprocess

import pytest

from tests.support import ROOT, conda_bin


def scripts():
    return re.findall(r"run: \|\n((?: {8}.*\n)+)", (ROOT / "action.yml").read_text())


def test_actionlint_accepts_the_example_and_its_use_of_the_action(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    (tmp_path / ".github/workflows").mkdir(parents=True)
    for name in ("issues-workflow.yml", "review-workflow.yml"):
        example = (ROOT / "examples" / name).read_text()
        (tmp_path / ".github/workflows" / name).write_text(example.replace("OWNER/tabloop@COMMIT", "./"))

    result = subprocess.run(
        [conda_bin("actionlint") / "actionlint"], cwd=tmp_path, capture_output=True, text=True
    )

    assert (result.returncode, result.stdout) == (0, ""), result.stderr


@pytest.mark.parametrize("command", ["plan", "implement", "review"])
def test_the_command_is_the_process_that_a_runner_signals_to_cancel_the_job(tmp_path, command):
    program = tmp_path / "tabloop/bin/tabloop"
    program.parent.mkdir(parents=True)
    program.write_text("#!/bin/sh\necho $$\n")
    program.chmod(0o755)
    (tmp_path / "step.sh").write_text(scripts()[-1])
    env = os.environ | {"RUNNER_TEMP": str(tmp_path), "COMMAND": command}
    with subprocess.Popen(["bash", "-e", tmp_path / "step.sh"], env=env, stdout=subprocess.PIPE) as step:
        assert int(step.stdout.read()) == step.pid


def test_no_expression_is_pasted_into_a_script():
    assert len(scripts()) == (ROOT / "action.yml").read_text().count("run:") > 0
    assert not any("${{" in script for script in scripts())
