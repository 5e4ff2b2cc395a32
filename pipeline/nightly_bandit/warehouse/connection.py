"""A read-only connection that yields Arrow batches, and whose failures are fit to show."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import sqlalchemy as sa

from nightly_bandit.config.redaction import redact
from nightly_bandit.config.settings import Settings
from nightly_bandit.errors import BadData, BanditError, SettingsError, WarehouseError
from nightly_bandit.warehouse.engines import ENGINES
from nightly_bandit.warehouse.engines.base import Failure, Types

BATCH_ROWS = 200_000
_LOCK_WAIT_SECONDS = 10


class QueryRefused(BanditError):
    """The warehouse is up, and will not run this query."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The warehouse refused a query: {cause}. Fix the source's SELECT, or the account's "
            "permissions; `nightly-bandit sql` prints the queries."
        )
        self.cause = cause


class BadValue(BadData):
    """The warehouse cannot convert a value in one of the rows."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The warehouse cannot read a row: {cause}. Fix the rows, or the source's SELECT."
        )
        self.cause = cause


class Connection:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        url = _parse(settings.warehouse.url.get_secret_value())
        self._executed: list[str] = []
        self.name = url.get_backend_name()
        self.engine = ENGINES[self.name]
        url, options = self.engine.target(url, settings)
        self.label = self.engine.label(url)
        if "+" not in url.drivername:
            url = url.set(drivername=self.engine.driver)
        try:
            self._pool = sa.create_engine(url, poolclass=sa.QueuePool, **options)
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise SettingsError(
                f"The driver for {url.drivername} is not installed ({error}). "
                f"Install nightly-bandit with the `{self.engine.extra}` extra."
            ) from None
        except Exception as error:  # a dialect checks its options, and loads credentials, here
            raise SettingsError(
                f"Cannot use the warehouse {self.label}: {self._cause(error)}. "
                "Fix warehouse.url or warehouse.connect_args."
            ) from None

    def close(self) -> None:
        self._pool.dispose()  # also frees a DuckDB file for its loader

    def quote(self, name: str) -> str:
        preparer = self._pool.dialect.identifier_preparer
        mark = preparer.final_quote
        return f"{preparer.initial_quote}{name.replace(mark, 2 * mark)}{mark}"

    def describe(self, empty_query: str) -> Types:
        with self._session() as session:
            columns = self.engine.describe(session, empty_query)
        return [(name, type_name.lower()) for name, type_name in columns]

    def execute(self, statement: str) -> None:
        with self._session() as session:
            session.exec_driver_sql(statement)
            session.commit()
        self._executed.append(statement)

    def preamble(self) -> list[str]:
        """What a console must run before one of our queries, for it to mean the same there."""
        return [*self.engine.console_set_up(self._settings), *self._executed]

    def batches(self, query: str) -> Iterator[pa.RecordBatch]:
        with self._session() as session:
            yield from self.engine.fetch(session, query, BATCH_ROWS)

    def row(self, query: str) -> dict[str, int]:
        """The result of a query that yields one row of counts."""
        (row,) = (row for batch in self.batches(query) for row in batch.to_pylist())
        return {name: int(count) for name, count in row.items()}

    @contextmanager
    def _session(self) -> Iterator[sa.Connection]:
        with self._connect() as session:
            # No parameters: a `%` or `:` in the user's SELECT reaches the engine untouched.
            session.execution_options(no_parameters=True)
            try:
                for statement in self.engine.set_up(self._settings):
                    session.exec_driver_sql(statement)
                yield session
            except Exception as error:  # drivers raise their own kinds, and their libraries' too
                if isinstance(error.__cause__, KeyboardInterrupt):
                    raise error.__cause__ from None
                raise self._failure(error) from None

    def _connect(self) -> sa.Connection:
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while True:
            try:
                return self._pool.connect()
            except Exception as error:
                if not self.engine.is_locked(error):
                    raise self._unreachable(error) from None
                if time.monotonic() > deadline:
                    raise WarehouseError(
                        f"{self.label} is locked by a process that is writing to it. "
                        f"Run again once the loader has closed it. ({self._cause(error)})"
                    ) from None
            time.sleep(0.25)

    def _failure(self, error: Exception) -> BanditError:
        match self.engine.failure(getattr(error, "orig", error)):
            case Failure.BAD_VALUE:
                return BadValue(self._cause(error))
            case Failure.REFUSED:
                return QueryRefused(self._cause(error))
            case Failure.UNKNOWN:
                return self._unreachable(error)

    def _unreachable(self, error: Exception) -> WarehouseError:
        return WarehouseError(
            f"Cannot read the warehouse {self.label}: {self._cause(error)}. "
            "Check that it is up and that warehouse.url is right, then run again."
        )

    def _cause(self, error: Exception) -> str:
        """The driver's own words, without our query's text."""
        original = getattr(error, "orig", error)
        words = str(getattr(original, "message", original)).split("\nLINE ")[0].split("\n\n")[0]
        return " ".join(redact(words, self._settings).split())[:600].rstrip(".?")


def _parse(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # An @ past the password is part of it, unless the URL is only a file's path.
    if url is None or (url.host and "@" in f"{url.host}{url.database}"):
        raise SettingsError(
            "warehouse.url is not a URL such as postgresql://user:password@host/database. "
            "In a password, write @ as %40 and / as %2F."
        )
    if url.get_backend_name() not in ENGINES:
        names = dict.fromkeys(engine.schemes[0] for engine in ENGINES.values())
        raise SettingsError(f"warehouse.url must name one of {', '.join(names)}.")
    return url
