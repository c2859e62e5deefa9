"""The sandbox's users."""

from typing import Any

from _sandbox.records import record

struct_passwd = record("pwd.struct_passwd", "pw_name pw_passwd pw_uid pw_gid pw_gecos pw_dir pw_shell")


def getpwall() -> list[Any]:
    return [
        struct_passwd(("root", "x", 0, 0, "root", "/root", "/bin/bash")),
        struct_passwd(("user", "x", 1000, 1000, "", "/home/user", "/bin/bash")),
    ]


def getpwuid(uid: int, /) -> Any:
    return {user.pw_uid: user for user in getpwall()}[uid]


def getpwnam(name: str, /) -> Any:
    return {user.pw_name: user for user in getpwall()}[name]
