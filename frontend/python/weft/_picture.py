"""Draws the library's DOT text of a plan as SVG, since a notebook's machine need not have Graphviz.

Each kernel is a band, in which each op stands to the right of its operands. Inputs stand at the left.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from html import escape

MOST_BOXES = 400
LETTER, LINE, PADDING, GAP = 6.6, 14, 6, 22

_TITLE = re.compile(r'\s*label="(.*?)";')
_BOX = re.compile(r'\s*(\w+) \[label="(.*?)"(?:, fillcolor="(#\w+)")?\];')
_ARROW = re.compile(r"\s*(\w+) -> (\w+);")


@dataclass
class _Box:
    lines: list[str]
    fill: str
    x: float = 0
    y: float = 0

    @property
    def width(self) -> float:
        return LETTER * max(map(len, self.lines)) + 2 * PADDING

    @property
    def height(self) -> float:
        return LINE * len(self.lines) + PADDING

    def svg(self) -> str:
        texts = (
            f'<text x="{self.x + self.width / 2:.0f}" y="{self.y + LINE * row:.0f}" text-anchor="middle">'
            f"{escape(line)}</text>"
            for row, line in enumerate(self.lines, 1)
        )
        return _rectangle(self.x, self.y, self.width, self.height, self.fill) + "".join(texts)


def _rectangle(x: float, y: float, width: float, height: float, fill: str) -> str:
    return (
        f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}" rx="5" fill="{fill}" stroke="#555"/>'
    )


def _arrow(source: _Box, target: _Box) -> str:
    x0, y0 = source.x + source.width, source.y + source.height / 2
    x1, y1 = target.x, target.y + target.height / 2
    bend = GAP if x1 > x0 else 3 * GAP
    # An arrow that passes other boxes arches over them.
    lift = 2 * GAP if x1 - x0 > 4 * GAP and abs(y1 - y0) < LINE else 0
    return (
        f'<path d="M{x0:.0f} {y0:.0f}C{x0 + bend:.0f} {y0 - lift:.0f} {x1 - bend:.0f} {y1 - lift:.0f} {x1 - 5:.0f} '
        f'{y1:.0f}" fill="none" stroke="#777"/><path d="M{x1:.0f} {y1:.0f}l-6 -3v6z" fill="#777"/>'
    )


class _Picture:
    def __init__(self, dot: str) -> None:
        self.bands: list[tuple[str, dict[str, _Box]]] = []
        self.inputs: dict[str, _Box] = {}
        self.sources: dict[str, list[str]] = defaultdict(list)
        for phase, graph in enumerate(dot.split("digraph")):
            for line in graph.splitlines():
                if title := _TITLE.match(line):
                    self.bands.append((title[1].replace("\\n", ": "), {}))
                elif box := _BOX.match(line):
                    home = self.inputs if box[1].startswith("in") else self.bands[-1][1]
                    home[f"{phase}{box[1]}"] = _Box(box[2].split("\\n"), box[3] or "white")
                elif arrow := _ARROW.match(line):
                    self.sources[f"{phase}{arrow[2]}"].append(f"{phase}{arrow[1]}")
        self.boxes = self.inputs | {name: box for _, band in self.bands for name, box in band.items()}

    def _place_band(self, band: dict[str, _Box], left: float, top: float) -> tuple[float, float]:
        """Returns its right and its bottom."""
        depths: dict[str, int] = {}
        columns: dict[int, list[_Box]] = defaultdict(list)
        for name, box in band.items():
            depths[name] = max((depths[source] + 1 for source in self.sources[name] if source in depths), default=0)
            columns[depths[name]].append(box)
        heights = {depth: sum(box.height + PADDING for box in column) for depth, column in columns.items()}
        height = max(heights.values(), default=0)
        for depth, column in sorted(columns.items()):
            y = top + (height - heights[depth]) / 2
            for box in column:
                box.x, box.y = left, y
                y += box.height + PADDING
            left += max(box.width for box in column) + GAP
        return left, top + height

    def svg(self) -> str:
        left = max((box.width + GAP for box in self.inputs.values()), default=0) + PADDING
        width, top, parts = left, float(PADDING), []
        for title, band in self.bands:
            right, bottom = self._place_band(band, left + GAP, top + 2 * GAP)
            right = max(right, left + LETTER * len(title) + GAP)
            parts.append(_rectangle(left, top, right - left, bottom - top + PADDING, "#e8f0fb"))
            parts.append(f'<text x="{left + PADDING:.0f}" y="{top + LINE + 2:.0f}">{escape(title)}</text>')
            width, top = max(width, right), bottom + GAP
        first_reader = {source: self.boxes[name] for name in reversed(self.boxes) for source in self.sources[name]}
        free = 0.0
        for name in sorted(self.inputs, key=lambda name: first_reader[name].y):
            box = self.inputs[name]
            box.x, box.y = PADDING, max(free, first_reader[name].y)
            free = box.y + box.height + PADDING
        parts += [_arrow(self.boxes[source], box) for name, box in self.boxes.items() for source in self.sources[name]]
        parts += [box.svg() for box in self.boxes.values()]
        width, height = width + 2 * GAP, max(top, free)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
            f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="monospace" font-size="11">{"".join(parts)}</svg>'
        )


def svg_of(dot: str) -> str | None:
    """None if there is nothing to draw, or too much to read."""
    picture = _Picture(dot)
    return picture.svg() if 0 < len(picture.boxes) <= MOST_BOXES else None
