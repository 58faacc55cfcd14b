"""In an index of the user's, `auto` replaces the documents that only this job has written."""

import json

import pytest

from support import Response, eventually, eventually_equal
from support.feed import Feed, by_id, numbered


@pytest.fixture
def feed(tmp_path):
    return Feed(tmp_path / "feed", "id INT, name STRING")


@pytest.fixture
def job(feed, index, proxy, make_job):
    index.create()
    return make_job(feed.copy_to(index.sink({"hosts": proxy.url})))


@pytest.fixture
def write(feed, job, proxy):
    """Runs the job over changed rows, and returns the kinds of action that each id took."""

    def run(*rows):
        proxy.requests.clear()
        feed.put(*rows)
        job.run_once()
        kinds = {}
        for action in proxy.actions():
            kinds.setdefault(int(action.id), []).append(action.kind)
        return kinds

    return run


def rate(index, document_id=1):
    index.request("POST", f"_update/{document_id}", {"doc": {"rating": 5}, "doc_as_upsert": True})


def test_own_documents_are_replaced_across_restarts(index, write):
    for name, kind in ("a", "create"), ("b", "index"), ("c", "index"):
        assert write(*numbered(6000, name)) == {n: [kind] for n in range(1, 6001)}
        assert index.documents() == by_id(numbered(6000, name))


def test_a_document_is_merged_once_another_has_written_it(index, write):
    write(*numbered(2))
    rate(index)
    assert write(*numbered(2, "b")) == {1: ["index", "update"], 2: ["index"]}
    assert "index" not in write(*numbered(2, "c"))[1]
    assert index.get(1) == {"id": 1, "name": "c", "rating": 5}


@pytest.mark.parametrize("is_first", [True, False])
def test_a_field_that_is_written_during_the_request_is_kept(index, proxy, write, is_first):
    if not is_first:
        write(*numbered(1))
    races = iter([True])

    def rate_first(request):
        if request.is_bulk and next(races, False):
            rate(index)
        return proxy.forward(request)

    proxy.handler = rate_first
    write(*numbered(1, "b"))
    assert index.documents() == {"1": {"id": 1, "name": "b", "rating": 5}}


def test_a_deleted_document_is_created_again(feed, index, job, write):
    write(*numbered(2))
    feed.delete({"id": 1})
    job.run_once()
    index.request("DELETE", "_doc/2")
    assert write(*numbered(2, "b")) == {1: ["create"], 2: ["index", "update"]}
    assert write(*numbered(2, "c")) == {1: ["index"], 2: ["index"]}
    assert index.documents() == by_id(numbered(2, "c"))


def test_creating_is_given_up_while_documents_prove_to_exist(feed, index, proxy, job):
    bulk = "".join(f'{{"index":{{"_id":{n}}}}}\n{{"rating":5}}\n' for n in range(1, 101))
    index.request("POST", "_bulk", bulk)
    job.start()

    def last_kind(first, last):
        feed.put(*numbered(last)[first - 1 :])
        eventually(lambda: (index.get(last) or {}).get("name"), job=job)
        return [action.kind for action in proxy.actions() if action.id == str(last)]

    assert last_kind(1, 50) == ["create", "update"]
    assert last_kind(51, 100) == ["update"]
    assert last_kind(101, 1200) == ["update"]
    assert last_kind(1201, 1201) == ["create"]
    assert index.get(100) == {"id": 100, "name": "a", "rating": 5}


def test_stamps_of_a_lost_index_are_not_used_on_its_successor(index, job, write):
    write(*numbered(1))
    stamp = index.request("GET", "_doc/1")["_seq_no"]
    index.delete()
    assert index.request("PUT", "_doc/1", {"rating": 5})["_seq_no"] == stamp
    job.command("rebuild")
    write(*numbered(1, "b"))
    assert index.documents() == {"1": {"id": 1, "name": "b", "rating": 5}}


def test_a_write_whose_answer_is_lost_ends_right(feed, index, proxy, job):
    losses = iter([True, False, False, True])

    def lose_answer(request):
        answer = proxy.forward(request)
        return Response(502) if request.is_bulk and next(losses, False) else answer

    proxy.handler = lose_answer
    job.start()
    for name in "abc":
        feed.put(*numbered(3, name))
        eventually_equal(index.documents, by_id(numbered(3, name)), job=job)
        eventually(lambda: not json.loads(job.command("status", "--json").stdout)["pending_writes"])
    assert next(losses, None) is None


def test_a_role_that_may_only_update_is_not_asked_twice(feed, index, proxy, job):
    refusal = {"status": 403, "error": {"type": "security_exception", "reason": "no"}}

    def allow_updates(request):
        if all(action.kind == "update" for action in request.actions):
            return proxy.forward(request)
        return Response(body={"items": [{action.kind: refusal} for action in request.actions]})

    proxy.handler = allow_updates
    job.start()
    for name in "ab":
        feed.put(*numbered(1, name))
        eventually_equal(index.documents, by_id(numbered(1, name)), job=job)
    assert [action.kind for action in proxy.actions()] == ["create", "update", "update"]
