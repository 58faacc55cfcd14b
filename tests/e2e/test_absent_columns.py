"""Columns that a CDC table declares and its database lacks. Oracle's are in its own tests."""

import pytest

from support import eventually_equal

TABLE = "CREATE TABLE t (id int PRIMARY KEY, price int); INSERT INTO t VALUES (1, 5)"


@pytest.fixture
def script(any_database, index):
    def write(columns, value, table="t"):
        return f"""CREATE TABLE t (id INT, {columns}) {any_database.source(table)};
            CREATE TABLE o (id INT, v INT, PRIMARY KEY (id) NOT ENFORCED) {index.sink()};
            INSERT INTO o SELECT id, {value} FROM t"""

    return write


def test_a_misspelt_column_never_reaches_the_index(any_database, index, make_job, script):
    any_database.execute(TABLE)
    misspelt = script("prize INT", "prize")
    job = make_job(misspelt)
    for message in job.command("check", status=1).stdout, job.run_once(status=1).stderr:
        assert 'has no column "prize"' in message and 'Did you mean "price"?' in message

    job.write(script("prize INT, price INT", "price"))
    assert '"prize", which the query does not use' in job.run_once().stderr
    job.write(misspelt)
    assert 'Did you mean "price"?' in job.command("rebuild", status=1).stderr
    assert index.documents() == {"1": {"id": 1, "v": 5}}

    job.write(script("`prize` AS CAST(NULL AS INT)", "prize"))
    job.command("rebuild")
    assert index.documents() == {"1": {"id": 1, "v": None}}


def test_a_column_of_only_some_merged_tables_is_null_until_added(
    any_database, index, make_job, script
):
    any_database.execute(
        f"{TABLE}; CREATE TABLE t2 (id int PRIMARY KEY); INSERT INTO t2 VALUES (2)"
    )
    job = make_job(script("price INT", "price", table="t2?")).start()
    documents = {"1": {"id": 1, "v": 5}, "2": {"id": 2, "v": None}}
    eventually_equal(index.documents, documents, job=job)
    assert 't2 has no column "price", so it reads as NULL' in job.stderr
    any_database.execute("ALTER TABLE t2 ADD price int DEFAULT 7")
    eventually_equal(index.documents, documents | {"2": {"id": 2, "v": 7}}, job=job)


def test_a_printed_result_shows_null(database, make_job):
    database.execute(TABLE)
    job = make_job(f"""CREATE TABLE t (id INT, prize INT) {database.source("t")};
        CREATE TABLE o (id INT, v INT) WITH ('connector' = 'print');
        INSERT INTO o SELECT * FROM t""")
    result = job.run_once()
    assert "+I[1, null]" in result.stdout and "so it reads as NULL" in result.stderr


def test_a_resnapshot_does_not_blank_a_column_that_was_dropped(
    any_database, index, make_job, script
):
    any_database.execute(TABLE)
    job = make_job(script("price INT", "price"))
    job.run_once()
    any_database.execute("ALTER TABLE t DROP COLUMN price")
    assert 'has no column "price"' in job.run_once("--resnapshot", status=1).stderr
    assert index.documents()["1"]["v"] is not None
