"""Finishes as weighted least squares on the log-odds: the ridge systems of one Newton step."""

import numpy as np

from nightly_bandit.categorical import Floats
from nightly_bandit.model.joint import Systems
from nightly_bandit.model.table import Table

_LONGEST_STEP = 2.0  # in log-odds: Newton's method overshoots far from the answer


class Logistic:
    """Holds the log-odds of every row, around which the likelihood is taken to be quadratic.

    Weights are measured from `overall`. Their last entry multiplies the weeks since the story's
    first show in the window.
    """

    def __init__(self, table: Table) -> None:
        self.table, story = table, table.story
        self.first_shown = np.zeros(len(story.values), table.days_ago.dtype)  # days ago
        np.maximum.at(self.first_shown, story.codes, table.days_ago)
        self.age = (self.first_shown[story.codes] - table.days_ago) / 7
        self.age_tomorrow = (self.first_shown + 1) / 7
        self.noise = 1.0

        rate = (table.finishes.sum() + 0.5) / (table.shows.sum() + 1)
        self.overall = float(np.log(rate / (1 - rate)))
        pull = 2 / (rate * (1 - rate))
        rates = (story.total(table.finishes) + pull * rate) / (story.total(table.shows) + pull)
        self._set(np.log(rates / (1 - rates))[story.codes] - self.overall)

    def move_to(self, weights: Floats) -> float:
        """Step toward the log-odds that `weights` give. Returns how far that was, on average."""
        step = self.table.predict(weights[:, :-1])
        step += weights[:, -1][self.table.story.codes] * self.age
        step -= self._log_odds
        self._set(self._log_odds + step.clip(-_LONGEST_STEP, _LONGEST_STEP))
        damped = 1 / (1 + self.variance)  # so that a few huge counts do not speak for all
        found, expected = np.dot(self.residual**2, damped), np.dot(self.variance, damped)
        self.noise = max(1.0, float((found + 10) / (expected + 10)))
        return float(np.sqrt(np.dot(step**2, self.variance) / (self.variance.sum() + 1e-12)))

    def systems(self, row_weight: Floats | float = 1.0) -> Systems:
        table, scale = self.table, row_weight / self.noise
        weight = self.variance * scale
        response = weight * self._log_odds + self.residual * scale
        aged = weight * self.age
        gram = np.zeros((len(table.story.values), table.size + 1, table.size + 1))
        moment, by_age = table.add_sums(weight, gram[:, :-1, :-1], response, aged)
        gram[:, -1, :-1] = gram[:, :-1, -1] = by_age
        gram[:, -1, -1] = table.story.total(aged * self.age)
        return Systems(gram, np.column_stack([moment, table.story.total(response * self.age)]))

    def _set(self, log_odds: Floats) -> None:
        rate = 1 / (1 + np.exp(-self.overall - log_odds))
        expected = self.table.shows * rate
        self._log_odds = log_odds
        self.variance, self.residual = expected * (1 - rate), self.table.finishes - expected
