"""Python values as Oracle prints them, given the session formats that millrace sets."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, timedelta
from decimal import Decimal


@dataclass(frozen=True)
class Months:
    """An INTERVAL YEAR TO MONTH."""

    count: int


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # As in DDL.

    @property
    def data_type(self):
        """As in the catalog, where only times and intervals keep their precision."""
        name = self.type.removesuffix(" VIRTUAL")
        return name if name.startswith(("TIMESTAMP", "INTERVAL")) else name.split("(")[0]

    @property
    def sizes(self):
        return [int(size) for size in re.findall(r"-?\d+", self.type.partition("(")[2])]

    @property
    def length(self):
        return self.sizes[0] if re.search("CHAR|RAW", self.type) else 22

    @property
    def precision(self):
        return self.sizes[0] if self.data_type == "NUMBER" and self.sizes else None

    @property
    def scale(self):
        if self.data_type.startswith("TIMESTAMP"):
            return self.sizes[0]
        return [*self.sizes, 0][1] if self.data_type == "NUMBER" and self.sizes else None

    @property
    def is_lob(self):
        return self.type.endswith("LOB")

    def fetched(self, value):
        """What a query returns, through TO_CHAR where the type needs it."""
        kind = self.data_type
        if value is None or isinstance(value, bytes):
            return value
        if kind in ("NUMBER", "FLOAT"):
            return f"{Decimal(str(value)):f}"
        if kind.startswith("BINARY_"):
            return binary_float(value, 8 if kind == "BINARY_FLOAT" else 16)
        if kind == "DATE" or kind.startswith("TIMESTAMP"):
            return date_time(value, kind)
        if kind.startswith("INTERVAL"):
            return interval(value)
        return value.ljust(self.length) if kind in ("CHAR", "NCHAR") else value

    def literal(self, value):
        """As SQL_REDO has it."""
        kind, text = self.data_type, self.fetched(value)
        if text is None:
            return "NULL"
        if isinstance(text, bytes):
            return f"HEXTORAW('{text.hex()}')"
        if kind == "XMLTYPE":
            return "Unsupported Type"
        if kind in ("NUMBER", "FLOAT"):
            return quoted(re.sub(r"^(-?)0\.", r"\1.", text))
        if kind in ("NCHAR", "NVARCHAR2"):
            return f"UNISTR({quoted(re.sub(r'[^ -Za-z]', utf16_escape, text))})"
        if kind == "DATE":
            return f"TO_DATE('{text}', 'SYYYY-MM-DD HH24:MI:SS')"
        if kind.startswith("TIMESTAMP"):
            return f"TO_TIMESTAMP{'_TZ' * kind.endswith('ZONE')}('{text}')"
        if kind.startswith("INTERVAL"):
            return f"TO_{'YM' if 'YEAR' in kind else 'DS'}INTERVAL('{text}')"
        return quoted(text)


def parse_columns(definitions):
    """From "ID NUMBER(9,0), NAME VARCHAR2(20)"."""
    return [Column(*part.strip().split(" ", 1)) for part in re.split(r",\s", definitions)]


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def utf16_escape(match):
    units = match[0].encode("utf-16-be", "surrogatepass").hex().upper()
    return re.sub("....", r"\\\g<0>", units)


def binary_float(value, digits):
    if math.isnan(value):
        return "Nan"
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    mantissa, exponent = f"{value:.{digits}E}".split("E")
    return f"{mantissa}E{int(exponent):+04}"


def date_time(value, kind):
    """A year AD has a blank for its sign. One BC is given as text."""
    if isinstance(value, str):
        return value
    if "LOCAL" in kind:
        value = value.astimezone(UTC).replace(tzinfo=None)
    if kind == "DATE":
        return " " + value.isoformat(" ", "seconds")
    text = value.isoformat(" ", "microseconds")
    return f" {text[:26]}000 {text[26:]}".rstrip()


def interval(value):
    if isinstance(value, Months):
        years, months = divmod(abs(value.count), 12)
        return f"{'-' if value.count < 0 else '+'}{years:02}-{months:02}"
    size = abs(value)
    minutes, seconds = divmod(size.seconds, 60)
    time = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}.{size.microseconds:06}"
    return f"{'-' if value < timedelta() else '+'}{size.days:02} {time}"
