"""From an app's arguments to the arrays that a decision takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from nightly_bandit.data.categorical import Floats, Ints
from nightly_bandit.data.features import RANK
from nightly_bandit.errors import NoEligibleStory
from nightly_bandit.policy.model import StoryFeatures
from nightly_bandit.policy.score import Scorer
from nightly_bandit.policy.tables import Axis
from nightly_bandit.serving.candidates import (
    BadCandidates,
    CandidateFeatures,
    Candidates,
    read_offer,
    story_ids,
)
from nightly_bandit.serving.contexts import Context, ContextReader, Warnings
from nightly_bandit.serving.decision import Values

_READY_BYTES = 8_000_000


@dataclass(slots=True)
class Visit:
    offered: tuple[str, ...]  # in the ranker's order
    values: Values  # theirs
    stories: Sequence[str]  # the same in the order of the draw, as `slots` and `positions` are
    slots: Ints
    entries: tuple[int, ...]  # those of `x` that are 1
    unseen: float  # the variance of levels that have no entry
    positions: Floats  # [candidate features, candidates]: along each feature's curve


class VisitReader:
    def __init__(
        self,
        scorer: Scorer,
        approved: Mapping[str, StoryFeatures] | None,
        configured: Sequence[str],
        warnings: Warnings,
    ) -> None:
        """With no `approved`, any story may be shown. `configured` names candidate features."""
        self._contexts = ContextReader(scorer.encoder, warnings)
        self._slots = scorer.slots
        self._approved = approved
        self._warnings = warnings

        self._axes = scorer.axes
        self._given_axes = [
            (row, name, axis) for row, (name, axis) in enumerate(self._axes.items()) if name != RANK
        ]
        self._expected = {*configured, *self._axes} - {RANK}
        self._ranked_in_order = lru_cache(64)(
            lambda count: _ranked(scorer.axes, range(1, count + 1))
        )

        ready = self._ready_at_once(set(scorer.model.stories))
        self._slot_of = dict(zip(ready, self._slots.of(ready), strict=True))  # all may be shown

    def allow(self, story: str, features: StoryFeatures) -> None:
        if story not in (self._approved or ()):
            self._slots.add({story: features})
        (self._slot_of[story],) = self._slots.of([story])

    def read(
        self, context: Context, candidates: Candidates, features: CandidateFeatures | None
    ) -> Visit:
        """The approved candidates, each once."""
        offered, values = read_offer(candidates, features)
        if offered and type(offered[0]) is int:
            offered = story_ids(offered)  # so that whole numbers take the quick way too
        slots = self._ready_slots(offered)
        if slots is None:
            offered, values = self._eligible(story_ids(offered), values)
            slots = self._ready_slots(offered) or self._new_slots(offered)
        positions = self._with_values(self._ranked_in_order(len(offered)), values)

        stories: Sequence[str] = offered
        if RANK not in self._axes:  # then the order of the list must not change the decision
            order = sorted(range(len(offered)), key=offered.__getitem__)
            stories = [offered[place] for place in order]
            slots = [slots[place] for place in order]
            positions = positions.take(order, axis=1)
        entries, unseen = self._contexts.read(context)
        return Visit(offered, values, stories, np.array(slots, np.intp), entries, unseen, positions)

    def read_all(
        self, context: Context, candidates: Candidates, features: CandidateFeatures | None
    ) -> Visit:
        """Every candidate, in order.

        A repeat is read as its first offer, and an unapproved story has the next one's rank.
        """
        offered, values = read_offer(candidates, features)
        stories = story_ids(offered)
        kept = self.first_places(stories)
        firsts = [kept.get(story, place) for place, story in enumerate(stories)]
        values = _values_at(values, firsts)
        ranks = 1 + np.searchsorted(list(kept.values()), firsts)
        positions = self._with_values(_ranked(self._axes, ranks.tolist()), values)
        slots = np.array(self._slots.of(stories), np.intp)
        entries, unseen = self._contexts.read(context)
        return Visit(stories, values, stories, slots, entries, unseen, positions)

    def first_places(self, stories: Sequence[str]) -> dict[str, int]:
        """Where each story that may be shown first comes."""
        places: dict[str, int] = {}
        for place, story in enumerate(stories):
            if story not in places and (story in self._slot_of or self._is_listed(story)):
                places[story] = place
        return places

    def _ready_at_once(self, fitted: set[str]) -> list[str]:
        """If the new stories would take much memory, each gets its slot when it is offered."""
        if self._approved is None:
            return list(fitted - {""})
        new = sum(story not in fitted for story in self._approved)
        all_fit = new * self._slots.bytes_per_new_story < _READY_BYTES
        return [story for story in self._approved if story and (all_fit or story in fitted)]

    def _is_listed(self, story: str) -> bool:
        return bool(story) and (self._approved is None or story in self._approved)

    def _ready_slots(self, offered: tuple[Any, ...]) -> Sequence[int] | None:
        """The usual case, at speed: several text ids, all approved and none repeated."""
        try:
            if len(set(offered)) == len(offered) > 1:
                slots: Sequence[int] = itemgetter(*offered)(self._slot_of)
                return slots
        except (KeyError, TypeError):
            pass
        return None

    def _new_slots(self, allowed: Sequence[str]) -> list[int]:
        slots = self._slots.of(allowed)
        if self._approved is not None:  # with no review list, the ids would have no end
            self._slot_of.update(zip(allowed, slots, strict=True))
        return slots

    def _eligible(self, stories: Sequence[str], values: Values) -> tuple[tuple[str, ...], Values]:
        kept = self.first_places(stories)
        if not kept:
            raise NoEligibleStory(
                "None of the candidates is approved. Show a fallback; for a story approved "
                "since last night, run `nightly-bandit sync-stories` or call `Policy.add_story`."
            )
        if len(kept) < len(stories):
            values = _values_at(values, list(kept.values()))
        return tuple(kept), values

    def _with_values(self, ranked: Floats, values: Values) -> Floats:
        if not self._expected:
            return ranked
        for name in self._expected:
            if name not in values:
                self._warnings.once(f"candidate_features has no {name!r}, so it counts as missing.")
        positions = ranked.copy()
        for row, name, axis in self._given_axes:
            try:
                if name in values:
                    positions[row] = axis.positions(values[name])
            except (TypeError, ValueError):
                raise BadCandidates(
                    f"candidate_features[{name!r}] must hold numbers, booleans, text or None."
                ) from None
        return positions


def _ranked(axes: Mapping[str, Axis], ranks: Sequence[int]) -> Floats:
    """Positions with only the ranks filled in."""
    positions = np.full((len(axes), len(ranks)), np.nan)
    if RANK in axes:
        positions[list(axes).index(RANK)] = axes[RANK].positions(ranks)
    return positions


def _values_at(values: Values, places: Sequence[int]) -> Values:
    return {name: tuple([each[place] for place in places]) for name, each in values.items()}
