"""The sandbox's groups: one for each user."""

from pwd import getpwall
from typing import Any

from _sandbox.records import record

struct_group = record("grp.struct_group", "gr_name gr_passwd gr_gid gr_mem")


def getgrall() -> list[Any]:
    return [struct_group((user.pw_name, "x", user.pw_gid, [])) for user in getpwall()]


def getgrgid(id: int) -> Any:
    return {group.gr_gid: group for group in getgrall()}[id]


def getgrnam(name: str) -> Any:
    return {group.gr_name: group for group in getgrall()}[name]
