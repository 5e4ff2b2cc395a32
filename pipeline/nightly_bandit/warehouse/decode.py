"""From the Arrow batches that the queries yield to `DayLog` and `Visits`."""

from collections.abc import Callable, Hashable, Iterable
from datetime import date
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nightly_bandit import limits
from nightly_bandit.categorical import Categorical
from nightly_bandit.daylog import DayLog, Visits
from nightly_bandit.errors import SettingsError
from nightly_bandit.features import HOUR, Contexts, Levels, as_levels, as_list, as_text
from nightly_bandit.settings import FeatureSettings

T = TypeVar("T", bound=Hashable)

_TOTALS = ("shows", "finishes", "over_scale", "bucket_shows", "bucket_finishes", "with_snapshot")


class Decoder:
    def __init__(self, features: FeatureSettings) -> None:
        # Queries call the features by number, so that any name is a safe one.
        self.aliases = {
            name: "local_hour" if name == HOUR else f"feature_{number}"
            for number, name in enumerate(features.context)
        }
        self._multi_valued = features.multi_valued
        self._as_levels = cache(as_levels)  # the days of a window repeat each other's values

    def day_log(self, day: date, batches: Iterable[pa.RecordBatch]) -> DayLog:
        parts: list[dict[str, Any]] = []
        seen: dict[str, set[str]] = {name: set() for name in (*self.aliases, "story_id")}
        for batch in batches:
            story, contexts = _column(batch, "story_id", as_text), self._contexts(batch)
            seen["story_id"].update(story.values)
            for name, column in contexts.items():
                seen[name].update(*column.values)
            _require_within_limits(seen)
            parts.append(
                {
                    "story": story,
                    "leader": _column(batch, "leader_id", as_text),
                    "snapshot": _column(batch, "snapshot_id", as_text),
                    "contexts": contexts,
                    "hour": _numbers(batch, "local_hour", np.int8),
                    "last_shown_us": _numbers(batch, "last_shown_us", np.int64),
                    **{name: _numbers(batch, name, np.int64) for name in _TOTALS},
                }
            )
        texts: dict[str, Any] = {
            name: Categorical.concat([part[name] for part in parts])
            for name in ("story", "leader", "snapshot")
        }
        numbers: dict[str, Any] = {
            name: np.concatenate([part[name] for part in parts] or [np.zeros(0, np.int64)])
            for name in ("hour", "last_shown_us", *_TOTALS)
        }
        contexts = {
            name: Categorical.concat([part["contexts"][name] for part in parts])
            for name in self.aliases
        }
        return DayLog(day, contexts=contexts, **texts, **numbers)

    def to_batch(self, log: DayLog) -> pa.RecordBatch:
        """The reverse of `day_log`, for handing a day from one worker to another."""
        texts = {"story_id": log.story, "leader_id": log.leader, "snapshot_id": log.snapshot}
        texts |= {self.aliases[name]: c.map(",".join) for name, c in log.contexts.items()}
        columns = {
            name: pa.array(column.values, pa.string()).take(column.codes)
            for name, column in texts.items()
        }
        numbers = {name: getattr(log, name) for name in ("last_shown_us", *_TOTALS)}
        return pa.record_batch(columns | numbers | {"local_hour": log.hour})

    def visits(self, batch: pa.RecordBatch) -> Visits:
        logged = "propensity" in batch.schema.names
        return Visits(
            story=_column(batch, "story_id", as_text),
            contexts=self._contexts(batch),
            shown_us=_numbers(batch, "shown_us", np.int64),
            reward=_numbers(batch, "reward", np.int64),
            random_bucket=_numbers(batch, "random_bucket", np.int64) == 1,
            candidates=_column(batch, "candidates", _candidates),
            propensity=(
                _column(batch, "propensity", lambda value: value).apply(_as_float, float)
                if logged
                else np.full(len(batch), np.nan)
            ),
            leader=_column(batch, "leader_id", as_text),
            snapshot=_column(batch, "snapshot_id", as_text),
            variant=_column(batch, "variant", as_text),
            reader=_column(batch, "reader_id", as_text),
        )

    def _contexts(self, batch: pa.RecordBatch) -> Contexts:
        def levels(name: str) -> Callable[[object], Levels]:
            multi_valued = name in self._multi_valued
            # As text first: to a cache, True is 1.
            return lambda value: self._as_levels(as_text(value), multi_valued)

        return {name: _column(batch, alias, levels(name)) for name, alias in self.aliases.items()}


def _column(batch: pa.RecordBatch, name: str, read: Callable[[Any], T]) -> Categorical[T]:
    """`read` of each distinct value. An absent column is all null."""
    if name not in batch.schema.names or batch[name].null_count == len(batch):
        return Categorical([read(None)], np.zeros(len(batch), np.int32))
    encoded = batch[name].dictionary_encode("encode")
    codes = np.from_dlpack(encoded.indices).astype(np.int32, copy=False)
    return Categorical.of(map(read, encoded.dictionary.to_pylist()))[codes]


def _numbers(batch: pa.RecordBatch, name: str, kind: type) -> NDArray[Any]:
    """Not by `to_numpy`, which imports pandas wherever that is installed."""
    return np.from_dlpack(batch[name].cast(pa.int64())).astype(kind)


def _as_float(value: Any) -> float:
    return np.nan if value is None else float(value)


def _candidates(value: object) -> tuple[str, ...]:
    stories = tuple(dict.fromkeys(as_list(as_text(value))))
    if len(stories) > limits.CANDIDATES:
        raise SettingsError(
            f"A visit has {len(stories):,} candidates, and the limit is {limits.CANDIDATES:,}. "
            "Log only the stories that the ranker offered."
        )
    return stories


def _require_within_limits(seen: dict[str, set[str]]) -> None:
    for name, values in seen.items():
        limit = limits.STORIES if name == "story_id" else limits.LEVELS_PER_FEATURE
        if len(values) > limit:
            raise SettingsError(
                f"The impressions column {name} has over {limit:,} distinct values in a day, "
                "which is the limit. "
                + (
                    "Check that it holds the story's id."
                    if name == "story_id"
                    else "Group its values in a SELECT, or take it out of features.context."
                )
            )
