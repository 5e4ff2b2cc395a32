"""Finishes as weighted least squares on the log-odds: the normal equations of one Newton step.

A row with `n` shows, `y` finishes and the rate `p` has the residual `r = y - n p` and the variance
`w = n p (1 - p)`. With `X` the design and `t` the present weights, the next weights solve a ridge
regression whose sums are

    gram = X' diag(w) X        moment = X' r + gram t

The gradient `X' r` is exact, so the weights reach the true posterior mode even with a rough gram.
The gram is summed from a sample of each busy unit's rows, and kept while the rates stay put.
"""

from typing import NamedTuple

import numpy as np

from nightly_bandit.data.categorical import Floats
from nightly_bandit.training import constants
from nightly_bandit.training.cohorts import Offsets, Units
from nightly_bandit.training.design import Design, Gram, Weights
from nightly_bandit.training.posterior import NormalEquations
from nightly_bandit.training.row_sample import draw_rows
from nightly_bandit.training.table import Table

_MOST_UNDERESTIMATE = 1.5  # of the curvature along a step; past 2, the steps grow
_MANY_ROWS = 500_000  # past this, each row's figures are in single precision, for time and memory
_DISPERSION_PRIOR_ROWS = 10  # imagined at a ratio of 1, to steady it where there are few
_DENSER = 8  # times the rows, in a sample that replaces a misleading one


class _CachedGram(NamedTuple):
    """A gram, and what it was summed at."""

    gram: Gram
    day_weight: Floats
    log_odds: Floats  # [the sample's rows]


class Logistic:
    """The likelihood, taken to be quadratic around every row's present log-odds.

    Those are `overall`, plus the linear predictor, plus the offset of a story in a cohort.
    `move_to` changes them, and with them `weights`, `residual`, `variance` and `dispersion`.
    """

    def __init__(self, table: Table, design: Design, units: Units) -> None:
        self.table = table
        self.design = design
        self._units = units
        self.dispersion = 1.0  # the variance of the counts, over what chance alone would give
        self.rate = float(table.finishes.sum() + 0.5) / float(table.shows.sum() + 1)
        self.overall = float(_logit(np.array(self.rate)))
        self.offsets = Offsets(units)

        self._dtype = np.float32 if len(table) > _MANY_ROWS else np.float64
        self.residual: Floats = np.zeros(len(table), self._dtype)
        self.variance: Floats = np.zeros(len(table), self._dtype)
        self._log_odds: Floats = np.zeros(len(table), self._dtype)

        self._density = units.own_scale**0.25  # a cohort has less of its own to measure
        self._sample = draw_rows(table, design.unit, self._density)
        self._cached: _CachedGram | None = None
        self._evaluate(self._first_weights(), longest_step=np.inf)

    def equations(self, day_weight: Floats) -> NormalEquations:
        gram = self._current_gram(day_weight)
        parts = [(rows, day_weight[ago]) for ago, rows in self.table.days() if day_weight[ago]]
        gradient = self.design.sums(self.residual, parts)
        moment = gradient.plus(gram.times(self.weights))
        return NormalEquations(gram, moment).scaled(1 / self.dispersion)

    def move_to(self, weights: Weights, day_weight: Floats) -> float:
        """Take that step, and refit the offsets and the dispersion. Returns its typical length."""
        rows, weight = self._sample
        before = self._log_odds[rows]
        information = self.variance[rows] * weight
        curvature = self._evaluate(weights, constants.LONGEST_STEP)
        sampled_curvature = information @ (self._log_odds[rows] - before) ** 2
        # Where finishes are nearly certain or impossible, a few rows hold all the information.
        if curvature > _MOST_UNDERESTIMATE * sampled_curvature + 1:
            self._draw_denser_sample()
        if self._units.has_cohorts:
            self._refit_offsets(day_weight)
        self._measure_dispersion(day_weight)
        return float(np.sqrt(curvature / (information.sum() + 1e-12)))

    def redesign(self, design: Design) -> None:
        """Go on with other common columns, whose weights start at 0."""
        self.design = design
        self._cached = None
        weights = Weights(self.weights.own, np.zeros(design.common_size))
        self._evaluate(weights, longest_step=np.inf)

    def _first_weights(self) -> Weights:
        """Each unit's finish rate, drawn toward the overall one."""
        table = self.table
        prior_shows = 2 / (self.rate * (1 - self.rate))  # as a variance of 1/2 in log-odds would
        finishes = table.daily_totals(self.design.unit, table.finishes).sum(axis=0)
        shows = np.bincount(self._units.of_story, table.story_shows)
        rates = (finishes + prior_shows * self.rate) / (shows + prior_shows)
        own = np.zeros((self.design.units, self.design.own_size))
        own[:, 0] = _logit(rates) - self.overall
        return Weights(own, np.zeros(self.design.common_size))

    def _evaluate(self, weights: Weights, longest_step: float) -> float:
        """Move the rows, and return the curvature along their step: `sum(w step^2)`.

        A row that may not go all the way has its residual extrapolated over the rest.
        """
        self.weights = weights
        table = self.table
        curvature = 0.0
        for rows, wanted in self.design.times(weights, self._dtype):
            if self._units.has_cohorts:
                wanted += self.offsets.mean.take(table.story.codes[rows])
            log_odds = self._log_odds[rows]
            step = (wanted - log_odds).clip(-longest_step, longest_step)
            curvature += float(self.variance[rows] @ step**2)
            log_odds += step
            rate = 1 / (1 + np.exp(-self.overall - log_odds))
            expected = np.multiply(table.shows[rows], rate, dtype=self._dtype)
            variance = np.multiply(expected, 1 - rate, out=self.variance[rows])
            extrapolated = variance * (wanted - log_odds)
            self.residual[rows] = table.finishes[rows] - expected - extrapolated
        return curvature

    def _refit_offsets(self, day_weight: Floats) -> None:
        """Step the offsets, and extrapolate the residuals over that step."""
        table = self.table
        scale = day_weight / self.dispersion
        gradient = scale @ table.daily_totals(table.story, self.residual)
        information = scale @ table.daily_totals(table.story, self.variance)
        step = self.offsets.refit(gradient, information)
        for _, rows in table.days():
            self.residual[rows] -= self.variance[rows] * step.take(table.story.codes[rows])

    def _measure_dispersion(self, day_weight: Floats) -> None:
        """Pearson's ratio, in which a huge count weighs no more than a middling one."""
        rows = self._sample.rows
        variance = self.variance[rows]
        weight = day_weight[self.table.days_ago[rows]] / (1 + variance)
        found = weight @ self.residual[rows] ** 2 + _DISPERSION_PRIOR_ROWS
        by_chance = weight @ variance + _DISPERSION_PRIOR_ROWS
        self.dispersion = max(1.0, float(found / by_chance))

    def _draw_denser_sample(self) -> None:
        self._density = _DENSER * self._density
        self._sample = draw_rows(self.table, self.design.unit, self._density)
        self._cached = None

    def _current_gram(self, day_weight: Floats) -> Gram:
        if self._cached is None or self._is_stale(self._cached, day_weight):
            rows, weight = self._sample
            weight = weight * self.variance[rows] * day_weight[self.table.days_ago[rows]]
            gram = self.design.gram(rows[weight > 0], weight[weight > 0])
            self._cached = _CachedGram(gram, day_weight, self._log_odds[rows])
        return self._cached.gram

    def _is_stale(self, cached: _CachedGram, day_weight: Floats) -> bool:
        rows, weight = self._sample
        moved = self._log_odds[rows] - cached.log_odds
        information = self.variance[rows] * weight
        return bool(
            not np.array_equal(day_weight, cached.day_weight)
            or information @ moved**2 > constants.NEARLY_CONVERGED**2 * information.sum()
            or abs(moved).max(initial=0) > constants.STALE_CURVATURE
        )


def _logit(rate: Floats) -> Floats:
    return np.log(rate / (1 - rate))
