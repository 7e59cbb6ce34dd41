"""Line plots with logarithmic axes, as SVG."""

import math
from dataclasses import dataclass
from html import escape

WIDTH, HEIGHT = 300, 230  # of a panel
LEFT, RIGHT, TOP, BOTTOM = 56, 286, 28, 188  # its axes
LEGEND = 28
COLUMNS = 3
# Okabe and Ito's colours, which the colour-blind tell apart too.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"]


@dataclass
class Panel:
    title: str
    x_label: str
    y_label: str
    lines: dict[str, dict[int, float]]


@dataclass
class Axis:
    low: int  # powers of ten
    high: float
    start: float  # pixels
    end: float

    def __call__(self, value: float) -> float:
        return round(self.start + (self.end - self.start) * (math.log10(value) - self.low) / (self.high - self.low), 1)

    def ticks(self) -> list[tuple[float, str]]:
        return [(self(10.0**power), decade(power)) for power in range(self.low, math.floor(self.high) + 1)]


def decade(power: int) -> str:
    if power < 3:
        return f"{10.0**power:g}"
    return f"{10 ** (power % 3)}{'kMGT'[power // 3 - 1]}"


def axis_for(values: list[float], start: float, end: float) -> Axis:
    low = math.floor(math.log10(min(values)))
    return Axis(low, max(low + 1, math.log10(max(values)) + 0.1), start, end)


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}"{attributes}>{escape(words)}</text>'


def draw_panel(panel: Panel, colours: dict[str, str]) -> list[str]:
    lines = {name: line for name, line in panel.lines.items() if line}
    x = axis_for([size for line in lines.values() for size in line], LEFT, RIGHT)
    y = axis_for([value for line in lines.values() for value in line.values()], BOTTOM, TOP)
    grid = [f"M{at} {TOP}V{BOTTOM}" for at, _ in x.ticks()] + [f"M{LEFT} {at}H{RIGHT}" for at, _ in y.ticks()]
    parts = [
        f'<path d="{"".join(grid)}" stroke="#ddd"/>',
        text((LEFT + RIGHT) / 2, TOP - 10, panel.title, ' font-weight="bold"'),
        text((LEFT + RIGHT) / 2, BOTTOM + 31, panel.x_label),
        text(-(TOP + BOTTOM) / 2, 15, panel.y_label, ' transform="rotate(-90)"'),
        *(text(at, BOTTOM + 15, label) for at, label in x.ticks()),
        *(text(LEFT - 5, round(at + 4, 1), label, ' text-anchor="end"') for at, label in y.ticks()),
    ]
    for name, line in lines.items():
        points = " ".join(f"{x(size)},{y(value)}" for size, value in line.items())
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colours[name]}" stroke-width="2"/>')
    return parts


def plot(panels: list[Panel]) -> str:
    """The panels in rows under one legend, or nothing if none has a point."""
    panels = [panel for panel in panels if any(panel.lines.values())]
    if not panels:
        return ""
    colours = dict(zip(panels[0].lines, COLOURS))
    named = [name for name in colours if any(panel.lines[name] for panel in panels)]
    width = max(WIDTH * min(len(panels), COLUMNS), LEFT + 100 * len(named))
    height = LEGEND + HEIGHT * math.ceil(len(panels) / COLUMNS)
    style = 'font-family="sans-serif" font-size="11" text-anchor="middle"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" {style}>',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for k, name in enumerate(named):
        parts.append(f'<path d="M{LEFT + 100 * k} 16h16" stroke="{colours[name]}" stroke-width="2"/>')
        parts.append(text(LEFT + 100 * k + 20, 20, name, ' text-anchor="start"'))
    for k, panel in enumerate(panels):
        corner = f"{k % COLUMNS * WIDTH} {LEGEND + k // COLUMNS * HEIGHT}"
        parts += [f'<g transform="translate({corner})">', *draw_panel(panel, colours), "</g>"]
    return "\n".join([*parts, "</svg>\n"])
