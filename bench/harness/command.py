"""What the commands share: their arguments, running their parts, and saving the results."""

import argparse
import json
import os
import platform
import re
import sys
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from testbed.install import ToolError

from .cases import BENCH
from .engines import ENGINES, MILLRACE
from .processes import CORES
from .tables import SECTIONS

RESULTS = BENCH / "results.json"
# The rows of one part: a section of tables.SECTIONS, the row's name, and its figures.
Rows = Iterable[tuple[str, str, Any]]


def _positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError("must be above 0")
    return float(text)


def _count(text: str) -> int:
    if not text.isdigit():
        raise argparse.ArgumentTypeError("must be a whole number, 0 or more")
    return int(text)


def parser(
    name: str, description: str, parts: Collection[str], runs: int = 3
) -> argparse.ArgumentParser:
    def part(text: str) -> str:
        if text not in parts:
            raise argparse.ArgumentTypeError(f"{text} is not one of {', '.join(parts)}")
        return text

    result = argparse.ArgumentParser(prog=f"bench/{name}", description=description)
    add = result.add_argument
    add("parts", nargs="*", type=part, help=f"default: all of {', '.join(parts)}")
    add("--size", type=_positive, default=1, help="a factor for every input's size; default: 1")
    add("--runs", type=_count, default=runs, help=f"of each engine; default: {runs}")
    add(
        "--alone",
        dest="engines",
        action="store_const",
        const=(MILLRACE,),
        default=ENGINES,
        help="leave Flink out",
    )
    add(
        "--save",
        nargs="?",
        type=Path,
        const=RESULTS,
        metavar="FILE",
        help="merge the results into FILE; default: bench/results.json",
    )
    return result


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text())) if path.exists() else {}


def parse(arguments: argparse.ArgumentParser) -> argparse.Namespace:
    """Refuses now what could not be saved at the end."""
    args = arguments.parse_args()
    if args.save is None:
        return args
    if args.save.resolve() == RESULTS.resolve() and (args.size != 1 or args.engines != ENGINES):
        arguments.error("published results need the full size and Flink; give --save another FILE")
    if not args.save.parent.is_dir():
        arguments.error(f"there is no folder {args.save.parent}")
    try:
        _read(args.save)
    except (OSError, TypeError, ValueError) as error:
        arguments.error(f"{args.save} is not a file of results: {error}")
    return args


def _machine() -> str:
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    # A virtual machine may give several generations of processor one name.
    family = f" (family {cpu['cpu family']})" if "cpu family" in cpu else ""
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    model = cpu.get("model name", platform.machine())
    return f"{CORES} cores of {model}{family}, {memory_gib:.0f} GiB"


def _save(path: Path, part: str, rows: Rows, size: float) -> None:
    """Replaces all that the part gave before, so that a failure leaves no older figure behind."""
    results = _read(path)
    machine = _machine() + f", with inputs of {size:g} times the stated size" * (size != 1)
    results[part] = {"machine": machine, "rows": list(rows)}
    # Rounded, and a part on a line, to keep the file and its diffs small.
    rounded = json.loads(json.dumps(results), parse_float=lambda text: round(float(text), 4))
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in rounded.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def run_parts(name: str, parts: Mapping[str, Callable[[], Rows]], args: argparse.Namespace) -> int:
    """Prints the parts' tables and returns the exit status. A failure does not stop the others."""
    sections: dict[str, dict[str, Any]] = {}
    started = time.monotonic()
    for part, measure in parts.items():
        start = time.monotonic()
        try:
            rows = list(measure())
        except ToolError as error:
            print(f"{part}: {error}", file=sys.stderr)
            rows = [("failures", f"{name} {part}", str(error).splitlines()[0][:200])]
        for section, row, figures in rows:
            sections.setdefault(section, {})[row] = figures
        if args.save and rows:
            _save(args.save, f"{name} {part}", rows, args.size)
        print(f"{part}: done in {time.monotonic() - start:.0f} s", file=sys.stderr)
    for section, table in sections.items():
        print(SECTIONS[section](table), end="\n\n")
    print(f"bench/{name}: done in {time.monotonic() - started:.0f} s", file=sys.stderr)
    return int("failures" in sections)
