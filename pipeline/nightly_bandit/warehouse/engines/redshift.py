"""Amazon Redshift."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import pyarrow as pa
import sqlalchemy as sa

from nightly_bandit.config.settings import Settings
from nightly_bandit.warehouse.engines.base import Engine
from nightly_bandit.warehouse.engines.postgresql import PostgreSQL


class Redshift(PostgreSQL):
    schemes = ("redshift",)
    driver = "redshift+redshift_connector"
    extra = "redshift"

    zoned_micros = "DATEDIFF(microsecond, TIMESTAMP '1970-01-01', {} AT TIME ZONE 'UTC')"
    naive_micros = "DATEDIFF(microsecond, TIMESTAMP '1970-01-01', {})"
    text = "CAST({} AS VARCHAR(65535))"  # a bare VARCHAR is cut at 256 bytes
    array_literal = "ARRAY({})"
    joined = "JSON_SERIALIZE({})"
    bytewise = "{}"
    computed_once = ""
    backslash_escapes = True
    kinds: ClassVar = {"array": "super"}

    def checksum(self, micros: str, columns: Sequence[str]) -> str | None:
        return None

    def connect_args(self, url: sa.URL, settings: Settings) -> dict[str, Any]:
        return {}

    def set_up(self, settings: Settings) -> Sequence[str]:
        return ()

    def fetch(self, session: sa.Connection, query: str, size: int) -> Iterator[pa.RecordBatch]:
        """With no cursor: on a cluster of one node it may fetch only 1,000 rows at a time."""
        return Engine.fetch(self, session, query, size)

    def sqlstate(self, error: Exception) -> str:
        """redshift_connector raises `ProgrammingError` for nearly all, with the server's fields."""
        fields = error.args[0] if error.args else None
        return str(fields.get("C", "")) if isinstance(fields, dict) else super().sqlstate(error)
