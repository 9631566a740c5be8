"""Draws docs/performance.svg from reports of `ingle bench --json`, named as arguments."""

import json
import sys
from pathlib import Path

COLOURS = {
    "Ingle": "#d9480f",
    "llama-server, its better mode": "#495057",
}
LEFT, LONGEST, BAR, GAP = 90, 500, 15, 14


def times(medians: dict[str, float]) -> list[float]:
    modes = [value for name, value in medians.items() if name != "ingle"]
    return [medians["ingle"], min(modes)]


def draw(results: list[dict]) -> str:
    shapes, y = [], 40
    for x, (name, colour) in zip((LEFT, LEFT + 80), COLOURS.items(), strict=True):
        shapes.append(f'<rect x="{x}" y="12" width="12" height="12" fill="{colour}"/>')
        shapes.append(f'<text x="{x + 18}" y="23">{name}</text>')
    shapes.append(f'<text x="{LEFT + 410}" y="23">Shorter is better</text>')
    for row in results:
        if row["floor"] is None or row["better"] != "lower":  # a rate would read backwards
            continue
        values = times(row["medians"])
        shapes.append(f'<text x="12" y="{y + 26}" font-weight="bold">{row["name"]}</text>')
        for value, colour in zip(values, COLOURS.values(), strict=True):
            width = round(LONGEST * value / max(values), 1)
            bar = f'x="{LEFT}" y="{y}" width="{width}" height="{BAR - 2}" fill="{colour}"'
            label = f'x="{LEFT + width + 6:.1f}" y="{y + 11}"'
            shapes.append(f"<rect {bar}/><text {label}>{value:.3g} {row['unit']}</text>")
            y += BAR
        y += GAP
    frame = f'width="700" height="{y}" font-family="sans-serif" font-size="12"'
    body = "\n".join(['<rect width="100%" height="100%" fill="white"/>', *shapes])
    return f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>\n{body}\n</svg>\n'


if __name__ == "__main__":
    chart = Path(__file__).parents[1] / "docs" / "performance.svg"
    reports = (json.loads(Path(file).read_text()) for file in sys.argv[1:])
    chart.write_text(draw([row for report in reports for row in report["results"]]))
