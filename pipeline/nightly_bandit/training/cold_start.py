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
from nightly_bandit.training.design import Factor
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
        self._alone = units.of_story[units.is_alone]  # the units that are one story
        self._has_level = units.f[np.ix_(self._alone, match.story_entry)]  # [those, levels]
        self._young_tomorrow = age.young_tomorrow[units.is_alone]

        feature = 1 + contexts.names.index(match.name)
        readers = contexts.factors[feature]
        columns = match.context_entry - contexts.groups[feature].entries[0]
        in_common = np.zeros((len(units.f), len(readers.basis)))  # [units, the feature's values]
        in_common[self._alone] = self._has_level @ readers.basis[:, columns].T
        in_common = in_common.clip(max=_MOST_IN_COMMON)

        # A row's code is the pair (levels in common, the code of its age).
        counts = range(int(in_common.max(initial=0)) + 1)
        basis = np.vstack([count * age.young_basis for count in counts])
        first_code = (in_common * len(age.young_basis)).astype(np.int16)
        codes = first_code[unit, readers.codes] + age.effect.factor.codes
        self.effect = Effect(Factor(codes, basis), young_components(f"same {match.name}"))

    def add_to_units(self, unit_weights: Floats, weights: Floats) -> None:
        """Add tomorrow's effect to the [units, context entries] that are served."""
        effect = self._young_tomorrow @ weights
        matched = np.ix_(self._alone, self._match.context_entry)
        unit_weights[matched] += effect[:, None] * self._has_level

    def add_to_new_stories(self, prior_weights: Floats, weights: Floats) -> None:
        """Add the first day's effect to the [entries of f, context entries] that are served."""
        prior_weights[self._match.story_entry, self._match.context_entry] += weights.sum()
