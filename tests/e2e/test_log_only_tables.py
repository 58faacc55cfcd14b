"""Changes that the log does not show, in tables that the job does not read again by itself."""

import pytest

from support import eventually_equal
from support.mysql import Mirror

LATEST = {"scan.startup.mode": "latest-offset"}
APPEND_ONLY = {"scan.read-changelog-as-append-only.enabled": True}
PARTITIONED = """
    CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
    CREATE TABLE t_low PARTITION OF t FOR VALUES FROM (0) TO (10);
    CREATE TABLE t_high PARTITION OF t FOR VALUES FROM (10) TO (20);
    CREATE TABLE late (id int PRIMARY KEY, v int); INSERT INTO late VALUES (21, 21)"""
ATTACH = "ALTER TABLE t ATTACH PARTITION late FOR VALUES FROM (20) TO (30)"


def test_postgres_stops_if_written_rows_would_stay_wrong(database, make_mirror):
    database.execute(PARTITIONED)
    mirror = make_mirror(options=LATEST)
    mirror.job.run_once()
    database.execute("INSERT INTO t VALUES (1, 1), (11, 11)")
    mirror.catch_up()
    database.execute(ATTACH)
    assert "holds only what the log shows" in mirror.job.run_once().stderr
    for change in "TRUNCATE t_low", "ALTER TABLE t ALTER v TYPE int USING -v":
        database.execute(change)
        assert "--resnapshot" in mirror.failure()
        assert "--resnapshot" in mirror.failure()
        mirror.catch_up("--resnapshot")


def test_mysql_stops_if_written_rows_would_stay_wrong(mysql_database, index, make_job):
    database = mysql_database
    database.execute("""CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1);
        CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), p INT,
            FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE)""")
    mirror = Mirror(database, index, make_job, "t.*", LATEST)
    mirror.job.run_once()
    database.execute("INSERT INTO t VALUES (1, '01', 1), (2, '02', NULL)")
    database.execute("CREATE TABLE t2 (id INT PRIMARY KEY, v VARCHAR(9))")
    assert "holds only what the log shows" in mirror.job.run_once().stderr
    for change, values in [
        ("DELETE FROM parent", {2: "02"}),
        ("ALTER TABLE t MODIFY v INT", {2: "2"}),
    ]:
        database.execute(change)
        assert "--resnapshot" in mirror.job.run_once(status=1).stderr
        mirror.job.run_once("--resnapshot")
        assert mirror.values() == values


def test_postgres_takes_a_truncate_as_the_reason_for_a_new_file(database, index, make_mirror):
    database.execute("CREATE TABLE t (id int PRIMARY KEY, v int)")
    database.execute("CREATE PUBLICATION everything FOR ALL TABLES")
    mirror = make_mirror(options=LATEST | {"debezium.publication.name": "everything"})
    mirror.job.run_once()
    for sql in "INSERT INTO t VALUES (1, 1)", "TRUNCATE t", "INSERT INTO t VALUES (2, 2)":
        database.execute(sql)
    mirror.catch_up()
    mirror.job.start()
    for number in 3, 4:
        database.execute(f"TRUNCATE t; INSERT INTO t VALUES ({number}, 0)")
        eventually_equal(lambda: list(index.documents()), [str(number)], job=mirror.job)
    mirror.job.stop()
    mirror.catch_up()
    for sql in "ALTER TABLE t SET UNLOGGED", "UPDATE t SET v = 9", "ALTER TABLE t SET LOGGED":
        database.execute(sql)
    for _ in range(2):
        assert "has a new file" in mirror.failure()


def test_postgres_finds_an_unlogged_spell_next_to_a_truncate(database, make_mirror):
    database.execute("CREATE TABLE t (id int PRIMARY KEY, v int)")
    database.execute("CREATE PUBLICATION everything FOR ALL TABLES")
    mirror = make_mirror(options=LATEST | {"debezium.publication.name": "everything"})
    mirror.job.run_once()
    spell = "ALTER TABLE t SET UNLOGGED; UPDATE t SET v = v + 1; ALTER TABLE t SET LOGGED"
    database.execute("TRUNCATE t; INSERT INTO t VALUES (1, 1)")
    database.execute(spell)
    assert 'Reading table "t" again' in mirror.catch_up()
    mirror.start().apply("TRUNCATE t; INSERT INTO t VALUES (2, 2)", spell)


@pytest.mark.parametrize(
    ("options", "statement", "reason"),
    [
        (APPEND_ONLY, "UPDATE t SET v = 'said'", "as a statement"),
        (APPEND_ONLY, "DELETE FROM parent", "cascaded"),
        (LATEST, "INSERT INTO t VALUES (2, 'said', 1)", "as a statement"),
    ],
)
def test_mysql_stops_at_rows_that_the_log_lacks(
    mysql_database, index, make_job, options, statement, reason
):
    mysql_database.execute("""CREATE TABLE parent (id INT PRIMARY KEY);
        CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), p INT,
            FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE);
        INSERT INTO parent VALUES (1); INSERT INTO t VALUES (1, 'a', 1)""")
    file, offset = mysql_database.end_of_log()
    if options is LATEST:  # So that it meets the statement before it has given any row.
        options = {
            "scan.startup.mode": "specific-offset",
            "scan.startup.specific-offset.file": file,
            "scan.startup.specific-offset.pos": offset,
        }
    job = Mirror(mysql_database, index, make_job, "t", options).job
    if options is APPEND_ONLY:
        job.run_once()
    mysql_database.execute(f"SET binlog_format = STATEMENT; {statement}; SET binlog_format = ROW")
    message = job.run_once(status=1).stderr
    assert reason in message and "--resnapshot" in message


def test_mysql_stops_if_appended_rows_were_read_by_a_later_layout(mysql_database, index, make_job):
    mysql_database.execute("CREATE TABLE t (id INT PRIMARY KEY, v ENUM('a', 'b'))")
    job = Mirror(mysql_database, index, make_job, "t", APPEND_ONLY).job
    job.run_once()
    mysql_database.execute("""ALTER TABLE t MODIFY v ENUM('a', 'b', 'c');
        INSERT INTO t VALUES (1, 'a'); ALTER TABLE t MODIFY v ENUM('c', 'b', 'a')""")
    assert "cannot go on" in job.run_once(status=1).stderr
    assert index.documents() == {}


def test_mysql_goes_on_if_no_row_has_changed_unseen(mysql_database, index, make_job):
    database = mysql_database
    database.execute("""CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1);
        CREATE TABLE t (id INT PRIMARY KEY, v ENUM('a', 'Other?'), p INT,
            FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE) CHARSET utf8mb4""")
    mirror = Mirror(database, index, make_job, "t", LATEST)
    mirror.job.run_once()
    database.execute("INSERT INTO t VALUES (1, 'Other?', 1)")
    database.execute("ALTER TABLE parent ADD extra INT FIRST, ENGINE = InnoDB")
    for _ in range(2):
        mirror.job.run_once()
    assert mirror.values() == {1: "Other?"}
    database.execute("BEGIN; INSERT INTO t VALUES (2, 'Other?', 1); DELETE FROM parent; COMMIT")
    assert "cascaded" in mirror.job.run_once(status=1).stderr
