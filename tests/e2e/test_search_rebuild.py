"""Rebuilding into a new index, and swapping it in."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest

from support import Response, eventually
from support.feed import Feed, by_id, create_table, numbered
from support.job import BINARY


@pytest.fixture
def feed(tmp_path):
    feed = Feed(tmp_path / "feed", "id INT, name STRING")
    feed.put(*numbered(300, "7"))
    return feed


def script(feed, sink_options, columns, selected):
    sink = create_table("sink", columns, "id", sink_options)
    return f"{feed.table()} {sink} INSERT INTO sink SELECT {selected} FROM source"


def retyped(feed, sink_options):
    return script(feed, sink_options, "id INT, name INT", "id, CAST(name AS INT)")


def names(index):
    return sorted(index.search.request("GET", f"{index.name}*"))


def test_a_new_index_keeps_what_users_and_other_writers_put_there(feed, index, make_job):
    note = {"type": "text", "analyzer": "whitespace"}
    index.create(
        {
            "settings": {"number_of_shards": 2, "refresh_interval": "7s"},
            "aliases": {f"{index.name}-few": {"filter": {"term": {"id": 1}}}},
            "mappings": {"_meta": {"owner": "shop"}, "properties": {"note": note}},
        }
    )
    job = make_job(script(feed, index.sink(), "id INT, name STRING, old INT", "id, name, 1"))
    job.run_once()
    index.request("POST", "_update/1", {"doc": {"note": "kept"}})
    index.request("PUT", "_doc/theirs", {"note": "alone"})
    index.request("PUT", "_doc/ghost", {"old": 1, "note": "gone"})

    job.write(retyped(feed, index.sink()))
    job.command("rebuild")
    expected = by_id(numbered(300, 7)) | {"theirs": {"note": "alone"}}
    expected["1"]["note"] = "kept"
    assert index.documents() == expected
    [(name, rebuilt)] = index.search.request("GET", f"{index.name}*").items()
    assert name.startswith(f"{index.name}-rebuilt-")
    fields = {"id": {"type": "integer"}, "name": {"type": "integer"}, "note": note}
    meta = {"owner": "shop", "millrace_writers": ANY}
    assert rebuilt["mappings"] == {"_meta": meta, "properties": fields}
    assert rebuilt["settings"]["index"]["number_of_shards"] == "2"
    assert rebuilt["settings"]["index"]["refresh_interval"] == "7s"
    assert index.search.index(f"{index.name}-few").count() == 1

    feed.put({"id": 1, "name": "8"})
    job.run_once()
    assert index.get(1) == {"id": 1, "name": 8, "note": "kept"}


def test_a_client_searching_throughout_sees_whole_results(feed, opensearch, index, make_job):
    opensearch.index(f"{index.name}-v1").create({"aliases": {index.name: {}}})
    job = make_job(feed.copy_to(index.sink()))
    job.run_once()
    assert index.count() == 300
    done, seen = threading.Event(), set()

    def search():
        while not done.wait(0.01):
            answer = index.request("GET", "_search?size=300")
            hits = answer["hits"]["hits"]
            seen.add((len(hits), *{hit["_source"]["name"] for hit in hits}))

    with ThreadPoolExecutor() as pool:
        searching = pool.submit(search)
        try:
            for text, name in [(retyped(feed, index.sink()), 7), (feed.copy_to(index.sink()), "7")]:
                job.write(text)
                job.command("rebuild")
                eventually(lambda name=name: (300, name) in seen or searching.done())
        finally:
            done.set()
        searching.result()
    assert seen == {(300, "7"), (300, 7)}
    assert len(names(index)) == 2  # The user's own index, and the latest copy.


def test_a_change_that_fits_the_mapping_is_made_in_place(feed, index, make_job):
    job = make_job(feed.copy_to(index.sink()))
    job.run_once()
    job.write(script(feed, index.sink(), "id INT, name STRING, added INT", "id, name, 1"))
    job.command("rebuild")
    assert names(index) == [index.name]
    assert index.documents() == by_id({**row, "added": 1} for row in numbered(300, "7"))


def kill_rebuild_after(step, job, proxy, *options):
    def kill_after_the_step(request):
        response = proxy.forward(request)
        if step in f"{request.method} {request.path}":
            rebuild.kill()
            rebuild.wait()
        return response

    proxy.handler = kill_after_the_step
    rebuild = subprocess.Popen([BINARY, "rebuild", job.script, *options], cwd=job.directory)
    assert rebuild.wait(60) < 0
    proxy.handler = proxy.forward


@pytest.mark.parametrize("step", ["/_bulk?filter", "/_bulk?pipeline", "/_aliases"])
def test_a_killed_rebuild_resumes(feed, index, proxy, make_job, step):
    sink = index.sink({"hosts": proxy.url})
    job = make_job(feed.copy_to(sink))
    job.run_once()
    index.request("POST", "_update/1", {"doc": {"rating": 5}})
    job.write(retyped(feed, sink))
    kill_rebuild_after(step, job, proxy)
    assert index.count() == 300
    job.command("rebuild")
    expected = by_id(numbered(300, 7))
    expected["1"]["rating"] = 5
    assert index.documents() == expected
    assert len(names(index)) == 1
    job.run_once()


def test_a_kill_as_the_new_index_is_made_leaves_none_behind(feed, index, proxy, make_job):
    job = make_job(feed.copy_to(index.sink({"hosts": proxy.url})))
    job.run_once()
    kill_rebuild_after(f"PUT /{index.name}-rebuilt-", job, proxy, "--new-index")
    assert len(names(index)) == 2
    job.command("rebuild")
    assert len(names(index)) == 1
    assert index.documents() == by_id(numbered(300, "7"))


def test_a_rebuild_that_may_not_make_a_new_index_can_go_on_in_place(feed, index, proxy, make_job):
    job = make_job(feed.copy_to(index.sink({"hosts": proxy.url})))
    job.run_once()
    refusal = Response(403, {"error": {"type": "security_exception", "reason": "not permitted"}})
    proxy.handler = lambda request: (
        refusal
        if request.method == "PUT" and "-rebuilt-" in request.path
        else proxy.forward(request)
    )
    assert "not permitted" in job.command("rebuild", "--new-index", status=1).stderr
    job.command("rebuild")
    assert names(index) == [index.name]
    job.command("verify")


def test_a_finished_job_does_not_run_afresh_past_a_killed_rebuild(feed, index, proxy, make_job):
    watching = feed.copy_to(index.sink({"hosts": proxy.url}))
    job = make_job(watching.replace(", 'source.monitor-interval' = '20ms'", ""))
    job.command("run")
    index.request("POST", "_update/1", {"doc": {"rating": 5}})
    kill_rebuild_after("/_block/write", job, proxy, "--new-index")
    assert "interrupted" in job.command("status").stdout
    assert "millrace rebuild" in job.command("run", status=1).stderr

    feed.put({"id": 2, "name": "later"})
    job.command("rebuild")
    assert index.documents()["1"]["rating"] == 5
    assert index.documents()["2"]["name"] == "later"
    feed.put({"id": 2, "name": "last"})
    job.command("run")
    assert index.documents()["2"]["name"] == "last"


def test_a_pattern_that_is_refused_a_new_index_goes_on_as_it_was(feed, index, make_job):
    job = make_job(feed.copy_to(index.sink({"index": index.name + "-{name}"})))
    job.run_once()
    assert "in place" in job.command("rebuild", "--new-index", status=1).stderr
    job.run_once()
    job.command("verify")


@pytest.mark.parametrize("is_users", [True, False])
def test_a_new_index_is_the_jobs_own_only_if_the_old_one_was(feed, index, make_job, is_users):
    if is_users:
        index.create()
    job = make_job(feed.copy_to(index.sink()))
    job.run_once()
    job.command("rebuild", "--new-index")
    assert ("millrace" in index.mapping()["_meta"]) != is_users
    if is_users:
        unmapped = {"tags": [], "note": None}
        index.request("POST", "_update/1", {"doc": unmapped})
        feed.put(*numbered(1, "8"))
        job.run_once()
        assert index.get(1) == {"id": 1, "name": "8"} | unmapped


def test_a_repair_of_a_pattern_leaves_other_indices_alone(feed, opensearch, index, make_job):
    archive, ours = opensearch.index(f"{index.name}-archive"), opensearch.index(f"{index.name}-7")
    archive.request("PUT", "_doc/1", {"id": 1, "name": "old"})
    options = {"index": index.name + "-{name}", "sink.routing-column": "id"}
    job = make_job(feed.copy_to(index.sink(options)))
    job.run_once()
    job.command("verify")
    ours.request("PUT", "_doc/ghost?routing=a%2Fb", {"id": 0, "name": "7"})
    job.command("verify", status=1)
    job.command("verify", "--repair", status=None)
    assert ours.documents() == by_id(numbered(300, "7"))
    assert archive.count() == 1


def test_a_change_of_pattern_leaves_no_ghosts_in_the_old_indices(feed, opensearch, index, make_job):
    def patterned(column):
        sink = index.sink({"index": f"{index.name}-{{{column}}}"})
        selected = "id, IF(id > 200, 'gone', 'kept'), IF(id > 100, 'new', 'kept')"
        return script(feed, sink, "id INT, name STRING, kind STRING", selected)

    job = make_job(patterned("name"))
    job.run_once()
    job.write(patterned("kind"))
    job.command("rebuild")
    counts = [opensearch.index(f"{index.name}-{end}").count() for end in ("gone", "kept", "new")]
    assert counts == [0, 100, 200]


def test_a_change_of_routing_needs_a_rebuild_which_moves_every_document(feed, index, make_job):
    index.create({"settings": {"number_of_shards": 3}})
    job = make_job(feed.copy_to(index.sink({"sink.routing-column": "name"})))
    job.run_once()
    job.write(feed.copy_to(index.sink()))
    assert "rebuild" in job.run_once(status=None).stderr
    job.command("rebuild")
    assert index.count() == 300
    assert [index.get(n) for n in range(1, 10)] == numbered(9, "7")


def test_an_index_that_a_write_recreated_gets_its_types_back(tmp_path, index, make_job):
    feed = Feed(tmp_path / "times", "id INT, seen TIMESTAMP(0)")
    row = {"id": 1, "seen": "2025-03-01 10:00:00"}
    feed.put(row)
    job = make_job(feed.copy_to(index.sink()))
    job.run_once()
    index.delete()
    index.request("PUT", "_doc/2", {**row, "id": 2})
    job.command("rebuild")
    assert index.documents() == by_id([row])
    assert index.mapping()["properties"]["seen"]["type"] == "date"
