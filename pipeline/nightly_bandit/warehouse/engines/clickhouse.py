"""ClickHouse."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import pyarrow as pa
import sqlalchemy as sa

from nightly_bandit.config.settings import Settings
from nightly_bandit.warehouse.engines.base import Engine, Failure, Types

# Sent with each query. They make joins, names and casts mean what they do in standard SQL.
_STANDARD_SQL = {"join_use_nulls": 1, "prefer_column_name_to_alias": 1, "cast_keep_nullable": 1}
_BAD_VALUE = re.compile(r"\((CANNOT_PARSE_\w+|ILLEGAL_DIVISION)\)")
_REFUSED = re.compile(
    r"\((UNKNOWN_(TABLE|DATABASE|IDENTIFIER|FUNCTION)|SYNTAX_ERROR|ILLEGAL_TYPE_OF_ARGUMENT"
    r"|NO_COMMON_TYPE|TYPE_MISMATCH|ACCESS_DENIED|READONLY)\)"
)


class ClickHouse(Engine):
    schemes = ("clickhouse", "clickhousedb")
    driver = "clickhousedb"
    extra = "clickhouse"

    # Every DateTime is an instant: its zone only says how it is printed.
    zoned_micros = "toUnixTimestamp64Micro(toDateTime64({}, 6))"
    naive_micros = zoned_micros
    zoned_literal = "toDateTime64('{}', 6, 'UTC')"
    naive_literal = zoned_literal
    text = "toString({})"
    double = "toFloat64({})"
    number_or_null = "toFloat64OrNull(TRIM({}))"
    position = "position({text}, {part})"
    array_literal = "[{}]"
    joined = "arrayStringConcat({}, ',')"
    row_hash = "sipHash64(toString(tuple({})))"
    backslash_escapes = True
    kinds: ClassVar = {"zoned": "datetime.*", "integer": r"u?int\d+", "real": "float32"}

    def console_set_up(self, settings: Settings) -> Sequence[str]:
        return [f"SET {name} = {value}" for name, value in _STANDARD_SQL.items()]

    def describe(self, session: sa.Connection, empty_query: str) -> Types:
        described = _client(session).query(f"DESCRIBE ({empty_query}\n)", settings=_STANDARD_SQL)
        wrapped = re.compile(r"(?:LowCardinality\(|Nullable\()+(.*?)\)*")
        return [
            (name, found[1] if (found := wrapped.fullmatch(kind)) else kind)
            for name, kind, *_ in described.result_rows
        ]

    def fetch(self, session: sa.Connection, query: str, size: int) -> Iterator[pa.RecordBatch]:
        table = _client(session).query_arrow(query, settings=_STANDARD_SQL, use_strings=True)
        yield from table.combine_chunks().to_batches(size)

    def failure(self, error: Exception) -> Failure:
        if _BAD_VALUE.search(str(error)):
            return Failure.BAD_VALUE
        return Failure.REFUSED if _REFUSED.search(str(error)) else Failure.UNKNOWN


def _client(session: sa.Connection) -> Any:
    connection: Any = session.connection.dbapi_connection
    return connection.client
