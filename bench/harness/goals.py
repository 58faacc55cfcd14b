"""The project's goals, judged against the results."""

from collections.abc import Callable, Iterator, Mapping
from random import Random
from statistics import geometric_mean, quantiles
from typing import Any, NamedTuple

from .engines import MILLRACE, Runs
from .tables import share_of_replay, speed_up, speed_ups, table

Sections = Mapping[str, Mapping[str, Any]]
TIMES = "{:.1f} times"
# A job this close to the replay has met the index's limit, whatever its ratio to Flink.
INDEX_LIMIT = 0.95
# Fewer runs say too little about their own spread.
RESAMPLED_RUNS_MIN = 5
RESAMPLINGS = 1000


class Goal(NamedTuple):
    measure: str
    result: float | None
    bound: float
    form: str = TIMES
    at_most: bool = False
    excused: bool = False
    qualifier: str = ""
    likely: tuple[float, float] | None = None

    def cells(self) -> list[str]:
        assert self.result is not None
        met = self.result <= self.bound if self.at_most else self.result >= self.bound
        verdict = "yes" if met else "at the index's limit" if self.excused else "**no**"
        result, bound = self.form.format(self.result), self.form.format(self.bound)
        if not met and result == bound:
            result = f"just {'over' if self.at_most else 'under'} {result}"
        if self.likely:
            low, high = self.likely
            result += (
                f" ({self.form.format(low).removesuffix(' times')} to {self.form.format(high)})"
            )
            if low < self.bound < high and not self.excused:
                verdict = "**too close to call**"
        bound = f"{'at most' if self.at_most else 'at least'} {bound}"
        return [self.measure, self.qualifier + result, bound, verdict]


BEYOND_MEMORY = Goal("State ten times the memory: speed against Flink on RocksDB", None, 1)
# The figures of bench/scale, by their names there.
SCALE = {
    "beyond_memory": BEYOND_MEMORY,
    "beyond_memory_min": BEYOND_MEMORY._replace(qualifier="more than "),
    "of_cap": Goal("Peak memory against `--memory`, at worst", None, 1.25, "{:.2f} times", True),
    "growth": Goal("Time per change, with ten times the rows", None, 0.5, "{:+.0%}", True),
    "restart_s": Goal("Restart to first write, ten million rows", None, 2, "{:.2f} s", True),
    "idle_share": Goal("CPU of an idle job", None, 0.01, "{:.1%}", True),
}


def _resampled(
    measure: str, runs: Runs, ratio: Callable[[Runs], float | None], bound: float, form: str
) -> Goal:
    """With the range that holds nine in ten of the ratios, when the runs are drawn anew."""
    goal = Goal(measure, ratio(runs), bound, form)
    if goal.result is None or len(runs[MILLRACE]) < RESAMPLED_RUNS_MIN:
        return goal
    draw = Random(0).choices
    drawn = (
        ratio({name: draw(measured, k=len(measured)) for name, measured in runs.items()})
        for _ in range(RESAMPLINGS)
    )
    low, *_, high = quantiles(filter(None, drawn), n=20)
    return goal._replace(likely=(low, high))


def _against_replay(name: str, runs: Runs) -> Goal:
    return _resampled(f"{name}: against the replay", runs, share_of_replay, 0.8, "{:.0%}")


def _goals(sections: Sections) -> Iterator[Goal]:
    if join := sections["engine"].get("join"):
        yield Goal("The join: speed against Flink", speed_up(join), 5)
        yield Goal("The join: Flink's CPU time against millrace's", speed_up(join, "cpu_s"), 8)
        yield Goal(
            "The join: Flink's peak memory against millrace's", speed_up(join, "peak_mib"), 4
        )
    if ratios := speed_ups({**sections["engine"], **sections["held-out"]}).values():
        yield Goal(f"Geometric mean of {len(ratios)} engine cases", geometric_mean(ratios), 5)
        yield Goal("The worst of them", min(ratios), 2)
    for name, runs in sections["pipeline"].items():
        against_flink = _resampled(f"{name}: against Flink", runs, speed_up, 2, TIMES)
        yield against_flink._replace(excused=share_of_replay(runs) >= INDEX_LIMIT)
        yield _against_replay(name, runs)
    for phase in ("load", "updates"):
        races = (runs for name, runs in sections["apart"].items() if name.endswith(phase))
        if worst := min(races, key=share_of_replay, default=None):
            yield _against_replay(f"The index on its own core, {phase}", worst)
    for name, row in sections["latency"].items():
        if "flink" in row:
            ratio = row["flink"]["p99_ms"] / row[MILLRACE]["p99_ms"]
            yield Goal(f"Latency, {name}: Flink's p99 against millrace's", ratio, 10)
    for name, runs in sections["capture"].items():
        if name.startswith("MySQL"):
            yield Goal(f"{name}: against Flink CDC", speed_up(runs), 3)
    for figure, goal in SCALE.items():
        found = (row[figure] for row in sections["scale"].values() if figure in row)
        yield goal._replace(result=max(found, default=None))


def goals_table(sections: Sections) -> str:
    rows = (goal.cells() for goal in _goals(sections) if goal.result is not None)
    return table(["Measure", "Result", "Goal", "Met"], rows)
