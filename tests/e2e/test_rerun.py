"""A job over files that is run again, and what commands say about files and states that changed."""

import json
import shutil

import pytest

from support import Response
from support.jdbc import jdbc_table
from support.tables import dead_letters, files

KEYED = "id INT PRIMARY KEY NOT ENFORCED, n INT"


@pytest.fixture
def fill(tmp_path):
    def fill(*ids, path="in"):
        (tmp_path / path).write_text("".join(json.dumps({"id": id, "n": id}) + "\n" for id in ids))

    return fill


def copy(index, path="in", columns=KEYED, sink=None):
    return f"""CREATE TABLE t (id INT, n INT) {files(path, "json")};
        CREATE TABLE o ({columns}) {index.sink(sink)};
        INSERT INTO o SELECT * FROM t;"""


def numbers(index):
    return sorted(document["n"] for document in index.documents().values())


@pytest.mark.parametrize("columns", [KEYED, "id INT, n INT"])
def test_a_rerun_deletes_its_own_leftovers_only(index, make_job, fill, columns):
    job = make_job(copy(index, columns=columns))
    fill(1, 2, 3)
    job.run()
    index.request("PUT", "_doc/99", {"id": 99, "n": 99})
    for ids in [2, 4], []:
        fill(*ids)
        job.run()
        assert numbers(index) == [*ids, 99]


def test_a_rerun_deletes_nothing_from_another_index_of_the_name(index, make_job, fill):
    job = make_job(copy(index))
    fill(1)
    job.run()
    index.delete()
    index.request("PUT", "_doc/1", {"id": 1, "n": 99})
    fill(2)
    job.run()
    assert numbers(index) == [2, 99]


def test_leftovers_outlast_failed_runs(index, make_job, fill, proxy, tmp_path):
    job = make_job(copy(index, sink={"hosts": proxy.url}))
    fill(1, 2)
    job.run()
    (tmp_path / "in").unlink()
    job.run(status=1)
    fill(2, 3)
    proxy.handler = lambda request: (
        Response(403) if '{"delete"' in request.text else proxy.forward(request)
    )
    job.run(status=1)
    assert numbers(index) == [1, 2, 3]
    proxy.handler = proxy.forward
    fill(4)
    job.run()
    assert numbers(index) == [4]


def test_a_rerun_keeps_what_another_table_of_the_script_writes(index, make_job, fill):
    second = f"""CREATE TABLE u (id INT, n INT) {files("more", "json")};
        CREATE TABLE p ({KEYED}) {index.sink()};
        INSERT INTO p SELECT * FROM u"""
    job = make_job(copy(index) + second)
    for first, more in ([1, 2], [3, 4]), ([1], [2, 4]):
        fill(*first)
        fill(*more, path="more")
        job.run()
    assert index.documents() == {str(id): {"id": id, "n": id} for id in (1, 2, 4)}


def test_another_file_adds_documents_unless_it_is_rebuilt(index, make_job, fill):
    for day in 1, 2, 3:
        fill(day, path=f"day{day}")
    job = make_job(copy(index, "day1"))
    job.run()
    job.write(copy(index, "day2"))
    job.command("rebuild")
    assert numbers(index) == [2]
    job.write(copy(index, "day3"))
    job.run()
    assert numbers(index) == [2, 3]


def test_verify_notices_that_the_file_is_another(index, make_job, fill):
    job = make_job(copy(index))
    fill(1, 2)
    job.run()
    job.command("verify")
    fill(1, 2, 3)
    assert "than the job has read" in job.command("verify", status=1).stderr
    fill(4, 5)
    refusal = job.command("verify", status=1).stderr
    assert "changed after the job had read" in refusal
    assert "millrace rebuild" in refusal
    job.command("rebuild")
    job.command("verify")
    assert numbers(index) == [4, 5]


def test_a_damaged_backup_is_named(index, make_job, fill, tmp_path):
    job = make_job(copy(index))
    fill(1)
    job.run()
    job.command("backup", "saved")
    for manifest in (tmp_path / "saved/db").glob("MANIFEST-*"):
        manifest.write_bytes(b"x" * 100)
    refusal = job.command("restore", "saved", status=1).stderr
    assert "Cannot restore the backup saved. It is damaged" in refusal
    assert "scratch" not in refusal
    job.command("verify")


def test_lookups_are_refreshed_and_a_lost_state_is_explained(database, index, make_job):
    database.execute("""CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);
        CREATE TABLE d (id int PRIMARY KEY, n int); INSERT INTO d VALUES (1, 1)""")
    job = make_job(f"""CREATE TABLE t (id INT, came AS PROCTIME()) {database.source("t")};
        {jdbc_table(database, "d", "id INT, n INT").rstrip().rstrip(";")};
        CREATE TABLE o ({KEYED}) {index.sink()};
        INSERT INTO o SELECT t.id, d.n FROM t JOIN d FOR SYSTEM_TIME AS OF t.came ON d.id = t.id""")
    job.run_once()
    database.execute("UPDATE d SET n = 2")
    assert "stored rows" not in job.command("rebuild", "--resnapshot").stderr
    assert numbers(index) == [1]
    job.command("drop")
    job.command("rebuild")
    assert numbers(index) == [2]

    shutil.rmtree(job.state_dir)
    job.run_once(status=1)
    assert "the job has no state here" in job.command("verify", status=1).stderr
    assert f"pg_drop_replication_slot('{database.slot}')" in job.command("drop").stderr


def printing(make_job, columns):
    return make_job(f"CREATE TABLE t ({columns}) {files('in', 'json')}; SELECT * FROM t")


def test_a_misspelt_column_is_noticed_in_a_later_row(make_job, tmp_path):
    rows = [{"id": 1, "name": "a"}, {"id": 2, "price": 5, "names": "b"}, {"price": 6, "x": 1}]
    (tmp_path / "in").write_text("".join(json.dumps(row) + "\n" for row in rows))
    warnings = printing(make_job, "id INT, name STRING, prise INT").run().stderr
    assert warnings.count("has no field") == 1
    assert 'no field "prise", so that column is NULL. Did you mean "price"?' in warnings


def test_a_dead_letter_ends_its_quotation(make_job, tmp_path):
    (tmp_path / "in").write_text('{"id": 1}\nnull\n')
    job = printing(make_job, "id INT")
    job.run(status=3)
    assert "null. Each message" in json.dumps(dead_letters(job))
