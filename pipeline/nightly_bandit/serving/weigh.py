"""Weigh: from scores to the exact probability of showing each candidate.

Every function works along the last axis, on one visit or on a batch. Inside, arrays are
transposed, so that a figure for each visit broadcasts; for one visit it is a plain number.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nightly_bandit.categorical import Bools, Floats
from nightly_bandit.fitted import Model
from nightly_bandit.serving.score import Scores

TIE = 1e-12
MOST_PER_STORY = 0.1  # for one that does not lead, the random bucket included
TRIAL_SHARE = 0.007  # 20,000 offers then give 140 shows: 100, with three deviations to spare

_WHOLE = 1 + 1e-14  # shares that sum to 1, give or take rounding
_total, _highest = np.add.reduce, np.maximum.reduce


@dataclass(frozen=True)
class Exploration:
    budget: float  # the most probability off the leader, the random bucket's included
    random_share: float

    @cached_property
    def bucket(self) -> float:
        """The bucket shrinks to fit a lower budget, and so stays uniform."""
        return min(self.random_share, self.budget)

    @cached_property
    def stretch(self) -> float:
        """From a share of all visits to a share of those outside the bucket."""
        return 1 / (1 - self.bucket) if self.bucket < 1 else 0.0


class Plan(NamedTuple):
    outside_bucket: Floats  # what a visit outside the bucket draws from
    leaders: Bools
    offered: Bools  # false for padding
    bucket: float

    @property
    def inside_bucket(self) -> Floats:
        return evenly(self.offered)

    @property
    def probabilities(self) -> Floats:
        """The bucket included. Worked out on each use."""
        offered = self.offered.T
        at_random = offered * (self.bucket / _count(offered))
        both: Floats = self.outside_bucket.T * (1 - self.bucket) + at_random
        return both.T

    def propensity(self, candidate: int) -> float:
        """One entry of a single visit's `probabilities`, for a fraction of the cost."""
        at_random: float = self.bucket / _count(self.offered)
        return self.outside_bucket.item(candidate) * (1 - self.bucket) + at_random


def best(values: Floats) -> Bools:
    """Which entries tie for the highest."""
    values = _turned(values)
    tied: Bools = np.greater_equal(values, _highest(values) - TIE)
    return tied.T


def evenly(among: Bools) -> Floats:
    shares: Floats = among.T / _count(among.T)
    return shares.T


def weigh(scores: Scores, model: Model, exploration: Exploration) -> Plan:
    if model.kind == "disjoint" or not model.alpha:
        wanted = evenly(best(scores.mean + model.alpha * scores.width))
        return within_budget(wanted, scores.mean, exploration)

    mean = _turned(scores.mean)
    behind = _highest(mean) - mean
    leaders, offered = behind <= TIE, behind < np.inf
    at_random, stretch = exploration.bucket / _count(offered), exploration.stretch
    # A candidate gains as its upper bound passes the leader's mean, counted in its own widths.
    wanted = model.alpha - behind / (_turned(scores.width) + 1e-100)
    wanted *= MOST_PER_STORY * stretch
    owed = _turned(scores.on_trial) * _at_least_0((TRIAL_SHARE - at_random) * stretch)
    most = _at_least_0((MOST_PER_STORY - at_random) * stretch)
    wanted = np.minimum(np.maximum(wanted, owed), most)
    wanted *= offered ^ leaders
    return _plan(wanted, owed, leaders, offered, at_random, exploration)


def within_budget(wanted: Floats, mean: Floats, exploration: Exploration) -> Plan:
    """Add the random bucket, and hand the leaders whatever `wanted` spends past the budget."""
    mean = _turned(mean)
    leaders, offered = best(mean.T).T, mean > -np.inf
    at_random = exploration.bucket / _count(offered)
    return _plan(_turned(wanted) * ~leaders, 0.0, leaders, offered, at_random, exploration)


def _plan(
    wanted: Floats,
    owed: Floats | float,
    leaders: Bools,
    offered: Bools,
    at_random: Floats | float,
    exploration: Exploration,
) -> Plan:
    """`wanted` is what each candidate but the leaders asks for. The `owed` part is cut last."""
    bucket, leading, spent = exploration.bucket, _count(leaders), _total(wanted)
    room: Any = _WHOLE
    if exploration.budget < 1:
        allowed = (exploration.budget - bucket + at_random * leading) * exploration.stretch
        room -= _at_least_0(room - allowed * (1 - TIE))  # rounding must not pass the budget
    if np.count_nonzero(spent > room):
        owed = np.minimum(owed, wanted)
        kept = _cut(owed, room)
        wanted = kept + _cut(wanted - owed, _at_least_0(room - _total(kept)))
        spent = _total(wanted)
    np.copyto(wanted, _at_least_0(1 - spent) / leading, where=leaders)
    return Plan(wanted.T, leaders.T, offered.T, bucket)


def _cut(wanted: Floats, room: Floats) -> Floats:
    cut: Floats = wanted * np.minimum(1, room / (_total(wanted) + 1e-300))
    return cut


def _turned(values: Floats) -> Floats:
    return values if values.ndim == 1 else np.ascontiguousarray(values.T)


def _count(flags: Bools) -> Any:
    return int(np.count_nonzero(flags)) if flags.ndim == 1 else _total(flags, dtype=np.int32)


def _at_least_0(value: Any) -> Any:
    """Unlike `np.maximum`, this costs next to nothing on a plain number."""
    return (value + abs(value)) / 2
