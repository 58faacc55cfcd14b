"""Comparing the final tables that two engines leave as debezium-json."""

import json
from collections import Counter
from decimal import Decimal
from pathlib import Path

from testbed.install import ToolError

Table = Counter[str]


def canonical(value: object) -> str:
    """Numbers compare by value, and arrays in any order, which ARRAY_AGG leaves open."""
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    if isinstance(value, list):
        return "[" + ", ".join(sorted(map(canonical, value))) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {canonical(value[key])}" for key in sorted(value)) + "}"
    return json.dumps(value)


def final_table(directory: Path) -> Table:
    """Folds the change logs in `directory`. A row retracted too often keeps a negative count."""
    table: Table = Counter()
    for path in directory.glob("[!._]*"):  # Others are unfinished files.
        for line in path.read_text().splitlines():
            event = json.loads(line, parse_float=Decimal, parse_int=Decimal)
            for side, weight in (("before", -1), ("after", 1)):
                if event.get(side) is not None:
                    table[canonical(event[side])] += weight
    return Counter({row: count for row, count in table.items() if count != 0})


def require_same(case: str, tables: dict[str, Table]) -> None:
    """Raises unless every engine's table has the same rows, and at least one."""
    (first, expected), *others = tables.items()
    if not expected or min(expected.values()) < 0:
        raise ToolError(f"{case}: {first} gave no rows, or retracted a row that it never gave.")
    for name, actual in others:
        if different := sorted(row for row in {*expected, *actual} if expected[row] != actual[row]):
            examples = [f"{expected[row]} and {actual[row]} times: {row}" for row in different[:5]]
            heading = f"{case}: {first} and {name} differ on {len(different)} rows, such as"
            raise ToolError("\n  ".join([heading, *examples]))
