"""One row of results, and how rows are printed."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    what: str
    ours: float
    baseline: float
    unit: str
    target: str
    met: bool


def table(rows: Iterable[Row]) -> str:
    """As Markdown."""
    lines = ["| What | Ours | Baseline | Ratio | Target | Met |", "|---|--:|--:|--:|---|---|"]
    for row in rows:
        ours, baseline = (f"{_figure(value)} {row.unit}" for value in (row.ours, row.baseline))
        ratio = f"{row.ours / row.baseline:.2g}" if row.baseline else ""
        met = "yes" if row.met else "NO"
        lines.append(f"| {' | '.join([row.what, ours, baseline, ratio, row.target, met])} |")
    return "\n".join(lines)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
