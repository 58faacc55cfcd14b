"""A case's result according to DuckDB, for inputs that Flink cannot get through."""

import json
import re
from collections import Counter
from string import Template

import duckdb

from .cases import BENCH, Case
from .results import Table

FINAL_ROWS = """{0} AS (
  SELECT unnest(after) FROM main.{0}
  WHERE op <> 'd' AND n IN (SELECT max(n) FROM main.{0} GROUP BY id))"""


def duckdb_answer(case: Case) -> Table:
    """The query must give only text and integers."""
    generator = "".join((BENCH / f"data/{name}.sql").read_text() for name in ("common", case.data))
    defaults = dict(re.findall(r"(\w+) = (\d+)", "".join(re.findall("-- shape: .*", generator))))
    declaration, _, query = case.query_text().partition("INSERT INTO output")
    columns = re.findall(r"(\w+) (?:STRING|INT|BIGINT)\b", declaration)
    tables = ", ".join(map(FINAL_ROWS.format, case.used_tables()))
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        database.execute(Template(generator).substitute({**defaults, **case.shape}, rows=case.rows))
        rows = database.execute(f"WITH {tables} {query}").fetchall()
    return Counter(json.dumps(dict(zip(columns, row, strict=True))) for row in rows)
