"""Which entries of `x` a context feature gets: its common levels, bins of a number, or clusters."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from nightly_bandit.data.categorical import Floats, Ints
from nightly_bandit.data.features import HOUR, MISSING, level_as_number, names_an_id, standard_level
from nightly_bandit.training import constants
from nightly_bandit.training.level_effects import LevelEffects
from nightly_bandit.training.table import Table

_HOURS = [str(hour) for hour in range(24)]
_LEADING_ZERO = re.compile(r"0\d+")
_TESTED_LEVELS = 10_000  # the most common; a test holds 2 kB for each
_LEAST_CORRELATION = 1 / 3  # between neighbours: a number's is near 1, and a code's near 0


class Clusters(NamedTuple):
    levels: Sequence[str]
    served: Ints  # [levels]
    trained: Ints  # [halves of the window, levels]


@dataclass(frozen=True)
class Layout:
    """One feature's entries, in order: its bins, its levels, its clusters and the pooled one."""

    levels: Sequence[str]
    is_pooled: bool
    lowest: Sequence[float] = field(default_factory=list)  # of each bin
    clusters: Clusters | None = None
    starts_with_hours: bool = False

    @property
    def first_cluster(self) -> int:
        return len(self.lowest) + len(self.levels)

    @property
    def size(self) -> int:
        clusters = constants.LEVEL_CLUSTERS if self.clusters else 0
        return self.first_cluster + clusters + self.is_pooled

    def correlation(self) -> Floats:
        """Of the entries' weights, before any data: neighbouring hours and bins are correlated."""
        correlation = np.eye(self.size)
        if self.starts_with_hours:
            correlation[:24, :24] = _hour_correlation()
        if bins := len(self.lowest):
            distance = abs(np.subtract.outer(range(bins), range(bins)))
            correlation[:bins, :bins] = np.exp(-2 * distance / bins)
        return correlation


def _hour_correlation() -> Floats:
    """Waves that repeat within a day, and the rest for each hour alone."""
    angle = np.subtract.outer(range(24), range(24)) * np.pi / 12
    correlation = np.eye(24) * (1 - sum(constants.HOUR_WAVES))
    for times_a_day, share in enumerate(constants.HOUR_WAVES, 1):
        correlation += share * np.cos(times_a_day * angle)
    return correlation


class ContextColumn:
    """One context feature's column of the window."""

    def __init__(self, name: str, table: Table, is_multi_valued: bool) -> None:
        self.name = name
        self.column = table.context(name)
        self._table = table
        self._is_multi_valued = is_multi_valued
        self._shows = self._shows_by_level()
        self._by_shows = sorted(self._shows, key=lambda level: (-self._shows[level], level))

    def plain_layout(self) -> Layout:
        """One that looks at no finishes. Every value of an ordinary feature has its entry."""
        if self._may_be_number():
            return self._bins()
        return self._common_levels(self._by_shows, constants.MOST_LEVELS)

    def learned_layout(self, is_story_feature: bool) -> Layout:
        """A feature that stories have too keeps all the levels that it can."""
        if self.name == HOUR:  # every hour has an entry, seen or not
            rest = self._other_than(_HOURS)
            return Layout([*_HOURS, *rest.levels], rest.is_pooled, starts_with_hours=True)
        if self._may_be_number() and not self._has_codes(is_story_feature):
            return self._bins()

        layout = self._common_levels(self._by_shows, constants.MOST_LEVELS)
        rarer = self._by_shows[constants.USUAL_LEVELS : len(layout.levels)]
        if rarer and not is_story_feature and not self._effects(rarer).are_clear:
            layout = self._common_levels(self._by_shows, constants.USUAL_LEVELS)
        return replace(layout, clusters=self._clusters(after=len(layout.levels)))

    def places(self, levels: Sequence[str]) -> Ints:
        """The place in `levels` of each value's first level, or one past the end."""
        place = {level: i for i, level in enumerate(levels)}
        firsts = (standard_level(self.name, value[0]) for value in self.column.values)
        return np.array([place.get(level, len(levels)) for level in firsts], np.int32)

    def _shows_by_level(self) -> dict[str, float]:
        as_written: dict[str, float] = defaultdict(float)
        totals = self._table.daily_totals(self.column, self._table.shows).sum(axis=0)
        for levels, count in zip(self.column.values, totals.tolist(), strict=True):
            for level in levels:
                as_written[level] += count
        shows: dict[str, float] = defaultdict(float)
        for level, count in as_written.items():
            shows[standard_level(self.name, level)] += count
        return shows

    def _common_levels(self, by_shows: Sequence[str], most: int) -> Layout:
        kept = by_shows if len(by_shows) <= constants.FEW_LEVELS else self._usable(by_shows[:most])
        return Layout(sorted(kept), is_pooled=len(kept) < len(by_shows))

    def _other_than(self, taken: Iterable[str]) -> Layout:
        excluded = set(taken)
        others = [level for level in self._by_shows if level not in excluded]
        return self._common_levels(others, constants.FEW_LEVELS)

    def _usable(self, levels: Iterable[str]) -> list[str]:
        return [level for level in levels if self._shows[level] >= constants.LEAST_LEVEL_SHOWS]

    @cached_property
    def _numbers(self) -> dict[str, float]:
        """The levels that are numbers, and their values, rising."""
        values = ((level, level_as_number(level)) for level in self._by_shows)
        numbers = [(level, value) for level, value in values if value is not None]
        return dict(sorted(numbers, key=itemgetter(1)))

    def _may_be_number(self) -> bool:
        if self.name == HOUR or self._is_multi_valued or names_an_id(self.name):
            return False
        numbers = self._numbers
        given = sum(count for level, count in self._shows.items() if level != MISSING)
        numeric = sum(self._shows[level] for level in numbers)
        is_mostly_numbers = numeric > constants.NUMERIC_SHARE * given
        is_padded = any(map(_LEADING_ZERO.fullmatch, numbers))
        has_many_values = len(numbers) > constants.BINS // 2
        return has_many_values and is_mostly_numbers and not is_padded

    def _has_codes(self, is_story_feature: bool) -> bool:
        """Whole numbers are codes if stories have them too, or neighbours clearly differ."""
        if not all(value.is_integer() for value in self._numbers.values()):
            return False
        if is_story_feature:
            return True
        common = set(self._by_shows[:_TESTED_LEVELS])
        effects = self._effects([level for level in self._numbers if level in common])
        return effects.are_clear and effects.neighbours_correlation < _LEAST_CORRELATION

    def _bins(self) -> Layout:
        """At quantiles that crowd toward both ends, where an effect is often sharpest."""
        lowest = np.array(list(self._numbers.values()))
        if len(lowest) > constants.FEW_LEVELS:
            counts = np.array([self._shows[level] for level in self._numbers])
            below = (counts.cumsum() - counts) / counts.sum()
            quantiles = np.sin(np.arange(constants.BINS) * np.pi / (2 * constants.BINS)) ** 2
            lowest = lowest[np.searchsorted(below, quantiles).clip(max=len(lowest) - 1)]
        return replace(self._other_than(self._numbers), lowest=np.unique(lowest).tolist())

    def _clusters(self, after: int) -> Clusters | None:
        """Of the levels that have no entry of their own, if they clearly have effects."""
        levels = self._usable(self._by_shows[after:_TESTED_LEVELS])
        halves = {ago % 2 for ago, _ in self._table.days()}
        if self._is_multi_valued or len(levels) < constants.LEVEL_CLUSTERS or len(halves) < 2:
            return None
        effects = self._effects(levels)
        return Clusters(levels, *effects.clusters()) if effects.are_clear else None

    def _effects(self, levels: Sequence[str]) -> LevelEffects:
        return LevelEffects.of(self._table, self.places(levels)[self.column.codes], len(levels))
