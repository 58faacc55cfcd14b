"""bench/pipeline: whole jobs into a real OpenSearch, checking every result."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from testbed.postgres import Postgres

from .. import command
from ..flink import FlinkJvm
from ..inputs import Inputs
from ..tables import fact
from .apart import apart
from .index import FullSpeedOpenSearch, Index
from .latency import latency
from .memory import memory
from .race import RACES, new_race
from .rig import Rig
from .shop import POSTGRES_SETTINGS, new_shop
from .steps import STEPS

ORDERS = 300_000
LATENCY_ORDERS = 50_000
PARTS = (*RACES, "latency", "operations", "memory", "apart")


def main() -> int:
    # The server's refreshes and merges make single runs differ widely.
    parser = command.parser("pipeline", "Measures a join into OpenSearch.", PARTS, runs=9)
    parser.add_argument("--seconds", type=float, default=6, help="for each latency; default: 6")
    args = command.parse(parser)
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(POSTGRES_SETTINGS))
        search = stack.enter_context(FullSpeedOpenSearch())
        jvm, inputs = stack.enter_context(FlinkJvm(cdc=True)), stack.enter_context(Inputs())
        raced: list[str] = []

        def race(part: str) -> command.Rows:
            with (
                new_shop(postgres, ORDERS * args.size) as shop,
                new_race(part, shop, inputs, search, jvm) as contest,
            ):
                # The first race has warmed most of Flink's other backend.
                contest.warm_up(args.engines[1::-1] if raced else args.engines[::-1])
                raced.append(part)
                yield from contest.rows(args.engines, args.runs)

        def latencies() -> command.Rows:
            with new_shop(postgres, LATENCY_ORDERS * args.size) as shop:
                index = Index(search.url, "latency")
                yield from latency(shop, index, jvm, args.seconds, len(args.engines) == 1)

        def operations() -> command.Rows:
            index = Index(search.url, "operations")
            with new_shop(postgres, ORDERS * args.size) as shop, Rig(shop, index) as rig:
                for step in STEPS.values():
                    yield from (("operations", name, fact(text)) for name, text in step(rig))

        def peak_memory() -> command.Rows:
            with new_shop(postgres, ORDERS * args.size) as shop:
                yield from memory(shop, Index(search.url, "memory"))

        known: dict[str, Callable[[], command.Rows]] = {
            **{part: partial(race, part) for part in RACES},
            "latency": latencies,
            "operations": operations,
            "memory": peak_memory,
            "apart": partial(apart, ORDERS * args.size, args.runs, jvm),
        }
        return command.run_parts("pipeline", {n: known[n] for n in args.parts or PARTS}, args)


sys.exit(main())
