"""Select: draw one candidate from a plan, for one visit or for each of a batch."""

import os
from hashlib import blake2b
from struct import unpack

from nightly_bandit.data.categorical import Floats
from nightly_bandit.data.features import as_text
from nightly_bandit.policy.arrays import (
    PerVisit,
    either,
    first,
    for_each_candidate,
    highest,
    running_total,
)
from nightly_bandit.policy.weigh import Plan, evenly

_HASH = blake2b(digest_size=8, person=b"nightly-bandit")


def draws(key: object) -> tuple[float, float]:
    """Two uniform numbers in [0, 1) that depend only on the key: for the bucket, and the story.

    >>> draws(17) == draws("17") != draws(18)
    True
    >>> draws("") != draws("") and draws(float("nan")) != draws(float("nan"))
    True
    """
    if text := as_text(key):
        keyed = _HASH.copy()
        keyed.update(text.encode())
        digest = keyed.digest()
    else:  # visits that lack an id must not all draw alike
        digest = os.urandom(8)  # not `random`, which forked or seeded workers share
    for_bucket, for_story = unpack("<II", digest)
    return for_bucket / 2**32, for_story / 2**32


def pick(probabilities: Floats, draw: PerVisit) -> PerVisit:
    """The place at which the running total passes `draw`; never one of probability 0."""
    so_far = running_total(probabilities)
    return first(so_far > for_each_candidate(draw) * highest(so_far))


def select(plan: Plan, in_bucket: PerVisit, draw: PerVisit) -> PerVisit:
    """The place of the candidate to show."""
    chances = either(for_each_candidate(in_bucket), evenly(plan.offered), plan.outside_bucket)
    return pick(chances, draw)
