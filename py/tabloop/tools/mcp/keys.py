"""The keys in a configuration, wherever in it they stand: finding, hiding, masking and removing them."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from tabloop.errors import TabloopError
from tabloop.hosts.http import origin_of
from tabloop.hosts.secrets import HIDDEN, register_secret
from tabloop.tools.mcp.document import (
    ADDRESS_FIELDS,
    JsonObject,
    address_in,
    document_text,
    every_entry,
    inputs_of,
    read_document,
)

# Both match a name's words, in lower case and joined by hyphens.
_SECRET_NAME = re.compile(
    r"(key|token|secret|password|passwd|passphrase|credential|cookie)s?\b|\b(pass|pat|auth|authorization)\b"
)
_ABOUT_A_SECRET = re.compile(r"\b(file|path|dir|url|uri|endpoint|host|mode|type|method|name|user|username)$")
_LOOKS_LIKE_A_KEY = re.compile(
    r"""^(bearer|basic|token)\ \S+$             # an authentication scheme
    | (?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}       # a long run of mixed letters and digits
    | ^(?=(\D*\d){8})(?=.*[a-z])[\w-]{24,}$     # a long word with many digits, such as a UUID""",
    re.IGNORECASE | re.VERBOSE,
)
_SCHEME = r"(?i:bearer|basic|token) +"
_WHOLE = re.compile(rf"\s*(?:{_SCHEME})?(?P<key>.*?)\s*", re.DOTALL)
_ONLY_A_VARIABLE = re.compile(r"\$\{(?!.*:-[^}])[^}]*\}?|\$[A-Z][A-Z\d_]*")

# Keys inside a longer value. Each pattern matches a key and its mask alike.
_MASK = re.escape(HIDDEN)
_WORD = rf"""(?P<key>{_MASK}|[^\s"'&;,]+)"""
_PASSWORD = re.compile(rf"://[^\s/:@]*:(?P<key>{_MASK}|[^\s/]+)@")
_BEARER = re.compile(rf"\b[Bb]earer +{_WORD}")
_ASSIGNED = re.compile(rf"""(?<![\w-])(?=(?P<name>[\w-]+)=["']?{_WORD})""")
_HEADER = re.compile(rf"""(?:^|["'])(?=(?P<name>[\w-]+)["']?: *["']?(?:{_SCHEME})?{_WORD})""")
_AFTER_A_FLAG = re.compile(rf"""(?<!\S)(?=--(?P<name>[\w-]+) +["']?(?![-/.~@]){_WORD})""")
_PARAMETER = re.compile(r"[?&](?P<name>[^=&#]+)=(?P<key>[^&#]+)")
_SEGMENT = re.compile(rf"(?<!/)/(?P<key>{_MASK}|[\w=-]{{20,}})(?=[/?#]|$)")
_COMMENT = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?P<comment>//[^\r\n]*|/\*(?s:.*?)\*/)""")
_LONG_WORD = re.compile(r"[\w-]{16,}")
_FLAG_THEN_ITEM = re.compile(r'(?="(?P<name>--[\w-]+)",[\s/]*"(?![-/.~@])(?P<key>[^"]+)")')


class ServerKey(NamedTuple):
    """One secret of one server's entry."""

    server: str
    url: str
    """Without its query. Empty for a program."""
    field: str
    """The name of the header, parameter, variable or flag, in lower case. Repeats are numbered."""
    value: str


def is_secret(name: str, value: str) -> bool:
    """Whether a header or a parameter is named like a secret, or its value looks like one."""
    return _names_a_secret(name) or bool(_LOOKS_LIKE_A_KEY.search(value))


def register_keys(name: str, value: str) -> None:
    """Hide the keys in the value of a field, a variable or a flag, in all text from now on."""
    for _, start, end in _spans(name, value):
        register_secret(value[start:end])


def register_comment_keys(text: str) -> None:
    for found in _COMMENT.finditer(text):
        for key in _comment_keys(found["comment"] or ""):
            register_secret(key)


def keys_in(text: str) -> list[ServerKey]:
    """Disabled servers have keys too."""
    found: list[ServerKey] = []

    def note(key: ServerKey) -> str:
        found.append(key)
        return key.value

    _rewritten(text, note)
    return found


def masked(text: str) -> str:
    return _with_comments(_rewritten(text, lambda key: HIDDEN), _masked_comment)


def unmasked(text: str, saved_texts: Iterable[str]) -> str:
    """`text` with a saved key in the place of each mask. A key never goes to another origin."""
    saved: list[ServerKey] = []
    comments: defaultdict[str, list[str]] = defaultdict(list)
    for each in saved_texts:
        saved += keys_in(each)
        for comment in filter(None, _COMMENT.findall(each)):
            comments[_masked_comment(comment)].append(comment)

    def restore_comment(comment: str) -> str:
        return comments[comment].pop(0) if comments[comment] else comment

    def restore(key: ServerKey) -> str:
        if HIDDEN not in key.value:
            return key.value
        origin = _origin(key.url)
        fitting = [old for old in saved if old.field == key.field and _origin(old.url) == origin]
        # The entry may have been renamed, or given another path, but not both.
        same = [old for old in fitting if old.server == key.server] or [
            old for old in fitting if old.url and old.url == key.url
        ]
        if not same:
            place = f"{key.server} at {origin}" if origin else key.server
            raise TabloopError(f"No {key.field} is saved for {place}. Type it in.")
        return key.value.replace(HIDDEN, same[0].value)

    return _with_comments(_rewritten(text, restore), restore_comment)


def without_keys(text: str, server: str) -> str:
    return _rewritten(text, lambda key: "" if key.server == server else key.value)


def _with_comments(text: str, change: Callable[[str], str]) -> str:
    return _COMMENT.sub(lambda found: change(found[0]) if found["comment"] else found[0], text)


def _comment_keys(comment: str) -> list[str]:
    """Those of an entry that is commented out, and any word that looks like one. The longest first."""
    plain = comment.replace(HIDDEN, "").replace('\\"', '"')
    found = {plain[start:end] for _, start, end in _spans("", plain) if plain[start] not in "{[$"}
    found |= {each["key"] for each in _FLAG_THEN_ITEM.finditer(comment) if _names_a_secret(each["name"])}
    found |= set(filter(_LOOKS_LIKE_A_KEY.search, _LONG_WORD.findall(comment)))
    return sorted(found, key=lambda key: (-len(key), key))


def _masked_comment(comment: str) -> str:
    keys = "|".join(map(re.escape, _comment_keys(comment)))
    return re.sub(rf"(?<!\w)(?:{keys})(?!\w)", HIDDEN, comment) if keys else comment


def _origin(url: str) -> str:
    try:
        return origin_of(url)
    except TabloopError:
        return url


def _names_a_secret(name: str) -> bool:
    """True for API_KEY and X-Auth-Token; false for GIT_AUTHOR_NAME and TOKEN_URL."""
    words = re.sub(r"_|(?<=[a-z])(?=[A-Z])", "-", name).lower()
    return bool(_SECRET_NAME.search(words)) and not _ABOUT_A_SECRET.search(words)


def _spans(name: str, value: str, *, is_header: bool = False) -> list[tuple[str, int, int]]:
    """The field, start and end of each key in `value`, in order."""
    spans: list[tuple[str, int, int]] = []
    for field, match in _candidates(name, value, is_header):
        start, end = match.span("key")
        is_new = all(end <= before or after <= start for _, before, after in spans)
        if is_new and start < end and not _ONLY_A_VARIABLE.fullmatch(match["key"]):
            spans.append((field.strip(" -").lower(), start, end))
    return sorted(spans, key=lambda span: span[1])


def _candidates(name: str, value: str, is_header: bool) -> Iterator[tuple[str, re.Match[str]]]:
    # After a flag such as --no-auth comes another flag, a path or a package.
    is_value = not (name.startswith("--") and value.startswith(tuple("-/.~@")))
    whole = _WHOLE.fullmatch(value)
    assert whole
    if is_secret(name, value) if is_header else is_value and _names_a_secret(name):
        yield name, whole
    yield from (("password", match) for match in _PASSWORD.finditer(value))
    if value.lstrip().startswith(("http://", "https://")) or name in ADDRESS_FIELDS:
        for match in (*_PARAMETER.finditer(value), *_SEGMENT.finditer(value)):
            field = match.groupdict().get("name", "path")
            if HIDDEN in match["key"] or is_secret(field, match["key"]):
                yield field, match
    for match in (*_HEADER.finditer(value), *_ASSIGNED.finditer(value), *_AFTER_A_FLAG.finditer(value)):
        if _names_a_secret(match["name"]):
            yield match["name"], match
    yield from (("token", match) for match in _BEARER.finditer(value))
    if HIDDEN in value:
        yield name, whole


def _rewritten(text: str, change: Callable[[ServerKey], str]) -> str:
    """`text` with what `change` gives for each key, where "" removes it. If none changes, it is as typed."""
    try:
        document = read_document(text)
    except TabloopError:
        return text
    servers = {id(entry): name for name, entry in every_entry(document)}
    passwords = {id(each): name for name, each in inputs_of(document).items() if each.get("password")}
    repeats: Counter[tuple[str, str]] = Counter()
    edits: list[tuple[str, str]] = []

    def changed(server: str, url: str, name: str, value: str, is_header: bool) -> str:
        new, position = "", 0
        for field, start, end in _spans(name, value, is_header=is_header):
            repeats[server, field] += 1
            numbered = f"{field} {count}" if (count := repeats[server, field]) > 1 else field
            key = change(ServerKey(server, url, numbered, value[start:end]))
            if is_header and not key:
                return ""
            new, position = new + value[position:start] + key, end
        if (new := new + value[position:]) != value:
            edits.append((value, new))
        return new

    def visit(node: JsonObject | list[Any], parent: str, server: str, url: str) -> None:
        if isinstance(node, dict) and id(node) in servers:
            server, url = servers[id(node)], str(address_in(node) or "").strip().partition("?")[0]
        is_header = parent.lower().endswith("headers") and isinstance(node, dict)
        for place, name, value in _children(node):
            if isinstance(value, dict | list):
                visit(value, name, server, url)
            elif id(node) in passwords and name == "default" and isinstance(value, str):
                node[place] = changed(passwords[id(node)], url, "password", value, False)
            elif isinstance(value, str) and value and (server or _names_a_secret(name)):
                node[place] = changed(server or name, url, name, value, is_header)
                if is_header and not node[place]:
                    del node[place]
                    edits.append((value, ""))

    visit(document, "", "", "")
    return document_text(document, _edited(text, edits)) if edits else text


def _children(node: JsonObject | list[Any]) -> list[tuple[Any, str, Any]]:
    """Each one's place, name and value. An argument is named by the flag before it."""
    if isinstance(node, dict):
        return [(name, name, value) for name, value in node.items()]
    flags = ["", *(item if re.fullmatch(r"--[\w-]+", str(item)) else "" for item in node)]
    return [(index, flags[index], item) for index, item in enumerate(node)]


def _edited(text: str, edits: list[tuple[str, str]]) -> str:
    """`text` with each string replaced in turn."""
    done = ""
    for old, new in edits:
        before, _, text = text.partition(json.dumps(old, ensure_ascii=False))
        done += before + json.dumps(new, ensure_ascii=False)
    return done + text
