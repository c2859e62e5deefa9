"""Finds the failed tests in a runner's report."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tabloop.hosts.sandbox import without_colours


class FailedTest(NamedTuple):
    """A test that failed, or a file of tests that did not load."""

    name: str
    details: str
    """Its part of the report."""
    error: str
    """What the details say went wrong, without the source lines and the stack."""

    @property
    def key(self) -> tuple[str, str]:
        """The same for two runs in which it fails in the same way."""
        return self.name, _VARYING.sub("", self.error)


class SuiteReport(NamedTuple):
    """What a runner printed."""

    failures: list[FailedTest]
    rest: str
    """All that is in no failure's details."""


class _Format(NamedTuple):
    """How a runner reports a failure, in patterns."""

    start: str
    """Its first lines, with the `name` or several `names`, and perhaps the `file`."""
    line: str
    """How each further line begins."""
    heading: str = "(?!)"
    """A line further up that says which file or test it belongs to."""
    after: str = ""
    """A line that comes before all failures."""


_FORMATS = {
    "Vitest": _Format(r"(?P<names>(?: ?FAIL  .+\n)+)", r"(?!⎯{3})", after=r"⎯ Failed (?:Tests|Suites) "),
    "Vitest, outside tests": _Format(r"⎯+ (?P<name>Un(?:handled|caught) (?!Errors).+?) ⎯+\n", r"(?!⎯{3})"),
    "Jest": _Format(
        r"  ● (?!Console$)(?P<name>.+)\n",
        r"(?!  ● | ?(?:FAIL|PASS) |Test Suites: |Snapshot Summary|Summary of all|-{5,}\|)",
        heading=r" ?FAIL +(.+?)(?: \([\d.]+ m?s\))?$",
    ),
    "Mocha": _Format(
        r"  \d+\) (?P<name>.*(?:\n {7}.*)*?):\n",
        r"(?!  \d+\) |-{5,}\||={5,}|> |npm )",
        after=r"  \d+ failing\n",
    ),
    "Node.js": _Format(
        r"(?:test at (?P<file>.+?)(?::\d+)*\n)?✖ (?P<name>.+?)(?: \([\d.]+ms\))?\n",
        r"(?= |$)",
        after="✖ failing tests:\n",
    ),
    "TAP": _Format(
        r"(?P<indent> *)not ok \d+ (?:- )?(?!.*# (?i:todo))(?P<name>.*)\n",
        r"(?=(?P=indent)  |\n )",
        heading=r"# (?:Subtest: )?(.+)",
    ),
    "Go": _Format(r" *--- FAIL: (?P<name>\S+) .*\n", r" ++(?!--- )"),
    "Cargo": _Format(r"---- (?P<name>.+) stdout ----\n", r"(?!---- |failures:$)"),
}

_PYTEST_ROW = re.compile(
    r"^((?:SUB)?FAILED|ERROR)(?:[(\[].*?[)\]])? ([^[\n]+?(?:\[.*?\])?)(?: - (.*))?\n", re.M
)
_PYTEST_TITLE = r"_+ (?!_ )(?:ERROR (?:at \w+ of|collecting) |\[doctest\] )?(.+) _+\n"
_PYTEST_SECTION = re.compile(rf"^{_PYTEST_TITLE}(?P<body>(?:(?!{_PYTEST_TITLE}|=+ .+ =+$).*\n)*)", re.M)

_SOURCE_OR_STACK = re.compile(
    r"""at[ :] | ❯ | >?\ *\d*\ ?\| | ---$ | \.\.\.$ | (?:duration_ms|location|stack|failureType|type):
    | note:\ run\ with | .*(?:\(node:|\(<anonymous>\)|:\d+:\d+\)?$)""",
    re.VERBOSE,
)
# Addresses, line numbers, temporary folders, times and thread ids.
_VARYING = re.compile(
    r"0x[0-9a-f]+|(?<=\.[a-z]{2}):[\d:]+|(?<=pytest-)\d+|(?<=/tmp)\w+"
    r"|\b[\d.]+ ?m?s\b|(?<=' )\(\d+\)|(?<=id=')\d+|(?<=@ )\d+"
)

_Found = tuple[FailedTest | None, list[re.Match[str]]]
"""A failure, or None for one that the report only repeats, and the stretches that are about it."""


def read_report(output: str) -> SuiteReport:
    text = without_colours(output).replace("\r\n", "\n") + "\n"
    found = list(_pytest_failures(text)) or [
        each for form in _FORMATS.values() for each in _failures(form, text)
    ]
    pieces, position = [], 0
    for start, end in sorted(stretch.span() for _, stretches in found for stretch in stretches):
        pieces.append(text[position:start])
        position = max(position, end)
    rest = re.sub(r"^⎯+(?:\[\d+/\d+\]⎯)?$", "", "".join(pieces) + text[position:], flags=re.M)
    return SuiteReport([failure for failure, _ in found if failure], re.sub(r"\n{3,}", "\n\n", rest).strip())


def _pytest_failures(text: str) -> Iterator[_Found]:
    """The summary has the tests' ids. The sections above it have the details, under shorter titles."""
    summary = text.rfind("= short test summary info =")
    if summary < 0:
        return
    sections: dict[str, list[re.Match[str]]] = {}
    for each in _PYTEST_SECTION.finditer(text, 0, summary):
        sections.setdefault(re.sub(r" [(\[].*", "", each[1]), []).append(each)
    for row in _PYTEST_ROW.finditer(text, summary):
        outcome, name, message = row.groups("")
        test, bracket, parameters = re.sub(r" [(\[].*", "", name.partition("::")[2] or name).partition("[")
        waiting = sections.get(test.replace("::", ".") + bracket + parameters)
        section = [waiting.pop(0)] if waiting else []
        body = section[0]["body"].rstrip() if section else message
        error = "\n".join(re.findall(r"^E +(.*)", body, re.M)) or _without_places(body)
        yield FailedTest(name, f"{outcome} {name}\n{body}", error), [row, *section]


def _failures(form: _Format, text: str) -> Iterator[_Found]:
    if not (first := re.search(form.after, text)):
        return
    blocks = re.compile(rf"^{form.start}(?P<body>(?:{form.line}.*\n)*)", re.M)
    headings, heading = list(re.finditer(f"^{form.heading}", text, re.M))[::-1], ""
    repeats_from = len(text.partition("\nSummary of all failing tests\n")[0])
    for block in blocks.finditer(text, first.end()):
        parts, body = block.groupdict(), block["body"].strip("\n").rstrip()
        if block.start() > repeats_from or "'subtestsFailed'" in body:
            yield None, [block]
            continue
        while headings and headings[-1].start() < block.start():
            heading = headings.pop()[1]
        for own in re.findall(r"FAIL  (.+)", parts["names"]) if "names" in parts else [parts["name"]]:
            name = " > ".join(
                dict.fromkeys(filter(None, (parts.get("file"), heading, " ".join(own.split()))))
            )
            yield FailedTest(name, f"FAILED {name}\n{body}", _without_places(body)), [block]


def _without_places(details: str) -> str:
    lines = filter(None, map(str.strip, details.split("\n")))
    return "\n".join(line for line in lines if not _SOURCE_OR_STACK.match(line))
