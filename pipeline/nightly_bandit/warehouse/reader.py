"""`Warehouse`: the questions that the job asks."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from nightly_bandit.config.days import last_complete_day
from nightly_bandit.config.settings import Settings
from nightly_bandit.data.categorical import Ints
from nightly_bandit.data.daylog import DayLog, Visits
from nightly_bandit.data.features import RANK
from nightly_bandit.data.limits import IdsAsFeature
from nightly_bandit.errors import BadData, SettingsError
from nightly_bandit.store.day_logs import DayLogs
from nightly_bandit.warehouse.activity import Span, local_times, rows_by_day, span_of
from nightly_bandit.warehouse.clock import LocalDay
from nightly_bandit.warehouse.columns import as_table
from nightly_bandit.warehouse.connection import Connection
from nightly_bandit.warehouse.counting import DayCount
from nightly_bandit.warehouse.decode import Decoder
from nightly_bandit.warehouse.engines.base import QUERIES_AT_ONCE
from nightly_bandit.warehouse.fingerprint import take_fingerprint
from nightly_bandit.warehouse.queries import OPTIONAL_COLUMNS, Queries
from nightly_bandit.warehouse.source import ALL_TIME, Source
from nightly_bandit.warehouse.sources import open_logs, open_source
from nightly_bandit.warehouse.stories import (
    DEFAULT_STORY_FEATURES,
    LABELS,
    StoryTable,
    read_stories,
)
from nightly_bandit.warehouse.templates import render

_RECENT = timedelta(days=7)
_ENOUGH_RECENT_ROWS = 1000  # more than wrong clocks put there


class Warehouse:
    """Use as a context manager. Sources are looked at when first needed."""

    def __init__(self, settings: Settings, connection: Connection | None = None) -> None:
        self.settings = settings
        self.decoder = Decoder(settings.features)
        self.connection = connection or Connection(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    @cached_property
    def logs(self) -> tuple[Source, Source]:
        """The impressions and finishes sources."""
        return open_logs(self.connection, self.settings)

    @cached_property
    def queries(self) -> Queries:
        return Queries(*self.logs, self.decoder, self.settings)

    def require_logs(self) -> None:
        """Raises if either source is missing or lacks a column."""
        _ = self.queries

    def has(self, column: str) -> bool:
        """Whether the impressions source has this optional column."""
        return column in self.logs[0]

    def sql(self, file: str, day: date, columns: Collection[str] = (), **values: Any) -> str:
        """A file of `sql/`, for one day. See `Queries.render`."""
        return self.queries.render(file, day, columns, **values)

    def query(
        self, file: str, day: date, columns: Collection[str] = (), **values: Any
    ) -> Iterator[pa.RecordBatch]:
        return self.connection.batches(self.sql(file, day, columns, **values))

    # Stories

    def stories(self, features: bool = True) -> StoryTable | None:
        """None where the settings name no stories source. Without `features`, only statuses."""
        if not self.settings.warehouse.stories.strip():
            return None
        query, names = self.stories_sql(features)
        return read_stories(self.connection.batches(query), names)

    def stories_sql(self, features: bool = True) -> tuple[str, Sequence[str]]:
        """The query, and the names of the story features that it yields."""
        source = open_source("stories", self.connection, self.settings)
        names = self.settings.features.story if features else ()
        if names is None:
            names = tuple(name for name in DEFAULT_STORY_FEATURES if name in source)
        source.require(["story_id", "status"])
        source.require(list(names), ", or take it out of features.story")
        labels = [name for name in LABELS if features and name in source]
        return render("stories.sql", stories=source, story_features=names, labels=labels), names

    # One day's counts

    def day_log(self, day: date, detailed: bool = False, kept: DayLogs | None = None) -> DayLog:
        """A `detailed` log is also split by leader and snapshot. Any other may be a `kept` one."""
        fingerprint = None
        if kept:
            fingerprint = take_fingerprint(self.connection, self.queries, day)
            if fingerprint and not detailed and (log := kept.find(day, fingerprint.digest)):
                return log
        return DayCount(self.connection, self.queries, day, detailed).log(self.decoder, fingerprint)

    def counts_sql(self, day: date, detailed: bool) -> str:
        bins = DayCount(self.connection, self.queries, day, detailed).bins()
        return self.queries.counts(day, detailed, bins)

    def day_logs(
        self, days: Sequence[date], detailed: Collection[date] = (), kept: DayLogs | None = None
    ) -> Iterator[DayLog | BadData]:
        """Each day in turn, or why its rows cannot be read. A query a day keeps memory flat."""

        def read(day: date) -> DayLog | BadData:
            try:
                return self.day_log(day, day in detailed, kept)
            except BadData as error:
                return error.with_traceback(None)  # which would keep the day's rows alive

        self.require_logs()  # before the threads, which would each open the sources
        pool = ThreadPoolExecutor(QUERIES_AT_ONCE)
        try:
            yield from pool.map(read, days)
        finally:
            pool.shutdown(cancel_futures=True)

    def undated_rows(self, day: date | None = None) -> dict[str, int]:
        """Rows with no time belong to no day. `day` only bounds a SELECT that names its dates."""
        day = day or last_complete_day(self.settings)
        return self.connection.row(self.sql("undated.sql", day))

    def require_no_id_features(self) -> None:
        """Raises if a feature holds ids on the newest day of the logs."""
        if day := self.newest_day():
            try:
                self.day_log(day)
            except IdsAsFeature as error:
                raise SettingsError(str(error)) from None

    # Single visits

    def visits(
        self, day: date, columns: Sequence[str] = OPTIONAL_COLUMNS, sample: int | None = None
    ) -> Iterator[Visits]:
        """The day's visits in batches, in no order. For `sample`, see `sampling.stride`."""
        return map(
            self.decoder.visits, self.connection.batches(self.visits_sql(day, columns, sample))
        )

    def visits_sql(
        self, day: date, columns: Sequence[str] = OPTIONAL_COLUMNS, sample: int | None = None
    ) -> str:
        """`columns` are optional ones of the impressions, and `heavy_reader`."""
        if RANK in self.settings.features.candidate and "candidates" in columns:
            columns = [*columns, RANK]
        heavy = "heavy_reader" in columns
        if heavy:
            columns = [*columns, "reader_id"]
        return self.sql("visit_rows.sql", day, columns, sample=sample, heavy_readers=heavy)

    # When there are rows

    def hourly_rows(self, days: Sequence[date]) -> dict[date, tuple[Ints, Ints]]:
        """For each day, the rows of the impressions and of the finishes in each local hour."""
        activity = as_table(self.connection.batches(self.activity_sql(days)))
        rows = {day: (np.zeros(24, int), np.zeros(24, int)) for day in days}
        for number, source in enumerate(self.logs):
            for moment, count in local_times(activity, source):
                rows[moment.date()][number][moment.hour] += count
        return rows

    def activity_sql(self, days: Sequence[date]) -> str:
        bounds = [LocalDay(day, self.settings) for day in sorted(set(days))]
        scans = [
            (source.within(day.start, day.end), source.during(day.start, day.end))
            for source in self.logs
            for day in bounds
        ]
        return render("activity.sql", scans=scans)

    def has_impressions(self, day: date) -> bool:
        return bool(self.connection.row(self.sql("totals.sql", day))["impression_rows"])

    def logged_span(self) -> Span | None:
        """None if no impression has a time. It reads the times of the whole source."""
        impressions = self.logs[0]
        rows = self._daily_rows(impressions, impressions.clock_between(*ALL_TIME))
        return span_of(rows, datetime.now(self.settings.zone).date())

    def newest_day(self) -> date | None:
        """The last complete day that has impressions. While logs are arriving, a cheap query."""
        complete = last_complete_day(self.settings)
        week = LocalDay(complete, self.settings, since=complete - _RECENT)
        impressions = self.logs[0].within(week.start, week.end)
        rows = self._daily_rows(impressions, impressions.during(week.start, week.end))
        enough = sum(rows.values()) >= _ENOUGH_RECENT_ROWS
        span = span_of(rows, complete) if enough else self.logged_span()
        return min(span.last, complete) if span else None

    def _daily_rows(self, source: Source, condition: str) -> Mapping[date, int]:
        query = render("activity.sql", scans=[(source, condition)])
        return rows_by_day(as_table(self.connection.batches(query)), source)
