"""Databricks SQL."""

import re
from typing import ClassVar

import sqlalchemy as sa

from nightly_bandit.warehouse.engines.base import Engine, Types


class Databricks(Engine):
    schemes = ("databricks",)
    driver = "databricks"
    extra = "databricks"

    zoned_micros = "UNIX_MICROS({})"
    naive_micros = "UNIX_MICROS(CAST(CONCAT(CAST({} AS STRING), 'Z') AS TIMESTAMP))"
    zoned_literal = "TIMESTAMP '{}+00:00'"
    naive_literal = "TIMESTAMP_NTZ '{}'"
    text = "CAST({} AS STRING)"
    position = "INSTR({text}, {part})"
    array_literal = "ARRAY({})"
    joined = "ARRAY_JOIN(CAST({} AS ARRAY<STRING>), ',')"
    row_hash = "CAST(XXHASH64(TO_JSON(STRUCT({}))) AS DECIMAL(28, 0))"
    backslash_escapes = True
    kinds: ClassVar = {"zoned": "timestamp", "real": "float"}

    def describe(self, session: sa.Connection, empty_query: str) -> Types:
        """The driver would call TIMESTAMP_NTZ `timestamp` too, so the engine is asked."""
        return [
            (row[0], row[1]) for row in session.exec_driver_sql(f"DESCRIBE QUERY {empty_query}")
        ]

    def sqlstate(self, error: Exception) -> str:
        """The driver raises one `DatabaseError` for all; the state is in its message."""
        found = re.search(r"SQLSTATE: (\w{5})", str(error))
        return found[1] if found else ""
