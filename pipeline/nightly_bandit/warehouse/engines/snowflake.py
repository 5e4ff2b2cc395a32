"""Snowflake."""

from typing import ClassVar

import sqlalchemy as sa

from nightly_bandit.warehouse.engines.base import Engine, Failure, Types

# The driver gives a type as a number: `snowflake.connector.constants.FIELD_TYPES`.
_TYPE_NAMES = {
    "0": "number",
    "1": "double",
    "2": "text",
    "3": "date",
    "5": "variant",
    "6": "timestamp_ltz",
    "7": "timestamp_tz",
    "8": "timestamp_ntz",
    "10": "array",
    "13": "boolean",
}
# No warehouse selected, no such object, no current database or schema: their states do not say so.
_REFUSALS = (606, 2043, 90105, 90106)


class Snowflake(Engine):
    schemes = ("snowflake",)
    driver = "snowflake"
    extra = "snowflake"

    zoned_micros = "DATE_PART(epoch_microsecond, {})"
    naive_micros = zoned_micros
    zoned_literal = "CAST('{} +00:00' AS TIMESTAMP_TZ)"
    naive_literal = "CAST('{}' AS TIMESTAMP_NTZ)"
    position = "POSITION({part} IN {text})"
    array_literal = "ARRAY_CONSTRUCT_COMPACT({})"
    row_hash = "HASH({})"
    backslash_escapes = True
    kinds: ClassVar = {"zoned": "timestamp_l?tz", "number": "number"}

    def describe(self, session: sa.Connection, empty_query: str) -> Types:
        columns = super().describe(session, empty_query)
        return [(name, _TYPE_NAMES.get(number, f"type {number}")) for name, number in columns]

    def failure(self, error: Exception) -> Failure:
        """By number and state: the driver raises `ProgrammingError` for a time-out too."""
        if getattr(error, "errno", None) in _REFUSALS:
            return Failure.REFUSED
        return super().failure(error)
