"""A story's first days, when a ranker knows little of it.

Its rank and score then say less, so more is left for its own level and its features to explain.
Carried on past the day when the ranker catches up, that part would be counted twice. The day is not
known: each candidate age has a variance of its own, and those that explain nothing shrink.
"""

import numpy as np

from nightly_bandit.data.categorical import Floats, Ints
from nightly_bandit.training import constants
from nightly_bandit.training.cohorts import Units
from nightly_bandit.training.components import Effect
from nightly_bandit.training.context_features import ContextFeatures
from nightly_bandit.training.design import Factor, side_by_side
from nightly_bandit.training.story_features import Match
from nightly_bandit.training.time_effects import Age, Drift, young_components

_MOST_IN_COMMON = 3  # levels, between one story and one reader


def young_entries(age: Age, drift: Drift, units: Units, context_size: int) -> Ints:
    """[young ages, units]: the own weight that a level lasting up to that age adds to, or -1.

    While the story is still that young tomorrow it is the intercept, and after that the step of its
    drift on the night when it ceased to be.
    """
    days_ago = age.first_shown - np.array(constants.YOUNG_DAYS)[:, None]  # [young ages, stories]
    step = np.searchsorted(drift.starts, days_ago)
    entry = np.where(days_ago < 0, 0, context_size + step)
    applies = units.is_alone & ~age.is_older & (step < len(drift.starts))
    entries = np.full((len(constants.YOUNG_DAYS), len(units.f)), -1)
    entries[:, units.of_story] = np.where(applies, entry, -1)
    return entries


class YoungMatch:
    """An addition to a match weight, such as "same language", while a story is young."""

    def __init__(
        self, match: Match, age: Age, units: Units, contexts: ContextFeatures, unit: Ints
    ) -> None:
        """`unit` is each row's."""
        self._match = match
        self._age = age
        self._units = units
        number = 1 + contexts.names.index(match.name)
        readers = contexts.factors[number]
        columns = match.context_entry - side_by_side(contexts.factors)[number].start

        has_level = np.zeros((len(units.f), len(columns)))
        alone = units.of_story[units.is_alone]
        has_level[alone] = units.f[np.ix_(alone, match.story_entry)]
        in_common = (has_level @ readers.basis[:, columns].T).clip(max=_MOST_IN_COMMON)
        by_age = age.effect.factor
        first_code = (in_common * len(by_age.basis)).astype(np.int16)
        codes = first_code[unit, readers.codes] + by_age.codes
        counts = range(int(in_common.max(initial=0)) + 1)
        basis = np.vstack([count * age.young_basis for count in counts])
        self.effect = Effect(Factor(codes, basis), young_components(f"same {match.name}"))

    def add_to_units(self, unit_weights: Floats, weights: Floats) -> None:
        """Add tomorrow's effect to the [units, context entries] that are served."""
        alone = self._units.of_story[self._units.is_alone]
        effect = self._age.young_tomorrow[self._units.is_alone] @ weights
        has_level = self._units.f[np.ix_(alone, self._match.story_entry)]
        unit_weights[np.ix_(alone, self._match.context_entry)] += effect[:, None] * has_level

    def add_to_new_stories(self, prior_weights: Floats, weights: Floats) -> None:
        """Add the first day's effect to the [entries of f, context entries] that are served."""
        prior_weights[self._match.story_entry, self._match.context_entry] += weights.sum()
