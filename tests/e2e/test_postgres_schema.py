"""DDL, partitions and inheritance: mostly changes that the log does not show."""

import threading

import pytest

from support import eventually
from support.postgres_jobs import publications, slots, wait_for_released_slots

PLAIN = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2)"
PARTITIONED = """
    CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
    CREATE TABLE t_low PARTITION OF t FOR VALUES FROM (0) TO (10);
    CREATE TABLE t_high PARTITION OF t FOR VALUES FROM (10) TO (20) PARTITION BY RANGE (id);
    CREATE TABLE t_high_all (v int, id int NOT NULL);
    ALTER TABLE t_high ATTACH PARTITION t_high_all DEFAULT;
    INSERT INTO t VALUES (1, 1), (11, 11);
"""
NEW_PARTITION = "CREATE TABLE t_new PARTITION OF t FOR VALUES FROM (20) TO (30)"


def test_columns_that_the_job_does_not_read_never_disturb_it(database, make_shop):
    shop = make_shop().start()
    shop.apply(
        "ALTER TABLE orders ADD note text; INSERT INTO orders VALUES (2, 7, 1, 'x')",
        "ALTER TABLE orders ALTER note TYPE int USING 0; INSERT INTO orders VALUES (3, 7, 1, 5)",
        "ALTER TABLE orders DROP note; UPDATE orders SET qty = 9",
        "ALTER TABLE orders ALTER qty SET DEFAULT 4; INSERT INTO orders VALUES (4, 8)",
        "CREATE INDEX ON orders (qty); DELETE FROM orders WHERE id = 2",
    )
    shop.job.stop()
    database.execute("VACUUM FULL products")
    assert "again" not in shop.job.stderr + shop.catch_up()


def test_losing_a_column_stops_the_job_before_confirming(database, index, make_shop):
    shop = make_shop().start()
    before = index.documents()
    database.execute("ALTER TABLE orders DROP qty; INSERT INTO orders VALUES (2, 7)")
    assert shop.job.wait() == 1
    for message in shop.job.stderr, shop.failure():
        assert 'public.orders has lost the column "qty"' in message
        assert "Add the column back" in message
    assert index.documents() == before
    wait_for_released_slots(database)
    pending = """SELECT count(*) FROM pg_logical_slot_peek_binary_changes(
        %s, NULL, NULL, 'proto_version', '1', 'publication_names', %s) WHERE data LIKE 'I%%'"""
    assert database.value(pending, [database.slot, *publications(database)]) == 1
    database.execute("ALTER TABLE orders ADD qty int DEFAULT 6")
    shop.catch_up()
    assert "2" in index.documents()


@pytest.mark.parametrize(
    ("tables", "transactions"),
    [
        pytest.param(PLAIN, ["ALTER TABLE t ALTER v TYPE int USING v * 100"], id="rewritten"),
        pytest.param(
            PLAIN,
            ["ALTER TABLE t DROP v", "INSERT INTO t VALUES (3)", "ALTER TABLE t ADD v int"],
            id="column re-added",
        ),
        pytest.param(
            PLAIN,
            [
                "ALTER TABLE t RENAME v TO w",
                "UPDATE t SET w = 7",
                "ALTER TABLE t RENAME w TO v",
            ],
            id="column renamed and back",
        ),
        pytest.param(
            PLAIN + "; ALTER TABLE t ALTER v SET NOT NULL, ADD UNIQUE (v)",
            [
                "ALTER TABLE t REPLICA IDENTITY USING INDEX t_v_key",
                "UPDATE t SET id = 5 WHERE id = 1",
                "ALTER TABLE t REPLICA IDENTITY DEFAULT",
            ],
            id="identity changed and back",
        ),
        pytest.param(PARTITIONED, ["TRUNCATE t_high_all"], id="partition truncated"),
        pytest.param(PARTITIONED, ["DROP TABLE t_low"], id="partition dropped"),
        pytest.param(
            PARTITIONED,
            [
                "ALTER TABLE t DETACH PARTITION t_high",
                "UPDATE t_high SET v = 0",
                "ALTER TABLE t ATTACH PARTITION t_high FOR VALUES FROM (10) TO (20)",
            ],
            id="branch detached and back",
        ),
        pytest.param(
            PARTITIONED,
            [NEW_PARTITION, "INSERT INTO t VALUES (21, 21)", "DROP TABLE t_new"],
            id="partition came and went",
        ),
        pytest.param(
            PARTITIONED,
            [NEW_PARTITION, "INSERT INTO t VALUES (21, 21)", "TRUNCATE t_new"],
            id="partition came and was emptied",
        ),
    ],
)
def test_silent_change_while_the_job_is_stopped(database, make_mirror, tables, transactions):
    database.execute(tables)
    mirror = make_mirror()
    mirror.catch_up()
    for sql in transactions:
        database.execute(sql)
    assert 'Reading table "t" again' in mirror.catch_up()
    database.execute("UPDATE t SET v = coalesce(v, 0) + 1000")
    assert "again" not in mirror.catch_up()


def test_table_that_was_unlogged_for_a_while(database, make_mirror):
    database.execute(f"{PLAIN}; CREATE PUBLICATION everything FOR ALL TABLES")
    mirror = make_mirror(options={"debezium.publication.name": "everything"})
    mirror.catch_up()
    for sql in "ALTER TABLE t SET UNLOGGED", "UPDATE t SET v = 9", "ALTER TABLE t SET LOGGED":
        database.execute(sql)
    assert "may have been unlogged" in mirror.catch_up()


def test_renamed_enum_label(database, make_mirror):
    database.execute("""
        CREATE TYPE mood AS ENUM ('sad', 'fine');
        CREATE TABLE t (id int PRIMARY KEY, v mood[]);
        INSERT INTO t VALUES (1, '{sad,fine}')""")
    mirror = make_mirror("id INT, v ARRAY<STRING>", query="SELECT id, v::text[] FROM t")
    mirror.start().apply("ALTER TYPE mood RENAME VALUE 'sad' TO 'low'")


def test_reloading_one_table_keeps_the_changes_of_the_others(database, proxy, make_shop):
    shop = make_shop(sink={"hosts": proxy.url})
    shop.catch_up()
    proxy.requests.clear()
    database.execute("UPDATE products SET name = 'pot' WHERE id = 7")
    database.execute("ALTER TABLE orders ALTER qty TYPE int USING qty * 100")
    assert '"products"' not in shop.catch_up()
    # No document shows one table before a commit and the other after it.
    assert len(proxy.actions()) == 1


def test_partitions_are_read_through_their_parent(database, make_mirror):
    database.execute(PARTITIONED)
    mirror = make_mirror().start()
    mirror.apply("INSERT INTO t VALUES (12, 0)", "UPDATE t SET id = 13 WHERE id = 1")
    mirror.job.stop()
    database.execute(NEW_PARTITION)
    log = mirror.catch_up()
    database.execute("INSERT INTO t VALUES (21, 21)")
    assert "again" not in log + mirror.catch_up()
    mirror.start().apply(
        "CREATE TABLE t_30 PARTITION OF t FOR VALUES FROM (30) TO (40); INSERT INTO t VALUES (31)",
        """CREATE TABLE t_40 (LIKE t); INSERT INTO t_40 VALUES (41, 41);
           ALTER TABLE t ATTACH PARTITION t_40 FOR VALUES FROM (40) TO (50)""",
        "ALTER TABLE t DETACH PARTITION t_high",
        "TRUNCATE t",
    )


@pytest.mark.parametrize("full", ["t", "t_low"])
def test_identity_of_parent_and_partition_may_differ(database, make_mirror, full):
    database.execute(f"""{PARTITIONED}
        ALTER TABLE {full} REPLICA IDENTITY FULL;
        ALTER TABLE t ADD note text;
        ALTER TABLE t ALTER note SET STORAGE EXTERNAL;
        UPDATE t SET note = repeat('x', 10000)""")
    mirror = make_mirror("id INT, v INT, note STRING", query="SELECT * FROM t").start()
    mirror.apply("UPDATE t SET id = id + 1", "UPDATE t SET v = 0", "DELETE FROM t")
    assert "again" not in mirror.job.stderr


def test_pattern_that_matches_partitions_too_reads_them_once(database, make_mirror):
    database.execute(PARTITIONED)
    make_mirror(options={"table-name": "t.*"}).start().apply("DELETE FROM t WHERE id = 11")


def test_inheritance_children_belong_to_their_parent(database, make_mirror):
    database.execute(f"""{PLAIN};
        CREATE TABLE child (extra text, PRIMARY KEY (id)) INHERITS (t);
        INSERT INTO child VALUES (3, 3, 'x')""")
    make_mirror().start().apply(
        "UPDATE t SET v = v + 1",
        "CREATE TABLE later (PRIMARY KEY (id)) INHERITS (t); INSERT INTO later VALUES (4, 4)",
        "DELETE FROM t WHERE id IN (1, 4)",
        "TRUNCATE child",
    )


def test_table_that_loses_its_key_is_unpublished_so_that_writes_work(database, make_mirror):
    database.execute(PLAIN)
    mirror = make_mirror().start()
    database.execute("ALTER TABLE t DROP CONSTRAINT t_pkey")
    assert mirror.job.wait() == 1
    assert "no replica identity" in mirror.job.stderr
    database.execute("DELETE FROM t WHERE id = 1")
    database.execute("ALTER TABLE t ADD PRIMARY KEY (id)")
    assert "millrace rebuild" in mirror.failure()
    mirror.catch_up("--resnapshot")


def test_job_stops_when_the_uniqueness_it_relies_on_ends(database, make_mirror):
    database.execute(PLAIN)
    mirror = make_mirror()
    mirror.catch_up()
    database.execute("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, v)")
    assert "relies on (id) being unique" in mirror.failure()


def test_snapshot_waits_for_an_open_transaction_and_names_it(database, make_shop):
    shop = make_shop()
    with database.connect(autocommit=False) as writer:
        writer.execute("INSERT INTO orders VALUES (2, 7, 1)")
        shop.job.start()
        shop.job.wait_for_stderr(f"transaction of PostgreSQL process {writer.info.backend_pid} ")
        shop.job.stop()
        temporary = "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"
        eventually(lambda: database.value(temporary) == 0)
    shop.catch_up()
    assert (len(slots(database)), len(publications(database))) == (1, 1)


@pytest.mark.parametrize("mode", ["initial", "snapshot"])
@pytest.mark.parametrize(
    ("tables", "change"),
    [
        (PLAIN, "ALTER TABLE t ALTER v TYPE int USING v * 100"),
        (PLAIN, "TRUNCATE t; INSERT INTO t VALUES (3, 3)"),
        (PARTITIONED, "TRUNCATE t_low; INSERT INTO t VALUES (3, 3)"),
        (PARTITIONED, "ALTER TABLE t DETACH PARTITION t_low; UPDATE t SET v = 0"),
    ],
    ids=["rewrite", "truncate", "truncate partition", "detach"],
)
def test_table_changes_before_the_snapshot_locks_it(
    database, relay, make_mirror, mode, tables, change
):
    database.execute(tables)
    mirror = make_mirror(options={**relay.options, "scan.startup.mode": mode})
    with relay.hold("SET TRANSACTION SNAPSHOT") as is_held:
        mirror.job.start("--once")
        eventually(is_held, job=mirror.job)
        database.execute(change)
    assert mirror.job.wait() == 0
    assert mirror.index.documents() == mirror.expected()


def test_snapshot_gives_way_to_ddl(database, relay, make_mirror):
    database.execute(PLAIN)
    mirror = make_mirror(options=relay.options)
    with relay.hold("COPY (", answer_bytes=0) as is_held:
        mirror.job.start()
        eventually(is_held, job=mirror.job)
        migration = threading.Thread(target=database.execute, args=["ALTER TABLE t ADD note text"])
        migration.start()
        mirror.job.wait_for_stderr("The snapshot was abandoned")
    migration.join()
    mirror.apply("UPDATE t SET v = 5")


def test_a_table_that_joins_during_a_write_gives_its_later_changes(database, make_mirror):
    """Releases before May 2025 withhold them from a stream that passes that write."""
    database.execute(PLAIN)
    mirror = make_mirror(options={"table-name": "t.*"}, query="TABLE t UNION ALL TABLE t2")
    mirror.job.run_once()
    database.execute("CREATE TABLE t2 (id int PRIMARY KEY, v int)")
    with database.connect() as writer, writer.transaction():
        writer.execute("INSERT INTO t2 VALUES (3, 3)")
        mirror.job.start()
        mirror.job.wait_for_stderr("Updated the publication")
        writer.execute("INSERT INTO t2 VALUES (4, 4)")
    mirror.converge()
    mirror.apply("INSERT INTO t2 VALUES (5, 5)")
