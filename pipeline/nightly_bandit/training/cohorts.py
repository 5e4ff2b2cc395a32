"""Which stories have weights of their own, and which share those of a cohort.

A story with a few hundred shows can measure its overall level, but not how that varies by reader.
In a large catalogue such stories are grouped by their features, and each keeps only an offset.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from nightly_bandit.data.categorical import Bools, Categorical, Floats, Ints, group_rows
from nightly_bandit.policy.model import StoryEncoder
from nightly_bandit.training import constants
from nightly_bandit.training.components import SumOfSquares
from nightly_bandit.training.story_features import entries_by_feature
from nightly_bandit.training.table import rank_by_shows


@dataclass(frozen=True)
class Units:
    """A unit is one story or one cohort."""

    of_story: Ints  # [stories]
    share: Floats  # [stories]: of its unit's shows
    f: Floats  # [units, entries of f]: the features of its stories, averaged over their shows

    @property
    def own_scale(self) -> Floats:
        """[units]: the variance of its stories' average own weights, beside one story's."""
        return np.bincount(self.of_story, self.share**2, len(self.f)).astype(float)

    @property
    def is_alone(self) -> Bools:
        """[stories]: whether it is its unit's only one."""
        alone: Bools = np.bincount(self.of_story)[self.of_story] == 1
        return alone

    @property
    def has_cohorts(self) -> bool:
        return len(self.f) < len(self.of_story)


class Offsets:
    """The posterior of each story's level beside its unit's."""

    def __init__(self, units: Units) -> None:
        self.mean: Floats = np.zeros(len(units.of_story))
        self.variance: Floats = np.zeros(len(units.of_story))
        self._prior_scale = 1 - units.share  # a story that is all of its unit needs no offset
        self._prior_variance = constants.OWN_LEVEL_SD**2

    def refit(self, gradient: Floats, information: Floats) -> Floats:
        """One Newton step for each story, which is returned, and MacKay's update of the prior."""
        before = self.mean
        prior = self._prior_variance * self._prior_scale
        self.variance = prior / (1 + prior * information)
        self.mean = self.variance * (gradient + information * before)

        squares = SumOfSquares(
            total=float(np.sum(self.mean**2 / self._prior_scale.clip(1e-9))),
            degrees_of_freedom=float(self.variance @ information),
        )
        self._prior_variance = squares.variance(constants.OWN_LEVEL_SD**2)
        return self.mean - before


def choose_units(
    shows: Floats, f: Floats, encoder: StoryEncoder, matched: Collection[str], own_size: int
) -> Units:
    """`matched` names the context features, and `own_size` is the number of a unit's weights."""
    room = max(constants.MOST_CELLS // own_size**2, constants.BUSIEST_STORIES // 4)
    unit: Ints = np.arange(len(shows))
    if len(shows) > min(constants.SMALL_CATALOGUE, room):
        busy = _busy(shows, room // 2)
        unit[busy] = np.arange(busy.sum())
        cohorts = _cohorts(f[~busy], encoder, matched, min(constants.MOST_COHORTS, room // 2))
        unit[~busy] = busy.sum() + cohorts
    counted = shows + 1e-9  # a story may be listed with no shows
    share = counted / np.bincount(unit, counted)[unit]
    average = np.zeros((unit.max(initial=-1) + 1, f.shape[1]))
    np.add.at(average, unit, share[:, None] * f)
    return Units(unit, share, average)


def _busy(shows: Floats, most: int) -> Bools:
    place = rank_by_shows(shows)
    is_busy: Bools = (place < constants.BUSIEST_STORIES) | (shows >= constants.BUSY_SHOWS)
    return is_busy & (place < most)


def _cohorts(f: Floats, encoder: StoryEncoder, matched: Collection[str], most: int) -> Ints:
    """Split by one feature after another, for as long as the cohorts stay few enough."""
    entries = entries_by_feature(encoder)

    def priority(name: str) -> tuple[bool, int, bool]:
        """Those that readers have too, then those with few entries, and labels before numbers."""
        return name not in matched, len(entries[name]), name in encoder.knots

    cohort: Ints = np.zeros(len(f), np.intp)
    for name in sorted(entries, key=priority):
        columns = f[:, entries[name]]
        level = np.where(columns.any(axis=1), columns.argmax(axis=1) + 1, 0)
        so_far = Categorical(range(most), cohort)
        by_level = Categorical(range(len(entries[name]) + 1), level)
        examples, split = group_rows([so_far, by_level], len(f))
        if len(examples) <= most:
            cohort = split
    return cohort
