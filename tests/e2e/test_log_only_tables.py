"""Changes that the log does not show, in tables that the job does not read again by itself."""

from support.mysql import Mirror

LATEST = {"scan.startup.mode": "latest-offset"}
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
