"""The mysql-cdc connector on the shared servers."""

import time
import uuid
from contextlib import closing, contextmanager

import pytest

from support import eventually_equal, unique_name
from support.mysql import Mirror, MysqlDatabase

TABLE = (
    "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20)); INSERT INTO t VALUES (1, 'a'), (2, 'b')"
)


@pytest.fixture
def mirror(mysql_database, index, make_job):
    mysql_database.execute(TABLE)
    return Mirror(mysql_database, index, make_job)


@pytest.fixture
def running(mirror):
    mirror.job.start()
    mirror.expect()
    return mirror


@contextmanager
def account(database, *grants):
    """Yields the options that log in as a new user."""
    name = unique_name("u")
    database.execute(f"CREATE USER {name} IDENTIFIED BY 'user-secret'")
    try:
        for grant in grants:
            database.execute(f"GRANT {grant} TO {name}")
        yield {"username": name, "password": "user-secret"}
    finally:
        database.execute(f"DROP USER {name}")


def test_follows_changes_and_truncation(running):
    running.database.execute("""BEGIN; INSERT INTO t VALUES (3, NULL); DELETE FROM t WHERE id = 1;
        UPDATE t SET id = 4, v = 'moved' WHERE id = 2; COMMIT""")
    running.expect({3: None, 4: "moved"})
    running.database.execute("/* tidy */ truncate `t`; INSERT INTO t VALUES (5, 'e')")
    running.expect({5: "e"})
    assert running.reloads() == 0
    running.job.command("verify")


def test_columns_that_it_does_not_read_never_disturb_it(mirror):
    mirror.job.run_once()
    # The job meets these only when the catalog has moved on.
    mirror.database.execute("""
        ALTER TABLE t ADD note VARCHAR(20) DEFAULT 'x,y' AFTER id, ADD INDEX (v);
        INSERT INTO t VALUES (3, 'note', 'c');
        ALTER TABLE t CHANGE note remark TEXT FIRST, ADD COLUMN n DECIMAL(5, 2);
        INSERT INTO t VALUES ('remark', 4, 'd', 1);
        ALTER TABLE t DROP COLUMN remark;
        INSERT INTO t VALUES (5, 'e', 2)""")
    assert "again" not in mirror.job.run_once().stderr
    assert mirror.values() == {1: "a", 2: "b", 3: "c", 4: "d", 5: "e"}


def test_losing_a_column_that_it_reads_stops_it(running):
    running.database.execute("ALTER TABLE t DROP COLUMN v; INSERT INTO t VALUES (3)")
    assert running.job.wait() == 1
    assert f'{running.database.name}.t no longer has the column "v"' in running.job.stderr
    assert running.values() == {1: "a", 2: "b"}
    running.database.execute("ALTER TABLE t ADD v TEXT; UPDATE t SET v = 'back' WHERE id = 3")
    running.job.run_once()
    assert running.values() == {1: None, 2: None, 3: "back"}


def test_reads_a_table_again_when_the_log_cannot_say_what_changed(running):
    for statements in [
        "ALTER TABLE t MODIFY v ENUM('b', 'a', 'c'); INSERT INTO t VALUES (3, 'c')",
        # As gh-ost and pt-online-schema-change do.
        """CREATE TABLE _t_gho (extra INT, v TEXT, id INT PRIMARY KEY);
        INSERT INTO _t_gho SELECT 0, UPPER(v), id FROM t WHERE id > 1;
        RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del;
            INSERT INTO t VALUES (0, 'd', 4)""",
        "SET binlog_format = STATEMENT; UPDATE t SET v = 'said'; SET binlog_format = ROW",
        "SET binlog_row_image = MINIMAL; UPDATE t SET id = id + 10; SET binlog_row_image = FULL",
        "DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY, v TEXT) SELECT 7 AS id, 'new' AS v",
        # The catalog shows this label as '?'.
        "ALTER TABLE t MODIFY v ENUM('new', '😀')",
        "INSERT INTO t VALUES (8, '😀')",
    ]:
        running.database.execute(statements)
        running.expect()


def test_finds_ddl_that_was_not_logged(mirror):
    mirror.job.run_once()
    mirror.database.execute("""SET sql_mode = '', sql_log_bin = 0;
        ALTER TABLE t MODIFY v VARCHAR(0); SET sql_log_bin = 1""")
    assert "its definition has changed" in mirror.job.run_once().stderr
    assert mirror.values() == {1: "", 2: ""}


def test_merges_shards_of_several_databases(mysql_database, index, make_job):
    first = mysql_database
    with MysqlDatabase(first.server, first.name + "_2") as second:
        for database in (first, second):
            database.execute("""CREATE TABLE t_1 (id INT PRIMARY KEY); INSERT INTO t_1 VALUES (1);
                CREATE TABLE other (id INT PRIMARY KEY); INSERT INTO other VALUES (9)""")
        source = first.source("t_[0-9]+", {"database-name": f"{first.name}.*"})
        job = make_job(f"""
            CREATE TABLE t (id INT, db STRING METADATA FROM 'database_name' VIRTUAL,
                tab STRING METADATA FROM 'table_name' VIRTUAL) {source};
            CREATE TABLE o (k STRING, PRIMARY KEY (k) NOT ENFORCED) {index.sink()};
            INSERT INTO o SELECT CONCAT_WS('.', db, tab, CAST(id AS STRING)) FROM t""").start()

        def expect(*keys):
            eventually_equal(lambda: set(index.documents()), set(keys), job=job)

        expect(f"{first.name}.t_1.1", f"{second.name}.t_1.1")
        second.execute("""DELETE FROM t_1; CREATE TABLE t_2 (pad TEXT, id BIGINT PRIMARY KEY);
            INSERT INTO t_2 VALUES ('', 2)""")
        expect(f"{first.name}.t_1.1", f"{second.name}.t_2.2")
        first.execute("TRUNCATE t_1")
        expect(f"{second.name}.t_2.2")


def test_a_revoked_table_is_not_taken_for_a_dropped_one(mysql_database, index, make_job):
    database = mysql_database
    database.execute("""
        CREATE TABLE t_1 (id INT PRIMARY KEY, v TEXT); INSERT INTO t_1 VALUES (1, 'a');
        CREATE TABLE t_2 (id INT PRIMARY KEY, v TEXT); INSERT INTO t_2 VALUES (2, 'b')""")
    tables = (f"SELECT ON {database.name}.t_{number}" for number in (1, 2))
    with account(database, *tables, "REPLICATION SLAVE, REPLICATION CLIENT ON *.*") as login:
        mirror = Mirror(database, index, make_job, "t_[0-9]", login)
        mirror.job.run_once()
        database.execute(f"REVOKE SELECT ON t_2 FROM {login['username']}")
        assert "may no longer read" in mirror.job.run_once(status=1).stderr
        mirror.job.command("rebuild", status=1)
        assert mirror.values() == {1: "a", 2: "b"}

        database.execute(f"GRANT SELECT ON t_2 TO {login['username']}; DROP TABLE t_2")
        mirror.job.command("rebuild")
        assert mirror.values() == {1: "a"}


def test_cascades_reach_the_index_with_only_the_usual_grants(mysql_database, index, make_job):
    database = mysql_database
    database.execute("""
        CREATE TABLE brands (id INT PRIMARY KEY);
        CREATE TABLE products (code VARCHAR(9) PRIMARY KEY, brand INT, price INT,
            FOREIGN KEY (brand) REFERENCES brands (id) ON DELETE CASCADE);
        CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), CONSTRAINT of_product
            FOREIGN KEY (v) REFERENCES products (code) ON DELETE CASCADE ON UPDATE CASCADE);
        INSERT INTO brands VALUES (1), (2);
        INSERT INTO products VALUES ('a', 1, 0), ('b', 1, 0), ('c', 2, 0);
        INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')""")
    grants = f"SELECT ON {database.name}.*", "REPLICATION SLAVE, REPLICATION CLIENT ON *.*"
    with account(database, *grants) as login:
        mirror = Mirror(database, index, make_job, options=login)
        checked = mirror.job.command("check")
        assert "of_product" in checked.stdout + checked.stderr
        mirror.job.run_once()
        database.execute("DELETE FROM products WHERE code = 'a'")
        mirror.job.run_once()
        assert mirror.values() == {2: "b", 3: "c"}
        mirror.job.start()
        database.execute("UPDATE products SET code = 'z' WHERE code = 'b'")
        mirror.expect({2: "z", 3: "c"})
        database.execute("DELETE FROM brands WHERE id = 2")
        mirror.expect({2: "z"})


def test_verify_finds_and_repairs_what_was_never_logged(running):
    running.database.execute("SET sql_log_bin = 0; DELETE FROM t WHERE id = 1; SET sql_log_bin = 1")
    assert running.job.command("verify", status=None).returncode != 0
    running.job.command("verify", "--repair", status=None)
    running.expect({2: "b"})
    running.job.command("verify")


def test_xa_transactions_count_only_once_committed(mirror):
    database = mirror.database

    def prepare(row):
        xid = uuid.uuid4().hex
        with closing(database.connect()) as connection, connection.cursor() as cursor:
            cursor.execute(f"""XA START '{xid}'; INSERT INTO t VALUES ({row}, 'xa');
                XA END '{xid}'; XA PREPARE '{xid}'""")
        return xid

    def finish(verb, xid):
        def succeeds():  # The session that prepared it may not have gone yet.
            try:
                database.execute(f"XA {verb} '{xid}'")
            except Exception as error:
                return error
            return None

        eventually_equal(succeeds, None)

    before_load = prepare(3)
    try:
        mirror.job.run_once()
    finally:
        finish("COMMIT", before_load)
    mirror.job.run_once()
    committed, rolled_back = prepare(4), prepare(5)
    try:
        mirror.job.run_once()
        assert set(mirror.values()) == {1, 2, 3}
    finally:
        finish("COMMIT", committed)
        finish("ROLLBACK", rolled_back)
    database.execute(
        "XA START 'one'; DELETE FROM t WHERE id = 1; XA END 'one'; XA COMMIT 'one' ONE PHASE"
    )
    assert "again" not in mirror.job.run_once().stderr
    assert set(mirror.values()) == {2, 3, 4}


def test_reads_compressed_tagged_and_partial_json_transactions(mysql, index, make_job):
    with MysqlDatabase(mysql) as database:
        database.execute("CREATE TABLE t (id INT PRIMARY KEY, v JSON)")
        mirror = Mirror(database, index, make_job)
        mirror.job.run_once()
        database.execute("""SET binlog_transaction_compression = ON, gtid_next = 'AUTOMATIC:tag_1';
            INSERT INTO t WITH RECURSIVE n(id) AS
                (SELECT 1 UNION SELECT id + 1 FROM n WHERE id < 500)
            SELECT id, JSON_OBJECT('n', id, 'pad', REPEAT('x', 1000)) FROM n""")
        assert "again" not in mirror.job.run_once().stderr
        assert index.count() == 500
        mirror.job.start()
        database.execute("""SET binlog_row_value_options = PARTIAL_JSON, gtid_next = AUTOMATIC;
            UPDATE t SET v = JSON_SET(v, '$.n', 0) WHERE id = 1""")
        mirror.expect()
        assert mirror.reloads() == 1


def test_startup_modes(mysql_database, opensearch, make_job):
    database = mysql_database
    database.execute(TABLE)
    file, offset = database.end_of_log()
    gtids = database.value(
        "SELECT @@gtid_binlog_pos" if database.is_mariadb else "SELECT @@gtid_executed"
    )
    database.execute("INSERT INTO t VALUES (3, 'c')")
    # MariaDB logs whole seconds.
    second = int(time.time()) + 1
    time.sleep(second + 0.01 - time.time())
    database.execute("INSERT INTO t VALUES (4, 'd')")
    specific = "scan.startup.specific-offset."
    modes = [
        ("specific-offset", {specific + "file": file, specific + "pos": offset}, {3, 4, 5}),
        ("specific-offset", {specific + "gtid-set": gtids}, {3, 4, 5}),
        ("timestamp", {"scan.startup.timestamp-millis": second * 1000}, {4, 5}),
        ("earliest-offset", {}, {1, 2, 3, 4, 5}),
        ("latest-offset", {}, {5}),
        ("snapshot", {}, {1, 2, 3, 4}),
    ]
    tables = "".join(
        f"CREATE TABLE t{n} (id INT) {database.source('t', {'scan.startup.mode': mode, **more})};"
        for n, (mode, more, _) in enumerate(modes)
    )
    union = " UNION ALL ".join(f"SELECT {n}, id FROM t{n}" for n in range(len(modes)))
    with opensearch.index() as index:
        job = make_job(f"""{tables}
            CREATE TABLE o (n INT, id INT, PRIMARY KEY (n, id) NOT ENFORCED) {index.sink()};
            INSERT INTO o {union}""")
        job.run_once()
        database.execute("INSERT INTO t VALUES (5, 'e')")
        job.run_once()
        rows = index.documents().values()
    for n, (mode, _, ids) in enumerate(modes):
        assert {row["id"] for row in rows if row["n"] == n} == ids, mode


def test_append_only_table_gives_each_change_with_its_metadata(mysql_database, index, make_job):
    mysql_database.execute(TABLE)
    source = mysql_database.source("t", {"scan.read-changelog-as-append-only.enabled": True})
    job = make_job(f"""
        CREATE TABLE t (v STRING, kind STRING METADATA FROM 'row_kind' VIRTUAL,
            ts TIMESTAMP_LTZ(3) METADATA FROM 'op_ts' VIRTUAL) {source};
        CREATE TABLE o (change STRING, recent BOOLEAN) {index.sink()};
        INSERT INTO o SELECT kind || v, YEAR(ts) > 2000 FROM t""")
    job.run_once()
    mysql_database.execute("UPDATE t SET v = 'c' WHERE id = 1; DELETE FROM t WHERE id = 2")
    job.run_once()
    assert sorted((row["change"], row["recent"]) for row in index.documents().values()) == [
        ("+Ia", False),
        ("+Ib", False),
        ("+Uc", True),
        ("-Db", True),
        ("-Ua", True),
    ]


def test_truncating_a_temporary_table_spares_its_namesake(mirror):
    mirror.job.run_once()
    with closing(mirror.database.connect()) as session, session.cursor() as cursor:
        cursor.execute(
            "SET binlog_format = STATEMENT; CREATE TEMPORARY TABLE t (n INT); TRUNCATE t"
        )
    mirror.job.run_once()
    assert mirror.values() == {1: "a", 2: "b"}


def test_a_generated_column_follows_its_sources(mysql_database, index, make_job):
    mysql_database.execute("""CREATE TABLE t (id INT PRIMARY KEY, other INT, price DECIMAL(6, 2),
            total DECIMAL(8, 2) AS (price * 2) STORED,
            v VARCHAR(20) AS (CONCAT('$', total)) STORED);
        INSERT INTO t (id, price) VALUES (1, 1.25)""")
    mirror = Mirror(mysql_database, index, make_job)
    mirror.job.run_once()
    assert mirror.values() == {1: "$2.50"}
    mysql_database.execute("ALTER TABLE t MODIFY price DECIMAL(6, 0)")
    mirror.job.run_once()
    assert mirror.values() == {1: "$2.00"}
    mysql_database.execute("ALTER TABLE t MODIFY other BIGINT")
    assert "again" not in mirror.job.run_once().stderr


def test_a_cascade_reaches_a_generated_column(mariadb, index, make_job):
    with MysqlDatabase(mariadb) as database:
        database.execute("""CREATE TABLE p (id INT PRIMARY KEY);
            CREATE TABLE t (id INT PRIMARY KEY, p INT, v VARCHAR(20) AS (IFNULL(p, 'none')),
                FOREIGN KEY (p) REFERENCES p (id) ON DELETE SET NULL);
            INSERT INTO p VALUES (7); INSERT INTO t (id, p) VALUES (1, 7)""")
        mirror = Mirror(database, index, make_job)
        mirror.job.run_once()
        database.execute("DELETE FROM p")
        mirror.job.run_once()
        assert mirror.values() == {1: "none"}


def test_a_table_needs_a_key_or_transactions(mysql_database, index, make_job):
    mysql_database.execute("CREATE TABLE t (id INT, v TEXT) ENGINE = MyISAM")
    job = Mirror(mysql_database, index, make_job).job
    assert "ENGINE = InnoDB" in job.run_once(status=1).stderr
    mysql_database.execute("ALTER TABLE t ADD PRIMARY KEY (id)")
    job.command("check")


def test_check_names_the_lock_that_a_keyless_table_needs(mysql, index, make_job):
    with MysqlDatabase(mysql) as database:
        database.execute("CREATE TABLE t (id INT, v TEXT); INSERT INTO t VALUES (1, 'a')")
        grants = f"SELECT ON {database.name}.t", "REPLICATION CLIENT, REPLICATION SLAVE ON *.*"
        with account(database, *grants) as login:
            mirror = Mirror(database, index, make_job, options=login)
            result = mirror.job.command("check", status=1)
            grant = f"GRANT LOCK TABLES ON `{database.name}`.* TO '{login['username']}'@'%'"
            assert grant in result.stdout + result.stderr
            database.execute(grant)
            mirror.job.run_once()
            assert mirror.values() == {1: "a"}


def test_check_names_each_missing_grant(mysql_database, index, make_job):
    database = mysql_database
    database.execute(TABLE)
    with account(database, f"SELECT (id) ON {database.name}.t") as login:
        job = Mirror(database, index, make_job, options=login).job
        result = job.command("check", status=1)
        assert "GRANT REPLICATION CLIENT" in result.stdout + result.stderr
        assert f"GRANT SELECT ON `{database.name}`.`t`" in result.stdout + result.stderr
        database.execute(f"GRANT REPLICATION CLIENT ON *.* TO {login['username']}")
        assert "GRANT REPLICATION SLAVE" in job.run_once(status=1).stderr
        job = Mirror(database, index, make_job, options={**login, "password": "wrong-secret"}).job
        stderr = job.run_once(status=1).stderr
        assert "Check 'username' and 'password'" in stderr
        assert "wrong-secret" not in stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"server-id": "9-1"}, "not a server id"),
        ({"server-time-zone": "Mars/Olympus"}, "not a time zone"),
        ({"server-timezone": "UTC"}, "server-time-zone"),
        ({"scan.startup.mode": "timestamp"}, "timestamp-millis"),
        ({"jdbc.properties.trustCertificateKeyStoreUrl": "file:x"}, "PEM"),
        ({"table-name": "tt"}, "Did you mean"),
    ],
)
def test_refuses_bad_options(mariadb, index, make_job, options, message):
    with MysqlDatabase(mariadb) as database:
        database.execute(TABLE)
        result = Mirror(database, index, make_job, options=options).job.run_once(status=None)
    assert result.returncode != 0
    assert message in result.stderr


def test_joins_mysql_postgres_and_kafka(mysql, database, topic, index, make_job):
    database.execute(
        """CREATE TABLE products (id int PRIMARY KEY, name text);
            INSERT INTO products VALUES (7, 'kettle')"""
    )
    topic.produce('{"order_id": 1}')
    clicks = topic.table({"format": "json", "scan.startup.mode": "earliest-offset"})
    with MysqlDatabase(mysql) as shop:
        shop.execute(
            """CREATE TABLE orders (id INT PRIMARY KEY, product INT);
                INSERT INTO orders VALUES (1, 7)"""
        )
        job = make_job(f"""
            CREATE TABLE orders (id INT, product INT) {shop.source("orders")};
            CREATE TABLE products (id INT, name STRING) {database.source("products")};
            CREATE TABLE clicks (order_id INT) {clicks};
            CREATE TABLE o (id INT, name STRING, clicks BIGINT, PRIMARY KEY (id) NOT ENFORCED)
                {index.sink()};
            INSERT INTO o SELECT o.id, p.name, c.n FROM orders o JOIN products p ON o.product = p.id
            JOIN (SELECT order_id, COUNT(*) AS n FROM clicks GROUP BY order_id) c
                ON c.order_id = o.id""")
        job.start()
        eventually_equal(index.documents, {"1": {"id": 1, "name": "kettle", "clicks": 1}}, job=job)
        shop.execute("UPDATE orders SET id = 2")
        database.execute("UPDATE products SET name = 'teapot'")
        topic.produce('{"order_id": 2}', '{"order_id": 2}')
        eventually_equal(index.documents, {"2": {"id": 2, "name": "teapot", "clicks": 2}}, job=job)
