"""Off-policy estimates of a finish rate, from sums that add across days.

A visit in situation x showed story a with propensity p, and earned reward r. The target policy
would show it with probability pi(a|x), so its importance weight is w = pi(a|x) / p. With q a
reward model, the estimates over n visits are:

    IPS     sum(w r) / n                                      Horvitz and Thompson, 1952
    SNIPS   sum(w r) / sum(w)                                 Swaminathan and Joachims, 2015
    DR      sum(sum_b pi(b|x) q(x,b) + w (r - q(x,a))) / n    Dudik, Langford and Li, 2011

IPS is DR with q = 0, and SNIPS is DR with q constant at its own value. DR is unbiased for any q.
With q = 1 no large weight can raise a visit's term, and with q = 0 none can lower it, so these two
give the interval its upper and lower ends (`intervals.py`).

For the difference between two policies, pi is the difference of their probabilities. The
optimistic q is then 1 where pi > 0 and 0 elsewhere, and the pessimistic q is the reverse.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from nightly_bandit.data.categorical import Floats, Ints
from nightly_bandit.evaluation.intervals import Interval, Moments, blended_upper_bound, upper_bound

Estimator = Literal["ips", "snips", "dr"]
ESTIMATORS: tuple[Estimator, ...] = ("ips", "snips", "dr")

# The three DR terms that are summed: with the fitted, the optimistic and the pessimistic q.
DR, OPTIMISTIC, PESSIMISTIC = np.eye(3)
IPS = PESSIMISTIC  # of one policy
_MISSING_WEIGHT = OPTIMISTIC - PESSIMISTIC  # 1 - w, of one policy

# With these two, sound weights fail their check in about one simulated log in a thousand.
_ALARM_Z = 3.3
_ALARM_UNSEEN = 2


@dataclass(frozen=True)
class Sample:
    """Logged visits. A situation is a context with its candidates; equal visits share a row."""

    predicted: Floats  # [situations, places]: q, from 0 to 1
    choices: Floats  # [situations]: how many places hold a candidate
    situation: Ints  # [rows]
    place: Ints  # [rows]: of the shown story
    propensity: Floats  # [rows]: infinite for a visit that says nothing of other policies
    reward: Floats  # [rows]
    repeats: Floats  # [rows]

    def shown(self, each_place: Floats) -> Floats:
        return each_place[self.situation, self.place]

    @cached_property
    def residual(self) -> Floats:
        return self.reward - self.shown(self.predicted)

    @cached_property
    def highest_predicted(self) -> float:
        return float(self.predicted.max())

    @cached_property
    def least_propensity(self) -> float:
        """As a multiple of a uniform choice's."""
        return float((self.propensity * self.choices[self.situation]).min())


class Tally:
    """The evidence on one policy's finish rate, or on the difference between two."""

    def __init__(self) -> None:
        self.terms = Moments(3)
        self.weights = 0.0
        self.squared_weights = 0.0
        # The true value is from -most_lost to most_gained.
        self._most_gained = 0.0
        self._most_lost = 0.0
        # These four bound any visit's term. The first three are multiples of a uniform choice.
        self._highest_pi = 0.0
        self._lowest_pi = 0.0
        self._least_propensity = 1.0
        self._highest_q = 0.0

    def add(self, sample: Sample, pi: Floats, less_logged: bool = False) -> None:
        """`pi` is [situations, places]. With `less_logged`, the logged reward is subtracted."""
        gained = np.maximum(pi, 0).sum(axis=1)
        lost = gained - pi.sum(axis=1)
        direct = np.einsum("sp,sp->s", pi, sample.predicted)
        w = sample.shown(pi) / sample.propensity
        r = sample.reward

        dr = direct[sample.situation] + w * sample.residual
        optimistic = gained[sample.situation] + w * (r - (w > 0))
        pessimistic = -lost[sample.situation] + w * (r - (w < 0))
        terms = np.array([dr, optimistic, pessimistic])
        self._sum(terms - r if less_logged else terms, w, sample.repeats)

        self._most_gained = max(self._most_gained, gained.max())
        self._most_lost = max(self._most_lost, lost.max(), less_logged)
        self._highest_pi = max(self._highest_pi, (pi.max(axis=1) * sample.choices).max())
        self._lowest_pi = min(self._lowest_pi, (pi.min(axis=1) * sample.choices).min())
        self._least_propensity = min(self._least_propensity, sample.least_propensity)
        self._highest_q = max(self._highest_q, sample.highest_predicted)

    def add_logged(self, sample: Sample) -> None:
        """The policy that served the visits needs no weights."""
        self._sum(np.array([sample.reward] * 3), np.ones(len(sample.reward)), sample.repeats)
        self._most_gained = 1

    def absorb(self, other: "Tally") -> None:
        """As if its samples had been added here."""
        self.terms.absorb(other.terms)
        self.weights += other.weights
        self.squared_weights += other.squared_weights
        self._most_gained = max(self._most_gained, other._most_gained)
        self._most_lost = max(self._most_lost, other._most_lost)
        self._highest_pi = max(self._highest_pi, other._highest_pi)
        self._lowest_pi = min(self._lowest_pi, other._lowest_pi)
        self._least_propensity = min(self._least_propensity, other._least_propensity)
        self._highest_q = max(self._highest_q, other._highest_q)

    @property
    def visits(self) -> float:
        return self.terms.count

    @property
    def mean_weight(self) -> float:
        return self.weights / self.visits

    @property
    def effective_sample_size(self) -> float:
        """sum(w)^2 / sum(w^2)"""
        return self.weights**2 / self.squared_weights if self.squared_weights else 0.0

    @property
    def missing_weight(self) -> float:
        """How far the weights fall short of their known average."""
        return self.terms.mean(_MISSING_WEIGHT)

    @property
    def weights_are_off(self) -> bool:
        """Whether chance cannot explain `missing_weight`."""
        if self.missing_weight > 0:  # the largest weights may not have come up yet
            extreme = max(self._highest_pi, -self._lowest_pi) / self._least_propensity
        else:
            extreme = self._most_gained + self._most_lost
        margin = self.terms.margin(_MISSING_WEIGHT, extreme, _ALARM_Z, _ALARM_UNSEEN)
        return bool(abs(self.missing_weight) > margin + 1e-12)

    def estimate(self, estimator: Estimator, supported: bool = True) -> Interval:
        """With a 95% interval. `ips` and `snips` are for one policy, and `snips` needs a weight.

        Unless `supported`, some candidates may have had no chance, and the interval allows them
        any finish rate.
        """
        if estimator == "dr":
            return self._interval(DR, 0.0, self._highest_q, supported)
        q = self.terms.mean(IPS) / self.mean_weight if estimator == "snips" else 0.0
        return self._interval(q * OPTIMISTIC + (1 - q) * PESSIMISTIC, q, q, supported)

    def _interval(
        self, mix: Floats, lowest_q: float, highest_q: float, supported: bool
    ) -> Interval:
        terms = self.terms
        if supported and not self.weights_are_off:
            pi = np.array([self._lowest_pi, self._highest_pi])
            corrections = np.outer(pi / self._least_propensity, [1 - lowest_q, -highest_q])
            rise = corrections.max()  # of w (r - q), on any one visit
            fall = -corrections.min()
            high = blended_upper_bound(terms, mix, rise, OPTIMISTIC, self._most_gained)
            low = -blended_upper_bound(terms, -mix, fall, -PESSIMISTIC, self._most_lost)
        else:  # weights that average over 1 put the optimistic term below the pessimistic one
            both = (OPTIMISTIC, PESSIMISTIC)
            high = max(upper_bound(terms, each, self._most_gained) for each in both)
            low = -max(upper_bound(terms, -each, self._most_lost) for each in both)
        low, high = np.clip([low, high], 0.0 - self._most_lost, self._most_gained).tolist()
        value = terms.mean(mix)
        return Interval(value, min(low, value), max(high, value))

    def _sum(self, terms: Floats, w: Floats, repeats: Floats) -> None:
        self.terms.add(terms, repeats)
        self.weights += float(w @ repeats)
        self.squared_weights += float(w**2 @ repeats)
