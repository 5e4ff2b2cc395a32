"""Weigh: from scores to the exact probability of showing each candidate.

Every function works along the last axis, on one visit or on a batch.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nightly_bandit.categorical import Bools, Floats
from nightly_bandit.fitted import Model
from nightly_bandit.serving.score import Scores

TIE = 1e-12


@dataclass(frozen=True)
class Exploration:
    budget: float  # the most probability off the leader, the random bucket's included
    random_share: float

    @property
    def bucket(self) -> float:
        """The bucket shrinks to fit a lower budget, and so stays uniform."""
        return min(self.random_share, self.budget)


class Plan(NamedTuple):
    probabilities: Floats  # the bucket included
    outside_bucket: Floats  # what a visit outside the bucket draws from
    inside_bucket: Floats
    leaders: Bools


def best(values: Floats) -> Bools:
    """Which entries tie for the highest."""
    return values >= values.max(axis=-1, keepdims=True) - TIE


def evenly(among: Bools) -> Floats:
    return among / among.sum(axis=-1, keepdims=True)


def weigh(scores: Scores, model: Model, exploration: Exploration) -> Plan:
    wanted = evenly(best(scores.mean + model.alpha * scores.width))
    return within_budget(wanted, scores.mean, exploration)


def within_budget(wanted: Floats, mean: Floats, exploration: Exploration) -> Plan:
    """Add the random bucket, and hand the leaders whatever `wanted` spends past the budget."""
    bucket, leaders, uniform = exploration.bucket, best(mean), evenly(mean > -np.inf)
    others = wanted * ~leaders
    spent = others.sum(axis=-1, keepdims=True) * (1 - bucket)
    room = exploration.budget - bucket * (uniform * ~leaders).sum(axis=-1, keepdims=True)
    others *= np.minimum(1, room * (1 - TIE) / np.maximum(spent, TIE))
    outside = others + evenly(leaders) * (1 - others.sum(axis=-1, keepdims=True))
    return Plan((1 - bucket) * outside + bucket * uniform, outside, uniform, leaders)
