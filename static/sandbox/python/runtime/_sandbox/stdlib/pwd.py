"""The sandbox's users."""

from typing import NamedTuple


class struct_passwd(NamedTuple):
    pw_name: str
    pw_passwd: str
    pw_uid: int
    pw_gid: int
    pw_gecos: str
    pw_dir: str
    pw_shell: str


def getpwall() -> list[struct_passwd]:
    return [
        struct_passwd("root", "x", 0, 0, "root", "/root", "/bin/bash"),
        struct_passwd("user", "x", 1000, 1000, "", "/home/user", "/bin/bash"),
    ]


def getpwuid(uid: int, /) -> struct_passwd:
    return {user.pw_uid: user for user in getpwall()}[uid]


def getpwnam(name: str, /) -> struct_passwd:
    return {user.pw_name: user for user in getpwall()}[name]
