"""Scans of jdbc tables and writes to them, on PostgreSQL, MariaDB and MySQL."""

import random
from contextlib import closing

import pytest

from support import Database, eventually, eventually_equal, with_options
from support.feed import Feed, by_id, create_table, numbered
from support.jdbc import is_mysql, jdbc_table, numbers
from support.link import Link
from support.mysql import MysqlDatabase
from support.tables import dead_letters
from testbed.mysql import MariaDB
from testbed.postgres import Postgres

COLUMNS = "id INT, name STRING"
TABLE = "CREATE TABLE t (id int PRIMARY KEY, name varchar(300))"
TOKYO = "SET 'table.local-time-zone' = 'Asia/Tokyo';"

# PostgreSQL's type, MySQL's, the declared one, a literal, and the document's value.
TYPES = [
    ("boolean", "tinyint(1)", "BOOLEAN", "true", True),
    ("boolean", "bit(1)", "BOOLEAN", "false", False),
    ("bigint", "bigint", "BIGINT", "-9223372036854775807", -9223372036854775807),
    ("numeric(20)", "bigint unsigned", "DECIMAL(20, 0)", "18446744073709551615", 2**64 - 1),
    ("numeric(9, 2)", "decimal(9, 2)", "DECIMAL(9, 2)", "-12.25", -12.25),
    ("real", "float", "FLOAT", "1.2345678", 1.2345678),
    ("float8", "double", "DOUBLE", "1.5e-300", 1.5e-300),
    ("text", "text", "STRING", "'é😀\t\n'''", "é😀\t\n'"),
    ("jsonb", "json", "STRING", "'[1, 2]'", "[1, 2]"),
    ("bytea", "blob", "BYTES", "'ÿ'", "w78="),
    ("date", "date", "DATE", "'2024-02-29'", "2024-02-29"),
    ("date", "date", "STRING", "'2024-02-29'", "2024-02-29"),
    ("time", "time", "TIME", "'23:59:01'", "23:59:01"),
    ("timestamp", "datetime(6)", "TIMESTAMP(6)", "'2024-01-02 03:04:05.123456'", None),
    ("timestamptz", "timestamp NULL", "TIMESTAMP(0)", "'2024-01-02 03:04:05'", None),
    ("timestamptz", "timestamp NULL", "TIMESTAMP_LTZ(0)", "'2024-01-02 03:04:05'", None),
    ("timestamp", "datetime", "TIMESTAMP_LTZ(0)", "'2024-01-02 03:04:05'", None),
]
TIMES = [
    "2024-01-02 03:04:05.123456",
    "2024-01-02 12:04:05",
    "2024-01-02 03:04:05Z",
    "2024-01-01 18:04:05Z",
]


def table_rows(db, table="t"):
    return by_id(db.rows(f"SELECT * FROM {table}"))


def copy_job(db, feed, make_job, **table):
    sink = jdbc_table(db, "t", feed.columns, feed.key, **table)
    return make_job(f"{feed.table()} {sink} INSERT INTO t SELECT * FROM source")


@pytest.fixture
def feed(tmp_path):
    return Feed(tmp_path / "feed", COLUMNS)


def test_types_are_read_and_written_back(any_database, index, make_job):
    db = any_database
    db.execute("SET time_zone = '+00:00'" if is_mysql(db) else "SET timezone = 'UTC'")
    stored = ", ".join(f"c{n} {row[is_mysql(db)]}" for n, row in enumerate(TYPES))
    declared = "id INT, " + ", ".join(f"c{n} {row[2]}" for n, row in enumerate(TYPES))
    for table in "t", "twin":
        db.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, {stored})")
    db.execute(f"INSERT INTO t VALUES (1, {', '.join(row[3] for row in TYPES)})")
    db.execute("INSERT INTO t (id) VALUES (2)")
    make_job(
        TOKYO
        + jdbc_table(db, "t", declared)
        + jdbc_table(db, "twin", declared, "id")
        + create_table("docs", declared, "id", index.sink())
        + "INSERT INTO docs SELECT * FROM t; INSERT INTO twin SELECT * FROM t"
    ).run()
    expected = [row[4] for row in TYPES[: -len(TIMES)]] + TIMES
    assert list(index.get(1).values()) == [1, *expected]
    assert set(index.get(2).values()) == {2, None}
    assert table_rows(db, "twin") == table_rows(db)


def test_postgres_arrays_schemas_and_odd_names(database, make_job):
    database.execute(
        r"""CREATE SCHEMA shop;
        CREATE TABLE shop."My T" (id uuid PRIMARY KEY, "Tags" text[], grid int[][]);
        CREATE TABLE shop.twin (LIKE shop."My T" INCLUDING ALL);
        INSERT INTO shop."My T" VALUES
            (gen_random_uuid(), ARRAY['a,"b"\', NULL, 'NULL', ''], '{{1,2},{3,NULL}}')"""
    )
    columns = "ID STRING, tags ARRAY<STRING>, grid ARRAY<ARRAY<INT>>"
    make_job(
        jdbc_table(database, "t", columns, options={"table-name": "shop.My T"})
        + jdbc_table(database, "Twin", columns, "ID", query="?currentSchema=shop")
        + "INSERT INTO Twin SELECT * FROM t"
    ).run()
    assert table_rows(database, "shop.twin") == table_rows(database, 'shop."My T"')


def test_mysql_zero_dates(mysql_database, index, make_job):
    mysql_database.execute(
        """SET sql_mode = ''; CREATE TABLE t (id int, born date);
        INSERT INTO t VALUES (1, '0000-00-00'), (2, '2001-02-03')"""
    )

    def job(query):
        return make_job(
            jdbc_table(mysql_database, "t", "id INT, born DATE", query=query)
            + create_table("docs", "id INT, born DATE", "id", index.sink())
            + "INSERT INTO docs SELECT * FROM t"
        )

    assert "0000-00-00" in job("").run(status=3).stderr
    job("?useUnicode=true&serverTimezone=UTC&zeroDateTimeBehavior=convertToNull").run()
    assert index.documents() == by_id([{"id": 1, "born": None}, {"id": 2, "born": "2001-02-03"}])


def test_another_run_of_a_scan_writes_the_differences(any_database, index, make_job):
    db = any_database
    db.execute(f"{TABLE}; INSERT INTO t SELECT n, 'a' FROM {numbers(10000)}")
    bounds = {"column": "id", "num": 4, "lower-bound": 3, "upper-bound": 9002}
    options = {f"scan.partition.{name}": value for name, value in bounds.items()}
    job = make_job(
        jdbc_table(db, "t", COLUMNS, options={**options, "scan.fetch-size": 100})
        + create_table("docs", COLUMNS, "id", index.sink())
        + "INSERT INTO docs SELECT * FROM t"
    )
    job.run()
    assert index.count() == 9000
    db.execute("DELETE FROM t WHERE id = 3; UPDATE t SET name = 'b' WHERE id = 4")
    job.run()
    assert index.documents() == by_id(db.rows("SELECT * FROM t WHERE id BETWEEN 3 AND 9002"))
    job.command("verify")


def test_a_scan_is_a_stream_of_inserts_that_is_not_repeated(database, tmp_path, make_job):
    database.execute(f"{TABLE}; INSERT INTO t VALUES (1, 'a'); CREATE TABLE log (LIKE t)")
    feed = Feed(tmp_path / "feed", COLUMNS, key=None)
    job = make_job(
        feed.table()
        + jdbc_table(database, "t", COLUMNS)
        + jdbc_table(database, "log", COLUMNS)
        + "INSERT INTO log SELECT * FROM t UNION ALL SELECT * FROM source"
    )
    job.run_once()
    feed.put({"id": 2, "name": "b"}, {"id": 2, "name": "b"})
    job.run_once()
    assert [row["id"] for row in database.rows("SELECT id FROM log ORDER BY id")] == [1, 2, 2]


def test_the_table_equals_the_query_through_kills_and_outages(any_database, feed, make_job):
    any_database.execute(TABLE)
    chance = random.Random(1)
    rows = by_id(numbered(6000, "x" * 250))  # More than a spool keeps in memory.
    feed.put(*rows.values())
    with Link(any_database.server.port) as link:
        job = copy_job(any_database, feed, make_job, port=link.port).start()
        eventually(lambda: any_database.value("SELECT count(*) FROM t"), job=job)
        for turn, fault in enumerate(["kill", "lose_answer", "reset", "kill"]):
            changed = [{"id": chance.randrange(7000), "name": f"'{turn}\\"} for _ in range(500)]
            if fault != "kill":
                link.doom(fault)
            feed.put(*changed)
            rows |= by_id(changed)
            feed.delete(*(rows.pop(id) for id in chance.sample(sorted(rows), 500)))
            if fault == "kill":
                job.kill()
                with link.cut():
                    job.start().wait_for_stderr("Waiting for table t")
            eventually_equal(lambda: table_rows(any_database), rows, job=job)
    assert job.command("dead-letters", "list").stdout == ""


def test_refused_rows_are_dead_letters(any_database, feed, make_job):
    db = any_database
    db.execute("CREATE TABLE t (id int PRIMARY KEY, name varchar(5) UNIQUE, CHECK (id <> 30))")
    rows = [{"id": id, "name": f"n{id}"} for id in range(100)]
    feed.put(*rows)
    job = copy_job(db, feed, make_job)
    job.run_once(status=3)
    feed.put({"id": 200, "name": "too long"}, {"id": 201, "name": "n7"})
    job.run_once(status=3)
    assert len(job.command("dead-letters", "list").stdout.splitlines()) == 3
    del rows[30]
    assert table_rows(db) == by_id(rows)

    feed.delete({"id": 30})
    feed.put({"id": 200, "name": "short"}, {"id": 7, "name": "other"})
    job.run_once(status=3)
    job.command("dead-letters", "replay")
    assert db.value("SELECT id FROM t WHERE name = 'n7'") == 201
    assert db.value("SELECT count(*) FROM t") == 101


def test_each_refused_row_of_a_table_without_a_key_stays_a_dead_letter(
    database, tmp_path, make_job
):
    database.execute("CREATE TABLE t (id int, name varchar(2))")
    feed = Feed(tmp_path / "feed", COLUMNS, key=None)
    job = copy_job(database, feed, make_job)
    row = {"id": 1, "name": "long"}
    for copies in 2, 1:
        feed.put(*[row] * copies)
        job.run_once(status=3)
    database.execute("ALTER TABLE t ALTER name TYPE text")
    feed.put(row)
    job.run_once(status=3)
    assert database.rows("SELECT * FROM t") == [row]
    assert len(dead_letters(job)) == 3


def test_an_empty_key_is_a_key_like_any_other(database, tmp_path, make_job):
    database.execute("CREATE TABLE t (id int CHECK (id > 0), name text PRIMARY KEY)")
    feed = Feed(tmp_path / "feed", COLUMNS, key="name")
    job = copy_job(database, feed, make_job)
    feed.put({"id": 0, "name": ""})
    job.run_once(status=3)
    feed.put({"id": 1, "name": ""})
    job.run_once()
    feed.put({"id": -1, "name": ""})
    job.run_once(status=3)
    database.execute("ALTER TABLE t DROP CONSTRAINT t_id_check")
    job.command("dead-letters", "replay")
    assert database.rows("SELECT * FROM t") == [{"id": -1, "name": ""}]
    assert dead_letters(job) == []


def test_a_key_that_its_column_would_round_is_a_dead_letter(any_database, tmp_path, make_job):
    db = any_database
    seconds = "datetime" if is_mysql(db) else "timestamp(0)"
    db.execute(f"CREATE TABLE t (n decimal(5, 1), s {seconds}, d date, PRIMARY KEY (n, s, d))")
    feed = Feed(tmp_path / "feed", "n DOUBLE, s TIMESTAMP(3), d TIMESTAMP(3)", key="n, s, d")
    exact = {"n": 1.5, "s": "2024-01-02 03:04:05", "d": "2024-01-02 00:00:00"}
    changes = [{"n": 2.25}, {"n": 1e-7}, {"s": "2024-01-02 03:04:07.5"}, {"d": exact["s"]}]
    rounded = [exact | change for change in changes]
    feed.put(exact, *rounded)
    job = copy_job(db, feed, make_job)
    job.run_once(status=3)
    assert job.command("dead-letters", "list").stdout.count("would round") == len(rounded)
    feed.delete(*rounded)
    job.run_once()
    assert db.value("SELECT count(*) FROM t") == 1

    db.execute("DROP TABLE t; CREATE TABLE t (n float(24) PRIMARY KEY)")
    job.command("drop")
    job = copy_job(db, Feed(tmp_path / "floats", "n DOUBLE", key="n"), make_job)
    assert "rounds its values" in job.command("check", status=1).stdout


def test_a_write_outlasts_a_read_only_spell_and_commits_durably(database, tmp_path, make_job):
    alter = f"ALTER DATABASE {database.name} SET"
    database.execute(f"""CREATE TABLE t (
            id int PRIMARY KEY, tags text[],
            mode text DEFAULT current_setting('synchronous_commit'));
        {alter} synchronous_commit = off; {alter} array_nulls = off;
        {alter} default_transaction_read_only = on""")
    feed = Feed(tmp_path / "feed", "id INT, tags ARRAY<STRING>")
    feed.put({"id": 1, "tags": [None]})
    job = copy_job(database, feed, make_job).start()
    job.wait_for_stderr("read-only transaction")
    database.execute(f"{alter} default_transaction_read_only = off")
    rows = {"1": {"id": 1, "tags": [None], "mode": "local"}}
    eventually_equal(lambda: table_rows(database), rows, job=job)


def test_a_write_that_waits_for_a_lock_gives_up_its_own(any_database, feed, make_job):
    db = any_database
    db.execute(f"{TABLE}; INSERT INTO t VALUES (1, 'old'), (2, 'old')")
    feed.put(*numbered(2))
    with closing(db.connect(autocommit=False)) as application:
        application.cursor().execute("SELECT * FROM t WHERE id = 2 FOR UPDATE")
        job = copy_job(db, feed, make_job).start()
        job.wait_for_stderr("Waiting for table t", timeout=30)
        assert "timeout" in job.stderr
        db.execute("UPDATE t SET name = 'theirs' WHERE id = 1")
    eventually_equal(lambda: table_rows(db), by_id(numbered(2)), job=job)


def test_the_server_would_end_a_transaction_whose_connection_is_cut(any_database, feed, make_job):
    db = any_database
    db.execute(TABLE)
    trigger = "CREATE TRIGGER note BEFORE INSERT ON t FOR EACH ROW"
    if is_mysql(db):
        db.execute(f"{trigger} SET NEW.name = CONCAT(@@wait_timeout, 's')")
    else:
        db.execute(f"""CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            NEW.name = current_setting('idle_in_transaction_session_timeout'); RETURN NEW; END $$;
            {trigger} EXECUTE FUNCTION note()""")
    feed.put(*numbered(1))
    copy_job(db, feed, make_job).run_once()
    assert db.value("SELECT name FROM t") == "30s"


def test_a_new_scan_is_not_published_against_an_old_one(database, index, proxy, make_job):
    database.execute(f"""{TABLE}; INSERT INTO t VALUES (1, 'old');
        CREATE TABLE tags AS SELECT 1 AS id, 'old' AS tag;
        CREATE VIEW slow AS SELECT tags.* FROM tags, pg_sleep(1.5)""")
    job = make_job(
        jdbc_table(database, "t", COLUMNS)
        + jdbc_table(database, "slow", "id INT, tag STRING")
        + create_table("docs", f"{COLUMNS}, tag STRING", "id", index.sink({"hosts": proxy.url}))
        + "INSERT INTO docs SELECT t.id, name, tag FROM t LEFT JOIN slow s ON s.id = t.id"
    )
    job.run()
    database.execute("UPDATE t SET name = 'new'; UPDATE tags SET tag = 'new'")
    job.run()
    assert index.get(1) == {"id": 1, "name": "new", "tag": "new"}
    assert len(proxy.actions()) == 2


def test_unique_values_may_move_between_rows(any_database, feed, make_job):
    any_database.execute("CREATE TABLE t (id int PRIMARY KEY, name varchar(5) UNIQUE)")
    feed.put(*({"id": id, "name": f"n{id}"} for id in range(1, 31)))
    job = copy_job(any_database, feed, make_job)
    job.run_once()
    moved = [{"id": id, "name": f"n{id + 1}"} for id in range(10, 30)]
    feed.delete(*({"id": id} for id in [*range(1, 10), 30]))
    feed.put(*moved)
    job.run_once()
    assert table_rows(any_database) == by_id(moved)


def test_keys_with_separators_and_changes_of_case(any_database, tmp_path, make_job):
    any_database.execute("CREATE TABLE t (a varchar(9), b date, PRIMARY KEY (a, b))")
    feed = Feed(tmp_path / "feed", "a STRING, b DATE", key="b, a")
    rows = [{"a": a, "b": "2024-01-02"} for a in ["x,y", "\\", "", "it's", "abc"]]
    feed.put(*rows)
    job = copy_job(any_database, feed, make_job)
    job.run_once()
    assert any_database.value("SELECT count(*) FROM t") == 5
    feed.put({"a": "ABC", "b": "2024-01-02"})
    job.run_once()
    feed.delete(*rows)
    job.run_once()
    assert any_database.rows("SELECT a FROM t") == [{"a": "ABC"}]


def test_check_wants_a_unique_key(any_database, feed, make_job):
    any_database.execute("CREATE TABLE t (id int, name text)")
    job = copy_job(any_database, feed, make_job)
    report = job.command("check", status=1).stdout
    any_database.execute(report.partition("or run ")[2].partition(";")[0])
    job.command("check")
    assert table_rows(any_database) == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"url": "jdbc:oracle:thin:@db:1521:x"}, "not that of a PostgreSQL, MySQL or MariaDB"),
        ({"url": "jdbc:mysql://a:1,b:2/db?password=top-secret"}, "several hosts"),
        ({"url": "jdbc:mysql://u:top-secret@a:99999/db"}, "port"),
        ({"url": "jdbc:postgresql://u:top-secret/x@a/db"}, "%2F"),
        ({"url": "jdbc:postgresql://u:top-secret;x y@a:99999/db"}, "port"),
        ({"url": "jdbc:postgresql://a/db?sslmod=require"}, 'Did you mean "sslmode"?'),
        ({"url": "jdbc:postgresql://a/db?sslmode=strong"}, "verify-full"),
        ({"url": "jdbc:mysql://a/db?sessionVariables=x=1"}, "not supported"),
        ({"lookup.cache": "PARTIAL"}, "needs a limit"),
        ({"lookup.cache.tll": "1s"}, "lookup.cache.ttl"),
        ({"scan.partition.column": "id"}, "scan.partition.num"),
        ({"table-name": "(SELECT 1) t"}, "create a view"),
    ],
)
def test_bad_options(make_job, options, message):
    defaults = {"connector": "jdbc", "url": "jdbc:mysql://localhost/db", "table-name": "t"}
    job = make_job(f"CREATE TABLE t (id INT) {with_options(defaults | options)}; SELECT * FROM t")
    error = job.command("check", "--offline", status=2).stderr
    assert message in error
    assert "top-secret" not in error


@pytest.mark.parametrize(("start", "create"), [(Postgres, Database), (MariaDB, MysqlDatabase)])
def test_tls_is_verified_on_request(start, create, make_job):
    def job(query):
        return make_job(jdbc_table(db, "t", COLUMNS, query=query) + "SELECT * FROM t")

    with start(tls=True) as server, create(server) as db:
        db.execute(f"{TABLE}; INSERT INTO t VALUES (1, 'kettle')")
        trusted = f"?sslmode=verify-full&sslrootcert={server.certificates.ca}"
        assert "kettle" in job(trusted).run().stdout
        assert "certificate" in job("?ssl=true").run(status=1).stderr


def test_check_wants_privileges(any_database, feed, make_job):
    db = any_database
    user = f"{db.name}_user"
    login = "IDENTIFIED BY" if is_mysql(db) else "PASSWORD"
    db.execute(f"{TABLE}; CREATE USER {user} {login} 'pw'; GRANT SELECT, INSERT ON t TO {user}")
    try:
        job = copy_job(db, feed, make_job, options={"username": user, "password": "pw"})
        assert "denied" in job.command("check", status=1).stdout
        db.execute(f"GRANT UPDATE, DELETE ON t TO {user}")
        job.command("check")
    finally:
        db.execute(f"DROP TABLE t; DROP USER {user}")
