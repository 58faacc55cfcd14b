"""Formats, through files. Avro is checked against fastavro, and CSV against Python's module."""

import csv
import io
import json
from datetime import UTC, date, datetime, time
from decimal import Decimal

import fastavro
import pytest

from support.tables import copy_to_log, exact_json, files, logged_rows, logged_tuples

FLAT = """b BOOLEAN, t TINYINT, l BIGINT, f FLOAT, d DOUBLE, n DECIMAL(38, 2), s STRING, y BYTES,
    dt DATE, tm TIME, ts TIMESTAMP(6), tz TIMESTAMP_LTZ(3), a ARRAY<INT>, r ROW<x INT, y STRING>"""
NESTED = FLAT + ", m MAP<STRING, ARRAY<ROW<n DECIMAL(5, 1)>>>"
SAMPLE = """{"b":true,"t":-128,"l":-9223372036854775808,"f":1.1,"d":-2.5,
    "n":-123456789012345678901234567890123456.78,"s":"a,\\"é\\"\\nb","y":"AP8=","dt":"1969-12-31",
    "tm":"23:59:59","ts":"1969-12-31 23:59:59.999999","tz":"2024-03-10 07:00:00.123Z","a":[1,null],
    "r":{"x":1,"y":"z"},"m":{"k":[{"n":12.8},{"n":0.0},null]}}""".replace("\n", "")


@pytest.fixture
def read(make_job, tmp_path):
    def read(columns, form, content, options=None, status=0):
        (tmp_path / "in").write_bytes(content.encode() if isinstance(content, str) else content)
        job = make_job(copy_to_log(f"({columns}) {files('in', form, options)}"))
        stderr = job.run(status=status).stderr
        return stderr if status else logged_tuples(job)

    return read


@pytest.fixture
def write(make_job, tmp_path):
    def write(columns, form, content, options=None):
        (tmp_path / "sample").write_text(content)
        script = f"""CREATE TABLE t ({columns}) {files("sample", "json")};
            CREATE TABLE o ({columns}) {files("written", form, options)};
            INSERT INTO o SELECT * FROM t"""
        make_job(script, name="write").run()
        [part] = (tmp_path / "written").iterdir()
        return part.read_bytes()

    return write


@pytest.mark.parametrize(
    ("form", "columns", "options"),
    [
        ("json", NESTED, {".timestamp-format.standard": "ISO-8601"}),
        ("debezium-json", NESTED, {}),
        ("canal-json", NESTED, {}),
        ("maxwell-json", NESTED, {".encode.ignore-null-fields": True}),
        ("avro", NESTED, {}),
        ("avro", NESTED, {".codec": "zstandard", ".timestamp_mapping.legacy": False}),
        ("csv", FLAT, {".null-literal": "n/a"}),
        (
            "csv",
            FLAT,
            {
                ".field-delimiter": "\\t",
                ".disable-quote-character": True,
                ".escape-character": "\\",
                ".null-literal": "\\N",
            },
        ),
    ],
    ids=lambda value: value if value not in (FLAT, NESTED) else "",
)
def test_reads_what_it_writes(read, write, form, columns, options):
    written = write(columns, form, SAMPLE + "\n{}\n", options)
    full = tuple(exact_json(SAMPLE).values())[: None if columns == NESTED else -1]
    assert read(columns, form, written, options) == [full, (None,) * len(full)]


def test_csv_agrees_with_another_implementation(read, write):
    rows = [(1, 'say "hi",\r\nthen go'), (2, ""), (3, " x "), (4, "é" * 200_000)]
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    assert read("id INT, s STRING", "csv", "\ufeff" + text.getvalue() + " \r\n") == rows
    sample = "".join(json.dumps({"id": n, "s": s}) + "\n" for n, s in rows[:3])
    written = write("id INT, s STRING", "csv", sample).decode()
    assert [(int(n), s) for n, s in csv.reader(io.StringIO(written, newline=""))] == rows[:3]


@pytest.mark.parametrize(
    "content", ['10,a\r\r2,"b\r"\r', '10,a,\r\n2,"b\r",', '10.0,a\n2.00,"b\r"']
)
def test_csv_as_spreadsheets_and_data_frames_save_it(read, content):
    assert sorted(read("id INT, s STRING", "csv", content)) == [(2, "b\r"), (10, "a")]


@pytest.mark.parametrize(
    ("content", "message"), [('{\n "id": 1\n}', "indented"), ('{"id": 1}\r{"id": 2}', "CR alone")]
)
def test_json_that_is_not_an_object_a_line_is_named(read, content, message):
    assert message in read("id INT", "json", content, status=1)


def test_csv_comments_empty_fields_and_stray_quotes(read):
    content = '# "id;s\n1;5" nail\n;x'
    options = {".allow-comments": True, ".field-delimiter": ";"}
    assert read("id INT, s STRING", "csv", content, options) == [(1, '5" nail'), (None, "x")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,s\n", "looks like a header"),
        ("\n\n2;b\n", "line 3. It has 1 fields, but the table has 2."),
        ("2\tb\n", "set 'csv.field-delimiter' = '\\t'"),
        ("2,b,c\n", "It has 3 fields"),
        ("2.5,b\n", "cannot be read as INT"),
        ('1,a\n2,"b\n3,c\n', "line 2. The quote that opens field 2 is never closed."),
        ("1,é".encode("latin-1"), "not valid UTF-8"),
    ],
)
def test_csv_faults_are_named(read, content, message):
    assert message in read("id INT, s STRING", "csv", content, status=1)


@pytest.mark.parametrize(
    ("form", "line", "warning"),
    [
        ("json", '{"id": 1, "prise": 2}', 'no field "price", so that column is NULL. Did you mean'),
        ("debezium-json", '{"op": "c", "after": {"id": 1, "prise": 2}}', 'no field "price"'),
        ("maxwell-json", '{"type": "insert", "data": {"key": 1}}', "none of the table's columns"),
        ("json", '{"op": "c", "after": {"id": 1}}', "use the format 'debezium-json'"),
        ("json", '{"id": 1, "colour": 2}', None),
    ],
)
def test_json_warns_of_misnamed_columns(make_job, tmp_path, form, line, warning):
    (tmp_path / "in").write_text(f"{line}\n" * 3)
    log = make_job(copy_to_log(f"(id INT, price INT) {files('in', form)}")).run().stderr
    assert log.count("warning") == bool(warning)
    assert not warning or warning in log


@pytest.mark.parametrize(("content", "warnings"), [("1,a\n,\r\n,\n", 1), (",a\n1,\n", 0)])
def test_csv_warns_once_of_lines_of_delimiters(make_job, tmp_path, content, warnings):
    (tmp_path / "in").write_text(content)
    log = make_job(copy_to_log(f"(id INT, s STRING) {files('in', 'csv')}")).run().stderr
    assert log.count("only delimiters") == warnings


def test_raw_lines(read):
    assert read("line STRING", "raw", "a b\r\n\nc") == [("",), ("a b",), ("c",)]


def test_canal_completes_old_rows_one_by_one(make_job, tmp_path):
    before = [{"id": "1", "a": "x", "b": None}, {"id": "2", "a": "x", "b": "y"}]
    after = [{"id": "1", "a": "x", "b": "new"}, {"id": "2", "a": "new", "b": "y"}]
    messages = [
        {"type": "INSERT", "data": [{"id": "9"}], "table": "t"},
        {"type": "TRUNCATE", "data": None, "table": "t"},
        {"type": "INSERT", "data": before, "table": "t"},
        {"data": [{"id": "not a number"}], "type": "INSERT", "table": "t2"},
        {"type": "TRUNCATE", "data": None, "table": "t2"},
        {"type": "ALTER", "data": None, "table": "t"},
        {"type": "UPDATE", "data": after, "old": [{"b": None}, {"a": "x"}], "table": "t", "es": 5},
    ]
    (tmp_path / "in").write_text("\n".join(map(json.dumps, messages)))
    table = f"""(id INT, a STRING, b STRING, e TIMESTAMP_LTZ(3) METADATA FROM 'event-timestamp')
        {files("in", "canal-json", {".table.include": "t"})}"""
    job = make_job(copy_to_log(table, "id INT, a STRING, b STRING, e TIMESTAMP_LTZ(3)"))
    job.run()
    at = "1970-01-01 00:00:00.005Z"
    assert sorted(logged_tuples(job)) == [(1, "x", "new", at), (2, "new", "y", at)]


def test_maxwell_bootstrap_and_metadata(make_job, tmp_path):
    about = {"ts": 60, "database": "d", "primary_key_columns": ["id"]}
    messages = [
        {"type": "bootstrap-start", "data": {}},
        {"type": "bootstrap-insert", "data": {"id": 1}},
        {"type": "update", "data": {"id": 2}, "old": {"id": 1}},
    ]
    (tmp_path / "in").write_text("\n".join(json.dumps(message | about) for message in messages))
    table = f"""(id INT PRIMARY KEY NOT ENFORCED, `database` STRING METADATA,
        `primary-key-columns` ARRAY<STRING> METADATA,
        `ingestion-timestamp` TIMESTAMP_LTZ(3) METADATA) {files("in", "maxwell-json")}"""
    job = make_job(copy_to_log(table, "a INT, b STRING, c ARRAY<STRING>, d TIMESTAMP_LTZ(3)"))
    job.run()
    assert logged_tuples(job) == [(2, "d", ["id"], "1970-01-01 00:01:00Z")]


def avro_file(fields, records, **options):
    fields = [{"name": name, "type": kind} for name, kind in fields.items()]
    out = io.BytesIO()
    schema = {"type": "record", "name": "r", "namespace": "n", "fields": fields}
    fastavro.writer(out, schema, records, **options)
    return out.getvalue()


def test_avro_is_read_by_another_implementation(write):
    written = write(NESTED, "avro", SAMPLE, {".codec": "deflate"})
    [record] = fastavro.reader(io.BytesIO(written))
    assert record == {
        **exact_json(SAMPLE),
        "f": pytest.approx(1.1),
        "y": b"\x00\xff",
        "dt": date(1969, 12, 31),
        "tm": time(23, 59, 59),
        "ts": datetime(1969, 12, 31, 23, 59, 59, 999999, UTC),
        "tz": datetime(2024, 3, 10, 7, 0, 0, 123000, UTC),
    }


@pytest.mark.parametrize("codec", ["null", "deflate"])
def test_avro_is_resolved_by_name_in_the_writers_units(read, codec):
    fields = {
        "chain": ["null", "r"],
        "price": {"type": "fixed", "name": "p", "size": 5, "logicalType": "decimal"}
        | {"precision": 9, "scale": 3},
        "at": {"type": "long", "logicalType": "timestamp-micros"},
        "state": {"type": "enum", "name": "e", "symbols": ["NEW", "PAID"]},
        "id": ["string", "int"],
    }
    record = {"price": Decimal("-1.255"), "at": 1_500_000, "state": "PAID", "id": 0}
    records = [record | {"id": n, "chain": record} for n in range(3000)]
    content = avro_file(fields, records, codec=codec, sync_interval=1000)
    columns = "id BIGINT, added STRING, state STRING, `at` TIMESTAMP(3), price DECIMAL(5, 2)"
    assert sorted(read(columns, "avro", content)) == [
        (n, None, "PAID", "1970-01-01 00:00:01.5", Decimal("-1.26")) for n in range(3000)
    ]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content, 'The field "id" holds an Avro string'),
        (lambda content: content[:-3], "ends inside a block"),
        (lambda content: content[:-3] + b"xyz", "block is damaged"),
        (lambda content: content[:20], "ends inside its header"),
        (lambda _: b'{"id":1}', "not an Avro container file"),
    ],
)
def test_avro_faults_are_named(read, damage, message):
    content = damage(avro_file({"id": "string"}, [{"id": "x"}]))
    assert message in read("id INT", "avro", content, status=1)


def test_avro_warns_of_a_misnamed_column(make_job, tmp_path):
    (tmp_path / "in").write_bytes(avro_file({"id": "int", "price": "int"}, [{"id": 1, "price": 2}]))
    log = (
        make_job(copy_to_log(f"(id INT, prise INT, note STRING) {files('in', 'avro')}"))
        .run()
        .stderr
    )
    assert 'no field "prise", so that column is NULL. Did you mean "price"?' in log
    assert '"note"' not in log


def test_debezium_metadata(make_job, tmp_path):
    source = {"db": "shop", "schema": "public", "ts_ms": 1000, "lsn": None}
    payload = {"op": "c", "after": {"id": 1}, "source": source, "ts_ms": 2000}
    (tmp_path / "in").write_text(json.dumps({"schema": {"type": "struct"}, "payload": payload}))
    types = {
        "schema": "STRING",
        "source.database": "STRING",
        "source.table": "STRING",
        "source.timestamp": "TIMESTAMP_LTZ(3)",
        "ingestion-timestamp": "TIMESTAMP_LTZ(3)",
        "source.properties": "MAP<STRING, STRING>",
    }
    columns = ["id INT", *(f"`{name}` {kind} METADATA" for name, kind in types.items())]
    table = f"({', '.join(columns)}) {files('in', 'debezium-json')}"
    job = make_job(copy_to_log(table, ", ".join(columns).replace(" METADATA", "")))
    job.run()
    assert logged_rows(job) == [
        {
            "id": 1,
            "schema": '{"type": "struct"}',
            "source.database": "shop",
            "source.table": None,
            "source.timestamp": "1970-01-01 00:00:01Z",
            "ingestion-timestamp": "1970-01-01 00:00:02Z",
            "source.properties": source | {"ts_ms": "1000"},
        }
    ]


def test_a_tombstone_that_was_printed_as_null_is_skipped(read):
    assert read("id INT", "debezium-json", '{"op":"c","after":{"id":1}}\nnull\r\n') == [(1,)]
