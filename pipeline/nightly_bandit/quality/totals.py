"""A day's counts summed by segment.

A day may have nearly a row for each visit, so passes over its rows are the cost. Features with
few values are crossed, and share one pass.
"""

from collections.abc import Sequence
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from nightly_bandit.data.categorical import Bools, Categorical, Floats, Ints
from nightly_bandit.data.daylog import DayLog
from nightly_bandit.data.features import HOUR, Levels, level_as_number
from nightly_bandit.data.segments import runs_of
from nightly_bandit.quality.faults import EVERYONE, Segment

_FEW_VALUES = 64  # a feature with more is cut down to its large levels
_LARGE = 0.005  # of a day's shows; a fault in less costs next to nothing
_FEWEST_BINS = 16
_MOST_CROSSED = 512  # combinations of values


class _Membership(NamedTuple):
    """An entry for each segment that each of a feature's values is in, in order of value."""

    segments: list[Segment]
    value: Ints
    segment: Ints


class _Crossed:
    """Rows in groups, each of which is wholly in or out of each segment."""

    def __init__(self, rows: int) -> None:
        self.segments = [EVERYONE]
        self.groups = 1
        self._is_in = np.ones((1, 1))  # [segments, groups]
        self._group: Ints = np.zeros(rows, np.int32)

    def cross(self, column: Categorical[Levels], membership: _Membership) -> None:
        values = len(column.values)
        is_in = np.zeros((len(membership.segments), values))
        is_in[membership.segment, membership.value] = 1
        self.segments += membership.segments
        self._is_in = np.vstack([self._is_in.repeat(values, axis=1), np.tile(is_in, self.groups)])
        self._group = self._group * values + column.codes
        self.groups *= values

    def total(self, column: Ints, size: int, counts: Ints) -> Floats:
        table = np.bincount(self._group * size + column, counts, self.groups * size)
        return self._is_in @ table.reshape(self.groups, size)


class _Apart:
    """A feature with too many values to cross: each row is listed once for each of its segments."""

    def __init__(self, column: Categorical[Levels], membership: _Membership) -> None:
        self.segments = membership.segments
        lengths = np.bincount(membership.value, minlength=len(column.values))
        self._rows, entry = runs_of(lengths, column.codes)
        self._segment = membership.segment[entry]

    def total(self, column: Ints, size: int, counts: Ints) -> Floats:
        cell = self._segment * size + column[self._rows]
        cells = Categorical(range(len(self.segments) * size), cell)
        return cells.total(counts[self._rows]).reshape(len(self.segments), size)


class SegmentTotals:
    def __init__(self, log: DayLog) -> None:
        crossed = _Crossed(len(log.shows))
        self._parts: list[_Crossed | _Apart] = [crossed]
        for feature, column in log.contexts.items():
            if feature == HOUR:
                continue
            membership = _by_level(feature, column, log.shows)
            if crossed.groups * len(column.values) <= _MOST_CROSSED:
                crossed.cross(column, membership)
            else:
                self._parts.append(_Apart(column, membership))
        self.segments = [segment for part in self._parts for segment in part.segments]

    def by(self, column: Ints, size: int, counts: Ints) -> Floats:
        """[segments, size], split by a column whose values are below `size`."""
        if not counts.any():  # as is usual for the counts of faults
            return np.zeros((len(self.segments), size))
        return np.vstack([part.total(column, size, counts) for part in self._parts])


def _by_level(feature: str, column: Categorical[Levels], shows: Ints) -> _Membership:
    """A value is one level or, if the feature is multi-valued, several."""
    values = len(column.values)
    # An entry for each level of each value.
    levels = Categorical.of(chain.from_iterable(column.values))
    value = np.repeat(np.arange(values), list(map(len, column.values)))
    kept = np.ones(len(levels.values), bool)
    if values > _FEW_VALUES:
        kept = levels.total(column.total(shows)[value]) >= _LARGE * shows.sum()
    if len(levels.values) > _FEWEST_BINS:
        kept &= ~_are_bins(levels.values)
    entries = kept[levels.codes]
    segments = [(feature, level) for level in compress(levels.values, kept)]
    return _Membership(segments, value[entries], (np.cumsum(kept) - 1)[levels.codes[entries]])


def _are_bins(levels: Sequence[str]) -> Bools:
    """A continuous feature's bins are chosen afresh each day, so no two days have the same."""
    fractions = sum("." in level and level_as_number(level) is not None for level in levels)
    if fractions <= _FEWEST_BINS:
        return np.zeros(len(levels), bool)
    return np.array([level_as_number(level) is not None for level in levels])
