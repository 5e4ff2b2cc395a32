"""Confidence bounds on the mean of importance-weighted terms.

The normal bound, mean + z sqrt(S) / n with S the sum of squared deviations, fails when large
weights are rare: the sample then holds no trace of the visits that matter most. So each bound
allows for `k` unseen visits at `e` above the mean, the most that the logging policy permits:

    mean + (k e + z sqrt(S + k e^2)) / n

On large logs this comes to the normal bound. It is this project's own, and has no proof:
`benchmarks/coverage.py` measures it. A lower bound is minus the upper bound on minus the term.
"""

from typing import NamedTuple

import numpy as np

from nightly_bandit.data.categorical import Floats

Z_95 = 1.959964
# Shares of the bounded term to try. They crowd toward 1, where the margin changes fastest.
_SHARES = np.r_[np.linspace(0, 0.9, 19), 1 - np.geomspace(0.07, 1e-4, 12), 1]


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    def __neg__(self) -> "Interval":
        return Interval(0 - self.value, 0 - self.high, 0 - self.low)  # never -0.0


class Moments:
    """Running sums of a few terms for each visit. A `mix` is a linear combination of the terms."""

    def __init__(self, terms: int) -> None:
        self.count = 0.0
        self.sums = np.zeros(terms)
        self.products = np.zeros((terms, terms))

    def add(self, terms: Floats, repeats: Floats) -> None:
        """`terms` is [terms, rows], and a row stands for `repeats` visits."""
        self.count += float(repeats.sum())
        self.sums += terms @ repeats
        self.products += (terms * repeats) @ terms.T

    def absorb(self, other: "Moments") -> None:
        self.count += other.count
        self.sums += other.sums
        self.products += other.products

    def mean(self, mix: Floats) -> float:
        return float(mix @ self.sums / self.count)

    def squared_deviations(self, mixes: Floats) -> Floats:
        """S, for one mix or for each row of several."""
        scatter = self.products - np.outer(self.sums, self.sums) / self.count
        squares: Floats = np.maximum(((mixes @ scatter) * mixes).sum(axis=-1), 0)
        return squares

    def margin(
        self, mixes: Floats, extreme: Floats | float, z: float = Z_95, unseen: int = 1
    ) -> Floats:
        """(k e + z sqrt(S + k e^2)) / n"""
        deviation = np.sqrt(self.squared_deviations(mixes) + unseen * extreme**2)
        margin: Floats = (unseen * extreme + z * deviation) / self.count
        return margin


def upper_bound(moments: Moments, mix: Floats, ceiling: float) -> float:
    """For a term that never passes `ceiling`."""
    mean = moments.mean(mix)
    return mean + float(moments.margin(mix, extreme=max(ceiling - mean, 0)))


def blended_upper_bound(
    moments: Moments, mix: Floats, extreme: float, bounded: Floats, ceiling: float
) -> float:
    """For two terms with one expectation: `mix` may jump by `extreme`, `bounded` has a ceiling.

    Any blend (1 - s) mix + s bounded has that expectation too, and jumps by (1 - s) extreme. This
    takes the blend with the least margin. The lowest bound would be the luckiest, and miss often.
    """
    blends = np.outer(1 - _SHARES, mix) + np.outer(_SHARES, bounded)
    extremes = np.maximum((1 - _SHARES) * extreme, ceiling - moments.mean(mix))
    margins = moments.margin(blends, extremes)
    return moments.mean(blends[margins.argmin()]) + float(margins.min())
