"""Input beyond a stated limit is refused by name, under caps on memory and processor time."""

import io
import resource
import subprocess

import fastavro
import pytest

from support.job import BINARY
from support.tables import files

DEEP = 100_000
NESTED = "nested more than 1000 levels"
LONG = "exceed the limit of 64 MiB"


def cap():
    # Far above what a refusal needs, and far below what any of these inputs would take in full.
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))


def refusal(directory, script):
    (directory / "job.sql").write_text(script)
    result = subprocess.run(
        [BINARY, "run", "job.sql"], cwd=directory, capture_output=True, preexec_fn=cap, check=False
    )
    assert result.returncode in (1, 2, 3), result.stderr[-1000:]
    assert len(result.stderr) < 10_000
    return result.stderr.decode()


def over_text(expression):
    long = "REPEAT(REPEAT('a', 1000), 500)"
    return f"SELECT {expression} FROM (VALUES ({long}), ('')) AS t (s)"


def doubling_views():
    views = [
        f"CREATE VIEW v{n + 1} AS SELECT * FROM v{n} UNION ALL SELECT * FROM v{n};"
        for n in range(60)
    ]
    return f"CREATE VIEW v0 AS SELECT 'a' AS a; {''.join(views)} SELECT * FROM v60"


SCRIPTS = {
    "parentheses": ("SELECT " + "(" * DEEP + "1" + ")" * DEEP, NESTED),
    "prefixes": ("SELECT " + "NOT " * DEEP + "TRUE", NESTED),
    "operators": ("SELECT 1" + "+1" * DEEP, NESTED),
    "subqueries": ("SELECT * FROM (" * 5000, NESTED),
    "types": ("SELECT CAST(NULL AS INT" + " ARRAY" * DEEP + ")", NESTED),
    "digits": ("SELECT " + "9" * 1_000_000, "38 digits"),
    "name": ("SELECT " + "x" * 1_000_000, "longer than 4096 bytes"),
    "options": ("".join(f"SET 'k{n}' = 'v';" for n in range(5000)), "over 1000 options"),
    "script": (" " * (17 << 20), "limit of 16 MiB"),
    "plan": (doubling_views(), "100000 steps"),
    "concatenation": (over_text("CONCAT(" + ", ".join(["s"] * 5000) + ")"), LONG),
    "repeat": ("SELECT REPEAT('abc', 2000000000)", LONG),
    "replace": (over_text("REPLACE(s, 'a', s)"), LONG),
    "regexp_replace": (over_text("REGEXP_REPLACE(s, 'a', s)"), LONG),
    "array_join": (over_text("ARRAY_JOIN(SPLIT(REPEAT('a,', 9999), ','), s)"), LONG),
    "backtracking": (f"SELECT REGEXP('{'a' * 50}!', '^(a+)+$')", "gave up"),
}


@pytest.mark.parametrize("case", SCRIPTS)
def test_scripts(tmp_path, case):
    script, message = SCRIPTS[case]
    assert message in refusal(tmp_path, script)


def reader(form):
    return f"CREATE TABLE t (id INT) {files('in', form)}; SELECT * FROM t"


def test_a_line_without_end(tmp_path):
    with (tmp_path / "in").open("wb") as sparse:
        sparse.truncate(8 << 30)
    assert "limit of 256 MiB" in refusal(tmp_path, reader("json"))


def test_deep_json(tmp_path):
    (tmp_path / "in").write_text("[" * DEEP + "]" * DEEP)
    assert "in, line 1" in refusal(tmp_path, reader("json"))


def record(name, *types):
    fields = [{"name": f"f{n}", "type": each} for n, each in enumerate(types)]
    return {"type": "record", "name": name, "fields": fields}


@pytest.mark.parametrize(
    ("types", "message"),
    [
        (["r"], "deeper than 256 levels"),
        (
            [record("t0"), *(record(f"t{n + 1}", f"t{n}", f"t{n}") for n in range(60))],
            "over 1000 empty values",
        ),
    ],
    ids=["holds itself", "doubles"],
)
def test_avro_records_that_take_no_bytes(tmp_path, types, message):
    header, marker = io.BytesIO(), b"m" * 16
    fastavro.writer(header, record("r", *types), [], sync_marker=marker)
    one_record_of_no_bytes = b"\x02\x00"
    (tmp_path / "in").write_bytes(header.getvalue() + one_record_of_no_bytes + marker)
    assert message in refusal(tmp_path, reader("avro"))


def test_more_state_than_the_system_allows(tmp_path):
    """A --memory beyond `ulimit -d` ends with advice, and the default keeps within that limit."""
    texts, letters = 12_000, 100_000
    (tmp_path / "in").write_text("".join(f'{{"id": {n}}}\n' for n in range(texts)))
    (tmp_path / "job.sql").write_text(
        f"CREATE TABLE t (id INT) {files('in', 'json')}; "
        "SELECT COUNT(*) FROM "
        f"(SELECT DISTINCT RPAD(CAST(id AS STRING), {letters}, 'x') FROM t)"
    )

    def run(*options):
        return subprocess.run(
            [BINARY, "run", "job.sql", *options],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)),
            check=False,
        )

    refused = run("--memory", "16g")
    assert refused.returncode == 1
    assert "Give a lower --memory" in refused.stderr
    finished = run()
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.splitlines()[-1] == f"+I[{texts}]"
