"""bench/run: the engines alone, from generated files and topics into a discarding sink."""

import argparse
import shlex
import sys
from contextlib import suppress
from functools import cache, partial

from testbed.install import cache_dir

from . import command
from .cases import Case, fresh_script, keep_in, load_cases, scratch
from .engines import (
    MILLRACE,
    Measurement,
    best_flink,
    millrace_binary,
    run_flink,
    run_millrace,
    take_turns,
)
from .flink import BACKENDS, FlinkJvm, tuned
from .inputs import Inputs
from .processes import peak_mib
from .results import final_table, require_same

# Only a JVM that has run nothing else shows what one job needs, and starting one takes long.
MEMORY_CASE = "join"
WARM_UP_SHARE = 0.2
# What wide-rows takes, with its files' pages.
LARGEST_CASE_BYTES = 3 << 30


def run_script(engine: str, sql: str, jvm: FlinkJvm, timed_size: float = 0) -> Measurement:
    if timed_size:
        jvm.await_rest()
    with fresh_script(sql) as script:
        if engine == MILLRACE:
            return run_millrace(
                script, touched_bytes=round(min(timed_size, 1) * LARGEST_CASE_BYTES)
            )
        return run_flink(jvm, script, tuned(engine))


@cache
def warm_up(jvm: FlinkJvm, inputs: Inputs, size: float) -> None:
    """Otherwise the backend that goes first would lose."""
    sql = inputs.script(Case("join").scaled(size * WARM_UP_SHARE))
    for engine in BACKENDS:
        run_script(engine, sql, jvm)


def compare(case: Case, inputs: Inputs, jvm: FlinkJvm) -> None:
    tables = {}
    for engine in ("flink-heap", MILLRACE):
        with scratch() as output:
            run_script(engine, inputs.script(case, keep_in(output)), jvm)
            tables[engine] = final_table(output)
    require_same(case.name, tables)
    print(f"{case.name}: both give the same {tables[MILLRACE].total()} rows", file=sys.stderr)


def measure(case: Case, inputs: Inputs, jvm: FlinkJvm, args: argparse.Namespace) -> command.Rows:
    if len(args.engines) > 1:
        compare(case.scaled(args.compare), inputs, jvm)
    if args.runs < 1:
        return
    if len(args.engines) > 1:
        warm_up(jvm, inputs, args.size)
    sql = inputs.script(case)
    runs = take_turns(
        args.engines, args.runs, lambda e: {case.name: run_script(e, sql, jvm, args.size)}
    )[case.name]
    if case.name == MEMORY_CASE and (best := best_flink(runs)):
        with FlinkJvm() as fresh:
            run_script(best, sql, fresh)
            runs[best][0]["peak_mib"] = peak_mib(fresh.process.pid)
    yield "held-out" if case.held_out else "engine", case.name, runs


def print_commands(cases: list[Case], inputs: Inputs) -> None:
    for case in cases:
        directory = cache_dir() / "bench-scripts"
        directory.mkdir(exist_ok=True)
        script, state = directory / f"{case.name}.sql", directory / f"{case.name}.state"
        script.write_text(inputs.script(case))
        run = [millrace_binary(), "run", str(script), "--state", str(state)]
        print(f"rm -rf {shlex.quote(str(state))}; {shlex.join(run)}", flush=True)
    if any(case.source == "kafka" for case in cases):
        with suppress(EOFError):
            input("The broker runs until you press Enter.")


def _share(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError("must be above 0 and at most 1")
    return float(text)


def main() -> int:
    known = load_cases()
    parser = command.parser("run", "Checks that millrace and Flink agree, then times both.", known)
    add = parser.add_argument
    add("--held-out", action="store_true", help="by default, also run the cases nobody tunes on")
    add("--compare", type=_share, default=1, help="the share of the input compared; default: 1")
    add("--command", action="store_true", help="only make the inputs and print millrace's commands")
    args = command.parse(parser)
    if args.runs == 0 and len(args.engines) == 1 and not args.command:
        parser.error("--runs 0 only compares, which needs Flink; leave out --alone")
    names = args.parts or [n for n, case in known.items() if args.held_out or not case.held_out]
    cases = [known[name].scaled(args.size) for name in names]
    with Inputs() as inputs, FlinkJvm() as jvm:
        if args.command:
            print_commands(cases, inputs)
            return 0
        parts = {case.name: partial(measure, case, inputs, jvm, args) for case in cases}
        return command.run_parts("run", parts, args)


if __name__ == "__main__":
    sys.exit(main())
