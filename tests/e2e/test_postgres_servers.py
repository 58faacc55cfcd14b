"""Behaviour that needs a server of the test's own: TLS, settings, restarts and restores."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support import Database, eventually
from support.jdbc import jdbc_table
from support.machine import Machine
from support.postgres_jobs import SHOP_TABLES, mirror_job, shop_job, slots, wait_for_released_slots
from support.relay import Relay
from testbed.certificates import Certificates
from testbed.postgres import Postgres

SENDER = "SELECT active_pid FROM pg_replication_slots WHERE slot_name = %s"


@pytest.fixture(scope="module")
def server():
    settings = {"wal_sender_timeout": "5s", "autovacuum": "off"}
    with Postgres(settings, tls=True) as server:
        yield server


@pytest.fixture
def database(server):
    with Database(server) as database:
        yield database


def test_idle_job_leaves_its_state_alone(database, make_shop):
    shop = make_shop().start()
    sender = database.value(SENDER, [database.slot])

    def state():
        files = (path for path in shop.job.state_dir.rglob("*") if path.is_file())
        return {path: path.stat().st_mtime_ns for path in files}

    def is_still():
        before = state()
        time.sleep(6)  # Longer than the interval at which an idle slot is moved.
        return state() == before

    eventually(is_still, job=shop.job)
    assert database.value(SENDER, [database.slot]) == sender


def test_tls_verifies_the_server_and_presents_a_certificate(server, database, make_shop, tmp_path):
    certificates = server.certificates
    key = Path(shutil.copy(certificates.client_key, tmp_path))
    key.chmod(0o600)
    tls = {
        "debezium.database.sslmode": "verify-full",
        "debezium.database.sslrootcert": Certificates(tmp_path / "stranger").ca,
        "debezium.database.sslcert": certificates.client_cert,
        "debezium.database.sslkey": key,
    }
    assert "certificate verify failed" in make_shop(products=tls).failure()

    tls["debezium.database.sslrootcert"] = certificates.ca
    make_shop(products=tls).start().apply("UPDATE orders SET qty = 3")
    sessions = database.rows("""
        SELECT DISTINCT ssl, client_dn FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
        WHERE application_name = 'millrace' AND datname = current_database()""")
    assert sessions == [{"ssl": True, "client_dn": "/CN=client"}]


def test_job_outlives_lost_connections_a_shutdown_and_a_crash(server, database, make_shop):
    shop = make_shop().start("--resnapshot")
    for backend in "walsender", "client backend":
        database.execute(
            """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
               WHERE application_name = 'millrace' AND backend_type = %s""",
            [backend],
        )
        shop.apply("UPDATE orders SET qty = qty + 1")
    for end in server.stop, server.kill:
        end()
        if end == server.stop:
            assert "database system is shut down" in server.log()
        server.start()
        database.reconnect()
        shop.apply("UPDATE orders SET qty = qty + 1")


def test_huge_transaction_is_published_whole_despite_a_kill(database, relay, make_job):
    rows = 100_000
    database.execute(f"""
        CREATE TABLE t (id int PRIMARY KEY, v int);
        INSERT INTO t SELECT g, 0 FROM generate_series(1, {rows}) g""")
    job = make_job(f"""
        CREATE TABLE t (id INT, v INT) {database.source("t", relay.options)};
        CREATE TABLE result (id INT, v INT) WITH ('connector' = 'print');
        INSERT INTO result SELECT * FROM t WHERE id IN (1, {rows}) AND v = 1""")
    job.run_once()
    database.execute("UPDATE t SET v = 1")
    with relay.hold("START_REPLICATION", answer_bytes=30 * rows) as is_held:
        job.start("--memory", "64m")
        eventually(is_held, job=job)
        time.sleep(1)  # Time enough to publish the part that has arrived.
        job.kill()
    assert job.stdout == ""
    again = job.run_once("--memory", "64m")
    assert again.stdout.splitlines() == ["+I[1, 1]", f"+I[{rows}, 1]"]
    assert "replication timeout" not in database.server.log()


def test_invalidated_slot_is_a_hole(database, make_shop):
    shop = make_shop()
    shop.catch_up()
    wait_for_released_slots(database)
    database.execute("DELETE FROM orders")
    database.execute("ALTER SYSTEM SET max_slot_wal_keep_size = 0")
    database.execute("SELECT pg_reload_conf()")

    def is_lost():
        database.execute("UPDATE products SET name = name; SELECT pg_switch_wal()")
        database.execute("CHECKPOINT")
        return slots(database)[0]["wal_status"] == "lost"

    try:
        eventually(is_lost)
    finally:
        database.execute("ALTER SYSTEM RESET max_slot_wal_keep_size")
        database.execute("SELECT pg_reload_conf()")
    assert "was invalidated" in shop.failure()
    shop.catch_up("--resnapshot")
    database.execute("INSERT INTO orders VALUES (2, 7, 1)")
    shop.catch_up()


@pytest.mark.parametrize("reconnects", [False, True])
def test_server_restored_to_an_earlier_state_is_a_hole(index, make_job, reconnects):
    with Postgres() as server, Database(server) as database:
        database.execute(SHOP_TABLES)
        shop = shop_job(database, index, make_job)
        shop.catch_up()
        server.stop()
        backup = shutil.copytree(server.data_dir, server.directory / "backup")
        server.start()
        database.reconnect()
        database.execute("INSERT INTO orders SELECT g, 7, 1 FROM generate_series(2, 1000) g")
        shop.catch_up()

        server.stop()
        shutil.rmtree(server.data_dir)
        backup.rename(server.data_dir)
        server.start()
        database.reconnect()
        assert "replaced, restored or failed over" in shop.failure()
        if reconnects:
            resnapshot_and_reconnect_before_the_commit(database, index, make_job)
        else:
            shop.catch_up("--resnapshot")


def resnapshot_and_reconnect_before_the_commit(database, index, make_job):
    """The stored position is then still of the lost log, and must not be confirmed."""

    def senders():
        return database.rows("SELECT pid FROM pg_stat_replication WHERE state = 'streaming'")

    with Relay(database.server) as relay:
        shop = shop_job(database, index, make_job, None, relay.options, relay.options)
        machine = Machine(shop.job)
        with relay.hold("COPY") as held:
            shop.job.start("--resnapshot")
            eventually(held, job=shop.job)
            machine.set(syncs_wait=True)
        eventually(machine.has_waiting_sync, job=shop.job)
        [first] = eventually(senders, job=shop.job)
        database.execute("SELECT pg_terminate_backend(%s)", [first["pid"]])
        eventually(lambda: [sender for sender in senders() if sender != first], job=shop.job)
        machine.set(syncs_wait=False)
        shop.apply("UPDATE orders SET qty = 5")
        assert slots(database)[0]["lag"] >= 0


def test_money_has_the_digits_of_the_servers_currency(monkeypatch, index, make_job):
    server = Postgres({"lc_monetary": "is_IS"})  # A krona has no smaller unit.
    subprocess.run(
        ["localedef", "-i", "is_IS", "-f", "ISO-8859-1", server.directory / "is_IS"], check=True
    )
    monkeypatch.setenv("LOCPATH", str(server.directory))
    with server, Database(server) as database:
        database.execute("""CREATE TABLE t (id int PRIMARY KEY, v money);
            CREATE TABLE copy (LIKE t INCLUDING ALL); INSERT INTO t VALUES (1, 1250)""")
        query = "SELECT id, v::numeric::int AS v FROM t"
        mirror_job(database, index, make_job, query=query).catch_up()
        tables = "".join(
            jdbc_table(database, name, "id INT, v INT", "id") for name in ("t", "copy")
        )
        make_job(f"{tables} INSERT INTO `copy` SELECT * FROM t", "copy").run_once()
        assert database.value("SELECT v::numeric FROM copy") == 1250


def test_server_without_logical_log_serves_only_snapshots(index, make_job):
    with Postgres({"wal_level": "replica"}) as server, Database(server) as database:
        database.execute(SHOP_TABLES)
        assert "SET wal_level = logical" in shop_job(database, index, make_job).failure()
        once = {"scan.startup.mode": "snapshot"}
        shop_job(database, index, make_job, orders=once, products=once, name="once").catch_up()


def test_server_that_would_wait_for_the_job_is_refused(index, make_job):
    settings = {"synchronous_standby_names": "*", "synchronous_commit": "local"}
    with Postgres(settings) as server, Database(server) as database:
        database.execute(SHOP_TABLES)
        assert "real standbys by name" in shop_job(database, index, make_job).failure()
