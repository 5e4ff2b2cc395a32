"""Counting one day in the warehouse: its totals, the bins for its numbers, and then its visits."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date

import pyarrow as pa

from nightly_bandit.data.daylog import SUMS, DayLog
from nightly_bandit.data.limits import crowded_quantities, require_no_ids
from nightly_bandit.data.sampling import stride_for
from nightly_bandit.warehouse.bins import SAMPLE_ROWS, Bins, choose_bins
from nightly_bandit.warehouse.columns import as_table, floats, integers
from nightly_bandit.warehouse.connection import Connection
from nightly_bandit.warehouse.decode import Decoder
from nightly_bandit.warehouse.fingerprint import Fingerprint
from nightly_bandit.warehouse.queries import Queries
from nightly_bandit.warehouse.ranks import approved_places, from_policy

_INTEGERS = (*SUMS, "local_hour", "heavy_reader", "conflicting", "inconsistent", "own_finishes")


class DayCount:
    """A `detailed` count is also split by leader and snapshot."""

    def __init__(self, connection: Connection, queries: Queries, day: date, detailed: bool) -> None:
        self._connection = connection
        self._queries = queries
        self._day = day
        self._detailed = detailed
        self._totals = connection.row(queries.render("totals.sql", day))

    def log(self, decoder: Decoder, fingerprint: Fingerprint | None = None) -> DayLog:
        """It carries the `fingerprint`, taken just before, unless the rows have changed since."""

        def count(quantities: Collection[str] = ()) -> DayLog:
            counts = self._counts(self.bins(quantities), with_log_rows=bool(fingerprint))
            log = decoder.day_log(self._day, counts, _bad_rows(self._totals, counts))
            if fingerprint and len(counts) and self._saw_the_rows_of(fingerprint, counts):
                return replace(log, fingerprint=fingerprint.digest)
            return log

        log = count()
        if quantities := crowded_quantities(log):
            log = count(quantities)
        pa.default_memory_pool().release_unused()  # or the fit would have that much less
        require_no_ids(log)
        return log

    def bins(self, quantities: Collection[str] = ()) -> dict[str, Bins]:
        """For the features that need them. `quantities` are known not to be codes."""
        numeric = self._queries.numeric(quantities)
        rows = self._totals["impression_rows"]
        if not numeric or not rows:
            return {}

        def draw(one_in: int) -> pa.Table:
            query = self._queries.render("numbers.sql", self._day, numeric=numeric, sample=one_in)
            return as_table(self._connection.batches(query))

        one_in = stride_for(rows, SAMPLE_ROWS)
        sample = draw(one_in)
        if len(sample) < rows / one_in / 4:  # times that are logged to the hour may all be missed
            sample = draw(1)
        codes = set(self._queries.context.values()) - set(quantities)
        return {
            alias: chosen
            for alias, name in numeric.items()
            if (chosen := choose_bins(floats(sample, alias), may_be_codes=name in codes))
        }

    def _saw_the_rows_of(self, fingerprint: Fingerprint, counts: pa.Table) -> bool:
        """Not if the totals or the counts were taken in the middle of a reload."""
        return bool(
            self._totals["impression_rows"] == fingerprint.impression_rows
            and counts["log_rows"][0].as_py()
            == fingerprint.impression_rows + fingerprint.finish_rows
        )

    def _counts(self, bins: Mapping[str, Bins], with_log_rows: bool) -> pa.Table:
        """With ranks among the approved. If the app too logs whole lists, that takes two passes."""
        for whole_lists in (False, True):
            query = self._queries.counts(
                self._day, self._detailed, bins, whole_lists, with_log_rows
            )
            counts = as_table(map(_compact, self._connection.batches(query)))
            if "place" not in counts.schema.names:
                return counts
            places = approved_places(counts, self._queries.is_reviewed)
            if not (places < floats(counts, "place"))[from_policy(counts)].any():
                break
        return counts.drop_columns("place").append_column("place", pa.array(places))


def _compact(batch: pa.RecordBatch) -> pa.RecordBatch:
    """A batch of counts in under half of the memory, while the rest of its day arrives."""
    columns = {}
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if name in _INTEGERS:
            column = column.cast(pa.int64()).cast(pa.int32())
        elif column.type == pa.string():
            column = column.dictionary_encode()
        columns[name] = column
    return pa.record_batch(columns)


def _bad_rows(totals: Mapping[str, int], counts: pa.Table) -> dict[str, int]:
    """The rows that were dropped or earned nothing: what the logs have, and the visits lack."""

    def total(name: str) -> int:
        return int(integers(counts, name).sum())

    with_ids = totals["impression_rows"] - totals["impressions_without_ids"]
    return {
        "impressions_without_ids": totals["impressions_without_ids"],
        "impressions_without_story": totals["impressions_without_story"],
        # Rows that land between the two queries must not make a count negative.
        "repeated_impressions": max(with_ids - total("shows"), 0),
        "conflicting_repeats": total("inconsistent"),
        "finishes_without_ids": totals["finishes_without_ids"],
        "finishes_without_impression": max(totals["own_finishes"] - total("own_finishes"), 0),
        "finishes_before_show": total("early"),
        "finishes_past_wait": total("late"),
        "bad_progress": totals["bad_progress"],
        "bad_propensities": totals["bad_propensities"],
    }
