"""Everything that differs between SQL engines. `{}` stands for an expression."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Engine:
    zoned_micros: str  # microseconds since 1970 of a timestamp with a zone
    naive_micros: str  # the same of one without, as if it were UTC
    zoned_literal: str = "TIMESTAMP WITH TIME ZONE '{}+00:00'"
    naive_literal: str = "TIMESTAMP '{}'"
    text: str = "CAST({} AS VARCHAR)"
    joined: str = "ARRAY_TO_STRING({}, ',')"
    bytewise: str = "{}"  # text that sorts by code point
    rescanned: str = ""  # marks a CTE over a table as cheaper to read again than to keep
    session: tuple[str, ...] = ()  # run before each query
    type_name_query: str = ""  # where the driver gives a number for a column's type
    type_names: Mapping[str, str] = field(default_factory=dict)  # the driver's -> DuckDB's

    def sortable(self, expression: str) -> str:
        return f"{self.bytewise.format(self.text.format(expression))} NULLS LAST"


_EPOCH = "CAST(DATE_PART('epoch', {}) * 1000000 AS BIGINT)"
_POSTGRESQL = Engine(
    zoned_micros=_EPOCH,
    naive_micros=_EPOCH,
    bytewise='{} COLLATE "C"',
    session=(
        "SET TRANSACTION READ ONLY",
        # Statistics seldom know of yesterday's rows yet, and a plan made for one row never ends.
        "SET LOCAL enable_nestloop = off",
        "SET LOCAL jit = off",
        "SET LOCAL work_mem = '64MB'",
        "SET LOCAL cursor_tuple_fraction = 1",
    ),
    type_name_query="SELECT FORMAT_TYPE({}, NULL)",
)

ENGINES = {
    "duckdb": Engine(
        zoned_micros="EPOCH_US(CAST({} AS TIMESTAMPTZ))",
        naive_micros="EPOCH_US({})",
        rescanned="NOT MATERIALIZED",
        type_names={"float": "real"},
    ),
    "postgresql": _POSTGRESQL,
    "trino": Engine(
        zoned_micros="CAST(TO_UNIXTIME({}) * 1e6 AS BIGINT)",
        naive_micros="CAST(TO_UNIXTIME(WITH_TIMEZONE({}, 'UTC')) * 1e6 AS BIGINT)",
        zoned_literal="TIMESTAMP '{} UTC'",
        joined="ARRAY_JOIN({}, ',')",
    ),
    # Never run by this project: `nightly-bandit check` tries them on rows with known answers.
    "redshift": replace(
        _POSTGRESQL,
        zoned_micros="DATEDIFF(microsecond, TIMESTAMP '1970-01-01', {} AT TIME ZONE 'UTC')",
        naive_micros="DATEDIFF(microsecond, TIMESTAMP '1970-01-01', {})",
        bytewise="{}",
        session=(),
    ),
    "bigquery": Engine(
        zoned_micros="UNIX_MICROS({})",
        naive_micros="UNIX_MICROS(TIMESTAMP({}))",
        zoned_literal="TIMESTAMP '{}+00:00'",
        naive_literal="DATETIME '{}'",
        text="CAST({} AS STRING)",
        type_names={"timestamp": "timestamp with time zone", "datetime": "timestamp"},
    ),
    "snowflake": Engine(
        zoned_micros="DATE_PART(epoch_microsecond, {})",
        naive_micros="DATE_PART(epoch_microsecond, {})",
        zoned_literal="CAST('{} +00:00' AS TIMESTAMP_TZ)",
        naive_literal="CAST('{}' AS TIMESTAMP_NTZ)",
        type_names={"0": "decimal", "1": "double", "2": "text", "8": "timestamp", "10": "array"}
        | dict.fromkeys("67", "timestamp with time zone"),
    ),
    "databricks": Engine(
        zoned_micros="UNIX_MICROS({})",
        naive_micros="UNIX_MICROS(CAST(CONCAT(CAST({} AS STRING), 'Z') AS TIMESTAMP))",
        zoned_literal="TIMESTAMP '{}+00:00'",
        naive_literal="TIMESTAMP_NTZ '{}'",
        text="CAST({} AS STRING)",
        joined="ARRAY_JOIN({}, ',')",
        type_names={"timestamp": "timestamp with time zone", "float": "real"},
    ),
}
