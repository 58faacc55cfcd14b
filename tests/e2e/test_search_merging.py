"""Each declared column is replaced whole, and other writers' fields survive."""

import threading
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from support import Response, eventually, eventually_equal
from support.feed import Feed, by_id, create_table, numbered


@pytest.fixture
def feed(tmp_path):
    return Feed(tmp_path / "feed", "id INT, name STRING")


def rate(index):
    index.request("POST", "_update/1", {"doc": {"rating": 5}})


def source_text(index, document_id):
    """The document as stored: parsing it would round its numbers."""
    with closing(HTTPConnection(urlsplit(index.search.url).netloc)) as connection:
        connection.request("GET", f"/{index.name}/_source/{document_id}")
        return connection.getresponse().read().decode()


def test_replacing_ends_as_soon_as_another_writer_appears(tmp_path, index, proxy, make_job):
    feed = Feed(tmp_path / "feed", "id INT, tags MAP<STRING, INT>")
    feed.put({"id": 1, "tags": {"a": 1, "b": 2}})
    job = make_job(feed.copy_to(index.sink({"hosts": proxy.url}))).start()
    eventually(index.count, job=job)
    rate(index)
    for tags in [{"a": 1}, {}, None, {"c": None}]:
        feed.put({"id": 1, "tags": tags})
        eventually_equal(lambda: index.get(1), {"id": 1, "tags": tags, "rating": 5}, job=job)
    feed.delete({"id": 1})
    eventually_equal(index.documents, {}, job=job)
    assert [action.kind for action in proxy.actions()] == ["index", *["update"] * 4, "delete"]


COLUMNS = {"id": {"type": "integer"}, "name": {"type": "keyword"}}


@pytest.mark.parametrize(
    ("mappings", "kind"),
    [
        ({"dynamic": "strict", "properties": COLUMNS}, "index"),
        ({"dynamic": "strict", "properties": {**COLUMNS, "rating": {"type": "long"}}}, "create"),
        ({"dynamic": False, "properties": COLUMNS}, "create"),
        ({"properties": COLUMNS}, "create"),
    ],
)
def test_an_existing_index_is_replaced_only_if_it_can_hold_nothing_else(
    feed, index, proxy, make_job, mappings, kind
):
    index.create({"mappings": mappings})
    feed.put(*numbered(1))
    make_job(feed.copy_to(index.sink({"hosts": proxy.url}))).run_once()
    assert index.documents() == by_id(numbered(1))
    assert [action.kind for action in proxy.actions()] == [kind]


def test_replace_erases_other_fields_when_asked_to(feed, index, make_job):
    index.request("PUT", "_doc/1", {"rating": 5})
    feed.put(*numbered(1))
    make_job(feed.copy_to(index.sink({"sink.write-mode": "replace"}))).run_once()
    assert index.documents() == by_id(numbered(1))


def test_two_tables_of_one_job_fill_the_same_documents(tmp_path, feed, index, make_job):
    ratings = Feed(tmp_path / "ratings", "id INT, rating INT")
    feed.put(*numbered(200))
    ratings.put(*({"id": n, "rating": n} for n in range(1, 201)))
    job = make_job(f"""{feed.copy_to(index.sink())} {ratings.table("ratings")}
        {create_table("rated", ratings.columns, "id", index.sink())}
        INSERT INTO rated SELECT * FROM ratings""")
    job.run_once()
    feed.put(*numbered(200, "b"))
    job.run_once()
    assert index.documents() == by_id({"id": n, "name": "b", "rating": n} for n in range(1, 201))


def test_a_row_that_moves_between_two_tables_keeps_its_document(feed, index, make_job):
    job = make_job(f"""{feed.table()}
        {create_table("a", "id INT, name STRING, of_a INT", "id", index.sink())}
        {create_table("b", "id BIGINT, name STRING", "id", index.sink())}
        INSERT INTO a SELECT *, 1 FROM source WHERE name = 'a';
        INSERT INTO b SELECT * FROM source WHERE name = 'b'""")
    for names in ("ab", "ba", "ab"):
        rows = [{"id": n, "name": names[n % 2]} for n in range(1, 201)]
        feed.put(*rows)
        job.run_once()
        found = {key: {"of_a": None} | found for key, found in index.documents().items()}
        assert found == by_id(row | {"of_a": 1 if row["name"] == "a" else None} for row in rows)
    job.command("verify")
    feed.delete(*rows)
    job.run_once()
    assert index.documents() == {}


def two_tables(feed, a_sink, b_sink, where="TRUE", b_name="STRING"):
    return f"""{feed.table()}
        {create_table("a", "id INT, name STRING, of_a INT", "id", a_sink)}
        {create_table("b", f"id INT, name {b_name}", "id", b_sink)}
        INSERT INTO a SELECT *, 1 FROM source WHERE {where};
        INSERT INTO b SELECT id, CAST(name AS {b_name}) FROM source"""


def test_values_of_a_table_that_has_left_a_shared_document_are_stale(feed, index, make_job):
    feed.put(*numbered(2))
    job = make_job(two_tables(feed, index.sink(), index.sink()))
    job.run_once()
    job.write(two_tables(feed, index.sink(), index.sink(), "id = 1"))
    job.command("rebuild")
    right = by_id([{"id": 1, "name": "a", "of_a": 1}, {"id": 2, "name": "a", "of_a": None}])
    assert index.documents() == right
    job.command("verify")
    index.request("POST", "_update/2", {"doc": {"of_a": 1}})
    assert job.command("verify", "--repair").stdout == "stale\ta\t2\n"
    assert index.documents() == right


@pytest.mark.parametrize("spelling", ["{url}/", "HTTP://LOCALHOST:{port}", "{url};{url}/"])
def test_tables_share_documents_however_they_spell_the_host(feed, index, make_job, spelling):
    hosts = spelling.format(url=index.search.url, port=urlsplit(index.search.url).port)
    job = make_job(two_tables(feed, index.sink(), index.sink({"hosts": hosts}), "name = 'a'"))
    for name in "ab":
        feed.put(*numbered(1, name))
        job.run_once()
    assert index.documents() == {"1": {"id": 1, "name": "b", "of_a": None}}


def test_tables_may_give_a_shared_field_unlike_types(feed, index, make_job):
    columns = "id {}, name {}, price {}, seen {}, place ROW<floor {}>"
    a = columns.format("INT", "INT", "INT", "DATE", "INT")
    b = columns.format("BIGINT", "STRING", "DECIMAL(4, 1)", "TIMESTAMP(0)", "DOUBLE")
    job = make_job(f"""{feed.table()}
        {create_table("a", a, "id", index.sink())} {create_table("b", b, "id", index.sink())}
        INSERT INTO a SELECT id, 1, 1, DATE '2025-03-01', ROW(1) FROM source WHERE name LIKE '%a%';
        INSERT INTO b SELECT id, 'x', 2.5, TIMESTAMP '2025-03-01 10:00:00', ROW(0.5)
          FROM source WHERE name LIKE '%b%'""")
    for names in (["ab", "ab"], ["a", "b"]):
        feed.put(*({"id": id, "name": name} for id, name in enumerate(names)))
        job.run_once()
    assert index.documents() == by_id(
        [
            {"id": 0, "name": 1, "price": 1, "seen": "2025-03-01", "place": {"floor": 1}},
            {
                "id": 1,
                "name": "x",
                "price": 2.5,
                "seen": "2025-03-01 10:00:00",
                "place": {"floor": 0.5},
            },
        ]
    )
    fields = index.mapping()["properties"]
    fields["floor"] = fields.pop("place")["properties"]["floor"]
    types = {"id": "long", "name": "text", "price": "double", "seen": "date", "floor": "double"}
    assert {name: field["type"] for name, field in fields.items()} == types
    job.command("verify")


def test_a_shared_field_cannot_be_both_an_object_and_a_value(feed, index, make_job):
    def script(b_sink):
        text = two_tables(feed, index.sink(), b_sink, b_name="ROW<n STRING>")
        return text.replace("CAST(name AS", "CAST(ROW(name) AS")

    job = make_job(script(index.sink()))
    refused = job.command("check", "--offline", status=2).stderr
    assert 'The field "name" is STRING in table "a" and ROW<' in refused
    job.write(script(index.sink({"hosts": index.search.url + "/other"})))
    job.command("check", "--offline")


def test_a_later_job_waits_for_replacements_under_way(tmp_path, feed, index, proxy, make_job):
    feed.put(*numbered(1))
    first = make_job(feed.copy_to(index.sink({"hosts": proxy.url}))).start()
    eventually(index.count, job=first)
    held, may_land = threading.Event(), threading.Event()

    def hold(request):
        if request.is_bulk:
            held.set()
            may_land.wait()
        return proxy.forward(request)

    proxy.handler = hold
    feed.put(*numbered(1, "b"))
    assert held.wait(60)
    ratings = Feed(tmp_path / "ratings", "id INT, rating INT")
    ratings.put({"id": 1, "rating": 5})
    second = make_job(ratings.copy_to(index.sink()), name="second").start()
    second.wait_for_stderr("Waiting for it to merge")
    may_land.set()
    eventually_equal(lambda: index.get(1), {"id": 1, "name": "b", "rating": 5}, job=second)
    feed.put(*numbered(1, "c"))
    eventually_equal(lambda: index.get(1), {"id": 1, "name": "c", "rating": 5}, job=first)


def test_omitted_nulls_still_clear_their_fields(tmp_path, index, make_job):
    index.request("PUT", "_doc/1", {"name": "old", "place": {"x": 1, "y": 2}, "rating": 5})
    feed = Feed(tmp_path / "feed", "id INT, name STRING, place ROW<x INT, y INT>")
    feed.put({"id": 1, "name": None, "place": {"x": 3, "y": None}})
    make_job(feed.copy_to(index.sink({"json.encode.ignore-null-fields": True}))).run_once()
    assert index.documents() == {"1": {"id": 1, "place": {"x": 3}, "rating": 5}}


@pytest.mark.parametrize(("mode", "narrow"), [("merge", "update"), ("auto", "create")])
def test_wide_decimals_stay_exact_when_merged(tmp_path, index, proxy, make_job, mode, narrow):
    index.request("PUT", "_doc/1", '{\n  "total": 1.5,\n  "theirs": [98765432109876543.21]\n}')
    feed = Feed(tmp_path / "feed", "id INT, total DECIMAL(38, 2)")
    wide = "12345678901234567.89"
    feed.put({"id": 1, "total": wide}, {"id": 2, "total": wide}, {"id": 3, "total": "10.50"})
    races = iter([True])

    def rate_between_read_and_write(request):
        if request.is_bulk and next(races, False):
            index.request("PUT", "_doc/2", {"rating": 5})
        return proxy.forward(request)

    proxy.handler = rate_between_read_and_write
    make_job(feed.copy_to(index.sink({"hosts": proxy.url, "sink.write-mode": mode}))).run_once()
    assert source_text(index, 1) == f'{{"id":1,"total":{wide},"theirs":[98765432109876543.21]}}'
    assert source_text(index, 2) == f'{{"id":2,"total":{wide},"rating":5}}'
    assert [action.kind for action in proxy.actions() if action.id == "3"] == [narrow]


def test_another_jobs_wide_decimals_stay_exact(tmp_path, feed, index, make_job):
    totals = Feed(tmp_path / "totals", "id INT, total DECIMAL(38, 2)")
    totals.put({"id": 1, "total": "12345678901234567.89"})
    make_job(totals.copy_to(index.sink({"sink.write-mode": "merge"})), name="totals").run_once()
    feed.put(*numbered(1))
    make_job(feed.copy_to(index.sink())).run_once()
    assert source_text(index, 1) == '{"id":1,"name":"a","total":12345678901234567.89}'


def test_a_user_who_may_only_write_merges_and_is_warned(feed, index, proxy, make_job):
    index.request("PUT", "_doc/1", {"rating": 5})
    forbidden = Response(403, {"error": {"type": "security_exception", "reason": "no"}})
    proxy.handler = lambda request: proxy.forward(request) if request.is_bulk else forbidden
    feed.put(*numbered(1))
    result = make_job(feed.copy_to(index.sink({"hosts": proxy.url}))).run_once()
    assert "may not read the mapping" in result.stderr
    assert index.documents() == {"1": {"id": 1, "name": "a", "rating": 5}}
