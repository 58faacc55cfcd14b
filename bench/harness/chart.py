"""A bar chart of speed-ups, in SVG."""

from collections.abc import Iterator, Mapping
from html import escape

WIDTH = 760
LABELS_WIDTH = 290
BARS_WIDTH = 410
ROW = 20
TOP = 44

# It has its own background, since a page's theme may differ from the system's.
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.back { fill: #fff } .bar { fill: #0969da } .heading { font-weight: 600 }
.flink { stroke: #bc4c00; stroke-width: 1.5 } .key { fill: #bc4c00 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .back { fill: #0d1117 } .bar { fill: #4493f8 }
  .flink { stroke: #f0883e } .key { fill: #f0883e }
}"""
TITLE = "How many times as fast as tuned Flink"


def _group(title: str, ratios: Mapping[str, float], y: int, unit: float) -> Iterator[str]:
    yield f'<text class="heading" x="16" y="{y + 14}">{escape(title)}</text>'
    for place, (name, ratio) in enumerate(sorted(ratios.items(), key=lambda item: -item[1]), 1):
        top, length = y + place * ROW, ratio * unit
        figure_x = LABELS_WIDTH + max(length, unit) + 6
        yield (
            f'<text x="{LABELS_WIDTH - 8}" y="{top + 14}" text-anchor="end">{escape(name)}</text>'
            f'<rect class="bar" x="{LABELS_WIDTH}" y="{top + 3}" width="{length:.0f}" height="14"/>'
            f'<text x="{figure_x:.0f}" y="{top + 14}">{ratio:.1f}</text>'
        )


def chart(groups: Mapping[str, Mapping[str, float]]) -> str:
    unit = BARS_WIDTH / max([1, *(ratio for group in groups.values() for ratio in group.values())])
    shapes: list[str] = []
    y = TOP
    for title, ratios in groups.items():
        if ratios:
            shapes += _group(title, ratios, y, unit)
            y += (len(ratios) + 1) * ROW + 8
    level = round(LABELS_WIDTH + unit)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {y + 8}">',
        f"<title>{TITLE}</title><style>{STYLE}</style>",
        '<rect class="back" width="100%" height="100%" rx="6"/>',
        f'<text class="heading" x="16" y="26" style="font-size: 16px">{TITLE}</text>',
        *shapes,
        f'<line class="flink" x1="{level}" x2="{level}" y1="{TOP}" y2="{y}"/>',
        f'<text class="key" x="{level + 6}" y="{TOP + 14}">Flink = 1</text>',
        "</svg>\n",
    ]
    return "\n".join(lines)
