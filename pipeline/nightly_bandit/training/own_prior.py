"""The prior of each unit's own weights, on the context and on its drift, and how it is learned."""

import numpy as np

from nightly_bandit.data.categorical import Bools, Floats, Ints
from nightly_bandit.training import components, constants
from nightly_bandit.training.components import Component, Placed, SumOfSquares
from nightly_bandit.training.context_features import ContextFeatures, EntryGroup
from nightly_bandit.training.posterior import Posterior
from nightly_bandit.training.time_effects import Drift, young_components

_LARGEST_JUMP = 2.0**2  # a variance; from a rate of 10% to 45%


class OwnPrior:
    """`K[u] = scale[u] K + diag(young[u]) + diag(jumps[u])`, where `K` is common to all units.

    `young` is the variance of a level that lasts only a story's first days: see `cold_start.py`.
    A jump is a step of one unit's drift that is far too long for the random walk, as when a story
    goes viral or collapses. Its variance makes that story's earlier days count for less.
    """

    def __init__(
        self,
        contexts: ContextFeatures,
        drift: Drift,
        scale: Floats,
        may_jump: Bools,
        young_entries: Ints,
        ridge: float | None,
    ) -> None:
        """`may_jump` is [units, steps]. A `ridge` fixes the variances of the context weights."""
        any_reader, *readers = contexts.groups
        self._level = _own(any_reader, constants.OWN_LEVEL_SD, ridge)
        self._readers = [_own(each, constants.OWN_CONTEXT_SD, ridge) for each in readers]
        self._context_size = contexts.size
        self._size = contexts.size + len(drift.starts)
        self._steps = np.arange(contexts.size, self._size)
        in_time = [Placed(component, self._steps) for component in drift.effect.components]
        self.placed = [self._level, *self._readers, *in_time]
        self._scale = scale
        self._may_jump = may_jump
        self.young = young_components("level")
        self._is_young = young_entries[..., None] == np.arange(self._size)  # [ages, units, d]
        self.jumps = np.zeros(may_jump.shape)

    def common_covariance(self) -> Floats:
        """K: [d, d]"""
        return components.covariance(self.placed, self._size)

    def covariances(self) -> Floats:
        """[units, d, d]"""
        each = self._scale[:, None, None] * self.common_covariance()
        diagonals = np.einsum("uii->ui", each)  # a view
        diagonals += np.tensordot([young.variance for young in self.young], self._is_young, 1)
        diagonals[:, self._steps] += self.jumps
        return each

    def of_new_story(self) -> Floats:
        """[context entries]: the variances on a story's first day."""
        variances = self.common_covariance().diagonal()[: self._context_size].copy()
        variances[0] += sum(young.variance for young in self.young)
        return variances

    def reader_variances(self) -> list[float]:
        return [each.component.variance for each in self._readers]

    def update(self, posterior: Posterior) -> float:
        """Returns the relative change in a story's own variance."""
        before = self._total_variance()
        gradient_squares = posterior.own_gradient.T @ (
            self._scale[:, None] * posterior.own_gradient
        )
        information = posterior.own_information(self._scale)
        self._pool_guesses(gradient_squares, information)
        components.update(self.placed, gradient_squares, information)
        self._update_young(posterior)
        return abs(float(np.log(self._total_variance() / before)))

    def update_jumps(self, posterior: Posterior) -> bool:
        """Automatic relevance determination of the steps. Returns whether any is new.

        Without its jump, a step has the gradient `q` and the information `s`. The jump with the
        highest marginal likelihood is `(q^2 - s) / s^2`. Its squared z-score `q^2 / s` is taken
        with Bernstein's correction, since one finish in a few shows is no rarity.
        """
        information = posterior.information[:, self._steps, self._steps].clip(1e-12)
        without_jump = 1 / (1 - self.jumps * information).clip(1e-9)
        q = posterior.own_gradient[:, self._steps] * without_jump
        s = information * without_jump
        squared_z = self._may_jump * q**2 / (s + abs(q) / 3)
        threshold = constants.CHANGE_Z**2
        has_jump = self.jumps > 0
        stays = has_jump & (squared_z > threshold / 2)  # lower, so that a jump does not flicker

        # One jump makes the steps beside it look long, and other stories' steps on the same day.
        untried = np.where(has_jump, 0, squared_z)
        is_clearest_of_unit = untried == untried.max(axis=1, keepdims=True)
        is_near_clearest_of_all = untried > untried.max(initial=0) / 4  # half its z-score
        is_new = (untried > threshold) & is_clearest_of_unit & is_near_clearest_of_all

        likeliest = ((q**2 - s) / s**2).clip(0, _LARGEST_JUMP)
        self.jumps = np.where(stays | is_new, likeliest, 0)
        return bool(is_new.any())

    def _update_young(self, posterior: Posterior) -> None:
        gradient_squares = np.tensordot(self._is_young, posterior.own_gradient**2, 2)
        information = np.einsum("aui,uii->a", self._is_young, posterior.information)
        for young in self.young:
            young.update(np.diag(gradient_squares), np.diag(information))

    def _pool_guesses(self, gradient_squares: Floats, information: Floats) -> None:
        """With few stories one context feature says little, so each is drawn toward them all."""
        learned = [each for each in self._readers if each.component.guess is not None]
        squares = [
            each.component.sum_of_squares(each.block(gradient_squares), each.block(information))
            for each in learned
        ]
        pooled = SumOfSquares(
            sum(each.total for each in squares),
            sum(each.degrees_of_freedom for each in squares),
        )
        for each in learned:
            each.component.guess = pooled.variance(constants.OWN_CONTEXT_SD**2)

    def _total_variance(self) -> float:
        return sum(each.component.variance for each in self.placed)


def _own(reader: EntryGroup, deviation: float, ridge: float | None) -> Placed:
    if ridge is None:
        component = Component.guessed(reader.name, reader.correlation, deviation)
    else:
        component = Component.fixed(reader.name, reader.correlation, 1 / ridge)
    return Placed(component, reader.entries)
