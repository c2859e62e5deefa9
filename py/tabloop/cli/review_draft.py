"""A review's run in a terminal: its draft is shown, and posted, edited or kept as the person says."""

import asyncio
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tabloop.agents.review import drive_review
from tabloop.cli import questions
from tabloop.cli.progress import Progress, printable, say
from tabloop.errors import TabloopError
from tabloop.loop.agent import AgentLoopGitHub
from tabloop.loop.config import Approval, Question
from tabloop.loop.messages import Attachment
from tabloop.text import decode, paragraphs
from tabloop.tools.pulls.draft import VERDICTS, ReviewDraft

Params = dict[str, Any]

_HEADING = re.compile(r"^@@@ (?:verdict: *(\S*)|on (.+):([0-9]{1,9}))[ \t]*$", re.M)
_ASIDE = re.compile(r"^@@@ \|.*\n?", re.M)
_HELP = (
    "@@@ | The verdict is one of: {verdicts}. The summary follows it.\n"
    '@@@ | Each "@@@ on PATH:LINE" starts a comment. Lines like this one are not posted.'
)


def is_review(run: AgentLoopGitHub) -> bool:
    return run.config.target is not None and run.config.target["purpose"] == "review"


async def review_in_terminal(
    run: AgentLoopGitHub, unasked: bool, message: str | None = None, attachments: Sequence[Attachment] = ()
) -> int:
    """Drive the run, and return the exit status. stdout gets the draft and the posted review's address."""
    is_kept = False

    async def approve(call: Question) -> Approval:
        nonlocal is_kept
        if call.name != "forge_review":
            return await questions.approve(call)
        if answer := await _decide(run, call.params, unasked):
            return answer
        is_kept = True
        run.stop()  # The question stays open in the log, for `resume`.
        return await asyncio.Future[Approval]()

    run.config.approve = approve
    run.watch(Progress())
    answer = await run.send(message, attachments) if message else ""
    if not message or run.status == "done":
        answer = await drive_review(run)
    if is_kept:
        say(f"Nothing was posted. The agent's draft is kept: `tabloop resume {run.id}` shows it.", "yellow")
        return 0
    if url := run.state.review_url:
        print(printable(url))
        return 0
    say(answer)
    say(f"Nothing was posted. Go on with: tabloop resume {run.id}", "yellow")
    return 1


async def _decide(run: AgentLoopGitHub, params: Params, unasked: bool) -> Approval | None:
    """None for "not now"."""
    draft = await _checked(run, params)
    text, problem = _as_text(params, draft), None
    print(printable(text), flush=True)
    if draft.is_outdated:
        say(f"The pull request has new commits. This review is of {draft.commit[:7]}.", "yellow")
    if unasked:
        return Approval(True)
    while questions.interactive():
        choices = "[e]dit, [N]ot now, or type what the agent should change:"
        typed = await questions.ask(
            choices if problem else f"Post it on #{params['number']}? [y]es, {choices}"
        )
        if typed.lower() in ("", "n", "no"):
            break
        if typed.lower() in ("y", "yes"):
            if not problem:
                return Approval(True, params=params)
        elif typed.lower() not in ("e", "edit"):
            return Approval(False, reason=typed)
        else:
            try:
                text = await asyncio.to_thread(
                    _edited, f"{_HELP.format(verdicts=', '.join(draft.verdicts))}\n", text
                )
                params = {"number": params["number"], **_from_text(text)}
                text, problem = _as_text(params, await _checked(run, params)), None
                print(printable(text), flush=True)
            except TabloopError as error:
                say(problem := str(error), "red")
    return None


async def _checked(run: AgentLoopGitHub, params: Params) -> ReviewDraft:
    assert run.home.collaboration
    return await ReviewDraft.checked(
        run.home.collaboration, run.home.as_branch(), run.state.pulls_read, params
    )


def _as_text(params: Params, draft: ReviewDraft) -> str:
    parts = [f"@@@ verdict: {params['verdict']}\n{params['body']}"]
    for comment, excerpt in zip(params.get("comments") or (), draft.excerpts, strict=True):
        lines = "".join(f"@@@ | {line}\n" for line in excerpt.split("\n")[1:])
        parts.append(f"@@@ on {comment['path']}:{comment['line']}\n{lines}{comment['body']}")
    return paragraphs(*parts)


def _from_text(text: str) -> Params:
    before, *pieces = _HEADING.split(_ASIDE.sub("", text))
    sections = [pieces[at : at + 4] for at in range(0, len(pieces), 4)]
    if (
        before.strip()
        or not sections
        or sections[0][0] not in VERDICTS
        or not all(s[1] for s in sections[1:])
    ):
        raise TabloopError(f'The draft must start with one "@@@ verdict:", of {", ".join(VERDICTS)}.')
    comments = [
        {"path": path, "line": int(line), "body": body.strip()} for _, path, line, body in sections[1:]
    ]
    return {"verdict": sections[0][0], "body": sections[0][3].strip(), "comments": comments}


def _edited(help: str, text: str) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
    with tempfile.TemporaryDirectory(prefix="tabloop-") as folder:
        path = Path(folder, "review.md")
        path.write_text(f"{help}{text}\n", "utf-8")
        try:
            subprocess.run([*shlex.split(editor, posix=os.name != "nt"), path], check=True)
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            raise TabloopError(f"The editor failed: {error}. Set EDITOR to one that works.") from None
        return decode(path.read_bytes()).replace("\r\n", "\n").removeprefix(help)
