"""The SHA that git gives to a tree."""

import hashlib

from tabloop.forges.base import Tree


def tree_sha(tree: Tree) -> str:
    return _hashed([(path.encode(errors="replace"), mode, sha) for path, (mode, sha, _) in tree.items()])


def _hashed(files: list[tuple[bytes, str, str]]) -> str:
    # Git sorts a folder as if its name ended in a slash.
    rows: dict[bytes, tuple[str, str]] = {}
    folders: dict[bytes, list[tuple[bytes, str, str]]] = {}
    for path, mode, sha in files:
        name, slash, rest = path.partition(b"/")
        if slash:
            folders.setdefault(name + slash, []).append((rest, mode, sha))
        else:
            rows[name] = mode, sha
    rows |= {name: ("40000", _hashed(inside)) for name, inside in folders.items()}
    body = b"".join(
        b"%s %s\0%s" % (mode.encode(), name.removesuffix(b"/"), bytes.fromhex(sha))
        for name, (mode, sha) in sorted(rows.items())
    )
    return hashlib.sha1(b"tree %d\0" % len(body) + body, usedforsecurity=False).hexdigest()
