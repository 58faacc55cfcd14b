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
from .feeds import KafkaFeed, PostgresFeed
from .index import FullSpeedOpenSearch, Index
from .latency import latency
from .race import Race
from .rig import Rig
from .shop import POSTGRES_SETTINGS, new_shop
from .steps import STEPS

ORDERS = 300_000
LATENCY_ORDERS = 50_000
PARTS = ("postgres", "kafka", "latency", "operations")


def main() -> int:
    parser = command.parser("pipeline", "Measures a join into OpenSearch.", PARTS)
    parser.add_argument("--seconds", type=float, default=6, help="for each latency; default: 6")
    args = parser.parse_args()
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(POSTGRES_SETTINGS))
        search = stack.enter_context(FullSpeedOpenSearch())
        jvm, inputs = stack.enter_context(FlinkJvm(cdc=True)), stack.enter_context(Inputs())
        raced: list[str] = []

        def race(source: str) -> command.Rows:
            with new_shop(postgres, ORDERS * args.size) as shop:
                feed = KafkaFeed(shop, inputs) if source == "kafka" else PostgresFeed(shop)
                contest = Race(feed, search, jvm)
                # After the first race, only Flink's next source is cold.
                contest.warm_up(args.engines[1:2] if raced else args.engines[::-1])
                raced.append(source)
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

        known: dict[str, Callable[[], command.Rows]] = {
            "postgres": partial(race, "postgres"),
            "kafka": partial(race, "kafka"),
            "latency": latencies,
            "operations": operations,
        }
        return command.run_parts("pipeline", {n: known[n] for n in args.parts or PARTS}, args.save)


sys.exit(main())
