"""The comparisons as bars, each as a share of its baseline."""

from collections.abc import Iterable
from html import escape

from bench.report import Row

LABELS, BARS, LINE = 470, 260, 24
WIDEST_RATIO = 2


def chart(rows: Iterable[Row]) -> str:
    shown = [row for row in rows if row.baseline and row.target and not row.is_growth]
    width, height, baseline = LABELS + BARS + 50, LINE * (len(shown) + 2), LABELS + BARS / WIDEST_RATIO
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" '
        'font-size="12"><rect width="100%" height="100%" fill="#fff"/>',
        f'<path d="M{baseline} {LINE}V{height - 8}" stroke="#8c959f" stroke-dasharray="3"/>',
        f'<text x="{baseline}" y="16" text-anchor="middle">baseline (red missed its target)</text>',
    ]
    for index, row in enumerate(shown, 1):
        ratio, y = row.ours / row.baseline, LINE * index + 8
        length = max(1, min(ratio, WIDEST_RATIO) / WIDEST_RATIO * BARS)
        colour = "#0969da" if row.met else "#cf222e"
        parts.append(
            f'<text x="{LABELS - 8}" y="{y + 12}" text-anchor="end">{escape(row.what)}</text>'
            f'<rect x="{LABELS}" y="{y}" width="{length:.0f}" height="16" fill="{colour}"/>'
            f'<text x="{LABELS + length + 5:.0f}" y="{y + 12}">{ratio:.2g}</text>'
        )
    return "\n".join([*parts, "</svg>\n"])
