"""Draws groups of horizontal bars as SVG, on a white ground so that any theme can show it."""

from dataclasses import dataclass
from html import escape

WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 720, 170, 140, 64, 11, 9
COLOURS = ["#b0b7c0", "#1f6fd0", "#e39a2d"]


@dataclass(frozen=True)
class Bar:
    value: float
    label: str


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def bars(title: str, legend: list[str], groups: dict[str, list[Bar]]) -> str:
    """Each group has a bar for each entry of the legend, and a scale of its own."""
    step = len(legend) * BAR + GAP
    height = TOP + len(groups) * step + GAP
    parts = [
        box(0, 0, WIDTH, height, "#fff"),
        text(12, 22, title, ' font-size="14" font-weight="bold"'),
    ]
    for number, name in enumerate(legend):
        x = LEFT + number * 170
        parts += [box(x, 38, BAR, BAR, COLOURS[number]), text(x + BAR + 5, 48, name)]
    for row, (name, group) in enumerate(groups.items()):
        top = TOP + row * step
        parts.append(text(LEFT - 8, top + len(group) * BAR / 2 + 4, name, ' text-anchor="end"'))
        scale = (WIDTH - LEFT - RIGHT) / max(bar.value for bar in group)
        for number, bar in enumerate(group):
            y, length = top + number * BAR, bar.value * scale
            parts.append(box(LEFT, y, length, BAR - 1, COLOURS[number]))
            parts.append(text(LEFT + length + 4, y + 9, bar.label, ' font-size="10"'))
    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    font = 'font-family="sans-serif" font-size="12" fill="#222"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', *parts, "</svg>\n"]
    )
