"""From the Arrow batches that the queries yield to `DayLog` and `Visits`."""

from collections.abc import Mapping
from datetime import date
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from nightly_bandit.config.settings import FeatureSettings
from nightly_bandit.data.daylog import SUMS, DayLog, Visits
from nightly_bandit.data.features import (
    HOUR,
    RANK,
    Contexts,
    Shown,
    as_levels,
    as_text,
)
from nightly_bandit.warehouse.candidates import read_candidates, read_given
from nightly_bandit.warehouse.columns import (
    Columns,
    floats,
    integers,
    read_candidate_values,
    read_column,
    read_ids,
)

_TEXTS = {"story": "story_id", "leader": "leader_id", "snapshot": "snapshot_id"}


class Decoder:
    def __init__(self, features: FeatureSettings) -> None:
        # Queries call the features by number, so that any name is a safe one.
        self.context_aliases = {
            name: "local_hour" if name == HOUR else f"feature_{number}"
            for number, name in enumerate(features.context)
        }
        self.candidate_aliases = {
            name: "place" if name == RANK else f"candidate_{number}"
            for number, name in enumerate(features.candidate)
        }
        # Cached, since the days of a window repeat each other's values.
        self._as_levels = {
            name: lru_cache(2**18)(partial(as_levels, multi_valued=name in features.multi_valued))
            for name in features.context
        }

    def day_log(self, day: date, table: pa.Table, bad_rows: Mapping[str, int]) -> DayLog:
        texts: dict[str, Any] = {
            name: read_column(table, alias, as_text) for name, alias in _TEXTS.items()
        }
        sums: dict[str, Any] = {name: integers(table, name, np.int32) for name in SUMS}
        return DayLog(
            day,
            contexts=self._contexts(table),
            shown=self._shown(table),
            hour=integers(table, "local_hour", np.int8),
            last_shown_us=integers(table, "last_shown_us"),
            heavy_reader=integers(table, "heavy_reader", np.int32),
            conflicting=integers(table, "conflicting", bool),
            bad_rows=bad_rows,
            **texts,
            **sums,
        ).summed()

    def visits(self, batch: pa.RecordBatch) -> Visits:
        logged = batch.schema.names
        listed = batch["candidates"] if "candidates" in logged else pa.nulls(len(batch))
        candidates = read_candidates(listed)
        names = [name for name in self.candidate_aliases if name != RANK]
        has_given = names and "candidate_features" in logged
        return Visits(
            story=read_column(batch, "story_id", as_text),
            contexts=self._contexts(batch),
            shown_us=integers(batch, "shown_us"),
            reward=integers(batch, "reward"),
            random_bucket=integers(batch, "random_bucket", bool),
            candidates=candidates,
            propensity=floats(batch, "propensity"),
            leader=read_column(batch, "leader_id", as_text),
            snapshot=read_column(batch, "snapshot_id", as_text),
            variant=read_column(batch, "variant", as_text),
            reader=read_ids(batch, "reader_id"),
            hour=integers(batch, "local_hour", np.int8),
            heavy_reader=integers(batch, "heavy_reader", np.int32),
            conflicting=integers(batch, "conflicting", bool),
            shown=self._shown(batch),
            given=read_given(batch["candidate_features"], names, candidates) if has_given else {},
        )

    def _contexts(self, rows: Columns) -> Contexts:
        return {
            name: read_column(rows, alias, self._as_levels[name])
            for name, alias in self.context_aliases.items()
        }

    def _shown(self, rows: Columns) -> Shown:
        return {
            name: read_candidate_values(rows, alias)
            for name, alias in self.candidate_aliases.items()
        }
