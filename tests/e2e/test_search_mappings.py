"""Typed mappings, and the same behaviour from each kind of server."""

from unittest.mock import ANY

import pytest

from support import Search
from support.feed import Feed, by_id, numbered
from testbed.elasticsearch import VERSION_6, Elasticsearch

TYPES = {
    "id": ("INT", 1, "integer"),
    "flag": ("BOOLEAN", True, "boolean"),
    "tiny": ("TINYINT", -128, "byte"),
    "big": ("BIGINT", 2**63 - 1, "long"),
    "price": ("DECIMAL(10, 2)", 9800, "double"),
    "serial": ("DECIMAL(18, 0)", 120, "long"),
    "ratio": ("DOUBLE", 1e-4, "double"),
    "note": ("STRING", "é\0😀" + "x" * 40_000, "text"),
    "blob": ("BYTES", "AAE=", "binary"),
    "born": ("DATE", "0999-12-31", "date"),
    "opens": ("TIME", "10:00:00", "keyword"),
    "seen": ("TIMESTAMP(3)", "2020-07-30 10:08:22.12", "date"),
    "sent": ("TIMESTAMP_LTZ(9)", "1969-07-20 20:17:40.123456789Z", "date"),
    "sizes": ("ARRAY<INT>", [1, None], "integer"),
    "place": ("ROW<city STRING, since TIMESTAMP(0)>", {"city": "Oslo", "since": None}, None),
    "lines": ("ARRAY<ROW<qty INT>>", [{"qty": 2}], None),
}


def count_between(index, field, first, last):
    """Counts as Kibana's time filter does."""
    limits = {"gte": first, "lte": last, "format": "strict_date_optional_time"}
    index.request("POST", "_refresh")
    return index.request("POST", "_count", {"query": {"range": {field: limits}}})["count"]


@pytest.fixture(params=["opensearch", "opensearch3", "elasticsearch7", "elasticsearch8"])
def any_index(request):
    with request.getfixturevalue(request.param).index() as index:
        yield index


def test_each_server_gets_typed_documents_then_merged_changes(tmp_path, any_index, make_job):
    index = any_index
    columns = ", ".join(f"`{name}` {sql}" for name, (sql, _, _) in TYPES.items())
    feed = Feed(tmp_path / "feed", columns + ", tags MAP<STRING, STRING>")
    row = {name: value for name, (_, value, _) in TYPES.items()}
    awkward_keys = {"": "", "a..b": "", "c": "", "c.d": ""} | {f"k{n}": "" for n in range(1200)}
    rows = [{**row, "tags": awkward_keys}, {**row, "id": 2, "tags": None}]
    feed.put(*rows)
    # The connector's name does not matter, and neither does a mapping type.
    options = {"connector": "elasticsearch-6", "document-type": "order"}
    job = make_job(feed.copy_to(index.sink({**options, "connection.compression": "gzip"})))
    job.run_once()
    assert index.documents() == by_id(rows)
    fields = index.mapping()["properties"]
    assert {name: fields[name].get("type") for name in TYPES} == {
        name: mapped for name, (_, _, mapped) in TYPES.items()
    }
    assert fields["place"]["properties"]["since"]["type"] == "date"
    assert fields["lines"]["properties"]["qty"]["type"] == "integer"
    assert count_between(index, "seen", "2020-07-30T10:08:22.120Z", "2020-07-30T10:08:22.120Z") == 2

    index.request("POST", "_update/1", {"doc": {"rating": 5}})
    changed, added = {**row, "tags": {"c": "d"}}, {**row, "id": 3, "tags": {}}
    feed.put(changed, added)
    feed.delete(rows[1])
    job.run_once()
    assert index.documents() == by_id([{**changed, "rating": 5}, added])
    job.command("verify")
    job.command("rebuild", "--new-index")
    assert index.documents() == by_id([{**changed, "rating": 5}, added])


def test_elasticsearch_6_gets_its_mapping_type(tmp_path, make_job):
    feed = Feed(
        tmp_path / "feed",
        "id INT, name STRING, seen TIMESTAMP(3), sent TIMESTAMP_LTZ(3), tags MAP<STRING, INT>",
    )
    times = ["2025-03-01 10:00:00", "2025-03-01 10:00:00.12", "2025-03-01 10:00:00.123"]
    rows = [
        {"id": n, "name": "a", "seen": time, "sent": time + "Z", "tags": {"a": 1}}
        for n, time in enumerate(times)
    ]
    feed.put(*rows)
    with Elasticsearch(VERSION_6) as server:
        search = Search(server.url, "elasticsearch-6")
        jobs = {
            search.index(name): make_job(
                feed.copy_to(search.index(pattern).sink({"document-type": "order"})), name=name
            )
            for name, pattern in [("fixed", "fixed"), ("by-a", "by-{name}")]
        }
        for index, job in jobs.items():
            job.run_once()
            assert index.documents() == by_id(rows)
            assert count_between(index, "seen", "2025-03-01T10:00:00.120Z", "2025-03-02") == 2
            index.request("POST", "order/1/_update", {"doc": {"rating": 5}})
        changed = {**rows[1], "tags": {"b": 2}}
        feed.put(changed)
        feed.delete(rows[0])
        for index, job in jobs.items():
            job.run_once()
            job.command("verify")
            job.command("rebuild", *["--new-index"] * (index.name == "fixed"))
            assert index.documents() == by_id([{**changed, "rating": 5}, rows[2]])


@pytest.mark.parametrize("standard", ["SQL", "ISO-8601"])
def test_every_timestamp_is_read_as_a_date(tmp_path, index, make_job, standard):
    feed = Feed(tmp_path / "feed", "id INT, plain TIMESTAMP(9), zoned TIMESTAMP_LTZ(9)")
    times = [f"2025-03-01 10:00:00.{'123456789'[:n]}".rstrip(".") for n in range(10)]
    times += ["0001-01-01 00:00:00", "9999-12-31 23:59:59.999999999"]
    feed.put(*({"id": n, "plain": time, "zoned": time + "Z"} for n, time in enumerate(times)))
    make_job(feed.copy_to(index.sink({"json.timestamp-format.standard": standard}))).run_once()
    assert index.count() == 12
    for field in ["plain", "zoned"]:
        assert count_between(index, field, "2025-03-01T10:00:00.120Z", "2025-03-01T10:00:01Z") == 8


@pytest.mark.parametrize("api", ["_index_template", "_template"])
def test_templates_win_and_other_columns_are_typed(tmp_path, opensearch, index, make_job, api):
    mappings = {
        "_meta": {"owner": "shop"},
        "properties": {"id": {"type": "keyword"}, "place": {"type": "nested"}},
        "dynamic_templates": [
            {"strings": {"match_mapping_type": "string", "mapping": {"type": "keyword"}}}
        ],
    }
    template = {"mappings": mappings}
    template = {"template": template} if api == "_index_template" else template
    opensearch.request("PUT", f"{api}/{index.name}", {"index_patterns": [index.name], **template})
    feed = Feed(tmp_path / "feed", "id INT, name STRING, seen TIMESTAMP(3), place ROW<floor INT>")
    feed.put({"id": 1, "name": "a", "seen": "2025-03-01 10:00:00", "place": {"floor": 2}})
    job = make_job(feed.copy_to(index.sink()))
    try:
        job.run_once()
    finally:
        opensearch.request("DELETE", f"{api}/{index.name}")
    fields = index.mapping()["properties"]
    types = {name: field["type"] for name, field in fields.items()}
    assert types == {"id": "keyword", "name": "keyword", "seen": "date", "place": "nested"}
    assert fields["place"]["properties"]["floor"]["type"] == "integer"

    index.request("POST", "_update/1", {"doc": {"rating": 5}})
    job.run_once()
    assert index.mapping()["_meta"] == {"owner": "shop", "millrace_writers": ANY}


def test_a_blocked_index_is_mapped_once_the_block_is_gone(tmp_path, index, make_job):
    feed = Feed(tmp_path / "feed", "id INT, seen TIMESTAMP(0)")
    feed.put({"id": 1, "seen": "2025-03-01 10:00:00"})
    job = make_job(feed.copy_to(index.sink()))
    index.create({"settings": {"blocks.read_only": True}})
    try:
        assert "cluster_block_exception" in job.run_once(status=1).stderr
    finally:
        index.request("PUT", "_settings", {"index.blocks.read_only": False})
    job.run_once()
    assert index.mapping()["properties"]["seen"]["type"] == "date"


def test_a_strict_mapping_without_a_column_is_refused_by_name(tmp_path, index, make_job):
    index.create({"mappings": {"dynamic": "strict", "properties": {"id": {"type": "long"}}}})
    feed = Feed(tmp_path / "feed", "id INT, name STRING")
    feed.put(*numbered(1))
    result = make_job(feed.copy_to(index.sink())).run_once(status=1)
    assert "strict mapping without name" in result.stderr


def test_a_data_stream_is_refused_by_name(tmp_path, opensearch, index, make_job):
    template = {"index_patterns": [index.name], "data_stream": {}}
    opensearch.request("PUT", f"_index_template/{index.name}", template)
    job = make_job(Feed(tmp_path / "feed", "id INT").copy_to(index.sink()))
    try:
        assert "data stream" in job.run_once(status=1).stderr
        opensearch.request("PUT", f"_data_stream/{index.name}")
        assert "is a data stream" in job.run_once(status=1).stderr
        opensearch.request("DELETE", f"_data_stream/{index.name}")
    finally:
        opensearch.request("DELETE", f"_index_template/{index.name}")


def test_check_reports_clashes_and_changes_nothing(tmp_path, opensearch, index, make_job):
    feed = Feed(tmp_path / "feed", "id BIGINT, seen TIMESTAMP(3)")
    job = make_job(feed.copy_to(index.sink()))
    fields = {"id": {"type": "integer"}, "seen": {"type": "date"}}
    template = {"index_patterns": [index.name], "template": {"mappings": {"properties": fields}}}
    opensearch.request("PUT", f"_index_template/{index.name}", template)
    try:
        result = job.command("check")
        assert "narrower" in result.stdout
        assert "may refuse values" in result.stdout
        assert not index.exists()
        index.create()
    finally:
        opensearch.request("DELETE", f"_index_template/{index.name}")
    assert "'replace' is faster" in job.command("check").stdout
    assert job.run_once().stderr.count("may refuse values") == 1
