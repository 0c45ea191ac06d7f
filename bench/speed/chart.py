"""Draws ratios as bars that grow from 1, on a logarithmic scale."""

import math
from xml.sax.saxutils import escape

from .page import times

LABELS, BARS, VALUES, ROW, MARGIN = 230, 380, 70, 20, 16
WIDTH = LABELS + BARS + VALUES
AHEAD, BEHIND = "#2b6cb0", "#c05621"


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(text)}</text>'


def _panel(title: str, ratios: dict[str, float], top: int) -> list[str]:
    base = 10 if max(ratios.values()) > 16 else 2
    logs = [math.log(ratio, base) for ratio in ratios.values()]
    low, high = math.floor(min(0, *logs)), math.ceil(max(1, *logs))
    bottom = top + ROW * (len(ratios) + 1)

    def place(log: float) -> float:
        return LABELS + BARS * (log - low) / (high - low)

    parts = [_text(MARGIN, top + 8, title, 'font-size="14" font-weight="bold"')]
    for tick in range(low, high + 1):
        x, colour = place(tick), "#ddd" if tick else "#555"
        parts.append(f'<path d="M{x:.1f} {top + ROW - 3}V{bottom}" stroke="{colour}"/>')
        parts.append(_text(x, bottom + 14, f"{base**tick:,g}×", 'text-anchor="middle" fill="#666"'))
    for row, (label, log) in enumerate(zip(ratios, logs, strict=True), 1):
        y, (left, right) = top + ROW * row, sorted((place(0), place(log)))
        colour = AHEAD if log >= 0 else BEHIND
        parts.append(f'<path d="M{left:.1f} {y}H{right:.1f}v14H{left:.1f}z" fill="{colour}"/>')
        parts.append(_text(LABELS - 8, y + 11, label, 'text-anchor="end"'))
        parts.append(_text(right + 5, y + 11, times(ratios[label])))
    return parts


def svg(panels: dict[str, dict[str, float]]) -> str:
    parts, top = [], MARGIN + 4
    for title, ratios in panels.items():
        parts += _panel(title, ratios, top)
        top += ROW * (len(ratios) + 3)
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top}" '
        'font-family="sans-serif" font-size="12" fill="#222">'
    )
    return "\n".join([head, f'<path d="M0 0H{WIDTH}V{top}H0z" fill="#fff"/>', *parts, "</svg>\n"])
