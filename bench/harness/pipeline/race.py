"""A first load and a stream of updates: by millrace, by Flink, and as ready-made requests."""

import time
from collections.abc import Sequence
from contextlib import suppress

from testbed.http import HttpError
from testbed.install import ToolError

from ..cases import fresh_script
from ..command import Rows
from ..engines import MILLRACE, Measurement, take_turns, touch_free_memory, warm_up
from ..flink import FlinkJvm, tuned_for_following
from ..job import Follower, Job, Stopwatch, following
from ..processes import CORES
from ..tables import REPLAY
from .feeds import PostgresFeed, job_script
from .index import BULK_ACTIONS, BULK_CONCURRENCY, FullSpeedOpenSearch, Index
from .shop import TRANSACTION_ROWS, Shop, order_id, product_id, require_right

# Flink's defaults, but for a shorter wait, and requests as large and as many as millrace's.
TUNED_SINK = (
    f", 'sink.bulk-flush.max-actions' = '{BULK_ACTIONS}', 'sink.bulk-flush.max-size' = '5mb', "
    f"'sink.bulk-flush.interval' = '100ms', 'sink.parallelism' = '{max(BULK_CONCURRENCY, CORES)}'"
)
# The index is compared once it has had no write for so long, and has failed after so long.
QUIET_S = 0.5
GIVE_UP_S = 30
# Asking takes CPU from the server, which the replay is spared.
POLL_PAUSE_S = 0.25


def learn_mapping(shop: Shop, index: Index) -> dict[str, object]:
    """What millrace creates, from a run over the shop while it is still empty. It is made strict,
    so that millrace may replace documents in an index that is created for it."""
    with (
        PostgresFeed(shop).sources(MILLRACE) as sources,
        fresh_script(job_script(sources, index.sink())) as script,
    ):
        Job(script).run_once()
    definition: dict[str, object] = {"mappings": index.mapping() | {"dynamic": "strict"}}
    index.request("DELETE")
    return definition


class Race:
    def __init__(self, feed: PostgresFeed, search: FullSpeedOpenSearch, jvm: FlinkJvm) -> None:
        self._feed = feed
        self._shop = feed.shop
        self._search = search
        self._index = Index(search.url, feed.name.lower())
        self._jvm = jvm
        self._definition = learn_mapping(self._shop, self._index)
        self._shop.fill()
        self._changed = self._shop.orders // 2
        self._renamed = f"product_id < '{product_id(self._shop.products // 50)}'"

    def warm_up(self, engines: Sequence[str]) -> None:
        warm_up([*engines, REPLAY], self._run)

    def rows(self, engines: Sequence[str], rounds: int) -> Rows:
        for phase, runs in take_turns([REPLAY, *engines], rounds, self._run).items():
            yield "pipeline", f"{self._feed.name} to OpenSearch, {phase}", runs

    def _run(self, engine: str) -> dict[str, Measurement]:
        self._shop.connection.execute("VACUUM orders, products")
        self._index.request("PUT", body=self._definition)
        try:
            return self._replay() if engine == REPLAY else self._follow(engine)
        finally:
            with suppress(HttpError):
                self._index.request("DELETE")

    def _update(self, feed: PostgresFeed) -> None:
        """Changes half of the orders, then renames a fiftieth of the products."""
        for first in range(0, self._changed, TRANSACTION_ROWS):
            last = min(first + TRANSACTION_ROWS, self._changed) - 1
            condition = f"new.order_id BETWEEN '{order_id(first)}' AND '{order_id(last)}'"
            feed.commit("orders", "quantity = new.quantity + 1", condition)
        feed.commit("products", "product_name = new.product_name || '+'", f"new.{self._renamed}")

    def _replay(self) -> dict[str, Measurement]:
        def timed(condition: str) -> Measurement:
            bodies = self._shop.bulk_requests(BULK_ACTIONS, condition)
            self._jvm.await_rest()
            touch_free_memory()
            start = time.monotonic()
            self._index.replay(bodies)
            ago_s = self._search.seconds_since_write(self._index)
            wall_s = time.monotonic() - start - ago_s
            require_right(self._shop, self._index)
            self._index.await_merges()
            return {"wall_s": wall_s}

        load = timed("true")
        self._index.compact()
        self._update(PostgresFeed(self._shop))
        changed = f"order_id < '{order_id(self._changed)}' OR {self._renamed}"
        return {"load": load, "updates": timed(changed)}

    def _follow(self, engine: str) -> dict[str, Measurement]:
        sink = self._index.sink() + TUNED_SINK * (engine != MILLRACE)
        settings = tuned_for_following(engine)
        with (
            self._feed.sources(engine) as sources,
            following(engine, job_script(sources, sink), self._jvm, settings) as job,
        ):
            load = self._until_right(job, job.stopwatch(), self._shop.orders)
            self._await_streaming(job)
            self._index.compact()
            before = self._index.writes()
            with job.frozen():
                self._update(self._feed)
            updates = self._until_right(job, job.stopwatch(), before + self._changed)
        return {"load": load, "updates": updates}

    def _await_streaming(self, job: Follower) -> None:
        """Flink turns from a snapshot to the log only at a checkpoint, which is not timed."""
        for table, change, condition in (
            ("orders", "quantity = new.quantity + 1", f"new.order_id = '{order_id(0)}'"),
            ("products", "product_name = new.product_name || '+'", f"new.{self._renamed}"),
        ):
            before = self._index.writes()
            self._feed.commit(table, change, condition)
            self._until_right(job, job.stopwatch(), before + 1, compare=False)

    def _until_right(
        self, job: Follower, stopwatch: Stopwatch, writes: int, compare: bool = True
    ) -> Measurement:
        """Measures until the last write, of at least `writes`, that makes the index right."""
        job.wait_until(lambda: self._index.writes() >= writes, f"{writes} writes", POLL_PAUSE_S)
        seen, measured = self._index.writes(), stopwatch()
        while (quiet_s := stopwatch()["wall_s"] - measured["wall_s"]) < GIVE_UP_S:
            time.sleep(POLL_PAUSE_S)
            job.require_running()
            if (now := self._index.writes()) != seen:
                seen, measured = now, stopwatch()
            elif quiet_s > QUIET_S:
                ago_s = self._search.seconds_since_write(self._index)
                wall_s = stopwatch()["wall_s"] - ago_s
                with suppress(ToolError):
                    if compare:
                        require_right(self._shop, self._index)
                    if self._index.writes() == seen:
                        self._index.await_merges()
                        return measured | {"wall_s": wall_s}
        raise job.failure(f"The index has {self._index.summary()}, not {self._shop.summary()}.")
