"""What each kind of change costs in bulk actions, and which documents it leaves."""

import random

import pytest

from support import Response, eventually, eventually_equal
from support.feed import Feed, by_id, create_table, numbered


def joined_orders(database, sink_options, key):
    database.execute("""
        CREATE TABLE orders (id int PRIMARY KEY, product_id int, note text);
        CREATE TABLE products (id int PRIMARY KEY, name text);
        INSERT INTO products VALUES (7, 'kettle'), (8, 'lamp');
        INSERT INTO orders VALUES (1, 7, ''), (2, 7, '')""")
    return f"""
        CREATE TABLE orders (id INT, product_id INT, note STRING) {database.source("orders")};
        CREATE TABLE products (id INT, name STRING) {database.source("products")};
        {create_table("sink", "id INT, product_id INT, name STRING", key, sink_options)}
        INSERT INTO sink SELECT o.id, o.product_id, p.name
        FROM orders o LEFT JOIN products p ON o.product_id = p.id"""


def names(index):
    return {id: document["name"] for id, document in index.documents().items()}


@pytest.mark.parametrize(("mode", "write"), [("auto", "index"), ("merge", "update")])
def test_a_change_costs_one_action_per_changed_document(
    database, index, proxy, make_job, mode, write
):
    sink = index.sink({"hosts": proxy.url, "sink.write-mode": mode})
    job = make_job(joined_orders(database, sink, "id")).start()
    eventually_equal(lambda: names(index), {"1": "kettle", "2": "kettle"}, job=job)
    steps = [
        ("UPDATE products SET name = 'urn' WHERE id = 7", {"1": "urn", "2": "urn"}, ["1", "2"]),
        ("UPDATE orders SET product_id = 8 WHERE id = 1", {"1": "lamp", "2": "urn"}, ["1"]),
        ("DELETE FROM products WHERE id = 8", {"1": None, "2": "urn"}, ["1"]),
    ]
    for statement, expected, written in steps:
        proxy.requests.clear()
        database.execute("UPDATE orders SET note = note || 'unused'")
        database.execute(statement)
        eventually_equal(lambda: names(index), expected, job=job)
        assert sorted((a.kind, a.id) for a in proxy.actions()) == [(write, id) for id in written]

    proxy.requests.clear()
    database.execute("DELETE FROM orders WHERE id = 2")
    eventually_equal(lambda: names(index), {"1": None}, job=job)
    assert [(a.kind, a.id) for a in proxy.actions()] == [("delete", "2")]


def test_a_changed_key_leaves_no_ghost(database, index, make_job):
    job = make_job(joined_orders(database, index.sink(), "id, product_id")).start()
    eventually_equal(lambda: set(index.documents()), {"1_7", "2_7"}, job=job)
    database.execute("UPDATE orders SET product_id = 8 WHERE id = 1")
    database.execute("UPDATE orders SET id = 5 WHERE id = 1")
    eventually_equal(lambda: names(index), {"5_8": "lamp", "2_7": "kettle"}, job=job)


def test_two_keys_with_one_id_are_reported_and_the_survivor_stays(tmp_path, index, make_job):
    feed = Feed(tmp_path / "feed", "a STRING, b STRING", key="a, b")
    rows = [{"a": "a_b", "b": "c"}, {"a": "a", "b": "b_c"}]
    feed.put(*rows)
    job = make_job(feed.copy_to(index.sink())).start()
    job.wait_for_stderr("document-id.key-delimiter")
    shown = eventually(lambda: index.get("a_b_c"), job=job)
    feed.delete(shown)
    rows.remove(shown)
    eventually_equal(index.documents, {"a_b_c": rows[0]}, job=job)


def test_a_large_load_uses_concurrent_requests_with_each_id_once(tmp_path, index, proxy, make_job):
    running, overlapped = set(), []

    def handler(request):
        if not request.is_bulk:
            return proxy.forward(request)
        running.add(id(request))
        eventually(lambda: overlapped or len(running) > 1)
        overlapped.append(True)
        return proxy.forward(request)

    proxy.handler = handler
    feed = Feed(tmp_path / "feed", "id INT, name STRING")
    feed.put(*numbered(70_000))
    make_job(feed.copy_to(index.sink({"hosts": proxy.url}))).run_once()
    assert index.count() == 70_000
    assert sorted(int(action.id) for action in proxy.actions()) == list(range(1, 70_001))


@pytest.mark.parametrize(("count", "largest"), [(8000, 8000 // 4), (30_000, 5000)])
def test_requests_shrink_as_a_shipment_ends(tmp_path, index, proxy, make_job, count, largest):
    feed = Feed(tmp_path / "feed", "id INT, name STRING")
    feed.put(*numbered(count))
    make_job(feed.copy_to(index.sink({"hosts": proxy.url}))).run_once()
    sizes = [len(request.actions) for request in proxy.requests if request.is_bulk]
    assert sum(sizes) == count and max(sizes) == largest
    assert sum(size <= 1024 for size in sizes) >= 4


def test_a_keyless_table_does_not_duplicate_after_kills(tmp_path, index, proxy, make_job):
    feed = Feed(tmp_path / "feed", "id INT, name STRING", key=None)
    sink = index.sink({"hosts": proxy.url, "sink.bulk-flush.max-actions": 50})
    job = make_job(feed.copy_to(sink))
    chance, expected = random.Random(1), []
    for round in range(5):
        rows = numbered(200, f"round {round}") * 2  # Equal rows are separate documents.
        expected += rows
        feed.put(*rows)
        answers, applied = iter(range(chance.randrange(4))), []

        def apply_then_lose_the_answer(request, answers=answers, applied=applied):
            response = proxy.forward(request)
            if request.is_bulk and next(answers, None) is None:
                applied.append(request)
                return Response(504)
            return response

        proxy.handler = apply_then_lose_the_answer
        job.start()
        eventually(lambda applied=applied: applied, job=job)
        job.kill()
    proxy.handler = proxy.forward
    job.run_once()
    assert sorted(index.documents().values(), key=str) == sorted(expected, key=str)


def indices(index):
    """The ids in each index whose name starts with the fixture's, by the rest of that name."""
    found = index.search.request("GET", f"{index.name}*")
    return {
        name.removeprefix(index.name): set(index.search.index(name).documents()) for name in found
    }


def test_a_row_that_moves_between_indices_leaves_nothing_behind(tmp_path, index, make_job):
    feed = Feed(tmp_path / "feed", "id INT, at_time TIMESTAMP(3)")
    feed.put({"id": 1, "at_time": "2025-03-01 10:00:00.67"}, {"id": 2, "at_time": None})
    job = make_job(feed.copy_to(index.sink({"index": index.name + "-{at_time|yyyy.MM}"}))).start()
    eventually_equal(lambda: indices(index), {"-2025.03": {"1"}, "-null": {"2"}}, job=job)
    feed.put({"id": 1, "at_time": "2025-04-01 00:00:00"})
    expected = {"-2025.03": set(), "-2025.04": {"1"}, "-null": {"2"}}
    eventually_equal(lambda: indices(index), expected, job=job)
    april = index.search.index(index.name + "-2025.04")
    assert april.mapping()["properties"]["at_time"]["type"] == "date"


def test_deleting_from_an_expired_partition_does_not_bring_it_back(tmp_path, index, make_job):
    feed = Feed(tmp_path / "feed", "id INT, name STRING")
    feed.put({"id": 1, "name": "old"}, {"id": 2, "name": "new"})
    job = make_job(feed.copy_to(index.sink({"index": index.name + "-{name}"})))
    job.run_once()
    index.search.request("DELETE", index.name + "-old")
    feed.delete({"id": 1, "name": "old"})
    feed.put({"id": 3, "name": "new"}, {"id": 4, "name": "Not/Valid"})
    assert "not a valid index name" in job.run_once(status=3).stderr
    assert indices(index) == {"-new": {"2", "3"}}


def test_a_keyless_table_is_partitioned_too(tmp_path, index, make_job):
    feed = Feed(tmp_path / "feed", "id INT, name STRING", key=None)
    feed.put(*numbered(2, "a"), *numbered(3, "b"))
    make_job(feed.copy_to(index.sink({"index": index.name + "-{name}"}))).run_once()
    assert {name: len(ids) for name, ids in indices(index).items()} == {"-a": 2, "-b": 3}


def test_a_new_state_overwrites_documents_with_higher_versions(tmp_path, index, make_job):
    version = f"version={2**62}&version_type=external"
    index.request("PUT", f"_doc/1?{version}", {"id": 1, "name": "stale"})
    index.request("PUT", f"_doc/2?{version}", {"id": 2, "name": "stale"})
    feed = Feed(tmp_path / "feed", "id INT, name STRING")
    feed.put(*numbered(3))
    job = make_job(feed.copy_to(index.sink({"sink.write-mode": "replace"})))
    job.run_once()
    assert index.documents() == by_id(numbered(3))
    feed.delete(numbered(3)[0])
    job.run_once()
    assert index.documents() == by_id(numbered(3)[1:])


@pytest.mark.parametrize(("mode", "shards"), [("replace", 1), ("replace", 3), ("merge", 2)])
def test_a_row_that_changes_its_routing_exists_once(tmp_path, index, make_job, mode, shards):
    index.create({"settings": {"number_of_shards": shards}})
    feed = Feed(tmp_path / "feed", "id INT, name STRING")
    options = {
        "sink.routing-column": "name",
        "sink.write-mode": mode,
        "sink.bulk-flush.max-actions": 10,
    }
    job = make_job(feed.copy_to(index.sink(options)))
    chance, tenants = random.Random(3), ["a", "b", "c", 'd/"\\\né', None]
    for count in [40, 40, 30]:
        rows = [{"id": n, "name": chance.choice(tenants)} for n in range(count)]
        feed.put(*rows)
        feed.delete(*({"id": n} for n in range(count, 40)))
        job.run_once()
        assert index.count() == count
        hits = index.request("GET", "_search?size=100")["hits"]["hits"]
        assert {hit["_id"]: (hit["_routing"], hit["_source"]) for hit in hits} == {
            str(row["id"]): (row["name"] or "null", row) for row in rows
        }
