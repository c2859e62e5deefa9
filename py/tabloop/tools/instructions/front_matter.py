"""The fields between two `---` lines at the top of a rule, a skill or a command.

This is not a YAML parser, since what people write there is often not YAML: `globs: *.ts`,
`argument-hint: [from] [to]`, or a colon in a description.
"""

import json
import re
from contextlib import suppress
from textwrap import dedent

from tabloop.text import well_formed
from tabloop.tools.glob_syntax import listed

_KEY = r"""["']?([\w-]+)["']?[ \t]*:"""
# Text between two horizontal rules is no front matter, so the first line that counts must be a field.
_FRONT = re.compile(
    rf"\s*---[ \t]*\n(?P<fields>(?:[ \t]*(?:#.*)?\n)*+(?:[ \t]*{_KEY}.*\n(?:.*\n)*?)??)---[ \t]*(?:\n|\Z)"
)
_FIELD = re.compile(rf"^{_KEY}(.*(?:\n(?!{_KEY}(?:\s|$)|\w[\w-]*:|#).*|\n#.*)*)", re.MULTILINE)
_BLOCK = re.compile(r"\s*[>|][+\d-]{0,2}[ \t]*(?:#.*)?\n")
_QUOTED = re.compile(r"""(?:"((?:[^"\\]|\\.)*)"|'((?:[^']|'')*)')(?: #.*)?""")
_COMMENT = re.compile(r"(?m)(?:^|[ \t])#.*")


class FrontMatter:
    """A file's fields and its `body`. In a field's name, case does not count, and `_` is `-`."""

    def __init__(self, text: str) -> None:
        front = _FRONT.match(text)
        self.body = text[front.end() if front else 0 :].strip()
        fields = _FIELD.finditer(dedent(front["fields"]) if front else "")
        self._fields = {each[1].lower().replace("_", "-"): each[2] for each in fields}

    def text(self, name: str) -> str:
        """The value as one line, or ""."""
        value = re.sub(r"(?m)\n#.*", "", self._fields.get(name, ""))
        if block := _BLOCK.match(value + "\n"):
            return " ".join(value[block.end() :].split())
        value = " ".join(value.split())
        return "" if value in ("null", "~") else " ".join(_unquoted(value).split())

    def word(self, name: str) -> str:
        """A value that is one word, in lower case and without its comment."""
        return self.text(name).partition(" #")[0].lower()

    def flag(self, name: str, *, default: bool) -> bool:
        word = re.match(r"(true|yes|on|1)\b|(?:false|no|off|0)\b", self.word(name))
        return bool(word[1]) if word else default

    def items(self, name: str) -> list[str]:
        """A list in either of YAML's forms, or a text with commas. A comma in braces is a glob's."""
        value = self._fields.get(name, "") + "\n"
        value = _COMMENT.sub("", value[block.end() :] if (block := _BLOCK.match(value)) else value).strip()
        if value.startswith("[") and value.endswith("]"):
            value = value[1:-1]
        parts = (part for line in value.split("\n") for part in listed(line, ","))
        items = (part.strip().removeprefix("- ").strip(" \t\"'") for part in parts)
        return [item.replace("\\\\", "\\") for item in items if item not in ("", "-", "null", "~")]


def _unquoted(value: str) -> str:
    if not (quoted := _QUOTED.fullmatch(value)):
        return value
    if quoted[1] is None:
        return quoted[2].replace("''", "'")
    # A backslash that ended a line joins it to the next. Otherwise YAML's escapes are nearly JSON's.
    text = re.sub(r"\\ \\ |\\.", lambda m: {"\\ \\ ": " ", "\\ ": ""}.get(m[0], m[0]), quoted[1])
    with suppress(ValueError):
        return well_formed(json.loads(f'"{text}"', strict=False))
    return re.sub(r'\\(["\\])', r"\1", text)
