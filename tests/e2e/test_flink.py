"""`check --flink` agrees with real Flink, and an example gives the same rows there."""

import shutil
import subprocess
from collections import Counter

from support import ROOT, millrace, with_options
from support.tables import files
from testbed import flink

TABLES = f"""
    CREATE TABLE a (id INT, n INT, s STRING, d DOUBLE, dt DATE, ts TIMESTAMP(3),
                    tags ARRAY<STRING>, WATERMARK FOR ts AS ts) {files("/a", "json")};
    CREATE TABLE c (id INT, n INT, ts TIMESTAMP(3), PRIMARY KEY (id) NOT ENFORCED,
                    WATERMARK FOR ts AS ts) {files("/c", "debezium-json")};
"""
PRINT = "WITH ('connector' = 'print')"
KAFKA = {"connector": "kafka", "topic": "t", "properties.bootstrap.servers": "127.0.0.1:1"}
UPSERT = {**KAFKA, "connector": "upsert-kafka", "key.format": "json", "value.format": "json"}
WITHIN_AN_HOUR = "a.id = z.id AND a.ts BETWEEN z.ts AND z.ts + INTERVAL '1' HOUR"


def into(clause, query="SELECT id FROM a"):
    return f"CREATE TABLE o (id INT) {clause}; INSERT INTO o {query}"


def into_topic(options, query="SELECT id FROM a"):
    return into(with_options({**KAFKA, "format": "json", **options}), query)


# Scripts that millrace runs. Each has what the check says of it, or None if Flink takes it.
CASES = [
    ("SELECT id AS value FROM a", "reserves the word VALUE"),
    ("SELECT t.year FROM (SELECT id AS `year` FROM a) t", "reserves the word YEAR"),
    ("SELECT id AS `value`, n AS name, CURRENT_DATE, EXTRACT(YEAR FROM dt) FROM a", None),
    (f"CREATE TABLE o (r ARRAY<ROW<x INT, user STRING>>) {PRINT}", "reserves the word USER"),
    (f"CREATE TABLE o (r ROW<x MAP<INT, STRING>, y DECIMAL(5, 2)>, z INT) {PRINT}", None),
    (f"CREATE TABLE o (id INT PRIMARY KEY) {PRINT}", "Add NOT ENFORCED"),
    (f"CREATE TABLE o (id INT, PRIMARY KEY (id)) {PRINT}", "Add NOT ENFORCED"),
    ("CREATE TABLE o (id INT) WITH ('connector' = 'print',)", "no comma"),
    ("SELECT id FROM a WHERE id != 1", "Write <>"),
    ("SELECT COALESCE(tags, ARRAY[]) FROM a", "no empty ARRAY"),
    ("SELECT NULL FROM a", "a type for this NULL"),
    ("SELECT ROW(id, NULL) FROM a", "a NULL without a type"),
    ("SELECT COALESCE(s, NULL), ARRAY[id, NULL], n < s, dt = '2024-01-01' FROM a", None),
    ("SELECT n = '1' FROM a", "a number with a string"),
    ("SELECT a.id FROM a JOIN c ON a.s = c.id", "a number with a string"),
    ("SELECT dt < ts FROM a", "a DATE with a TIMESTAMP"),
    ("SELECT s || n FROM a", "does not take a number"),
    ("SELECT CONCAT(s, 1) FROM a", "does not take a number"),
    ("SELECT d % 2 FROM a", "floating-point"),
    ("SELECT INTERVAL '1' DAY / n FROM a", "an interval"),
    ("SELECT JSON_OBJECT('d' VALUE dt) FROM a", "does not take a DATE"),
    ("SELECT MAX(tags) FROM a GROUP BY id", "a nested value"),
    ("SELECT LISTAGG(n) FROM a GROUP BY id", "does not take a number"),
    ("SELECT SUM0(n) FROM a", "no SUM0"),
    ("SELECT LISTAGG(s ORDER BY n) FROM a GROUP BY id", "takes no order"),
    ("SELECT ARRAY_AGG(s) WITHIN GROUP (ORDER BY n) FROM a GROUP BY id", "no WITHIN GROUP"),
    ("SELECT FIRST_VALUE(s) IGNORE NULLS FROM a GROUP BY n", "no IGNORE NULLS"),
    ("SELECT id, (SELECT ARRAY_AGG(c.id ORDER BY c.id) FROM c WHERE c.n = a.id) FROM a", None),
    ("SELECT id FROM a ORDER BY id", "ascending time attribute"),
    ("SELECT id FROM a ORDER BY ts", None),
    ("SELECT id FROM a ORDER BY id LIMIT 3", None),
    ("SELECT id FROM a ORDER BY id OFFSET 3 ROWS", "needs a last row"),
    ("SELECT id FROM a QUALIFY ROW_NUMBER() OVER (ORDER BY id) > 2", "needs a last row"),
    ("SELECT ROW_NUMBER() OVER (PARTITION BY n ORDER BY id DESC) FROM a", "only in ascending"),
    ("SELECT ROW_NUMBER() OVER (PARTITION BY n ORDER BY id) FROM a", None),
    ("SELECT (SELECT n FROM c WHERE c.n = a.id ORDER BY id LIMIT 1) FROM a", "correlated"),
    ("SELECT (SELECT n FROM c WHERE n > 0 ORDER BY id LIMIT 1) FROM a", None),
    ("SELECT t FROM a LEFT JOIN UNNEST(tags) AS u(t) ON t <> s", "reads the outer row"),
    ("SELECT t FROM a LEFT JOIN UNNEST(tags) AS u(t) ON t <> 'x'", None),
    ("SELECT a.id FROM a LEFT JOIN c ON c.id IN (SELECT n FROM a)", "ON of an outer join"),
    (f"SELECT a.id FROM a JOIN c z ON {WITHIN_AN_HOUR}", "interval join takes no updates"),
    (f"SELECT a.id FROM a JOIN a z ON {WITHIN_AN_HOUR}", None),
    (
        "SELECT x.id FROM (SELECT *, PROCTIME() AS p FROM a) x "
        "JOIN c FOR SYSTEM_TIME AS OF x.p ON x.id = c.id",
        "a table that it can look up",
    ),
    ("SELECT a.id FROM a JOIN c FOR SYSTEM_TIME AS OF a.ts ON a.id = c.id", None),
    (into("WITH ('connector' = 'PRINT')"), "exact spelling"),
    (into(files("/o", "JSON")), "Write 'json'"),
    (into("WITH ('connector' = 'print', 'Print-Identifier' = 'x')"), "in lower case"),
    (into(files("/o", "json", {"sink.existing-files": "keep"})), "no option 'sink.existing-files'"),
    (into(files("/o", "json"), "SELECT DISTINCT n FROM a"), "gives updates"),
    (into(files("/o", "json"), "SELECT id FROM a INTERSECT SELECT n FROM a"), "gives updates"),
    (into(files("/o", "json"), "SELECT id FROM a WHERE n IN (SELECT id FROM a)"), None),
    (into(files("/o", "debezium-json"), "SELECT DISTINCT n FROM a"), None),
    (into_topic({"sink.delivery-guarantee": "exactly-once"}), "sink.transactional-id-prefix"),
    (into_topic({"json.timestamp-format.standard": "iso-8601"}), "Write 'ISO-8601'"),
    (into_topic({"json.ignore-parse-errors": True, "properties.acks": "all"}), None),
    (
        "CREATE TABLE u (id INT PRIMARY KEY NOT ENFORCED) "
        f"{with_options({**UPSERT, 'scan.startup.mode': 'earliest-offset'})}; SELECT id FROM u",
        "no option 'scan.startup.mode'",
    ),
]


def test_check_refuses_just_what_flink_refuses(make_job):
    jobs = [make_job(TABLES + sql, f"case{number}") for number, (sql, _) in enumerate(CASES)]
    complaints = flink.complaints([job.script for job in jobs])
    for job, complaint, (sql, finding) in zip(jobs, complaints, CASES, strict=True):
        assert (complaint is None) == (finding is None), f"{sql}: {complaint}"
        job.command("check", "--offline")
        result = job.command("check", "--flink", status=None)
        assert result.returncode == (1 if finding else 0), f"{sql}: {result.stdout}"
        if finding:
            assert finding in result.stdout, sql
            assert f"error: {job.script}:" in result.stdout, sql


def test_check_lists_everything_with_its_place_and_no_password(make_job):
    job = make_job("""
CREATE TABLE orders (id INT, product_id INT) WITH (
  'connector' = 'postgres-cdc', 'hostname' = 'db', 'database-name' = 'shop', 'username' = 'u',
  'password' = '${NOT_SET_ANYWHERE}', 'schema-name' = 'public', 'table-name' = 'orders',
  'slot.name' = 'shop');
CREATE TABLE products (id INT) WITH (
  'connector' = 'postgres-cdc', 'hostname' = 'db', 'database-name' = 'shop', 'username' = 'u',
  'password' = 'hunter2', 'table-name' = 'products', 'slot.name' = 'shop');
CREATE TABLE docs (id INT) WITH (
  'connector' = 'opensearch-2', 'index' = 'docs',
  'hosts' = 'https://search',
  'sink.write-mode' = 'replace');
INSERT INTO docs SELECT o.id FROM orders o JOIN products p ON o.product_id = p.id""")
    output = job.command("check", "--flink", status=1).stdout
    errors = [line.split(":", 4) for line in output.splitlines() if line.startswith("error: ")]
    assert [(int(line), cause.strip()) for _, _, line, _, cause in errors] == [
        (4, "Flink does not read NOT_SET_ANYWHERE from the environment."),
        (6, "Flink's 'postgres-cdc' needs the option 'schema-name'."),
        (8, "Flink needs a replication slot for each table, and this one is taken."),
        (9, 'Flink cannot update or delete the documents of table "docs", which has no key.'),
        (11, "Flink needs a port in each of the hosts."),
        (12, "Flink's 'opensearch-2' has no option 'sink.write-mode'."),
    ]
    assert "lib/: flink-sql-connector-opensearch2\n" in output
    assert "lib/: flink-sql-connector-postgres-cdc\n" in output
    assert "hunter2" not in output


def test_check_gives_a_finding_once_with_its_other_places(make_job):
    table = "(id INT) WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'json');"
    job = make_job(
        "".join(f"CREATE TABLE {name} {table}\n" for name in "abc")
        + "SELECT * FROM a, b AS b (x), c AS c (y)"
    )
    output = job.command("check", "--flink").stdout
    assert output.count("share no working directory") == 1
    assert f"warning: {job.script}:1:" in output
    assert f"Also at {job.script}:2, {job.script}:3.\n" in output


def test_lookup_needs_only_a_jar(make_job):
    jdbc = {"connector": "jdbc", "url": "jdbc:postgresql://db/shop", "table-name": "p"}
    job = make_job(f"""{TABLES} CREATE TABLE p (id INT) {with_options(jdbc)};
        SELECT p.id FROM (SELECT id, PROCTIME() AS t FROM a) x
        JOIN p FOR SYSTEM_TIME AS OF x.t ON x.id = p.id""")
    output = job.command("check", "--flink").stdout
    assert "flink-connector-jdbc" in output
    assert "0 errors, 0 warnings" in output


def final_rows(printed):
    rows = Counter()
    for line in printed.splitlines():
        if line[:2] in ("+I", "+U", "-U", "-D"):
            rows[line[2:]] += 1 if line[0] == "+" else -1
    return +rows


def test_example_gives_the_same_rows_on_flink(tmp_path):
    folder = shutil.copytree(ROOT / "examples/files", tmp_path / "example")
    millrace("check", "--flink", "job.sql", cwd=folder)
    ours = final_rows(millrace("run", "job.sql", cwd=folder).stdout)
    on_flink = subprocess.run(
        [ROOT / "tools/flink", "job.sql"], cwd=folder, capture_output=True, text=True, check=False
    )
    assert on_flink.returncode == 0, on_flink.stderr
    assert len(ours) == 2
    assert final_rows(on_flink.stdout) == ours
