"""The database, the job and the index together."""

import time
from contextlib import ExitStack, closing

from ..cases import fresh_script
from ..engines import MILLRACE
from ..job import Job
from .feeds import PostgresFeed, job_script
from .index import Index
from .shop import Shop, order_id, require_right

PROBE_PAUSE_S = 0.001
# Steps that watch single orders use the first ones, and live writes stay away from those.
PROBED_ORDERS = 100


class Rig(ExitStack):
    """The job is killed with the context."""

    def __init__(self, shop: Shop, index: Index, *run_options: str) -> None:
        super().__init__()
        self.shop = shop
        self.index = index
        self.slot = shop.slot("job")
        sources = self.enter_context(PostgresFeed(shop).sources(MILLRACE))
        script = self.enter_context(fresh_script(job_script(sources, index.sink())))
        self.job = Job(script, *run_options)
        self.callback(self.job.end)
        self.load_s: float | None = None

    def follow(self) -> None:
        """Leaves the job running and caught up, loading first if no step has done so."""
        if self.load_s is None:
            self.shop.fill()
            self.load_s = self.job.run_once()["wall_s"]
        self.job.start()
        self.probe()

    def probe(self, number: int = 0) -> float:
        """Changes an order, and returns the seconds until its document shows that."""
        start = time.monotonic()
        self.wait_for_quantity(number, self.shop.change(number))
        return time.monotonic() - start

    def wait_for_quantity(self, number: int, quantity: int) -> None:
        with closing(self.index.connect()) as connection:
            self.job.wait_until(
                lambda: self.index.quantity(connection, order_id(number)) == quantity,
                f"a change to {order_id(number)} to reach the index",
                PROBE_PAUSE_S,
            )

    def drain(self) -> None:
        """Returns when every change committed so far has been written."""
        self.probe()
        self.job.wait_until(lambda: self.job.pending_writes() == 0, "the pending writes")

    def require_right(self) -> None:
        require_right(self.shop, self.index)
