"""What the doctor found, and the report of it."""

import platform
import sys
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from tabloop.doctor.mask import Mask
from tabloop.errors import TabloopError
from tabloop.hosts import IN_BROWSER

Grade = Literal["passed", "limited", "failed", "untried"]
"""With "limited" it works, in the way that the finding says."""

Graded = tuple[Grade, str]

_LABELS: dict[Grade, str] = {"passed": "ok", "limited": "limited", "failed": "FAILED", "untried": "not tried"}

HEADING = (
    f"tabloop doctor, {'in a tab' if IN_BROWSER else f'on {sys.platform}'}, "
    f"Python {platform.python_version()}"
)


@dataclass(frozen=True)
class Finding:
    """How one thing went. `text` is safe to paste."""

    name: str
    grade: Grade
    text: str

    def __str__(self) -> str:
        return f"{_LABELS[self.grade]:<10} {self.name:<14} {self.text}"


class Examination:
    """Collects findings. Others' words get into them only through `mask`."""

    def __init__(self, on_finding: Callable[[Finding], None]) -> None:
        self.findings: list[Finding] = []
        self.mask = Mask()
        self._on_finding = on_finding

    def note(self, name: str, grade: Grade, text: str) -> None:
        self.findings.append(Finding(name, grade, text))
        self._on_finding(self.findings[-1])

    async def attempt(self, name: str, trial: Callable[[], Awaitable[Graded]]) -> bool:
        """Note how `trial` goes. False if it failed."""
        try:
            grade, text = await trial()
        except TabloopError as error:
            grade, text = "failed", self.mask.over(str(error))
        except (AttributeError, LookupError, TypeError, ValueError) as error:  # JSON of another shape
            grade, text = "failed", f"The answer was not understood ({type(error).__name__}). Report this."
        self.note(name, grade, text)
        return grade != "failed"

    @property
    def grade(self) -> Grade:
        """It has passed only if everything was tried, and passed."""
        grades = {finding.grade for finding in self.findings}
        return "failed" if "failed" in grades else "passed" if grades == {"passed"} else "limited"

    @property
    def summary(self) -> str:
        counts = Counter(finding.grade for finding in self.findings)
        words: dict[Grade, str] = _LABELS | {"passed": "passed", "failed": "failed"}
        return ", ".join(f"{counts[grade]} {word}" for grade, word in words.items() if counts[grade]) + "."

    @property
    def report(self) -> str:
        return "\n".join([HEADING, *map(str, self.findings), self.summary])
