"""A sample of a table's rows, from which the likelihood's curvature is summed."""

from typing import NamedTuple

import numpy as np

from nightly_bandit.data.categorical import Categorical, Floats, Ints
from nightly_bandit.training.table import Table

_FEW_ROWS = 50_000  # take no time to sum
_ROWS_PER_ROOT = 12  # a story with n shows is sampled at about 12 sqrt(n) of them
_LEAST_ROWS_A_DAY = 32  # of one story


class RowSample(NamedTuple):
    rows: Ints  # in order of unit
    weight: Floats  # one over each row's chance of being drawn


def draw_rows(table: Table, unit: Categorical[int], density: Floats) -> RowSample:
    """In proportion to their shows. A unit's `density` multiplies the usual size of its sample.

    A day's rows are in order of story and context. One is drawn from each stretch of that order,
    so the sample is stratified. Every row of a small unit is kept.
    """
    daily_shows = table.daily_totals(unit, table.shows)
    by_unit = np.sqrt(daily_shows.sum(axis=0)) / _ROWS_PER_ROOT
    stretch = np.minimum(by_unit, daily_shows / _LEAST_ROWS_A_DAY) / density  # in shows
    stretch[(stretch < 2) | (len(table) < _FEW_ROWS)] = 0  # keeps every row

    rng = np.random.default_rng(0)
    samples = [RowSample(np.zeros(0, np.intp), np.zeros(0))]
    for ago, rows in table.days():
        row_stretch = stretch[ago].take(unit.codes[rows])
        chosen, weight = _draw(table.shows[rows], row_stretch, rng)
        samples.append(RowSample(rows.start + chosen, weight))
    chosen = np.concatenate([sample.rows for sample in samples])
    weight = np.concatenate([sample.weight for sample in samples])
    order = np.argsort(unit.codes[chosen], kind="stable")
    return RowSample(chosen[order], weight[order])


def _draw(shows: Floats, stretch: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """One day's rows and their weights. A row with a whole stretch of shows is always kept."""
    is_sampled = shows < stretch
    chance = np.divide(shows, stretch, out=np.ones(len(shows)), where=is_sampled)
    ends = (chance * is_sampled).cumsum()
    draws = int(ends[-1])
    drawn = np.searchsorted(ends, np.arange(draws) + rng.random(draws), side="right")
    chosen = np.concatenate([np.flatnonzero(~is_sampled), drawn])
    return chosen, 1 / chance[chosen]
