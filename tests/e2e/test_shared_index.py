"""Writers of the same columns to one index, which so cannot tell their documents by them."""

import pytest

from support.feed import Feed, by_id, create_table

THEIRS = [{"id": 11, "name": "theirs"}]
KEEP, DELETE = ["--unknown-documents", "keep"], ["--unknown-documents", "delete"]


@pytest.fixture
def feed(tmp_path):
    feed = Feed(tmp_path / "ours", "id INT, name STRING")
    feed.put({"id": 1, "name": "ours"}, {"id": 2, "name": "ours"})
    return feed


@pytest.fixture
def run_rival(tmp_path, make_job):
    def run_rival(sink, columns="id INT, name STRING", rows=THEIRS):
        theirs = Feed(tmp_path / "theirs", columns)
        theirs.put(*rows)
        make_job(theirs.copy_to(sink), name="rival").run_once()

    return run_rival


@pytest.mark.parametrize("rival_first", [False, True])
def test_repair_leaves_another_jobs_documents(feed, index, make_job, run_rival, rival_first):
    job = make_job(feed.copy_to(index.sink()))
    steps = [job.run_once, lambda: run_rival(index.sink())]
    for step in reversed(steps) if rival_first else steps:
        step()
    whole = index.documents()
    index.request("DELETE", "_doc/1")
    assert "--unknown-documents keep" in job.command("verify", "--repair", status=1).stderr
    assert job.command("verify", "--repair", *KEEP).stdout == "missing\tsink\t1\n"
    assert index.documents() == whole
    assert job.command("verify", "--repair", *DELETE).stdout == "extra\tsink\t11\n"
    assert sorted(index.documents()) == ["1", "2"]


@pytest.mark.parametrize("way", [[], ["--new-index"]])
def test_rebuild_deletes_only_what_the_job_wrote(feed, index, make_job, run_rival, way):
    script = feed.copy_to(index.sink())
    job = make_job(script)
    job.run_once()
    run_rival(index.sink())
    job.write(script.replace("FROM source", "FROM source WHERE id = 1"))
    assert 'such as "11"' in job.command("rebuild", *way, status=1).stderr
    assert index.get(11) == THEIRS[0]
    job.command("rebuild", *way, *KEEP)
    assert index.documents() == by_id([{"id": 1, "name": "ours"}, *THEIRS])
    job.command("verify", "--repair", status=1)


def test_jobs_with_one_pattern_leave_each_others_indices(feed, index, make_job, run_rival):
    sink = index.sink({"index": index.name + "-{name}"})
    job = make_job(feed.copy_to(sink))
    job.run_once()
    run_rival(sink)
    job.command("verify", "--repair", status=1)
    assert index.search.index(f"{index.name}-theirs").count() == 1


def test_tables_that_reach_one_index_by_two_names_are_rivals(feed, index, make_job):
    index.create({"aliases": {f"{index.name}-too": {}}})
    job = make_job(f"""{feed.copy_to(index.sink())}
        {create_table("more", feed.columns, "id", index.sink({"index": f"{index.name}-too"}))}
        INSERT INTO more SELECT id + 10, name FROM source""")
    job.run_once()
    job.command("verify", "--repair", status=1)
    assert index.count() == 4


def test_a_dropped_job_and_one_with_other_columns_are_no_rivals(feed, index, make_job, run_rival):
    job = make_job(feed.copy_to(index.sink({"sink.write-mode": "merge"})))
    job.run_once()
    run_rival(index.sink(), "id INT, rating INT", [{"id": 11, "rating": 5}])
    job.command("drop")
    feed.delete({"id": 2})
    job.run_once()
    assert job.command("verify", "--repair").stdout == "extra\tsink\t2\n"
    assert sorted(index.documents()) == ["1", "11"]


DELETERS = [["verify", "--repair"], ["rebuild"], ["rebuild", "--new-index"]]


@pytest.mark.parametrize("command", DELETERS, ids=" ".join)
def test_deleting_another_programs_document_can_be_undone(feed, index, make_job, command):
    job = make_job(feed.copy_to(index.sink({"sink.routing-column": "name"})))
    job.run_once()
    theirs = {"id": 11, "name": "a/b", "note": "one\ntwo"}
    index.request("PUT", "_doc/x%22y?routing=a%2Fb", theirs)
    whole = index.documents()
    stderr = job.command(*command).stderr
    assert sorted(index.documents()) == ["1", "2"]

    job.command("drop")
    [copy] = (job.state_dir / "deleted-documents").iterdir()
    assert copy.name in stderr
    index.search.request("POST", "_bulk", copy.read_text())
    assert index.documents() == whole
    assert index.request("GET", "_doc/x%22y?routing=a%2Fb")["_routing"] == "a/b"
    job.run_once()


def test_many_documents_that_the_job_did_not_write_are_deleted_only_on_request(
    feed, index, make_job
):
    job = make_job(feed.copy_to(index.sink()))
    job.run_once()
    index.request("POST", "_bulk", '{"index": {}}\n{"id": 0, "name": "theirs"}\n' * 1001)
    for command in DELETERS:
        assert "may be another program's" in job.command(*command, status=1).stderr
        assert index.count() == 1003
        if command[0] == "verify":
            assert not list(job.state_dir.glob("deleted-documents/*"))
    job.command("rebuild", *DELETE)
    assert sorted(index.documents()) == ["1", "2"]


def test_check_does_not_publish_another_writers_unfinished_load(feed, index, make_job):
    index.create({"settings": {"refresh_interval": -1}})
    index.request("PUT", "_doc/11", THEIRS[0])
    make_job(feed.copy_to(index.sink())).command("check")
    assert index.request("GET", "_count")["count"] == 0


def test_repair_does_not_take_a_routed_document_for_a_ghost(feed, index, make_job):
    job = make_job(feed.copy_to(index.sink()))
    job.run_once()
    index.request("PUT", "_doc/11?routing=tenant", THEIRS[0])
    assert "--unknown-documents keep" in job.command("verify", "--repair", status=1).stderr
    assert sorted(index.documents()) == ["1", "11", "2"]


def test_a_dead_letter_that_was_never_in_the_old_index_does_not_stop_a_rebuild(
    tmp_path, index, make_job
):
    feed = Feed(tmp_path / "texts", "id STRING, name STRING")
    feed.put({"id": "a", "name": "ours"}, {"id": "", "name": "refused"})
    job = make_job(feed.copy_to(index.sink()))
    job.run_once(status=3)
    index.request("PUT", "_doc/theirs", {"w": 1})
    job.command("rebuild", "--new-index", status=3)
    assert sorted(index.documents()) == ["a", "theirs"]


def test_a_column_with_a_dot_is_not_taken_for_another_writers_field(tmp_path, index, make_job):
    feed = Feed(tmp_path / "dots", "id INT, `x.y` STRING")
    feed.put({"id": 1, "x.y": "ours"})
    job = make_job(feed.copy_to(index.sink()))
    assert "Others may write" not in job.run_once().stderr
    index.request("PUT", "_doc/2", {"x.z": "theirs"})
    assert "Others may write" in job.run_once().stderr
