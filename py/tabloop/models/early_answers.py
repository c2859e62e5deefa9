"""Sends back, once, an answer that comes before the work. Small models give many."""

import re
from dataclasses import replace

from tabloop.models.base import Prompt, Reply, ToolResult, UserMessage

NOT_CHANGED = "Not yet: no file has been changed. If the goal asks for a change, make it"
NOT_LOOKED = "You do have access to the files, through your tools. Use one now."

_SHORT_GOAL_CHARS = 300

_CLAIM = re.compile(
    r"(?:I (?:have )?|The (?:\S+ ){1,4}has been )?(?:successfully )?"
    r"(?:added|appended|changed|copied|created|deleted|edited|moved|removed|renamed|replaced|updated)\b",
    re.IGNORECASE,
)
_ORDER = re.compile(
    r"(?:^|[.,:;] |\b(?:and|then|please|(?:can|could|would) you) )"
    r"(?:add|append|change|copy|correct|create|delete|drop|edit|fix|make|move|put|remove|rename|replace|save"
    r"|set|update|write) (?!me\b)|\b(?:should|must)\b[^?]*$",
    re.IGNORECASE,
)
_NO_ACCESS = re.compile(
    r"\bI(?: (?:do not|don['’]t) have| have no| cannot| can['’]t|(?: am|['’]m) (?:unable|not able) to)"
    r"(?: \w+){0,4} (?:access|browse|open|read|see|view)(?: \w+){0,5}? (?:file|repo|code|director)",
    re.IGNORECASE,
)


def with_access_checked(reply: Reply, prompt: Prompt, *, or_talk: bool = False) -> Reply:
    """Correct a first reply which says that the files are out of reach or, `or_talk`, only names a tool."""
    is_first = not any(isinstance(each, Reply) for each in prompt.messages)
    if not (_is_answer(reply) and is_first and _offers(prompt, "fs_read")):
        return reply
    talks = or_talk and any("_" in tool.name and tool.name in reply.text for tool in prompt.tools)
    return _sent_back(reply, prompt, NOT_LOOKED) if talks or _NO_ACCESS.search(reply.text) else reply


def with_change_checked(reply: Reply, prompt: Prompt, means: str) -> Reply:
    """Correct an answer that reports a change, or follows an order for one, when no tool can have made it."""
    if not (_is_answer(reply) and _offers(prompt, "fs_write")):
        return reply
    readers = {tool.name for tool in prompt.tools if tool.read_only}
    for each in prompt.messages:
        may_have_written = isinstance(each, ToolResult) and not each.is_error and each.name not in readers
        was_told = isinstance(each, Reply) and (each.correction or "").startswith(NOT_CHANGED)
        if may_have_written or was_told:
            return reply
    is_due = _CLAIM.match(reply.text) or _ORDER.search(_short_goal(prompt))
    return _sent_back(reply, prompt, f"{NOT_CHANGED} with {means}.") if is_due else reply


def _sent_back(reply: Reply, prompt: Prompt, correction: str) -> Reply:
    goal = _short_goal(prompt)
    return replace(reply, correction=f"{correction}\nGoal: {goal}" if goal else correction)


def _is_answer(reply: Reply) -> bool:
    return not (reply.calls or reply.correction)


def _short_goal(prompt: Prompt) -> str:
    """The first message, if it is short and has had no answer yet. Otherwise ""."""
    goal = next((each.text for each in prompt.messages if isinstance(each, UserMessage)), "")
    is_answered = any(isinstance(each, Reply) and _is_answer(each) for each in prompt.messages)
    return goal if len(goal) <= _SHORT_GOAL_CHARS and not is_answered else ""


def _offers(prompt: Prompt, name: str) -> bool:
    return any(tool.name == name for tool in prompt.tools)
