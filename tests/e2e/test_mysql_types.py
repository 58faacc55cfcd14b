"""Every type gives the same document from a snapshot and from the binary log."""

import base64
import json

import pytest

from support import eventually
from support.mysql import MysqlDatabase

PRINTED = object()  # The text that the server itself prints.


def encoded(data):
    return base64.b64encode(data).decode()


def text_in(charset, text):
    return (f"VARCHAR(20) CHARSET {charset}", "STRING", {f"'{text}'": text, "''": ""})


# The column's type, the declared type, and what each literal must become.
BOTH = [
    ("TINYINT", "TINYINT", {"-128": -128, "127": 127}),
    ("TINYINT UNSIGNED", "SMALLINT", {"255": 255}),
    ("TINYINT(1)", "BOOLEAN", {"1": True, "0": False, "2": False}),
    ("SMALLINT", "SMALLINT", {"-32768": -32768}),
    ("SMALLINT UNSIGNED", "INT", {"65535": 65535}),
    ("MEDIUMINT", "INT", {"-8388608": -8388608, "-1": -1}),
    ("MEDIUMINT UNSIGNED", "INT", {"16777215": 16777215}),
    ("INT", "INT", {"-2147483648": -(2**31)}),
    ("INT UNSIGNED", "BIGINT", {"4294967295": 2**32 - 1}),
    ("INT(6) ZEROFILL", "STRING", {"42": "42"}),
    ("BIGINT", "BIGINT", {"-9223372036854775808": -(2**63)}),
    ("BIGINT", "INT", {"-7": -7}),
    ("BIGINT UNSIGNED", "DECIMAL(20, 0)", {"18446744073709551615": 2**64 - 1}),
    ("YEAR", "INT", {"2155": 2155, "0": 0}),
    ("BIT(1)", "BOOLEAN", {"1": True, "0": False}),
    ("BIT(12)", "BYTES", {"0x0A01": encoded(b"\x01\x0a")}),
    ("BIT(64)", "DECIMAL(20, 0)", {"0xFFFFFFFFFFFFFFFF": 2**64 - 1}),
    ("DECIMAL(10, 2)", "DECIMAL(10, 2)", {"-12345678.91": -12345678.91, "0.05": 0.05, "0": 0}),
    ("DECIMAL(4, 4)", "STRING", {"-0.0012": "-0.0012", "0": "0.0000"}),
    ("DECIMAL(8, 2) ZEROFILL", "STRING", {"1.5": "1.50"}),
    ("DECIMAL(65, 30)", "STRING", {"-" + "9" * 35 + "." + "1234567890" * 3: PRINTED, "1": PRINTED}),
    ("FLOAT", "FLOAT", {"1.2345678": 1.2345678, "-3.4e38": -3.4e38, "-0e0": 0}),
    ("FLOAT(7, 2)", "DOUBLE", {"0.1": 0.10000000149011612}),
    ("FLOAT", "DECIMAL(20, 12)", {"0.1": 0.1}),
    ("DOUBLE", "DOUBLE", {"0.1e0 + 0.2e0": 0.1 + 0.2, "1e-300": 1e-300}),
    ("CHAR(5)", "STRING", {"'é  '": "é", "''": ""}),
    ("CHAR(255)", "STRING", {"REPEAT('😀', 255)": "😀" * 255}),
    ("VARCHAR(10)", "STRING", {"'a\\0b '": "a\0b "}),
    ("VARCHAR(300)", "STRING", {"REPEAT('x', 300)": "x" * 300}),
    ("TINYTEXT", "STRING", {"'tiny'": "tiny"}),
    ("MEDIUMTEXT", "STRING", {"REPEAT('ab ', 30000)": "ab " * 30000}),
    ("LONGTEXT", "STRING", {"'long'": "long"}),
    text_in("latin1", "café €"),
    text_in("latin2", "Łódź"),
    text_in("cp1251", "Привет"),
    text_in("gbk", "数据库"),
    text_in("big5", "資料庫エ•"),
    text_in("sjis", "データｱ〜£−"),
    text_in("ujis", "データｱ〜£丂"),
    text_in("cp866", "Привет²"),
    text_in("dec8", "Œuvre"),
    text_in("euckr", "데이터"),
    text_in("utf16", "a😀"),
    ("CHAR(4) CHARSET utf32", "STRING", {"'é'": "é"}),
    ("CHAR(4) CHARSET ucs2", "STRING", {"'Ġ'": "Ġ"}),
    ("BINARY(4)", "BYTES", {"0x0100": encoded(b"\1\0\0\0"), "''": encoded(bytes(4))}),
    ("VARBINARY(8)", "BYTES", {"0xFF00": encoded(b"\xff\0")}),
    ("BLOB", "BYTES", {"0x00FE": encoded(b"\0\xfe")}),
    ("BLOB", "STRING", {"'é'": "é"}),
    (
        "ENUM('a', 'it''s', 'x,y', 'b\\\\s')",
        "STRING",
        {"2": "it's", "3": "x,y", "4": "b\\s", "0": ""},
    ),
    ("ENUM('é') CHARSET latin1", "STRING", {"'é'": "é"}),
    (f"ENUM({', '.join(repr(f'e{n}') for n in range(300))})", "STRING", {"'e299'": "e299"}),
    ("SET('a', 'b', 'c')", "ARRAY<STRING>", {"'c,a'": ["a", "c"], "''": []}),
    (f"SET({', '.join(repr(f's{n}') for n in range(64))})", "STRING", {"'s63,s1'": "s1,s63"}),
    ("DATE", "DATE", {"'1000-01-01'": "1000-01-01", "'0000-00-00'": None, "'2020-00-10'": None}),
    ("DATE NOT NULL", "DATE", {"'0000-00-00'": "1970-01-01"}),
    ("TIME", "TIME", {"'23:59:58'": "23:59:58"}),
    ("TIME(1)", "BIGINT", {"'-00:00:00.5'": -500_000, "'-01:00:01.1'": -3601_100_000}),
    ("TIME(4)", "BIGINT", {"'-00:00:01.0001'": -1_000_100, "'838:59:58.5'": 3020398_500_000}),
    ("TIME(6)", "BIGINT", {"'-838:59:58.000001'": -3020398_000_001}),
    ("DATETIME", "TIMESTAMP(0)", {"'9999-12-31 23:59:59'": "9999-12-31 23:59:59", "0": None}),
    ("DATETIME NOT NULL", "TIMESTAMP(0)", {"0": "1970-01-01 00:00:00"}),
    ("DATETIME(3)", "TIMESTAMP(3)", {"'2025-03-01 10:00:00.123'": "2025-03-01 10:00:00.123"}),
    ("DATETIME(6)", "TIMESTAMP(6)", {"'1969-03-01 10:00:00.000001'": "1969-03-01 10:00:00.000001"}),
    # The server is at +05:30.
    ("TIMESTAMP NULL", "TIMESTAMP(0)", {"'2025-03-01 10:00:00'": "2025-03-01 10:00:00", "0": None}),
    (
        "TIMESTAMP(2) NULL",
        "TIMESTAMP_LTZ(2)",
        {"'2025-03-01 10:00:00.25'": "2025-03-01 04:30:00.25Z"},
    ),
    ("TIMESTAMP(6) NULL", "STRING", {"'2025-03-01 10:00:00.5'": "2025-03-01T04:30:00.5Z"}),
    (
        "GEOMETRY",
        "STRING",
        {
            "POINT(1, 2.5)": '{"coordinates":[1,2.5],"type":"Point","srid":0}',
            "ST_GeomFromText('MULTIPOLYGON(((0 0,1 0,1 1,0 0)))')": (
                '{"coordinates":[[[[0,0],[1,0],[1,1],[0,0]]]],"type":"MultiPolygon","srid":0}'
            ),
            "ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 1))')": (
                '{"geometries":[{"type":"Point","coordinates":[1,1]}],'
                '"type":"GeometryCollection","srid":0}'
            ),
        },
    ),
]

LARGE_JSON = json.dumps({"k": ["x " * 40000, 70000, -70000, 3_000_000_000, None], "a": {"b": 1}})
JSON_VALUES = [
    """'{"bb": [1, -2, 65535, true, null], "a": {"é": "q\\\\"\\\\n\\\\u001f/"}, "": []}'""",
    "'[1.0, -0.5, 1e15, 1e14, 1.5e-15, 1e-16, 1e300, 1234567890123456.7, 18446744073709551615]'",
    f"'{LARGE_JSON}'",
    "JSON_ARRAY(1.50, -0.01, DATE'2020-01-02', TIME'-10:00:00.5', TIMESTAMP'2020-01-02 03:04:05')",
    "'null'",
]

MYSQL = [
    ("JSON", "STRING", dict.fromkeys(JSON_VALUES, PRINTED)),
    ("JSON", "STRING", {"JSON_ARRAY(CAST(REPEAT('z', 120) AS BINARY))": PRINTED, "'7'": "7"}),
    text_in("gb18030", "数😀"),
]

MARIADB = [
    ("JSON", "STRING", {"""'{"a":  1}'""": '{"a":  1}'}),
    (
        "UUID",
        "STRING",
        {"'123e4567-e89b-12d3-a456-426655440000'": PRINTED, "REPEAT(0, 32)": PRINTED},
    ),
    ("INET6", "STRING", {"'2001:db8::'": "2001:db8::", "'::ffff:192.0.2.1'": PRINTED}),
    ("INET4", "STRING", {"'192.0.2.0'": "192.0.2.0"}),
]


def test_snapshot_and_log_agree_on_every_type(mysql_database, index, make_job):
    database = mysql_database
    cases = BOTH + (MARIADB if database.is_mariadb else MYSQL)
    columns = ", ".join(f"c{n} {case[0]}" for n, case in enumerate(cases))
    database.execute(f"SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, {columns})")
    declared = ", ".join(f"c{n} {case[1]}" for n, case in enumerate(cases))
    job = make_job(
        f"""CREATE TABLE t (id INT, {declared}) {database.source("t")};
        CREATE TABLE o (id INT, {declared}, PRIMARY KEY (id) NOT ENFORCED) {index.sink()};
        INSERT INTO o SELECT * FROM t""",
        env={"TZ": "America/New_York"},
    )
    rows = range(max(len(case[2]) for case in cases) + 1)

    def insert(first_id):
        for row in rows:
            given = {f"c{n}": list(c[2])[row] for n, c in enumerate(cases) if row < len(c[2])}
            values = ", ".join(f"{k} = {v}" for k, v in {"id": first_id + row, **given}.items())
            database.execute(f"INSERT INTO t SET {values}")

    insert(0)
    job.run_once()
    insert(100)
    assert "again" not in job.run_once().stderr
    documents = index.documents()
    for row in rows:
        loaded, logged = documents[str(row)], documents[str(100 + row)]
        for n, (column, _, values) in enumerate(cases):
            assert logged[f"c{n}"] == loaded[f"c{n}"], column
            if row < len(values):
                expected = list(values.values())[row]
                if expected is PRINTED:
                    expected = database.value(f"SELECT CAST(c{n} AS CHAR) FROM t WHERE id = {row}")
                assert loaded[f"c{n}"] == expected, column
            elif "NOT NULL" not in column:
                assert loaded[f"c{n}"] is None, column


def test_the_log_finds_snapshot_rows_by_keys_of_any_type(mysql_database, index, make_job):
    mysql_database.execute("""
        CREATE TABLE t (n INT, a BIGINT UNSIGNED, b CHAR(3) CHARSET latin1, c BINARY(3), d FLOAT,
            e DECIMAL(6, 2), f TIMESTAMP(3), g TIME(2), h ENUM('x', 'y'), i BIT(9), j DATE,
            twice INT AS (n * 2) VIRTUAL, PRIMARY KEY (a, b, c, d, e, f, g, h, i, j));
        INSERT INTO t (n, a, b, c, d, e, f, g, h, i, j) SELECT n, 18446744073709551615 - n, 'é',
            0x01,
            0.1, -0.5, '2025-03-01 10:00:00.1', '-100:00:00.5', 'y', 256, '2020-01-01'
        FROM (SELECT 1 AS n UNION SELECT 2) numbers""")
    job = make_job(f"""CREATE TABLE t (n INT, twice INT) {mysql_database.source("t")};
        CREATE TABLE o (n INT, twice INT, PRIMARY KEY (n) NOT ENFORCED) {index.sink()};
        INSERT INTO o SELECT * FROM t""")
    job.run_once()
    mysql_database.execute("DELETE FROM t WHERE n = 1; UPDATE t SET n = 3, b = 'É'")
    assert "again" not in job.run_once().stderr
    assert index.documents() == {"3": {"n": 3, "twice": 6}}


def test_a_snapshot_does_not_read_a_number_as_the_type_it_had(mysql_database, index, make_job):
    database = mysql_database
    database.execute("""CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 7);
        LOCK TABLES t WRITE""")
    job = make_job(f"""
        CREATE TABLE t (id INT, v DOUBLE) {database.source("t", {"scan.startup.mode": "snapshot"})};
        CREATE TABLE o (id INT, v DOUBLE, PRIMARY KEY (id) NOT ENFORCED) {index.sink()};
        INSERT INTO o SELECT * FROM t""")
    job.start()
    waiting = f"""SELECT COUNT(*) FROM information_schema.processlist
        WHERE info LIKE 'EXPLAIN%{database.name}%'"""
    eventually(lambda: database.value(waiting), job=job)
    database.execute("ALTER TABLE t MODIFY v FLOAT; UNLOCK TABLES")
    job.wait()
    assert index.documents() == {"1": {"id": 1, "v": 7}}


def test_server_time_zone_decides_how_a_timestamp_reads(mariadb, index, make_job):
    with MysqlDatabase(mariadb) as database:
        database.execute("""CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL);
            SET time_zone = '+08:00'; INSERT INTO t VALUES (1, '2025-03-01 10:00:00')""")
        source = database.source("t", {"server-time-zone": "Asia/Shanghai"})
        job = make_job(f"""CREATE TABLE t (id INT, `at` TIMESTAMP(0)) {source};
            CREATE TABLE o (id INT, `at` TIMESTAMP(0), PRIMARY KEY (id) NOT ENFORCED)
                {index.sink()};
            INSERT INTO o SELECT * FROM t""")
        assert "not the server's time zone" in job.run_once().stderr
        database.execute("INSERT INTO t SELECT 2, at FROM t")
        job.run_once()
        assert [row["at"] for row in index.documents().values()] == ["2025-03-01 10:00:00"] * 2


@pytest.mark.parametrize("logged", [False, True])
def test_a_value_that_does_not_fit_holds_back_only_its_row(mariadb, index, make_job, logged):
    with MysqlDatabase(mariadb) as database:
        database.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT UNSIGNED)")
        job = make_job(f"""CREATE TABLE t (id INT, n INT) {database.source("t")};
            CREATE TABLE o (id INT, n INT, PRIMARY KEY (id) NOT ENFORCED) {index.sink()};
            INSERT INTO o SELECT * FROM t""")
        if logged:
            job.run_once()
        database.execute("INSERT INTO t VALUES (1, 4294967295), (2, 2)")
        assert "4294967295" in job.run_once(status=None).stderr
        assert set(index.documents()) == {"2"}
        database.execute("UPDATE t SET n = 1 WHERE id = 1")
        job.run_once()
        assert index.get(1) == {"id": 1, "n": 1}
