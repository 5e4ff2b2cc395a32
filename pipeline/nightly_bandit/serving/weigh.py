"""Weigh: from scores to the exact probability of showing each candidate.

Every function works along the last axis, on one visit or on a batch. Inside, arrays are
transposed, so that a figure for each visit broadcasts; for one visit it is a plain number.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nightly_bandit.categorical import Bools, Floats
from nightly_bandit.fitted import Model
from nightly_bandit.serving.score import Scores

TIE = 1e-12
MOST_PER_STORY = 0.1  # for one that does not lead, the random bucket included
TRIAL_SHARE = 0.007  # 20,000 offers then give 140 shows: 100, with three deviations to spare

_total, _highest = np.add.reduce, np.maximum.reduce


@dataclass(frozen=True)
class Exploration:
    budget: float  # the most probability off the leader, the random bucket's included
    random_share: float

    @cached_property
    def bucket(self) -> float:
        """The bucket shrinks to fit a lower budget, and so stays uniform."""
        return min(self.random_share, self.budget)


class Plan(NamedTuple):
    probabilities: Floats  # the bucket included
    leaders: Bools
    offered: Bools  # false for padding
    bucket: float

    @property
    def inside_bucket(self) -> Floats:
        return evenly(self.offered)

    @property
    def outside_bucket(self) -> Floats:
        """What a visit outside the bucket draws from."""
        if self.bucket == 1:
            return self.probabilities
        offered = self.offered.T
        rest = self.probabilities.T - offered * (self.bucket / _count(offered))
        outside: Floats = (rest / (1 - self.bucket)).T
        return outside


def best(values: Floats) -> Bools:
    """Which entries tie for the highest."""
    tied: Bools = (values.T >= _highest(values.T) - TIE).T
    return tied


def evenly(among: Bools) -> Floats:
    shares: Floats = (among.T / _count(among.T)).T
    return shares


def weigh(scores: Scores, model: Model, exploration: Exploration) -> Plan:
    if model.kind == "disjoint" or not model.alpha:
        wanted = evenly(best(scores.mean + model.alpha * scores.width))
        return within_budget(wanted, scores.mean, exploration)

    mean, bucket = scores.mean.T, exploration.bucket
    behind = _highest(mean) - mean
    leaders, offered = behind <= TIE, behind < np.inf
    others, at_random = offered ^ leaders, bucket / _count(offered)
    # A candidate gains as its upper bound passes the leader's mean, measured in its own widths.
    wanted = (model.alpha - behind / scores.width.T) * model.pace
    owed = scores.on_trial.T * _at_least_0(TRIAL_SHARE - at_random)
    np.maximum(wanted, owed, out=wanted)
    np.minimum(wanted, _at_least_0(MOST_PER_STORY - at_random), out=wanted)
    wanted *= others
    return _plan(wanted, leaders, offered, exploration, owed)


def within_budget(wanted: Floats, mean: Floats, exploration: Exploration) -> Plan:
    """Add the random bucket, and hand the leaders whatever `wanted` spends past the budget."""
    leaders = best(mean).T
    others = wanted.T * (1 - exploration.bucket)
    others[leaders] = 0
    return _plan(others, leaders, mean.T > -np.inf, exploration)


def _plan(
    wanted: Floats,
    leaders: Bools,
    offered: Bools,
    exploration: Exploration,
    owed: Floats | None = None,
) -> Plan:
    """`wanted` is what each candidate but the leaders asks for, on top of the bucket."""
    bucket, leading = exploration.bucket, _count(leaders)
    at_random = bucket / _count(offered)
    room = (exploration.budget - bucket + at_random * leading) * (1 - TIE)
    spent = _total(wanted)
    if np.count_nonzero(spent > room):
        if owed is not None:  # trials are cut last
            owed = np.minimum(owed, wanted)
            wanted = owed + _cut(wanted - owed, _at_least_0(room - _total(owed)))
        wanted = _cut(wanted, room)
        spent = _total(wanted)
    wanted += leaders * (_at_least_0(1 - bucket - spent) / leading)
    wanted += offered * at_random
    return Plan(wanted.T, leaders.T, offered.T, bucket)


def _cut(wanted: Floats, room: Floats) -> Floats:
    cut: Floats = wanted * np.minimum(1, room / np.maximum(_total(wanted), 1e-300))
    return cut


def _count(flags: Bools) -> Floats:
    return int(np.count_nonzero(flags)) if flags.ndim == 1 else _total(flags, dtype=float)  # type: ignore[return-value]


def _at_least_0(value: Floats) -> Floats:
    """Unlike `np.maximum`, this costs next to nothing on a plain number."""
    return (value + abs(value)) / 2
