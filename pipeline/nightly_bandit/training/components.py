"""Variance components, learned by marginal likelihood.

A group of weights has the prior N(0, sum of variance * shape) over its components. With `q` the
gradient of the log likelihood at the posterior mode, and `S` the information that is left once the
prior is taken into account (both from `posterior.py`), the marginal likelihood is stationary where

    variance = (variance^2 q' shape q) / (variance trace(shape S))

That is the component's sum of squares over the number of weights that the data determine. Iterating
it is MacKay's (1992) update, which scikit-learn's `BayesianRidge` uses for one component.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nightly_bandit.data.categorical import Floats, Ints
from nightly_bandit.training import constants
from nightly_bandit.training.design import Factor


class SumOfSquares(NamedTuple):
    total: float
    degrees_of_freedom: float

    def variance(self, guess: float) -> float:
        """The update, drawn toward a guess where the data determine few weights."""
        weight = constants.GUESS_WEIGHT
        updated = (self.total + weight * guess) / (max(self.degrees_of_freedom, 0) + weight)
        return min(updated, constants.LARGEST_SD**2)


@dataclass
class Component:
    name: str
    shape: Floats  # [weights, weights]
    variance: float
    guess: float | None  # what the variance is drawn toward; None if it is fixed

    @staticmethod
    def fixed(name: str, shape: Floats, variance: float) -> "Component":
        return Component(name, shape, variance, guess=None)

    @staticmethod
    def guessed(name: str, shape: Floats, deviation: float) -> "Component":
        """One that starts at this deviation, and stays near it where the data say little."""
        return Component(name, shape, deviation**2, deviation**2)

    @staticmethod
    def doubted(name: str, shape: Floats, deviation: float) -> "Component":
        """One that starts at this deviation, and shrinks unless the data bear it out."""
        return Component(name, shape, deviation**2, constants.NARROW_SD**2)

    def sum_of_squares(self, gradient_squares: Floats, information: Floats) -> SumOfSquares:
        """From `q q'` and `S`, of this component's weights."""
        return SumOfSquares(
            self.variance**2 * float(np.vdot(self.shape, gradient_squares)),
            self.variance * float(np.vdot(self.shape, information)),
        )

    def update(self, gradient_squares: Floats, information: Floats) -> None:
        if self.guess is not None:
            self.variance = self.sum_of_squares(gradient_squares, information).variance(self.guess)


class Effect(NamedTuple):
    """Columns of the design, and the prior of their weights."""

    factor: Factor
    components: list[Component]


class Placed(NamedTuple):
    """A component, and which of a longer vector's weights it covers."""

    component: Component
    entries: Ints

    def block(self, matrix: Floats) -> Floats:
        block: Floats = matrix[np.ix_(self.entries, self.entries)]
        return block


def covariance(placed: Iterable[Placed], size: int) -> Floats:
    total = np.zeros((size, size))
    for component, entries in placed:
        total[np.ix_(entries, entries)] += component.variance * component.shape
    return total


def update(placed: Iterable[Placed], gradient_squares: Floats, information: Floats) -> None:
    for each in placed:
        each.component.update(each.block(gradient_squares), each.block(information))


def centred(shape: Floats, mass: Floats) -> Floats:
    """The shape of those weights less their average, in which each counts by its `mass`."""
    less_average = np.eye(len(mass)) - mass / max(mass.sum(), 1e-12)
    result: Floats = less_average @ shape @ less_average.T
    return result
