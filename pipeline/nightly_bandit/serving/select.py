"""Select: draw one candidate from a plan."""

from hashlib import blake2b
from random import SystemRandom
from struct import Struct

import numpy as np

from nightly_bandit.categorical import Bools, Floats, Ints
from nightly_bandit.features import as_text
from nightly_bandit.serving.weigh import Plan

random = SystemRandom().random  # forked or seeded workers must not draw alike
_TWO_WORDS = Struct("<QQ")


def draws(key: object) -> tuple[float, float]:
    """Two uniform numbers in [0, 1) that depend only on the key: for the bucket, and the story."""
    if key is None:
        return random(), random()
    digest = blake2b(as_text(key).encode(), digest_size=16, person=b"nightly-bandit").digest()
    first, second = _TWO_WORDS.unpack(digest)
    return (first >> 11) / 2**53, (second >> 11) / 2**53


def pick(probabilities: Floats, draw: Floats | float) -> Ints:
    """The index at which the running total passes `draw`; never one of probability 0."""
    total = probabilities.cumsum(axis=-1).T
    chosen: Ints = (total > draw * total[-1]).argmax(axis=0)
    return chosen


def select(plan: Plan, in_bucket: Bools, draw: Floats) -> Ints:
    """The chosen candidate of each visit in a batch."""
    return pick(np.where(in_bucket[:, None], plan.inside_bucket, plan.outside_bucket), draw)
