"""Overload, outages, late requests and refused documents."""

import json
import random
import threading

import pytest

from support import Proxy, Request, Response, Search, eventually, eventually_equal
from support.feed import Feed, by_id, numbered
from testbed.elasticsearch import VERSION_7, Elasticsearch


@pytest.fixture
def feed(tmp_path):
    return Feed(tmp_path / "feed", "id INT, name STRING")


def on_bulk(proxy, handler):
    proxy.handler = lambda request: (handler if request.is_bulk else proxy.forward)(request)


def overload_actions(proxy, request, fails):
    """Applies only the actions that `fails` spares, and answers as the server would."""
    actions = [(action, fails(action)) for action in request.actions]
    lines = []
    for action, failing in actions:
        if not failing:
            lines += [{action.kind: action.metadata}] + [action.body] * (action.body is not None)
    body = "".join(json.dumps(line) + "\n" for line in lines).encode()
    spared = Request(request.method, request.path, request.headers, body)
    results = iter(proxy.forward(spared).json()["items"] if lines else [])
    failure = {
        "status": 429,
        "error": {"type": "rejected_execution_exception", "reason": "injected"},
    }
    items = [{action.kind: failure} if failing else next(results) for action, failing in actions]
    return Response(200, {"errors": True, "items": items})


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_overload_delays_writes_but_never_drops_or_reorders_them(
    feed, index, proxy, make_job, mode
):
    chance = random.Random(2)

    def overloaded(request):
        if chance.random() < 0.3:
            return Response(429, {"error": {"type": "circuit_breaking_exception"}})
        return overload_actions(proxy, request, lambda _: chance.random() < 0.3)

    on_bulk(proxy, overloaded)
    job = make_job(feed.copy_to(index.sink({"hosts": proxy.url, "sink.write-mode": mode}))).start()
    for round in range(4):
        sent = len(proxy.actions())
        feed.put(*numbered(40, str(round)))
        eventually(lambda sent=sent: len(proxy.actions()) > sent, job=job)
    eventually_equal(index.documents, by_id(numbered(40, "3")), job=job)
    job.stop()
    assert "dead letter" not in job.stderr
    history = [action.body.get("doc", action.body) for action in proxy.actions()]
    for number in range(1, 41):
        rounds = [row["name"] for row in history if row["id"] == number]
        assert rounds == sorted(rounds)


def test_only_failed_actions_are_sent_again(feed, index, proxy, make_job):
    first = iter([True])
    on_bulk(
        proxy, lambda r: overload_actions(proxy, r, lambda a: a.id == "3" and next(first, False))
    )
    feed.put(*numbered(5))
    make_job(feed.copy_to(index.sink({"hosts": proxy.url}))).run_once()
    assert index.documents() == by_id(numbered(5))
    assert sorted(action.id for action in proxy.actions()) == ["1", "2", "3", "3", "4", "5"]


@pytest.mark.parametrize(
    "fault",
    [None, Response(502), Response(200, b"<html>Sign in</html>"), Response(200, {"items": []})],
    ids=["reset", "bad gateway", "not json", "too few items"],
)
def test_an_answer_without_statuses_is_no_success(feed, index, proxy, make_job, fault):
    proxy.fail_bulks(3, fault)
    feed.put(*numbered(5))
    job = make_job(feed.copy_to(index.sink({"hosts": proxy.url}))).start()
    eventually_equal(index.documents, by_id(numbered(5)), job=job)


def test_a_failure_in_a_brief_reply_is_traced_to_its_document(feed, index, proxy, make_job):
    index.create({"mappings": {"properties": {"name": {"type": "integer"}}}})
    rows = [{"id": n, "name": "1"} for n in range(10_000, 18_000) if n != 13_000]
    feed.put(*rows, {"id": 13_000, "name": "no number"})
    limits = {"sink.bulk-flush.max-actions": 1024, "sink.bulk-flush.max-in-flight-actions": 1}
    options = {"hosts": proxy.url, "sink.write-mode": "replace"} | limits
    job = make_job(feed.copy_to(index.sink(options)))
    assert "mapper_parsing_exception" in job.run_once(status=3).stderr
    assert index.documents() == by_id(rows)
    assert len(job.command("dead-letters", "list", status=None).stdout.splitlines()) == 1
    bulks = [request for request in proxy.requests if request.is_bulk]
    assert [bulk.path.endswith("=errors") for bulk in bulks] == [False, True, True] + [False] * 6
    assert bulks[3].body == bulks[2].body


def test_413_splits_requests_and_only_a_document_too_large_alone_is_a_dead_letter(feed, make_job):
    rows = numbered(3000, "x" * 2000)
    feed.put(*rows, {"id": 0, "name": "x" * 20_000_000})
    with Elasticsearch(VERSION_7, {"http.max_content_length": "1mb"}) as server:
        index = Search(server.url).index()
        assert "413" in make_job(feed.copy_to(index.sink())).run_once(status=3).stderr
        assert index.documents() == by_id(rows)


def test_an_unexplained_400_is_traced_to_its_document(feed, index, proxy, make_job):
    refusal = Response(400, {"error": {"type": "x_content_parse_exception", "reason": "poison"}})
    on_bulk(proxy, lambda r: refusal if b"poison" in r.body else proxy.forward(r))
    feed.put(*numbered(100), {"id": 50, "name": "poison"})
    result = make_job(feed.copy_to(index.sink({"hosts": proxy.url}))).run_once(status=3)
    assert set(index.documents()) == {str(n) for n in range(1, 101)} - {"50"}
    assert "x_content_parse_exception" in result.stderr


def test_ids_that_would_spoil_a_whole_request_are_never_sent(tmp_path, index, proxy, make_job):
    feed = Feed(tmp_path / "feed", "id STRING")
    good = [{"id": 'a"\n/\\é😀'}, {"id": "é" * 256}]
    feed.put(*good, {"id": ""}, {"id": "é" * 257})
    make_job(feed.copy_to(index.sink({"hosts": proxy.url}))).run_once(status=3)
    assert index.documents() == by_id(good)
    assert len(proxy.actions()) == 2


def test_one_refused_document_is_a_dead_letter_after_a_warning(tmp_path, index, make_job):
    seen = {"type": "date", "format": "yyyy-MM-dd HH:mm:ss.SSS"}
    index.create({"mappings": {"properties": {"seen": seen}}})
    feed = Feed(tmp_path / "feed", "id INT, seen TIMESTAMP(3)")
    feed.put(*({"id": n, "seen": "2025-03-01 10:00:00.671"} for n in range(1, 500)))
    feed.put({"id": 500, "seen": "2025-03-01 10:00:00.670"})
    job = make_job(feed.copy_to(index.sink()))
    stderr = job.run_once(status=3).stderr
    assert "may refuse values" in stderr
    assert "[.SSS][.SS][.S]" in stderr
    assert "mapper_parsing_exception" in stderr
    assert index.count() == 499

    feed.put({"id": 500, "seen": "2025-03-01 10:00:00.672"})
    job.run_once()
    assert index.count() == 500


def test_the_job_stops_when_nearly_everything_is_refused(feed, index, make_job):
    index.create({"settings": {"index.default_pipeline": "missing"}})
    feed.put(*numbered(300))
    options = {"sink.write-mode": "replace", "sink.bulk-flush.max-actions": 20}
    job = make_job(feed.copy_to(index.sink(options)))
    assert "pipeline with id [missing] does not exist" in job.run_once(status=1).stderr

    index.request("PUT", "_settings", {"index.default_pipeline": None})
    job.run_once()
    assert index.documents() == by_id(numbered(300))


@pytest.mark.parametrize(("handler", "count", "status"), [("ignore", 300, 3), ("fail", 1, 1)])
def test_the_failure_handler_keeps_its_meaning(feed, index, make_job, handler, count, status):
    index.create({"mappings": {"properties": {"name": {"type": "integer"}}}})
    feed.put(*numbered(count))
    job = make_job(feed.copy_to(index.sink({"failure-handler": handler})))
    assert "mapper_parsing_exception" in job.run_once(status=status).stderr


BLOCKS = {
    "write block": ("index.blocks.write", "cluster_block_exception"),
    "full disk": ("index.blocks.read_only_allow_delete", "cluster_block_exception"),
    "closed": (None, "index_closed_exception"),
}


@pytest.mark.parametrize("block", BLOCKS)
def test_a_blocked_index_is_waited_for(feed, index, make_job, block):
    setting, error = BLOCKS[block]

    def set_blocked(blocked):
        if setting:
            index.request("PUT", "_settings", {setting: blocked or None})
        else:
            index.request("POST", "_close" if blocked else "_open")

    feed.put(*numbered(3))
    job = make_job(feed.copy_to(index.sink())).start()
    eventually_equal(index.count, 3, job=job)
    set_blocked(True)
    try:
        feed.put(*numbered(3, "b"))
        job.wait_for_stderr(error)
    finally:
        set_blocked(False)
    eventually_equal(index.documents, by_id(numbered(3, "b")), job=job)
    assert "dead letter" not in job.stderr


def test_writes_go_on_when_one_host_dies(feed, opensearch, index, make_job):
    with Proxy(opensearch.url) as first, Proxy(opensearch.url) as second:
        options = {"hosts": f"{first.url}; {second.url}", "sink.bulk-flush.max-actions": 10}
        feed.put(*numbered(100))
        job = make_job(feed.copy_to(index.sink(options))).start()
        eventually_equal(index.count, 100, job=job)
        assert first.actions()
        assert second.actions()
        first.close()
        feed.put(*numbered(100, "b"))
        eventually_equal(index.documents, by_id(numbered(100, "b")), job=job)


def test_a_long_outage_is_reported_and_outlasted(feed, index, proxy, make_job):
    feed.put(*numbered(3))
    job = make_job(feed.copy_to(index.sink({"hosts": proxy.url}))).start()
    eventually_equal(index.count, 3, job=job)
    on_bulk(proxy, lambda _: Response(429))
    feed.put(*numbered(3, "b"))
    job.wait_for_stderr("takes no writes")
    feed.delete(numbered(3, "b")[2])
    proxy.handler = proxy.forward
    eventually_equal(index.documents, by_id(numbered(2, "b")), job=job)


def test_a_stop_does_not_wait_for_a_silent_server(feed, index, proxy, make_job):
    stopped = threading.Event()
    on_bulk(proxy, lambda _: stopped.wait() and None)
    feed.put(*numbered(3))
    job = make_job(feed.copy_to(index.sink({"hosts": proxy.url, "socket.timeout": "1h"}))).start()
    eventually(proxy.actions, job=job)
    job.stop()
    stopped.set()
    proxy.handler = proxy.forward
    job.run_once()
    assert index.documents() == by_id(numbered(3))


# After a reset, libcurl repeats the request by itself, and the first copy is as dangerous.
@pytest.mark.parametrize(
    ("mode", "fault"), [("replace", "timeout"), ("merge", "timeout"), ("merge", "reset")]
)
def test_a_request_that_lands_late_leaves_nothing_stale(feed, index, proxy, make_job, mode, fault):
    # Without tombstones, not even versions stop a late write from reviving a document.
    index.create({"settings": {"index.gc_deletes": "0s"}})
    late = []

    def withhold_the_first(request):
        if late:
            return proxy.forward(request)
        late.append(request)
        eventually(lambda: fault == "reset" or len(proxy.actions()) > len(request.actions))
        return None

    on_bulk(proxy, withhold_the_first)
    options = {"hosts": proxy.url, "sink.write-mode": mode, "socket.timeout": "500ms"}
    feed.put(*numbered(2, "old"))
    job = make_job(feed.copy_to(index.sink(options))).start()
    eventually_equal(index.documents, by_id(numbered(2, "old")), job=job)
    feed.put({"id": 1, "name": "new"})
    feed.delete({"id": 2, "name": "old"})
    expected = by_id(numbered(1, "new"))
    eventually_equal(index.documents, expected, job=job)

    def revive_the_deleted_document():
        items = proxy.forward(late[0]).json()["items"]
        results = [result for item in items for result in item.values()]
        statuses = {a.id: r["status"] for a, r in zip(late[0].actions, results, strict=True)}
        assert statuses == {"1": 409 if mode == "replace" else 200, "2": 201}
        return True

    eventually(revive_the_deleted_document)
    eventually_equal(index.documents, expected, job=job)


def test_a_deleted_index_stops_the_job_and_the_remedy_works(feed, index, make_job):
    feed.put(*numbered(3))
    job = make_job(feed.copy_to(index.sink())).start()
    eventually_equal(index.count, 3, job=job)
    index.delete()
    assert job.wait() == 1
    assert "was deleted" in job.stderr
    assert "millrace rebuild" in job.stderr

    feed.delete(numbered(3)[2])
    assert "was deleted" in job.run_once(status=1).stderr
    assert not index.exists()
    job.command("rebuild")
    assert index.documents() == by_id(numbered(2))
    feed.put(*numbered(3))
    job.run_once()
    assert index.documents() == by_id(numbered(3))


def test_an_index_recreated_by_the_last_write_is_noticed(feed, index, proxy, make_job):
    on_bulk(proxy, lambda request: index.delete() or proxy.forward(request))
    feed.put(*numbered(3))
    job = make_job(feed.copy_to(index.sink({"hosts": proxy.url})))
    assert "not the one that this job filled" in job.run_once(status=1).stderr


def test_an_alias_is_written_through_until_it_points_elsewhere(feed, opensearch, index, make_job):
    first, second = opensearch.index(index.name + "-1"), opensearch.index(index.name + "-2")
    first.create({"aliases": {index.name: {}}})
    feed.put(*numbered(3))
    job = make_job(feed.copy_to(index.sink()))
    job.run_once()
    assert first.count() == 3

    second.create({"aliases": {index.name: {"is_write_index": True}}})
    assert "exactly one index" in job.run_once(status=1).stderr
    first.delete()
    assert "not the one that this job filled" in job.run_once(status=1).stderr
