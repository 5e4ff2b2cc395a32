"""Shows and finishes per story and context: all that a ridge model needs to know of a day."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nightly_bandit.data.categorical import Categorical, group_rows
from nightly_bandit.data.features import CandidateValue, Contexts, Shown


@dataclass(frozen=True)
class Counts:
    """One row for each (story, context, candidate features of the story shown).

    The order of the rows depends only on their content.
    """

    day: date
    story: Categorical[str]
    contexts: Contexts
    shows: NDArray[Any]  # whole numbers, unless days have been weighted
    finishes: NDArray[Any]
    shown: Shown = field(default_factory=dict)

    @staticmethod
    def tally(
        day: date,
        story: Categorical[str],
        contexts: Contexts,
        shows: NDArray[Any],
        finishes: NDArray[Any],
        shown: Shown | None = None,
    ) -> "Counts":
        """Sum rows that may repeat, such as single visits."""
        story = story.canonical()
        contexts = {name: column.canonical() for name, column in contexts.items()}
        shown = {name: column.canonical() for name, column in (shown or {}).items()}
        example, group = group_rows([story, *contexts.values(), *shown.values()], len(story))
        if np.array_equal(group, np.arange(len(story))):  # they need no summing, so no copy
            return Counts(day, story, contexts, shows, finishes, shown)
        return Counts(
            day,
            story[example],
            {name: column[example] for name, column in contexts.items()},
            np.bincount(group, shows).astype(float),
            np.bincount(group, finishes).astype(float),
            {name: column[example] for name, column in shown.items()},
        )

    @staticmethod
    def pool(days: Sequence["Counts"], weights: Sequence[float] | None = None) -> "Counts":
        """Several days as one, dated by the last; each weighs 1 unless `weights` says otherwise."""
        weighted = list(zip(days, weights or [1.0] * len(days), strict=True))
        return Counts.tally(
            days[-1].day,
            Categorical.concat([day.story for day in days]),
            {
                name: Categorical.concat([day.contexts[name] for day in days])
                for name in days[-1].contexts
            },
            np.concatenate([day.shows * weight for day, weight in weighted]),
            np.concatenate([day.finishes * weight for day, weight in weighted]),
            {
                name: Categorical.concat([day.shown_values(name) for day in days])
                for name in dict.fromkeys(name for day in days for name in day.shown)
            },
        )

    def shown_values(self, feature: str) -> Categorical[CandidateValue]:
        """A candidate feature's column: all None on a day from before it was logged."""
        if feature in self.shown:
            return self.shown[feature]
        return Categorical([None], np.zeros(len(self.story), np.int32))

    @cached_property
    def by_context(self) -> "Counts":
        """Summed over the candidate features."""
        if not self.shown:
            return self
        return Counts.tally(self.day, self.story, self.contexts, self.shows, self.finishes)

    def by_story(self) -> dict[str, tuple[float, float]]:
        """Each story's shows and finishes."""
        return dict(self._story_totals)

    @cached_property
    def _story_totals(self) -> dict[str, tuple[float, float]]:
        totals = zip(
            self.story.total(self.shows).tolist(),
            self.story.total(self.finishes).tolist(),
            strict=True,
        )
        return dict(zip(self.story.values, totals, strict=True))

    @cached_property
    def digest(self) -> str:
        columns: list[Categorical[Any]] = [
            self.story,
            *self.contexts.values(),
            *self.shown.values(),
        ]
        labels = [
            str(self.day),
            [*self.contexts, *self.shown],
            [column.values for column in columns],
        ]
        digest = hashlib.sha256(json.dumps(labels).encode())
        for column in columns:
            digest.update(np.ascontiguousarray(column.codes, "<i4").data)
        for numbers in (self.shows, self.finishes):
            digest.update(np.ascontiguousarray(numbers, "<f8").data)
        return digest.hexdigest()
