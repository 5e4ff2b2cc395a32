"""DuckDB, which also reads sources that are files."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar
from uuid import uuid4

import pyarrow as pa
import sqlalchemy as sa

from nightly_bandit.config.settings import Settings
from nightly_bandit.errors import WarehouseError
from nightly_bandit.warehouse.engines.base import QUERIES_AT_ONCE, Engine, Failure
from nightly_bandit.warehouse.files import FILES_ADVICE, logs_are_files


class DuckDB(Engine):
    schemes = ("duckdb",)
    driver = "duckdb"
    extra = ""
    reads_files = True
    queries_beside_fit = 1  # they take the same cores

    zoned_micros = "EPOCH_US(CAST({} AS TIMESTAMPTZ))"
    naive_micros = "EPOCH_US({})"
    row_hash = "HASH(HASH({}))"  # the inner one mixes its last column in weakly
    rescanned = "NOT MATERIALIZED"
    kinds: ClassVar = {"real": "float"}

    def target(self, url: sa.URL, settings: Settings) -> tuple[sa.URL, dict[str, Any]]:
        given = settings.warehouse.connect_args
        if url.database and not url.database.startswith(":memory:"):
            path = settings.locate(url.database)
            if Path(path).exists():
                return url.set(database=path), {"connect_args": {"read_only": True} | given}
            if not logs_are_files(settings):
                raise WarehouseError(
                    f"The DuckDB file {path} does not exist. Point warehouse.url at your "
                    "warehouse; `nightly-bandit init` writes a settings file, and "
                    f"`nightly-bandit demo` a simulated one.{FILES_ADVICE}"
                )
        # Named, so that all of our connections share it.
        return url.set(database=f":memory:job{uuid4().hex}"), {"connect_args": given}

    def label(self, target: sa.URL) -> str:
        return "DuckDB" if str(target.database).startswith(":memory:") else super().label(target)

    def set_up(self, settings: Settings) -> Sequence[str]:
        statements = list(self.console_set_up(settings))
        if "config" not in settings.warehouse.connect_args:
            # Days are counted side by side, which costs less than sharing each among all cores.
            statements.append(f"SET threads = {max((os.cpu_count() or 1) // QUERIES_AT_ONCE, 1)}")
            # What a day's query has freed is needed for the fit.
            statements.append("SET allocator_bulk_deallocation_flush_threshold = '32MB'")
        return statements

    def console_set_up(self, settings: Settings) -> Sequence[str]:
        # Our queries ignore the session's zone, but a user's SELECT must not follow the machine's.
        zone = self.literal(settings.warehouse.naive_timezone)
        folder = self.literal(settings.locate("."))  # for files that a SELECT names
        return (f"SET TimeZone = {zone}", f"SET file_search_path = {folder}")

    def fetch(self, session: sa.Connection, query: str, size: int) -> Iterator[pa.RecordBatch]:
        native: Any = session.connection.dbapi_connection  # twenty times faster than tuples
        yield from native.sql(query).to_arrow_reader(size)

    def failure(self, error: Exception) -> Failure:
        import duckdb

        # By its words, since one that is met while rows stream out arrives as Arrow's.
        if str(error).startswith(("Conversion Error", "Out of Range Error")):
            return Failure.BAD_VALUE
        refusals = (duckdb.ProgrammingError, duckdb.DataError, duckdb.NotSupportedError)
        if isinstance(error, refusals) or "No files found" in str(error):
            return Failure.REFUSED
        return Failure.UNKNOWN

    def is_locked(self, error: Exception) -> bool:
        return "set lock" in str(error)
