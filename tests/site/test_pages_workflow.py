import subprocess

from tests.support import ROOT, conda_bin


def test_actionlint_accepts_the_pages_workflow():
    command = [conda_bin("actionlint") / "actionlint", ROOT / ".github/workflows/pages.yml"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
