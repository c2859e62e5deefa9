"""The sandbox's groups: one for each user."""

from pwd import getpwall
from typing import NamedTuple


class struct_group(NamedTuple):
    gr_name: str
    gr_passwd: str
    gr_gid: int
    gr_mem: list[str]


def getgrall() -> list[struct_group]:
    return [struct_group(user.pw_name, "x", user.pw_gid, []) for user in getpwall()]


def getgrgid(id: int) -> struct_group:
    return {group.gr_gid: group for group in getgrall()}[id]


def getgrnam(name: str) -> struct_group:
    return {group.gr_name: group for group in getgrall()}[name]
