"""A small model often reports a change that it never made. It is told so once, and then believed."""

import re
from dataclasses import replace

from tabloop.models.base import Prompt, Reply, ToolResult

NOT_CHANGED = "Not yet: no file has been changed. Make the change now, with an <action>."

_CLAIM = re.compile(
    r"(?:I (?:have )?|The (?:\S+ ){1,4}has been )?(?:successfully )?"
    r"(?:added|changed|copied|created|deleted|edited|moved|removed|renamed|replaced|updated)\b",
    re.IGNORECASE,
)
_READERS = {"fs_read", "fs_list", "fs_search", "fs_exists", "fs_get_all", "fs_get_info", "git_log"}


def with_claim_checked(reply: Reply, prompt: Prompt) -> Reply:
    if reply.calls or reply.correction or not _CLAIM.match(reply.text):
        return reply
    can_write = any(tool.name == "fs_write" for tool in prompt.tools)
    may_have_written = any(
        isinstance(each, ToolResult) and not each.is_error and each.name not in _READERS
        for each in prompt.messages
    )
    was_told = any(isinstance(each, Reply) and each.correction == NOT_CHANGED for each in prompt.messages)
    return (
        replace(reply, correction=NOT_CHANGED) if can_write and not (may_have_written or was_told) else reply
    )
