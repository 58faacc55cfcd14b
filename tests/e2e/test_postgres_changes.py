"""What the log says about rows, and what it leaves out."""

import pytest

from support import eventually
from support.postgres_jobs import Pipeline, publications, slots

LARGE = "repeat('x', 100000)"


def test_inserts_updates_and_deletes_reach_the_join(make_shop):
    make_shop().start().apply(
        "INSERT INTO orders VALUES (2, 8, 1), (3, 9, 5)",
        "UPDATE products SET name = 'pot' WHERE id = 7",
        "INSERT INTO products VALUES (9, 'late', NULL)",
        "UPDATE orders SET id = 5, product_id = 8 WHERE id = 1",
        "DELETE FROM products WHERE id = 8",
        "DELETE FROM orders WHERE id = 2",
    )


def test_tables_share_the_first_of_their_slots(database, make_shop):
    shop = make_shop(
        orders={"slot.name": f"{database.slot}_z"}, products={"slot.name": f"{database.slot}_a"}
    )
    shop.catch_up()
    database.execute("UPDATE orders SET qty = 3; UPDATE products SET name = 'new'")
    shop.catch_up()
    assert [slot["slot_name"] for slot in slots(database)] == [f"{database.slot}_a"]


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_large_value_survives_updates_that_omit_it(database, make_shop, identity):
    database.execute(f"ALTER TABLE products REPLICA IDENTITY {identity}")
    database.execute(f"UPDATE products SET description = {LARGE} || id")
    make_shop().start().apply(
        "UPDATE products SET name = 'pot' WHERE id = 7",
        "DELETE FROM products WHERE id = 7; UPDATE products SET id = 7 WHERE id = 8",
        "DELETE FROM products WHERE id = 7",
    )


def test_large_key_that_an_update_omits(database, make_mirror):
    database.execute("""
        CREATE TABLE t (k text PRIMARY KEY, id int, v int);
        ALTER TABLE t ALTER k SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (repeat('k', 2500), 1, 1)""")
    make_mirror().start().apply("UPDATE t SET v = 2", "UPDATE t SET id = 2", "DELETE FROM t")


def test_truncate_deletes_every_row_at_its_place_in_the_log(make_shop):
    shop = make_shop().start()
    shop.apply(
        "TRUNCATE products",
        "INSERT INTO orders VALUES (2, 7, 1); TRUNCATE orders; INSERT INTO orders VALUES (3, 7, 1)",
        "TRUNCATE orders, products",
    )
    assert "again" not in shop.job.stderr


def test_rows_are_found_by_an_identity_index_that_is_not_the_primary_key(database, make_mirror):
    database.execute("""
        CREATE TABLE t (id int PRIMARY KEY, v int, code text NOT NULL UNIQUE);
        ALTER TABLE t REPLICA IDENTITY USING INDEX t_code_key;
        INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b')""")
    make_mirror().start().apply(
        "UPDATE t SET id = 3 WHERE id = 1",
        "UPDATE t SET code = 'c', v = 5 WHERE id = 2",
        "DELETE FROM t WHERE id = 2",
    )


def test_deferrable_key_may_be_shifted_and_swapped(database, make_mirror):
    database.execute("""
        CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v int);
        ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t VALUES (1, 10), (2, 20), (3, 30)""")
    make_mirror().start().apply("UPDATE t SET id = id + 1", "UPDATE t SET id = 6 - id")


def test_table_without_a_key_keeps_count_of_equal_rows(database, make_mirror):
    database.execute(f"""
        CREATE TABLE t (id int, v int, note text);
        ALTER TABLE t REPLICA IDENTITY FULL, ALTER note SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (1, 1, NULL), (1, 1, NULL), (2, 2, {LARGE})""")
    mirror = make_mirror("id INT, v INT, note STRING", query="SELECT * FROM t").start()
    mirror.apply(
        "DELETE FROM t WHERE ctid = '(0,1)'; UPDATE t SET v = 3 WHERE id = 2",
        "DELETE FROM t WHERE id = 1",
        "INSERT INTO t VALUES (4, 4), (4, 4); ALTER TABLE t ALTER v TYPE int USING v * 100",
        "TRUNCATE t",
    )


def test_interleaved_transactions_apply_in_commit_order(database, make_shop):
    shop = make_shop().start()
    with database.connect(autocommit=False) as early, database.connect(autocommit=False) as undone:
        early.execute("INSERT INTO orders VALUES (2, 7, 1)")
        undone.execute("INSERT INTO orders VALUES (3, 7, 1)")
        shop.apply("UPDATE products SET name = 'pot' WHERE id = 7")
        shop.job.kill()
        early.commit()
        undone.rollback()
    shop.catch_up()


def test_once_sees_asynchronous_commits_despite_an_open_transaction(database, make_shop):
    shop = make_shop()
    shop.catch_up()
    database.execute("SET synchronous_commit = off")
    with database.connect(autocommit=False) as idle:
        for number in range(3):
            database.execute("UPDATE orders SET qty = %s WHERE id = 1", [number])
            idle.execute("INSERT INTO orders VALUES (%s, 7, 1)", [100 + number])
            shop.catch_up()


def test_slot_advances_while_only_other_tables_change(database, make_shop):
    shop = make_shop().start()
    database.execute("CREATE TABLE other AS SELECT g FROM generate_series(1, 300000) g")
    end = database.value("SELECT pg_current_wal_lsn()")
    passed = "SELECT confirmed_flush_lsn >= %s FROM pg_replication_slots WHERE slot_name = %s"
    eventually(lambda: database.value(passed, [end, database.slot]), job=shop.job)
    # The slot must not have run ahead of the stored position.
    shop.job.kill()
    shop.catch_up()


def test_pattern_merges_tables_whose_keys_collide(database, index, make_job):
    database.execute("""
        CREATE TABLE t_1 (id int PRIMARY KEY, v int); INSERT INTO t_1 VALUES (1, 1);
        CREATE TABLE t_2 (v int, id int PRIMARY KEY); INSERT INTO t_2 VALUES (2, 1), (3, 2);
        CREATE TABLE t_other (id int)""")
    job = make_job(f"""
        CREATE TABLE t (id INT, v INT, origin STRING METADATA FROM 'table_name' VIRTUAL,
            PRIMARY KEY (id) NOT ENFORCED) {database.source("T_[0-9]{1,2}")};
        CREATE TABLE result (id STRING, v INT, PRIMARY KEY (id) NOT ENFORCED) {index.sink()};
        INSERT INTO result SELECT origin || ':' || CAST(id AS STRING), v FROM t""")

    def union(*tables):
        return " UNION ALL ".join(f"SELECT '{t}:' || id AS id, v FROM {t}" for t in tables)

    merged = Pipeline(database, index, job, union("t_1", "t_2")).start()
    merged.apply("DELETE FROM t_2 WHERE id = 1", "TRUNCATE t_1")
    merged.query = union("t_1", "t_2", "t_3")
    merged.apply(
        "CREATE TABLE t_3 (LIKE t_1 INCLUDING ALL); INSERT INTO t_3 VALUES (2, 9)",
        "UPDATE t_3 SET v = 10",
    )
    merged.query = union("t_1", "t_3")
    merged.apply("DROP TABLE t_2")
    merged.query = union("t_1")
    merged.apply("ALTER TABLE t_3 RENAME TO archive")
    # PostgreSQL refuses this update of a table that is still published.
    database.execute("ALTER TABLE archive DROP CONSTRAINT t_3_pkey; UPDATE archive SET v = 0")


def test_names_may_need_quotes_or_differ_in_case(database, make_mirror):
    database.execute("""
        CREATE SCHEMA "My 'Shop'";
        CREATE TABLE "My 'Shop'"."a ""b""; --" ("ID" int PRIMARY KEY, "V" int);
        CREATE VIEW t AS SELECT "ID" AS id, "V" AS v FROM "My 'Shop'"."a ""b""; --";
        INSERT INTO t VALUES (1, 1)""")
    options = {"schema-name": "my 'shop'", "table-name": 'a "b"; --'}
    make_mirror(options=options).start().apply("UPDATE t SET v = 2")


def test_metadata_columns(database, index, make_job):
    database.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    job = make_job(f"""
        SET 'table.local-time-zone' = 'UTC';
        CREATE TABLE t (id INT,
            database_name STRING METADATA VIRTUAL, schema_name STRING METADATA VIRTUAL,
            table_name STRING METADATA VIRTUAL, row_kind STRING METADATA VIRTUAL,
            op_ts TIMESTAMP_LTZ(3) METADATA VIRTUAL) {database.source("t")};
        CREATE TABLE result (id INT, db STRING, s STRING, t STRING, kind STRING, op_ts STRING,
            PRIMARY KEY (id) NOT ENFORCED) {index.sink()};
        INSERT INTO result
        SELECT id, database_name, schema_name, table_name, row_kind, CAST(op_ts AS STRING)
        FROM t""")
    job.run_once()
    now = "SELECT to_char(clock_timestamp() AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.MS')"
    before = database.value(now)
    database.execute("UPDATE t SET id = 3 WHERE id = 2")
    after = database.value(now)
    job.run_once()
    documents = index.documents()
    assert before <= documents["3"].pop("op_ts") <= after
    names = {"db": database.name, "s": "public", "t": "t"}
    assert documents == {
        "1": {"id": 1, **names, "kind": "+I", "op_ts": "1970-01-01 00:00:00.000"},
        "3": {"id": 3, **names, "kind": "+U"},
    }


def test_append_only_turns_every_change_into_an_insert(database, make_job):
    database.execute("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)")
    options = {"scan.read-changelog-as-append-only.enabled": True}
    job = make_job(f"""
        CREATE TABLE t (row_kind STRING METADATA VIRTUAL, v INT) {database.source("t", options)};
        CREATE TABLE result (kind STRING, v INT) WITH ('connector' = 'print');
        INSERT INTO result SELECT * FROM t""")
    assert "REPLICA IDENTITY FULL" in job.run_once(status=1).stderr
    database.execute("ALTER TABLE t REPLICA IDENTITY FULL")
    assert job.run_once().stdout.splitlines() == ["+I[+I, 1]"]
    database.execute("UPDATE t SET v = 2; DELETE FROM t")
    assert job.run_once().stdout.splitlines() == ["+I[-U, 1]", "+I[+U, 2]", "+I[-D, 2]"]


def test_snapshot_mode_ends_and_needs_neither_slot_nor_identity(database, make_mirror):
    database.execute("""
        CREATE TABLE t (id int, v int GENERATED ALWAYS AS (id * 2) STORED);
        INSERT INTO t VALUES (1), (2)""")
    mirror = make_mirror(options={"scan.startup.mode": "snapshot"})
    mirror.job.run()
    assert mirror.index.documents() == mirror.expected()
    assert (slots(database), publications(database)) == ([], [])
    database.execute("UPDATE t SET id = id + 1")
    mirror.catch_up("--resnapshot")


def test_latest_offset_skips_the_rows_of_just_its_table(database, index, make_shop):
    shop = make_shop(orders={"scan.startup.mode": "latest-offset"})
    shop.job.run_once()
    database.execute("INSERT INTO orders VALUES (2, 8, 1)")
    shop.job.run_once()
    assert index.documents() == {"2": shop.expected()["2"]}


def test_committed_offset_reads_the_users_slot_and_leaves_it(database, index, make_mirror):
    database.execute("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)")
    mirror = make_mirror(options={"scan.startup.mode": "committed-offset"})
    assert "does not exist" in mirror.failure()
    database.execute("CREATE PUBLICATION dbz_publication FOR TABLE t")
    create_slot = "SELECT pg_create_logical_replication_slot(%s, 'pgoutput', twophase => %s)"
    database.execute(create_slot, [database.slot, True])
    assert "two-phase" in mirror.failure()
    database.execute("SELECT pg_drop_replication_slot(%s)", [database.slot])
    database.execute(create_slot, [database.slot, False])
    database.execute("INSERT INTO t VALUES (2, 2)")
    mirror.job.run_once()
    assert index.documents() == {"2": {"id": 2, "v": 2}}
    mirror.job.command("drop")
    assert (len(slots(database)), publications(database)) == (1, ["dbz_publication"])


def test_snapshot_in_many_ranges_has_each_row_once(database, make_job):
    database.execute("""
        CREATE TABLE t (n int, filler char(500) DEFAULT '');
        ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t SELECT generate_series(1, 30000)""")
    job = make_job(f"""
        CREATE TABLE t (n BIGINT) {database.source("t")};
        CREATE TABLE result (n BIGINT) WITH ('connector' = 'print');
        INSERT INTO result SELECT n FROM t""")
    assert sorted(job.run_once().stdout.split()) == sorted(f"+I[{n}]" for n in range(1, 30001))
