"""What an engine must say about itself. The defaults are standard SQL and plain DB-API."""

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import islice
from math import ceil
from typing import Any, ClassVar

import pyarrow as pa
import sqlalchemy as sa

from nightly_bandit.config.settings import Settings
from nightly_bandit.warehouse.columns import as_table

QUERIES_AT_ONCE = 2
_TUPLES_AT_ONCE = 5_000  # as Python objects, rows take ten times the memory

Types = list[tuple[str, str]]  # each column's name, and the name of its type

# Out of range, not a time, no such time, division by zero, and two codes for a failed cast.
_BAD_VALUE_STATES = ("22003", "22007", "22008", "22012", "22018", "22P02")
# Not supported, read-only, no such schema, and any fault of syntax, name or permission.
_REFUSED_STATES = ("0A", "25006", "3F", "42")


class Failure(Enum):
    BAD_VALUE = auto()  # a row cannot be converted: the only failure that may cost just its day
    REFUSED = auto()  # the query is at fault, so trying again cannot help
    UNKNOWN = auto()  # an outage, a time-out, or anything that is not recognised


class Engine:
    schemes: tuple[str, ...]
    driver: str  # for a URL that names none
    extra: str  # of this package, which installs the driver
    reads_files = False
    queries_beside_fit = QUERIES_AT_ONCE

    # Expressions, in which `{}` stands for the argument.
    zoned_micros: str  # microseconds since 1970 of a timestamp with a zone
    naive_micros: str  # the same of one without, as if it were UTC
    zoned_literal = "TIMESTAMP WITH TIME ZONE '{}+00:00'"
    naive_literal = "TIMESTAMP '{}'"
    text = "CAST({} AS VARCHAR)"
    double = "CAST({} AS DOUBLE)"
    whole = "CAST({} AS DECIMAL(38, 0))"
    number_or_null = "TRY_CAST({} AS DOUBLE)"  # of text
    position = "STRPOS({text}, {part})"  # from 1, or 0
    array_literal = "ARRAY[{}]"
    joined = "ARRAY_TO_STRING({}, ',')"  # an array of any type, as text
    bytewise = "{}"  # text that sorts by code point
    row_hash = ""  # of a list of columns, in a type whose sum cannot fail
    rescanned = ""  # marks a CTE over a table as cheaper to read again than to keep
    computed_once = ""  # ends a subquery whose columns would be worked out again for each use
    backslash_escapes = False  # in text literals

    # Patterns for the driver's type names, tried before those of `source.KINDS`.
    kinds: ClassVar[Mapping[str, str]] = {}

    def literal(self, text: str) -> str:
        if self.backslash_escapes:
            return "'" + re.sub(r"[\\']", r"\\\g<0>", text) + "'"
        return "'" + text.replace("'", "''") + "'"

    def sortable(self, expression: str) -> str:
        return f"{self.bytewise.format(self.text.format(expression))} NULLS LAST"

    def checksum(self, micros: str, columns: Sequence[str]) -> str | None:
        """An aggregate that changes with any row's time or columns. Without it, no day is kept."""
        row = ", ".join([micros, *columns])
        return f"SUM({self.row_hash.format(row)})" if self.row_hash else None

    def target(self, url: sa.URL, settings: Settings) -> tuple[sa.URL, dict[str, Any]]:
        """The arguments of `sqlalchemy.create_engine`."""
        connect_args = self.connect_args(url, settings) | settings.warehouse.connect_args
        return url, {"connect_args": connect_args}

    def label(self, target: sa.URL) -> str:
        """For messages, so with no secret."""
        return target.set(query={}).render_as_string(hide_password=True)

    def connect_args(self, url: sa.URL, settings: Settings) -> dict[str, Any]:
        """Ours, which the user's override."""
        return {}

    def set_up(self, settings: Settings) -> Sequence[str]:
        """Statements to run before each query."""
        return ()

    def console_set_up(self, settings: Settings) -> Sequence[str]:
        """Statements without which a query would give another result in a console."""
        return ()

    def describe(self, session: sa.Connection, empty_query: str) -> Types:
        result = session.exec_driver_sql(empty_query)
        assert result.cursor and result.cursor.description
        columns = [(column[0], str(column[1])) for column in result.cursor.description]
        result.close()
        return columns

    def fetch(self, session: sa.Connection, query: str, size: int) -> Iterator[pa.RecordBatch]:
        result = session.exec_driver_sql(query)
        names = [name.lower() for name in result.keys()]  # noqa: SIM118
        parts = (_as_batch(rows, names) for rows in result.partitions(_TUPLES_AT_ONCE))
        while table := as_table(islice(parts, ceil(size / _TUPLES_AT_ONCE))):
            yield from table.combine_chunks().to_batches(size)

    def sqlstate(self, error: Exception) -> str:
        return getattr(error, "sqlstate", None) or ""

    def failure(self, error: Exception) -> Failure:
        """What an error of the driver means."""
        state = self.sqlstate(error)
        if state in _BAD_VALUE_STATES:
            return Failure.BAD_VALUE
        return Failure.REFUSED if state.startswith(_REFUSED_STATES) else Failure.UNKNOWN

    def is_locked(self, error: Exception) -> bool:
        """Whether a connection failed only because a loader is writing."""
        return False


def _as_batch(rows: Sequence[Sequence[Any]], names: list[str]) -> pa.RecordBatch:
    # `from_pandas` only makes NaN null, which a decimal column cannot otherwise hold.
    columns = [pa.array(column, from_pandas=True) for column in zip(*rows, strict=True)]
    return pa.record_batch(columns, names)
