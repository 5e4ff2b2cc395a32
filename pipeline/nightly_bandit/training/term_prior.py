"""Which terms `f[i] x[j]` all stories share, and the prior of their weights."""

from itertools import product
from typing import NamedTuple

import numpy as np

from nightly_bandit.data.categorical import Ints
from nightly_bandit.policy.model import StoryEncoder, Terms
from nightly_bandit.training import constants
from nightly_bandit.training.components import Component, Placed
from nightly_bandit.training.context_features import ContextFeatures, EntryGroup
from nightly_bandit.training.posterior import Posterior
from nightly_bandit.training.story_features import Match, entries_by_feature, matches


class _TermGroup(NamedTuple):
    component: Component
    story_entry: Ints  # [terms]
    context_entry: Ints  # [terms]


class TermPrior:
    """A group of terms is one story feature crossed with one context feature, or either alone.

    The last entry of `f` marks the stories that are older than the window.
    """

    def __init__(self, stories: StoryEncoder, contexts: ContextFeatures) -> None:
        any_story, *described, older = _story_groups(stories)
        any_reader, *readers = contexts.groups
        self._shape = (contexts.size, stories.size + 1)
        self._by_reader = [_crossed(any_story, each, constants.CONTEXT_SD) for each in readers]
        by_story = [
            _crossed(each, any_reader, constants.STORY_FEATURE_SD) for each in [*described, older]
        ]
        self._groups = [
            _crossed(any_story, any_reader, constants.OVERALL_SD),
            *self._by_reader,
            *by_story,
            *map(_matched, matches(stories, contexts.own_levels)),
        ]
        self._untried = [
            (story, reader) for story, reader in product(described, readers) if len(reader.entries)
        ]
        self._room = constants.MOST_CROSSED_TERMS
        self._lay_out()

    def reader_variances(self) -> list[float]:
        return [group.component.variance for group in self._by_reader]

    def add_crosses(self, posterior: Posterior) -> None:
        """Bring in the crosses that the units' own weights point to, the clearest first."""
        tests = [_test_cross(posterior, story, reader) for story, reader in self._untried]
        self._untried = []
        for story, reader, z_score, variance in sorted(tests, key=lambda test: -test.z_score):
            size = len(story.entries) * len(reader.entries)
            if z_score <= constants.CROSS_Z or size > self._room:
                self._untried.append((story, reader))
                continue
            group = _crossed(story, reader, constants.CROSS_SD)
            group.component.variance = np.clip(variance, constants.CROSS_SD**2, 1)
            self._groups.append(group)
            self._room -= size
        self._lay_out()

    def _lay_out(self) -> None:
        """Number the terms in order of their context entries. Groups may have terms in common."""
        is_term = np.zeros(self._shape, bool)
        for group in self._groups:
            is_term[group.context_entry, group.story_entry] = True
        context_entry, story_entry = np.nonzero(is_term)
        self.terms = Terms(story_entry, context_entry)
        number = is_term.cumsum().reshape(self._shape) - 1
        self.placed = [
            Placed(group.component, number[group.context_entry, group.story_entry])
            for group in self._groups
        ]


def _story_groups(stories: StoryEncoder) -> list[EntryGroup]:
    described = entries_by_feature(stories).items()
    return [
        EntryGroup.independent("any story", [0]),
        *(EntryGroup.independent(f"story {name}", entries) for name, entries in described),
        EntryGroup.independent("older story", [stories.size]),
    ]


def _crossed(story: EntryGroup, reader: EntryGroup, deviation: float) -> _TermGroup:
    shape = np.kron(story.correlation, reader.correlation).astype(float, copy=False)
    return _TermGroup(
        Component.guessed(f"{story.name} x {reader.name}", shape, deviation),
        np.repeat(story.entries, len(reader.entries)),
        np.tile(reader.entries, len(story.entries)),
    )


def _matched(match: Match) -> _TermGroup:
    """One weight for a story and a reader having the same level, whichever it is."""
    as_one = np.ones((len(match.story_entry), len(match.story_entry)))
    component = Component.fixed(f"same {match.name}", as_one, constants.MATCH_SD**2)
    return _TermGroup(component, match.story_entry, match.context_entry)


class _CrossTest(NamedTuple):
    story: EntryGroup
    reader: EntryGroup
    z_score: float
    variance: float  # a first estimate


def _test_cross(posterior: Posterior, story: EntryGroup, reader: EntryGroup) -> _CrossTest:
    """The score test of a variance component that is now 0.

    Each story entry has a gradient `q` and an information `S` over the reader's entries, whose
    correlation is `R`. By chance `q' R q` has the mean `trace(S R)` and the variance
    `2 trace(S R S R)`. What all stories have in common is already a term, so `f` is centred.
    """
    f = posterior.prior.f[:, story.entries]
    f = f - f.sum(axis=0) / max(len(f), 1)
    gradient = f.T @ posterior.own_gradient[:, reader.entries]
    information = posterior.information[:, reader.entries[:, None], reader.entries]
    by_chance = np.tensordot(f.T**2, information, 1) @ reader.correlation
    excess = np.vdot(gradient, gradient @ reader.correlation) - np.einsum("aii->", by_chance)
    spread = np.vdot(by_chance, by_chance.mT) + 1e-12
    return _CrossTest(story, reader, excess / np.sqrt(2 * spread), excess / spread)
