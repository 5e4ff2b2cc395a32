"""A first look at a context feature with many values: do stories do better with some of them?

It decides how the feature is encoded, before any model is fitted. A (level, story) has the residual
`r = finishes - shows p` and the variance `v = shows p (1 - p)`, where `p` is the story's own rate.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nightly_bandit.data.categorical import Categorical, Floats, Ints
from nightly_bandit.training import constants
from nightly_bandit.training.score_test import Excess, damping
from nightly_bandit.training.table import Table, rank_by_shows

_STORIES = 64  # the busiest are told apart, and the rest count as one
_EM_STEPS = 30


@dataclass(frozen=True)
class LevelEffects:
    """Alternate days are kept apart, as two halves of the window."""

    residual: Floats  # [halves, levels, stories]
    variance: Floats

    @staticmethod
    def of(table: Table, level: Ints, levels: int) -> "LevelEffects":
        """`level` is each row's, or `levels` for a row that is of none of them."""
        story = rank_by_shows(table.story_shows).clip(max=_STORIES)
        shape = (2, levels + 1, _STORIES + 1)
        shows = np.zeros(shape)
        finishes = np.zeros(shape)
        for ago, rows in table.days():
            codes = level[rows] * shape[2] + story[table.story.codes[rows]]
            cell = Categorical(range(shape[1] * shape[2]), codes)
            shows[ago % 2] += cell.total(table.shows[rows]).reshape(shape[1:])
            finishes[ago % 2] += cell.total(table.finishes[rows]).reshape(shape[1:])
        shows = shows[:, :-1]
        finishes = finishes[:, :-1]
        rate = (finishes.sum(axis=(0, 1)) + 0.5) / (shows.sum(axis=(0, 1)) + 1)
        return LevelEffects(finishes - shows * rate, shows * rate * (1 - rate))

    @property
    def are_clear(self) -> bool:
        standard_error = np.sqrt(1 + self._excess.chance_variance.sum())
        return bool(self._excess.total.sum() > constants.CHANGE_Z * standard_error)

    @property
    def neighbours_correlation(self) -> float:
        """Between the effects of levels that are next to each other, by the method of moments."""
        variance = self.variance.sum(axis=0)
        r = self.residual.sum(axis=0) * damping(variance)
        v = variance * damping(variance)
        effect_covariance = np.sum(r[1:] * r[:-1]) / (np.sum(v[1:] * v[:-1]) + 1e-12)
        effect_variance = self._excess.total.sum() / np.sum(v**2)
        return float(effect_covariance / effect_variance)

    def clusters(self) -> tuple[Ints, Ints]:
        """Group the levels that like the same stories: EM for a mixture of effects `m[k, story]`.

            log p(level | k) = sum over stories of (r m - v m^2 / 2)

        Returns each level's cluster, and for each half the clusters by the other half alone. The
        fit must train on the second: a level's own luck would pass for its cluster's taste.
        """
        residual = self.residual.sum(axis=0)
        variance = self.variance.sum(axis=0)
        rng = np.random.default_rng(0)
        membership = rng.dirichlet(np.ones(constants.LEVEL_CLUSTERS), len(residual))
        for _ in range(_EM_STEPS):
            precision = membership.T @ variance + 1 / constants.TYPICAL_EFFECT_VARIANCE
            effects = membership.T @ residual / precision
            fit = _log_likelihood(residual, variance, effects)
            membership = np.exp(fit - fit.max(axis=1, keepdims=True))
            membership /= membership.sum(axis=1, keepdims=True)
        by_half = _log_likelihood(self.residual, self.variance, effects).argmax(axis=2)
        return membership.argmax(axis=1), by_half[::-1]

    @cached_property
    def _excess(self) -> Excess:
        return Excess.of(self.residual.sum(axis=0), self.variance.sum(axis=0))


def _log_likelihood(residual: Floats, variance: Floats, effects: Floats) -> Floats:
    return residual @ effects.T - variance @ effects.T**2 / 2
