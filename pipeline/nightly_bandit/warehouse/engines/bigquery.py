"""Google BigQuery."""

import re
from typing import Any, ClassVar

import sqlalchemy as sa

from nightly_bandit.config.settings import Settings
from nightly_bandit.warehouse.engines.base import Engine, Failure, Types

_REFUSALS = {"invalid", "invalidQuery", "notFound", "accessDenied", "bytesBilledLimitExceeded"}
_BAD_VALUE = re.compile(r"Bad \w+ value|Invalid (timestamp|date)|division by zero")


class BigQuery(Engine):
    schemes = ("bigquery",)
    driver = "bigquery"
    extra = "bigquery"

    zoned_micros = "UNIX_MICROS({})"
    naive_micros = "UNIX_MICROS(TIMESTAMP({}, 'UTC'))"  # or it follows the project's default zone
    zoned_literal = "TIMESTAMP '{}+00:00'"
    naive_literal = "DATETIME '{}'"
    text = "CAST({} AS STRING)"
    double = "CAST({} AS FLOAT64)"
    whole = "CAST({} AS BIGNUMERIC)"
    number_or_null = "SAFE_CAST({} AS FLOAT64)"
    array_literal = "[{}]"
    joined = (
        "(SELECT STRING_AGG(CAST(e AS STRING), ',' ORDER BY o) FROM UNNEST({}) e WITH OFFSET o)"
    )
    row_hash = "CAST(FARM_FINGERPRINT(TO_JSON_STRING(({}))) AS NUMERIC)"
    backslash_escapes = True
    kinds: ClassVar = {"zoned": "timestamp", "naive": "datetime", "number": "bignumeric"}

    def target(self, url: sa.URL, settings: Settings) -> tuple[sa.URL, dict[str, Any]]:
        """The dialect makes the client, so credentials and the location go to it."""
        options = dict(settings.warehouse.connect_args)
        if "client" in options:
            options["connect_args"] = {"client": options.pop("client")}
        return url, options

    def describe(self, session: sa.Connection, empty_query: str) -> Types:
        """The cursor describes an array by its elements, so the client's own schema is read."""
        cursor: Any = session.connection.cursor()
        cursor.execute(empty_query)
        return [
            (column.name, "array" if column.mode == "REPEATED" else column.field_type)
            for column in cursor._query_rows.schema
        ]

    def failure(self, error: Exception) -> Failure:
        """The driver wraps every answer of the service in one `DatabaseError`."""
        answer = error.args[0] if error.args else None
        reasons = {each.get("reason") for each in getattr(answer, "errors", ())}
        if not reasons & _REFUSALS:
            return Failure.UNKNOWN
        return Failure.BAD_VALUE if _BAD_VALUE.search(str(error)) else Failure.REFUSED
