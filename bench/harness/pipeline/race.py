"""A first load and a stream of updates: by millrace, by Flink, and as ready-made requests."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from testbed.http import HttpError
from testbed.install import ToolError

from ..cases import fresh_script
from ..command import Rows
from ..core_distance import CoreDistance, watch_core_distance
from ..engines import MILLRACE, Measurement, take_turns, warm_up
from ..flink import FlinkJvm, tuned_for_following
from ..inputs import Inputs
from ..job import Follower, Job, Stopwatch, following
from ..processes import CORES
from ..tables import REPLAY
from .feeds import KafkaFeed, PostgresFeed, job_script
from .index import BULK_ACTIONS, BULK_CONCURRENCY, FullSpeedOpenSearch, Index
from .shop import TRANSACTION_ROWS, Shop, order_id, product_id, require_right

# A source, and after a hyphen that the user has made the index.
RACES = ("postgres", "postgres-user", "kafka", "kafka-user")
# Flink's defaults, but for a shorter wait, and requests as large and as many as millrace's.
TUNED_SINK = (
    f", 'sink.bulk-flush.max-actions' = '{BULK_ACTIONS}', 'sink.bulk-flush.max-size' = '5mb', "
    f"'sink.bulk-flush.interval' = '100ms', 'sink.parallelism' = '{max(BULK_CONCURRENCY, CORES)}'"
)
# The index is asked only once it has had no write for so long, since that takes the server's CPU.
# It has failed after so long.
QUIET_S = 0.5
GIVE_UP_S = 30
POLL_PAUSE_S = 0.1
# Little more than a job takes. What it leaves is given back to a virtual machine's host within two
# seconds, and the disk waits meanwhile. The replay starts no process, and is fastest with none.
LOAD_TOUCHED_BYTES = 512 << 20
UPDATES_TOUCHED_BYTES = 160 << 20
NO_TIME = "The translog does not show the time of the last write."


# As people map it themselves. It admits other writers' fields, so every job has to keep those.
USERS_FIELDS = {
    **{name: {"type": "keyword"} for name in ("order_id", "product_id", "category_id")},
    "product_name": {"type": "text", "fields": {"raw": {"type": "keyword"}}},
    "quantity": {"type": "integer"},
    "price": {"type": "double"},
}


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
    def __init__(
        self,
        feed: PostgresFeed,
        search: FullSpeedOpenSearch,
        jvm: FlinkJvm,
        distance: CoreDistance,
        users_index: bool,
    ) -> None:
        self._feed = feed
        self._shop = feed.shop
        self._search = search
        self._index = Index(search.url, feed.name.lower())
        self._jvm = jvm
        self._distance = distance
        self._name = f"{feed.name} to " + ("the user's index" if users_index else "the job's index")
        self._definition = (
            {"mappings": {"properties": USERS_FIELDS}}
            if users_index
            else learn_mapping(self._shop, self._index)
        )
        self._shop.fill()
        self._changed = self._shop.orders // 2
        self._renamed = f"product_id < '{product_id(self._shop.products // 50)}'"

    def warm_up(self, engines: Sequence[str]) -> None:
        warm_up([*engines, REPLAY], self._run)

    def rows(self, engines: Sequence[str], rounds: int) -> Rows:
        for phase, runs in take_turns([REPLAY, *engines], rounds, self._run).items():
            yield "pipeline", f"{self._name}, {phase}", runs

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
            since_write_s = self._search.write_clock(self._index)
            self._jvm.await_rest()
            start = time.monotonic()
            self._index.replay(bodies)
            wall_s = time.monotonic() - start - since_write_s()
            if wall_s <= 0:
                raise ToolError(NO_TIME)
            require_right(self._shop, self._index)
            self._index.await_merges()
            return {"wall_s": wall_s} | self._distance.during(start, wall_s)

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
            following(
                engine, job_script(sources, sink), self._jvm, settings, LOAD_TOUCHED_BYTES
            ) as job,
        ):
            load = self._until_right(job, job.stopwatch(), self._shop.orders)
            self._await_streaming(job)
            self._index.compact()
            before = self._index.writes()
            with job.frozen(UPDATES_TOUCHED_BYTES):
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
            self._await_quiet(job, before + 1)

    def _await_quiet(
        self, job: Follower, writes: int, while_busy: Callable[[], None] = lambda: None
    ) -> float:
        """Waits for at least `writes` and then a pause. Returns the seconds since the last."""
        since_write_s = self._search.write_clock(self._index)

        def has_settled() -> bool:
            if since_write_s() < 2 * POLL_PAUSE_S:
                while_busy()
            return since_write_s() > QUIET_S and self._index.writes() >= writes

        job.wait_until(has_settled, f"{writes} writes", POLL_PAUSE_S)
        return since_write_s()

    def _until_right(self, job: Follower, stopwatch: Stopwatch, writes: int) -> Measurement:
        """Measures until the last write, of at least `writes`, that makes the index right."""
        start, measured = time.monotonic(), stopwatch()
        while True:
            quiet_s = self._await_quiet(job, writes, lambda: measured.update(stopwatch()))
            wall_s, seen = stopwatch()["wall_s"] - quiet_s, self._index.writes()
            if wall_s <= 0:
                raise ToolError(NO_TIME)
            try:
                require_right(self._shop, self._index)
            except ToolError as error:
                if quiet_s > GIVE_UP_S:
                    raise job.failure(str(error)) from None
                continue
            if self._index.writes() == seen:
                self._index.await_merges()
                return measured | {"wall_s": wall_s} | self._distance.during(start, wall_s)


@contextmanager
def new_race(
    part: str, shop: Shop, inputs: Inputs, search: FullSpeedOpenSearch, jvm: FlinkJvm
) -> Iterator[Race]:
    source, _, user = part.partition("-")
    feed = KafkaFeed(shop, inputs) if source == "kafka" else PostgresFeed(shop)
    with watch_core_distance() as distance:
        yield Race(feed, search, jvm, distance, users_index=bool(user))
