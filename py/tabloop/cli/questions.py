"""Asking the person at the terminal: the agent's questions, whether a tool may run, and what to commit."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from getpass import getpass
from itertools import count
from string import ascii_lowercase
from textwrap import indent
from typing import Any

from tabloop.cli.progress import say
from tabloop.errors import Conflict
from tabloop.fs.diff import Change
from tabloop.fs.merge import Side, describe
from tabloop.loop.agent import AgentLoopGitHub
from tabloop.loop.config import Approval, Question
from tabloop.loop.wording import list_left_out
from tabloop.text import decode

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_SIDES: dict[str, Side] = {"o": "ours", "ours": "ours", "t": "theirs", "theirs": "theirs"}


def interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


async def ask(question: str) -> str:
    say(question, "bold", end=" ")
    loop = asyncio.get_running_loop()
    line: asyncio.Future[bytes] = loop.create_future()

    def deliver(typed: bytes) -> None:
        if not line.done():
            line.set_result(typed)

    # A daemon thread on the bare descriptor, so that Ctrl-C can end the process while it waits.
    def read() -> None:
        typed = os.read(sys.stdin.fileno(), 4096)
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(deliver, typed)

    threading.Thread(target=read, daemon=True).start()
    return decode(await line).strip()


async def ask_unseen(question: str) -> str:
    """What is typed is not shown."""
    if sys.platform == "win32":
        return getpass(f"{question} ").strip()
    import termios

    before, quiet = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
    quiet[3] = quiet[3] & ~termios.ECHO | termios.ECHONL
    termios.tcsetattr(sys.stdin, termios.TCSANOW, quiet)
    try:
        return await ask(question)
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, before)


async def mcp_input(id: str, about: dict[str, Any]) -> str:
    """One of the `inputs` of VS Code's configuration."""
    listed = about["options"] if isinstance(about.get("options"), list) else []
    options = ", ".join(str(each.get("value") if isinstance(each, dict) else each) for each in listed)
    what = "; ".join(filter(None, [str(about.get("description") or ""), options]))
    question = f"An MCP server needs {id}{f' ({what})' if what else ''}. Type it, or Enter to go without:"
    return await (ask_unseen if about.get("password") else ask)(question)


async def approve(call: Question) -> Approval:
    if not interactive():
        return Approval(
            False, reason=f"There is no terminal to ask at. The user can pass --allow {call.name}."
        )
    say(f"The agent asks to use {call.name}:", "yellow")
    for name, value in call.params.items():
        say(f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}")
    scope = f" for {', '.join(call.scope)}" if call.scope else ""
    typed = await ask(f"Allow it? [y]es, [a]lways{scope} in this run, [N]o, or type why not:")
    if typed.lower() in ("y", "yes", "a", "always"):
        return Approval(True, always=typed.lower().startswith("a"))
    return Approval(False, reason="" if typed.lower() in ("n", "no") else typed)


async def answer(question: str, options: list[str]) -> str:
    """For `ask_user`: the option that the person chose, or their own words."""
    # Among options that are numbers, "2" must not mean the second.
    has_numbers = any(option.strip().isdecimal() for option in options)
    keys = ascii_lowercase if has_numbers else map(str, count(1))
    choices = dict(zip(keys, options, strict=False))
    say(f"The agent asks: {question}", "yellow")
    for key, option in choices.items():
        say(f"  {key}. {option}")
    choose = (
        f"Type a {'letter' if has_numbers else 'number'} or your own answer" if options else "Your answer"
    )
    typed = await ask(f"{choose} (nothing lets it decide):")
    return choices.get(typed.lower().rstrip(".)"), typed)


def show_changes(changes: Sequence[Change]) -> None:
    for change in changes:
        origin = f" from {change.moved_from}" if change.moved_from else ""
        say(f"\n{change.path} ({change.status}{origin}, +{change.added} -{change.removed})", "bold")
        _show_diff("Binary file." if change.binary else change.diff)


async def review(agent: AgentLoopGitHub, how_to_go_on: str) -> bool:
    """Show what is staged and do with it what the user says, through any conflicts. False if nothing is."""
    was_shown = False
    while changes := await agent.changes():
        reviewed, was_shown = await agent.review_id(), True
        show_changes(changes)
        if left_out := list_left_out(agent.state.request.left_out):
            say(f"\n{left_out}", "yellow")
        try:
            if not await _decide(agent, reviewed):
                say(f"Nothing was committed. The changes are kept: {how_to_go_on}.", "yellow")
            break
        except Conflict as conflict:
            await settle(agent, conflict)
    return was_shown


async def _decide(agent: AgentLoopGitHub, reviewed: str) -> bool:
    """False if the changes are left waiting."""
    message, may_propose = agent.commit_message(), bool(agent.home.collaboration and not agent.config.target)
    choices = "[y]es, edit the [m]essage, " + ("open a [p]ull request, " if may_propose else "")
    branch = await agent.commit_branch()
    where = f"to {branch} " if agent.home.collaboration else ""
    while interactive():
        say("\n" + indent(message, "    "))
        match (await ask(f"\nCommit {where}with this message? {choices}[d]iscard, or [N]ot now:")).lower():
            case "y" | "yes":
                await agent.commit(message, reviewed=reviewed)
                return True
            case "m":
                message = await ask("Message:") or message
            case "p" if may_propose:
                branch = await ask("Branch (leave it empty for one named by the title):")
                await agent.open_pull_request(message, branch or None, reviewed=reviewed)
                return True
            case "d" | "discard":
                await agent.discard()
                return True
            case "" | "n" | "no":
                break
    return False


async def settle(agent: AgentLoopGitHub, conflict: Conflict) -> None:
    """Show both sides of each file and let the user choose. Raises the conflict again if they do not."""
    where = f" on {conflict.branch}" if conflict.branch and agent.home.collaboration else ""
    while files := await agent.conflicts():  # Settling one can end another.
        file = describe(files[0])
        say(f"\n{file['path']} was also changed by someone else{where}.", "bold yellow")
        for side in ("ours", "theirs"):
            say(f"{side.capitalize()}:", "bold")
            _show_diff("Deleted." if file[side]["deletes"] else file[side]["diff"])
        question = "Where they clash, keep [o]urs, keep [t]heirs, or [N]either for now:"
        typed = (await ask(question)).lower() if interactive() else ""
        if not (chosen := _SIDES.get(typed)):
            raise conflict
        await agent.settle(file["path"], chosen)


def _show_diff(diff: str) -> None:
    for line in diff.removesuffix("\n").split("\n"):
        say(line.removesuffix("\r"), _DIFF_STYLES.get(line[:1], ""))
