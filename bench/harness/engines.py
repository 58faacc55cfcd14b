"""Running one bounded script in one engine, from fresh state, and measuring it."""

import ctypes
import mmap
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from testbed.install import run

from .cases import BENCH
from .flink import BACKENDS, FlinkJvm
from .processes import CORES, cpu_s

MILLRACE = "millrace"
ENGINES = (MILLRACE, *BACKENDS)
TOUCHED_BYTES = 1 << 30

# Has wall_s, and where they are known cpu_s, peak_mib and round_trip_ns (see core_distance.py).
Measurement = dict[str, float]
Runs = dict[str, list[Measurement]]


def millrace_binary() -> str:
    return str(
        Path(os.environ.get("MILLRACE_BINARY") or BENCH.parent / "build/millrace").absolute()
    )


def touch_free_memory(size: int = TOUCHED_BYTES) -> None:
    """A virtual machine may give idle memory back to its host, and then stalls whoever touches it
    next. Flink's warm heap is spared that, so a new process is too."""
    with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)
        start, share = ctypes.addressof(ctypes.c_char.from_buffer(memory)), size // CORES
        with ThreadPoolExecutor(CORES) as pool:
            for core in range(CORES):
                pool.submit(ctypes.memset, start + core * share, 1, share)


def run_millrace(script: Path, *options: str, touched_bytes: int = TOUCHED_BYTES) -> Measurement:
    """GNU time is used because a child of this process would inherit its peak memory."""
    report = script.with_name("time.txt")
    timed = ["time", "--format=%U %S %M", f"--output={report}"]
    if touched_bytes:
        touch_free_memory(touched_bytes)
    start = time.monotonic()
    run([*timed, millrace_binary(), "run", script, *options], cwd=script.parent)
    wall_s = time.monotonic() - start
    user_s, system_s, peak_kib = map(float, report.read_text().split())
    return {"wall_s": wall_s, "cpu_s": user_s + system_s, "peak_mib": peak_kib / 1024}


def run_flink(
    jvm: FlinkJvm, script: Path, settings: Mapping[str, str], limit_s: float | None = None
) -> Measurement:
    with jvm.job(script, settings):
        start, before_s = time.monotonic(), cpu_s(jvm.process.pid)
        jvm.ask("await", limit_s=limit_s)
        return {"wall_s": time.monotonic() - start, "cpu_s": cpu_s(jvm.process.pid) - before_s}


def middle(runs: Sequence[Measurement], figure: str = "wall_s") -> float:
    return median(run[figure] for run in runs if figure in run)


def take_turns(
    engines: Sequence[str], rounds: int, measure: Callable[[str], Mapping[str, Measurement]]
) -> dict[str, Runs]:
    """`measure` runs one engine, and returns a measurement for each of its phases.

    The order is reversed every round. After the first, a Flink backend runs only while it is the
    faster in some phase.
    """
    phases: dict[str, Runs] = {}
    resting: set[str] = set()
    for done in range(rounds):
        for engine in (name for name in engines[:: (-1) ** done] if name not in resting):
            for phase, measurement in measure(engine).items():
                phases.setdefault(phase, {}).setdefault(engine, []).append(measurement)
                print(f"{phase}: {engine} took {measurement['wall_s']:.2f} s", file=sys.stderr)
        resting = BACKENDS.keys() - {best_flink(runs) for runs in phases.values()}
    return phases


def warm_up(engines: Sequence[str], measure: Callable[[str], object]) -> None:
    """Runs that are not timed, in which JVMs compile their code and servers fill their caches."""
    for engine in engines:
        print(f"Warming up: {engine}", file=sys.stderr)
        measure(engine)


def best_flink(runs: Runs) -> str | None:
    return min(BACKENDS.keys() & runs.keys(), key=lambda name: middle(runs[name]), default=None)
