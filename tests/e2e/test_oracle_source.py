"""oracle-cdc on a healthy database. These also run against a real server, if one is named."""

import math
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from oracle_model import Months, Tally
from support import eventually_equal


@pytest.fixture
def copy(oracle, index, make_job):
    """Makes a job that copies the columns given, the first of them `id`, from table T."""

    def make(columns, options=None, table="T", query="SELECT * FROM t", sink_columns=None):
        return make_job(
            f"""SET 'table.local-time-zone' = 'UTC';
            CREATE TABLE t ({columns}) {oracle.source(table, options)};
            CREATE TABLE o ({sink_columns or columns}, PRIMARY KEY (id) NOT ENFORCED)
            {index.sink()};
            INSERT INTO o {query}""",
            env=oracle.env,
        )

    return make


def insert(oracle, table="T", **row):
    with oracle.session() as session:
        session.insert(table, **row)


def column(index, name):
    return {int(key): document[name] for key, document in index.documents().items()}


def test_names_match_in_any_case_and_an_absent_column_may_not_be_used(oracle, index, copy):
    oracle.create_table("ORDERS", "ID NUMBER(9,0), QUANTITY NUMBER(9,0)")
    insert(oracle, "ORDERS", ID=1, QUANTITY=2)
    refusal = copy("id INT, quantiy INT", table="orders").run_once(status=1).stderr
    assert 'has no column "quantiy"' in refusal and 'Did you mean "QUANTITY"?' in refusal
    job = copy(
        "id INT, quantity INT, ORDER_STATUS BOOLEAN",
        table="orders",
        query="SELECT id, quantity FROM t",
        sink_columns="id INT, quantity INT",
    )
    assert job.run_once().stderr.count('has no column "ORDER_STATUS"') == 1
    assert index.documents() == {"1": {"id": 1, "quantity": 2}}


def test_a_partial_rollback_leaves_one_write(oracle, index, proxy, make_job):
    oracle.create_table("T", "ID NUMBER(9,0), QTY NUMBER(9,0)")
    insert(oracle, ID=1, QTY=2)
    job = make_job(
        f"""CREATE TABLE t (id INT, qty INT) {oracle.source("T")};
        CREATE TABLE o (id INT, qty INT, PRIMARY KEY (id) NOT ENFORCED)
        {index.sink({"hosts": proxy.url})};
        INSERT INTO o SELECT * FROM t""",
        env=oracle.env,
    )
    job.run_once()
    earlier = len(proxy.actions())
    with oracle.session() as session:
        session.insert("T", ID=2, QTY=1)
        session.savepoint()
        session.insert("T", ID=3, QTY=1)
        session.update("T", {"ID": 1}, QTY=9)
        session.rollback_to_savepoint()
    job.run_once()
    assert column(index, "qty") == {1: 2, 2: 1}
    assert len(proxy.actions()) == earlier + 1


INDIA = timezone(timedelta(hours=5, minutes=30))
NOON = datetime(2024, 3, 9, 12, 0, 1, 250000)
TYPES = [
    ("NUMBER(1,0)", "BOOLEAN", 1, True),
    ("NUMBER(2,0)", "TINYINT", -99, -99),
    ("NUMBER(18,0)", "BIGINT", 9007199254740993, 9007199254740993),
    ("NUMBER(5,-2)", "INT", 1200, 1200),
    ("NUMBER(10,3)", "DECIMAL(10,3)", Decimal("-0.025"), -0.025),
    ("NUMBER", "STRING", Decimal("1.2E+40"), "12" + "0" * 39),
    ("FLOAT", "FLOAT", Decimal("3.14"), 3.14),
    ("BINARY_FLOAT", "FLOAT", 1.5, 1.5),
    ("BINARY_DOUBLE", "DOUBLE", 1e-300, 1e-300),
    ("BINARY_DOUBLE", "STRING", -math.inf, "-Infinity"),
    ("CHAR(4)", "STRING", "ab", "ab  "),
    ("VARCHAR2(4000)", "STRING", "it's 水\n\\" * 300, "it's 水\n\\" * 300),
    ("NVARCHAR2(20)", "STRING", "d'été \\ 🌊", "d'été \\ 🌊"),
    ("RAW(8)", "BYTES", b"\x00\xff'", "AP8n"),
    ("DATE", "TIMESTAMP(0)", NOON.replace(microsecond=0), "2024-03-09 12:00:01"),
    ("DATE", "DATE", datetime(1969, 12, 31), "1969-12-31"),
    ("TIMESTAMP(6)", "TIMESTAMP(3)", NOON, "2024-03-09 12:00:01.25"),
    (
        "TIMESTAMP(6) WITH TIME ZONE",
        "TIMESTAMP_LTZ(3)",
        NOON.replace(tzinfo=INDIA),
        "2024-03-09 06:30:01.25Z",
    ),
    (
        "TIMESTAMP(6) WITH LOCAL TIME ZONE",
        "TIMESTAMP_LTZ(3)",
        NOON.replace(tzinfo=UTC),
        "2024-03-09 12:00:01.25Z",
    ),
    ("INTERVAL YEAR(2) TO MONTH", "BIGINT", Months(-18), -18 * 2629800 * 10**6),
    ("INTERVAL DAY(2) TO SECOND(6)", "BIGINT", -timedelta(1, 30, 5), -86430000005),
]


def test_snapshot_and_redo_agree_on_every_type(oracle, index, copy):
    names = [f"C{place}" for place in range(len(TYPES))]
    oracle_types, flink_types, values, expected = (
        dict(zip(names, part, strict=True)) for part in zip(*TYPES, strict=True)
    )
    oracle.create_table("T", "ID NUMBER, " + ", ".join(map(" ".join, oracle_types.items())))
    job = copy("id INT, " + ", ".join(map(" ".join, flink_types.items())))
    nulls = dict.fromkeys(names)
    for number, row in enumerate([values, nulls, values, nulls]):
        insert(oracle, ID=number, **row)
    job.run_once()
    with oracle.session() as session:
        session.update("T", {"ID": 2}, ID=4)
        session.update("T", {"ID": 3}, **values)
        session.insert("T", ID=5, **values)
        session.insert("T", ID=6, **nulls)
    job.run_once()
    rows = {0: expected, 1: nulls, 3: expected, 4: expected, 5: expected, 6: nulls}
    assert index.documents() == {str(key): {"id": key, **row} for key, row in rows.items()}


@pytest.mark.parametrize("key", [("ID",), ()])
def test_a_value_that_does_not_fit_is_a_dead_letter_until_corrected(oracle, index, copy, key):
    oracle.create_table("T", "ID NUMBER(9,0), QTY NUMBER", key)
    job = copy("id INT, qty INT")
    insert(oracle, ID=1, QTY=Decimal("0.5"))
    job.run_once(status=3)
    insert(oracle, ID=2, QTY=2**40)
    insert(oracle, ID=3, QTY=3)
    assert "qty" in job.run_once(status=3).stderr
    assert column(index, "qty") == {3: 3}
    with oracle.session() as session:
        session.update("T", {}, QTY=7)
    job.run_once()
    assert column(index, "qty") == {1: 7, 2: 7, 3: 7}


def test_rows_may_pass_through_each_others_keys(oracle, index, make_job):
    tally = Tally(oracle, index, make_job, key=("ID",))
    tally.insert(1, 2, 3, 5)
    with oracle.session() as session:
        session.update("ITEMS", {"ID": 3}, QTY=30)
    tally.catch_up()
    with oracle.session() as session:
        session.insert("ITEMS", ID=6, QTY=60)
        for amount in (-3, 1, 1):
            session.add_to_all("ITEMS", "ID", amount)
        session.delete("ITEMS", {"ID": 1})
    tally.catch_up()
    assert tally.ids() == [0, 2, 4, 5]


@pytest.mark.parametrize("key", [("ID",), ()])
def test_truncate_deletes_every_row(oracle, index, make_job, key):
    tally = Tally(oracle, index, make_job, key)
    tally.insert(1, 2)
    tally.job.start()
    tally.settle()
    tally.insert(3)
    oracle.truncate("ITEMS")
    tally.insert(2, 4)
    tally.settle()


def test_only_ddl_on_columns_that_are_read_stops_the_job(oracle, tally):
    tally.job.start()
    tally.insert(1)
    tally.settle()
    tally.insert(2)
    tally.settle()
    oracle.add_column("ITEMS", "NOTE VARCHAR2(10)")
    insert(oracle, "ITEMS", ID=3, QTY=1, NOTE="new")
    tally.settle()
    oracle.drop_column("ITEMS", "NOTE")
    tally.insert(4)
    tally.settle()

    oracle.drop_column("ITEMS", "QTY")
    assert tally.job.wait() == 1
    for message in (tally.job.stderr, tally.failure()):
        assert "ITEMS" in message and "QTY" in message.upper() and "--resnapshot" in message
    assert 'has no column "qty"' in tally.job.run_once("--resnapshot", status=1).stderr
    oracle.add_column("ITEMS", "QTY NUMBER(9,0)")
    tally.job.run_once("--resnapshot")
    assert sorted(number for number, _ in tally.actual()) == [1, 2, 3, 4]


def test_lobs_are_read_as_of_each_commit(oracle, index, copy):
    oracle.create_table("T", "ID NUMBER(9,0), TITLE VARCHAR2(20), DOC CLOB, PIC BLOB")
    long = "página 🌊 " * 5000
    job = copy("id INT, title STRING, doc STRING, pic BYTES")
    for number in (1, 2, 3):
        insert(oracle, ID=number, TITLE="a", DOC=long, PIC=b"\x00\xff'")
    job.start()
    eventually_equal(index.count, 3, job=job)
    with oracle.session() as session:
        session.update("T", {"ID": 1}, TITLE="b")
        session.update("T", {"ID": 2}, DOC=long + "!")
        session.update("T", {"ID": 3}, ID=4, DOC="short", PIC=None)
        session.insert("T", ID=5, DOC=long)
        session.savepoint()
        session.insert("T", ID=6, DOC=long)
        session.update("T", {"ID": 1}, DOC=long + "?")
        session.rollback_to_savepoint()
    expected = {
        "1": {"id": 1, "title": "b", "doc": long, "pic": "AP8n"},
        "2": {"id": 2, "title": "a", "doc": long + "!", "pic": "AP8n"},
        "4": {"id": 4, "title": "a", "doc": "short", "pic": None},
        "5": {"id": 5, "title": None, "doc": long, "pic": None},
    }
    eventually_equal(index.documents, expected, job=job)


def test_a_pattern_merges_tables_and_metadata_tells_them_apart(oracle, index, copy):
    for name in ("T_A", "T_B"):
        oracle.create_table(name, "N NUMBER(9,0)", key=("N",))
        insert(oracle, name, N=1)
    job = copy(
        """n INT, owner STRING METADATA FROM 'schema_name' VIRTUAL,
        table_name STRING METADATA VIRTUAL, op_ts TIMESTAMP_LTZ(3) METADATA VIRTUAL""",
        table="t_.*",
        query="SELECT table_name || CAST(n AS STRING), owner, op_ts FROM t",
        sink_columns="id STRING, owner STRING, op_ts TIMESTAMP_LTZ(3)",
    )
    job.run_once()
    insert(oracle, "T_B", N=2)
    job.run_once()
    documents = index.documents()
    assert documents.keys() == {"T_A1", "T_B1", "T_B2"}
    assert documents["T_A1"]["owner"] == oracle.schema
    assert documents["T_A1"]["op_ts"] == "1970-01-01 00:00:00Z"
    changed_at = datetime.fromisoformat(documents["T_B2"]["op_ts"])
    assert abs(changed_at - datetime.now(UTC)) < timedelta(minutes=20)

    oracle.truncate("T_B")
    job.run_once()
    assert index.documents().keys() == {"T_A1"}

    oracle.create_table("T_C", "N NUMBER(9,0)", key=("N",))
    insert(oracle, "T_C", N=1)
    assert "T_C" in job.run_once(status=1).stderr
    job.run_once("--resnapshot")
    assert index.documents().keys() == {"T_A1", "T_C1"}


def test_latest_offset_keeps_transactions_that_were_open(tally):
    tally.configure({"scan.startup.mode": "latest-offset"})
    tally.insert(1)
    session = tally.begin(2)
    tally.job.run_once()
    session.commit()
    tally.job.run_once()
    assert tally.ids() == [2]


def test_snapshot_mode_ends_by_itself(tally):
    tally.configure({"scan.startup.mode": "snapshot"})
    tally.insert(*range(200), 7)
    tally.job.run()
    assert tally.actual() == tally.expected()
