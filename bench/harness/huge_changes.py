"""One job on PostgreSQL through a huge transaction, a huge fan-out, restarts and idling."""

import signal
import time

from testbed.postgres import Postgres

from .cases import DISCARD, fresh_script
from .command import Rows
from .engines import MILLRACE
from .job import Job, started
from .pipeline.feeds import PostgresFeed, job_script
from .pipeline.shop import POSTGRES_SETTINGS, Shop, new_shop, order_id, product_id
from .processes import disk_mib, forget_peak, is_at_rest, peak_mib
from .tables import fact

CAPPED = (
    "{wall_s:.1f} s, peak {peak_mib:.0f} MiB ({of_cap:.2f} of the cap), "
    "{state_mib:,.0f} MiB on disk"
)
TIMEOUT_S = 900
IDLE_S = 5
REST_S = 0.25
# Shows when, and with which values, the first order is written.
PROBE = f"""
CREATE TABLE probe (name STRING, quantity INT) WITH ('connector' = 'print');
INSERT INTO probe SELECT p.product_name, o.quantity
FROM orders o JOIN products p ON o.product_id = p.product_id WHERE o.order_id = '{order_id(0)}';
"""
PROBED_ROW = f"""
SELECT '+I[' || product_name || ', ' || quantity || ']'
FROM orders JOIN products USING (product_id) WHERE order_id = '{order_id(0)}'"""
# Every second order is of the first product.
ORDERS = """
INSERT INTO orders
SELECT 'O' || lpad(n::text, 9, '0'), '2025-04-27 10:00:00', 'CUST' || mod(n * 7919, 100000),
       'P' || lpad((mod(n, 2) * (1 + mod(n * 104729, {products} - 1)))::text, 7, '0'),
       1 + mod(n, 9), mod(n * 31, 2000000)::float8 / 100
FROM generate_series(0::bigint, {orders} - 1) n"""
RENAME = f"UPDATE products SET product_name = 'renamed' WHERE product_id = '{product_id(0)}'"


def _absorb(shop: Shop, job: Job, statement: str, writes: int) -> dict[str, float]:
    """From the commit until the job has delivered exactly `writes` more. The peak of memory
    is read once it has also come to rest."""
    before = job.count("writes_delivered")
    forget_peak(job.pid)
    shop.connection.execute(statement)
    stopwatch = job.stopwatch()
    job.wait_for_printed(shop.value(PROBED_ROW))
    wall_s = job.until_delivered(stopwatch)["wall_s"]
    job.wait_until(lambda: is_at_rest(job.pid, REST_S), "the job to rest", 0)
    figures = {"wall_s": wall_s, "peak_mib": peak_mib(job.pid)}
    # The probe adds an insert, and for an update also a delete.
    if (delivered := job.count("writes_delivered") - before) not in (writes + 1, writes + 2):
        raise job.failure(f"The job delivered {delivered} writes for {writes} documents.")
    return figures


def _restart_s(shop: Shop, job: Job, how: signal.Signals) -> float:
    job.end(how)
    shop.change(0)
    row, start = shop.value(PROBED_ROW), time.monotonic()
    job.start()
    job.wait_for_printed(row)
    return time.monotonic() - start


def _idle_share(job: Job) -> float:
    job.wait_until(lambda: is_at_rest(job.pid, 1), "the job to rest")
    stopwatch = job.stopwatch()
    time.sleep(IDLE_S)
    idle = stopwatch()
    job.require_running()
    return idle["cpu_s"] / idle["wall_s"]


def _steps(shop: Shop, job: Job, cap_mib: int) -> Rows:
    job.wait_until(lambda: shop.has_streaming_slot() and is_at_rest(job.pid, REST_S), "the load")
    half = (shop.orders + 1) // 2
    insert = ORDERS.format(orders=shop.orders, products=shop.products)
    for name, statement, writes in (
        (f"One transaction of {shop.orders:,} rows", insert, shop.orders),
        (f"One rename that touches {half:,} documents", RENAME, half),
    ):
        figures = _absorb(shop, job, statement, writes)
        figures |= {"of_cap": figures["peak_mib"] / cap_mib, "state_mib": disk_mib(job.log.parent)}
        yield "scale", f"{name}, in {cap_mib} MiB", fact(CAPPED, **figures)
    yield "scale", "Idle", fact("{idle_share:.1%} of a core", idle_share=_idle_share(job))
    for name, how in (("`kill -9`", signal.SIGKILL), ("a clean stop", signal.SIGTERM)):
        figure = fact("{restart_s:.2f} s", restart_s=_restart_s(shop, job, how))
        yield "scale", f"Start to first new write with {shop.orders:,} rows, after {name}", figure


def huge_changes(orders: float, cap_mib: int) -> Rows:
    with Postgres(POSTGRES_SETTINGS) as server, new_shop(server, orders) as shop:
        shop.fill_products()
        with (
            PostgresFeed(shop).sources(MILLRACE) as sources,
            fresh_script(job_script(sources, DISCARD) + PROBE) as script,
            started(script, f"--memory={cap_mib}m") as job,
        ):
            job.timeout_s = TIMEOUT_S
            yield from _steps(shop, job, cap_mib)
