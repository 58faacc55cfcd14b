"""bench/report: writes saved results between the markers of the docs' page, and draws the chart."""

import argparse
import json
import re
import sys
from pathlib import Path
from typing import Any

from .cases import BENCH
from .chart import chart
from .command import RESULTS
from .goals import goals_table
from .tables import SECTIONS, speed_ups

PAGE = BENCH.parent / "docs/benchmarks.md"
MARKED = re.compile(r"(<!-- results: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
CHARTED = {
    "engine": "Engine",
    "held-out": "Engine, held-out data",
    "capture": "Reading a database",
    "pipeline": "Whole pipeline",
}
CHART_CAPTION = "Speed against Flink in each case; the tables below have the figures"


def _machines(results: dict[str, Any]) -> str:
    commands: dict[str, set[str]] = {}
    for name, part in results.items():
        commands.setdefault(part["machine"], set()).add(f"`bench/{name.split()[0]}`")
    return "; and on ".join(
        machine + f", for {' and '.join(sorted(names))}" * (len(commands) > 1)
        for machine, names in commands.items()
    )


def write(results: dict[str, Any], page: Path) -> None:
    sections: dict[str, dict[str, Any]] = {name: {} for name in SECTIONS}
    for part in results.values():
        for section, name, figures in part["rows"]:
            sections[section][name] = figures
    texts = {
        name: SECTIONS[name](rows) if rows else "Not measured." for name, rows in sections.items()
    }
    if not sections["failures"]:
        texts["failures"] = "No comparison of results failed."
    image = page.with_suffix(".svg")
    texts["summary"] = f"Measured on {_machines(results)}.\n\n{goals_table(sections)}"
    ratios = {title: speed_ups(sections[name]) for name, title in CHARTED.items()}
    if any(ratios.values()):
        image.write_text(chart(ratios))
        texts["summary"] += f"\n\n![{CHART_CAPTION}]({image.name})"
    page.write_text(MARKED.sub(lambda at: f"{at[1]}\n{texts[at[2]]}\n\n{at[3]}", page.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/report", description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default=RESULTS)
    parser.add_argument("--page", type=Path, default=PAGE, help="default: docs/benchmarks.md")
    args = parser.parse_args()
    if not args.results.exists():
        sys.exit(f"{args.results} does not exist. Run a benchmark with --save first.")
    write(json.loads(args.results.read_text()), args.page)


if __name__ == "__main__":
    main()
