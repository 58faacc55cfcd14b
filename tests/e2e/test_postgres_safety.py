"""The database comes to no harm, and a hole in the log never goes unnoticed."""

import json
import re

import pytest

from support import unique_name
from support.postgres_jobs import publications, slots, wait_for_released_slots

PLAIN = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2);"
KEYLESS_PARTITIONS = """
    CREATE TABLE t (id int, v int) PARTITION BY RANGE (id);
    CREATE TABLE t_1 PARTITION OF t DEFAULT;
    ALTER TABLE t REPLICA IDENTITY FULL;
"""
CREATE_SLOT = "SELECT lsn FROM pg_create_logical_replication_slot(%s, 'pgoutput')"


@pytest.fixture
def role(database):
    """The options of a login that may stream, and nothing more."""
    name = unique_name("role")
    database.execute(f"CREATE ROLE {name} LOGIN REPLICATION PASSWORD 'role-secret'")
    yield {"username": name, "password": "role-secret"}
    database.execute(f"DROP OWNED BY {name}; DROP ROLE {name}")


def run_advice(database, message):
    """Runs the SQL that a message recommends."""
    for statement in re.findall(r"\b(?:ALTER|CREATE|GRANT) .*;", message):
        database.execute(statement)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ("CREATE TABLE t (id int, v int)", '"t" REPLICA IDENTITY FULL'),
        ("CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v int)", "not deferrable"),
        (PLAIN + "ALTER TABLE t REPLICA IDENTITY NOTHING", "no replica identity"),
        (
            """CREATE TABLE t (id int NOT NULL, v int); CREATE UNIQUE INDEX i ON t (id);
               ALTER TABLE t REPLICA IDENTITY USING INDEX i; DROP INDEX i""",
            "no replica identity",
        ),
        (PLAIN + "CREATE TABLE child () INHERITS (t)", '"child" REPLICA IDENTITY FULL'),
        (KEYLESS_PARTITIONS, '"t_1" REPLICA IDENTITY FULL'),
        (KEYLESS_PARTITIONS + "ALTER TABLE t_1 REPLICA IDENTITY FULL", "each new partition"),
        ("CREATE UNLOGGED TABLE t (id int PRIMARY KEY, v int)", "SET LOGGED"),
        (
            "CREATE TABLE t (id int PRIMARY KEY, v int GENERATED ALWAYS AS (id) STORED)",
            "public.t.v is generated",
        ),
        (
            "CREATE TABLE t (id int, v int, k int GENERATED ALWAYS AS (id) STORED PRIMARY KEY)",
            'generated column "k"',
        ),
        ("CREATE TABLE t (id int PRIMARY KEY, v jsonb)", "jsonb, which cannot be read as INT"),
        ("CREATE TABLE u (id int); CREATE VIEW t AS SELECT id FROM u", "is a view"),
    ],
)
def test_unsuitable_table_is_refused_before_anything_is_created(
    database, make_mirror, tables, message
):
    database.execute(tables)
    assert message in make_mirror().failure()
    assert (slots(database), publications(database)) == ([], [])
    database.execute("UPDATE t SET id = id; DELETE FROM t")


def test_other_tables_stay_unpublished(database, make_mirror):
    database.execute(PLAIN + "CREATE TABLE keyless AS SELECT 1 AS n")
    make_mirror(options={"debezium.publication.autocreate.mode": "all_tables"}).catch_up()
    database.execute("UPDATE keyless SET n = 2")


def test_keyless_partitions_work_through_the_users_publication(database, make_mirror):
    database.execute(KEYLESS_PARTITIONS + "ALTER TABLE t_1 REPLICA IDENTITY FULL")
    database.execute("ALTER TABLE t REPLICA IDENTITY DEFAULT; INSERT INTO t VALUES (1, 1)")
    mirror = make_mirror()
    run_advice(database, mirror.failure())
    mirror.start().apply("UPDATE t SET v = 2", "DELETE FROM t")
    assert "again" not in mirror.job.stderr


@pytest.mark.parametrize(
    ("publication", "message"),
    [
        ("", "does not include the table"),
        ("FOR TABLE t WITH (publish = 'insert, update, delete')", "omits some operations"),
        ("FOR TABLE t WHERE (id > 1)", "row filter"),
        ("FOR TABLE t (id)", 'omits the column "v"'),
    ],
)
def test_users_publication_must_show_every_change(database, make_mirror, publication, message):
    database.execute(f"{PLAIN} CREATE PUBLICATION mine {publication}")
    assert message in make_mirror(options={"debezium.publication.name": "mine"}).failure()
    assert slots(database) == []


def test_users_publication_must_publish_partitions_through_their_parent(database, make_mirror):
    database.execute("""
        CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
        CREATE TABLE t_1 PARTITION OF t DEFAULT;
        CREATE PUBLICATION mine FOR ALL TABLES""")
    mirror = make_mirror(options={"debezium.publication.name": "mine"})
    run_advice(database, mirror.failure())
    mirror.start().apply("INSERT INTO t VALUES (1, 1)")


def test_tables_may_have_publications_of_their_own(database, make_shop):
    database.execute("CREATE PUBLICATION theirs FOR TABLES IN SCHEMA public")
    shop = make_shop(
        orders={"debezium.publication.name": "theirs"},
        products={"debezium.publication.name": "Ours"},
    )
    shop.start().apply("UPDATE orders SET qty = 0; UPDATE products SET name = 'new'")
    shop.job.stop()
    shop.job.command("drop")
    assert publications(database) == ["theirs"]


def test_a_table_that_has_been_outside_its_published_schema_is_a_hole(database, make_mirror):
    database.execute(PLAIN + "CREATE SCHEMA away")
    database.execute("CREATE PUBLICATION theirs FOR TABLES IN SCHEMA public")
    mirror = make_mirror(options={"debezium.publication.name": "theirs"})
    mirror.catch_up()
    database.execute("GRANT SELECT ON t TO PUBLIC; ALTER TABLE t ADD extra text; TRUNCATE t")
    database.execute("INSERT INTO t VALUES (1, 1)")
    mirror.catch_up()
    database.execute("""ALTER TABLE t SET SCHEMA away; UPDATE away.t SET v = 9;
        ALTER TABLE away.t SET SCHEMA public""")
    assert "has been outside its schema" in mirror.failure()
    mirror.catch_up("--resnapshot")


def test_following_the_advice_gives_a_role_all_that_it_needs(database, role, make_mirror):
    database.execute(PLAIN + "ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    database.execute(f"ALTER ROLE {role['username']} NOREPLICATION")
    mirror = make_mirror(options=role)
    for needed in ["REPLICATION;", "GRANT SELECT", "CREATE PUBLICATION"], ["BYPASSRLS"]:
        message = mirror.failure()
        assert all(part in message for part in needed)
        assert role["password"] not in message
        run_advice(database, message)
    mirror.start().apply("UPDATE t SET v = 5")


def test_check_names_a_missing_grant_on_the_schema(database, role, make_mirror):
    database.execute(PLAIN + "REVOKE ALL ON SCHEMA public FROM PUBLIC")
    report = make_mirror(options=role).job.command("check", status=1).stdout
    assert 'GRANT USAGE ON SCHEMA "public"' in report


def test_role_with_column_grants_uses_debeziums_publication(database, role, make_mirror):
    database.execute(f"""{PLAIN}
        ALTER TABLE t ADD salary int;
        GRANT SELECT (id, v) ON t TO {role["username"]};
        CREATE PUBLICATION dbz_publication FOR ALL TABLES""")
    make_mirror(options=role).start().apply("UPDATE t SET v = 5")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"password": "wrong-secret"}, "Check 'username' and 'password'"),
        ({"database-name": "absent"}, "Check 'database-name'"),
        ({"table-name": "tt"}, 'Did you mean "public.t"?'),
        ({"table-name": "public.t"}, "Leave the schema out"),
    ],
)
def test_wrong_names_end_the_job_with_advice(database, make_mirror, options, message):
    database.execute(PLAIN)
    log = make_mirror(options=options).failure()
    assert message in log
    assert "-secret" not in log


def test_slot_of_another_consumer_is_neither_taken_nor_dropped(database, make_shop):
    position = database.value(CREATE_SLOT, [database.slot])
    shop = make_shop()
    assert "this job did not create it" in shop.failure()
    assert "this job did not create it" in shop.failure("--resnapshot")
    shop.job.command("drop")
    assert [slot["confirmed_flush_lsn"] for slot in slots(database)] == [position]
    assert publications(database) == []


def test_second_job_with_the_same_slot_leaves_the_first_alone(make_shop):
    first = make_shop().start()
    second = make_shop(name="second")
    assert "this job did not create it" in second.failure()
    second.job.command("drop")
    first.apply("UPDATE orders SET qty = 3")


def test_drop_removes_slot_and_publication_but_not_the_index(database, index, make_shop):
    shop = make_shop()
    shop.catch_up()
    for _ in range(2):
        shop.job.command("drop")
        assert (slots(database), publications(database)) == ([], [])
    assert index.documents() == shop.expected()


def test_drop_leaves_a_slot_that_someone_else_recreated(database, make_shop):
    shop = make_shop()
    shop.catch_up()
    wait_for_released_slots(database)
    database.execute("SELECT pg_drop_replication_slot(%s)", [database.slot])
    database.execute(CREATE_SLOT, [database.slot])
    assert "stays" in shop.job.command("drop").stderr
    assert len(slots(database)) == 1


DROP_SLOT = "SELECT pg_drop_replication_slot('{slot}')"
DELETE = "DELETE FROM orders WHERE id = 1"
TWO_POSITIONS = r"read up to \w+/\w+, but the replication slot \w+ is at \w+/\w+"


@pytest.mark.parametrize(
    ("transactions", "message"),
    [
        pytest.param([DELETE, DROP_SLOT], "no longer exists", id="slot dropped"),
        pytest.param(
            [DELETE, DROP_SLOT, "SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')"],
            TWO_POSITIONS,
            id="slot recreated",
        ),
        pytest.param(
            [DELETE, "SELECT pg_replication_slot_advance('{slot}', pg_current_wal_lsn())"],
            TWO_POSITIONS,
            id="slot advanced",
        ),
        pytest.param(["DROP PUBLICATION {ours}", DELETE], "altered or dropped", id="unpublished"),
        pytest.param(
            [
                "ALTER PUBLICATION {ours} DROP TABLE orders",
                DELETE,
                "ALTER PUBLICATION {ours} ADD TABLE orders",
            ],
            "altered or dropped",
            id="unpublished for a while",
        ),
        pytest.param(
            ["ALTER PUBLICATION {ours} SET (publish = 'insert')", DELETE],
            "altered or dropped",
            id="publication narrowed",
        ),
        pytest.param(
            [
                """CREATE TABLE fresh (LIKE orders INCLUDING ALL);
                   ALTER TABLE orders RENAME TO old; ALTER TABLE fresh RENAME TO orders"""
            ],
            "replaced by another",
            id="table swapped",
        ),
    ],
)
def test_hole_stops_the_job_until_a_resnapshot(database, index, make_shop, transactions, message):
    shop = make_shop()
    shop.catch_up()
    wait_for_released_slots(database)
    [ours] = publications(database)
    for sql in transactions:
        database.execute(sql.format(slot=database.slot, ours=ours))
    log = shop.failure()
    assert re.search(message, log)
    assert "millrace rebuild" in log
    assert "1" in index.documents()

    shop.catch_up("--resnapshot")
    assert index.documents() == {}
    database.execute("INSERT INTO orders VALUES (2, 7, 1), (3, 8, 1)")
    database.execute("DELETE FROM orders WHERE id = 3")
    shop.catch_up()


def test_running_job_notices_that_its_table_was_recreated(database, make_mirror):
    database.execute(PLAIN)
    mirror = make_mirror().start()
    database.execute("DROP TABLE t;" + PLAIN)
    assert mirror.job.wait() == 1
    assert "replaced by another" in mirror.job.stderr


def test_resnapshot_moves_the_job_to_a_renamed_slot(database, make_shop):
    make_shop().catch_up()
    renamed = {"slot.name": f"{database.slot}_new"}
    shop = make_shop(orders=renamed, products=renamed)
    assert "keeps its replication slot" in shop.catch_up()
    shop.catch_up("--resnapshot")
    assert [slot["slot_name"] for slot in slots(database)] == [renamed["slot.name"]]
    assert len(publications(database)) == 1


def test_check_lists_all_problems_and_creates_nothing(database, make_shop):
    database.execute("""
        ALTER TABLE products DROP CONSTRAINT products_pkey, DROP description;
        ALTER TABLE orders ALTER qty TYPE bigint, ALTER product_id TYPE uuid USING NULL""")
    database.execute(CREATE_SLOT, [database.slot])
    report = make_shop().job.command("check", status=1).stdout
    for problem in [
        "this job did not create it",
        "public.products has no replica identity",
        "uuid, which cannot be read as INT",
        'no column "description"',
        "bigint but is declared as INT",
    ]:
        assert problem in report
    assert publications(database) == []


def test_check_and_status_leave_a_running_job_alone(make_shop):
    shop = make_shop().start()
    shop.apply("UPDATE orders SET qty = 3")
    assert "0 errors" in shop.job.command("check").stdout
    [source] = json.loads(shop.job.command("status", "--json").stdout)["sources"]
    assert source["log_retained_bytes"] >= source["lag_bytes"] >= 0
    assert 0 <= source["lag_ms"] < 60_000
    shop.apply("UPDATE orders SET qty = 4")
