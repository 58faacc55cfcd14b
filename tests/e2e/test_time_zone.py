"""A job whose machine's time zone changes between runs."""

import json
import shutil

import pytest

from support.tables import files

WATCHED = {"source.monitor-interval": "1s"}
EVENING = "2024-01-01 20:00:00Z"


@pytest.fixture
def times(database, index, make_job):
    database.execute("""CREATE TABLE t (id int PRIMARY KEY, ts timestamp);
        INSERT INTO t VALUES (1, '2024-01-01 09:00')""")

    def times(declared, zone):
        job = make_job(f"""CREATE TABLE t (id INT, ts {declared}) {database.source("t")};
            CREATE TABLE o (id INT PRIMARY KEY NOT ENFORCED, ts {declared}) {index.sink()};
            INSERT INTO o SELECT * FROM t""")
        job.env["TZ"] = zone
        job.run_once()
        return job

    return times


def test_another_zone_is_refused_until_it_is_set_back_or_rebuilt(times, index):
    job = times("TIMESTAMP_LTZ(0)", "Asia/Tokyo")
    script = job.script.read_text()
    job.env["TZ"] = "Japan"
    job.run_once()
    job.env["TZ"] = "UTC"
    for command in ("run", "--once"), ("check",), ("verify",):
        result = job.command(*command, status=None)
        assert result.returncode != 0
        assert "time zone Japan, but the job now has UTC" in result.stdout + result.stderr

    job.write("SET 'table.local-time-zone' = 'Japan';" + script)
    job.run_once()
    assert "00:00:00" in index.documents()["1"]["ts"]

    job.write(script)
    job.command("rebuild")
    assert "09:00:00" in index.documents()["1"]["ts"]
    job.run_once()


def test_a_zone_without_a_name_is_known_by_its_rules(times, tmp_path):
    localtime = tmp_path / "localtime"
    shutil.copy("/usr/share/zoneinfo/Asia/Tokyo", localtime)
    job = times("TIMESTAMP_LTZ(0)", str(localtime))
    shutil.copy("/usr/share/zoneinfo/Asia/Seoul", localtime)
    assert "table.local-time-zone" in job.run_once(status=None).stderr
    job.env["TZ"] = "Asia/Tokyo"
    job.run_once()


def test_a_job_that_the_zone_cannot_change_moves_freely(times):
    job = times("TIMESTAMP(0)", "Asia/Tokyo")
    job.env["TZ"] = "UTC"
    job.run_once()


def test_windows_keep_their_zone(make_job, tmp_path):
    (tmp_path / "in").write_text(json.dumps({"ts": EVENING}) + "\n")
    job = make_job(f"""
        CREATE TABLE t (ts TIMESTAMP_LTZ(3), WATERMARK FOR ts AS ts) {files("in", "json", WATCHED)};
        CREATE TABLE o (since TIMESTAMP(3), n BIGINT) WITH ('connector' = 'print');
        INSERT INTO o SELECT window_start, COUNT(*)
        FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY) GROUP BY window_start, window_end""")
    job.env["TZ"] = "Asia/Tokyo"
    job.run_once()
    job.env["TZ"] = "UTC"
    assert "the bounds of its windows" in job.run_once(status=None).stderr


def test_a_rebuild_moves_documents_to_the_dated_index_of_the_new_zone(index, make_job, tmp_path):
    change = {"op": "c", "after": {"id": 1, "ts": EVENING}}
    (tmp_path / "in").write_text(json.dumps(change) + "\n")
    columns = "id INT PRIMARY KEY NOT ENFORCED, ts TIMESTAMP_LTZ(3)"
    dated = {"connector": "elasticsearch-7", "index": index.name + "-{ts|dd}"}
    job = make_job(f"""CREATE TABLE t ({columns}) {files("in", "debezium-json", WATCHED)};
        CREATE TABLE o ({columns}) {index.sink(dated)};
        INSERT INTO o SELECT * FROM t""")
    first, second = (index.search.index(f"{index.name}-{day}") for day in ("01", "02"))
    job.env["TZ"] = "Asia/Tokyo"
    job.run_once()
    assert list(second.documents()) == ["1"]
    job.env["TZ"] = "UTC"
    assert 'what is written to table "o"' in job.run_once(status=None).stderr
    job.command("rebuild")
    assert (list(first.documents()), list(second.documents())) == (["1"], [])


@pytest.mark.parametrize("zone", ["JST-9", "CET-1CEST,M3.5.0,M10.5.0/3", "Europe/Pari"])
def test_an_unknown_zone_is_refused_unless_the_script_sets_one(make_job, zone):
    job = make_job("SELECT 1", env={"TZ": zone})
    assert f"TZ is '{zone}'" in job.run(status=2).stderr
    job.write("SET 'table.local-time-zone' = 'UTC'; SELECT 1")
    job.run()


@pytest.mark.parametrize("zone", ["", "UTC0", ":UTC", "Etc/UTC", "/usr/share/zoneinfo/UTC"])
def test_spellings_of_utc(make_job, zone):
    make_job("SELECT 1", env={"TZ": zone}).run()
