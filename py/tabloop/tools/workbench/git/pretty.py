"""Commits and dates as git's log writes them, and dates as people write them."""

import re
from datetime import UTC, datetime, timedelta

from tabloop.forges.history import PastCommit, Signature
from tabloop.tools.workbench.git.call import GitFailure, GitOptions, GitUnavailable

_HEADERS = {
    "short": "Author: %an <%ae>",
    "medium": "Author: %an <%ae>%nDate:   %ad",
    "full": "Author: %an <%ae>%nCommit: %cn <%ce>",
    "fuller": "Author:     %an <%ae>%nAuthorDate: %ad%nCommit:     %cn <%ce>%nCommitDate: %cd",
}
_DATES = {
    "default": "%a %b {day} %H:%M:%S %Y %z",
    "short": "%Y-%m-%d",
    "iso": "%Y-%m-%d %H:%M:%S %z",
    "rfc": "%a, {day} %b %Y %H:%M:%S %z",
    "raw": "{unix} %z",
    "unix": "{unix}",
}
_DATE_LETTERS = {"D": "rfc", "r": "relative", "t": "unix", "i": "iso", "I": "iso-strict", "s": "short"}
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_SECONDS |= {"month": 2_629_800, "year": 31_557_600}
_PLACEHOLDER = re.compile(
    r"%(?:([<>])\(([0-9]{1,3})(,trunc)?\)%)?(x[0-7][0-9a-fA-F]|C\([^)]*\)|C(?:red|green|blue|reset)|[ac]?.)"
)


class CommitFormat:
    """What `--format`, `--pretty`, `--oneline` and `--date` ask for."""

    def __init__(self, options: GitOptions) -> None:
        name = options.get("--format", ["oneline" if "--oneline" in options else "medium"])[-1]
        self.name = "medium" if options.get("--pretty") == [""] else options.get("--pretty", [name])[-1]
        self._date = options.get("--date", ["short" if self.name == "reference" else "default"])[-1]
        self._sha = "%h" if options.keys() & {"--oneline", "--abbrev-commit"} else "%H"
        presets = {"oneline": f"{self._sha} %s", "reference": "%h (%s, %ad)", "": ""}
        self.template = presets.get(self.name, re.sub(r"^t?format:", "", self.name))
        if self.template == self.name and self.name not in (*_HEADERS, "") and "%" not in self.name:
            raise GitFailure(f"fatal: invalid --pretty format: {self.name}")
        self.is_separated = self.name in _HEADERS or self.name.startswith("format:")
        """Whether a line end goes between commits, and not after each."""
        self.is_brief = self.name not in _HEADERS and not re.search(r"%[bB]", self.template)

    def text(self, commit: PastCommit) -> str:
        if self.name not in _HEADERS:
            return self._filled(self.template, commit) + "\n" * (
                not self.is_separated and self.template != ""
            )
        header = f"commit {self._sha}%n" + "Merge: %p%n" * bool(commit.parents[1:]) + _HEADERS[self.name]
        message = _paragraphs(commit)[0] if self.name == "short" else commit.message.strip("\n")
        lines = (f"    {line.rstrip().expandtabs()}\n" for line in message.split("\n"))
        return f"{self._filled(header, commit)}\n\n{''.join(lines)}"

    def _filled(self, template: str, commit: PastCommit) -> str:
        def fill(found: re.Match[str]) -> str:
            side, digits, cuts, code = found.groups()
            if (value := self._value(code, commit)) is None:
                return found[0]
            if cuts and len(value) > int(digits):
                value = value[: int(digits) - 2] + ".."
            return f"{value:{side}{int(digits)}}" if side else value

        return _PLACEHOLDER.sub(fill, template)

    def _value(self, code: str, commit: PastCommit) -> str | None:
        if code[0] in "ac" and code[1:]:
            return self._of_person(code[1], commit.author if code[0] == "a" else commit.committer)
        if code[0] in "xC" and code[1:]:
            return chr(int(code[1:], 16)) if code[0] == "x" else ""
        subject, body = _paragraphs(commit)
        return {
            "H": commit.sha,
            "h": commit.sha[:7],
            "P": " ".join(commit.parents),
            "p": " ".join(each[:7] for each in commit.parents),
            "s": " ".join(line.rstrip() for line in subject.split("\n")),
            "b": body and f"{body}\n",
            "B": f"{commit.message}\n",
            "n": "\n",
            "%": "%",
            **dict.fromkeys("dDN", ""),
        }.get(code)

    def _of_person(self, letter: str, person: Signature) -> str | None:
        if letter == "d" or letter in _DATE_LETTERS:
            return date_text(person.time, _DATE_LETTERS.get(letter, self._date))
        return {"n": person.name, "e": person.email, "l": person.email.partition("@")[0]}.get(letter.lower())


def date_text(time: datetime, style: str) -> str:
    if style.startswith("format:"):
        return time.strftime(style.removeprefix("format:"))
    style = re.sub(r"8601|2822|-local$", "", style)
    if style == "iso-strict":
        return time.isoformat()
    if style == "relative":
        seconds = (datetime.now(UTC) - time).total_seconds()
        unit = next((unit for unit in reversed(_SECONDS) if seconds >= 2 * _SECONDS[unit]), "second")
        return f"{max(round(seconds / _SECONDS[unit]), 0)} {unit}s ago"
    if style not in (*_DATES, "local", "human"):
        raise GitFailure(f"fatal: unknown date format {style}")
    return time.strftime(
        _DATES.get(style, _DATES["default"]).format(day=time.day, unix=int(time.timestamp()))
    )


def parse_date(text: str) -> datetime:
    """A date such as 2024-05-17, with or without a time, or one such as "2 weeks ago". The zone is UTC."""
    words = text.lower().replace("yesterday", "1 day").replace("last ", "1 ").strip()
    ago = re.fullmatch(rf"([0-9]{{1,4}}|an?|one)[ .]*({'|'.join(_SECONDS)})s?(?:[ .]ago)?", words)
    try:
        if ago:
            count = int(ago[1]) if ago[1].isdecimal() else 1
            return datetime.now(UTC) - timedelta(seconds=count * _SECONDS[ago[2]])
        if words in ("today", "midnight"):
            return datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        time = datetime.fromisoformat(re.sub(r" (?=[+-][0-9:]+$)", "", text.strip()))
    except (ValueError, OverflowError):
        raise GitUnavailable(
            f"fatal: The date '{text}' is not understood. Write 2024-05-17 or '2 weeks ago'."
        ) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _paragraphs(commit: PastCommit) -> tuple[str, str]:
    """The first, and the rest."""
    subject, *body = re.split(r"\n\s*\n", commit.message.strip("\n"), maxsplit=1)
    return subject, "".join(body)
