"""The example workflows and action.yml under `act`, in host mode. Run them with scripts/real-agents."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

from tests.agents.issues import pulls, reports
from tests.core.scripts import answer
from tests.reviews.pulls import READ, posted, review, strangers_pull
from tests.support import ROOT, conda_bin, installed

ACTION_FILES = ("action.yml", "pyproject.toml", "hatch_build.py", "README.md", "LICENSE", "*.html")
ACTION_FOLDERS = ("py", "static", "vendor")


def downloads():
    """`act`, and the wheels that the action installs: there is no network later."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = [*project["project"]["dependencies"], *project["build-system"]["requires"], "pip"]
    return conda_bin("act"), installed(
        "action-wheels", sys.executable, "-m", "pip", "download", "-d", "{folder}", *wanted
    )


def run_workflow(github, repo, tmp_path, name, *event, **more):
    action, (act, wheels) = tmp_path / "action", downloads()
    for folder in ACTION_FOLDERS:
        shutil.copytree(ROOT / folder, action / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in (file for pattern in ACTION_FILES for file in ROOT.glob(pattern)):
        shutil.copy(file, action)
    subprocess.run(["git", "clone", "-q", repo.path, tmp_path / "project"], check=True)
    variables = {
        "GITHUB_API_URL": github.url,
        "GITHUB_REPOSITORY": repo.name,
        **more,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": wheels,
        "PIP_COMPILE": "0",
    }
    command = [
        *(act / "act", *event, "--workflows", ROOT / "examples" / name),
        *("--platform", "ubuntu-latest=-self-hosted", "--no-cache-server", "--actor", "owner"),
        *("--local-repository", f"OWNER/tabloop@COMMIT={action}"),
        *("--secret", f"GITHUB_TOKEN={github.token('github-actions[bot]', app=True)}"),
        *(f"--env={name}={value}" for name, value in variables.items()),
    ]
    env = os.environ | {"HOME": str(tmp_path), "ACT_DISABLE_VERSION_CHECK": "1"}
    subprocess.run(command, cwd=tmp_path / "project", env=env, check=True)


def test_each_labelled_issue_gets_a_job_and_a_pull_request(github, new_issue, tmp_path, no_network):
    repo = new_issue("tabloop")
    repo.add_issue(f'$(touch {tmp_path}/ran) "; touch {tmp_path}/ran #', labels=["tabloop"])
    repo.add_issue("Not labelled")

    run_workflow(github, repo, tmp_path, "issues-workflow.yml", "workflow_dispatch", TABLOOP_AGENT="mock")

    assert [reports(repo, number) for number in (1, 2, 3)] == [["plan", "done"], ["plan", "done"], []]
    assert [pull["draft"] for pull in pulls(repo)] == [False, False]
    assert not (tmp_path / "ran").exists()


def test_a_comment_gets_a_review(github, model_server, tmp_path, no_network):
    repo, _ = strangers_pull(github)
    comment = repo.add_comment(1, "@tabloop review")
    event = {
        "action": "created",
        "issue": {"number": 1, "pull_request": {"url": repo.url}},
        "comment": comment,
    }
    (path := tmp_path / "event.json").write_text(json.dumps(event))
    model_server.script(READ, review("comment"), answer())

    event_flags = ("issue_comment", "--eventpath", path)
    run_workflow(github, repo, tmp_path, "review-workflow.yml", *event_flags, **model_server.environment())

    assert [(verdict, len(comments)) for verdict, _, _, comments in posted(repo)] == [("COMMENTED", 2)]
