"""action.yml and the example workflow. real_action.py runs them."""

import re
import shutil
import subprocess

from tests.support import ROOT, conda_bin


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


def test_no_expression_is_pasted_into_a_script():
    scripts = re.findall(r"run: \|\n((?: {8}.*\n)+)", (ROOT / "action.yml").read_text())
    assert len(scripts) == (ROOT / "action.yml").read_text().count("run:") > 0
    assert not any("${{" in script for script in scripts)
