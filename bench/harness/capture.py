"""bench/capture: a database's snapshot and log into a discarding sink, beside Flink CDC."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from testbed.conda import conda_package
from testbed.mysql import MySQL
from testbed.postgres import Postgres

from . import command
from .cases import DISCARD
from .engines import MILLRACE, Measurement, take_turns, warm_up
from .flink import CDC_TUNING, FlinkJvm, tuned_for_following
from .job import Follower, following
from .pipeline.feeds import PostgresFeed
from .pipeline.shop import CHANGE, POSTGRES_SETTINGS, TRANSACTION_ROWS, new_shop, order_id
from .processes import CORES, await_rest

# So many that Flink needs 4 to 10 seconds, as in bench/run, for the slower phase at least.
ORDERS = {"mysql": 2_000_000, "postgres": 500_000}
TOTAL = "SUM(quantity + CHAR_LENGTH(customer_id))"

# `progress` prints a row only when the engine has reached one of the database's own answers.
SCRIPT = """
CREATE TABLE orders (
  order_id STRING PRIMARY KEY NOT ENFORCED, order_time TIMESTAMP(3), customer_id STRING,
  product_id STRING, quantity INT, price DOUBLE
) WITH ({source});
CREATE TABLE output WITH ({discard}) LIKE orders (EXCLUDING OPTIONS);
CREATE TABLE progress (total INT) WITH ('connector' = 'print');
INSERT INTO output SELECT * FROM orders;
INSERT INTO progress SELECT {total} FROM orders HAVING COUNT(*) = {orders} AND {total} IN {totals};
"""
# That row waits for the mini-batch, which a sum over all rows gains nothing from prolonging.
SHORT_MINI_BATCH = {"table.exec.mini-batch.allow-latency": "20ms"}

MYSQL_SETTINGS = {"innodb_buffer_pool_size": "1G", "default_time_zone": "+00:00"}
MYSQL_ORDERS = """
CREATE DATABASE shop; USE shop;
CREATE TABLE orders (order_id varchar(10) PRIMARY KEY, order_time datetime(3), customer_id text,
                     product_id text, quantity int, price double);
SET cte_max_recursion_depth = {orders}, sql_log_bin = 0;
INSERT INTO orders
WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {orders})
SELECT concat('O', lpad(n, 9, '0')), '2025-04-27 10:00:00', concat('CUST', n * 7919 % 100000),
       concat('P', lpad(n * 104729 % 50000, 7, '0')), 1 + n % 9, (100 + n * 31 % 1999901) / 100
FROM numbers;
ANALYZE TABLE orders"""


class MySQL80(MySQL):
    """Flink CDC 3.5 cannot read 8.4, which lacks SHOW MASTER STATUS."""

    def __init__(self) -> None:
        super().__init__(MYSQL_SETTINGS)
        self._home = conda_package("mysql-8.0", "mysql-server=8.0")


@dataclass(frozen=True)
class Database:
    name: str
    orders: int
    # Runs statements, each in its own transaction and in any order. Gives what the last selects.
    run: Callable[[list[str]], object]
    source: Callable[[str], AbstractContextManager[str]]
    # Lets the server finish what writes have left it to do, which would slow the next phase.
    settle: Callable[[], None] = os.sync


@contextmanager
def postgres(orders: float) -> Iterator[Database]:
    with Postgres(POSTGRES_SETTINGS) as server, new_shop(server, orders) as shop:
        shop.fill()

        def run(statements: list[str]) -> object:
            cursor = [shop.connection.execute(statement) for statement in statements][-1]
            return cursor.description and cursor.fetchall()[0][0]

        @contextmanager
        def source(engine: str) -> Iterator[str]:
            run(["VACUUM orders"])
            with PostgresFeed(shop).sources(engine) as sources:
                yield sources["orders"]

        yield Database("PostgreSQL", shop.orders, run, source)


@contextmanager
def mysql(orders: float) -> Iterator[Database]:
    with MySQL80() as server:
        count = max(TRANSACTION_ROWS, round(orders))
        server.sql(MYSQL_ORDERS.format(orders=count))

        def run(statements: list[str]) -> object:
            # An argument of a command is limited to 128 KiB.
            groups = (statements[at : at + 500] for at in range(0, len(statements), 500))
            with ThreadPoolExecutor(CORES) as pool:
                return [*pool.map(server.sql, (";".join(["USE shop", *g]) for g in groups))][-1]

        @contextmanager
        def source(engine: str) -> Iterator[str]:
            yield (
                f"'connector' = 'mysql-cdc', 'hostname' = '{server.host}', "
                f"'port' = '{server.port}', 'username' = '{server.user}', "
                f"'password' = '{server.password}', 'database-name' = 'shop', "
                "'table-name' = 'orders', 'server-id' = '5400-5499', 'server-time-zone' = 'UTC'"
            ) + f", {CDC_TUNING}" * (engine != MILLRACE)

        def settle() -> None:
            await_rest(int(Path(server.sql("SELECT @@pid_file").strip()).read_text()))
            os.sync()

        yield Database("MySQL", count, run, source, settle)


def _until(job: Follower, total: int) -> Measurement:
    stopwatch = job.stopwatch()
    job.wait_for_printed(f"[{total}]")
    return job.until_delivered(stopwatch)


def _run(database: Database, jvm: FlinkJvm, engine: str) -> dict[str, Measurement]:
    loaded = int(str(database.run([f"SELECT {TOTAL} FROM orders"])))
    totals = (loaded, loaded + 1, loaded + 1 + database.orders)
    updates = [
        f"{CHANGE} BETWEEN '{order_id(first)}' AND '{order_id(first + TRANSACTION_ROWS - 1)}'"
        for first in range(0, database.orders, TRANSACTION_ROWS)
    ]
    with database.source(engine) as source:
        sql = SCRIPT.format(
            source=source, discard=DISCARD, total=TOTAL, orders=database.orders, totals=totals
        )
        database.settle()
        with following(engine, sql, jvm, tuned_for_following(engine) | SHORT_MINI_BATCH) as job:
            snapshot = _until(job, totals[0])
            database.run([f"{CHANGE} = '{order_id(0)}'"])
            _until(job, totals[1])  # Flink turns to the log only at a checkpoint.
            with job.frozen():
                database.run(updates)
                database.settle()
            return {"snapshot": snapshot, "stream": _until(job, totals[2])}


DATABASES = {"mysql": mysql, "postgres": postgres}


def measure(name: str, jvm: FlinkJvm, args: argparse.Namespace) -> command.Rows:
    # The job has one row of state, so there is no backend to choose.
    engines = args.engines[:2]
    with DATABASES[name](ORDERS[name] * args.size) as database:
        run = partial(_run, database, jvm)
        warm_up(engines[-1:], run)
        for phase, runs in take_turns(engines, args.runs, run).items():
            yield "capture", f"{database.name} {phase}", runs


def main() -> int:
    args = command.parse(command.parser("capture", "Times reading a database.", DATABASES))
    with FlinkJvm(cdc=True) as jvm:
        parts = {name: partial(measure, name, jvm, args) for name in args.parts or DATABASES}
        return command.run_parts("capture", parts, args)


if __name__ == "__main__":
    sys.exit(main())
