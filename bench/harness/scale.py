"""bench/scale: state far beyond memory, huge changes, long runs, and what each thread costs."""

import argparse
import os
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from testbed.install import ToolError

from . import command
from .answer import duckdb_answer
from .cases import DISCARD, Case, fresh_script, keep_in, scratch
from .engines import middle, millrace_binary, run_flink, run_millrace
from .flink import FlinkJvm, tuned
from .generate import table_files
from .huge_changes import CAPPED, huge_changes
from .inputs import Inputs
from .job import started
from .processes import disk_mib, peak_mib, thread_cpu_s, threads_named
from .results import Table, final_table, require_same
from .tables import fact

MEMORY_MIB = 160
CAP_MIB_MIN = 16
NOTE_BYTES = 640
# The notes alone are ten times the memory.
NOTED = Case(
    "checksum-join",
    shape={"note": NOTE_BYTES},
    rows=MEMORY_MIB * 10 * 2**20 // NOTE_BYTES,
    lean=True,
)
RANKED = Case("checksum-top-n", tables="articles", data="articles", rows=300_000, lean=True)
# The allocator is set up differently from 512 MiB on.
CAPS_MIB = (MEMORY_MIB, 512, 1024)
# A heap for the records in flight, beside RocksDB's memory.
SMALL_JVM = ("-XX:+UseParallelGC", "-Xmx1g")
# Flink is stopped once it has taken so many times as long as millrace.
FLINK_TIME_MAX = 2
JOIN = Case("join", lean=True)
CHANGES_PER_ORDER = 1.555
# In memory and in the page cache.
BYTES_PER_ORDER = 1024
PASSES = 12


def _flink_in(case: Case, cap_mib: int, our_s: float, answer: Table) -> dict[str, object]:
    settings = tuned("flink-rocksdb") | {"taskmanager.memory.managed.size": f"{cap_mib}m"}
    limit_s = our_s * FLINK_TIME_MAX
    with (
        FlinkJvm(options=SMALL_JVM) as jvm,
        scratch() as output,
        fresh_script(Inputs().script(case, keep_in(output))) as script,
    ):
        try:
            theirs = run_flink(jvm, script, settings, limit_s)
        except TimeoutError:
            text = "more than {wall_s:.1f} s, when it was stopped"
            return fact(text, wall_s=limit_s, beyond_memory_min=FLINK_TIME_MAX)
        require_same(case.name, {"DuckDB": answer, "Flink": final_table(output)})
        text = "{wall_s:.1f} s ({beyond_memory:.1f} times as long), peak {peak_mib:.0f} MiB"
        ratio = theirs["wall_s"] / our_s
        return fact(text, **theirs, peak_mib=peak_mib(jvm.process.pid), beyond_memory=ratio)


def _scaled_cap(cap_mib: int, size: float) -> int:
    return max(CAP_MIB_MIN, round(cap_mib * size))


def _run_capped(case: Case, cap_mib: int, answer: Table) -> dict[str, float]:
    with scratch() as output, fresh_script(Inputs().script(case, keep_in(output))) as script:
        ours = run_millrace(script, f"--memory={cap_mib}m")
        require_same(case.name, {"DuckDB": answer, "millrace": final_table(output)})
        return ours | {"of_cap": ours["peak_mib"] / cap_mib, "state_mib": disk_mib(script.parent)}


def memory(args: argparse.Namespace) -> command.Rows:
    case, cap_mib = NOTED.scaled(args.size), _scaled_cap(MEMORY_MIB, args.size)
    name = f"Join with {case.rows * NOTE_BYTES / 2**20:,.0f} MiB of text in {cap_mib} MiB"
    answer = duckdb_answer(case)
    ours = _run_capped(case, cap_mib, answer)
    yield "scale", name, fact(CAPPED, **ours)
    if len(args.engines) > 1:
        name = "The same in Flink, with that memory for RocksDB and a 1 GiB heap"
        yield "scale", name, _flink_in(case, cap_mib, ours["wall_s"], answer)


def caps(args: argparse.Namespace) -> command.Rows:
    case = RANKED.scaled(args.size)
    answer = duckdb_answer(case)
    for cap_mib in sorted({_scaled_cap(cap_mib, args.size) for cap_mib in CAPS_MIB}):
        name = f"Top-N of {case.rows:,} rows of 3 KB, in {cap_mib:,} MiB"
        yield "scale", name, fact(CAPPED, **_run_capped(case, cap_mib, answer))


def growth(args: argparse.Namespace) -> command.Rows:
    def microseconds(case: Case) -> float:
        measured = []
        for _ in range(max(1, args.runs)):
            with fresh_script(Inputs().script(case)) as script:
                measured.append(run_millrace(script, touched_bytes=case.rows * BYTES_PER_ORDER))
        return middle(measured) * 1e6 / (case.rows * CHANGES_PER_ORDER)

    small, large = JOIN.scaled(args.size), JOIN.scaled(args.size * 10)
    small_us, large_us = microseconds(small), microseconds(large)
    text = "{small_us:.2f} µs, then {large_us:.2f} µs: {growth:+.0%}"
    figures = fact(text, small_us=small_us, large_us=large_us, growth=large_us / small_us - 1)
    yield "scale", f"Time per change, from {small.rows:,} to {large.rows:,} orders", figures


def disk(args: argparse.Namespace) -> command.Rows:
    """A running job gets the log again and again: each pass resets the rows and changes them."""
    case = JOIN.scaled(args.size)
    changes_per_pass = case.rows * CHANGES_PER_ORDER
    sizes_mib: list[float] = []
    with scratch() as folder:

        def watched(table: str) -> str:
            (folder / table).mkdir()
            return (
                f"'connector' = 'filesystem', 'path' = '{folder / table}', "
                "'source.monitor-interval' = '100ms'"
            )

        def has_read(changes: float) -> bool:
            sizes_mib.append(disk_mib(script.parent))
            return job.count("changes_read") >= changes and not job.pending_writes()

        with fresh_script(case.script(watched, DISCARD)) as script, started(script) as job:
            job.wait_until(lambda: bool(threads_named(job.pid, "source")), "the start")
            for number in range(1, PASSES + 1):
                for table in folder.iterdir():
                    for path in table_files(case, table.name).glob("part-*"):
                        (table / f"{number:02}-{path.name}").hardlink_to(path)
                job.wait_until(partial(has_read, changes_per_pass * number), f"pass {number}")
    count = len(sizes_mib)
    peaks = {f"q{n}": max(sizes_mib[count * n // 4 : count * (n + 1) // 4 + 1]) for n in range(4)}
    changes = changes_per_pass * PASSES
    name = f"Most disk used in each quarter of {changes:,.0f} changes to {case.rows:,} orders"
    yield "scale", name, fact("{q0:.0f}, {q1:.0f}, {q2:.0f} and {q3:.0f} MiB", **peaks)


def _thread_costs(script: Path) -> tuple[dict[str, list[float]], float]:
    """CPU seconds of the threads of each name, and of the whole process."""
    binary, threads = millrace_binary(), {}
    process = subprocess.Popen(
        [binary, "run", script], cwd=script.parent, stderr=subprocess.DEVNULL
    )
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        threads.update(thread_cpu_s(process.pid))
        time.sleep(0.01)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode != 0:
        raise ToolError(f"{binary} run {script} ended with status {process.returncode}.")
    stages = defaultdict(list)
    for thread, (name, cpu_s) in threads.items():
        if thread == process.pid:
            stages["engine"].append(cpu_s)
        elif name != Path(binary).name[:15]:
            stages[name].append(cpu_s)
    return stages, ended[2].ru_utime + ended[2].ru_stime


def stages(args: argparse.Namespace) -> command.Rows:
    case = replace(JOIN, lean=False).scaled(args.size)
    with fresh_script(Inputs().script(case)) as script:
        costs, total_s = _thread_costs(script)
    # Each write has a thread of its own, too brief to be sampled. They are counted as one.
    costs["commits and other unnamed threads"] = [total_s - sum(map(sum, costs.values()))]
    text = (
        "{cpu_s:.2f} CPU s, {share:.0%} of all; "
        "its busiest thread allows {limit:,.0f} changes a second"
    )
    for name, threads in sorted(costs.items(), key=lambda item: -max(item[1])):
        if (share := sum(threads) / total_s) >= 0.01:
            limit = round(case.rows * CHANGES_PER_ORDER / max(threads), -4)
            yield "stages", name, fact(text, cpu_s=sum(threads), share=share, limit=limit)


def postgres(args: argparse.Namespace) -> command.Rows:
    return huge_changes(10_000_000 * args.size, _scaled_cap(MEMORY_MIB, args.size))


PARTS = {part.__name__: part for part in (stages, growth, disk, memory, caps, postgres)}


def main() -> int:
    args = command.parse(command.parser("scale", "Measures millrace at its limits.", PARTS))
    parts = {name: partial(PARTS[name], args) for name in args.parts or PARTS}
    return command.run_parts("scale", parts, args)


if __name__ == "__main__":
    sys.exit(main())
