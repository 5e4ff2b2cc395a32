"""Finishes as weighted least squares on the log-odds: the systems of one Newton step.

A row with `n` shows, `y` finishes and the rate `p` has the residual `r = y - n p` and the variance
`w = n p (1 - p)`. With `X` the design and `t` the present weights, the next weights solve a ridge
regression whose sums are

    gram = X' diag(w) X        moment = X' r + gram t

The gradient `X' r` is exact, so the weights settle on the true posterior mode even if the gram is
only near. It is summed from a sample of each busy unit's rows, and kept while the rates stay put.
"""

import numpy as np

from nightly_bandit.data.categorical import Floats
from nightly_bandit.training import constants
from nightly_bandit.training.cohorts import Units
from nightly_bandit.training.components import Evidence
from nightly_bandit.training.design import Design, Gram, Weights
from nightly_bandit.training.joint import Systems
from nightly_bandit.training.row_sample import draw_rows
from nightly_bandit.training.table import Table

_MOST_UNDERESTIMATE = 1.5  # of the curvature along a step; past 2, the steps grow
_MANY_ROWS = 500_000  # past this, each row's figures are in single precision, for time and memory
_DENSER = 8  # times the rows, in a sample that replaces a misleading one


class Logistic:
    """Holds every row's log-odds, around which the likelihood is taken to be quadratic.

    They are `overall`, plus the linear predictor, plus the offset of a story in a cohort.
    """

    def __init__(self, table: Table, design: Design, units: Units) -> None:
        self.table = table
        self.design = design
        self._units = units
        self.noise = 1.0  # the variance of the counts, over what chance alone would give
        self.rate = float(table.finishes.sum() + 0.5) / float(table.shows.sum() + 1)
        self.overall = float(_logit(np.array(self.rate)))

        self.offset = np.zeros(len(units.of_story))
        self.offset_variance = np.zeros(len(units.of_story))
        self._offset_prior = constants.OWN_LEVEL_SD**2

        self._precision = precision = np.float32 if len(table) > _MANY_ROWS else np.float64
        self.residual: Floats = np.zeros(len(table), precision)
        self.variance: Floats = np.zeros(len(table), precision)
        self._log_odds: Floats = np.zeros(len(table), precision)
        self._density = units.own_scale**0.25  # a cohort has less of its own to measure
        self._sample = draw_rows(table, design.unit, self._density)
        self._gram: Gram | None = None
        self._gram_weight = np.zeros(0)  # the days' weights, when it was summed
        self._gram_log_odds = np.zeros(0)  # and the sample's log-odds
        self._evaluate(self._first_weights(), longest_step=np.inf)

    def systems(self, day_weight: Floats) -> Systems:
        gram = self._current_gram(day_weight)
        parts = [(rows, day_weight[ago]) for ago, rows in self.table.days() if day_weight[ago]]
        gradient = self.design.sums(self.residual, parts)
        moment = Weights(*map(np.add, gradient, gram.times(self.weights)))
        return Systems(gram, moment).scaled(1 / self.noise)

    def move_to(self, weights: Weights, day_weight: Floats) -> float:
        """Take that step, and refit the offsets and the noise. Returns its typical length."""
        rows, weight = self._sample
        before = self._log_odds[rows]
        information = self.variance[rows] * weight
        curvature = self._evaluate(weights, constants.LONGEST_STEP)
        sampled_curvature = information @ (self._log_odds[rows] - before) ** 2
        # Where finishes are nearly certain or impossible, a few rows hold all the information.
        if curvature > _MOST_UNDERESTIMATE * sampled_curvature + 1:
            self._density = _DENSER * self._density
            self._sample = draw_rows(self.table, self.design.unit, self._density)
            self._gram = None
        if self._units.has_cohorts:
            self._refit_offsets(day_weight)
        self._measure_noise(day_weight)
        return float(np.sqrt(curvature / (information.sum() + 1e-12)))

    def redesign(self, design: Design) -> None:
        """Go on with other common columns, whose weights start at 0."""
        self.design = design
        self._gram = None
        self._evaluate(Weights(self.weights.own, np.zeros(design.common_size)), np.inf)

    def _first_weights(self) -> Weights:
        """Each unit's finish rate, drawn toward the overall one."""
        table = self.table
        prior_shows = 2 / (self.rate * (1 - self.rate))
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
        for rows, wanted in self.design.times(weights, self._precision):
            if self._units.has_cohorts:
                wanted += self.offset.take(table.story.codes[rows])
            log_odds = self._log_odds[rows]
            step = (wanted - log_odds).clip(-longest_step, longest_step)
            curvature += float(self.variance[rows] @ step**2)
            log_odds += step
            rate = 1 / (1 + np.exp(-self.overall - log_odds))
            expected = np.multiply(table.shows[rows], rate, dtype=self._precision)
            variance = np.multiply(expected, 1 - rate, out=self.variance[rows])
            self.residual[rows] = table.finishes[rows] - expected - variance * (wanted - log_odds)
        return curvature

    def _refit_offsets(self, day_weight: Floats) -> None:
        """One Newton step for each story in a cohort, and MacKay's update of their variance."""
        table = self.table
        scale = day_weight / self.noise
        gradient = scale @ table.daily_totals(table.story, self.residual)
        information = scale @ table.daily_totals(table.story, self.variance)
        apart = 1 - self._units.share  # a story that is all of its unit needs no offset
        prior = self._offset_prior * apart
        self.offset_variance = prior / (1 + prior * information)
        offset = self.offset_variance * (gradient + information * self.offset)
        step = offset - self.offset
        for _, rows in table.days():
            self.residual[rows] -= self.variance[rows] * step.take(table.story.codes[rows])
        self.offset = offset

        squares = float(np.sum(offset**2 / apart.clip(1e-9)))
        evidence = Evidence(squares, float(self.offset_variance @ information))
        self._offset_prior = evidence.variance(constants.OWN_LEVEL_SD**2)

    def _measure_noise(self, day_weight: Floats) -> None:
        """Pearson's ratio, in which a huge count weighs no more than a middling one."""
        rows = self._sample.rows
        variance = self.variance[rows]
        weight = day_weight[self.table.days_ago[rows]] / (1 + variance)
        found = weight @ self.residual[rows] ** 2
        self.noise = max(1.0, float((found + 10) / (weight @ variance + 10)))

    def _current_gram(self, day_weight: Floats) -> Gram:
        if self._gram is None or self._is_stale(day_weight):
            rows, weight = self._sample
            self._gram_weight = day_weight
            self._gram_log_odds = self._log_odds[rows]
            weight = weight * self.variance[rows] * day_weight[self.table.days_ago[rows]]
            self._gram = self.design.gram(rows[weight > 0], weight[weight > 0])
        return self._gram

    def _is_stale(self, day_weight: Floats) -> bool:
        rows, weight = self._sample
        moved = self._log_odds[rows] - self._gram_log_odds
        information = self.variance[rows] * weight
        return bool(
            not np.array_equal(day_weight, self._gram_weight)
            or information @ moved**2 > constants.NEARLY_SETTLED**2 * information.sum()
            or abs(moved).max(initial=0) > constants.STALE_CURVATURE
        )


def _logit(rate: Floats) -> Floats:
    return np.log(rate / (1 - rate))
