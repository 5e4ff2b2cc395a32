"""The score test for many small effects at once: are the residuals larger than chance gives?

A residual `r` has the variance `v` by chance. With effects of variance `s`, `E[r^2] = v + s v^2`.
With none, `r^2` has a variance of about `2 v^2 + v`.
"""

from typing import NamedTuple

from nightly_bandit.data.categorical import Floats
from nightly_bandit.training import constants


def damping(variance: Floats) -> Floats:
    """A weight for a residual, so that a huge count is one measurement, however exact."""
    return 1 / (1 + constants.TYPICAL_EFFECT_VARIANCE * variance)


class Excess(NamedTuple):
    """The damped `r^2 - v`, summed over the last axis."""

    total: Floats
    chance_variance: Floats  # of that total, if there are no effects

    @staticmethod
    def of(residual: Floats, variance: Floats) -> "Excess":
        weight = damping(variance) ** 2
        return Excess(
            total=(weight * (residual**2 - variance)).sum(axis=-1),
            chance_variance=(weight**2 * (2 * variance**2 + variance)).sum(axis=-1).clip(0),
        )
