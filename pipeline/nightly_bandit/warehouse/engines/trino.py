"""Trino."""

from typing import Any

import sqlalchemy as sa

from nightly_bandit.config.settings import Settings
from nightly_bandit.warehouse.engines.base import Engine, Failure

_BAD_VALUES = ("INVALID_CAST_ARGUMENT", "DIVISION_BY_ZERO", "NUMERIC_VALUE_OUT_OF_RANGE")


class Trino(Engine):
    schemes = ("trino",)
    driver = "trino"
    extra = "trino"

    zoned_micros = "CAST(TO_UNIXTIME({}) * 1e6 AS BIGINT)"
    naive_micros = "CAST(TO_UNIXTIME(WITH_TIMEZONE({}, 'UTC')) * 1e6 AS BIGINT)"
    zoned_literal = "TIMESTAMP '{} UTC'"
    joined = "ARRAY_JOIN({}, ',')"
    row_hash = (
        "CAST(FROM_BIG_ENDIAN_64(XXHASH64(TO_UTF8(JSON_FORMAT(CAST(ROW({}) AS JSON)))))"
        " AS DECIMAL(38, 0))"
    )

    def connect_args(self, url: sa.URL, settings: Settings) -> dict[str, Any]:
        # Our queries ignore the session's zone, but a user's SELECT must not follow the machine's.
        return {"timezone": settings.warehouse.naive_timezone}

    def failure(self, error: Exception) -> Failure:
        if getattr(error, "error_name", None) in _BAD_VALUES:
            return Failure.BAD_VALUE
        refused = getattr(error, "error_type", None) == "USER_ERROR"
        return Failure.REFUSED if refused else Failure.UNKNOWN
