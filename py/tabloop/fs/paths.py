"""Paths inside a repository: one spelling for each, and none that leads out."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from tabloop.errors import Denied, TabloopError

MAX_PATH_BYTES = 4096
MAX_NAME_BYTES = 255

# What macOS and Windows also take for ".git": see is_hfs_dotgit and is_ntfs_dotgit in git's source.
_IGNORED_BY_HFS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_DOT_GIT = re.compile(r"(?:^|[/\\])(?:\.git|git~1)[. ]*(?:$|[/\\:])", re.IGNORECASE)
_SECRET = re.compile(
    r"""(?:^|/)(?:
      \.env(?:[._~-][^/]*)? | [^/]+\.env | \.envrc | \.dev\.vars
    | id_(?:rsa|dsa|ecdsa|ed25519)(?:_[^/.]*)? | [^/]*\.(?:key|pem|p12|pfx|jks|keystore|ppk|tfstate|tfvars)
    | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.htpasswd | \.git-credentials
    | \.aws/credentials | \.docker/config\.json | \.kube/config
    | (?:credentials|secrets?|service[-_]account|client_secret[^/]*)\.(?:json|ya?ml|toml)
    )(?:~|\.(?:bak|backup|old|orig))?\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_HARMLESS = re.compile(
    r"""(?:^|[./_-])(?:
      (?:example|sample|template|dist|defaults)(?:\.\w+)?
    | (?:ca|cacerts?|certs?|(?:full)?chain|pub|public)\.pem
    )\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def normalise(path: str) -> str:
    """`path` from the root, without `.`, `..` or doubled slashes. The root itself is ""."""
    if not isinstance(path, str):
        raise TabloopError(f'A path is text, such as "docs/a.md", not {type(path).__name__}.')
    if _UNSTORABLE.search(path):
        raise TabloopError(f"{path[:200]!r} holds a character that no path can. Choose another name.")
    names: list[str] = []
    for name in path.split("/"):
        if name == ".." and names:
            names.pop()
        elif ".." in name.split("\\"):
            raise Denied(f"{path[:200]} leads out of the repository. Give a path from its root.")
        elif name not in ("", "."):
            names.append(name)
    path = "/".join(names)
    if _DOT_GIT.search(_IGNORED_BY_HFS.sub("", path)):
        raise Denied(f"{path[:200]} is git's own data, which is off limits. Choose another path.")
    if len(path.encode()) > MAX_PATH_BYTES or any(len(name.encode()) > MAX_NAME_BYTES for name in names):
        raise TabloopError(
            f"{path[:60]}… is too long. A name may have {MAX_NAME_BYTES} bytes and a path {MAX_PATH_BYTES:,}."
        )
    return path


def is_secret(path: str) -> bool:
    """Whether a file of that name usually holds passwords or keys. `.env.example` and its like do not."""
    return bool(_SECRET.search(path)) and not _HARMLESS.search(path)


def under(sorted_paths: Sequence[str], folder: str) -> Sequence[str]:
    """Those of the paths that lie in `folder`, at any depth."""
    if not folder:
        return sorted_paths
    # "0" is the character after "/".
    return sorted_paths[bisect_left(sorted_paths, folder + "/") : bisect_left(sorted_paths, folder + "0")]


def suggestions(missing: str, paths: Sequence[str]) -> list[str]:
    """The few of `paths` that someone who asked for `missing` most likely meant."""
    import difflib

    def name(path: str) -> str:
        return path.rpartition("/")[2].lower()

    def stem(path: str) -> str:
        return name(path).lstrip(".").partition(".")[0].strip("_")

    for key in (str.lower, name, stem):
        wanted = key(missing)
        if alike := [path for path in paths if key(path) == wanted]:
            return sorted(alike, key=lambda path: (path.count("/"), path))[:3]
    by_name = {name(path): path for path in sorted(paths, key=len)[:5000][::-1]}
    return [by_name[close] for close in difflib.get_close_matches(name(missing), by_name, cutoff=0.7)]
