"""The results as Markdown tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from math import nan
from statistics import geometric_mean, median
from typing import Any

from .core_distance import LIKE_ROUND_TRIP_NS, ROUND_TRIP, placement
from .engines import MILLRACE, Measurement, Runs, best_flink, middle

REPLAY = "replay"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"|{'|'.join(row)}|" for row in [header, ["---"] * len(header), *rows])


def _without_empty_columns(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    filled = [at for at in range(len(header)) if any(line[at] for line in lines)]
    return table([header[at] for at in filled], ([line[at] for at in filled] for line in lines))


def _like_ratios(
    theirs: Sequence[Measurement], ours: Sequence[Measurement], figure: str = "wall_s"
) -> list[float]:
    """Of every two runs whose cores are known to have been equally far apart."""
    return [
        their[figure] / our[figure]
        for their, our in product(theirs, ours)
        if abs(their.get(ROUND_TRIP, nan) - our.get(ROUND_TRIP, nan)) <= LIKE_ROUND_TRIP_NS
    ]


def _ratio(
    theirs: Sequence[Measurement], ours: Sequence[Measurement], figure: str = "wall_s"
) -> float:
    return median(
        _like_ratios(theirs, ours, figure) or [middle(theirs, figure) / middle(ours, figure)]
    )


def speed_up(runs: Runs, figure: str = "wall_s") -> float | None:
    """How many times more Flink needs, with the backend that needs the least."""
    rivals = [
        measured
        for name, measured in runs.items()
        if name.startswith("flink") and any(figure in run for run in measured)
    ]
    best = min(rivals, key=partial(middle, figure=figure), default=None)
    return _ratio(best, runs[MILLRACE], figure) if best else None


def speed_ups(rows: Mapping[str, Runs]) -> dict[str, float]:
    return {name: ratio for name, runs in rows.items() if (ratio := speed_up(runs))}


def share_of_replay(runs: Runs) -> float:
    return _ratio(runs[REPLAY], runs[MILLRACE])


def _wall(runs: Sequence[Measurement]) -> str:
    walls = sorted(run["wall_s"] for run in runs)
    spread = f" ({walls[0]:.2f} to {walls[-1]:.2f})" if len(walls) > 1 else ""
    return f"{middle(runs):.2f}{spread}" if runs else ""


def _both(runs: Runs, figure: str, digits: int) -> str:
    known = (runs.get(name or "", []) for name in (MILLRACE, best_flink(runs)))
    return ", ".join(
        f"{middle(measured, figure):.{digits}f}"
        for measured in known
        if any(figure in run for run in measured)
    )


def _race(rows: Mapping[str, Runs], replay: bool = False) -> str:
    header = ["Case", "millrace, s", "Flink heap, s", "Flink RocksDB, s", "Times as fast"]
    header += [
        "CPU s: millrace, Flink" if speed_ups(rows) else "CPU s",
        *(["Replay, s", "Of its speed"] if replay else ["Peak MiB"]),
    ]
    lines = []
    for name, runs in rows.items():
        ratio = speed_up(runs)
        walls = [
            _wall(runs.get(engine, [])) for engine in (MILLRACE, "flink-heap", "flink-rocksdb")
        ]
        line = [name, *walls, f"{ratio:.1f}" if ratio else ""]
        line.append(_both(runs, "cpu_s", 2))
        if replay:
            line += [_wall(runs[REPLAY]), f"{share_of_replay(runs):.0%}"]
        else:
            line.append(_both(runs, "peak_mib", 0))
        lines.append(line)
    return _without_empty_columns(header, lines)


def _by_placement(rows: Mapping[str, Runs]) -> str:
    """Pools the cases, since one has few runs in each placement."""

    def line(phase: str, place: str) -> list[str]:
        count = 0
        pooled: tuple[list[float], ...] = ([], [], [])
        for runs in (runs for name, runs in rows.items() if name.endswith(phase)):
            ours, replay, flink = (
                [run for run in runs.get(name or "", []) if placement(run) == place]
                for name in (MILLRACE, REPLAY, best_flink(runs))
            )
            count += len(ours)
            pairs = ((flink, ours), (replay, ours), (flink, replay))
            for ratios, pair in zip(pooled, pairs, strict=True):
                ratios += _like_ratios(*pair)
        cells = zip(pooled, ("{:.2f}", "{:.0%}", "{:.2f}"), strict=True)
        shown = (form.format(median(ratios)) if ratios else "" for ratios, form in cells)
        return [phase.capitalize(), place, str(count), *shown]

    header = ["Phase, in all cases", "Cores", "Runs of millrace", "Times as fast as Flink"]
    header += ["Of the replay's speed", "The replay, times as fast as Flink"]
    lines = (line(*which) for which in product(("load", "updates"), ("near", "far")))
    measured = [one for one in lines if one[2] != "0"]
    return _without_empty_columns(header, measured) if measured else ""


def _pipeline(rows: Mapping[str, Runs]) -> str:
    return f"{_race(rows, replay=True)}\n\n{_by_placement(rows)}"


def _cases(rows: Mapping[str, Runs]) -> str:
    if not (ratios := speed_ups(rows)):
        return _race(rows)
    worst = min(ratios, key=ratios.__getitem__)
    return (
        f"{_race(rows)}\n\nGeometric mean of these {len(ratios)}: "
        f"{geometric_mean(ratios.values()):.1f} times. Worst: {worst}, {ratios[worst]:.1f} times."
    )


def _latency(rows: Mapping[str, Mapping[str, Measurement]]) -> str:
    cell = "p50 {p50_ms:.1f}, p99 {p99_ms:.1f}, of {samples:.0f}, at {per_second:,.0f} changes/s"
    return table(
        ["Commit to readable by id", "millrace, ms", "Flink with its defaults, ms"],
        (
            [name, *(cell.format(**row[one]) if one in row else "" for one in (MILLRACE, "flink"))]
            for name, row in rows.items()
        ),
    )


def _facts(rows: Mapping[str, Mapping[str, Any]]) -> str:
    return table(["Measure", "Result"], ([n, r["text"].format(**r)] for n, r in rows.items()))


def fact(text: str, **figures: float) -> dict[str, object]:
    """Figures, and the format string that shows them."""
    return {"text": text, **figures}


def _failures(rows: Mapping[str, str]) -> str:
    return table(["Failed", "Why"], ([name, why.replace("|", "/")] for name, why in rows.items()))


SECTIONS: dict[str, Callable[[Any], str]] = {
    "engine": _cases,
    "held-out": _cases,
    "pipeline": _pipeline,
    "apart": partial(_race, replay=True),
    "latency": _latency,
    "capture": _race,
    "operations": _facts,
    "scale": _facts,
    "stages": _facts,
    "failures": _failures,
}
