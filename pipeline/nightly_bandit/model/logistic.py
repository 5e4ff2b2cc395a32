"""Finishes as weighted least squares on the log-odds: the ridge systems of one Newton step."""

import numpy as np

from nightly_bandit.categorical import Floats
from nightly_bandit.model.joint import Systems
from nightly_bandit.model.table import Table

_LONGEST_STEP = 2.0  # in log-odds: Newton's method overshoots far from the answer
_DAY_RIDGE = 25.0


class Logistic:
    """Holds the log-odds of every row, around which the likelihood is taken to be quadratic.

    They are `overall`, plus the day's lift, plus the story's weights times `x`. A last weight
    multiplies the weeks since the story's first show in the window. Arrays over days are indexed
    by how many days ago they were.
    """

    def __init__(self, table: Table) -> None:
        self.table, story = table, table.story
        self.first_shown = np.zeros(len(story.values), table.days_ago.dtype)  # days ago
        np.maximum.at(self.first_shown, story.codes, table.days_ago)
        self.age = (self.first_shown[story.codes] - table.days_ago) / 7
        self.age_tomorrow = (self.first_shown + 1) / 7
        self.day_weight, self.day_lift = np.ones(table.span), np.zeros(table.span)
        self.noise = 1.0  # the variance of the counts, over what chance alone would give

        rate = (table.finishes.sum() + 0.5) / (table.shows.sum() + 1)
        self.overall = float(np.log(rate / (1 - rate)))
        pull = 2 / (rate * (1 - rate))
        rates = (story.total(table.finishes) + pull * rate) / (story.total(table.shows) + pull)
        self._set(np.log(rates / (1 - rates))[story.codes] - self.overall)

    def systems(self, day_weight: Floats) -> Systems:
        table, scale = self.table, self.table.by_row(day_weight / self.noise)
        weight = self.variance * scale
        response = (
            weight * (self._log_odds - self.table.by_row(self.day_lift)) + self.residual * scale
        )
        aged = weight * self.age
        gram = np.zeros((len(table.story.values), table.size + 1, table.size + 1))
        sides = response, aged, response * self.age, aged * self.age
        moment, by_age, age_moment, age_gram = table.add_sums(weight, gram[:, :-1, :-1], *sides)
        gram[:, -1, :-1] = gram[:, :-1, -1] = by_age
        gram[:, -1, -1] = age_gram[:, 0]
        return Systems(gram, np.column_stack([moment, age_moment[:, 0]]))

    def step_to(self, weights: Floats) -> Floats:
        """How far each row's log-odds are from those that `weights` give."""
        step = self.table.predict(weights[:, :-1])
        step += weights[:, -1][self.table.story.codes] * self.age
        step += self.table.by_row(self.day_lift) - self._log_odds
        return step

    def move_to(self, weights: Floats) -> float:
        """Take that step, and refit the lifts and the noise. Returns the step's typical length."""
        step = self.step_to(weights).clip(-_LONGEST_STEP, _LONGEST_STEP)
        length = np.sqrt(np.dot(step**2, self.variance) / (self.variance.sum() + 1e-12))
        lift = self._lifts(self.residual - self.variance * step)
        self._set(self._log_odds + step + self.table.by_row(lift - self.day_lift))
        self.day_lift = lift
        damped = self.table.by_row(self.day_weight) / (1 + self.variance)  # huge counts count once
        found, expected = np.dot(self.residual**2, damped), np.dot(self.variance, damped)
        self.noise = max(1.0, float((found + 10) / (expected + 10)))
        return float(length)

    def _lifts(self, residual: Floats) -> Floats:
        """A weekend lifts every story. A steady trend is left to the ages, which carry it on."""
        information = self.table.per_day(self.variance) + _DAY_RIDGE
        pull = self.table.per_day(residual) - _DAY_RIDGE * self.day_lift
        lift: Floats = self.day_lift + (pull / information).clip(-1, 1)
        line = np.vander(np.arange(len(lift)), 2)
        root = np.sqrt(information * self.day_weight)
        lift -= line @ np.linalg.lstsq(line * root[:, None], lift * root)[0]
        return lift

    def _set(self, log_odds: Floats) -> None:
        rate = 1 / (1 + np.exp(-self.overall - log_odds))
        expected = self.table.shows * rate
        self._log_odds = log_odds
        self.variance, self.residual = expected * (1 - rate), self.table.finishes - expected
