"""Regular expressions as people write them for ripgrep and grep, translated for Python's `re`."""

import re
import sys
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from itertools import groupby, pairwise

from tabloop.errors import TabloopError

_ESCAPE = r"\\(?:[pPxuU]\{[^}]*\}|[pP]\w|x\w\w|u\w{4}|U\w{8}|b\{(?:start|end)(?:-half)?\}|.)"
_NAMED_CLASS = r"\[:\^?\w+:\]"
_MEMBER = re.compile(rf"{_ESCAPE}|{_NAMED_CLASS}|.", re.DOTALL)
_TOKEN = re.compile(
    rf"""(?P<set>\[\^?+\]?+(?:{_ESCAPE}|{_NAMED_CLASS}|[^]])*+\])
    | (?P<flags>\(\?[a-zA-Z-]+\))
    | (?P<open>\((?:\?(?:P?<\w+>|P=\w+|[a-zA-Z-]*:))?)
    | \{{\d*,?\d*\}} | {_ESCAPE} | .""",
    re.VERBOSE | re.DOTALL,
)
_GREP_TOKEN = re.compile(r"\[(\^?)(\]?(?:\[:\w+:\]|[^\]])*+)\]|\\?.", re.DOTALL)
_ANCHORS = {
    r"\<": r"\b(?=\w)",
    r"\>": r"\b(?<=\w)",
    r"\b{start}": r"\b(?=\w)",
    r"\b{end}": r"\b(?<=\w)",
    r"\b{start-half}": r"(?<!\w)",
    r"\b{end-half}": r"(?!\w)",
    r"\B": r"(?!\b)",  # Before Python 3.14, `\B` misses an empty line.
    r"\z": r"\Z",
}
_POSIX = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t-\r",
    "upper": "A-Z",
    "word": "0-9A-Za-z_",
    "xdigit": "0-9A-Fa-f",
}
_CATEGORY = re.compile("l[ultmo]?|m[nce]?|n[dlo]?|p[cdseifo]?|s[mcko]?|z[slp]?|c[cfon]?")
_CATEGORY_NAMES = {
    "letter": "l",
    "uppercaseletter": "lu",
    "lowercaseletter": "ll",
    "mark": "m",
    "number": "n",
    "punctuation": "p",
    "symbol": "s",
}
# Python does not know a character's script, but a letter's name starts with it.
_SCRIPTS = {"han": "CJK"} | {
    name.lower(): name
    for name in (
        *("ARABIC", "ARMENIAN", "BENGALI", "CYRILLIC", "DEVANAGARI", "GEORGIAN", "GREEK"),
        *("HANGUL", "HEBREW", "HIRAGANA", "KATAKANA", "LATIN", "TAMIL", "THAI"),
    )
}
_PLAINLY_REGEX = re.compile(
    r"\\[^ ]|\.[*+?]|[^\s|]\|[^\s|]|^\^|.\$$|\(\?|\[\^|\[.*\w-\w.*\]|\[\[:|[\])][*+?{]"
)


def compiled(pattern: str, ignore_case: bool) -> re.Pattern[str]:
    case = re.IGNORECASE if ignore_case else re.NOFLAG
    try:
        return re.compile("".join(_translated(pattern, case)), re.MULTILINE | case)
    except (re.error, RecursionError, OverflowError) as error:
        raise TabloopError(
            f"The regular expression is invalid ({getattr(error, 'msg', error)}). "
            "Fix it, or search without regex."
        ) from None


def is_lower_case(pattern: str) -> bool:
    """Whether it spells out characters, none of them a capital. `\\W` and a group's name spell out none."""
    spelled = ""
    for token in _TOKEN.finditer(pattern):
        for part in _members(token[0]) if token["set"] else [token[0]]:
            if len(part) == 1 and (token["set"] or part not in ".*+?|()^$"):
                spelled += part
            elif re.fullmatch(r"\\[^\w<>]", part):
                spelled += part[1]
            elif digits := re.fullmatch(r"\\[xuU]\{?([0-9a-fA-F]+)\}?", part):
                spelled += chr(min(int(digits[1], 16), sys.maxunicode))
    return bool(spelled) and not any(map(str.isupper, spelled))


def spans_lines(pattern: str) -> bool:
    """Whether it asks for a line break. `\\s` and `[^x]` alone do not, as in ripgrep."""
    return any(
        re.match(r"\n|\\n|\(\?[a-z]*s|\[(?!\^).*(?:\n|(?<!\\)\\n)|\[\\(\w)\\(?!\1)(?i:\1)\]", token[0])
        for token in _TOKEN.finditer(pattern)
    )


def needs_return(pattern: str) -> bool:
    """Whether it looks for a carriage return, and does not merely allow for one."""
    tokens = [token[0] for token in _TOKEN.finditer(pattern)]
    return any(
        token in ("\r", r"\r", r"[\r]", r"\x0d", r"\x0D") and following not in ("?", "*")
        for token, following in pairwise([*tokens, ""])
    )


def is_plainly_regex(query: str) -> bool:
    """Whether it was surely meant as one. `f(x)`, `a.b` and `str | None` were not."""
    return bool(_PLAINLY_REGEX.search(query))


def matches_anything(pattern: str) -> bool:
    """Whether it needs no character, as with `a||b`. `^$` does say something."""
    return bool(compiled(pattern, ignore_case=False).match("")) and not pattern.endswith("$")


def from_posix(pattern: str, is_basic: bool) -> str:
    """One of grep's expressions, basic or extended, for `re`."""

    def translate(found: re.Match[str]) -> str:
        token = found[0]
        if found[2] is not None:
            members = re.sub(
                r"\[:(\w+):\]|[\\[&~|]", lambda each: _POSIX.get(each[1], re.escape(each[0])), found[2]
            )
            return f"[{found[1]}{members}]"
        if token in (r"\<", r"\>"):
            return r"\b"
        if is_basic and token[-1] in "(){}|+?":  # These are special only after a backslash.
            return token[1:] or f"\\{token}"
        if is_basic and token == "*" and not found.start():
            return r"\*"
        return token

    return _GREP_TOKEN.sub(translate, pattern)


def _translated(pattern: str, case: re.RegexFlag) -> Iterator[str]:
    # Flags last to the end of their group. Python takes them only as a group, which each branch opens anew.
    flags: list[list[str]] = [[]]
    may_be_nested = False
    for token in _TOKEN.finditer(pattern):
        text = token[0]
        if token["set"]:
            may_be_nested |= "[" in _members(text)
            yield _set(text, case)
        elif token["flags"]:
            flags[-1].append(text[:-1] + ":")
            yield flags[-1][-1]
        elif token["open"]:
            flags.append([])
            yield text.replace("(?<", "(?P<")
        elif text == "|":
            yield ")" * len(flags[-1]) + "|" + "".join(flags[-1])
        elif text == ")" and flags[1:]:
            yield ")" * (len(flags.pop()) + 1)
        elif text == "]" and may_be_nested:
            raise re.error("a class cannot hold another; write \\[ for a bracket")
        elif text.startswith((r"\p", r"\P")):
            yield f"[{_member(text, case)}]"
        else:
            yield _ANCHORS.get(text) or _code_point(text)
    yield ")" * len(flags[0])


def _members(token: str) -> list[str]:
    return _MEMBER.findall(token[1:-1].removeprefix("^"))


def _set(token: str, case: re.RegexFlag) -> str:
    members = _members(token)
    if any(members[at] in "&-~" and members[at] == members[at + 1] for at in range(1, len(members) - 2)):
        raise re.error("a class cannot have &&, -- or ~~; use a lookahead")
    return ("[^" if token[1] == "^" else "[") + "".join(_member(each, case) for each in members) + "]"


def _member(member: str, case: re.RegexFlag) -> str:
    if member.startswith("[:"):
        if not (ranges := _POSIX.get(member.strip("[:^]"))):
            raise re.error(f"there is no class {member}")
        return _outside(ranges, case) if "^" in member else ranges
    if member.startswith((r"\p", r"\P")):
        ranges = _property(member[2:].strip("{}"))
        return _outside(ranges, case) if member[1] == "P" else ranges
    return "\\" + member if member in "[&~|" else _code_point(member)


def _code_point(token: str) -> str:
    digits = re.fullmatch(r"\\[xuU]\{([0-9a-fA-F]{1,8})\}", token)
    return rf"\U{digits[1]:0>8}" if digits else token


@cache
def _property(name: str) -> str:
    key = re.sub(r"^(?:gc|sc|script)[=:]|[ _-]", "", name.lower())
    if _CATEGORY.fullmatch(category := _CATEGORY_NAMES.get(key, key)):
        return _ranges(lambda each: unicodedata.category(each).startswith(category.title()))
    if script := _SCRIPTS.get(key):
        return _ranges(lambda each: each.isalpha() and unicodedata.name(each, "").startswith(script + " "))
    if key == "ascii":
        return _POSIX[key]
    raise re.error(rf"\p{{{name}}} is not known; use a category like \p{{Lu}}, or [\x{{100}}-\x{{17f}}]")


@cache
def _outside(ranges: str, case: re.RegexFlag) -> str:
    """Case is ignored first. Otherwise the Kelvin sign, which is not ASCII, would bring `k` along."""
    inside = re.compile(f"[{ranges}]", case).match
    return _ranges(lambda each: not inside(each))


def _ranges(holds: Callable[[str], bool]) -> str:
    """The characters of which `holds` is true, as the inside of a class."""
    ranges, start = [], 0
    for is_in, run in groupby(map(holds, map(chr, range(sys.maxunicode + 1)))):
        end = start + len(list(run))
        if is_in:
            ranges.append(rf"\U{start:08x}-\U{end - 1:08x}")
        start = end
    return "".join(ranges)
