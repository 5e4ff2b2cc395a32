"""Weigh: from scores to the exact probability of showing each candidate.

Every function takes one visit or a batch, with the candidates along the last axis. With K
candidates, of which L lead, and a random bucket that takes the share b of all visits:

1. The bucket gives every candidate b / K.
2. A candidate that does not lead wants some more, and one on trial is owed some of that.
3. What is wanted is cut to fit the budget, what is owed last.
4. The leaders share the rest evenly.
"""

from typing import NamedTuple

import numpy as np

from nightly_bandit.data.categorical import Bools, Floats
from nightly_bandit.policy.arrays import PerVisit, highest, total
from nightly_bandit.policy.model import Model
from nightly_bandit.policy.score import Scores

TIE = 1e-12  # means closer than this differ only by rounding
MOST_PER_STORY = 0.1  # for one that does not lead, the random bucket included
TRIAL_OFFERS = 20_000  # the promise to a new story: by this many offers...
TRIAL_SHOWS = 100  # ...it has had this many shows
TRIAL_SHARE = 0.007  # those offers then give 140 shows, which leaves three deviations to spare

_TINY = 1e-100  # added to a divisor that may be 0


class Exploration(NamedTuple):
    budget: float  # the most probability off the leaders, the random bucket's included
    random_share: float


class Plan(NamedTuple):
    outside_bucket: Floats  # what a visit outside the random bucket draws from
    leaders: Bools
    offered: Bools  # false for padding
    bucket: float  # the random bucket's share of visits

    @property
    def probabilities(self) -> Floats:
        """The bucket included. Worked out on each use."""
        return overall(self)


def best(values: Floats) -> Bools:
    """Which candidates tie for the highest value. Of means, these are the leaders."""
    tied: Bools = values >= highest(values) - TIE
    return tied


def evenly(among: Bools) -> Floats:
    shares: Floats = among / total(among)
    return shares


def overall(plan: Plan) -> Floats:
    return plan.outside_bucket * (1 - plan.bucket) + evenly(plan.offered) * plan.bucket


def bucket_share(exploration: Exploration) -> float:
    """The bucket shrinks to fit a lower budget, and so stays uniform."""
    return min(exploration.random_share, exploration.budget)


def weigh(scores: Scores, model: Model, exploration: Exploration) -> Plan:
    return plan_for(scores, model.alpha, model.is_hybrid, exploration)


def plan_for(scores: Scores, alpha: float, spread: bool, exploration: Exploration) -> Plan:
    """With `spread`, each candidate gains by its upper bound; without, the highest takes all."""
    mean, width, on_trial = scores
    if not (spread and alpha):
        return within_budget(evenly(best(mean + alpha * width)), mean, exploration)

    offered = mean > -np.inf
    from_bucket = bucket_share(exploration) / total(offered)
    # A candidate gains as its upper bound passes the leader's mean, counted in its own widths.
    hope = MOST_PER_STORY * (alpha - (highest(mean) - mean) / (width + _TINY))
    owed = np.maximum(TRIAL_SHARE * on_trial * offered - from_bucket, 0.0)
    most = np.maximum(MOST_PER_STORY - from_bucket, 0.0)
    wanted = np.minimum(np.maximum(hope, owed), most)
    return cut_to_budget(wanted, np.minimum(owed, wanted), best(mean), offered, exploration)


def within_budget(shares: Floats, mean: Floats, exploration: Exploration) -> Plan:
    """Follow `shares` outside the random bucket, as far as the budget allows."""
    wanted = shares * (1 - bucket_share(exploration))
    return cut_to_budget(wanted, 0.0 * wanted, best(mean), mean > -np.inf, exploration)


def cut_to_budget(
    wanted: Floats, owed: Floats, leaders: Bools, offered: Bools, exploration: Exploration
) -> Plan:
    """`wanted` includes `owed`. Both are shares of all visits, on top of what the bucket gives."""
    bucket = bucket_share(exploration)
    owed = owed * ~leaders
    optional = wanted * ~leaders - owed

    bucket_off_leaders = bucket * (1 - total(leaders) / total(offered))
    room = (exploration.budget - bucket_off_leaders) * (1 - TIE)  # rounding must not pass it
    room = np.minimum(room, 1 - bucket) if exploration.budget < 1 else 1 - bucket
    owed_kept = part_that_fits(total(owed), room)
    optional_kept = part_that_fits(total(optional), room - total(owed))

    others = (owed * owed_kept + optional * optional_kept) / (1 - bucket + _TINY)
    rest = np.maximum(1 - total(others), 0.0)
    return Plan(others + evenly(leaders) * rest, leaders, offered, bucket)


def part_that_fits(asked: PerVisit, room: PerVisit) -> PerVisit:
    return np.minimum(np.maximum(room, 0.0) / (asked + _TINY), 1.0)
