"""What the files of `sql/` are filled with, to be about one day of the user's logs."""

from collections.abc import Collection, Mapping
from datetime import date
from typing import Any

import numpy as np

from nightly_bandit.config.settings import Settings
from nightly_bandit.data import limits
from nightly_bandit.data.features import HOUR, RANK, names_an_id
from nightly_bandit.warehouse.bins import Bins
from nightly_bandit.warehouse.clock import LocalDay
from nightly_bandit.warehouse.decode import Decoder
from nightly_bandit.warehouse.ranks import LIST_MARKS
from nightly_bandit.warehouse.source import NUMERIC, Source
from nightly_bandit.warehouse.templates import render

OPTIONAL_COLUMNS = (
    "leader_id",
    "snapshot_id",
    "variant",
    "reader_id",
    "propensity",
    "candidates",
    "candidate_features",
)
# What `counts.sql` and `totals.sql` read of the impressions, besides their times and features.
_COUNTED = (
    *("impression_id", "story_id", "reader_id", "candidates"),
    *("leader_id", "snapshot_id", "random_bucket", "propensity"),
)


class Queries:
    def __init__(
        self, impressions: Source, finishes: Source, decoder: Decoder, settings: Settings
    ) -> None:
        self.impressions = impressions
        self.finishes = finishes
        self.settings = settings
        # The features that are columns of the impressions, by their names in the queries.
        self.context = _columns(decoder.context_aliases, built_in=HOUR)
        self.candidate = _columns(decoder.candidate_aliases, built_in=RANK)
        self.is_reviewed = bool(settings.warehouse.stories.strip())
        self._is_ranked = RANK in settings.features.candidate and "candidates" in impressions

    def render(
        self,
        file: str,
        day: date,
        columns: Collection[str] = (),
        since: date | None = None,
        **values: Any,
    ) -> str:
        """Visits carry those of the optional `columns` that exist; `rank` gives them `place`."""
        bounds = LocalDay(day, self.settings, since)
        optional = {
            name: name for name in OPTIONAL_COLUMNS if name in columns and name in self.impressions
        }
        shared = {
            "engine": self.impressions.engine,
            "impressions": self.impressions.within(bounds.start, bounds.complete),
            "finishes": self.finishes.within(bounds.start, bounds.complete),
            "finishes_by_reader": "impression_id" not in self.finishes,
            "day": bounds,
            "features": list(self.context),
            "carried": self.context | self.candidate | optional,
            "ranked": RANK in columns,
            "whole_lists": False,  # whether every row's `candidates` may hold unapproved stories
            "numbers": {},  # columns to carry as numbers too, though they may be text
            "list_marks": LIST_MARKS,
            "min_progress": as_double(self._min_progress),
            "wait_us": self.settings.reward.wait_minutes * 60_000_000,
            "limits": limits,
            "as_double": as_double,
        }
        return render(file, **shared | values)

    def counts(
        self,
        day: date,
        detailed: bool = False,
        bins: Mapping[str, Bins] = {},
        whole_lists: bool = False,
        with_log_rows: bool = False,
    ) -> str:
        """`detailed` counts are also split by leader and snapshot."""
        logged = self.impressions
        detail = [name for name in ("leader_id", "snapshot_id") if detailed and name in logged]
        features = self.context | self.candidate
        return self.render(
            "counts.sql",
            day,
            [*detail, "reader_id", *[RANK] * self._is_ranked],
            detailed=detailed,
            detail=detail,
            bins=bins,
            numbers={f"{alias}_number": features[alias] for alias in bins},
            whole_lists=whole_lists,
            with_log_rows=with_log_rows,
        )

    def checksums(self, day: date) -> str | None:
        """The query, over every column that bears on the day's counts, if the engine has one."""
        features = [*self.context.values(), *self.candidate.values()]
        of_impressions = self.impressions.checksum([*_COUNTED, *features])
        ids = ["impression_id"] if "impression_id" in self.finishes else ["reader_id", "story_id"]
        of_finishes = self.finishes.checksum([*ids, "progress"])
        return of_impressions and self.render(
            "checksums.sql", day, of_impressions=of_impressions, of_finishes=of_finishes
        )

    def numeric(self, quantities: Collection[str] = ()) -> dict[str, str]:
        """The features that may need bins: `quantities`, and those whose type suggests it."""
        source = self.impressions
        fractional = ("real", "number", "text") if source.untyped else ("real", "number")
        lists = self.settings.features.multi_valued
        context = {
            alias: name
            for alias, name in self.context.items()
            if name in quantities or (source[name].kind in fractional and name not in lists)
        }
        candidate = {
            alias: name
            for alias, name in self.candidate.items()
            if source[name].kind in (*NUMERIC, "text")
        }
        return {
            alias: name for alias, name in (context | candidate).items() if not names_an_id(name)
        }

    @property
    def _min_progress(self) -> float:
        threshold = self.settings.reward.min_progress
        if "progress" in self.finishes and self.finishes["progress"].kind == "real":
            return float(np.float32(threshold))  # a 32-bit 0.7 is a little less than 0.7
        return threshold


def as_double(number: float) -> str:
    """A literal that every engine reads as exactly this number."""
    return np.format_float_scientific(number, trim="0")


def _columns(aliases: Mapping[str, str], built_in: str) -> dict[str, str]:
    return {alias: name for name, alias in aliases.items() if name != built_in}
