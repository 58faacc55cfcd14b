"""How long a change to memory takes from one core to another and back, sampled in the background.

A virtual machine's host moves its cores between processors that share a cache and ones that do
not. That changes the speed of a server whose threads share their data, whoever sends it work.
"""

import mmap
import os
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

ROUND_TRIP = "round_trip_ns"
# With the interpreter's time, cores that share a cache take about 160 ns, and others about 360.
NEAR_ROUND_TRIP_NS_MAX = 260
LIKE_ROUND_TRIP_NS = 75
PAUSE_S = 0.2
# The quickest group counts, since either process may lose its core for a while.
GROUPS = 3
TRIPS = 64


def placement(run: Mapping[str, float]) -> str | None:
    if ROUND_TRIP not in run:
        return None
    return "near" if run[ROUND_TRIP] <= NEAR_ROUND_TRIP_NS_MAX else "far"


class CoreDistance:
    def __init__(self, log: Path) -> None:
        self._log = log

    def during(self, start: float, wall_s: float) -> dict[str, float]:
        """The figure for a measurement, if there were samples. `start` is a monotonic time."""
        samples = (line.split() for line in self._log.read_text().split("\n")[:-1])
        trips_ns = [float(ns) for at, ns in samples if start <= float(at) <= start + wall_s]
        return {ROUND_TRIP: fmean(trips_ns)} if trips_ns else {}


@contextmanager
def watch_core_distance() -> Iterator[CoreDistance]:
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen([sys.executable, "-I", __file__], stdin=subprocess.PIPE, stdout=log),
    ):
        yield CoreDistance(Path(log.name))


def _rally(ball: mmap.mmap, side: int) -> float:
    start = time.perf_counter_ns()
    for _ in range(TRIPS):
        while ball[0] != side:
            pass
        ball[0] = 1 - side
    return (time.perf_counter_ns() - start) / TRIPS


def _sample(first_core: int, second_core: int) -> None:
    """Until standard input ends."""
    ball = mmap.mmap(-1, 1)
    calls, call = os.pipe()
    if os.fork() == 0:
        os.close(call)
        os.sched_setaffinity(0, [second_core])
        while os.read(calls, 1):
            for _ in range(GROUPS):
                _rally(ball, 1)
        return
    os.sched_setaffinity(0, [first_core])
    while not select.select([sys.stdin], [], [], PAUSE_S)[0]:
        os.write(call, b"!")
        print(time.monotonic(), min(_rally(ball, 0) for _ in range(GROUPS)), flush=True)


if __name__ == "__main__" and len(cores := sorted(os.sched_getaffinity(0))) > 1:
    _sample(cores[0], cores[1])
