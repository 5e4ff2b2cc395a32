"""PostgreSQL."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from nightly_bandit.config.settings import Settings
from nightly_bandit.warehouse.engines.base import Engine, Types

# There is no TRY_CAST, so text is matched first. The bounds keep a cast from overflowing.
_NUMBER = "^ *[-+]?([0-9]{{1,99}}[.]?[0-9]{{0,99}}|[.][0-9]{{1,99}})([eE][-+]?[0-9]{{1,2}})? *$"


class PostgreSQL(Engine):
    schemes: tuple[str, ...] = ("postgresql", "postgres")
    driver = "postgresql+psycopg"  # SQLAlchemy 2.0 would take psycopg2
    extra = "postgres"

    zoned_micros = "CAST(DATE_PART('epoch', {}) * 1000000 AS BIGINT)"
    naive_micros = zoned_micros
    double = "CAST({} AS DOUBLE PRECISION)"
    number_or_null = f"CASE WHEN {{0}} ~ '{_NUMBER}' THEN CAST({{0}} AS DOUBLE PRECISION) END"
    bytewise = '{} COLLATE "C"'
    computed_once = "OFFSET 0"

    def checksum(self, micros: str, columns: Sequence[str]) -> str | None:
        """Each column's hash seeds the next, so that values cannot change rows unnoticed."""
        hashed = micros
        for column in columns:
            text = self.bytewise.format(f"COALESCE('=' || CAST({column} AS TEXT), '')")
            hashed = f"HASHTEXTEXTENDED({text}, {hashed})"
        return f"SUM({hashed})"

    def connect_args(self, url: sa.URL, settings: Settings) -> dict[str, Any]:
        return {} if "connect_timeout" in url.query else {"connect_timeout": 15}

    def set_up(self, settings: Settings) -> Sequence[str]:
        return (
            "SET TRANSACTION READ ONLY",
            # Statistics seldom know of yesterday's rows, and a plan made for one row never ends.
            "SET LOCAL enable_nestloop = off",
            "SET LOCAL enable_mergejoin = off",
            "SET LOCAL enable_sort = off",  # groups are hashed, however many it fears there are
            "SET LOCAL jit = off",
            "SET LOCAL work_mem = '64MB'",
            "SET LOCAL cursor_tuple_fraction = 1",
        )

    def describe(self, session: sa.Connection, empty_query: str) -> Types:
        """The driver gives each type as a number."""
        columns = super().describe(session, empty_query)
        names = {
            number: session.exec_driver_sql(f"SELECT FORMAT_TYPE({number}, NULL)").scalar_one()
            for number in {number for _, number in columns}
        }
        return [(name, names[number]) for name, number in columns]

    def fetch(self, session: sa.Connection, query: str, size: int) -> Iterator[pa.RecordBatch]:
        session.execution_options(stream_results=True)
        return super().fetch(session, query, size)

    def sqlstate(self, error: Exception) -> str:
        return super().sqlstate(error) or getattr(error, "pgcode", None) or ""  # psycopg2's
