"""Comparing the final tables that two engines leave as debezium-json."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path

from testbed.install import ToolError

# Rows as JSON. Parsing millions of them is slow, so only those are parsed whose text differs.
Table = Counter[str]

ADDITION = ('{"before":null,"after":', ',"op":"c"}\n')
REMOVAL = ('{"before":', ',"after":null,"op":"d"}\n')


def _parse(text: str) -> object:
    return json.loads(text, parse_float=Decimal, parse_int=Decimal)


def _canonical(value: object) -> str:
    """Numbers compare by value, and arrays in any order, which ARRAY_AGG leaves open."""
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    if isinstance(value, list):
        return "[" + ", ".join(sorted(map(_canonical, value))) + "]"
    if isinstance(value, dict):
        fields = (f"{json.dumps(key)}: {_canonical(value[key])}" for key in sorted(value))
        return "{" + ", ".join(fields) + "}"
    return json.dumps(value)


def _net(changes: Iterable[tuple[str, int]]) -> Table:
    table: Table = Counter()
    for row, weight in changes:
        if count := table.pop(row, 0) + weight:
            table[row] = count
    return table


def _respelt(table: Table) -> Table:
    return _net((_canonical(_parse(row)), count) for row, count in table.items())


def _changes(path: Path) -> Iterator[tuple[str, int]]:
    with path.open(encoding="utf-8") as lines:
        for line in lines:
            for (start, end), weight in ((ADDITION, 1), (REMOVAL, -1)):
                if line.startswith(start) and line.endswith(end):
                    yield line[len(start) : -len(end)], weight
                    break
            else:
                event = _parse(line)
                assert isinstance(event, dict)
                for side, weight in (("before", -1), ("after", 1)):
                    if event.get(side) is not None:
                        yield _canonical(event[side]), weight


def final_table(directory: Path) -> Table:
    """Folds the change logs in `directory`. A row retracted too often keeps a negative count."""
    finished_files = directory.glob("[!._]*")
    table = _net(change for path in finished_files for change in _changes(path))
    return _respelt(table) if min(table.values(), default=0) < 0 else table


def require_same(case: str, tables: dict[str, Table]) -> None:
    """Raises unless every engine's table has the same rows, and at least one."""
    (first, expected), *others = tables.items()
    if not expected or min(expected.values()) < 0:
        raise ToolError(f"{case}: {first} gave no rows, or retracted a row that it never gave.")
    for name, actual in others:
        surplus = actual.copy()
        surplus.subtract(expected)
        if different := _respelt(_net(surplus.items())):
            examples = [f"{different[row]:+} in {name}: {row}" for row in sorted(different)[:5]]
            heading = f"{case}: {first} and {name} differ on {len(different)} rows."
            raise ToolError("\n  ".join([heading, *examples]))
