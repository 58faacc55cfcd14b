"""The mysql-cdc connector on servers that the tests restart, purge and misconfigure."""

import random
import threading
import time
from contextlib import closing, contextmanager, suppress

import pymysql
import pytest

from support import eventually, eventually_equal
from support.mysql import Mirror, MysqlDatabase
from testbed.conda import MicromambaMissing
from testbed.mysql import MariaDB, MySQL

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'b')"
KINDS = {
    "mariadb": (MariaDB, {"log_bin_compress": "ON", "log_bin_compress_min_len": "10"}),
    "mysql": (MySQL, {}),
    "mysql-without-gtids": (MySQL, {"gtid_mode": "OFF", "binlog_checksum": "NONE"}),
}


def make_server(kind, settings=None, tls=False):
    server_class, own = KINDS[kind]
    try:
        return server_class({**own, **(settings or {})}, tls)
    except MicromambaMissing as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module", params=KINDS)
def server(request):
    with make_server(request.param, tls=True) as server:
        yield server


@pytest.fixture
def db(server):
    with MysqlDatabase(server) as database:
        yield database


def replicate(replica, primary, file=None, offset=None):
    """From a place in the primary's log, or else by GTID."""
    if isinstance(replica, MariaDB):
        command, word, by_gtid = "MASTER TO", "MASTER", "MASTER_USE_GTID = slave_pos"
    else:
        command, word = "REPLICATION SOURCE TO GET_SOURCE_PUBLIC_KEY = 1,", "SOURCE"
        by_gtid = "SOURCE_AUTO_POSITION = 1"
    start = f"{word}_LOG_FILE = '{file}', {word}_LOG_POS = {offset}" if file else by_gtid
    replica.sql(f"""CHANGE {command} {word}_HOST = '{primary.host}', {word}_PORT = {primary.port},
        {word}_USER = '{primary.user}', {word}_PASSWORD = '{primary.password}', {start};
        START REPLICA""")


def numbers(count):
    """A table of n from 0 up, for a count of at most 100,000."""
    digit = "(" + " UNION ".join(f"SELECT {n} AS d" for n in range(10)) + ")"
    total = " + ".join(f"d{place}.d * {10**place}" for place in range(5))
    digits = ", ".join(f"{digit} d{place}" for place in range(5))
    return f"(SELECT {total} AS n FROM {digits} HAVING n < {count}) numbers"


@contextmanager
def random_writes(database, statements):
    done = threading.Event()

    def write():
        dice = random.Random(1)
        while not done.is_set():
            with suppress(pymysql.OperationalError), closing(database.connect(False)) as connection:
                while not done.wait(0.002):
                    for _ in range(dice.randint(1, 4)):
                        sql = dice.choice(statements)
                        connection.cursor().execute(
                            sql.format(dice.randrange(70000), dice.randrange(50))
                        )
                    connection.commit() if dice.random() < 0.9 else connection.rollback()
            done.wait(0.05)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
        assert writer.is_alive()
    finally:
        done.set()
        writer.join()


def test_ends_equal_to_the_database_after_kills_rotation_and_restarts(db, index, make_job):
    # Large enough for several ranges, by arithmetic and by asking the index.
    db.execute(f"""
        CREATE TABLE orders (id INT PRIMARY KEY, product INT, qty INT);
        CREATE TABLE products (code VARCHAR(9) CHARSET latin1 PRIMARY KEY, id INT, price INT,
            KEY (id));
        INSERT INTO orders SELECT n, n % 50, 1 FROM {numbers(70000)};
        INSERT INTO products SELECT CONCAT('é', n), n, 2 FROM {numbers(40000)}""")
    query = """SELECT p.id, SUM(o.qty * p.price) AS total FROM orders o
        JOIN products p ON o.product = p.id GROUP BY p.id
        UNION ALL SELECT -1, SUM(price) FROM products"""
    job = make_job(f"""
        CREATE TABLE orders (id INT, product INT, qty INT) {db.source("orders")};
        CREATE TABLE products (id INT, price INT) {db.source("products")};
        CREATE TABLE o (id INT, total INT, PRIMARY KEY (id) NOT ENFORCED) {index.sink()};
        INSERT INTO o {query}""")
    statements = [
        "UPDATE orders SET qty = qty + 1, product = {1} WHERE id = {0}",
        "UPDATE IGNORE orders SET id = 140000 - id WHERE id = {0}",
        "DELETE FROM orders WHERE id = {0}",
        "REPLACE INTO orders VALUES ({0}, {1}, 5)",
        "UPDATE IGNORE products SET code = 'a{0}' WHERE id = {0}",
    ]
    with random_writes(db, statements):
        job.start()
        eventually(index.count, job=job)
        for step in range(4):
            db.execute(
                f"FLUSH BINARY LOGS; UPDATE products SET price = price + 1 WHERE id = {step}"
            )
            if step % 2 == 0:
                job.kill()
                job.start()
            else:
                db.server.stop() if step == 1 else db.server.kill()
                db.server.start()
                db.reconnect()
            time.sleep(0.4)
    expected = {str(row["id"]): {**row, "total": int(row["total"])} for row in db.rows(query)}
    eventually_equal(index.documents, expected, job=job)


def test_a_table_without_a_key_meets_the_log_exactly(db, index, make_job):
    db.execute(
        f"CREATE TABLE t (n INT, KEY (n)); INSERT INTO t SELECT n % 50 FROM {numbers(25000)}"
    )
    job = make_job(f"""CREATE TABLE t (n INT) {db.source("t")};
        CREATE TABLE o (n INT, copies BIGINT, PRIMARY KEY (n) NOT ENFORCED) {index.sink()};
        INSERT INTO o SELECT n, COUNT(*) FROM t GROUP BY n""")
    with random_writes(
        db, ["INSERT INTO t VALUES ({1})", "UPDATE t SET n = 0 WHERE n = {1} LIMIT 1"]
    ):
        job.run_once()
    job.run_once()
    rows = db.rows("SELECT n, COUNT(*) AS copies FROM t GROUP BY n")
    assert index.documents() == {str(row["n"]): row for row in rows}


def test_steady_cascades_neither_show_an_orphan_nor_hold_the_job_up(db, proxy, index, make_job):
    products = ", ".join(f"({n}, 'kettle')" for n in range(51))
    db.execute(f"""CREATE TABLE products (id INT PRIMARY KEY, name TEXT);
        CREATE TABLE orders (id INT PRIMARY KEY, product INT,
            FOREIGN KEY (product) REFERENCES products (id) ON DELETE CASCADE);
        CREATE TABLE notes (id INT PRIMARY KEY, product INT,
            FOREIGN KEY (product) REFERENCES products (id) ON DELETE SET NULL);
        INSERT INTO products VALUES {products};
        INSERT INTO orders SELECT id, id FROM products; INSERT INTO notes SELECT * FROM orders""")
    query = """SELECT c.id, p.name FROM
        (SELECT * FROM orders UNION ALL SELECT -id - 1, product FROM notes WHERE product >= 0) c
        LEFT JOIN products p ON c.product = p.id"""
    job = make_job(f"""
        CREATE TABLE products (id INT, name STRING) {db.source("products")};
        CREATE TABLE orders (id INT, product INT) {db.source("orders")};
        CREATE TABLE notes (id INT, product INT) {db.source("notes")};
        CREATE TABLE o (id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED)
            {index.sink({"hosts": proxy.url})};
        INSERT INTO o {query}""")
    statements = [
        "DELETE FROM products WHERE id = {1}",
        "INSERT IGNORE INTO products VALUES ({1}, 'teapot')",
        "INSERT IGNORE INTO orders VALUES ({0}, {1})",
        "INSERT IGNORE INTO notes VALUES ({0}, {1})",
    ]
    with random_writes(db, statements):
        job.start()
        for name in "one", "two":
            db.execute(f"UPDATE products SET name = '{name}' WHERE id = 50")
            eventually_equal(lambda: index.get(50), {"id": 50, "name": name}, job=job)
    eventually_equal(index.documents, {str(row["id"]): row for row in db.rows(query)}, job=job)
    assert not any(b'"name":null' in request.body for request in proxy.requests)


def test_a_hole_in_the_log_stops_the_job_until_it_is_rebuilt(db, index, make_job):
    db.execute(TABLE)
    mirror = Mirror(db, index, make_job)
    mirror.job.run_once()
    db.execute("DELETE FROM t WHERE id = 1; FLUSH BINARY LOGS")
    newest = db.rows("SHOW BINARY LOGS")[-1]["Log_name"]

    def purge():  # A server keeps a file for a moment after it has left it.
        db.execute(f"PURGE BINARY LOGS TO '{newest}'")
        return db.value("SHOW BINARY LOGS") == newest

    eventually(purge)
    stderr = mirror.job.run_once(status=1).stderr
    assert "The job is at" in stderr
    assert "millrace rebuild" in stderr
    mirror.job.command("rebuild")
    assert mirror.values() == {2: "b"}

    db.execute("INSERT INTO t VALUES (3, 'c')")
    mirror.job.run_once()
    assert mirror.values() == {2: "b", 3: "c"}
    db.execute("DELETE FROM t WHERE id = 2")
    db.execute("RESET MASTER" if db.is_mariadb else "RESET BINARY LOGS AND GTIDS")
    assert "millrace rebuild" in mirror.job.run_once(status=1).stderr
    mirror.job.run_once("--resnapshot")
    assert mirror.values() == {3: "c"}


def test_tls(db, index, make_job):
    db.execute(TABLE)
    files = db.server.certificates
    db.execute(f"""CREATE USER {db.name} IDENTIFIED BY 'user-secret' REQUIRE X509;
        GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {db.name}""")
    options = {
        "username": db.name,
        "password": "user-secret",
        "debezium.database.ssl.mode": "verify_identity",
        "debezium.database.sslrootcert": files.ca,
        "debezium.database.sslcert": files.client_cert,
        "debezium.database.sslkey": files.client_key,
    }
    for change, message in [
        ({"debezium.database.sslrootcert": None}, "certificate"),
        ({"debezium.database.ssl.mode": "disabled"}, "Access denied"),
    ]:
        job = Mirror(db, index, make_job, options=options | change).job
        assert message in job.run_once(status=1).stderr
    mirror = Mirror(db, index, make_job, options=options)
    mirror.job.start()
    mirror.expect()
    db.execute("INSERT INTO t VALUES (3, 'c')")
    mirror.expect()
    mirror.job.stop()


def test_a_first_login_needs_no_tls(db, index, make_job):
    """caching_sha2_password then has to fetch the server's public key."""
    db.execute(f"""{TABLE}; CREATE USER {db.name} IDENTIFIED BY 'user-secret';
        GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {db.name}""")
    options = {"username": db.name, "password": "user-secret", "jdbc.properties.useSSL": False}
    mirror = Mirror(db, index, make_job, options=options)
    mirror.job.run_once()
    assert mirror.values() == {1: "a", 2: "b"}


def test_a_snapshot_waits_for_a_prepared_statement_and_needs_one_at_a_time(index, make_job):
    with (
        make_server("mariadb", {"max_prepared_stmt_count": "0"}) as server,
        MysqlDatabase(server) as db,
    ):
        db.execute(f"{TABLE}; INSERT INTO t VALUES (3, 'c')")
        db.execute("CREATE TABLE t2 LIKE t; INSERT INTO t2 VALUES (4, 'd')")
        mirror = Mirror(db, index, make_job, table="t2?")
        mirror.job.start()
        mirror.job.wait_for_stderr("Raise max_prepared_stmt_count")
        db.execute("SET GLOBAL max_prepared_stmt_count = 1")
        mirror.expect({1: "a", 2: "b", 3: "c", 4: "d"})


def test_check_names_the_settings_that_hide_changes(db, index, make_job):
    db.execute(f"{TABLE}; SET GLOBAL binlog_format = MIXED, GLOBAL binlog_row_image = MINIMAL")
    try:
        result = Mirror(db, index, make_job).job.command("check", status=1)
    finally:
        db.execute("SET GLOBAL binlog_format = ROW, GLOBAL binlog_row_image = FULL")
    assert "SET GLOBAL binlog_format = 'ROW'" in result.stdout + result.stderr
    assert "SET GLOBAL binlog_row_image = 'FULL'" in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("kind", "setting", "listed"),
    [("mariadb", "binlog_do_db", "shown"), ("mysql", "binlog_ignore_db", "hidden")],
)
def test_refuses_a_database_that_is_not_logged(kind, setting, listed, index, make_job):
    with make_server(kind, {setting: listed}) as server:
        hidden, shown = MysqlDatabase(server, "hidden"), MysqlDatabase(server, "shown")
        message = f"database hidden: {setting} is '{listed}'"
        hidden.execute(TABLE)
        assert message in Mirror(hidden, index, make_job).job.run_once(status=1).stderr
        shown.execute(TABLE)
        job = Mirror(shown, index, make_job).job
        job.command("check")
        shown.execute(
            "ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES hidden.t (id) ON DELETE CASCADE"
        )
        assert message in job.run_once(status=1).stderr


def test_a_server_that_ignores_the_case_of_names(index, make_job):
    with make_server("mariadb", {"lower_case_table_names": "1", "binlog_do_db": "shop"}) as server:
        database = MysqlDatabase(server, "shop")
        database.execute(TABLE)
        mirror = Mirror(database, index, make_job, table="T")
        mirror.job.run_once()
        database.execute("DELETE FROM Shop.T WHERE id = 1")
        mirror.job.run_once()
        assert mirror.values() == {2: "b"}


@pytest.mark.parametrize("kind", ["mariadb", "mysql"])
def test_a_writable_replica_cannot_hide_what_it_receives(kind, request, index, make_job):
    primary = request.getfixturevalue(kind)
    with MysqlDatabase(primary) as upstream:
        settings = {"server_id": "77", "replicate_wild_do_table": f"{upstream.name}.%"}
        if kind == "mysql":  # With GTIDs, the changes would show as purged from the log.
            settings |= {"log_replica_updates": "OFF", "gtid_mode": "OFF_PERMISSIVE"}
        with make_server(kind, settings) as server:
            replica = MysqlDatabase(server, upstream.name)
            for database in upstream, replica:
                database.execute(TABLE)
            mirror = Mirror(replica, index, make_job)
            mirror.job.run_once()

            replicate(server, primary, *upstream.end_of_log())
            upstream.execute("DELETE FROM t WHERE id = 1")
            eventually(lambda: replica.value("SELECT COUNT(*) FROM t") == 1)
            assert "_updates is 'OFF'" in mirror.job.run_once(status=1).stderr

            replica.execute("STOP REPLICA")
            assert "has been a replica" in mirror.job.run_once().stderr
            assert mirror.values() == {2: "b"}
            assert "again" not in mirror.job.run_once().stderr


def test_the_zone_of_the_servers_machine_must_agree_all_year(index, make_job, monkeypatch):
    monkeypatch.setenv("TZ", "Europe/London")
    with make_server("mariadb", {"default_time_zone": "SYSTEM"}) as server:
        database = MysqlDatabase(server)
        database.execute("CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL)")
        for zone, status in ("UTC", 1), ("GMT+01:00", 1), ("Europe/London", 0):
            job = make_job(f"""SET 'table.local-time-zone' = '{zone}';
                CREATE TABLE t (id INT, `at` TIMESTAMP(0)) {database.source("t")};
                CREATE TABLE o (id INT PRIMARY KEY NOT ENFORCED, `at` TIMESTAMP(0)) {index.sink()};
                INSERT INTO o SELECT * FROM t""")
            result = job.command("check", status=status)
            assert ("Set 'server-time-zone'" in result.stdout + result.stderr) == bool(status)


@pytest.mark.parametrize("kind", ["mariadb", "mysql"])
def test_goes_on_from_a_replica_by_gtid(kind, index, make_job):
    replica_settings = {"server_id": "2", "log_slave_updates": "ON", "log_bin": "other"}
    with make_server(kind) as primary, make_server(kind, replica_settings) as replica:
        replicate(replica, primary)
        database = MysqlDatabase(primary)
        database.execute(TABLE)
        Mirror(database, index, make_job).job.run_once()
        database.execute("DELETE FROM t WHERE id = 1; CREATE DATABASE arrived")
        eventually(lambda: "arrived" in replica.sql("SHOW DATABASES"))
        primary.kill()
        replica.sql(f"STOP REPLICA; INSERT INTO {database.name}.t VALUES (3, 'c')")
        mirror = Mirror(database, index, make_job, options={"port": replica.port})
        assert "again" not in mirror.job.run_once().stderr
        assert mirror.values() == {2: "b", 3: "c"}


def test_a_large_transaction_appears_whole_despite_a_kill(mariadb, proxy, index, make_job):
    with MysqlDatabase(mariadb) as database:
        database.execute("CREATE TABLE t (id INT PRIMARY KEY)")
        job = make_job(f"""CREATE TABLE t (id INT) {database.source("t")};
            CREATE TABLE o (k INT, n BIGINT, PRIMARY KEY (k) NOT ENFORCED)
                {index.sink({"hosts": proxy.url})};
            INSERT INTO o SELECT 1, COUNT(*) FROM t WHERE id >= 0 GROUP BY id >= 0""")
        job.run_once()
        job.start()
        database.execute("INSERT INTO t SELECT seq FROM seq_1_to_300000")
        time.sleep(0.1)
        job.kill()
        job.run_once()
    assert index.documents() == {"1": {"k": 1, "n": 300000}}
    assert all(
        b'"n":300000' in request.body
        for request in proxy.requests
        if b'"n":' in request.body and "_bulk" in request.path
    )
