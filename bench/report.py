"""One row of results, and how rows are printed."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    what: str
    """With the baseline's name in brackets."""
    ours: float
    baseline: float | None
    unit: str
    target: str = ""
    met: bool | None = None
    is_growth: bool = False


def at_most(what: str, ours: float, baseline: float, unit: str, ratio: float) -> Row:
    return Row(what, ours, baseline, unit, f"≤ {ratio:g}×", ours <= ratio * baseline)


def under(what: str, ours: float, baseline: float | None, unit: str, limit: float) -> Row:
    return Row(what, ours, baseline, unit, f"≤ {limit:g} {unit}".strip(), ours <= limit)


def growth(what: str, large: float, small: float, unit: str) -> Row:
    """Ten times the work may cost ten times as much."""
    return Row(f"{what} (a tenth of it)", large, small, unit, "≤ 10×", large <= 10 * small, is_growth=True)


def table(rows: Iterable[Row]) -> str:
    """As Markdown."""
    lines = ["| What (baseline) | Ours | Baseline | Ratio | Target | Met |", "|---|--:|--:|--:|---|---|"]
    for row in sorted(rows, key=lambda row: row.is_growth):
        ours, baseline = (_figure(value, row.unit) for value in (row.ours, row.baseline))
        ratio = f"{row.ours / row.baseline:.3g}" if row.baseline else ""
        met = {True: "yes", False: "**no**", None: ""}[row.met]
        lines.append(f"| {' | '.join([row.what, ours, baseline, ratio, row.target, met])} |")
    return "\n".join(lines)


def _figure(value: float | None, unit: str) -> str:
    return "" if value is None else f"{value:{',.0f' if value >= 100 else '.3g'}} {unit}".strip()
