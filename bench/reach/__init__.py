"""How much of real packages' test suites passes in the tab, against what passes natively.

Each registry has a module here, with:
- `PACKAGES`, a dict whose keys are the packages' names, in order of download rank;
- `TARGET`, the share of a suite's native passes that the tab must pass too;
- `natively(name)` and `in_tab(name)`, which run a suite and return its `Outcomes`.
"""

import json
import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from xml.etree import ElementTree

from tests.support import CACHE

Outcomes = dict[str, tuple[str, str]]
"""By test: "passed", "failed" or "skipped", and the reason unless it passed."""

RESULTS = CACHE / "reach"


def junit_outcomes(report: str) -> Outcomes:
    """Read a JUnit XML report."""
    found = {}
    for case in ElementTree.fromstring(report).iter("testcase"):
        outcome = ("passed", "")
        for ending in case:
            if ending.tag in ("failure", "error", "skipped"):
                outcome = ("skipped" if ending.tag == "skipped" else "failed", ending.get("message", ""))
        name = f"{case.get('classname')}::{case.get('name')}"
        # An address in memory differs from run to run. The order of the tests tells them apart instead.
        if (plain := re.sub(r" at 0x[0-9a-f]+", "", name)) != name:
            name = next(each for number in count() if (each := f"{plain} {number}") not in found)
        found[name] = outcome
    return found


@dataclass
class SuiteRun:
    """One run of one suite, on one side."""

    outcomes: Outcomes
    seconds: float

    @classmethod
    def kept(cls, key: str, run: Callable[[], Outcomes], *, again: bool) -> "SuiteRun":
        """The run that is kept on disk under `key`. It is made if there is none, or if asked for `again`."""
        file = RESULTS / f"{key.replace('/', '-')}.json"
        if again or not file.exists():
            began = time.monotonic()
            outcomes = run()
            file.parent.mkdir(exist_ok=True)
            file.write_text(json.dumps({"outcomes": outcomes, "seconds": time.monotonic() - began}))
        return cls(**json.loads(file.read_text()))

    @property
    def passed(self) -> set[str]:
        return {test for test, (result, _) in self.outcomes.items() if result == "passed"}


@dataclass
class SuiteComparison:
    """A package's suite on both sides."""

    name: str
    native: SuiteRun
    tab: SuiteRun

    @property
    def share(self) -> float:
        """Of the tests that pass natively, those that pass in the tab."""
        return len(self.native.passed & self.tab.passed) / max(len(self.native.passed), 1)

    def causes(self) -> Counter[str]:
        """Why the others did not, by the first line of each one's reason."""
        lost = (self.tab.outcomes.get(test, ("not run", "")) for test in self.native.passed - self.tab.passed)
        return Counter(f"{result} {reason}".partition("\n")[0].strip()[:140] for result, reason in lost)


def table(comparisons: list[SuiteComparison], target: float) -> str:
    """The results as Markdown."""
    rows = [
        f"| {each.name} | {len(each.native.passed):,} | {len(each.native.passed & each.tab.passed):,} "
        f"| {int(each.share * 1000) / 10}% |"
        for each in comparisons
    ]
    reached = sum(each.share >= target for each in comparisons)
    return "\n".join(
        [
            "| Package | Pass natively | Of those, pass in the tab | Share |",
            "|---|---|---|---|",
            *rows,
            f"\n{reached} of {len(comparisons)} reach {target:.0%}.",
        ]
    )
