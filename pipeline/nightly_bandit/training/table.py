"""A window's counts as one table."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nightly_bandit.data.categorical import Categorical, Floats, Ints, smallest_int
from nightly_bandit.data.counts import Counts
from nightly_bandit.data.features import CandidateValue, Levels


class Table:
    """A row is one count of one day. Arrays over days are indexed by how many days ago they were.

    Day 0 is the last with any shows. There may be millions of rows, so whole numbers are kept in
    the fewest bytes: widen them before any arithmetic among themselves.
    """

    def __init__(self, days: Sequence[Counts]) -> None:
        self._days = [day for day in days if len(day.shows)]
        self._ago = [(self._days[-1].day - day.day).days for day in self._days]
        lengths = [len(day.shows) for day in self._days]
        self.span = 1 + max(self._ago, default=0)
        self.days_ago = np.array(self._ago, np.int16).repeat(lengths)
        self.story = Categorical.concat([day.story for day in self._days]).canonical()
        self.shows = _joined([day.shows for day in self._days])
        self.finishes = _joined([day.finishes for day in self._days])

        self.daily_shows = self.daily_totals(self.story, self.shows)  # [days, stories]
        self.day_shows = self.daily_shows.sum(axis=1)
        self.story_shows = self.daily_shows.sum(axis=0)
        was_shown = self.daily_shows > 0
        self.first_shown = self.span - 1 - was_shown[::-1].argmax(axis=0)  # days ago

    def __len__(self) -> int:
        return len(self.shows)

    def context(self, feature: str) -> Categorical[Levels]:
        return Categorical.concat([day.contexts[feature] for day in self._days])

    def candidate(self, feature: str) -> Categorical[CandidateValue]:
        return Categorical.concat([day.shown_values(feature) for day in self._days])

    def days(self) -> Iterator[tuple[int, slice]]:
        """How many days ago each day with shows was, and its rows."""
        start = 0
        for ago, day in zip(self._ago, self._days, strict=True):
            yield ago, slice(start, start + len(day.shows))
            start += len(day.shows)

    def daily_totals(self, column: Categorical[Any], weights: NDArray[Any]) -> Floats:
        """[days, the column's values]"""
        totals = np.zeros((self.span, len(column.values)))
        for ago, rows in self.days():
            totals[ago] = column[rows].total(weights[rows])
        return totals

    def recoded(self, codes: Ints, recode: Ints) -> Ints:
        """Every row's `recode[days ago, code]`, in the fewest bytes."""
        result = np.empty(len(self), smallest_int(recode.max(initial=0)))
        for ago, rows in self.days():
            result[rows] = recode[ago].take(codes[rows])
        return result


def rank_by_shows(shows: Floats) -> Ints:
    """Each story's place, from 0 for the busiest."""
    return np.argsort(np.argsort(-shows, kind="stable"))


def _joined(counts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """End to end, and in the fewest bytes if all are whole numbers."""
    dtype = smallest_int(max((each.max() for each in counts), default=0))
    whole = [each.astype(dtype) for each in counts]
    is_exact = all(map(np.array_equal, whole, counts))
    return np.concatenate([np.zeros(0, dtype), *(whole if is_exact else counts)])
