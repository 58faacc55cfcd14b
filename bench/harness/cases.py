"""The cases of cases.toml, and the scripts that they stand for."""

import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Self

from testbed.install import cache_dir

BENCH = Path(__file__).resolve().parents[1]
DISCARD = "'connector' = 'blackhole'"
# The generators need this many to give every table a row.
ROWS_MIN = 2000


@dataclass(frozen=True)
class Case:
    name: str
    query: str = ""
    tables: str = "shop"
    data: str = "shop"
    shape: Mapping[str, int] = field(default_factory=dict)
    format: str = "debezium-json"
    source: str = "files"
    rows: int = 1_000_000
    in_order: bool = False
    held_out: bool = False
    # Leaves out the envelope's `source`, which is most of a Debezium message.
    lean: bool = False

    def scaled(self, factor: float) -> Self:
        return replace(self, rows=max(ROWS_MIN, round(self.rows * factor)))

    def query_text(self) -> str:
        return (BENCH / "cases" / f"{self.query or self.name}.sql").read_text()

    def used_tables(self) -> list[str]:
        return re.findall(r"\b(?:FROM|JOIN)\s+(\w+)\b(?![.(])", self.query_text())

    def script(self, connector: Callable[[str], str], output: str) -> str:
        """`connector` gives the options of a generated table. Unused tables are left out."""
        query, used = self.query_text(), self.used_tables()
        statements = (BENCH / "inputs" / f"{self.tables}.sql").read_text().split("\n\n")
        kept = [
            statement
            for statement in statements
            if not (table := re.search(r"CREATE TABLE (\w+)", statement)) or table[1] in used
        ]
        template = Template("\n\n".join([*kept, query]))
        values = {"output": output, "format": self.format}
        tables = set(template.get_identifiers()) - set(values)
        return template.substitute(values | {table: connector(table) for table in tables})


def keep_in(directory: Path) -> str:
    return f"'connector' = 'filesystem', 'path' = '{directory}', 'format' = 'debezium-json'"


@contextmanager
def scratch() -> Iterator[Path]:
    # Not in /tmp, which may be in memory, where syncing state would cost nothing.
    with TemporaryDirectory(dir=cache_dir(), prefix="bench-", ignore_cleanup_errors=True) as name:
        yield Path(name)


@contextmanager
def fresh_script(sql: str) -> Iterator[Path]:
    with scratch() as directory:
        script = directory / "job.sql"
        script.write_text(sql)
        yield script


def load_cases() -> dict[str, Case]:
    listed = tomllib.loads((BENCH / "cases.toml").read_text())
    return {name: Case(name, **fields) for name, fields in listed.items()}
